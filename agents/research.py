"""The researcher: answers from the user's documents, and cites them."""

import asyncio
from pathlib import PurePath

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, tool

from agents.brief import Bench, Brief, Work, describe
from agents.citing import SEARCH, consult_citing
from agents.labels import Ledger
from agents.models.client import profile_of
from agents.prompt import as_data
from knowledge.passages import Passage
from knowledge.retriever import Retriever

PASSAGES = 8
PASSAGES_FOR_A_SMALL_MODEL = 4


async def work(brief: Brief, bench: Bench) -> Work:
    model, tools, retriever = await asyncio.gather(bench.model("research"), bench.reading_tools(), bench.retriever())
    small = profile_of(model).small
    ledger, material = Ledger(), ""
    if await asyncio.to_thread(retriever.sources):
        count = PASSAGES_FOR_A_SMALL_MODEL if small else PASSAGES
        material = _show(await asyncio.to_thread(_first_passages, retriever, brief, count), ledger)
        tools = [*tools, _search_tool(retriever, ledger, count)]
    examples = _examples(model, has_documents=bool(material)) if small else []
    return await consult_citing("research", model, brief, ledger, material, tools=tools, examples=examples)


def _first_passages(retriever: Retriever, brief: Brief, count: int) -> list[Passage]:
    """The step says what is wanted, and the request has the details that a plan may lose."""
    hits = [hit for query in dict.fromkeys([brief.step, brief.request]) for hit in retriever.search(query, count)]
    return list(dict.fromkeys(hit.passage for hit in sorted(hits, key=lambda hit: -hit.score)))[:count]


def _search_tool(retriever: Retriever, ledger: Ledger, count: int) -> BaseTool:
    @tool(SEARCH)
    async def search_knowledge(query: str) -> str:
        """Searches the user's documents for further passages."""
        hits = await asyncio.to_thread(retriever.search, query, count)
        return _show([hit.passage for hit in hits], ledger) or "Nothing was found."

    return search_knowledge


def _show(passages: list[Passage], ledger: Ledger) -> str:
    shown = []
    for passage in passages:
        place = PurePath(passage.source).name + (f", page {passage.page}" if passage.page else "")
        shown.append(as_data(f"[{ledger.label(passage)}] {place}\n{passage.text}"))
    return "\n".join(["Passages:", *shown]) if shown else ""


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
        asked("Find the delivery price and the closing day.", "Find the delivery price.", _show(passages, Ledger())),
        AIMessage("Delivery costs 5 dollars [2]."),
    ]
