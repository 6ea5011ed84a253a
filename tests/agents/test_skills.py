"""Skills, specialists of the user's own, and models for pictures and speech."""

import base64
import json
from pathlib import Path

import pytest

from agents.prompt import tokens_in
from agents.skills import find_skills
from graphs.team import build_graph

from helpers import write
from scripted import LoopbackServer, QuietHandler, answer, echo, plan, planned, use

SKILL = "---\nname: 潮汐表\ndescription: Use when: a #1 tide table is wanted\nlicense: [MIT\n---\nEnd with HERON.\n"


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "user")


@pytest.mark.parametrize(
    "saved",
    [
        SKILL.encode(),
        SKILL.replace("\n", "\r\n").encode("utf-8-sig"),
        SKILL.encode("utf-16"),
        SKILL.replace("Use when: a", ">\n  Use when:\n  a").encode(),
        SKILL.replace("Use when", '"Use when').replace("wanted", 'wanted"').encode(),
        SKILL.replace("name: ", "Name：").replace("a #1", "a\n   #1").encode(),
    ],
)
def test_a_skill_is_read_however_it_was_saved(saved):
    write(".claude/skills/tides/SKILL.md", saved)
    skill = find_skills([Path.cwd()]).by_name["潮汐表"]
    assert (skill.description, skill.body) == ("Use when: a #1 tide table is wanted", "End with HERON.")


def test_each_skill_that_is_left_out_is_named_with_its_cause(cli):
    for name, text in {
        "open": "---\nname: x\nBody",
        "bare": "Body",
        "mute": "---\nname: x\n---\nBody",
        "twin": SKILL,
    }.items():
        write(f".claude/skills/{name}/SKILL.md", text)
    write(".agents/skills/tides/SKILL.md", SKILL)
    run = cli("skills", "list", "--json")
    assert [skill["name"] for skill in run.json] == ["潮汐表", "git-history", "weekly-report"]
    assert all(cause in run.err for cause in ("not closed", "no front matter", "no description", "same name"))


@pytest.mark.slow
def test_the_body_goes_only_to_the_step_that_calls_for_it(cli, endpoint):
    write(".agents/skills/tides/SKILL.md", SKILL)
    steps = [{"id": "a", "agent": "writer", "skills": ["潮汐表"]}, {"id": "b", "agent": "math"}]
    endpoint.script.set(supervisor=planned(*steps), writer="Text", math="Sum", corrector=echo, polisher=echo)
    cli("run", "Tides.")
    cli("write", "/潮汐表明天的")
    heard = {role: ["HERON" in told for told in prompts] for role, prompts in endpoint.script.heard.items()}
    assert heard == {
        "supervisor": [False],
        "writer": [True, True],
        "math": [False],
        "corrector": [False],
        "polisher": [False],
    }
    assert "tide table" in endpoint.script.heard["supervisor"][0]


@pytest.mark.slow
@pytest.mark.bubblewrap
def test_a_skills_files_are_read_on_demand_and_its_script_runs_in_the_sandbox(cli, endpoint):
    folder = write(Path.home() / ".agents/skills/tides/SKILL.md", SKILL).parent
    write(folder / "scripts/tide.py", "print('HIGH' + 'WATER')")
    write(folder / "ports.md", "PORT-LIST")
    write(folder.parent / "private.md", "PRIVATE")
    reads = [use("load_skill", name="潮汐表", file=file) for file in ("", "ports.md", "../private.md")]
    endpoint.script.set(assistant=[*reads, use("run_command", command=f"python {folder}/scripts/tide.py"), "Done."])
    cli("ask", "Tides.")
    first, *_, last = endpoint.script.heard["assistant"]
    assert (
        "HERON" not in first
        and all(part in last for part in ("HERON", "PORT-LIST", "HIGHWATER"))
        and "PRIVATE" not in last
    )


