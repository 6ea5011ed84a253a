"""`mcp serve`, as another MCP client sees it."""

import asyncio
import json
import threading
from subprocess import PIPE

import pytest
from mcp import types
from mcp.shared.memory import create_connected_server_and_client_session

from graphs.run import console
from tools.servers import base

from helpers import TEAMWRIGHT, eventually, started, write
from scripted import answer, plan


@pytest.fixture
def serving(cli, monkeypatch, embedded):
    """Runs a function of a client's session against the command's server, in memory."""

    def run(use, *options):
        async def connect(server):
            async with create_connected_server_and_client_session(server) as session:
                results.append(await use(session))

        results, leave = [], console.leave
        with monkeypatch.context() as patch:
            patch.setattr(base, "serve_stdio", lambda server: asyncio.run(connect(server)))
            patch.setattr(console, "leave", lambda code, **_: leave(code))
            done = cli("mcp", "serve", *options)
        assert done.code == 0, done.err
        return results[0]

    return run


@pytest.fixture
def stuck(endpoint):
    """A plan whose first step waits for the event."""
    go_on = threading.Event()
    endpoint.script.set(
        supervisor=plan(a="math", b="writer a"), math=lambda _: go_on.wait(120) and "Four.", writer="Late."
    )
    yield go_on
    go_on.set()


def test_a_job_reports_progress_and_returns_text_and_data(serving, endpoint):
    endpoint.script.set(supervisor=plan(a="writer"), writer="你好")
    told = []

    async def note(progress, total, message):
        told.append((progress, message))

    result = serving(lambda session: session.call_tool("run_team", {"task": "写", "thread": "t"}, None, note))
    assert result.content[0].text == "你好\n\n(thread: t)"
    assert result.structuredContent.items() >= {"status": "done", "result": "你好", "thread": "t"}.items()
    assert [n for n, _ in told] == [*range(1, len(told) + 1)]
    assert {"Planning", "writer: started", "writer: done"} <= {message for _, message in told}


@pytest.mark.slow
def test_check_and_table(serving, endpoint):
    write("docs/a.md", "The price of the desk is 5002 euros.")
    cell = {"column": "Price", "value": "5002 euros", "quote": "price of the desk is 5002 euros"}
    endpoint.script.set(research=json.dumps({"cells": [cell]}))
    calls = [
        ("check", {"text": "The price of the desk is 5002 euros."}),
        ("check", {"file": str(write("draft.md", "The price of the desk is 7000 euros.")), "docs": ["docs"]}),
        ("table", {"columns": ["Price"]}),
        *[("check", {}), ("check", {"file": "-"}), ("table", {"columns": []})],
        ("table", {"columns": ["Price"], "docs": ["absent"]}),
    ]

    async def use(session):
        return [await session.call_tool(*call) for call in calls]

    right, wrong, table, *refused = serving(use, "--docs", "docs")
    verdicts = [result.structuredContent["claims"][0]["verdict"] for result in (right, wrong)]
    assert verdicts == ["supported", "unsupported"] and "7000" in wrong.content[0].text
    [row] = table.structuredContent["table"]["rows"]
    assert row["cells"]["Price"]["verdict"] == "supported" and "| 5002 euros" in table.content[0].text
    assert all(result.isError for result in refused)


@pytest.mark.slow
def test_a_cancelled_call_stops_its_run_and_frees_the_thread(serving, endpoint, stuck):
    async def use(session):
        call = asyncio.create_task(session.call_tool("run_team", {"task": "Add.", "thread": "t"}))
        await asyncio.to_thread(eventually, lambda: endpoint.script.heard["math"])
        params = types.CancelledNotificationParams(requestId=1)
        await session.send_notification(types.ClientNotification(types.CancelledNotification(params=params)))
        await asyncio.gather(call, return_exceptions=True)
        endpoint.script.set(supervisor=answer("Free."))
        for _ in range(100):
            if not (result := await session.call_tool("run_team", {"task": "Hi.", "thread": "t"})).isError:
                break
            await asyncio.sleep(0.1)
        return result

    assert "Free." in serving(use).content[0].text and not endpoint.script.heard["writer"]


@pytest.mark.slow
def test_it_ends_quietly_when_its_client_leaves_mid_run(cli, endpoint, stuck):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    call = {"name": "run_team", "arguments": {"task": "Add.", "thread": "t"}, "_meta": {"progressToken": 1}}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": call},
    ]
    with started([*TEAMWRIGHT, "mcp", "serve"], stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        print(*(json.dumps({"jsonrpc": "2.0"} | one) for one in messages), sep="\n", file=process.stdin, flush=True)
        eventually(lambda: endpoint.script.heard["math"])
        process.stdout.close()
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (0, "")
    stuck.set()
    assert not endpoint.script.heard["writer"] and "Late." in cli("resume", "t").out
