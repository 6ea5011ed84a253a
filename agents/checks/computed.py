"""Does a program work out the answer that a reply gives?"""

from agents.checks import Check, failed, passed, skipped
from agents.checks.blocks import program_in
from tools.sandbox import Outcome

NAME = "computed"


def sum_program(reply: str) -> str:
    return program_in(reply)


def computed(problem: str, reply: str, outcome: Outcome | None) -> Check:
    if outcome is None or outcome.unsupported:
        return skipped(NAME, "No program was run.")
    if not outcome.ok:
        return failed(NAME, outcome.stderr[-1000:])
    printed = outcome.stdout.strip().rpartition("\n")[2]
    if printed and reply.strip().endswith(printed):
        return passed(NAME, f"The program printed {printed}.")
    return failed(NAME, f"The program printed {printed}, which is not the answer given.")
