"""Tokens, and users on the local server. tests/cluster makes the same checks on Aegra."""

import asyncio
from pathlib import Path
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from owners import CHECKS, HELLO

from graphs import assistant
from teamwright.web.auth import user_of

from helpers import write
from scripted import Endpoint, Script, use
from serving import serving


def test_a_token_names_its_user_until_it_is_revoked(cli, tmp_path):
    north, south = (cli("tokens", "add", user).out.strip() for user in ("north", "南"))
    assert [user_of(value) for value in (f"Bearer {north}", f"bearer {south}", north, None)] == [
        "north",
        "南",
        None,
        None,
    ]
    assert not any(north.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    listed = cli("tokens", "list", "--json").json
    assert [cli("tokens", "revoke", name).code for name in ("%", listed[0]["id"], listed[0]["id"])] == [2, 0, 2]
    assert [user_of(f"Bearer {token}") for token in (north, south, listed[1]["id"])] == [None, "南", None]


def test_the_default_users_token_comes_only_from_the_environment(set_variables):
    write(".env", "TEAMWRIGHT_TOKEN=from-a-file")
    assert [user_of("Bearer from-a-file"), user_of("Bearer ")] == [None, None]
    set_variables(TEAMWRIGHT_TOKEN="given")
    assert [user_of("Bearer given"), user_of("Bearer 错")] == ["default", None]


def test_a_worker_names_the_settings_that_it_lacks(cli):
    run = cli("worker")
    assert run.code == 1 and "TEAMWRIGHT_DATABASE_URL" in run.err and not Path("../home").exists()


@pytest.mark.slow
def test_a_restarted_approval_does_not_approve_the_next_call():
    calls = [use("run_command", command=f"echo {word}", network=True) for word in ("first", "second")]
    script = Script(assistant=[*calls, "Done."])
    graph = assistant.build_graph(InMemorySaver(), models=script)
    approval = Command(resume={"decisions": [{"type": "approve"}]})

    async def runs():
        for run_id, given in [("a", {"task": "Go."}), ("a", {"task": "Go."}), ("b", approval), ("b", approval)]:
            state = await graph.ainvoke(given, {"configurable": {"thread_id": "t", "run_id": run_id}})
        return state

    (step,) = asyncio.run(runs())["steps"]
    assert step["pending"][0]["preview"] == "echo second" and script.calls == {"assistant": 2}


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    with (
        Endpoint() as endpoint,
        serving(tmp_path_factory.mktemp("served"), endpoint) as served,
        served.client() as north,
        served.client() as default,
    ):
        north.headers["Authorization"] = f"Bearer {served.cli('tokens', 'add', 'north').stdout.strip()}"
        yield north, default, endpoint


@pytest.mark.slow
@pytest.mark.parametrize("check", CHECKS)
def test_users_are_kept_apart(users, check):
    check(*users)


@pytest.mark.slow
def test_what_only_the_local_server_offers_is_closed(users):
    north, _, endpoint = users
    thread, written = str(uuid4()), [{"updates": [{"values": {"request": "Forged."}, "as_node": "begin"}]}]
    made = north.post("/threads", json={"thread_id": thread, "metadata": {"graph_id": "team"}, "supersteps": written})
    assert "closed to clients" in made.text and not north.get(f"/threads/{thread}/state").json()["values"]
    assert [north.post(path, json={}).status_code for path in (f"/threads/{thread}/copy", "/mcp")] == [403, 403]
    # The server may refuse a loopback address before it asks.
    assert north.post("/runs", json=HELLO | {"webhook": endpoint.origin}).status_code in (403, 422)
