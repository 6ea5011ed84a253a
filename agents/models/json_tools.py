"""The text protocol: tools for a model that has no tool calls. A call, or the answer, is one JSON object."""

import json
import re
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage, merge_message_runs
from langchain_core.messages.tool import tool_call
from langchain_core.utils.function_calling import convert_to_openai_function

from agents.models.context import Prompt
from agents.models.profiles import Profile
from agents.models.replies import json_objects, object_schema, partial_object
from agents.prompt import as_data, render

# A weak model goes on calling tools for as long as it may.
MAX_CALLS_OF_A_SMALL_MODEL = 8


def as_text(prompt: Prompt, profile: Profile) -> Prompt:
    tools = [convert_to_openai_function(tool) for tool in prompt.tools]
    choices = [object_schema(answer={"type": "string"})]
    if not (profile.small and _has_called_enough(prompt)):
        choices += [object_schema(tool={"const": tool["name"]}, arguments=tool["parameters"]) for tool in tools]
    menu = "\n".join(_menu_line(tool, typed=not profile.enforces_schema) for tool in tools)
    return replace(
        prompt,
        system=f"{prompt.system}\n\n{render('json_tools', tools=menu)}",
        examples=[*map(_message_as_text, prompt.examples)],
        exchanges=cast(list[AnyMessage], merge_message_runs([*map(_message_as_text, prompt.exchanges)])),
        tools=(),
        schema={"anyOf": choices},
    )


def from_text(reply: AIMessage) -> AIMessage:
    """A reply that is not in the protocol is taken as the answer."""
    # In a call's arguments, \n before "equation" is a line break and no \neq.
    calls = (
        one
        for latex in (False, True)
        for one in json_objects(reply.text, latex=latex)
        if one.keys() == {"tool", "arguments"}
    )
    whole = re.sub(r"\A```\w*\s*|\s*```\Z", "", reply.text.strip())
    action = (
        next(calls, None)
        or (next(json_objects(whole), None) if whole.startswith("{") else None)
        or partial_object(whole)
    )
    if "tool" in action:
        name, arguments = str(action["tool"]), action.get("arguments", {})
        if isinstance(arguments, dict):
            return reply.model_copy(
                update={"content": "", "tool_calls": [tool_call(name=name, args=arguments, id=None)]}
            )
        return reply.model_copy(update={"content": "", "invalid_tool_calls": [{"name": name, "id": None}]})
    return reply.model_copy(update={"content": str(action.get("answer", reply.text))})


def _has_called_enough(prompt: Prompt) -> bool:
    replies = [message for message in prompt.exchanges if isinstance(message, AIMessage)]
    calls = [(call["name"], call["args"]) for reply in replies for call in reply.tool_calls]
    return len(calls) >= MAX_CALLS_OF_A_SMALL_MODEL or (len(calls) > 1 and calls[-1] == calls[-2])


def _menu_line(tool: dict[str, Any], *, typed: bool) -> str:
    properties = tool["parameters"].get("properties", {})
    arguments = json.dumps(properties, ensure_ascii=False) if typed else ", ".join(properties)
    return f"- {tool['name']}({arguments}): {tool.get('description', '')}"


def _message_as_text(message: AnyMessage) -> AnyMessage:
    if isinstance(message, ToolMessage):
        return HumanMessage(f"The tool's result:\n{as_data(message.text)}")
    if not isinstance(message, AIMessage):
        return message
    actions = [{"tool": call["name"], "arguments": call["args"]} for call in message.tool_calls]
    return AIMessage("\n".join(json.dumps(one, ensure_ascii=False) for one in actions or [{"answer": message.text}]))
