"""Has a program's own agent, any Runnable over {"messages": […]}, do a role's steps."""

from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import merge_configs

from agents.errors import RunError
from agents.evidence.reading import read_whole
from agents.evidence.sources import SourceTracker, with_citations
from agents.evidence.verification import Verification
from agents.loop.agent import run_agent
from agents.loop.events import CallEvents
from agents.loop.journal import Result
from agents.models.budget import Budget, count_for_the_step
from agents.models.client import ModelClient, Unfinished
from agents.models.context import Prompt
from agents.models.profiles import GENERIC, Profile
from agents.types import AgentContext, AgentInput, AgentOutput, describe

# In place of a system prompt: the agent has its own, and is sent none.
OWN_PROMPT = "-"


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    """The agent takes a model's place in the usual loop, so its answers are journalled, checked and sent back."""
    agent = _AgentAsModel(cast(Any, input.role.agent), context.budget)
    agent.role, agent.instructions, agent.secrets = input.role.name, input.instructions, context.secrets
    if input.reads and not input.reading:
        return await read_whole(agent, input, context, lambda read: work(read, context))
    tracker = SourceTracker(input, agent.profile)
    labels, sources = tracker.citation_map, Verification(tracker, context, has_other_sources=True)
    done = await run_agent(agent.role, agent, input, describe(input, labels), verification=sources, system=OWN_PROMPT)
    return with_citations(done, input, labels)


class _AgentAsModel(ModelClient):
    role = instructions = ""
    secrets: Sequence[str] = ()

    @property
    def profile(self) -> Profile:
        return GENERIC

    async def ask(self, prompt: Prompt, unfinished: Unfinished | None = None, *, stream: bool = True) -> AIMessage:
        messages = [*[SystemMessage(self.instructions)] * bool(self.instructions), *prompt.messages]
        config = merge_configs(ensure_config(), {"callbacks": [_Counter(self.budget), _CallReporter(self.secrets)]})
        state: Any = await self.model.ainvoke(cast(Any, {"messages": messages}), config)
        said = state.get("messages", []) if isinstance(state, dict) else state
        said = AIMessage(said) if isinstance(said, str) else said
        last = convert_to_messages(said[-1:] if isinstance(said, list) else [said])
        if not last or last[0].type == "human" or not last[0].text.strip():
            raise RunError(f'The {self.role} agent gave no reply. It must return {{"messages": […]}}, ending in one.')
        return AIMessage(last[0].text.strip(), response_metadata=last[0].response_metadata)


class _CallReporter(BaseCallbackHandler):
    """Reports the agent's tool calls as our own are reported."""

    run_inline = True

    def __init__(self, secrets: Sequence[str]) -> None:
        self.secrets, self.step = secrets, ensure_config()["metadata"].get("step")
        self.running: dict[UUID, tuple[CallEvents, str, dict[str, Any]]] = {}

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **details: Any) -> None:
        if details["metadata"].get("step") != self.step:  # one of our own graphs, whose steps report their calls
            return
        events, arguments = CallEvents(self.secrets), details.get("inputs")
        arguments = {"input": input_str} if arguments is None else arguments
        self.running[run_id] = events, serialized["name"], arguments
        events.started(serialized["name"], arguments)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        is_message = isinstance(output, ToolMessage)
        self._end(run_id, str(output.text if is_message else output), failed=is_message and output.status == "error")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, f"{type(error).__name__}: {error}", failed=True)

    def _end(self, run_id: UUID, text: str, *, failed: bool) -> None:
        if run_id in self.running:
            events, tool, arguments = self.running.pop(run_id)
            events.ended(Result(tool=tool, arguments=arguments, text=text, failed=failed, facts={}, custom=True))


class _Counter(BaseCallbackHandler):
    """Counts the agent's model calls, and stops it when the budget is spent."""

    run_inline = raise_error = True

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        with self.budget.one_call():
            pass

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generation in response.generations:
            if used := getattr(getattr(generation[0], "message", None), "usage_metadata", None):
                self.budget.usage.add(used["input_tokens"], used["output_tokens"], None)
                count_for_the_step(used["input_tokens"], used["output_tokens"])
