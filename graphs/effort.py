"""What one step took: its time, its tokens and its tool calls."""

import json
import time

from agents.loop.journal import Journal
from agents.models.budget import Usage
from graphs.state import Effort, ShownCall

SHOWN_CHARACTERS = 300


class Meter:
    def __init__(self) -> None:
        self.began, self.usage = time.monotonic(), Usage()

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
        tokens += self.usage.input_tokens + self.usage.output_tokens
        return Effort(seconds=round(seconds + time.monotonic() - self.began, 2), tokens=tokens, calls=calls)


def _start(text: str) -> str:
    return text[:SHOWN_CHARACTERS].encode(errors="replace").decode() + "…" * (len(text) > SHOWN_CHARACTERS)
