"""Tools over the user's documents and earlier conversations. Each returns passages, and a note, as JSON."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from types import CodeType
from typing import Any

from langchain_core.tools import BaseTool, ToolException, tool

from agents.evidence.looking import look_tools
from agents.evidence.sources import SourceTracker, titles_of
from agents.loop.toolset import Toolset
from agents.prompt import as_data
from agents.types import AgentContext
from knowledge.comparison import differences
from knowledge.inventory import Document, Inventory, UnknownDocumentError
from knowledge.passages import TEAMS_WORDS, Passage
from knowledge.retriever import Retriever
from tools.policy import read_only

PASSAGES_A_PART = 3
CHARACTERS_A_PASSAGE = 1500
NO_EVIDENCE = "The team's earlier answers follow. They are no evidence, and their files may have changed: search again."

_definitions: dict[CodeType, BaseTool] = {}


async def with_library_tools(toolset: Toolset, tracker: SourceTracker, context: AgentContext) -> Toolset:
    inventory, retriever, search = await context.inventory(), await context.retriever(), await context.conversations()
    if inventory.documents:
        toolset = toolset.plus(*document_tools(inventory, retriever, tracker))
        toolset = toolset.plus(*look_tools(inventory, toolset.media)) if toolset.media else toolset
    elif retriever.external is not None:
        toolset = toolset.plus(search_tool(retriever, tracker))
    return toolset.plus(conversation_tool(search)) if search else toolset


def search_tool(retriever: Retriever, tracker: SourceTracker) -> BaseTool:
    """Makes a `search_knowledge` that takes only a query."""

    async def search_knowledge(query: str) -> str:
        """Searches the user's documents for further passages."""
        return _found(await retriever.passages([query], tracker.count, characters=tracker.excerpt_characters))

    return _tool(search_knowledge)


def document_tools(inventory: Inventory, retriever: Retriever, tracker: SourceTracker) -> list[BaseTool]:
    room = tracker.count * CHARACTERS_A_PASSAGE

    def find(name: str) -> Document:
        try:
            return inventory.find(name)
        except UnknownDocumentError as error:
            raise ToolException(str(error)) from None

    async def search_knowledge(query: str, source: str = "") -> str:
        """Searches the user's documents for further passages. source: one document to keep to."""
        try:
            source = source and (await asyncio.to_thread(find, source)).source
        except ToolException:
            if retriever.external is None:  # whose documents are not in the inventory
                raise
        found = await retriever.passages([query], tracker.count, source, characters=tracker.excerpt_characters)
        return _found(await tracker.with_whole_tables(found, retriever), await titles_of(found, retriever))

    def read_document(source: str, pages: str = "1-") -> str:
        """Reads a document in order. pages: such as 3 or 5-8."""
        return _pages(find(source).passages(), pages, room)

    def compare_documents(a: str, b: str, start: int = 1) -> str:
        """Lists every change from document a to document b, computed by code."""
        return _changes(find(a), find(b), start, 2 * room)

    several = [_tool(compare_documents)] if len(inventory.documents) > 1 else []
    return [_tool(search_knowledge), _tool(read_document), *several]


def conversation_tool(search: Callable[[str], list[Passage]]) -> BaseTool:
    def search_conversations(query: str) -> str:
        """Searches this project's earlier conversations, by words."""
        found = search(query)
        # With no label, since the team's own words prove nothing, and their documents may have changed since.
        answers = [as_data(f"{one.source}\n{one.text}") for one in found if one.place == TEAMS_WORDS]
        note = "\n".join([NO_EVIDENCE, *answers]) if answers else ""
        return _found([one for one in found if one.place != TEAMS_WORDS], note)

    return _tool(search_conversations)


def _tool(function: Callable[..., Any]) -> BaseTool:
    """Each step has its own closure of a function. They share one schema, since that is slow to build."""
    if function.__code__ not in _definitions:
        made = tool(function)
        _ = made.tool_call_schema  # copies keep it
        update = {"func": None, "coroutine": None, "handle_tool_error": True}
        _definitions[function.__code__] = read_only(made.model_copy(update=update))
    field = "coroutine" if inspect.iscoroutinefunction(function) else "func"
    return _definitions[function.__code__].model_copy(update={field: function})


def _found(passages: Sequence[Passage], note: str = "") -> str:
    return json.dumps({"passages": [*map(vars, passages)], "note": note})


def _pages(passages: Sequence[Passage], wanted: str, room: int) -> str:
    """Returns the wanted pages. A document without pages is cut into parts of about a page."""
    numbered = [(passage.page or at // PASSAGES_A_PART + 1, passage) for at, passage in enumerate(passages)]
    last = numbered[-1][0] if numbered else 0
    spans = [
        (int(a), int(b) if b else last if dash else int(a))
        for a, dash, b in re.findall(r"(\d{1,9}) ?([-–~]?) ?(\d{0,9})", wanted)
    ]
    chosen = [(page, passage) for page, passage in numbered if any(a <= page <= b for a, b in spans or [(1, last)])]
    shown: list[Passage] = []
    for page, group in groupby(chosen, lambda pair: pair[0]):
        if sum(len(passage.text) for passage in shown) > room:
            return _found(shown, f"It has {last} pages. That was up to page {page - 1}: go on from page {page}.")
        shown += [passage for _, passage in group]
    return _found(shown, f"It has {last} pages.")


def _changes(a: Document, b: Document, start: int, room: int) -> str:
    changes = differences(a.passages(), b.passages())
    shown: list[Passage] = []
    for number, sides in list(enumerate(changes, 1))[max(1, start) - 1 :]:
        if sum(len(passage.text) for passage in shown) > room:
            return _found(shown, f"There are {len(changes)} changes. Go on with start={number}.")
        kinds = ("before", "after") if all(sides) else ("removed", "added")
        shown += [
            replace(part, place=f"change {number}, {kind}")
            for side, kind in zip(sides, kinds, strict=True)
            for part in side
        ]
    return _found(shown, f"Changes in all: {len(changes)}." if changes else "The two have the same text.")
