"""Was the code of a reply, or the work done through tools, really run?"""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.checks import Check, failed, passed, skipped
from agents.checks.blocks import program_in
from tools.sandbox import Outcome

NAME = "ran"


@dataclass(frozen=True)
class Action:
    tool: str
    command: str = ""
    ok: bool = True
    files: tuple[str, ...] = ()
    output: str = ""
    where: str = ""


def code_program(reply: str) -> str:
    return program_in(reply)


def needs_block_run(reply: str, actions: Sequence[Action]) -> bool:
    return bool(program_in(reply)) and not any(action.files for action in actions)


def ran(reply: str, outcome: Outcome | None, actions: Sequence[Action], *, must_run: bool) -> Check | None:
    if outcome is None or outcome.unsupported:
        return skipped(NAME, "No program was run.") if must_run else None
    return passed(NAME, "The block ran.") if outcome.ok else failed(NAME, outcome.stderr[-1000:])
