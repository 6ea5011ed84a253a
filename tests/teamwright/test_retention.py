"""The contract with LangGraph's in-memory runtime: what is taken out of its memory, and that clients do not notice."""

import threading

import pytest

from helpers import eventually
from scripted import Endpoint, Say, use
from serving import serving

pytestmark = pytest.mark.slow

# Its events are more than those that are kept of ended runs.
LONG = "The tide turns, so. " * 5000


def test_ended_runs_leave_memory_and_a_live_one_can_be_rejoined(tmp_path):
    with Endpoint() as endpoint, serving(tmp_path, endpoint) as served, served.client() as client:
        go_on, waiting = threading.Event(), threading.Event()

        def held(_):
            waiting.set()
            go_on.wait(300)
            return "It is 42."

        served.script(assistant=[use("calculate", expression="6*7"), held, "Short.", Say(LONG, apart=True)])
        live = served.start(client, "Work it out.")
        assert waiting.wait(120)
        short = served.start(client, "Be brief.")
        assert "Short." in served.replay(client, short)
        thread = short.partition("/runs")[0]
        before = [client.get(path).json() for path in (short, f"{short}/join", thread)]

        long = served.start(client, "Go on at length.")
        assert client.get(f"{long}/join").json()["result"] == LONG.strip()
        eventually(lambda: "tide" not in served.replay(client, long))
        assert "Short." not in served.replay(client, short)

        assert [client.get(path).json() for path in (short, f"{short}/join", thread)] == before
        assert before[0]["kwargs"]["input"] == {"task": "Be brief."} and before[1]["result"] == "Short."
        assert client.patch(thread, json={"metadata": {"a": 1}}).json()["values"] == before[2]["values"]

        with client.stream("GET", f"{live}/stream", headers={"Last-Event-ID": "-1"}) as rejoined:
            go_on.set()
            events = rejoined.read().decode()
        assert "6*7" in events and "It is 42." in events

        client.get(f"{live}/join")
        search = {"values": {"result": "Short."}, "extract": {"last": "values.messages[-1].content"}}
        assert [found["extracted"] for found in client.post("/threads/search", json=search).json()] == [
            {"last": "Short."}
        ]
