"""How any specialist is consulted: one reply, through tools if it has some, then its checks."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from importlib import import_module

from langchain_core.messages import AnyMessage, HumanMessage

from agents.brief import Brief, Work
from agents.checks import Check, failed, failures
from agents.dialogue import Dialogue
from agents.kit import Kit
from agents.models.caller import Caller
from agents.models.context import Opening, Prompt
from agents.models.replies import is_cut_off
from agents.prompt import render
from agents.sources import Labeller

MAX_CORRECTIONS = 2

Judge = Callable[[str], Awaitable[list[Check]]]


async def consult(
    role: str,
    model: Caller,
    brief: Brief,
    opening: Opening,
    *,
    kit: Kit | None = None,
    labeller: Labeller | None = None,
    examples: Sequence[AnyMessage] = (),
    judge: Judge | None = None,
) -> Work:
    """A failed check goes back to the same agent with its evidence. What still fails is reported."""
    dialogue, prompt = (
        Dialogue(role, model, brief.journal, brief.max_calls),
        Prompt(render(role), opening, (), examples),
    )

    async def without_tools(exchanges: Sequence[AnyMessage]) -> list[AnyMessage]:
        return [*exchanges, await dialogue.reply(replace(prompt, exchanges=exchanges))]

    answer = without_tools
    if kit and kit.tools:
        loop = await asyncio.to_thread(import_module, "agents.tool_loop")  # slow enough to hold up other steps
        answer = loop.ToolLoop(dialogue, prompt, kit, labeller or Labeller(brief, model.profile)).answer
    exchanges: list[AnyMessage] = []
    text, corrections = "", 0
    while True:
        exchanges = await answer(exchanges)
        previous, text = text, str(exchanges[-1].text)
        checks = await judge(text) if judge else []
        if is_cut_off(exchanges[-1]):
            return Work(text, [*checks, failed("complete", "The model stopped before the end of its reply.")])
        if not failures(checks) or corrections == MAX_CORRECTIONS or text == previous:
            return Work(text, checks)
        corrections += 1
        evidence = "\n".join(check["detail"] for check in failures(checks))
        exchanges.append(HumanMessage(render("correction", evidence=evidence)))
