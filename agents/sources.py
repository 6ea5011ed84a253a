"""Turns what tools find into labelled passages, so that all of it is cited and checked in the same way."""

import asyncio
import json
from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, tool

from agents.brief import Brief
from agents.checks.claims import address, links_in
from agents.labels import Ledger, labels_in
from agents.models.client import profile_of
from agents.prompt import as_data
from knowledge.keywords import terms
from knowledge.passages import Passage
from knowledge.retriever import Retriever

PASSAGES = 8
PASSAGES_FOR_A_SMALL_MODEL = 4
# Tools that return passages as JSON.
FINDERS = ("search_knowledge", "web_search", "fetch_url")


def passage_count(model: BaseChatModel) -> int:
    return PASSAGES_FOR_A_SMALL_MODEL if profile_of(model).small else PASSAGES


def ledger_for(brief: Brief) -> Ledger:
    """A request that names a label means the passage that the last result gave it to."""
    ledger = Ledger()
    if labels_in(brief.request):
        ledger.adopt("", next((said["citations"] for said in reversed(brief.conversation) if said["citations"]), []))
    return ledger


async def first_passages(retriever: Retriever, brief: Brief, count: int) -> list[Passage]:
    """The step says what is wanted, and the request has the details that a plan may lose."""
    queries = dict.fromkeys([brief.step, brief.request])
    hits = [hit for query in queries for hit in await asyncio.to_thread(retriever.search, query, count)]
    return list(dict.fromkeys(hit.passage for hit in sorted(hits, key=lambda hit: -hit.score)))[:count]


def search_tool(retriever: Retriever, count: int) -> BaseTool:
    @tool
    async def search_knowledge(query: str) -> str:
        """Searches the user's documents for further passages."""
        return json.dumps([vars(hit.passage) for hit in await asyncio.to_thread(retriever.search, query, count)])

    return search_knowledge


def show(passages: Sequence[Passage], ledger: Ledger) -> str:
    shown = []
    for passage in passages:
        place = passage.short_name + (f", page {passage.page}" if passage.page else "")
        shown.append(as_data(f"[{ledger.label(passage)}] {place}\n{passage.text}"))
    return "\n".join(["Passages:", *shown]) if shown else ""


class LabelledResults(AgentMiddleware):
    """`wanted` says what the step is after, which decides what is shown of a long page."""

    def __init__(self, ledger: Ledger, users_words: Sequence[str], wanted: str, count: int) -> None:
        self.ledger, self.count, self.wanted = ledger, count, set(terms(wanted))
        self.users_links = [url for words in users_words for url in links_in(words)]
        self.shown: set[Passage] = set()

    def show(self, passages: Sequence[Passage]) -> str:
        self.shown.update(passages)
        return show(passages, self.ledger)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = request.tool_call
        if call["name"] == "fetch_url" and not self._is_known(str(call["args"].get("url"))):
            # An address that the model makes up can carry the user's text to a stranger.
            refusal = "Only an address that stands in the request or in search results can be fetched."
            return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")
        result = await handler(request)
        if call["name"] not in FINDERS or result.status == "error":
            return result
        found = list(dict.fromkeys(Passage(**fields) for fields in json.loads(result.text)))
        return result.model_copy(update={"content": self._tell(found), "artifact": None})

    def _is_known(self, url: str) -> bool:
        known = [*self.users_links, *(passage.source for passage in self.ledger.passages.values())]
        return address(url) in map(address, known)

    def _tell(self, found: list[Passage]) -> str:
        """A passage is paid for once. Of many, those that share most words with the step come first."""
        seen = "".join(f"[{self.ledger.label(passage)}]" for passage in found if passage in self.shown)
        fresh = [passage for passage in found if passage not in self.shown]
        best = sorted(fresh, key=lambda passage: -len(self.wanted.intersection(terms(passage.text))))[: self.count]
        parts = [
            self.show([passage for passage in fresh if passage in best]),
            seen and f"Found again, and shown above: {seen}",
            f"{len(fresh) - len(best)} more passages; the same call gives the next." if len(fresh) > len(best) else "",
        ]
        return "\n".join(part for part in parts if part) or "Nothing was found."
