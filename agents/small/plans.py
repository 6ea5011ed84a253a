"""Planning with a small model: a shorter prompt, a stricter schema, and fixes for its usual mistakes."""

import re
from dataclasses import replace
from typing import Any

from agents.checks.citations.arithmetic import amounts_of
from agents.checks.text.numbers import ENGLISH, Figure, figures_in
from agents.models.replies import object_schema
from agents.plan import TEXT, Choices, Plan, steps_schema
from agents.prompt import as_data, joined, render
from agents.types import AgentContext, AgentInput
from knowledge.inventory import FILES_LISTED

# A small model that may plan many steps tends to.
MAX_STEPS = 5
# It can also repeat itself within a task, without end.
MAX_TASK_CHARACTERS = 200
# It plans worse when it is told that documents can be read whole, so it is told only for requests like these.
WHOLE = re.compile(
    r"summar|review|translat|whole|total|chart|average|总结|概括|摘要|审|翻译|全文|合计|总|图|平均", re.IGNORECASE
)
ASKS_FOR_AN_AMOUNT = re.compile(
    r"\bhow (?:many|much|long|far|old|fast|tall)\b|\b(?:calculate|total|average|percent\w*|cost|price)\b|多少|几|计算",
    re.IGNORECASE,
)
ASKS_FOR_A_TEXT = re.compile(
    r"\b(?:(?:re)?write|draft|compose|translate|summari[sz]e|polish|tell|reply|email|message|notice|report)\b"
    r"|[写译拟]|润色|总结|回复|通知|邮件|文案",
    re.IGNORECASE,
)
# Those that a problem computes with. "One", "a" and "each" are seldom meant as amounts.
SPELLED = re.compile(rf"(?!one\b){ENGLISH.pattern}|\b(?:dozen|half|third|quarter|twice|double)\b", re.IGNORECASE)
# As in Windows 11 or iPhone 16.
NAME_BEFORE = re.compile(r"(?:[^\s.!?] [A-Z]|[\u3400-\u9fff][A-Za-z]|[a-z][A-Z])[A-Za-z]* $")


def system_prompt(input: AgentInput, name: str, **blanks: object) -> str:
    """Renders a file of prompts/small/. These start with their format, so the role's prompt adds to them."""
    return joined([input.role.prompt, render(f"small/{name}", **blanks), input.instructions])


async def resources(input: AgentInput, context: AgentContext) -> list[str]:
    """Describes the documents and tools. Told of skills and earlier steps, it would name irrelevant ones."""
    documents, reach = (await context.inventory()).documents, "\n".join(await context.reach())
    if not documents:
        return [reach]
    if WHOLE.search(input.request):
        listing = as_data(await context.describe_documents(input.request))
        listing += f"\n{render('supervisor_files', example=documents[0].name)}"
    else:
        listing = as_data(", ".join(document.name for document in documents[:FILES_LISTED]))
    return [f"The user's documents:\n{listing}", reach]


def plan_schema(choices: Choices) -> dict[str, Any]:
    """Allows only steps. If it may answer by itself, it makes up what it should have looked up."""
    task = TEXT | {"maxLength": MAX_TASK_CHARACTERS}
    return object_schema(steps=steps_schema(replace(choices, earlier=()), MAX_STEPS, task, {}))


def simplified(plan: Plan, request: str, has_sources: bool) -> Plan:
    """Joins one agent's steps, since each piece loses details, and gives a word problem to math alone."""
    agents = {step.agent for step in plan.steps}
    # A writer alone may have been handed a text with figures in it.
    needless = {"research", "writer"} if "math" in agents and not ASKS_FOR_A_TEXT.search(request) else {"research"}
    may_be_math = agents and agents <= {"math", *needless} and not has_sources
    if may_be_math and is_word_problem(request, plans_math="math" in agents):
        agents = {"math"}
    if len(agents) != 1 or any(step.columns for step in plan.steps):
        return plan
    files = list(dict.fromkeys(name for step in plan.steps for name in step.files))
    whole = plan.steps[0].model_copy(update={"agent": agents.pop(), "task": request, "files": files})
    if len(plan.steps) > 1:  # what was declared of one piece does not hold for the whole
        whole.length, whole.language = None, ""
    return plan.model_copy(update={"steps": [whole]})


def is_word_problem(request: str, *, plans_math: bool) -> bool:
    """Whether it gives two amounts and asks for another, or three and asks anything. Years and times do not count."""
    figures = [figure for figure in figures_in(request) if plans_math or not _may_be_a_version(figure)]
    given = len(amounts_of(figures)) + len(SPELLED.findall(request))
    return bool((given >= 2 and ASKS_FOR_AN_AMOUNT.search(request)) or (given >= 3 and re.search("[?？]", request)))


def _may_be_a_version(figure: Figure) -> bool:
    return bool(NAME_BEFORE.search(figure.before)) and not figure.has_unit
