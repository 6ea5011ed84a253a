"""The chat's commands, and its line editor."""

import json
import stat
import sys
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from graphs.config.settings import load_settings
from graphs.run.messages import translated
from graphs.run.options import Options
from teamwright.cli import asking, chat_editor, run
from teamwright.cli.chat import _can_draw_editor
from teamwright.cli.chat_commands import COMMANDS, Chat, command_in, paths_in

from helpers import write
from scripted import LoopbackServer, QuietHandler, answer, plan, planned, use


@pytest.fixture
def chat(cli):
    return lambda *lines, flags=(): cli("chat", *flags, stdin="\n".join(lines).encode())


def objects(outcome):
    return [*map(json.loads, outcome.out.splitlines())]


@pytest.mark.parametrize(
    ("message", "command"),
    [
        ("/model a:b", ("model", "a:b")),
        ("／ｄｏｃｓ\u3000报告.md", ("docs", "报告.md")),
        ("、docs报告.md", ("docs", "报告.md")),
        ("/QUIT", ("exit", "")),
        ("/docs/a.md is stale", ("", "")),
        ("/new-hire checklist", ("", "")),
        ("What does /cost do?", ("", "")),
    ],
)
def test_what_is_a_command(message, command):
    assert command_in(message) == command


def test_an_unknown_command_gets_a_hint_and_no_call(chat, endpoint):
    done = chat("/modle x", "／帮助", "/cost now", "/help")
    assert (done.code, done.out, endpoint.bodies) == (2, "", [])
    assert "The nearest is /model." in done.err and "/帮助 is no command or skill. See /help." in done.err
    assert "/cost takes nothing" in done.err and all(f"\n/{name} " in done.err for name in COMMANDS)


@pytest.mark.slow
def test_a_skill_or_a_path_is_a_task(chat, endpoint):
    write(".agents/skills/haiku/SKILL.md", "---\ndescription: Poems\n---\nUse three lines.")
    endpoint.script.set(assistant="Yes.")
    done = chat("/haiku rain", "/etc/hosts is what?", "/a.txt", flags=["--graph", "assistant"])
    assert (done.code, done.out) == (0, "Yes.\n" * 3) and "three lines" in endpoint.script.heard["assistant"][0]


@pytest.mark.slow
def test_a_model_holds_for_the_following_turns_and_a_bad_one_changes_nothing(chat, endpoint):
    endpoint.script.set(supervisor=answer("Old."), other=[plan(a="math"), "New."])
    bad = ["/model nobody:x", "/model dashscope", "/model local:no.gguf", "/model local:no name"]
    lines = objects(
        chat("/model", "/model deepseek：other", *bad, "/new", "Hi.", "/model default", "Hi.", flags=["--json"])
    )
    assert [line["model"] for line in lines[:2]] == ["deepseek:supervisor", "deepseek:other"]
    for line, cause in zip(lines[2:], ("unknown provider", "needs a key", "does not exist", "names no"), strict=False):
        assert line["status"] == "failed" and cause in line["error"]
    assert (lines[6]["result"], lines[8]["result"], {*endpoint.script.calls}) == (
        "New.",
        "Old.",
        {"other", "supervisor"},
    )


def test_a_model_that_the_server_does_not_list_must_be_given_twice(chat, set_variables):
    class Models(QuietHandler):
        def do_GET(self):
            self.respond(200, json.dumps({"data": [{"id": "large"}, {"id": "tiny:latest"}]}).encode())

    with LoopbackServer(Models) as server:
        set_variables(DEEPSEEK_BASE_URL=f"{server.origin}/v1", DEEPSEEK_API_KEY="k")
        done = chat("/model deepseek:tiny", "/model deepseek:lrage", "/model", "/model deepseek:lrage")
    assert done.out.splitlines() == ["Model: deepseek:tiny"] * 2 + ["Model: deepseek:lrage"]
    assert "The nearest is deepseek:large." in done.err


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("my files/a b.md", ["a b.md"]),
        ('"my files/a b.md" it\'s.md', ["a b.md", "it's.md"]),
        ("“my files/a b.md”\u3000c.md", ["a b.md", "c.md"]),
        (r'"my files\a b.md"', ["a b.md"]),
        ("*.md", ["c.md", "it's.md"]),
        pytest.param(r"my\ files/a\ b.md c.md", ["a b.md", "c.md"], marks=pytest.mark.posix),
    ],
)
def test_paths_as_people_type_them(typed, names):
    for name in ("my files/a b.md", "c.md", "it's.md"):
        write(name, "Text.")
    assert [path.name for path in paths_in(typed)] == names


