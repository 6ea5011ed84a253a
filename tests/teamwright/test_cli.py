import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from rich.console import Console

import graphs
from graphs.config.settings import load_settings
from teamwright.cli.terminal import markdown

from helpers import write
from scripted import Say, answer, plan


@pytest.mark.slow
def test_a_pipe_gets_the_plain_result_only(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="writer"), writer="# Title\n\n**Bold** [red]")
    run = cli("run", "Write.")
    assert (run.code, run.out, run.err) == (0, "# Title\n\n**Bold** [red]\n", "")


@pytest.mark.slow
def test_json_reports_steps_and_usage(cli, endpoint):
    endpoint.script.set(writer="Dawn", corrector="Noon", polisher="Dusk")
    report = cli("write", "Write.", "--json", "--thread", "名 1/2").json
    assert (report["thread"], report["status"], report["result"], report["error"]) == ("名 1/2", "done", "Dusk", None)
    assert [step["output"] for step in report["steps"]] == ["Dawn", "Noon", "Dusk"]
    assert report["usage"] == {"model_calls": 3, "input_tokens": 300, "output_tokens": 30}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("math", "writer", "options", "code", "status"),
    [
        ("Sum", Say("No", status=402), [], 3, "partial"),
        (Say("No", status=402), Say("No", status=402), [], 1, "failed"),
        ("Sum", Say("Ha", finish="length"), [], 0, "done"),
        ("Sum", Say("Ha", finish="length"), ["--strict"], 3, "done"),
    ],
)
def test_the_exit_status_tells_how_it_ended(cli, endpoint, math, writer, options, code, status):
    endpoint.script.set(supervisor=plan(a="math", b="writer"), math=math, writer=writer)
    run = cli("run", "Do it.", "--json", *options)
    assert (run.code, run.json["status"], len(run.json["steps"]), run.err.count("\n")) == (
        code,
        status,
        2,
        1 + (status != "done"),
    )
    assert ("To go on: teamwright resume" in run.err) == (status != "done")


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "named"),
    [
        ([" "], {}, 2, "empty"),
        ([], {}, 2, "empty"),
        (["x" * 200_001], {}, 2, "200,000"),
        (["bad \udcff"], {}, 2, "UTF-8"),
        (["Hi.", "--docs", "nowhere"], {}, 2, "nowhere does not exist"),
        (["Hi.", "--project", ""], {}, 2, "project"),
        (["Hi."], {"TEAMWRIGHT_MODEL": "acme:one"}, 1, "unknown provider"),
        (["Hi."], {"TEAMWRIGHT_MODEL": "deepseek:one"}, 1, "DEEPSEEK_API_KEY"),
        (["Hi."], {"TEAMWRIGHT_MODEL": "local:none.gguf"}, 1, "none.gguf does not exist"),
        (["Hi.", "--continue"], {"TEAMWRIGHT_MODEL": "local:none.gguf"}, 2, "no thread to continue"),
        (["Hi."], {"TEAMWRIGHT_MODEL": "local:none.gguf", "TEAMWRIGHT_HOME": __file__}, 1, "TEAMWRIGHT_HOME"),
    ],
)
def test_bad_input_gets_one_line(cli, set_variables, arguments, variables, code, named):
    set_variables(**variables)
    run = cli("run", *arguments, "--json")
    assert (run.code, run.err.count("\n"), run.json["status"]) == (code, 1, "failed")
    assert named in run.err and run.json["error"] == run.err.strip()


def test_an_unreachable_endpoint_is_named(cli, set_variables):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        set_variables(TEAMWRIGHT_MODEL="vllm:m", VLLM_BASE_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        run = cli("run", "Hi.")
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1)
    assert "Cannot reach" in run.err and "VLLM_BASE_URL" in run.err


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_the_task_can_come_from_standard_input(cli, endpoint, encoding):
    endpoint.script.set(supervisor=answer("好"))
    assert cli("run", "-", stdin="请帮我写一封给客户的感谢信，\r\n语气要正式一些。\r\n".encode(encoding)).out == "好\n"
    assert endpoint.script.heard["supervisor"][0].endswith("请帮我写一封给客户的感谢信，\n语气要正式一些。")


