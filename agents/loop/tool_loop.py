"""A tool-using agent: LangChain's loop, with our dialogue on its model side and our acting on its tool side."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.runnables import ensure_config, patch_config

from agents.loop.acting import Acting
from agents.loop.approval import Waiting
from agents.loop.dialogue import Dialogue
from agents.loop.kit import Kit
from agents.loop.shelf import Shelf
from agents.models.context import Prompt
from agents.sources import Labeller

RESULT_TOKENS = 8000
THIS_PROCESS = uuid4().hex
NEW_SESSIONS = (
    "(The run was resumed in a new process, so its MCP sessions are new: what a server held in memory, "
    "such as an open page, may be gone.)"
)


class ToolLoop(AgentMiddleware):
    def __init__(self, dialogue: Dialogue, prompt: Prompt, kit: Kit, labeller: Labeller) -> None:
        context = dialogue.model.profile.context_tokens
        self.dialogue, self.prompt, self.kit, self.labeller = dialogue, prompt, kit, labeller
        self.acting = Acting(
            kit, dialogue.journal, labeller.brief.turn, labeller.is_known, min(RESULT_TOKENS, context // 4)
        )
        self.shelf = Shelf(kit, labeller.wanted, context)
        self.calls: list[ToolCall] = []
        # As the model is shown them. The loop's own messages hold what the tools returned.
        self.shown: list[AnyMessage] = []
        self.agent = create_agent(dialogue.model.model, self.shelf.tools, middleware=[self], checkpointer=False)

    async def answer(self, exchanges: Sequence[AnyMessage]) -> list[AnyMessage]:
        """`exchanges`, and after them all that happened up to the next reply without a tool call."""
        # A graph with no checkpointer fails on the "sync" durability that it inherits, and warns of any that is passed.
        config = patch_config(ensure_config(), configurable={"__pregel_durability": "exit"})
        # The dialogue sets the limit.
        config["recursion_limit"] = 2 * (self.dialogue.max_calls + len(self.dialogue.journal.entries)) + 10
        state = await self.agent.ainvoke({"messages": [self.prompt.opening.message(), *exchanges]}, config)
        return list(state["messages"][1:])

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        async def send(model: BaseChatModel, prompt: Prompt, options: dict[str, Any]) -> AIMessage:
            changes: dict[str, Any] = {
                "messages": prompt.messages,
                "tools": list(prompt.tools),
                "model_settings": options,
            }
            response = await handler(
                request.override(model=model, system_message=SystemMessage(prompt.system), **changes)
            )
            return cast(AIMessage, response.result[0])

        await self._note_process()
        if self.acting.pending:
            raise Waiting(self.acting.pending)
        self.shown += [self._as_shown(message) for message in request.messages[1 + len(self.shown) :]]
        if f"resumed-{self.dialogue.rounds}" in self.dialogue.journal.entries and self.shown:
            self.shown[-1] = self.shown[-1].model_copy(update={"content": f"{self.shown[-1].text}\n\n{NEW_SESSIONS}"})
        prompt = replace(self.prompt, exchanges=[*self.shown], tools=self.shelf.shown(self.shown))
        reply = await self.dialogue.reply(prompt, send)
        # Some servers give every reply the same id, and the loop would take one for a new version of another.
        reply.id = uuid4().hex if any(reply.id == message.id for message in self.shown) else reply.id
        self.calls = reply.tool_calls
        return ModelResponse([reply])

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> ToolMessage:
        call = request.tool_call
        at = [one["id"] for one in self.calls].index(call["id"])
        result = await self.acting.carry_out(self.dialogue.rounds, self.calls, at, lambda: handler(request))
        status = "success" if result and not result["failed"] else "error"
        return ToolMessage(result["text"] if result else "", tool_call_id=call["id"], name=call["name"], status=status)

    def _as_shown(self, message: AnyMessage) -> AnyMessage:
        """Labels are given here, in the order of the calls, so that they are the same when the step is run again."""
        if not isinstance(message, ToolMessage):
            return message
        call = next(call for call in self.calls if call["id"] == message.tool_call_id)
        text = str(message.text)
        if message.status != "error":
            text = self.labeller.tell(call, text, from_server=bool(self.kit.server_of(call["name"])))
        return message.model_copy(update={"content": text or "(no output)"})

    async def _note_process(self) -> None:
        journal = self.dialogue.journal
        if self.dialogue.is_replaying or not any(self.kit.server_of(tool.name) for tool in self.kit.tools):
            return
        if (earlier := journal.entries.get("process")) != THIS_PROCESS:
            if earlier:
                await journal.put(f"resumed-{self.dialogue.rounds}", True)
            await journal.put("process", THIS_PROCESS)
