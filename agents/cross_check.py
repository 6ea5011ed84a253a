"""A small model's sum: reasoned and programmed apart, until a working and a program agree.

Shown its own working, such a model copies the mistakes into its program, and shown a fault, it repeats itself.
"""

import asyncio
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage, AnyMessage

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check, failed, failures, passed
from agents.checks.answer_line import answer_in
from agents.checks.answers import same_answer
from agents.checks.blocks import prose_in
from agents.checks.computed import NAME, computed, last_printed, sum_program
from agents.checks.endings import shortened
from agents.models.caller import Caller
from agents.prompt import fenced, render
from agents.running import run_block
from agents.specialist import consult
from tools.sandbox import Outcome


@dataclass(frozen=True)
class Example:
    problem: str
    working: str
    program: str


# Each try sees another, since at temperature 0 the same prompt would give the same reply.
EXAMPLES = (
    Example(
        "A coat costs $80. A hat costs half as much as the coat. With 25% off, what do both cost?",
        "The hat costs half as much as the coat, so it costs 80 / 2 = 40 dollars.\n"
        "Together they cost 80 + 40 = 120 dollars.\n"
        "The discount is 25% of that, or 120 * 0.25 = 30 dollars.\n"
        "So both cost 120 - 30 = 90 dollars.\nAnswer: 90",
        "coat = 80\nhat = coat / 2\nfull_price = coat + hat\ndiscount = full_price * 0.25\n"
        "price = full_price - discount\nprint(price)",
    ),
    Example(
        "A box holds 12 pens. I buy 3 boxes and give 5 pens away. How many are left?",
        "Step 1: Find the pens bought. 3 boxes of 12 pens hold 3 * 12 = 36 pens.\n"
        "Step 2: Take away the 5 pens that were given away. 36 - 5 = 31 pens are left.\nAnswer: 31",
        "# 3 boxes of 12 pens\nbought = 3 * 12\n# 5 are given away\nleft = bought - 5\nprint(left)",
    ),
    Example(
        "A tank of 100 litres fills at 4 litres a minute. It holds 20 litres now. How long until it is full?",
        "We need the minutes until the tank is full.\n"
        "We know that it takes 100 litres and holds 20, so 100 - 20 = 80 litres are missing.\n"
        "We know that 4 litres flow in each minute, so it takes 80 / 4 = 20 minutes.\nAnswer: 20",
        "def minutes_until_full():\n    capacity = 100\n    now = 20\n    per_minute = 4\n"
        "    missing = capacity - now\n    return missing / per_minute\n\nprint(minutes_until_full())",
    ),
)


async def cross_checked(model: Caller, brief: Brief, bench: Bench) -> Work:
    problem = f"{brief.request}\n{brief.step}"
    workings: list[Work] = []
    programs: list[tuple[str, Outcome | None]] = []

    async def ask(kind: str, example: Example, reply: str) -> Work:
        own = replace(brief, journal=brief.journal.part(f"{kind}-{EXAMPLES.index(example)}"))
        shown: list[AnyMessage] = [describe(Brief(example.problem)).message(), AIMessage(reply)]
        return await consult("math", model, own, describe(brief), examples=shown, system=render(f"small/{kind}"))

    def settled() -> Work | None:
        """A pass, or a check that no further try can make apply."""
        pairs = [_joined(problem, working, *program) for working in workings for program in programs]
        return next((done for done in pairs if not failures(done.checks)), None)

    for example in EXAMPLES:
        working = await ask("working", example, example.working)
        workings.append(replace(working, text=prose_in(working.text).strip()))
        unbacked = await asyncio.to_thread(computed, problem, workings[0].text, None)
        if not programs and not failures([unbacked]) and not sum_program(working.text):
            return replace(working, checks=[*working.checks, unbacked])
        if done := await asyncio.to_thread(settled):
            return done
        program = sum_program((await ask("program", example, fenced(example.program, "python"))).text)
        programs.append((program, await run_block(program, brief, bench)))
        if done := await asyncio.to_thread(settled):
            return done
    printed = [last_printed(outcome) for _, outcome in programs if outcome and outcome.ok]
    return await asyncio.to_thread(_likeliest, problem, workings, printed)


def _joined(problem: str, working: Work, program: str, outcome: Outcome | None) -> Work:
    if not (program and answer_in(working.text)):
        return Work(working.text, [failed(NAME, "")])
    start, _, last = working.text.rpartition("\n")
    block = fenced(program.strip(), "python")
    text = "\n\n".join(part.strip() for part in ((start, block, last) if answer_in(last) else (working.text, block)))
    check: Check = computed(problem, text.strip(), outcome)
    if check["outcome"] == "passed":
        check = passed(NAME, f"{check['detail']} It was written without sight of the working.")
    return Work(text.strip(), [*working.checks, check])


def _likeliest(problem: str, workings: list[Work], printed: list[str]) -> Work:
    answers = [answer for working in workings if (answer := answer_in(working.text))]

    def votes(working: Work) -> int:
        own = answer_in(working.text)
        return sum(bool(own and same_answer(own, other, problem)) for other in answers)

    def listed(results: list[str]) -> str:
        return ", ".join(f'"{shortened(result)}"' for result in results if result) or "no result"

    best = max(workings, key=votes)
    detail = f"No program bears the answer out. The workings gave {listed(answers)}; programs gave {listed(printed)}."
    return replace(best, checks=[*best.checks, failed(NAME, detail)])