@pytest.mark.slow
def test_documents_are_attached_at_once_and_a_bad_one_spoils_no_turn(chat, endpoint, embedded):
    hours, _ = write("shop hours.md", "The shop opens at nine."), write("empty.md", "")
    endpoint.script.set(supervisor=plan(a="research"), research="At nine [1].")
    messages = ["/docs", r"/docs C:\no such.md", "/docs empty.md", "/docs shop hours.md", "When?", "/new", "/docs"]
    none, missing, empty, attached, turn, after = objects(chat(*messages, flags=["--json"]))
    assert none["docs"] == after["docs"] == [] and missing["error"].startswith(r"C:\no such.md does not exist")
    assert empty["status"] == "failed" and f"Attached: {hours}" in attached["result"]
    assert turn["thread"] == attached["thread"] and turn["citations"][0]["source"] == str(hours)


@pytest.mark.slow
def test_an_edit_is_shown_and_undone_but_not_over_the_users_own(chat, endpoint):
    notes = write("app/notes.txt", "old\n")
    endpoint.script.set(assistant=[use("write_file", path="notes.txt", content="new\n"), "Done."])
    flags = ["--graph", "assistant", "--workspace", "app", "--yes", "--thread", "t"]
    done = chat("/undo", "Edit.", "Thanks.", "/diff", flags=flags)
    assert "no edit" in done.err and done.out.endswith("-old\n+new\n")
    notes.write_bytes(b"mine\n")
    assert "Nothing was undone" in chat("/undo", flags=flags).err and notes.read_text() == "mine\n"
    notes.write_bytes(b"new\n")
    assert chat("/undo", "/diff", flags=["--continue"]).out == "Restored notes.txt\nThere is no change to show\n"
    assert notes.read_text() == "old\n"


def test_the_turns_after_an_undo_are_told_of_it_once(chat, endpoint):
    write("app/notes.txt", "old\n")
    endpoint.script.set(assistant=[use("write_file", path="notes.txt", content="new\n"), "Done.", "Yes."])
    chat("Edit.", "/undo", "And?", "Now?", flags=["--graph", "assistant", "--workspace", "app", "--yes"])
    told = "notes.txt\n\nThe user then undid the last edits to their files: Restored notes.txt\n"
    heard = endpoint.script.heard["assistant"]
    assert [prompt.count("undid") for prompt in heard] == [0, 0, 1, 1] and told in heard[2] and told in heard[3]


@pytest.mark.slow
def test_diff_shows_a_texts_last_revision(chat, endpoint):
    revise = planned({"id": "a", "agent": "writer", "revise": True})
    edits = json.dumps({"edits": [{"old": "nine", "new": "ten"}]})
    endpoint.script.set(supervisor=[plan(a="writer"), revise], writer=["We open at nine.", edits])
    assert objects(chat("Write.", "/diff", flags=["--thread", "t", "--json"]))[1]["diff"] == ""
    assert "[-nine-]{+ten+}" in chat("Later.", "/diff", flags=["--thread", "t"]).out
    assert "\n+We open at ten." in chat("/diff", flags=["--thread", "t", "--json"]).json["diff"]


