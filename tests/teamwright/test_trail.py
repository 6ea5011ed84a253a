"""What tool calls leave in a terminal, and what an approval shows."""

import io
import re
import sys
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from rich.cells import cell_len

from agents.checks import skipped
from agents.types import Role
from graphs import team
from graphs.run import runner
from graphs.run.options import Answer, Options
from graphs.state import new_step
from teamwright.cli import asking
from teamwright.cli.progress import Progress

from helpers import write
from scripted import Say, Script, plan, together, use

KEY = "sk-test-secret"


@pytest.fixture(autouse=True)
def narrow(set_variables):
    set_variables(COLUMNS=80)


@pytest.fixture
def app():
    return write("app/notes.txt", f"one\ntwo\n{KEY}\n").parent


def trail_of(capsys, job, *arguments, **options):
    with Progress() as progress:
        job(*arguments, progress.listen, **options)
    return capsys.readouterr().err


def shown(capsys, tool, arguments, **details):
    call = {"id": "a", "call": "1", "tool": tool, "arguments": arguments}
    with Progress() as progress:
        progress.listen({"type": "call_started", **call})
        if details:
            progress.listen({"type": "call_ended", **call, **details})
    return capsys.readouterr().err.splitlines()


@pytest.mark.slow
def test_each_call_leaves_its_lines_once_also_after_always(endpoint, app, capsys):
    edits = [use("edit_file", path="notes.txt", old=old, new=new) for old, new in (("one", "1"), ("two", "2"))]
    reads = together(use("read_file", path="notes.txt", line=3), use("read_file", path=KEY))
    endpoint.script.set(assistant=[reads, *edits, "Done."])
    asked = []
    always = lambda pending: asked.extend(pending) or [Answer("tool")]  # noqa: E731
    trail = trail_of(capsys, runner.run, "assistant", "Go.", Options(workspace=app), decide=always)
    assert len(asked) == 1 and KEY not in trail and trail.count("read_file") == 2
    assert "✓ assistant read_file notes.txt line=3\n    │ ***\n    │ [Line 3. The file ends here.]\n" in trail
    assert "✗ assistant read_file *** (failed)\n    │ *** does not exist." in trail
    assert trail.endswith("│ -one\n    │ +1\n✓ assistant edit_file notes.txt\n    │ -two\n    │ +2\n")


@pytest.mark.slow
def test_a_resume_shows_only_what_it_runs(endpoint, app, capsys):
    endpoint.script.set(assistant=[use("list_directory"), use("write_file", path="a", content="x"), "Done."])
    assert "list_directory" in trail_of(capsys, runner.run, "assistant", "Go.", Options(workspace=app))
    trail = trail_of(capsys, runner.resume, Options(), given=lambda _: [Answer("reject", "No.")])
    assert trail == "- assistant write_file a content=x (refused)\n    │ The user rejected this call. No.\n"


@pytest.mark.slow
def test_steps_side_by_side_are_named(endpoint, app, capsys):
    def research(prompt):
        return "Found." if "[Line" in prompt else use("read_file", path="notes.txt", lines=1 + ("TASK-b" in prompt))

    endpoint.script.set(supervisor=plan(a="research", b="research"), research=research)
    trail = trail_of(capsys, runner.run, "team", "Go.", Options(workspace=app))
    assert sorted(re.findall("✓ (.) research read_file notes.txt lines=(.)", trail)) == [("a", "1"), ("b", "2")]


def test_a_programs_own_agent_reports_its_calls(set_variables):
    @tool
    def find_order(number: int) -> str:
        """Finds an order."""
        return f"Shipped, with {KEY}"

    set_variables(SHOP_API_KEY=KEY)
    models = Script(supervisor=plan(a="clerk"), clerk=[use("find_order", number=7), "It is shipped."])
    clerk = Role("clerk", "Finds orders", agent=create_agent(models("clerk"), [find_order]))
    parts = team.build_graph(models=models, roles=[clerk]).stream(
        {"task": "Order 7?"}, stream_mode="custom", subgraphs=True
    )
    started, ended = (event for _, event in parts if event["type"].startswith("call_"))
    assert (started["id"], started["tool"], started["arguments"]) == ("a", "find_order", {"number": "7"})
    assert (ended["call"], ended["outcome"], ended["output"]) == (started["call"], "ok", "Shipped, with ***")


@pytest.mark.slow
def test_a_pipe_gets_the_trail_only_with_debug(cli, endpoint, app):
    runs = []
    for flags in (["--debug"], []):
        endpoint.script.set(assistant=[use("list_directory"), "Done."])
        runs.append(cli(*flags, "ask", "Go.", "--workspace", app))
    assert [run.out for run in runs] == ["Done.\n"] * 2 and runs[1].err == ""
    assert runs[0].err.startswith("✓ assistant list_directory\n    │ notes.txt") and "\x1b" not in runs[0].err


