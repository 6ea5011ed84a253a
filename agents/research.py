"""The researcher: answers from the user's documents, and cites them."""

import asyncio

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from agents.brief import Bench, Brief, Work, describe
from agents.citing import consult_citing
from agents.labels import Ledger, labels_in
from agents.models.client import profile_of
from agents.sources import LabelledResults, first_passages, ledger_for, passage_count, search_tool, show
from knowledge.passages import Passage


async def work(brief: Brief, bench: Bench) -> Work:
    model, tools, retriever = await asyncio.gather(bench.model("research"), bench.reading_tools(), bench.retriever())
    small = profile_of(model).small
    count, ledger, material = passage_count(model), ledger_for(brief), ""
    labelling = LabelledResults(ledger, brief.users_words, f"{brief.step} {brief.request}", count)
    if await asyncio.to_thread(retriever.sources):
        named = [ledger.passages[n] for n in labels_in(brief.request) if n in ledger.passages]
        material = labelling.show(list(dict.fromkeys([*named, *await first_passages(retriever, brief, count)])))
        tools = [*tools, search_tool(retriever, count)]
    examples = _examples(model, has_documents=bool(material)) if small else []
    return await consult_citing(
        "research", model, brief, ledger, material, tools=tools, middleware=[labelling], examples=examples
    )


def _examples(model: BaseChatModel, *, has_documents: bool) -> list[AnyMessage]:
    """A small model follows examples where it ignores instructions."""

    def asked(request: str, step: str, material: str = "") -> HumanMessage:
        return HumanMessage(describe(Brief(request, step=step), model, material=material))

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
