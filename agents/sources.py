"""Turns what tools find into labelled passages, so that all of it is cited and checked in the same way."""

import asyncio
import json
import re
from collections.abc import Sequence

from langchain_core.messages import ToolCall

from agents.brief import Brief
from agents.checks.claims import address, links_in
from agents.labels import Ledger, labels_in
from agents.models.profiles import Profile
from agents.prompt import as_data
from knowledge.keywords import terms
from knowledge.passages import Hit, Passage
from knowledge.retriever import Retriever
from knowledge.sheets import is_table

PASSAGES = 8
PASSAGES_FOR_A_SMALL_MODEL = 4
# A small model is misled by passages that score below this share of the best, and is slow to read them.
NEARLY_BEST = 0.6
ARGUMENT_CHARACTERS = 120
# As Playwright's server reports it.
BROWSER_PAGE = re.compile(r"^- Page URL: (https?://\S+)$", re.MULTILINE)
# These bound their own results, of which all is shown.
IN_ORDER = ("read_document", "compare_documents")
# Tools that return passages, as JSON.
FINDERS = ("search_knowledge", "web_search", "fetch_url", "search_conversations", *IN_ORDER)


def show(passages: Sequence[Passage], ledger: Ledger) -> str:
    shown = []
    for passage in passages:
        place = passage.short_name + (f", page {passage.page}" if passage.page else "")
        place += f", {passage.place}" if passage.place else ""
        shown.append(as_data(f"[{ledger.label(passage)}] {place}\n{passage.text}"))
    return "\n".join(["Passages:", *shown]) if shown else ""


def _nearly_best(hits: list[Hit]) -> list[Hit]:
    """The second always stays, since a passage in another language scores low however well it answers."""
    return hits[:2] + [hit for hit in hits[2:] if hit.score >= NEARLY_BEST * hits[0].score]


def _origin(call: ToolCall, text: str) -> str:
    """The tool's name stays in front of a browser's page, so that the address is not taken for one that was found."""
    if pages := BROWSER_PAGE.findall(text):
        return f"{call['name']} {pages[-1]}"
    arguments = json.dumps(call["args"], ensure_ascii=False)
    arguments = arguments if len(arguments) <= ARGUMENT_CHARACTERS else arguments[:ARGUMENT_CHARACTERS] + "…"
    return f"{call['name']} {arguments}" if call["args"] else call["name"]


class Labeller:
    """One step's passages. For a role that does not cite, what the user's servers return stays as it is."""

    def __init__(self, brief: Brief, profile: Profile, *, cites: bool = False) -> None:
        self.brief, self.cites, self.ledger = brief, cites, Ledger()
        self.small = profile.small
        self.count = PASSAGES_FOR_A_SMALL_MODEL if profile.small else PASSAGES
        self.wanted = f"{brief.step} {brief.request}"
        self.shown: set[Passage] = set()
        # A request that names a label means the passage that the last result gave it to.
        if labels_in(brief.request):
            self.ledger.adopt(
                "", next((said["citations"] for said in reversed(brief.conversation) if said["citations"]), [])
            )

    async def first_passages(self, retriever: Retriever) -> str:
        async def search() -> list[dict[str, object]]:
            # The step says what is wanted, and the request has the details that a plan may lose.
            queries = filter(None, dict.fromkeys([self.brief.step, self.brief.request]))
            found = [await asyncio.to_thread(retriever.search, query, self.count) for query in queries]
            hits = [hit for one in found for hit in (_nearly_best(one) if self.small else one)]
            best = dict.fromkeys(hit.passage for hit in sorted(hits, key=lambda hit: -hit.score))
            return [*map(vars, best)][: self.count]

        named = [self.ledger.passages[n] for n in labels_in(self.brief.request) if n in self.ledger.passages]
        # Journalled: the library may change before a resume, and the replies so far cite these.
        found = [Passage(**fields) for fields in await self.brief.journal.once("passages", search)]  # type: ignore[arg-type]
        warning = "\nOnly some rows of a table are shown: take no total from them." * any(
            is_table(p.source) for p in found
        )
        return self._show(list(dict.fromkeys([*named, *found]))) + warning

    def is_known(self, url: str) -> bool:
        users_links = [link for words in self.brief.users_words for link in links_in(words)]
        sources = [passage.source for passage in self.ledger.passages.values()]
        found = [source for source in sources if source.lower().startswith(("http://", "https://"))]
        return address(url) in map(address, [*users_links, *found])

    def tell(self, call: ToolCall, text: str, *, from_server: bool) -> str:
        """A tool's result as the agent is shown it."""
        if call["name"] in FINDERS:
            found = json.loads(text)
            found = found if isinstance(found, dict) else {"passages": found, "note": ""}
            passages = list(dict.fromkeys(Passage(**fields) for fields in found["passages"]))
            told = self._show(passages) if call["name"] in IN_ORDER else self._tell_found(passages)
            return "\n".join(filter(None, [told, found["note"]]))
        if not (from_server and self.cites and text):
            return text
        passage = Passage(_origin(call, text), None, text)
        return as_data(f"[{self.ledger.label(passage)}] {call['name']}\n{text}")

    def _show(self, passages: Sequence[Passage]) -> str:
        self.shown.update(passages)
        return show(passages, self.ledger)

    def _tell_found(self, found: list[Passage]) -> str:
        """A passage is paid for once. Of many, those that share most words with the step come first."""
        seen = "".join(f"[{self.ledger.label(passage)}]" for passage in found if passage in self.shown)
        fresh, wanted = [passage for passage in found if passage not in self.shown], set(terms(self.wanted))
        best = sorted(fresh, key=lambda passage: -len(wanted.intersection(terms(passage.text))))[: self.count]
        parts = [
            self._show([passage for passage in fresh if passage in best]),
            seen and f"Found again, and shown above: {seen}",
            f"{len(fresh) - len(best)} more passages; the same call gives the next." if len(fresh) > len(best) else "",
        ]
        return "\n".join(part for part in parts if part) or "Nothing was found."