def test_a_failed_command_shows_its_status_and_the_end_of_its_output(capsys):
    output = "\n".join(["Exit status 1.", *(f"line {n}" for n in range(50)), "宽" * 200])
    lines = shown(capsys, "run_command", {"command": "pytest -q"}, outcome="failed", exit_code=1, output=output)
    assert lines[:2] == ["✗ a run_command pytest -q (exit status 1)", "    │ line 46"]
    assert len(lines) == 6 and max(map(cell_len, lines)) <= 80


def test_a_call_cannot_command_the_terminal_or_forge_a_line(capsys):
    command = "echo [red]\x1b[2J\u202e\n✓ a run_command true" + "\nmore" * 20
    lines = shown(capsys, "run_command", {"command": command}, outcome="ok", output="\x1b]0;x\x07[b]\r✓ a ls")
    assert lines[0] == "✓ a run_command echo [red]\ufffd[2J\ufffd" and all(line[:4] == "    " for line in lines[1:])
    assert lines[-3:] == ["    … 15 more lines", "    │ \ufffd]0;x\ufffd[b]", "    │ ✓ a ls"]


def test_a_call_that_is_cut_short_leaves_a_line(capsys):
    assert shown(capsys, "run_command", {"command": "sleep 300"}) == ["- a run_command sleep 300 (stopped)"]


@pytest.mark.slow
def test_an_approval_has_the_agents_explanation(cli, endpoint, app):
    said = f"I use {KEY}.\n\nrm nothing"
    endpoint.script.set(assistant=[Say(said, "write_file", {"path": "a", "content": "x"})])
    run = cli("ask", "Go.", "--workspace", app, "--json")
    assert run.json["pending"][0]["explanation"] == "I use ***. rm nothing"
    assert run.err.startswith("The agent says: I use ***. rm nothing\nWaiting for approval")


def test_the_explanation_is_set_apart_from_the_call_and_may_be_missing(capsys, monkeypatch):
    call = {"id": "1", "tool": "run_command", "arguments": {}, "reason": "It runs.", "preview": "rm a", "kinds": []}
    explained = call | {"explanation": "Safe.\x1b[2J " + "ls -l " * 20}
    monkeypatch.setattr(asking, "_key", lambda _: "y")
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert asking.decide([explained, explained, call]) == [Answer("approve")] * 3
    before, *questions = capsys.readouterr().err.split("Approve run_command?")
    label, *words = before.strip().splitlines()
    assert label == "The agent says:" and len(words) == 2 and all(line.startswith("┃ ") for line in words)
    assert "\x1b" not in before and all("rm a" in one and "ls -l" not in one for one in questions)


def test_no_frame_is_drawn_in_the_middle_of_a_print(set_variables):
    set_variables(FORCE_COLOR=1, TERM="xterm")
    order = []
    with Progress() as progress:
        progress.listen({"type": "planning"})
        frame = threading.Thread(target=lambda: (progress.live.refresh(), order.append("frame")))

        class Line:
            def __rich_console__(self, *_):
                frame.start()
                frame.join(0.3)
                order.append("line")
                yield "A line of the trail."

        progress.console.print(Line())
        frame.join()
    assert order == ["line", "frame"]


def test_a_support_check_that_ran_is_not_called_skipped(capsys):
    checks = [skipped("support", "1 of 2 confirmed."), skipped("length", "Not measured.")]
    progress = Progress()
    progress.listen({"type": "ended", "step": new_step("a", "research", "Go.") | {"checks": checks}})
    progress.console.print(progress.render())
    lines = [line.strip() for line in capsys.readouterr().err.splitlines()]
    assert lines[1:] == ["support: 1 of 2 confirmed.", "length skipped: Not measured."]


@pytest.mark.slow
def test_a_query_leaves_its_rows_and_not_its_notes_to_the_model(endpoint, embedded, capsys):
    sheet = write("sales.csv", "Region,Sales (in thousands)\nNorth,5\nSouth,7\n")
    sql = 'SELECT * FROM "sales" ORDER BY 1'
    endpoint.script.set(supervisor=plan(a="code"), code=[use("query_tables", sql=sql), "Done."])
    trail = trail_of(capsys, runner.run, "team", "List sales.csv.", Options(docs=[sheet]))
    assert "│ North | 5\n    │ South | 7\n" in trail and "In the table" not in trail


def test_a_programs_colours_are_left_out(capsys):
    lines = shown(capsys, "run_command", {"command": "pytest"}, outcome="ok", output="\x1b[1;32m3 passed\x1b[0m")
    assert lines[-1] == "    │ 3 passed"
