"""Options belong to the task that they were given with, wherever that task is stopped."""

import json
from pathlib import Path

import pytest

import graphs
from agents.errors import RunError
from graphs.config.settings import load_settings
from graphs.run import context, session
from graphs.run.options import Options
from graphs.storage.threads import Scope, Threads
from knowledge.manuscripts import writing

from helpers import write
from scripted import Say, answer, echo, plan, use

pytestmark = pytest.mark.slow

# Before its documents are read, before its input is saved, before it has its options, and before its turn is saved.
MOMENTS = [
    (session, "attach"),
    (session, "follow"),
    (context.RunContext, "begin_turn"),
    (context.RunContext, "prepare"),
]


@pytest.fixture
def stopped(cli):
    def run(where, *arguments):
        def stop(*_, **__):
            raise OSError("Stopped here.")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(*where, stop)
            assert "Stopped here." in cli(*arguments).err

    return run


@pytest.fixture
def chapters(cli, endpoint):
    endpoint.script.set(corrector=lambda prompt: echo(prompt).replace("teh", "the"), polisher=echo)
    one, two = write("one.md", "We saw teh boats.\n"), write("two.md", "Then teh tide turned.\n")
    assert cli("edit", one, "--overwrite", "--thread", "book").code == 0
    return one, two


@pytest.fixture
def waiting(cli, endpoint):
    """A task on thread t that waits to write app/a.txt."""
    write("app/README", "")
    endpoint.script.set(assistant=[use("write_file", path="a.txt", content="A"), "Written."])
    assert cli("ask", "Old task.", "--thread", "t", "--workspace", "app", "--output", "old.md").code == 4


@pytest.mark.parametrize("where", MOMENTS, ids=lambda where: where[1])
def test_resume_carries_on_the_task_that_was_stopped(cli, stopped, chapters, where):
    one, two = chapters
    stopped(where, "edit", two, "--overwrite", "--thread", "book")
    assert cli("resume", "book").out == two.read_text() == "Then the tide turned.\n"
    assert one.read_text() == "We saw the boats.\n"


@pytest.mark.parametrize("where", MOMENTS, ids=lambda where: where[1])
@pytest.mark.parametrize("thread", [[], ["--thread", "older"]])
def test_a_bare_resume_takes_the_task_that_was_given_last(cli, endpoint, embedded, stopped, where, thread):
    endpoint.script.set(supervisor=[answer("One."), answer("Two."), answer("Three.")])
    assert [cli("run", "Go.", "--thread", name).out for name in ("older", "newer")] == ["One.\n", "Two.\n"]
    stopped(where, "run", "Third.", *thread, "--docs", write("fares.md", "The ferry costs 38 euros."))
    assert cli("resume").out == "Three.\n" and "fares.md" in endpoint.script.heard["supervisor"][2]


def test_a_finished_task_is_not_passed_off_as_resumed(cli, endpoint):
    endpoint.script.set(supervisor=answer("Tides."))
    cli("run", "First.", "--thread", "t")
    bare, named = cli("resume"), cli("resume", "t")
    assert (bare.code, bare.out, named.code, named.out) == (2, "", 0, "Tides.\n")
    assert "teamwright resume t" in bare.err and '"First.", has finished' in named.err


def test_a_refused_task_never_began(cli, embedded, chapters):
    _, two = chapters
    assert cli("edit", two, "--overwrite", "--thread", "book", "--docs", write("empty.txt", "")).code == 2
    for run in (cli("resume", "book"), cli("resume")):
        assert (run.code, run.out) == (2, "") and 'two.md." never began. Nothing in --docs' in run.err
    assert two.read_text() == "Then teh tide turned.\n"


def test_a_refused_task_gives_the_waiting_one_neither_its_yes_nor_its_folder(cli, embedded, waiting):
    write("other/README", "")
    refused = ["--yes", "--workspace", "other", "--output", "new.md", "--docs", write("empty.txt", "")]
    assert cli("ask", "New task.", "--thread", "t", *refused).code == 2
    assert (run := cli("resume", "t")).code == 4 and "never began" in run.err
    assert cli("resume", "t", "--approve").code == 0
    assert [Path(name).exists() for name in ("app/a.txt", "old.md", "other/a.txt", "new.md")] == [1, 1, 0, 0]


def test_an_approval_is_for_the_call_that_was_listed(cli, endpoint, stopped, waiting):
    stopped(MOMENTS[0], "ask", "New task.", "--thread", "t")
    assert cli("resume", "t", "--approve").code == 0 and Path("app/a.txt").exists()
    assert not any("New task." in prompt for prompt in endpoint.script.heard["assistant"])


