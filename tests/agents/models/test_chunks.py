"""Text that arrives together is one chunk, and none waits for more."""

import asyncio
import json
import threading

import pytest

from agents.models.chat import connect
from agents.models.failures import ModelFailure
from graphs.config.models import endpoint_for
from graphs.config.settings import load_settings

from provider_mocks import call, chunk
from scripted import LoopbackServer, QuietHandler


@pytest.fixture
def bursts(set_variables):
    """Sends each list of events in one piece, and the next only once `server.go_on` is released."""

    class Handler(QuietHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            for at, events in enumerate(server.bursts):
                assert not at or server.go_on.acquire(timeout=30)
                self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())
            if server.stays and self.rfile.read() == b"":
                server.was_left.set()

    with LoopbackServer(Handler) as server:
        server.go_on, server.was_left, server.stays = threading.Semaphore(0), threading.Event(), False
        set_variables(TEAMWRIGHT_MODEL="deepseek", DEEPSEEK_BASE_URL=server.origin, DEEPSEEK_API_KEY="sk-test")
        yield server


async def chunks():
    return (await connect(endpoint_for("writer", load_settings()))).astream("Go.")


def words(*texts, field="content"):
    return [chunk(**{"content": None, field: text}) for text in texts]


def read(server, seen):
    async def work():
        async for one in await chunks():
            seen.append(one)
            server.go_on.release()

    asyncio.run(work())
    return seen


def test_each_burst_is_passed_on_whole_before_the_next_is_sent(bursts):
    bursts.bursts = [words("The ", "moon "), words("pulls "), [*words("the ", "sea."), chunk("stop")]]
    assert [one.text for one in read(bursts, []) if one.text] == ["The moon ", "pulls ", "the sea."]


def test_reasoning_text_and_calls_keep_their_order_and_stay_apart(bursts):
    rest = {"index": 0, "function": {"arguments": 'sion": "1"}'}}
    calls = [chunk(tool_calls=[call('{"expres', index=0)]), chunk(tool_calls=[rest]), chunk("tool_calls")]
    bursts.bursts = [[*words("H", "m.", field="reasoning_content"), *words("Let ", "me."), *calls]]
    thought, text, *others = read(bursts, [])
    assert (thought.additional_kwargs, thought.text, text.text) == ({"reasoning_content": "Hm."}, "", "Let me.")
    assert [made["args"] for made in sum(others, text).tool_calls] == [{"expression": "1"}]


def test_the_text_before_a_failure_comes_first(bursts):
    bursts.bursts, seen = [[*words("The ", "moon"), {"error": {"message": "Overloaded"}}]], []
    with pytest.raises(ModelFailure, match="Overloaded"):
        read(bursts, seen)
    assert [one.text for one in seen] == ["The moon"]


def test_a_cancelled_call_hangs_up(bursts):
    bursts.bursts, bursts.stays = [words("The ")], True

    async def cancel():
        stream = await chunks()
        await anext(stream)
        waiting = asyncio.ensure_future(anext(stream))
        await asyncio.sleep(0)
        waiting.cancel()
        await asyncio.wait([waiting])
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert await asyncio.to_thread(bursts.was_left.wait, 30)

    asyncio.run(cancel())
