"""The team's supervisor node: asks for a plan when one is due, and turns it into steps."""

import asyncio
import logging
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import PurePath
from typing import Any, Literal
from uuid import uuid4

from langgraph.types import Overwrite

from agents import supervisor
from agents.errors import RunError, UsageError
from agents.language import language_names
from agents.loop.approval import PLAN, Pending
from agents.memory import OneOffError
from agents.plan import Choices, Plan, PlannedStep
from agents.prompt import as_data, clip, render
from agents.roles import specialists
from agents.types import TEAM, AgentInput
from graphs.nodes.history import repeated
from graphs.nodes.revision import with_draft
from graphs.nodes.step import announce, input_of
from graphs.run.context import RunContext
from graphs.run.options import ONLY_TEXT, OTHER_DOCUMENTS
from graphs.state import Step, TeamState, needs_approval, new_step

log = logging.getLogger("teamwright")

MAX_PLANS = 3
EDITING_TASKS = {"corrector": "Correct the text.", "polisher": "Polish the text."}
LOAD_AFTER_SECONDS = 0.1
REVIEWED_TOKENS = 4000
# A plan that names more documents than this is likely to have meant them all.
FEW_DOCUMENTS = 3
# In the order in which steps want them.
PRELOADED = (
    *("agents.research", "tools.mcp.in_memory", "agents.code", "agents.math", "agents.writer"),
    *("tools.servers.clock", "tools.servers.calculator", "tools.servers.files", "tools.servers.run"),
)


def next_action(state: TeamState) -> Literal["approve", "plan", "work", "finish"]:
    """What the team must do next, from its state alone."""
    steps = state["steps"]
    failed = [step for step in steps if step["status"] == "failed"]
    can_plan = all(step["avoidable"] for step in failed)
    if needs_approval(state):
        return "approve"
    if state["amendment"] or not (steps or state["answer"]):
        return "plan"
    if _awaits_review(state):
        return "plan" if can_plan else "finish"
    if any(step["status"] == "waiting" for step in steps):
        return "work"
    return "plan" if failed and can_plan and state["round_count"] < MAX_PLANS else "finish"


async def supervise(state: TeamState, context: RunContext) -> dict[str, Any]:
    """Makes no model call when the plan stands, as after an approval or a resume."""
    return await _plan(state, context) if next_action(state) == "plan" else {}


async def _plan(state: TeamState, context: RunContext) -> dict[str, Any]:
    steps, reviewing = state["steps"], _awaits_review(state)
    seen: list[Step] = [{**step, "review": step["review"] and step["status"] != "done"} for step in steps]
    if state["round_count"] >= MAX_PLANS:
        return {"steps": seen}
    announce("planning")
    # One that has begun must keep its journal, or it would do again what it has done.
    finished = [
        step
        for step in seen
        if step["status"] == "done" or (step["status"] == "waiting" and (await context.journal(step)).entries)
    ]
    input = await input_of("supervisor", state, context)
    choices = Choices(
        specialists(context.roles),
        finished=[*map(_planned, finished)],
        earlier=[*map(_planned, state["earlier"])],
        dropped={step["id"] for step in steps},
        may_keep=reviewing,
        may_revise=any(said["by"] == TEAM for said in input.conversation),
    )
    update: dict[str, Any] = {"round_count": state["round_count"] + 1, "wave": uuid4().hex, "amendment": ""}
    # Once the client is made and the request is out: loading would hold them up.
    await context.model("supervisor")
    loading = asyncio.get_running_loop().call_later(LOAD_AFTER_SECONDS, _preload)
    try:
        made = await supervisor.make_plan(input, context, choices, _situation(state, {step["id"] for step in finished}))
    except RunError as error:
        if not steps or state["amendment"]:
            raise
        return update | {"steps": _given_up(steps, seen, str(error))}
    finally:
        loading.cancel()
    update |= {
        "supervisor_thoughts": made.thoughts or "\n".join(map(supervisor.step_line, made.steps)),
        "notices": [*state["notices"], *await _remember(made, input, context)],
    }
    if not (made.steps or made.question or steps) and repeated(made.answer, input):  # its own answer has no checks
        made = made.model_copy(update={"steps": [PlannedStep(id="research", agent="research", task=state["request"])]})
    if made.steps:
        revising = {step.id for step in made.steps if step.revise}
        new = _steps_of(made, finished)
        steps = [*finished, *[await with_draft(one, state, context) if one["id"] in revising else one for one in new]]
        _check_output(steps, context)
        if context.options.get("plan") and (state["round_count"] == 0 or context.options.get("each_plan")) and new:
            steps[len(finished)]["pending"] = [proposal(steps, replaces=state["round_count"] > 0 or bool(finished))]
        _warn_of_budget(steps, context)
        update["notices"] += await _documents_left_out(steps, context)
        announce("plan", steps=steps)
        return update | {"steps": Overwrite(steps)}
    if made.question or (made.answer and not any(step["status"] == "failed" for step in steps)):
        return update | {
            "steps": Overwrite(finished),
            "answer": made.question or made.answer,
            "asks": bool(made.question),
        }
    return update | {"steps": [{**step, "avoidable": False} for step in seen], "answer": made.answer}


def _awaits_review(state: TeamState) -> bool:
    return any(step["review"] and step["status"] == "done" for step in state["steps"])


@cache
def _preload() -> None:
    """Imports what steps need in the background, while the supervisor's request is out."""

    def load() -> None:
        for module in PRELOADED:
            import_module(module)
        language_names()

    threading.Thread(target=load, name="teamwright-loading").start()


