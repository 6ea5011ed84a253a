"""How a run ended, in the form that every front door gives it."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from agents.checks import failures
from agents.loop.approval import PLAN, Pending
from agents.models.budget import Usage

if TYPE_CHECKING:
    from agents.checks.support import Claim
    from agents.checks.support.rows import ReviewTable
    from agents.evidence.labels import Citation
    from graphs.run.marks import Marked
    from graphs.state import Step, Version

FAILED, WRONG_USAGE, PARTIAL, WAITING, INTERRUPTED = 1, 2, 3, 4, 130
STEP_FIELDS = ("id", "agent", "task", "needs", "status", "output", "checks", "error")
USAGE_FIELDS = ("model_calls", "input_tokens", "output_tokens", "cost", "currency", "unpriced_calls")
PENDING_FIELDS = ("id", "tool", "arguments", "reason", "preview")

# Has a `type`: planning, plan (steps), started (id), text (id, reply, text), tool (id, name) or ended (step).
# A tool call adds call_started (id, call, tool, arguments) and call_ended (also outcome, exit_code, output, seconds).
# A review table adds table (id, columns, sources and an estimate), and then row (id, row, done, total) for each.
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
    # The body and its sources, as a file holds them.
    document: str = ""
    diff: str = ""
    notices: list[str] = field(default_factory=list)
    # Where --output was written, or that it could not be.
    output: str | None = None
    unsaved: bool = False
    thread_id: str = ""
    keep_open: bool = False
    failure_code: int = FAILED
    claims: list["Claim"] = field(default_factory=list)
    # Whether the request is, and so what is said of the claims.
    chinese: bool = False

    @property
    def pending(self) -> list[Pending]:
        return [call for _, call in pending_in(self.steps)]

    @property
    def files(self) -> list[str]:
        return files_of(self.steps)

    @property
    def table(self) -> "ReviewTable | None":
        return table_of(self.steps)

    @property
    def revisions(self) -> list[tuple["Version", "Version"]]:
        """Each text that was revised, before and after."""
        from graphs.versions import revisions_in, version_after

        steps = revisions_in(self.steps) if self.result else []
        return [(step["revises"], version_after(step, step["task"])) for step in steps]

    def marked(self, **options: Any) -> "Marked":
        """`document` with its verdicts shown."""
        from graphs.run.marks import marked

        # A result whose message was edited no longer tells where its own list of sources begins.
        citations = self.citations if self.document != self.body else []
        return marked(self.body, self.claims, citations, chinese=self.chinese, **options)

    def marked_result(self, **options: Any) -> str:
        if not (self.claims and self.result):
            return self.result
        return self.marked(**options).text + self.result.removeprefix(self.document)

    def command(self, name: str, *words: str) -> str:
        scope = [f"--{kind}={vars(self)[kind]}" for kind in ("project", "user") if vars(self)[kind] != "default"]
        return shlex.join(["teamwright", name, *scope, *words])

    def resume_command(self, *flags: str) -> str:
        name = self.thread or ""
        return self.command("resume", *flags, *["--"] * name.startswith("-"), name)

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
        if self.unsaved:
            lines.append(self.error or "")
        elif self.status == "waiting" and not self.pending:
            lines.append(f"To answer: {self.command('run', f'--thread={self.thread}')} 'YOUR ANSWER'")
        elif self.status == "waiting":
            others = "--amend TEXT" if self.pending[0]["id"] == PLAN else "--only ID for some"
            explained = ""
            for call in self.pending:
                if (said := call.get("explanation", "")) and said != explained:
                    lines.append(f"The agent says: {said}")
                explained = said
                lines.append(f"Waiting for approval, {call['id']}: {call['tool']}. {call['reason']}\n{call['preview']}")
            lines.append(f"To go on: {self.resume_command('--approve')}  (or --reject; {others})")
        elif self.status != "done" and self.steps and self.thread:
            lines.append(f"To go on: {self.resume_command()}")
        return lines

    def to_json(self) -> str:
        from graphs.versions import described

        fields = {
            "thread": self.thread,
            "status": self.status,
            "result": self.result,
            "error": self.error,
            "steps": [{name: dict(step)[name] for name in STEP_FIELDS} for step in self.steps],
            "pending": [
                {name: dict(call)[name] for name in PENDING_FIELDS}
                | {"step": step["id"], "explanation": call.get("explanation", "")}
                for step, call in pending_in(self.steps)
            ],
            "files": self.files,
            "citations": self.citations,
            "claims": self.claims,
            "table": self.table,
            "diff": self.diff,
            "revisions": [described(*pair) for pair in self.revisions],
            "notices": self.notices,
            "output": self.output,
            "usage": {name: vars(self.usage)[name] for name in USAGE_FIELDS[: None if self.usage.is_priced else 3]}
            | ({"cached_tokens": self.usage.cached_tokens} if self.usage.cached_tokens else {}),
            "seconds": round(self.seconds, 2),
        }
        return json.dumps(fields, ensure_ascii=False)


def pending_in(steps: Sequence["Step"]) -> list[tuple["Step", Pending]]:
    """Several steps may put one question."""
    return list({call["id"]: (step, call) for step in steps for call in step["pending"]}.values())


def files_of(steps: Sequence["Step"]) -> list[str]:
    return list(dict.fromkeys(path for step in steps for path in step["files"]))


def table_of(steps: Sequence["Step"]) -> "ReviewTable | None":
    return next((step["table"] for step in reversed(steps) if "table" in step), None)


def problems(steps: Sequence["Step"], *, names_steps: bool = True) -> list[str]:
    """What went wrong. A file's reader has not seen the plan, so needs no `names_steps`."""
    lines = []
    for step in steps:
        name = step["agent"] if step["id"] == step["agent"] else f"{step['agent']} step {step['id']}"
        if step["error"]:
            lines.append(f"The {name} did not finish. {step['error']}")
        lines += [
            f"The {name} failed its {check['name']} check. " * names_steps + check["detail"]
            for check in failures(step["checks"])
        ]
    return [" ".join(line.split()) for line in lines]
