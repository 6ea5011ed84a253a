"""Each earlier turn keeps its last checkpoint, and a conversation can be forked from it."""

import shutil
from uuid import uuid4

import pytest

from agents.errors import RunError, UsageError
from graphs import open_graph, thread_config
from graphs.config.settings import load_settings
from graphs.nodes import turn
from graphs.storage.transcript import transcript

from databases import database, postgres_url  # noqa: F401
from helpers import ROOT, shop
from scripted import Say, answer, plan, use


@pytest.fixture
def name():
    """Tests share one Postgres database."""
    return uuid4().hex


@pytest.fixture
def team(endpoint, database):  # noqa: F811
    endpoint.script.set(supervisor=answer("Yes."))
    with open_graph("team") as graph:
        yield graph


def ends_of(graph, config, *tasks):
    """Runs the tasks in turn from `config`, and returns each one's last checkpoint."""
    ends, head = [], {"configurable": {"thread_id": config["configurable"]["thread_id"]}}
    for task in tasks:
        graph.invoke({"task": task}, ends[-1] if ends else config)
        ends.append(graph.get_state(head).config)
    return ends


def id_of(config):
    return config and config["configurable"]["checkpoint_id"]


def asked_in(graph, config):
    records = transcript(config["configurable"]["thread_id"], graph.get_state(config).values, graph.store)
    return [record["content"] for record in records[::2]]


@pytest.mark.slow
def test_earlier_turns_form_a_chain_of_their_last_checkpoints(team, name):
    config = thread_config(name)
    a, b, c = ends_of(team, config, "A", "B", "C")
    x, y, _ = ends_of(team, a, "X", "Y", "Z")
    history = [*team.get_state_history(config)]
    parents = {id_of(one.config): id_of(one.parent_config) for one in history if id_of(one.config) <= id_of(y)}
    first = history[-1].config
    chain = [(first, None), (a, first), (b, a), (c, b), (x, a), (y, x)]
    assert parents == {id_of(one): id_of(parent) for one, parent in chain}
    assert [asked_in(team, end) for end in (c, config)] == [["A", "B", "C"], ["A", "X", "Y", "Z"]]
    assert team.invoke(None, b)["result"] == "Yes." and asked_in(team, config) == ["A", "B"]
    assert asked_in(team, ends_of(team, first, "Afresh")[0]) == ["Afresh"]
    assert asked_in(team, b) == ["A", "B"]


@pytest.mark.slow
def test_turns_that_failed_or_saved_only_their_end_are_kept(team, name, endpoint):
    config = thread_config(name)
    (a,) = ends_of(team, config, "A")
    team.invoke({"task": "B"}, config, durability="exit")
    b = team.get_state(config).config
    endpoint.script.set(supervisor=[plan(a="writer"), answer("Yes.")], writer=Say("No", status=400))
    with pytest.raises(RunError):
        team.invoke({"task": "C"}, config)
    c = team.get_state(config).config
    ends_of(team, config, "D", "E")
    assert [team.get_state(end).values["request"] for end in (a, b, c)] == ["A", "B", "C"]


def test_a_pruned_checkpoint_is_refused(team, name):
    config = thread_config(name)
    pruned = team.get_state(ends_of(team, config, "A")[0]).parent_config
    ends_of(team, config, "B")
    for given in (None, {"task": "C"}):
        with pytest.raises(UsageError, match="only the last one is kept"):
            team.invoke(given, pruned)
    assert asked_in(team, config) == ["A", "B"]


@pytest.mark.slow
def test_branches_keep_their_own_archive_and_summary(team, name, endpoint, cli, monkeypatch):
    monkeypatch.setattr(turn, "MOST_MESSAGES", 4)
    endpoint.script.set(summarizer=lambda prompt: "OF-NEW" if "New" in prompt or "OF-NEW" in prompt else "OF-OLD")
    old, new = ([f"{branch} {number}" for number in range(8)] for branch in ("Old", "New"))
    olds = ends_of(team, thread_config(name), *old)
    news = ends_of(team, olds[3], *new)
    assert [asked_in(team, end) for end in (olds[-1], news[-1])] == [old, old[:4] + new]
    assert [team.get_state(end).values["summary"] for end in (olds[-1], news[-1])] == ["OF-OLD", "OF-NEW"]
    for end, asked, summary in ((news[-1], old[:4] + new, "OF-NEW"), (olds[-1], old, "OF-OLD")):
        ends_of(team, end, "Back")
        assert cli("run", "Next", "--thread", name).code == 0 and summary in endpoint.script.heard["supervisor"][-1]
        shown = cli("threads", "show", name, "--json").json["messages"]
        assert [message["content"] for message in shown[::2]] == [*asked, "Back", "Next"]


@pytest.mark.slow
@pytest.mark.parametrize("given", [None, {"resume": True}, {"task": "Pay."}])
def test_a_fork_does_not_get_a_later_tasks_yes(endpoint, cli, given):
    options, ledger = shop()
    endpoint.script.set(assistant=[use("shop__pay", item="tea"), Say("No", status=400)])
    cli("ask", "Pay.", "--thread", "t", *options)
    config = {"configurable": {"thread_id": cli("threads", "list", "--json").json[0]["id"]}}
    with open_graph("assistant") as graph:
        waiting = graph.get_state(config).config
        assert cli("ask", "Anything.", "--thread", "t", "--yes").code == 1
        endpoint.script.set(assistant=[use("shop__pay", item="tea"), "Paid."])
        graph.invoke(given, waiting)
    assert ledger.read_text() == "" and not cli("threads", "list", "--json").json[0]["options"]["allow"]


@pytest.mark.slow
def test_a_fork_that_answers_a_question_does_not_get_a_later_tasks_options(endpoint, cli):
    endpoint.script.set(supervisor=['{"question": "Which?"}', Say("No", status=400), answer("Yes.")])
    assert cli("run", "Do it.", "--thread", "t").code == 4
    config = {"configurable": {"thread_id": cli("threads", "list", "--json").json[0]["id"]}}
    with open_graph("team") as graph:
        asking = graph.get_state(config).config
        assert cli("run", "That.", "--thread", "t", "--yes").code == 1
        graph.invoke({"task": "This."}, asking)
    assert not cli("threads", "list", "--json").json[0]["options"]["allow"]


@pytest.mark.slow
def test_a_thread_of_format_1_can_be_forked(endpoint, embedded, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/fixtures/home-1.zip", load_settings().home)
    monkeypatch.setattr(turn, "MOST_MESSAGES", 4)
    endpoint.script.set(supervisor=answer("Yes."), summarizer="They talked.")
    with open_graph("team") as graph:
        config = thread_config("long")
        stored, before = graph.get_state(config).config, asked_in(graph, config)
        ends = [ends_of(graph, stored, *tasks)[-1] for tasks in ("ABCDE", "VWXYZ")]
        assert len(before) == 12 and [asked_in(graph, end) for end in ends] == [
            [*before, *"ABCDE"],
            [*before, *"VWXYZ"],
        ]
