"""Turns what tools find into labelled passages, so that all of it is cited and checked in the same way."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any

from agents.checks import Check, failed, failures
from agents.checks.citations import NAME, Evidence, citations, without_inventions
from agents.checks.citations.operands import supported_results
from agents.checks.text.claims import address, links_in
from agents.evidence.demands import demands_in
from agents.evidence.labels import CitationMap, labels_in, like
from agents.loop.journal import Result, built_in_name
from agents.models.profiles import Profile
from agents.prompt import as_data
from agents.types import USER, AgentContext, AgentInput, AgentOutput
from knowledge.keywords import terms
from knowledge.passages import Hit, Passage
from knowledge.retriever import EXCERPT_CHARACTERS, Retriever
from knowledge.sheets import is_table

PASSAGES = 8
TITLE_CHARACTERS = 120
# They are kept in the state, and a whole document may have been shown.
MOST_UNCITED = 40
ARGUMENT_CHARACTERS = 120
# As Playwright's server reports it.
BROWSER_PAGE = re.compile(r"^- Page URL: (https?://\S+)$", re.MULTILINE)
# These tools limit their own results, so all of a result is shown.
IN_ORDER = ("read_document", "compare_documents", "view_page")
# Tools that return passages, as JSON.
FINDERS = ("search_knowledge", "web_search", "fetch_url", "search_conversations", *IN_ORDER)
CALCULATOR = "calculate"


def show(passages: Sequence[Passage], citation_map: CitationMap) -> str:
    shown = []
    for passage in passages:
        place = passage.short_name + (f", page {passage.page}" if passage.page else "")
        place += f", {passage.place}" if passage.place else ""
        shown.append(as_data(f"[{citation_map.label(passage)}] {place}\n{passage.text}"))
    return "\n".join(["Passages:", *shown]) if shown else ""


async def titles_of(passages: Sequence[Passage], retriever: Retriever) -> str:
    """Tells which documents the passages are from, since a file's name may say nothing."""
    names = {passage.source: passage.short_name for passage in passages}
    titles = await asyncio.to_thread(retriever.titles, names)
    lines = [f"{names[source]}: {title[:TITLE_CHARACTERS]}" for source, title in titles.items()]
    return "Titles:\n" + as_data("\n".join(lines)) if lines else ""


def _origin(result: Result) -> str:
    """Names a tool result as a source. The tool's name comes first, so that a browser's URL is not free to fetch."""
    if pages := BROWSER_PAGE.findall(result["text"]):
        return f"{result['tool']} {pages[-1]}"
    arguments = json.dumps(result["arguments"], ensure_ascii=False)
    arguments = arguments if len(arguments) <= ARGUMENT_CHARACTERS else arguments[:ARGUMENT_CHARACTERS] + "…"
    return f"{result['tool']} {arguments}" if result["arguments"] else result["tool"]


