"""The supervisor: plans the whole job in one model call."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from langchain_core.messages import AIMessage, HumanMessage

from agents.brief import Bench, Brief, lines_of
from agents.errors import RunError
from agents.models.caller import Caller, send_unseen
from agents.models.context import Opening, Prompt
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
    at_hand = [_documents(await asyncio.to_thread(retriever.sources)), "\n".join(await bench.reach())]
    return await plan_with(model, brief, at_hand, finished, _setback(finished, unfinished) if unfinished else "")


async def plan_with(
    model: Caller, brief: Brief, at_hand: Sequence[str], finished: Sequence[PlannedStep] = (), setback: str = ""
) -> Plan:
    parts = [*at_hand, f"Request: {brief.request}", setback]
    small = model.profile.small
    prompt = Prompt(
        render("supervisor", small_talk=render("supervisor_no_answer" if small else "supervisor_answer")),
        Opening("\n\n".join(part for part in parts if part), lines_of(brief.conversation)),
        schema=plan_schema([step.id for step in finished], small=small),
    )
    for _ in range(MAX_TRIES):
        reply = (await model.ask(prompt, send_unseen)).text
        try:
            return parse_plan(reply, finished)
        except PlanError as error:
            fault = str(error)
        again = HumanMessage(f"That is not a valid plan. {fault} Send it again.")
        prompt = replace(prompt, exchanges=[*prompt.exchanges, AIMessage(reply), again])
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