@pytest.mark.slow
def test_cost_has_the_last_turn_and_the_sum(chat, endpoint, set_variables):
    set_variables(TEAMWRIGHT_PRICES="supervisor=¥10/100")
    endpoint.script.set(supervisor=[plan(a="writer"), answer("B")], writer="A")
    assert chat("One.", "Two.", "/cost").out.splitlines()[2:] == [
        "Last turn: 1 model call · 100 tokens in, 10 out · ¥0.0020",
        "This chat: 3 model calls · 300 tokens in, 30 out · at least ¥0.0040",
        "A model has no price (set TEAMWRIGHT_PRICES)",
    ]
    assert chat("/cost", flags=["--json"]).json["total"]["model_calls"] == 0


def test_each_command_is_described_in_chinese():
    assert all(translated(one.summary, "zh", "chat") != one.summary for one in COMMANDS.values())


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("/d", ["/docs", "/diff"]),
        ("／hai", ["/haiku"]),
        ("/model qwen-p", ["/model dashscope:qwen-plus"]),
        ("/docs ", ["/docs my files/"]),
        ("/docs my f", ["/docs my files/"]),
        ('/docs other.md "my files/a', ['/docs other.md "my files/a b.md']),
        ("Say /d", []),
    ],
)
def test_completion(typed, completed):
    write(".agents/skills/haiku/SKILL.md", "---\ndescription: Poems\n---\nUse three lines.")
    write("my files/a b.md", "Text.")
    completer = chat_editor.ChatCompleter(Chat("team", Options()))
    completer.refresh()
    found = completer.get_completions(Document(typed), CompleteEvent())
    lines = [(typed[: len(typed) + one.start_position] + one.text).replace("\\", "/") for one in found]
    assert lines[: len(completed) or None] == completed


@pytest.mark.posix
def test_keys_and_a_private_history(monkeypatch):
    monkeypatch.setattr(chat_editor, "create_output", lambda **_: DummyOutput())
    typed = {
        "never\x03": "",
        "\x1b[200~one\r\ntwo\x1b[201~\r": "one\ntwo",
        '"""a\rb"""\r': '"""a\nb"""',
        "中\x1b\r文\r": "中\n文",
        " secret\r": " secret",
    }
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        read = chat_editor.line_editor(Chat("team", Options()), '"""')
        for pressed, message in typed.items():
            keys.send_text(pressed)
            assert read() == message
        keys.send_text("\x04")
        with pytest.raises(EOFError):
            read()
    (path,) = (load_settings().home / "history").iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    def recalled(**scope):
        return [*chat_editor._history(Chat("team", Options(**scope))).load_history_strings()]

    assert (recalled(), recalled(project="other")) == (["中\n文", '"""a\nb"""', "one\ntwo"], [])


def test_the_history_keeps_no_key(set_variables):
    set_variables(DEEPSEEK_API_KEY="sk-test-secret")
    for line in ("Why is sk-test-secret refused?", "Hello."):
        chat_editor._history(Chat("team", Options())).store_string(line)
    assert [*chat_editor._history(Chat("team", Options())).load_history_strings()] == ["Hello."]


@pytest.mark.parametrize(("platform", "is_drawn"), [("linux", True), ("win32", False)])
def test_the_editor_with_redirected_output(monkeypatch, platform, is_drawn):
    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "isatty", lambda: False)
        patch.setattr(sys.stderr, "isatty", lambda: True)
        patch.setattr(sys, "platform", platform)
        assert _can_draw_editor() == is_drawn


def test_a_terminal_refuses_a_pdf_before_the_plan(cli, endpoint, monkeypatch):
    monkeypatch.setattr(run, "_can_ask", lambda: True)
    monkeypatch.setattr(asking, "_key", lambda _: "")
    done = cli("run", "Write a report.", "-o", "x.pdf")
    assert (done.code, endpoint.bodies) == (2, []) and "not .pdf" in done.err and not Path("x.pdf").exists()