class SourceTracker:
    """Labels the passages that one step sees. With `cites`, the results of the user's tools get labels too."""

    # Passages shown for each search.
    count = PASSAGES
    # How many excerpts' length a search may add, to make its tables whole.
    table_room = 2

    def __init__(self, input: AgentInput, profile: Profile, *, cites: bool = False) -> None:
        self.input, self.cites, self.citation_map = input, cites, CitationMap()
        self.excerpt_characters = min(EXCERPT_CHARACTERS, profile.context_tokens // (2 * self.count))
        self.wanted = f"{input.step} {input.request}"
        self.shown: set[Passage] = set()
        # A request that names a label means the passage that the last result gave it to.
        if labels_in(input.request):
            cited = [said["citations"] for said in input.conversation if said["citations"] or said.get("outdated")]
            self.citation_map.adopt("", cited[-1] if cited else [])

    def select(self, hits: list[Hit]) -> list[Hit]:
        """Chooses which hits of the first search to show."""
        return hits

    async def first_passages(self, retriever: Retriever) -> str:
        """Searches before the first model call, and returns the labelled passages for the prompt."""

        async def search() -> list[dict[str, Any]]:
            # The step says what is wanted, and the request has the details that a plan may lose.
            own = [self.input.step, self.input.request]
            queries = self.input.queries or [self.input.request]
            also = [query for query in own if query not in queries]
            size = self.excerpt_characters
            best = await retriever.passages(queries, self.count, select=self.select, characters=size, also=also)
            best = await self.with_whole_tables(best, retriever)
            return [*map(vars, best)]

        named = [
            self.citation_map.passages[n] for n in labels_in(self.input.request) if n in self.citation_map.passages
        ]
        # Journalled: the library may change before a resume, and the replies so far cite these.
        found = [Passage(**fields) for fields in await self.input.journal.once("passages", search)]
        warning = "\nOnly some rows of a table are shown: take no total from them." * any(
            is_table(p.source) for p in found
        )
        shown = self._show(list(dict.fromkeys([*named, *found])))
        return "\n".join(filter(None, [shown, await titles_of(found, retriever)])) + warning

    async def with_whole_tables(self, found: list[Passage], retriever: Retriever) -> list[Passage]:
        return await asyncio.to_thread(retriever.with_whole_tables, found, self.table_room * self.excerpt_characters)

    def is_known(self, url: str) -> bool:
        """Whether the user gave the URL or a search found it."""
        users_links = [link for words in self.input.users_words for link in links_in(words)]
        sources = [passage.source for passage in self.citation_map.passages.values()]
        found = [source for source in sources if source.lower().startswith(("http://", "https://"))]
        return address(url) in map(address, [*users_links, *found])

    def tell(self, result: Result, *, external: bool) -> str:
        """Formats a tool's result for the agent."""
        text = result["text"]
        if built_in_name(result) in FINDERS:
            found = json.loads(text)
            found = found if isinstance(found, dict) else {"passages": found, "note": ""}
            passages = list(dict.fromkeys(Passage(**fields) for fields in found["passages"]))
            most = len(passages) if result["tool"] == "search_knowledge" else self.count  # whose tables stay whole
            told = self._show(passages) if result["tool"] in IN_ORDER else self._tell_found(passages, most)
            return "\n".join(filter(None, [told, found["note"]]))
        if not (external and self.cites and text):
            return text
        passage = Passage(_origin(result), None, text)
        return as_data(f"[{self.citation_map.label(passage)}] {result['tool']}\n{text}")

    def _show(self, passages: Sequence[Passage]) -> str:
        self.shown.update(passages)
        return show(passages, self.citation_map)

    def _tell_found(self, found: list[Passage], most: int) -> str:
        """Formats the passages not shown before. Of many, it keeps those that share most words with the step."""
        seen = "".join(f"[{self.citation_map.label(passage)}]" for passage in found if passage in self.shown)
        fresh, wanted = [passage for passage in found if passage not in self.shown], set(terms(self.wanted))
        best = sorted(fresh, key=lambda passage: -len(wanted.intersection(terms(passage.text))))[:most]
        parts = [
            self._show([passage for passage in fresh if passage in best]),
            seen and f"Found again, and shown above: {seen}",
            f"{len(fresh) - len(best)} more passages; the same call gives the next." if len(fresh) > len(best) else "",
        ]
        return "\n".join(part for part in parts if part) or "Nothing was found."


def evidence_of(input: AgentInput, citation_map: CitationMap) -> Evidence:
    said = [*input.inputs, *input.conversation]
    earlier = [
        citation_map.adopt(one["text"], one["citations"]) for one in said if one["by"] != USER and not one["doubted"]
    ]
    # What a search found supports only the sentences that cite it.
    returned = [
        result for result in input.journal.results if built_in_name(result) not in FINDERS and not result["failed"]
    ]
    demands = demands_in(input.journal)
    asked = [*input.users_words, *demands]
    given = [*asked, *input.memories, input.guidance, input.instructions, input.role.prompt]
    given += [result["text"] for result in returned if built_in_name(result) != CALCULATOR]
    sums = [
        (str(one["arguments"].get("expression")), one["text"]) for one in returned if built_in_name(one) == CALCULATOR
    ]
    # What an earlier text took from a passage must still be in that passage.
    uncited = [text for text in earlier if not labels_in(text, like(citation_map.passages))]
    results, guessed = supported_results(
        sums, [*(passage.text for passage in citation_map.passages.values()), *given, *uncited]
    )
    changes = [one["arguments"] for one in returned if one.get("effect", "reads") != "reads"]
    written = [json.dumps(one, ensure_ascii=False).replace("\\n", " ").replace("\\t", " ") for one in changes]
    return Evidence(
        citation_map.passages,
        [*given, *results],
        earlier,
        guessed=guessed,
        asked=asked,
        written=written,
        demands=demands,
    )


async def check_citations(reply: str, input: AgentInput, citation_map: CitationMap) -> Check:
    return await asyncio.to_thread(citations, reply, evidence_of(input, citation_map))


def with_citations(done: AgentOutput, input: AgentInput, citation_map: CitationMap) -> AgentOutput:
    """Removes invented labels and links, and lists the passages that are cited or that support a claim."""
    text, claims, is_label = done.text, done.claims, like(citation_map.passages)
    if any(check["name"] == NAME for check in failures(done.checks)):
        evidence = evidence_of(input, citation_map)
        text = without_inventions(text, evidence)
        claims = [{**claim, "text": without_inventions(claim["text"], evidence).strip()} for claim in claims]
    claims = [{**one, "labels": [n for n in one["labels"] if n in citation_map.passages]} for one in claims]
    used = {*labels_in(text, is_label), *(n for claim in claims for n in claim["labels"])}
    has_gaps = input.feeds_writer and not all(claim["labels"] for claim in claims)
    uncited = citation_map.citations(sorted(citation_map.passages.keys() - used)[:MOST_UNCITED] if has_gaps else [])
    return AgentOutput(text, done.checks, citation_map.citations(used), claims, uncited)


async def check_totals(done: AgentOutput, tracker: SourceTracker, context: AgentContext) -> list[Check]:
    """Fails a total of only the rows that a search found, which the calculator's result alone would confirm."""
    sums = [result["arguments"] for result in tracker.input.journal.results if built_in_name(result) == CALCULATOR]
    if not any("+" in str(arguments) for arguments in sums):
        return []
    seen, tables = {*tracker.citation_map.passages.values()}, {cited["source"] for cited in done.citations}
    for document in (await context.inventory()).documents:
        if (
            document.source in tables
            and is_table(document.source)
            and {*await asyncio.to_thread(document.passages)} - seen
        ):
            return [failed("coverage", f"Only some rows of {document.name} were read, so a total may be wrong.")]
    return []
