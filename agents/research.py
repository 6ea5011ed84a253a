"""The researcher: answers from the user's documents, and cites them."""

import asyncio
from dataclasses import replace

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check
from agents.citing import check_citations, with_citations
from agents.labels import Ledger
from agents.sources import Labeller, show
from agents.specialist import consult
from knowledge.passages import Passage


async def work(brief: Brief, bench: Bench) -> Work:
    model, kit, retriever = await asyncio.gather(bench.model("research"), bench.kit("research"), bench.retriever())
    labeller = Labeller(brief, model.profile, cites=True)
    if await asyncio.to_thread(retriever.sources):
        kit = replace(kit, tools=[*kit.tools, labeller.search_tool(retriever)])
    material = await labeller.first_passages(retriever)

    async def judge(reply: str) -> list[Check]:
        return [check_citations(reply, brief, labeller.ledger)]

    opening = describe(brief, labeller.ledger, material)
    examples = _examples(has_documents=bool(material)) if model.profile.small else []
    done = await consult("research", model, brief, opening, kit=kit, labeller=labeller, examples=examples, judge=judge)
    return with_citations(done, brief, labeller.ledger)


def _examples(*, has_documents: bool) -> list[AnyMessage]:
    """A small model follows examples where it ignores instructions."""

    def asked(request: str, step: str, material: str = "") -> HumanMessage:
        return describe(Brief(request, step=step), material=material).message()

    call = ToolCall(name="get_current_time", args={"timezone": "Europe/Oslo"}, id="example")
    using_a_tool: list[AnyMessage] = [
        asked("What time is it in Oslo?", "Find the time in Oslo."),
        AIMessage("", tool_calls=[call]),
        ToolMessage("2020-03-02 09:15:00, Monday in Europe/Oslo (UTC+01:00)", tool_call_id="example"),
        AIMessage("It is 09:15 on Monday in Oslo."),
    ]
    if not has_documents:
        return [
            *using_a_tool,
            asked("Name Norway's capital.", "Find the capital."),
            AIMessage("The capital of Norway is Oslo."),
        ]
    passages = [
        Passage("shop.md", None, "The shop is closed on Sundays."),
        Passage("prices.md", None, "Delivery costs 5 dollars."),
    ]
    return [
        *using_a_tool,
        asked("Find the delivery price and the closing day.", "Find the delivery price.", show(passages, Ledger())),
        AIMessage("Delivery costs 5 dollars [2]."),
    ]
