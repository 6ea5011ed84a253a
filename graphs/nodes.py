"""What the graphs' nodes share: being callable with or without `await`, and doing one step."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.config import get_stream_writer
from langgraph.errors import GraphBubbleUp
from langgraph.graph.state import CompiledStateGraph

from agents.brief import Bench, Brief, Said, Work
from agents.checks import failures
from agents.errors import AgentError, RunError
from graphs.bench import Models, ThreadBench
from graphs.settings import Settings
from graphs.state import Step
from knowledge.errors import KnowledgeError
from tools.loop import wait_for

log = logging.getLogger("teamwright")

Graph = CompiledStateGraph[Any, None, Any, Any]
Agent = Callable[[Brief, Bench], Awaitable[Work]]


@dataclass(frozen=True)
class Nodes:
    settings: Settings | None
    models: Models | None

    def __call__(self, work: Callable[[Any, ThreadBench], Awaitable[Any]]) -> Runnable[Any, Any]:
        """A node from async `work`. Under `invoke` it runs on the lasting loop, where connections can be shared."""

        async def awaited(state: Any, config: RunnableConfig) -> Any:
            thread_id = config.get("configurable", {}).get("thread_id")
            return await work(state, ThreadBench(thread_id and str(thread_id), self.settings, self.models))

        def blocking(state: Any, config: RunnableConfig) -> Any:
            return wait_for(awaited(state, config))

        return RunnableLambda(blocking, awaited, name="work")


def announce(kind: str, **details: Any) -> None:
    """An event on the graph's `custom` stream."""
    get_stream_writer()({"type": kind, **details})


def output_of(step: Step) -> Said:
    return Said(
        by=step["agent"], text=step["output"], citations=step["citations"], doubted=bool(failures(step["checks"]))
    )


async def perform(step: Step, agent: Agent, brief: Brief, bench: Bench) -> Step:
    """A failure comes back as a value, since a node that raises cancels the steps beside it."""

    async def work(_: object) -> Work:
        return await agent(brief, bench)

    announce("started", id=step["id"])
    try:
        done = await RunnableLambda(work, name=step["agent"]).ainvoke(step["task"], {"metadata": {"step": step["id"]}})
        step = {**step, "status": "done", "output": done.text, "checks": done.checks, "citations": done.citations}
    except GraphBubbleUp:
        raise
    except Exception as error:
        log.debug("Step %s failed", step["id"], exc_info=True)
        cause = str(error) if isinstance(error, RunError | KnowledgeError) else f"{type(error).__name__}: {error}"
        step = {**step, "status": "failed", "error": cause, "avoidable": isinstance(error, AgentError)}
    announce("ended", step=step)
    return step


def blocked(step: Step, by: Step) -> Step:
    step = {**step, "status": "blocked", "error": f"It needs step {by['id']}, which did not finish."}
    announce("ended", step=step)
    return step
