"""The user's answers to pending calls, as the runner passes them on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agents.errors import UsageError
from agents.loop.approval import KINDS, PLAN, Pending


@dataclass(frozen=True)
class Answer:
    # `thread` and `tool` approve this call, and from now on every call on the thread, or of this tool.
    choice: Literal["approve", "reject", "later", "thread", "tool"]
    reason: str = ""


# One answer for each call.
Decide = Callable[[Sequence[Pending]], list[Answer]]


def from_flags(*, approve: bool, reject: bool, only: Collection[str], reason: str, amend: str = "") -> Decide | None:
    if amend:  # to a plan, a rejection with a reason is an amendment
        reject, only, reason = True, [PLAN], amend
    if approve and reject:
        raise UsageError("Give --approve or --reject, not both. To mix them, resume twice with --only ID.")
    if not (approve or reject):
        if only or reason:
            raise UsageError("--only and --reason go with --approve or --reject.")
        return None

    def decide(pending: Sequence[Pending]) -> list[Answer]:
        ids = [call["id"] for call in pending]
        if reject and not ids:
            raise UsageError("Nothing is pending, so there is nothing to reject. A new task sets this one aside.")
        if unknown := [name for name in only if name not in ids]:
            raise UsageError(f"No call {unknown[0]} is pending. The pending ones are {', '.join(ids) or 'none'}.")
        chosen = Answer("approve" if approve else "reject", reason)
        return [chosen if not only or name in only else Answer("later") for name in ids]

    return decide


def as_resume_value(answers: Sequence[Answer]) -> dict[str, Any]:
    kinds = [answer.choice if answer.choice in ("reject", "later") else "approve" for answer in answers]
    return {
        "decisions": [{"type": kind, "message": answer.reason} for kind, answer in zip(kinds, answers, strict=True)]
    }


def lasting(options: dict[str, Any], pending: Sequence[Pending], answers: Sequence[Answer]) -> dict[str, Any]:
    """What the answers add to the thread's record. A tool is allowed no more than the call that was shown."""
    always, by_tool = options.get("always", []), dict(options.get("always_for", {}))
    for call, answer in zip(pending, answers, strict=True):
        if answer.choice == "thread":
            always = list(KINDS)
        elif answer.choice == "tool":
            by_tool[call["tool"]] = sorted({*by_tool.get(call["tool"], []), *call["kinds"]})
    return {"always": always, "always_for": by_tool}
