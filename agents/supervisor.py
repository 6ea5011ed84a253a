"""The supervisor: plans the whole job in one model call."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePath

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langgraph.constants import TAG_NOSTREAM

from agents.brief import Bench, Brief, describe_conversation
from agents.errors import RunError
from agents.labels import without_labels
from agents.models.client import profile_of
from agents.models.replies import without_thinking
from agents.plan import Plan, PlanError, PlannedStep, parse_plan, plan_schema
from agents.prompt import as_data, render

MAX_TRIES = 3
FILES_NAMED = 20


async def make_plan(
    brief: Brief,
    bench: Bench,
    finished: Sequence[PlannedStep] = (),
    unfinished: Sequence[tuple[PlannedStep, str]] = (),
) -> Plan:
    """`finished` and `unfinished`, each with its cause, are the steps of an earlier plan for the same request."""
    model, retriever = await asyncio.gather(bench.model("supervisor"), bench.retriever())
    profile = profile_of(model)
    parts = [
        _documents(await asyncio.to_thread(retriever.sources)),
        "\n".join(await bench.reach()),
        describe_conversation(brief.conversation, model, lambda said: without_labels(said["text"], said["citations"])),
        f"Request: {brief.request}",
        _setback(finished, unfinished) if unfinished else "",
    ]
    small_talk = render("supervisor_no_answer" if profile.small else "supervisor_answer")
    messages: list[AnyMessage] = [
        SystemMessage(render("supervisor", small_talk=small_talk)),
        HumanMessage("\n\n".join(part for part in parts if part)),
    ]
    schema = plan_schema([step.id for step in finished], small=profile.small)
    planner = model.bind(reply_schema=schema) if profile.enforces_schema else model
    for _ in range(MAX_TRIES):
        reply = without_thinking((await planner.ainvoke(messages, {"tags": [TAG_NOSTREAM]})).text)
        try:
            return parse_plan(reply, finished)
        except PlanError as error:
            fault = str(error)
        messages += [AIMessage(reply or "(nothing)"), HumanMessage(f"That is not a valid plan. {fault} Send it again.")]
    raise RunError(
        f"The supervisor gave no valid plan in {MAX_TRIES} tries ({fault.rstrip('.')}). "
        "Reword the task, or set a stronger TEAMWRIGHT_MODEL_SUPERVISOR."
    )


def _documents(sources: list[str]) -> str:
    names = ", ".join(PurePath(source).name for source in sources[:FILES_NAMED])
    more = f" and {len(sources) - FILES_NAMED} more" if len(sources) > FILES_NAMED else ""
    return names and f"The user's documents:\n{as_data(names + more)}"


def _setback(finished: Sequence[PlannedStep], unfinished: Sequence[tuple[PlannedStep, str]]) -> str:
    outcomes = [*((step, "Finished.") for step in finished), *unfinished]
    return render("replan", steps="\n".join(f"- {s.id} ({s.agent}): {s.task} {outcome}" for s, outcome in outcomes))
