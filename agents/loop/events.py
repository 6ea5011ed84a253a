"""Reports each tool call to the run's `custom` stream, in a short form and with secrets masked."""

import json
import time
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langgraph.config import get_config, get_stream_writer

from agents.evidence.sources import FINDERS
from agents.loop.journal import Result, built_in_name
from knowledge.passages import Passage

ARGUMENT_CHARACTERS = 4000
OUTPUT_CHARACTERS = 2000


def masked(text: str, secrets: Sequence[str]) -> str:
    text = text.encode(errors="replace").decode()
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


class CallEvents:
    """Writes `call_started` and `call_ended` for one call of the running step. A refused call has only the second."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self.secrets, self.write = secrets, get_stream_writer()
        self.step = get_config().get("metadata", {}).get("step")
        self.call, self.began = uuid4().hex[:8], time.monotonic()

    def started(self, tool: str, arguments: dict[str, Any]) -> None:
        self.write({"type": "call_started", **self._fields(tool, arguments)})

    def ended(self, result: Result) -> None:
        facts = result["facts"]
        has_failed = result["failed"] or facts.get("ok") is False
        details = {
            "outcome": "refused" if facts.get("refused") else "failed" if has_failed else "ok",
            "exit_code": facts.get("exit_code"),
            "output": masked(_readable(result), self.secrets).rstrip()[-OUTPUT_CHARACTERS:],
            "seconds": round(time.monotonic() - self.began, 2),
        }
        self.write({"type": "call_ended", **self._fields(result["tool"], result["arguments"]), **details})

    def _fields(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        shown = {masked(name, self.secrets): self._argument(value) for name, value in arguments.items()}
        return {"id": self.step, "call": self.call, "tool": masked(tool, self.secrets), "arguments": shown}

    def _argument(self, value: object) -> str:
        text = masked(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str), self.secrets
        )
        return text[:ARGUMENT_CHARACTERS] + "…" * (len(text) > ARGUMENT_CHARACTERS)


def _readable(result: Result) -> str:
    """A result's text. Of passages, which come as JSON, it is where they are from."""
    if built_in_name(result) and (rows := result["facts"].get("query", {}).get("rows")):
        return "\n".join([result["facts"]["query"]["text"].partition("\n")[0], *rows])  # without its notes to the model
    if result["failed"] or built_in_name(result) not in FINDERS:
        return result["text"]
    found = json.loads(result["text"])
    found = found if isinstance(found, dict) else {"passages": found, "note": ""}
    names = dict.fromkeys(Passage(**fields).short_name for fields in found["passages"])
    return "\n".join(filter(None, [", ".join(names), found["note"]])) or "Nothing was found."
