"""How a run ended, in the form that every front door gives it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

from agents.checks import failures

if TYPE_CHECKING:
    from agents.labels import Citation
    from graphs.state import Step

FAILED, WRONG_USAGE, PARTIAL, INTERRUPTED = 1, 2, 3, 130
STEP_FIELDS = ("id", "agent", "task", "needs", "status", "output", "checks", "error")


@dataclass
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Report:
    thread: str | None = None
    status: Literal["done", "partial", "failed"] = "failed"
    result: str = ""
    error: str | None = None
    steps: list["Step"] = field(default_factory=list)
    citations: list["Citation"] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    # The result without the list of sources under it.
    body: str = ""
    failure_code: int = FAILED

    def exit_code(self, *, strict: bool = False) -> int:
        if self.status == "failed":
            return self.failure_code
        doubted = strict and any(failures(step["checks"]) for step in self.steps)
        return PARTIAL if self.status == "partial" or doubted else 0

    def complaints(self) -> list[str]:
        """What went wrong, a line each."""
        return [self.error or ""] if self.status == "failed" else problems(self.steps)

    def to_json(self) -> str:
        fields = {
            "thread": self.thread,
            "status": self.status,
            "result": self.result,
            "error": self.error,
            "steps": [{name: dict(step)[name] for name in STEP_FIELDS} for step in self.steps],
            "pending": [],
            "files": [],
            "citations": self.citations,
            "usage": asdict(self.usage),
            "seconds": round(self.seconds, 2),
        }
        return json.dumps(fields, ensure_ascii=False)


def problems(steps: Sequence["Step"]) -> list[str]:
    lines = []
    for step in steps:
        name = step["agent"] if step["id"] == step["agent"] else f"{step['agent']} step {step['id']}"
        if step["error"]:
            lines.append(f"The {name} did not finish. {step['error']}")
        lines += [
            f"The {name} failed its {check['name']} check. {check['detail']}" for check in failures(step["checks"])
        ]
    return [" ".join(line.split()) for line in lines]
