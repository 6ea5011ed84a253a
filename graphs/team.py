"""The team: the supervisor plans once, and code sends each step to its specialist.

begin → supervisor → research_agent, writer_agent, code_agent, math_agent (side by side) → collect → finish

From collect, steps go round again by way of approval, or to the supervisor for a new plan.
"""

from functools import cache
from typing import Any
from uuid import uuid4

from langgraph.graph import END, START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer, Overwrite, Send
from typing_extensions import TypedDict

from agents import code, math, research, supervisor, writer
from agents.brief import Brief, Said
from agents.errors import RunError
from agents.plan import MAX_STEPS, PlannedStep
from graphs import board
from graphs.approval import approval, waits
from graphs.bench import Models, ThreadBench
from graphs.compiled import Graph, compiled
from graphs.delivery import deliver
from graphs.nodes import Agent, announce, blocked, node, output_of, perform
from graphs.settings import Settings
from graphs.state import Input, Output, State, Step, conversation, new_step
from graphs.turns import new_turn, reopened

AGENTS: dict[str, Agent] = {"research": research.work, "writer": writer.work, "code": code.work, "math": math.work}
OUTPUT_KEYS = {"research": "research", "writer": "draft", "code": "code", "math": "math"}
MAX_PLANS = 3


class TeamOutput(Output, total=False):
    research: str
    draft: str
    code: str
    math: str
    round_count: int
    supervisor_thoughts: str


class TeamState(State, TeamOutput, total=False):
    answer: str
    wave: str


class Assignment(TypedDict):
    wave: str
    step: Step
    needs: list[Step]
    request: str
    conversation: list[Said]


async def begin(state: TeamState, bench: ThreadBench) -> dict[str, Any]:
    if state.get("resume"):
        return reopened(state) | {"wave": uuid4().hex, "round_count": min(1, state.get("round_count", 0))}
    await bench.tools.servers()
    turn = await new_turn(state, bench, ["supervisor", *AGENTS])
    return turn | dict.fromkeys([*OUTPUT_KEYS.values(), "answer", "supervisor_thoughts"], "") | {"round_count": 0}


def after_begin(state: TeamState) -> list[Send] | str:
    return dispatch(state) if state["steps"] else "supervisor"


async def plan(state: TeamState, bench: ThreadBench) -> dict[str, Any]:
    announce("planning")
    finished = [step for step in state["steps"] if step["status"] == "done"]
    unfinished = [(_planned(step), step["error"] or "") for step in state["steps"] if step["status"] != "done"]
    brief = Brief(state["request"], conversation(state))
    update = {"round_count": state["round_count"] + 1, "wave": uuid4().hex}
    try:
        made = await supervisor.make_plan(brief, bench, [*map(_planned, finished)], unfinished)
    except RunError:
        if not unfinished:
            raise
        return update  # what finished under the earlier plan is still delivered
    if not made.steps:
        return update if unfinished else update | {"answer": made.answer, "supervisor_thoughts": made.thoughts}
    steps = [*finished, *(new_step(**step.model_dump()) for step in made.steps)]
    announce("plan", steps=steps)
    return update | {"steps": Overwrite(steps), "supervisor_thoughts": made.thoughts}


def dispatch(state: TeamState) -> list[Send] | str:
    by_id, recent = {step["id"]: step for step in state["steps"]}, conversation(state)
    sends = []
    for step in board.in_order(state["steps"]):
        if step["status"] == "waiting":
            needs = [by_id[name] for name in step["needs"]]
            job = Assignment(wave=state["wave"], step=step, needs=needs, request=state["request"], conversation=recent)
            sends.append(Send(f"{step['agent']}_agent", job))
    return sends or "finish"


async def specialist(job: Assignment, bench: ThreadBench) -> dict[str, Any]:
    step = job["step"]

    async def work(needs: list[Step]) -> Step:
        if missing := [need for need in needs if need["status"] != "done"]:
            return blocked(step, by=missing[0])
        brief = Brief(job["request"], job["conversation"], step["task"], [*map(output_of, needs)])
        return await perform(step, AGENTS[step["agent"]], brief, bench)

    ended = await board.when_ready(job["wave"], step, job["needs"], work)
    return {"steps": [ended] if ended else []}


def collect(state: TeamState) -> dict[str, Any]:
    board.close(state["wave"])
    return {"wave": uuid4().hex}


def after_collect(state: TeamState) -> list[Send] | str:
    if waits(state):
        return "approval"
    failed = [step for step in state["steps"] if step["status"] == "failed"]
    settled = all(step["status"] != "waiting" for step in state["steps"])
    if settled and failed and all(step["avoidable"] for step in failed) and state["round_count"] < MAX_PLANS:
        return "supervisor"
    return dispatch(state)


async def finish(state: TeamState, bench: ThreadBench) -> dict[str, Any]:
    done = [step for step in state["steps"] if step["status"] == "done"]
    rewritten = {need for step in done if step["agent"] == "writer" for need in step["needs"]}
    update = await deliver(state, bench, {step["id"] for step in done} - rewritten, state["answer"])
    for agent, key in OUTPUT_KEYS.items():
        update[key] = "\n\n".join(s["output"] for s in update["steps"] if s["agent"] == agent and s["output"])
    return update


def _planned(step: Step) -> PlannedStep:
    return PlannedStep.model_validate(step)


def build_graph(
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    *,
    settings: Settings | None = None,
    models: Models | None = None,
) -> Graph:
    specialists = [f"{agent}_agent" for agent in AGENTS]
    builder = StateGraph(TeamState, input_schema=Input, output_schema=TeamOutput)
    builder.add_node("begin", node(begin)).add_node("supervisor", node(plan))
    for name in specialists:
        builder.add_node(name, node(specialist), input_schema=Assignment).add_edge(name, "collect")
    builder.add_node(collect).add_node("approval", node(approval)).add_node("finish", node(finish))
    builder.add_edge(START, "begin").add_edge("finish", END)
    builder.add_conditional_edges("begin", after_begin, ["supervisor", *specialists, "finish"])
    for name in ("supervisor", "approval"):
        builder.add_conditional_edges(name, dispatch, [*specialists, "finish"])
    builder.add_conditional_edges("collect", after_collect, [*specialists, "approval", "supervisor", "finish"])
    # `invoke` would otherwise have fewer threads than a plan has steps, and checkpoints need some too.
    return compiled(builder, "team", checkpointer, store, settings, models).with_config(max_concurrency=2 * MAX_STEPS)


@cache
def make_graph() -> Graph:
    return build_graph()


graph = make_graph()

if __name__ == "__main__":
    from graphs.plain import main

    main("team")
