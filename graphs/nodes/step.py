"""Runs one step of a plan, and wraps async functions as nodes."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.config import get_stream_writer
from langgraph.errors import GraphBubbleUp

from agents import roles
from agents.checks import failures, for_user, skipped
from agents.checks.support import Claim
from agents.errors import AgentError, RunError, UsageError
from agents.language import language_named
from agents.loop.approval import Waiting
from agents.loop.journal import Journal
from agents.models.budget import Usage, also_counted_in, as_step
from agents.types import USER, AgentContext, AgentInput, AgentOutput, Incomplete, Utterance
from graphs.nodes.history import digests_of, with_repeats
from graphs.run.context import CONTEXT, RunContext
from graphs.state import NOT_ABOUT_FACTS, Effort, ShownCall, State, Step, Version, conversation
from knowledge.errors import KnowledgeError
from tools.loop import wait_for

log = logging.getLogger("teamwright")

SHOWN_CHARACTERS = 300

Agent = Callable[[AgentInput, AgentContext], Awaitable[AgentOutput]]


def node(work: Callable[[Any, RunContext], Awaitable[dict[str, Any]]]) -> Runnable[Any, Any]:
    """Makes a node that `invoke` and `ainvoke` can both run, and that reports what its model calls used."""

    async def awaited(state: Any, config: RunnableConfig) -> dict[str, Any]:
        context: RunContext | None = config["configurable"].get(CONTEXT)
        if not context:
            raise UsageError("This node needs its run's context. Compile the builder with `compile_graph`.")
        update = await work(state, context)
        return {"usage": usage} | update if (usage := context.new_usage())["model_calls"] else update

    def blocking(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return wait_for(awaited(state, config))  # on one persistent loop, so that runs share connections

    return _Node(blocking, awaited, name="work")


class _Node(RunnableLambda[Any, Any]):
    @cached_property
    def deps(self) -> list[Runnable[Any, Any]]:
        """None. To find that out, LangChain would parse the function's source for each node of each graph."""
        return []


def announce(kind: str, **details: Any) -> None:
    """Writes an event to the graph's `custom` stream."""
    get_stream_writer()({"type": kind, **details})


async def input_of(role: str, state: State, context: RunContext, step: Step | None = None) -> AgentInput:
    skills = await asyncio.to_thread(lambda: context.skills.chosen(state["request"], step["skills"] if step else ()))
    tag = step.get("language") if step else None
    return AgentInput(
        state["request"],
        conversation(state),
        role=context.role(role),
        instructions=state.get("instructions", ""),
        turn=state["request_id"],
        memories=state["memories"],
        skills=skills,
        reads=step["reads"] if step else (),
        columns=step.get("columns", ()) if step else (),
        queries=step.get("queries", ()) if step else (),
        draft=_draft(step["revises"]) if step and "revises" in step else None,
        length=step.get("length") if step else None,
        language=await asyncio.to_thread(language_named, tag) if tag else None,
    )


def _draft(version: Version) -> Utterance:
    by = USER if version["is_users"] else "writer"
    return Utterance(
        by=by, text=version["text"], citations=version["citations"], doubted=False, claims=version["claims"]
    )


