"""Follows a graph's streams, turning them into the runner's events and filling in its report."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig

from graphs.compiled import Graph
from graphs.report import Event, Report


class _ToolWatcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self, listen: Callable[[Event], None]) -> None:
        self.listen = listen

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        self.listen({"type": "tool", "id": details["metadata"].get("step"), "name": serialized["name"]})


async def follow(
    graph: Graph, given: Any, config: RunnableConfig, listen: Callable[[Event], None], report: Report
) -> None:
    config = {**config, "callbacks": [_ToolWatcher(listen)]}
    if report.steps:
        listen({"type": "plan", "steps": report.steps})
    modes = ["custom", "messages"]
    async for _, mode, part in graph.astream(given, config, stream_mode=modes, subgraphs=True, durability="sync"):
        if mode == "custom":
            _note_steps(part, report)
            listen(part)
        elif isinstance(chunk := part[0], AIMessageChunk) and chunk.text and "step" in part[1]:
            # Each try has its own id, by which a display starts afresh.
            listen({"type": "text", "id": part[1]["step"], "reply": chunk.id, "text": str(chunk.text)})
    note_state((await graph.aget_state(config)).values, report)


def note_state(state: dict[str, Any], report: Report) -> None:
    """Of a run that has ended or waits for approval."""
    report.steps, report.citations = state["steps"], state["citations"]
    report.status = "waiting" if state["status"] == "running" else state["status"]
    report.result, report.error = state["result"], state["error"]
    report.diff, report.notices = state["diff"], state["notices"]
    lengths = state["messages"][-1].response_metadata
    report.body, report.document = (report.result[: lengths.get(key)] for key in ("body_length", "document_length"))


def _note_steps(event: Event, report: Report) -> None:
    """So that a run that fails or is stopped still reports how far it came."""
    if event["type"] == "plan":
        report.steps = event["steps"]
    elif event["type"] == "ended":
        report.steps = [event["step"] if step["id"] == event["step"]["id"] else step for step in report.steps]