def _situation(state: TeamState, kept: Collection[str]) -> str:
    steps = state["steps"]
    if state["amendment"]:
        return render(
            "amend", steps="\n".join(supervisor.step_line(_planned(step)) for step in steps), wish=state["amendment"]
        )
    outcomes = {step["id"]: "Under way, and kept." if step["id"] in kept else "Not begun." for step in steps}
    outcomes |= {step["id"]: "Finished." for step in steps if step["status"] == "done"}
    listed = "\n".join(
        f"{supervisor.step_line(_planned(step))} {step['error'] or outcomes[step['id']]}" for step in steps
    )
    if looked_at := [step for step in steps if step["review"] and step["status"] == "done"]:
        outputs = "\n".join(f"{step['id']}: {as_data(clip(step['output'], REVIEWED_TOKENS))}" for step in looked_at)
        return render("review", outputs=outputs, steps=listed)
    return listed and render("replan", steps=listed)


def _given_up(steps: Sequence[Step], seen: Sequence[Step], error: str) -> list[Step]:
    """What finished is still delivered. A review that others wait for stays due, for a resume."""
    if not any(step["status"] == "waiting" for step in steps):
        return [{**step, "avoidable": False} for step in seen]
    return [{**step, "status": "failed", "error": error} if step["status"] == "waiting" else step for step in steps]


def _steps_of(made: Plan, finished: Sequence[Step]) -> list[Step]:
    """`polish` puts the pipeline's corrector and polisher after a writer, and its dependants after them."""
    polished = {step.id for step in made.steps if step.polish and step.agent == "writer"}
    polished |= {step["id"].removesuffix(".polisher") for step in finished if step["agent"] == "polisher"}
    steps = []
    for planned in made.steps:
        needs = [f"{need}.polisher" if need in polished else need for need in planned.needs]
        steps.append(
            new_step(planned.id, planned.agent, planned.task, needs)
            | {"reads": planned.files, "skills": planned.skills}
        )
        first = len(steps) - 1
        if planned.queries:
            steps[first]["queries"] = planned.queries
        if planned.columns:
            steps[first]["columns"] = planned.columns
        for role, task in EDITING_TASKS.items() if planned.id in polished else ():
            steps.append(new_step(f"{planned.id}.{role}", role, task, [steps[-1]["id"]]))
        for step in steps[first:]:  # its editors must not spoil them
            if planned.length:
                step["length"] = planned.length
            if planned.language:
                step["language"] = planned.language
        steps[-1]["review"] = planned.review
    return steps


def proposal(steps: Sequence[Step], *, replaces: bool = False) -> Pending:
    preview = "\n".join(supervisor.step_line(_planned(step)) for step in steps)
    reason = "It replaces the plan that you approved." if replaces else "No step has been paid for yet."
    return Pending(id=PLAN, tool=PLAN, arguments={}, reason=reason, preview=preview, kinds=[])


def _check_output(steps: Sequence[Step], context: RunContext) -> None:
    """Refuses a document type that no step could make, before any step is paid for."""
    suffix = PurePath(context.options.get("output") or "").suffix.lower()
    gives_text = all(step["agent"] in ("research", "writer", *EDITING_TASKS) for step in steps)
    has_table = suffix == ".xlsx" and any("columns" in step for step in steps)
    if suffix in OTHER_DOCUMENTS and gives_text and not has_table:
        raise UsageError(f"{ONLY_TEXT.format(suffix)} Or ask for a program that makes the file.")


def _warn_of_budget(steps: Sequence[Step], context: RunContext) -> None:
    needed = context.usage.model_calls + sum(step["status"] == "waiting" for step in steps)
    if (limit := context.budget.max_calls) and needed > limit:
        log.warning(
            "The job needs at least %d model calls, so --max-calls %d will stop it part of the way.", needed, limit
        )


async def _documents_left_out(steps: Sequence[Step], context: RunContext) -> list[str]:
    sources = [*dict.fromkeys(source for step in steps for source in step["reads"])]
    share, others = (await context.inventory()).share_of(sources) if len(sources) > FEW_DOCUMENTS else ("", [])
    if not share:
        return []
    names = ", ".join(document.name for document in others[:10]) + ", …" * (len(others) > 10)
    log.warning("%s", notice := f"The plan reads {share}. It leaves out {names}.")
    return [notice]


async def _remember(made: Plan, input: AgentInput, context: RunContext) -> list[str]:
    def change() -> list[str]:
        notices = []
        for key in made.forget:
            if any(line.startswith(f"{key}:") for line in input.memories):
                with suppress(UsageError):
                    notices.append(f"Forgot: {memory.forget(key)}")
        jobs = [input.request, *(step.task for step in made.steps)] if made.steps or made.question else []
        for one in (one for one in made.remember if one.fact):
            try:
                notices.append(memory.propose(one.fact, input.users_words, one.lasts, jobs))
            except OneOffError:
                notices.append("An order for this job was not remembered. To keep one, use `teamwright memory add`.")
            except UsageError:
                notices.append("A fact was not remembered, since your own words do not support it.")
        return list(dict.fromkeys(notices))

    if not (found := context.memory) or not (made.forget or made.remember):
        return []
    memory = found
    notices = await asyncio.to_thread(change)
    for notice in notices:
        log.warning(notice)
    return notices


def _planned(step: Step) -> PlannedStep:
    return PlannedStep(
        id=step["id"],
        agent=step["agent"],
        task=step["task"],
        needs=step["needs"],
        files=step["reads"],
        columns=step.get("columns", []),
        revise="revises" in step,
        length=step.get("length"),
        language=step.get("language", ""),
    )
