"""Sends a plan's steps to their specialists, and starts each as soon as the steps that it needs are done.

LangGraph runs nodes in waves, so a step would wait for the slowest of the wave before. Here all unfinished steps
are sent in one wave, and each waits in this process for its own inputs. That is only a short cut: a step that
cannot get its inputs so returns nothing, and is sent again with the inputs from the saved state.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any, NotRequired

from langchain_core.runnables import RunnableConfig
from langgraph.types import Send
from typing_extensions import TypedDict

from agents.roles import EDITORS
from graphs.nodes.review_table import with_tables
from graphs.nodes.step import blocked, input_of, output_of, run_step
from graphs.run.context import CONTEXT, RunContext
from graphs.state import State, Step, TeamState
from knowledge.fingerprints import fingerprint

# How long to wait for a needed step to show up. After a resume it never does, if it had already finished.
ARRIVAL_SECONDS = 1.0
# What a specialist may see of the state.
SHARED = ("request", "request_id", "instructions", "messages", "summary", "summarised", "memories", "outdated")


class Assignment(TypedDict):
    """The input of a specialist's node."""

    wave: str
    step: Step
    needs: list[Step]
    # The task of the writer whose text it is, where the plan has several writers.
    part: str | None
    turn: State
    feeds_writer: NotRequired[bool]
    # Hashes of the outputs of earlier turns.
    earlier: NotRequired[list[str]]


class Scheduler:
    """The steps of one wave."""

    def __init__(self) -> None:
        self.arrived: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.ended: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.results: dict[str, Step] = {}

    async def result_of(self, step: Step) -> Step | None:
        if step["status"] != "waiting":
            return step
        with suppress(TimeoutError):
            await asyncio.wait_for(self.arrived[step["id"]].wait(), ARRIVAL_SECONDS)
            await self.ended[step["id"]].wait()
        return self.results.get(step["id"])


def node_of(role: str) -> str:
    return role if role in EDITORS else f"{role}_agent"


def send_steps(state: TeamState, config: RunnableConfig) -> list[Send]:
    """Needed steps go first, or waiting ones could fill every slot of a run with limited concurrency."""
    context: RunContext | None = config["configurable"].get(CONTEXT)
    waiting = {step["id"]: step for step in state["steps"] if step["status"] == "waiting"}
    order = TopologicalSorter({name: step["needs"] for name, step in waiting.items()}).static_order()
    steps = [waiting[name] for name in order if name in waiting]
    if context:
        context.reserve_budget(state["steps"])
    # A breakpoint stops a whole wave, so then only ready steps are sent. `update_state` has no context.
    if not context or context.has_breakpoints:
        steps = [step for step in steps if not waiting.keys() & step["needs"]]
    # A specialist whose file is gone has no node, and any other node will say so.
    roles = [step["agent"] if not context or step["agent"] in context.roles else "research" for step in steps]
    return [Send(node_of(role), _assignment(step, state)) for role, step in zip(roles, steps, strict=True)]


async def run_when_ready(job: Assignment, context: RunContext) -> dict[str, Any]:
    """A specialist's node."""
    name, scheduler = job["step"]["id"], context.schedulers.setdefault(job["wave"], Scheduler())
    scheduler.arrived[name].set()
    try:
        needs = [ended for ended in await asyncio.gather(*map(scheduler.result_of, job["needs"])) if ended]
        if len(needs) < len(job["needs"]) or any(map(_holds_back, needs)):
            return {"steps": []}
        scheduler.results[name] = await _run(job, needs, context)
        return {"steps": [scheduler.results[name]]}
    finally:
        scheduler.ended[name].set()


async def _run(job: Assignment, needs: list[Step], context: RunContext) -> Step:
    step = job["step"]
    if missing := [need for need in needs if need["status"] != "done"]:
        return blocked(step, by=missing[0])
    input = replace(
        await input_of(step["agent"], job["turn"], context, step),
        step=job["part"] or step["task"],
        inputs=[output_of(need) | {"earlier": _is_earlier(need, job)} for need in needs],
        sole_writer=job["part"] is None,
        may_decline=True,
        feeds_writer=job.get("feeds_writer", False),
    )
    return await run_step(step, await with_tables(input, needs, context), context)


def _is_earlier(need: Step, job: Assignment) -> bool:
    return fingerprint(need["output"]) in job.get("earlier", ())


def _holds_back(need: Step) -> bool:
    """Whether it waits for the user, or its output for the supervisor."""
    return need["status"] == "waiting" or (need["status"] == "done" and need["review"])


def _assignment(step: Step, state: TeamState) -> Assignment:
    by_id = {step["id"]: step for step in (*state["earlier"], *state["steps"])}
    author = by_id.get(step["id"].rpartition(".")[0], step) if step["agent"] in EDITORS else step
    has_several = sum(other["agent"] == "writer" for other in state["steps"]) > 1
    turn: Any = {key: value for key, value in state.items() if key in SHARED}
    needs = [by_id[name] for name in step["needs"]]
    part = author["task"] if has_several else None
    feeds_writer = any(other["agent"] == "writer" and step["id"] in other["needs"] for other in state["steps"])
    job = Assignment(wave=state["wave"], step=step, needs=needs, part=part, turn=turn, feeds_writer=feeds_writer)
    return job | {"earlier": [fingerprint(old["output"]) for old in state["earlier"] if needs]}
