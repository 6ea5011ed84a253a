"""Puts a reply's tool calls in order, so that only whole ones are carried out and any provider takes them back."""

import re
from collections.abc import Collection
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.messages.tool import tool_call

from agents.models.replies import is_cut_off, json_objects

# Stands in for a broken call's arguments, which providers want as a JSON object in the history.
BROKEN = {"_broken_call": True}
# A server whose parser missed a call passes the model's own markup on as text.
CALL_AS_TEXT = re.compile(r"^[ \t]*(?:<tool_call>|<function=|<｜(?:DSML｜|tool▁call))", re.MULTILINE)
FENCED = re.compile(r"```.*?```", re.DOTALL)


def with_whole_calls(reply: AIMessage, offered: Collection[str]) -> AIMessage:
    text, calls = str(reply.text), list(reply.tool_calls)
    calls += [_broken(call["name"], call["id"]) for call in reply.invalid_tool_calls]
    markup = CALL_AS_TEXT.search(FENCED.sub(lambda block: "`" * len(block[0]), text))
    if offered and markup and not calls:
        text, calls = text[: markup.start()].strip(), _calls_in(text[markup.start() :], offered)
    if not offered:
        calls = []
    if is_cut_off(reply):  # the library completes cut-off arguments into a call that looks valid
        calls = [_broken(call["name"], call["id"]) for call in calls]
    ids = [call["id"] for call in calls]
    calls = [
        {**call, "id": call["id"] if call["id"] and ids.count(call["id"]) == 1 else f"call_{uuid4().hex}"}
        for call in calls
    ]
    reasoning = {name: value for name, value in reply.additional_kwargs.items() if name != "tool_calls"}
    return reply.model_copy(
        update={"content": text, "tool_calls": calls, "invalid_tool_calls": [], "additional_kwargs": reasoning}
    )


def _calls_in(markup: str, offered: Collection[str]) -> list[ToolCall]:
    found = [
        one for one in json_objects(markup, latex=False) if "name" in one and isinstance(one.get("arguments"), dict)
    ]
    named = next((name for name in offered if name in markup), None)
    return [tool_call(name=str(one["name"]), args=one["arguments"], id=None) for one in found] or [_broken(named, None)]


def _broken(name: str | None, call_id: str | None) -> ToolCall:
    return tool_call(name=name or "unnamed", args={**BROKEN}, id=call_id)