def test_a_task_from_python_does_not_inherit_from_one_that_never_began(cli, endpoint, stopped):
    config = graphs.thread_config("t", workspace=write("app/README", "").parent)
    stopped(MOMENTS[0], "ask", "Write.", "--thread", "t", "--yes")
    endpoint.script.set(assistant=use("write_file", path="a.txt", content="A"))
    with graphs.open_graph("assistant") as graph:
        assert "__interrupt__" in graph.invoke({"task": "Write."}, config)
    assert cli("resume", "t").code == 4 and not Path("app/a.txt").exists()


def test_a_task_from_python_that_was_stopped_is_not_saved_to_the_commands_file(cli, endpoint):
    config = graphs.thread_config("t")
    endpoint.script.set(supervisor=[Say("No", status=402), answer("Other.")])
    assert cli("run", "First.", "--thread", "t", "--output", "first.md").code == 1
    with graphs.open_graph("team") as graph:
        graph.invoke({"task": "Second."}, config, interrupt_before=["begin"])
    assert cli("resume", "t").out == "Other.\n" and not Path("first.md").exists()


def test_a_question_that_was_answered_elsewhere_leaves_nothing_to_the_next_task(cli, endpoint):
    config = graphs.thread_config("t")
    endpoint.script.set(supervisor=[json.dumps({"question": "Which?"}), answer("That."), answer("Other.")])
    assert cli("run", "First.", "--thread", "t", "--output", "first.md").code == 4
    with graphs.open_graph("team") as graph:
        graph.invoke({"task": "That one."}, config)
    assert cli("run", "Second.", "--thread", "t").out == "Other.\n" and not Path("first.md").exists()


def test_resuming_an_earlier_turn_drops_the_options_of_one_that_failed_to_begin(cli, endpoint, stopped):
    config = graphs.thread_config("t")
    endpoint.script.set(supervisor=plan(a="math", b="writer"), math="Sum", writer=[Say("No", status=402), "Old."])
    assert cli("run", "First.", "--thread", "t").code == 3
    stopped(MOMENTS[3], "run", "Second.", "--thread", "t", "--output", "second.md")
    with graphs.open_graph("team") as graph:
        assert graph.invoke({"resume": True}, config)["status"] == "done"
    assert cli("resume", "t").code == 0 and not Path("second.md").exists()


def test_a_record_that_an_older_release_mixed_up_replaces_no_file(cli, chapters):
    _, two = chapters
    threads = Threads(load_settings())
    mixed = Options(source=two, overwrite=True).for_new_task({}) | {"of_a_command": True}
    threads.set_options(threads.get(Scope(), "book"), **mixed)
    assert "not an edit of" in cli("resume", "book").err and two.read_text() == "Then teh tide turned.\n"


def test_a_file_that_was_saved_just_before_a_kill_is_known_as_saved(cli, stopped, chapters, monkeypatch):
    _, two = chapters
    record = session.Session.record

    def die_at_the_end(self, options):
        if options.get("output", True) is None:
            raise OSError("Killed.")
        record(self, options)

    with monkeypatch.context() as patch:
        patch.setattr(session.Session, "record", die_at_the_end)
        assert "Killed." in cli("edit", two, "--overwrite").err
    saved = two.stat().st_ino
    assert (cli("resume").code, two.read_text(), two.stat().st_ino) == (0, "Then the tide turned.\n", saved)


def test_saving_removes_what_a_killed_save_left(monkeypatch):
    path = write("out/report.md", "Old.")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: None)
        patch.setattr(Path, "unlink", lambda *_, **__: None)
        writing.write_whole(path, b"Half")
    assert len([*path.parent.iterdir()]) == 2
    writing.write_whole(path, b"New.")
    assert [*path.parent.iterdir()] == [path]


def with_a_file(text):
    """It is not text, so no document is indexed."""
    file = {"type": "file", "base64": "AAEC", "mime_type": "application/octet-stream", "filename": "a.bin"}
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}, file]}]}


@pytest.mark.parametrize("limit", ["--max-calls", "--max-tokens"])
def test_a_message_with_a_file_does_not_inherit_the_last_commands_budget(cli, endpoint, embedded, limit):
    endpoint.script.set(supervisor=plan(a="writer"), writer="Tides.")
    assert "is spent" in cli("run", "First.", "--thread", "t", limit, "1").err
    with graphs.open_graph("team") as graph:
        state = graph.invoke(with_a_file("Second."), {"configurable": {"thread_id": thread_named("t").id}})
    assert (state["status"], state["result"]) == ("done", "Tides.")


def test_a_message_with_a_file_keeps_the_budget_that_was_staged_for_it(endpoint, embedded):
    endpoint.script.set(supervisor=plan(a="writer"), writer="Tides.")
    config = graphs.thread_config("t")
    Threads(load_settings()).set_options(thread_named("t"), next={"options": {"max_calls": 1}})
    with graphs.open_graph("team") as graph, pytest.raises(RunError, match="--max-calls 1"):
        graph.invoke(with_a_file("Write."), config)


def thread_named(name):
    return Threads(load_settings()).get(Scope(), name)
