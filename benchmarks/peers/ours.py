"""Teamwright as a contender. The argument says how it is run."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

from worker import Run, serve

from graphs import open_graph
from graphs.run import runner
from graphs.run.graph import Graph
from graphs.run.options import Options
from graphs.team import build_graph

MOST_AT_ONCE = 1000


def through(graph: Graph) -> Run:
    async def run(thread: str, request: str) -> str:
        state = await graph.ainvoke({"task": request}, {"configurable": {"thread_id": thread}})
        assert state["status"] == "done", state["error"]
        return str(state["result"])

    return run


def as_a_command(threads: ThreadPoolExecutor) -> Run:
    """What `teamwright run` does after its imports: it also builds the graph, opens the home and follows events."""

    async def run(thread: str, request: str) -> str:
        report = await asyncio.wrap_future(threads.submit(runner.run, "team", request, Options(thread=thread)))
        assert report.status == "done", report.error
        return report.result

    return run


async def cite(thread: str, request: str, verify: str) -> dict[str, Any]:
    """The second job, as the command runs it. No option turns verification off, so for "none" it is patched out."""
    options = Options(thread=thread, verify="code" if verify == "code" else None)
    unchecked = patch("agents.evidence.verification.Verification.check_part", return_value=([], []))
    with unchecked if verify == "none" else nullcontext():
        report = await asyncio.to_thread(runner.run, "team", request, options)
    assert report.status == "done", report.error
    passages = {cited["n"]: cited["text"] for cited in report.citations}
    return {"text": report.body, "passages": passages, "claims": report.claims}


def main(way: str) -> None:
    if way == "cited":
        asyncio.run(serve(cite))
    elif way == "sqlite":
        with open_graph("team") as graph:
            asyncio.run(serve(through(graph)))
    else:
        asyncio.run(
            serve(as_a_command(ThreadPoolExecutor(MOST_AT_ONCE)) if way == "command" else through(build_graph()))
        )


if __name__ == "__main__":
    main(sys.argv[1])
