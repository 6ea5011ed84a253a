"""Follows a graph's streams, turning them into the runner's events and filling in its report."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig

from graphs.nodes import Graph
from graphs.report import Report, Usage
from graphs.runner import Event


class _Meter(BaseCallbackHandler):
    """Counts calls and tokens, and tells of tool calls."""

    run_inline = True

    def __init__(self, usage: Usage, listen: Callable[[Event], None]) -> None:
        self.usage, self.listen = usage, listen

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        tokens = getattr(getattr(response.generations[0][0], "message", None), "usage_metadata", None) or {}
        self.usage.model_calls += 1
        self.usage.input_tokens += tokens.get("input_tokens", 0)
        self.usage.output_tokens += tokens.get("output_tokens", 0)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        self.listen({"type": "tool", "id": details["metadata"].get("step"), "name": serialized["name"]})


async def follow(
    graph: Graph, given: dict[str, Any], thread_id: str, listen: Callable[[Event], None], report: Report
) -> None:
    config: RunnableConfig = {"configurable": {"thread_id": thread_id}, "callbacks": [_Meter(report.usage, listen)]}
    state: dict[str, Any] = {}
    parts: Any = graph.astream(
        given, config, stream_mode=["custom", "messages", "values"], subgraphs=True, durability="sync"
    )
    async for namespace, mode, part in parts:
        if mode == "values" and not namespace:
            state = part
        elif mode == "custom":
            _note_steps(part, report)
            listen(part)
        elif mode == "messages":
            chunk, metadata = part
            if isinstance(chunk, AIMessageChunk) and chunk.text and "step" in metadata:
                listen({"type": "text", "id": metadata["step"], "reply": chunk.id, "text": str(chunk.text)})
    report.status, report.result, report.error = state["status"], state["result"], state["error"]
    report.steps, report.citations = state["steps"], state["citations"]
    report.body = report.result[: state["messages"][-1].response_metadata["body_length"]]


def _note_steps(event: Event, report: Report) -> None:
    """So that a run that fails or is stopped still reports how far it came."""
    if event["type"] == "plan":
        report.steps = event["steps"]
    elif event["type"] == "ended":
        report.steps = [event["step"] if step["id"] == event["step"]["id"] else step for step in report.steps]