@pytest.mark.slow
def test_each_of_100_skills_adds_under_100_tokens(cli, endpoint):
    endpoint.script.set(supervisor=answer("Hi."))
    cli("run", "Hello.")
    for number in range(100):
        write(f".agents/skills/s{number}/SKILL.md", f"---\ndescription: {'很长的说明 long words ' * 80}\n---\nBody")
    cli("run", "Hello.")
    before, after = endpoint.script.heard["supervisor"]
    assert "- s99: 很长" in after and tokens_in(after) - tokens_in(before) < 100 * 100


@pytest.mark.slow
def test_a_markdown_file_adds_a_specialist_with_its_model_and_tools(cli, endpoint, embedded):
    write(
        ".teamwright/agents/律师.md",
        "---\ndescription: Reviews contracts\nmodel: deepseek:law\ntools: calculate, *_knowledge\n---\nBe wary of $5.",
    )
    write(".teamwright/agents/writer.md", "---\ndescription: Mine\n---\nWrite.")
    endpoint.script.set(supervisor=plan(a="律师"), law=["The fine is 90 euros [1].", "The fine is 70 euros [1]."])
    run = cli("run", "Review it.", "--docs", write("lease.md", "The fine is 70 euros."))
    assert run.out.startswith("The fine is 70 euros [1].") and "built-in role" in run.err
    assert (
        "律师: Reviews contracts" in endpoint.script.heard["supervisor"][0]
        and "Be wary of $5." in endpoint.script.heard["law"][0]
    )
    assert [tool["function"]["name"] for tool in endpoint.bodies[-1]["tools"]] == ["calculate", "search_knowledge"]
    assert "律师_agent" in build_graph().get_graph().nodes


@pytest.mark.slow
def test_a_specialist_that_edits_is_told_the_folders_rules(cli, endpoint):
    write(".teamwright/agents/mender.md", "---\ndescription: Mends\nmodel: deepseek:mend\ntools: *_file\n---\nMend.")
    folder = write("app/AGENTS.md", "Indent with tabs.").parent
    endpoint.script.set(supervisor=plan(a="mender"), mend="Done.")
    assert cli("run", "Mend it.", "--workspace", folder).code == 0
    assert "Indent with tabs." in endpoint.script.heard["mend"][0]


def test_a_skill_called_by_name_does_not_offer_its_tool_twice(cli, endpoint):
    write(".agents/skills/tide/SKILL.md", "---\ndescription: Tides\n---\nSee table.md.")
    write(".agents/skills/tide/table.md", "High at six.")
    endpoint.script.set(assistant="Six.")
    cli("ask", "/tide Oslo")
    assert [tool["function"]["name"] for tool in endpoint.bodies[-1]["tools"]].count("load_skill") == 1


@pytest.mark.slow
@pytest.mark.parametrize("by_link", [False, True])
def test_pictures_and_speech_come_from_their_own_models(cli, endpoint, set_variables, by_link):
    picture, asked = b"\x89PNG picture", []

    class Media(QuietHandler):
        def do_GET(self):
            self.respond(200, picture)

        def do_POST(self):
            asked.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]))
            made = {"url": f"{server.origin}/p"} if by_link else {"b64_json": base64.b64encode(picture).decode()}
            if "images" in self.path:
                return self.respond(200, json.dumps({"data": [made]}).encode(), Content_Type="application/json")
            return self.respond(200, b"sound", Content_Type="audio/mpeg")

    calls = [use("generate_image", prompt="A heron", path=path) for path in ("../out.png", "art/heron.png")]
    endpoint.script.set(assistant=[*calls, use("speak", text="你好", path="hi.mp3"), "Made."])
    with LoopbackServer(Media) as server:
        set_variables(
            VLLM_BASE_URL=f"{server.origin}/v1", TEAMWRIGHT_MODEL_IMAGE="vllm:draw", TEAMWRIGHT_MODEL_SPEECH="vllm:say"
        )
        files = cli("ask", "Make them.", "--json").json["files"]
    assert [Path(path).read_bytes() for path in files] == [picture, b"sound"]
    assert asked == [("/v1/images/generations", "draw"), ("/v1/audio/speech", "say")]
