"""Only whole tool calls are carried out. A broken one is answered with an error, so that the agent can try again."""

from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from agents.models.replies import is_cut_off

# Stands in for a broken call's arguments, which providers want as a JSON object in the history.
BROKEN = {"_broken_call": True}


class WholeCalls(AgentMiddleware):
    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        response = await handler(request)
        return ModelResponse([_marked(reply) if isinstance(reply, AIMessage) else reply for reply in response.result])

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = request.tool_call
        if call["args"] != BROKEN:
            return await handler(request)
        problem = f"{call['name']} was not called: its arguments were cut off or were not JSON. Send the call again."
        return ToolMessage(problem, tool_call_id=call["id"], name=call["name"], status="error")


def _marked(reply: AIMessage) -> AIMessage:
    # The library completes cut-off arguments into a call that looks valid.
    whole, doubtful = ([], reply.tool_calls) if is_cut_off(reply) else (reply.tool_calls, [])
    named = [(call["name"], call["id"]) for call in doubtful] + [(c["name"], c["id"]) for c in reply.invalid_tool_calls]
    broken = [tool_call(name=name or "unnamed", args={**BROKEN}, id=call_id or uuid4().hex) for name, call_id in named]
    return reply.model_copy(update={"tool_calls": [*whole, *broken], "invalid_tool_calls": []})
