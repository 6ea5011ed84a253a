"""How any specialist is consulted: one reply, through tools if it has some, then its checks."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import ensure_config, patch_config
from langchain_core.tools import BaseTool

from agents.brief import Work
from agents.checks import Check, failed, failures
from agents.errors import AgentError
from agents.models.client import profile_of
from agents.models.replies import is_cut_off, without_thinking
from agents.prompt import render

MAX_MODEL_CALLS = 30
MAX_CORRECTIONS = 2

# From a reply, and what the tools returned on the way to it.
Judge = Callable[[str, list[ToolMessage]], list[Check]]


async def consult(
    role: str,
    model: BaseChatModel,
    message: str,
    *,
    tools: Sequence[BaseTool] = (),
    middleware: Sequence[Any] = (),
    examples: Sequence[AnyMessage] = (),
    judge: Judge = lambda reply, tool_results: [],
) -> Work:
    """A failed check goes back to the same agent with its evidence. What still fails is reported."""
    history: list[AnyMessage] = [*examples, HumanMessage(message)]
    text, corrections = "", 0
    while True:
        history = await _respond(role, model, history, tools, middleware, len(examples))
        previous, text = text, without_thinking(history[-1].text)
        if not text:
            raise AgentError(f"The {role} model sent an empty reply. Try again, or choose another model.")
        checks = judge(text, [m for m in history[len(examples) :] if isinstance(m, ToolMessage)])
        if is_cut_off(history[-1]):
            return Work(text, [*checks, failed("complete", "The model stopped before the end of its reply.")])
        if not failures(checks) or corrections == MAX_CORRECTIONS or text == previous:
            return Work(text, checks)
        corrections += 1
        evidence = "\n".join(check["detail"] for check in failures(checks))
        history.append(HumanMessage(render("correction", evidence=evidence)))


async def _respond(
    role: str,
    model: BaseChatModel,
    history: list[AnyMessage],
    tools: Sequence[BaseTool],
    own: Sequence[Any],
    examples: int,
) -> list[AnyMessage]:
    if not tools:
        return [*history, await model.ainvoke([SystemMessage(render(role)), *history])]

    from langchain.agents import create_agent
    from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError, ModelCallLimitMiddleware

    from agents.models.json_tools import JsonTools
    from agents.models.whole_calls import WholeCalls

    middleware: list[Any] = [
        ModelCallLimitMiddleware(run_limit=MAX_MODEL_CALLS, exit_behavior="error"),
        WholeCalls(),
        *own,
    ]
    if not profile_of(model).native_tools:
        middleware.append(JsonTools(examples))
    agent = create_agent(model, tools, system_prompt=render(role), middleware=middleware, checkpointer=False)
    # A graph with no checkpointer fails on the "sync" durability that it inherits, and warns of any that is passed.
    nested = {"__pregel_durability": "exit"}
    config = patch_config(ensure_config(), configurable=nested, recursion_limit=10 * MAX_MODEL_CALLS)
    try:
        state = await agent.ainvoke({"messages": list(history)}, config)
    except ModelCallLimitExceededError:
        raise AgentError(
            f"The {role} agent had no result after {MAX_MODEL_CALLS} model calls. Narrow the task."
        ) from None
    return list(state["messages"])
