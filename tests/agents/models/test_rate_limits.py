"""What happens at a 429. No test really waits."""

import asyncio
import random
import selectors
from contextlib import suppress
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessageChunk

from agents.errors import RunError
from agents.models import client, completions
from agents.models.chat import ChatModel, connect
from agents.models.context import Prompt, UserPrompt
from agents.models.failures import ModelFailure
from agents.models.profiles import GENERIC, Endpoint
from agents.models.slots import ANSWERS_A_SLOT, Slots

from provider_mocks import LINE, Provider, refusal, says

BUSY = refusal(429, "Too many requests")


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    seconds = []

    async def sleep(long):
        seconds.append(long)

    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 1)
    monkeypatch.setattr(client, "asyncio", SimpleNamespace(sleep=sleep))
    return seconds


def ask(*replies, times=1):
    async def run(server):
        model = client.ModelClient(await connect(Endpoint(GENERIC, "m", server.origin)))
        answers = await asyncio.gather(*(model.ask(Prompt("Be brief.", UserPrompt("Hi."))) for _ in range(times)))
        return [answer.text for answer in answers], model.model.pool.slots.limit

    with Provider() as server:
        server.replies = [*replies]
        return asyncio.run(run(server))


@pytest.mark.slow
def test_a_limit_that_each_try_renews_is_outlasted_by_a_whole_minute(waits):
    assert ask(lambda _: says() if waits and waits[-1] >= 60 else BUSY) == ([LINE], 1)


def test_a_limit_that_never_lifts_ends_with_its_cause(waits):
    with pytest.raises(RunError, match=r"rate limit \(Too many requests\)"):
        ask((*BUSY, ("Retry_After", 1)))
    assert 180 < sum(waits) < 240


def test_a_longer_wait_that_the_server_asks_for_is_kept(waits):
    assert ask((*BUSY, ("Retry_After", 90)), says())[0] == [LINE] and waits == [90]


@pytest.mark.slow
def test_a_request_keeps_its_turn_while_others_get_through(waits, monkeypatch):
    monkeypatch.setattr(client.ModelClient, "_answered", property(lambda _: len(waits)))
    assert ask(*[BUSY] * 12, says())[0] == [LINE]


def test_a_burst_of_refusals_halves_the_concurrency_once_and_answers_restore_it():
    async def most_at_once(slots, count, *, refused=False):
        inside, most = [], []

        async def request():
            with suppress(ModelFailure):
                async with slots.one():
                    inside.append(1)
                    most.append(len(inside))
                    await asyncio.sleep(0)
                    inside.pop()
                    if refused:
                        raise ModelFailure("Busy", rate_limited=True)

        await asyncio.gather(*(request() for _ in range(count)))
        return max(most)

    async def run():
        slots = Slots(16)
        assert await most_at_once(slots, 6, refused=True) == 6
        assert await most_at_once(slots, 4) == 3
        await most_at_once(slots, 20 * ANSWERS_A_SLOT)
        assert await most_at_once(slots, 40) == 16

    asyncio.run(run())


class SimulatedClock(asyncio.SelectorEventLoop):
    """Jumps to the next timer in place of waiting for it."""

    now = 0.0

    def __init__(self):
        class Selector(selectors.SelectSelector):
            def select(_, timeout=None):
                self.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def simulate(monkeypatch, steps, *, refusals_count, a_minute=3, seed=0):
    """Steps of three calls each, of 10 s a call. Returns how many steps failed, and the minutes that all took."""
    counted = []

    async def stream(_, body, length):
        now = asyncio.get_running_loop().time()
        is_refused = sum(at > now - 60 for at in counted) >= a_minute
        counted.extend([now] * (refusals_count or not is_refused))
        await asyncio.sleep(0.2 if is_refused else 10)
        if is_refused:
            raise type("Busy", (Exception,), {"status_code": 429})
        yield AIMessageChunk("Hi.", response_metadata={"finish_reason": "stop"})

    async def step(model):
        for _ in range(3):
            await client.ModelClient(model).ask(Prompt("Be brief.", UserPrompt("Hi.")))

    async def run():
        endpoint, pool = Endpoint(GENERIC, "m", "http://127.0.0.1"), SimpleNamespace(slots=Slots(16), sizes={})
        model = ChatModel(endpoint=endpoint, model="m", api=None, pool=pool, streaming=True)
        endings = await asyncio.gather(*(step(model) for _ in range(steps)), return_exceptions=True)
        assert all(ending is None or "rate limit" in str(ending) for ending in endings)
        return sum(map(bool, endings)), asyncio.get_running_loop().time() / 60

    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 1)
    monkeypatch.setattr(client, "random", random.Random(seed))
    monkeypatch.setattr(completions, "stream", stream)
    with asyncio.Runner(loop_factory=SimulatedClock) as runner:
        return runner.run(run())


@pytest.mark.slow
@pytest.mark.parametrize("refusals_count", [False, True])
@pytest.mark.parametrize("steps", [4, 8])
def test_steps_side_by_side_outlast_three_requests_a_minute(monkeypatch, steps, refusals_count):
    assert simulate(monkeypatch, steps, refusals_count=refusals_count)[0] == 0


@pytest.mark.slow
def test_steps_side_by_side_give_up_together(monkeypatch):
    failed, minutes = simulate(monkeypatch, 8, refusals_count=True, a_minute=0)
    assert failed == 8 and minutes < 6
