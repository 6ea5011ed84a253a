"""The researcher: answers from the user's documents, and cites them."""

import asyncio

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from agents.brief import Bench, Brief, Work, describe
from agents.citing import consult_citing
from agents.labels import Ledger
from agents.models.client import profile_of
from agents.sources import LabelledResults, search_tool, show
from knowledge.passages import Passage
from knowledge.retriever import Retriever

PASSAGES = 8
PASSAGES_FOR_A_SMALL_MODEL = 4


async def work(brief: Brief, bench: Bench) -> Work:
    model, tools, retriever = await asyncio.gather(bench.model("research"), bench.reading_tools(), bench.retriever())
    small = profile_of(model).small
    count = PASSAGES_FOR_A_SMALL_MODEL if small else PASSAGES
    ledger, material = Ledger(), ""
    labelling = LabelledResults(ledger, brief.users_words, f"{brief.step} {brief.request}", count)
    if await asyncio.to_thread(retriever.sources):
        material = labelling.show(await asyncio.to_thread(_first_passages, retriever, brief, count))
        tools = [*tools, search_tool(retriever, count)]
    examples = _examples(model, has_documents=bool(material)) if small else []
    return await consult_citing(
        "research", model, brief, ledger, material, tools=tools, middleware=[labelling], examples=examples
    )


def _first_passages(retriever: Retriever, brief: Brief, count: int) -> list[Passage]:
    """The step says what is wanted, and the request has the details that a plan may lose."""
    hits = [hit for query in dict.fromkeys([brief.step, brief.request]) for hit in retriever.search(query, count)]
    return list(dict.fromkeys(hit.passage for hit in sorted(hits, key=lambda hit: -hit.score)))[:count]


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
