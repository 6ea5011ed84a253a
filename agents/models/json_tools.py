"""Tools for a model whose chat template has none: each reply is one JSON object, held to a schema."""

import json
from collections.abc import Awaitable, Callable
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_function

from agents.models.replies import is_cut_off, object_schema, partial_object
from agents.prompt import as_data, render

# A weak model goes on calling tools for as long as it may.
MAX_CALLS = 3


class JsonTools(AgentMiddleware):
    """`examples` is how many of the first messages are worked examples, whose calls do not count."""

    def __init__(self, examples: int) -> None:
        self.examples = examples

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        tools = [convert_to_openai_function(tool) for tool in request.tools]
        menu = "\n".join(
            f"- {t['name']}({', '.join(t['parameters']['properties'])}): {t['description']}" for t in tools
        )
        choices = [object_schema(answer={"type": "string"})]
        if sum(isinstance(message, ToolMessage) for message in request.messages[self.examples :]) < MAX_CALLS:
            choices += [object_schema(tool={"const": tool["name"]}, arguments=tool["parameters"]) for tool in tools]
        response = await handler(
            request.override(
                tools=[],
                system_message=SystemMessage(f"{request.system_prompt}\n\n{render('json_tools', tools=menu)}"),
                messages=[_as_text(message) for message in request.messages],
                model_settings={"reply_schema": {"anyOf": choices}},
            )
        )
        return ModelResponse([_from_text(reply) for reply in response.result if isinstance(reply, AIMessage)])


def _as_text(message: AnyMessage) -> AnyMessage:
    if isinstance(message, ToolMessage):
        return HumanMessage(f"The tool's result:\n{as_data(message.text)}")
    if not isinstance(message, AIMessage):
        return message
    calls = [{"tool": call["name"], "arguments": call["args"]} for call in message.tool_calls]
    return AIMessage(json.dumps(calls[0] if calls else {"answer": message.text}, ensure_ascii=False))


def _from_text(reply: AIMessage) -> AIMessage:
    action = partial_object(reply.text)
    if "tool" in action and not is_cut_off(reply):
        call = {"name": action["tool"], "args": action["arguments"], "id": f"call_{uuid4().hex}", "type": "tool_call"}
        return reply.model_copy(update={"content": "", "tool_calls": [call]})
    return reply.model_copy(update={"content": action.get("answer", "")})