async def run_step(step: Step, input: AgentInput, context: RunContext, agent: Agent = roles.work) -> Step:
    """Returns the step as done, failed or waiting for approval. Raising would cancel the steps beside it."""
    journal, settings = await context.journal(step), context.settings
    max_calls = settings.assistant_calls if step["agent"] == "assistant" else settings.step_calls

    async def work(_: object) -> AgentOutput:
        if step["agent"] not in context.roles:
            raise RunError(f"The {step['agent']} specialist no longer has a file or a Role. Put it back, and resume.")
        own = replace(input, journal=journal, max_calls=max_calls)
        return await asyncio.to_thread(with_repeats, await agent(own, context), own)

    async def finished() -> Step:
        # Merged, because streaming a tool's result needs the node's own metadata.
        config = merge_configs(ensure_config(), {"metadata": {"step": step["id"]}})
        done = await RunnableLambda(work, name=step["agent"]).ainvoke(step["task"], config)
        return await with_result(done)

    async def with_result(done: AgentOutput) -> Step:
        verified: Step = {**step, "citations": done.citations, "claims": done.claims}
        if done.table:
            verified["table"] = done.table
        if done.uncited:
            verified["uncited"] = done.uncited
        if digests := await digests_of([*done.citations, *done.uncited], journal, context):
            verified["digests"] = digests
        return {**verified, "status": "done", "output": done.text, "checks": [*map(for_user, done.checks)]}

    announce("started", id=step["id"], at=time.time())
    step, began, usage, told = {**step, "pending": []}, time.monotonic(), Usage(), list[str]()
    try:
        # Journalled before any dependant starts: the checkpoint comes later.
        with also_counted_in(usage), as_step(step["key"], told):
            step = await journal.once("finished", finished)
    except Waiting as waiting:
        step = {**step, "pending": waiting.pending}
    except Incomplete as error:
        step = {**await with_result(error.output), "status": "failed", "error": str(error), "avoidable": False}
    except GraphBubbleUp:
        raise
    except Exception as error:
        log.debug("Step %s failed", step["id"], exc_info=True)
        expected = isinstance(error, RunError | UsageError | KnowledgeError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        # A new plan's steps would not know what this one has already done.
        avoidable = isinstance(error, AgentError) and not journal.effects
        step = {**step, "status": "failed", "error": cause, "avoidable": avoidable}
    if not step["pending"]:
        context.budget.unfinished.discard(step["key"])
    if told:  # a replayed reply makes no call, and would not tell it again
        await journal.put("notices", [*dict.fromkeys([*journal.get("notices", ()), *told])])
    for notice in journal.notices:
        if notice not in step["notices"]:
            log.warning("%s", notice)
    step = {**step, "files": journal.files, "notices": journal.notices}
    step["effort"] = _effort(step.get("effort"), time.monotonic() - began, usage, journal)
    announce("ended", step=step)
    return step


def blocked(step: Step, by: Step) -> Step:
    step = {**step, "status": "blocked", "error": f"It needs step {by['id']}, which did not finish."}
    announce("ended", step=step)
    return step


def with_output(step: Step, text: str) -> Step:
    """The step, done with a text that is not its agent's."""
    unchecked = skipped("edited", "This text was edited from outside, and was not checked.")
    claims = _unchanged_claims(step, str(text))
    behind = {n for claim in claims for n in claim["labels"]}
    citations = [cited for cited in step["citations"] if str(cited["n"]) in str(text) or cited["n"] in behind]
    return {**step, "status": "done", "output": text, "checks": [unchecked], "citations": citations, "claims": claims}


def is_doubted(step: Step) -> bool:
    """Whether a failed check casts doubt on its facts. A wrong length or language, or a dropped edit, does not."""
    return any(check["name"] not in NOT_ABOUT_FACTS for check in failures(step["checks"]))


def output_of(step: Step) -> Utterance:
    doubted, claims = step.get("doubted", False) or is_doubted(step), step.get("claims", [])
    said = Utterance(by=step["agent"], text=step["output"], citations=step["citations"], doubted=doubted, claims=claims)
    # The files behind an earlier turn's doubted step may have changed.
    return said | {"uncited": step["uncited"]} if "uncited" in step and not step.get("doubted") else said


def _effort(earlier: Effort | None, seconds: float, usage: Usage, journal: Journal) -> Effort:
    """`earlier` is what the step took before it failed or waited."""
    calls = [
        ShownCall(
            tool=result["tool"],
            arguments=_start(json.dumps(result["arguments"], ensure_ascii=False)),
            result=_start(result["text"]),
            failed=result["failed"],
        )
        for result in journal.results
    ]
    tokens = usage.input_tokens + usage.output_tokens + (earlier["tokens"] if earlier else 0)
    return Effort(seconds=round(seconds + (earlier["seconds"] if earlier else 0), 2), tokens=tokens, calls=calls)


def _start(text: str) -> str:
    return text[:SHOWN_CHARACTERS].encode(errors="replace").decode() + "…" * (len(text) > SHOWN_CHARACTERS)


def _unchanged_claims(step: Step, text: str) -> list[Claim]:
    """The claims of the sentences that are still whole, and under the same heading, in their new order."""
    if not (claims := {claim["text"]: claim for claim in step.get("claims", [])}):
        return []
    from agents.checks.support.sentences import sentences_in

    before = {(one.context, one.text) for one in sentences_in(step["output"], with_titles=True) if one.text in claims}
    return [claims[one.text] for one in sentences_in(text, with_titles=True) if (one.context, one.text) in before]
