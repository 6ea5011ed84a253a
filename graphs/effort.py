"""What one step took: its time, its tokens and its tool calls."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from agents.loop.journal import Journal
from graphs.state import Effort, ShownCall

SHOWN_CHARACTERS = 300


class Meter(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.began, self.tokens = time.monotonic(), 0

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        usage = getattr(getattr(response.generations[0][0], "message", None), "usage_metadata", None)
        self.tokens += usage["input_tokens"] + usage["output_tokens"] if usage else 0

    def effort(self, earlier: Effort | None, journal: Journal) -> Effort:
        """`earlier` is what the step took before it failed or waited."""
        calls = [
            ShownCall(
                tool=result["tool"],
                arguments=_start(json.dumps(result["arguments"], ensure_ascii=False)),
                result=_start(result["text"]),
                failed=result["failed"],
            )
            for result in journal.results
        ]
        seconds, tokens = (earlier["seconds"], earlier["tokens"]) if earlier else (0, 0)
        return Effort(
            seconds=round(seconds + time.monotonic() - self.began, 2), tokens=tokens + self.tokens, calls=calls
        )


# Callbacks given in a config would replace the graph's own, which stream the text.
_current: ContextVar[Meter | None] = ContextVar("meter", default=None)
register_configure_hook(_current, inheritable=True)


@contextmanager
def metered(meter: Meter) -> Iterator[None]:
    before = _current.set(meter)
    try:
        yield
    finally:
        _current.reset(before)


def _start(text: str) -> str:
    return text[:SHOWN_CHARACTERS].encode(errors="replace").decode() + "…" * (len(text) > SHOWN_CHARACTERS)
