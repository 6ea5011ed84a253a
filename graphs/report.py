"""How a run ended, in the form that every front door gives it."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from agents.approval import Pending
from agents.checks import failures
from agents.models.budget import Usage

if TYPE_CHECKING:
    from agents.labels import Citation
    from graphs.state import Step

FAILED, WRONG_USAGE, PARTIAL, WAITING, INTERRUPTED = 1, 2, 3, 4, 130
STEP_FIELDS = ("id", "agent", "task", "needs", "status", "output", "checks", "error")
PENDING_FIELDS = ("id", "tool", "arguments", "reason", "preview")

# Has a `type`: planning, plan (steps), started (id), text (id, reply, text), tool (id, name) or ended (step).
Event = dict[str, Any]


@dataclass
class Report:
    thread: str | None = None
    project: str = "default"
    user: str = "default"
    status: Literal["done", "partial", "waiting", "failed"] = "failed"
    result: str = ""
    error: str | None = None
    steps: list["Step"] = field(default_factory=list)
    citations: list["Citation"] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    # The result without the list of sources under it.
    body: str = ""
    failure_code: int = FAILED

    @property
    def pending(self) -> list[Pending]:
        return [call for step in self.steps for call in step["pending"]]

    @property
    def files(self) -> list[str]:
        return files_of(self.steps)

    def resume_command(self, *flags: str) -> str:
        scope = [f"--{kind}={vars(self)[kind]}" for kind in ("project", "user") if vars(self)[kind] != "default"]
        name = self.thread or ""
        return shlex.join(["teamwright", "resume", *flags, *scope, *["--"] * name.startswith("-"), name])

    def exit_code(self, *, strict: bool = False) -> int:
        if self.status == "waiting":
            return WAITING
        if self.status == "failed":
            return self.failure_code
        doubted = strict and any(failures(step["checks"]) for step in self.steps)
        return PARTIAL if self.status == "partial" or doubted else 0

    def complaints(self) -> list[str]:
        """What went wrong or waits, and how to go on."""
        lines = [self.error or ""] if self.status == "failed" else problems(self.steps)
        if self.status != "done" and not self.result and self.files:
            lines.append(f"Files made or changed so far: {', '.join(self.files)}")
        if self.status == "waiting":
            lines += [
                f"Waiting for approval, {c['id']}: {c['tool']}. {c['reason']}\n{c['preview']}" for c in self.pending
            ]
            lines.append(f"To go on: {self.resume_command('--approve')}  (or --reject; --only ID for some)")
        elif self.status != "done" and self.steps and self.thread:
            lines.append(f"To go on: {self.resume_command()}")
        return lines

    def to_json(self) -> str:
        fields = {
            "thread": self.thread,
            "status": self.status,
            "result": self.result,
            "error": self.error,
            "steps": [{name: dict(step)[name] for name in STEP_FIELDS} for step in self.steps],
            "pending": [
                {name: dict(call)[name] for name in PENDING_FIELDS} | {"step": step["id"]}
                for step in self.steps
                for call in step["pending"]
            ],
            "files": self.files,
            "citations": self.citations,
            "usage": asdict(self.usage),
            "seconds": round(self.seconds, 2),
        }
        return json.dumps(fields, ensure_ascii=False)


def files_of(steps: Sequence["Step"]) -> list[str]:
    return list(dict.fromkeys(path for step in steps for path in step["files"]))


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
