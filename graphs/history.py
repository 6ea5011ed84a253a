"""Keeps a thread's state small: old turns move to the store, and a summary stands in for them."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langgraph.store.base import PutOp

from agents.errors import RunError
from agents.models.context import SHARE_FOR_INPUT, conversation_room
from agents.prompt import tokens_in
from agents.summarizer import summarise
from graphs.bench import ThreadBench
from graphs.places import transcript_of
from graphs.state import State, said_in
from graphs.transcript import records_of

log = logging.getLogger("teamwright")

MOST_MESSAGES = 60
SUMMARY_TOKENS = 1500


async def shortened(state: State, messages: Sequence[AnyMessage], bench: ThreadBench, role: str) -> dict[str, Any]:
    """The update for `messages`, the conversation before the new request, once `role` cannot be shown all of it."""
    skipped, summary = state.get("summarised", 0), state.get("summary", "")
    live = messages[skipped:]
    if not bench.remembers or len(live) <= 2:
        return {}
    room = conversation_room(int(SHARE_FOR_INPUT * (await bench.model(role)).profile.context_tokens))
    sizes = [sum(tokens_in(said["text"]) for said in said_in([message])) for message in live]
    if sum(sizes) + tokens_in(summary) <= room and len(live) <= MOST_MESSAGES:
        return {}
    old = live[: _first_kept(live, sizes, room)]
    if not old:
        return {}
    try:
        summary = await summarise(summary, said_in(old), bench, min(SUMMARY_TOKENS, room // 4))
    except RunError as error:
        log.warning("Old turns could not be summarised, so only the recent ones are used. %s", error)
        return {}
    if not (store := bench.store):  # there is nowhere else to keep them
        return {"summary": summary, "summarised": skipped + len(old)}
    moved, before = messages[: skipped + len(old)], state.get("archived", 0)
    namespace = transcript_of(bench.key)
    puts = [
        PutOp(namespace, f"{before + at:09}", {"records": records_of(one)}, index=False) for at, one in enumerate(moved)
    ]
    await asyncio.to_thread(store.batch, puts)
    gone = [RemoveMessage(str(message.id)) for message in moved]
    return {"summary": summary, "summarised": 0, "archived": before + len(moved), "messages": gone}


def _first_kept(messages: Sequence[AnyMessage], sizes: list[int], room: int) -> int:
    """Whole turns stay, the last one always. Keeping only half the room makes the next summary a while away."""
    to_end = list(accumulate(reversed(sizes)))[::-1]
    turns = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)] or [0]
    fitting = (at for at in turns if to_end[at] <= room // 2 and len(messages) - at <= MOST_MESSAGES // 2)
    return next(fitting, turns[-1])