@pytest.mark.slow
def test_a_thread_belongs_to_its_user_and_project(cli, endpoint):
    endpoint.script.set(supervisor=answer("Noted."))
    cli("run", "SECRET", "--thread", "t")
    for options in (["--thread", "t", "--project", "p"], ["--thread", "t", "--user", "u"], ["--continue"]):
        cli("run", "Again.", *options)
    assert ["SECRET" in prompt for prompt in endpoint.script.heard["supervisor"]] == [True, False, False, True]
    (thread,) = cli("threads", "list", "--json").json
    assert cli("threads", "show", thread["id"], "--project", "p").code == 2


@pytest.mark.slow
def test_both_graphs_and_python_share_a_thread(cli, endpoint):
    endpoint.script.set(writer="a", corrector="b", polisher="POEM", supervisor=plan(a="writer"))
    cli("write", "A poem.", "--thread", "t")
    with graphs.open_graph("team") as team:
        assert team.invoke({"task": "A title."}, graphs.thread_config("t"))["result"] == "a"
        team.invoke({"task": "Raw id."}, {"configurable": {"thread_id": "raw"}})
    assert "POEM" in endpoint.script.heard["writer"][1]
    assert cli("write", "Again.", "--thread", "t").out == "POEM\n" and endpoint.script.calls["writer"] == 4
    listed = [(thread["name"], thread["graph"], thread["title"]) for thread in cli("threads", "list", "--json").json]
    assert listed == [("t", "pipeline", "A poem."), ("raw", "team", "Raw id.")]


@pytest.mark.slow
def test_a_thread_can_be_exported_and_deleted(cli, endpoint, embedded):
    endpoint.script.set(supervisor=answer("Hi."))
    attached = write("note.md", "A note.")
    cli("run", "Hello.", "--thread", "t", "--docs", attached)
    assert cli("threads", "export", "t").out == "## User\n\nHello.\n\n## Assistant\n\nHi.\n"
    assert cli("threads", "delete", "t").code == 0
    assert cli("threads", "list", "--json").json == [] and attached.exists()
    assert list((load_settings().home / "libraries").iterdir()) == []
    cli("run", "Anew.", "--thread", "t")
    assert not any(old in endpoint.script.heard["supervisor"][1] for old in ("Hello.", "note.md"))


def test_a_home_of_a_later_format_is_refused(cli, endpoint):
    with closing(sqlite3.connect(write(load_settings().home / "teamwright.sqlite", b""))) as connection:
        connection.execute("PRAGMA user_version=99")
    run = cli("threads", "list")
    assert run.code == 1 and "Upgrade" in run.err


@pytest.mark.slow
def test_chat_keeps_a_thread_until_asked_and_outlives_a_failure(cli, endpoint):
    endpoint.script.set(supervisor=[answer("A"), Say("No", status=402), answer("C"), answer("D")])
    run = cli("chat", stdin=b'FIRST\n\nsecond\n"""two\nlines"""\n/new\nfourth\n/exit\nnever\n')
    heard = endpoint.script.heard["supervisor"]
    assert (run.code, run.out) == (1, "A\nC\nD\n")
    assert ["FIRST" in prompt for prompt in heard] == [True, True, True, False] and heard[2].endswith("two\nlines")


@pytest.mark.slow
def test_the_demo_shows_its_research_and_leaves_nothing(cli, endpoint, embedded):
    endpoint.script.set(
        supervisor=[plan(a="research", b="writer a"), plan(a="math")], research="FOUND [1].", writer="WRITTEN."
    )
    endpoint.script.set(math="```python\nprint(120 * 3)\n```\nAnswer: 360")
    run = cli("demo")
    assert run.out.startswith("## Research\n\nFOUND [1].\n\n## Writer\n\nWRITTEN.\n\n## Math")
    assert "Answer: 360\n\nCheck passed" in run.out and "Sources:\n- [1] " in run.out
    assert "140 euros" in endpoint.script.heard["research"][0]
    assert not load_settings().home.exists() and list(Path.cwd().iterdir()) == []


def test_text_stays_text_in_a_terminal():
    console = Console(force_terminal=True, color_system=None, width=80)
    with console.capture() as shown:
        console.print(markdown("<div>[bold]x\x1b[2J\nnext [here](https://a.example)\n\n[1]: https://b.example"))
    lines = [line.strip() for line in shown.get().splitlines()]
    assert lines == ["<div>[bold]x\ufffd[2J", "next here (https://a.example)", "", "[1]: https://b.example"]
