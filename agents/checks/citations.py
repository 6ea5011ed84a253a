"""Does a text cite only what was retrieved, and do its numbers and quotations stand there?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from agents.checks import Check, failed, passed, skipped
from agents.checks.backing import Source, Use, figures_backed, told
from agents.checks.claims import Claim, address, claims_in, is_quoted_from, is_translated, links_in, without_links
from agents.checks.numbers import Stated
from agents.labels import find_labels, labels_in, relabel, stands_alone
from knowledge.passages import Passage

NAME = "citations"
# Each that is left out costs another reply.
FAULTS_SHOWN = 20
RUN_ON = re.compile(r"[\u3400-\u9fff]+$")


@dataclass(frozen=True)
class Evidence:
    passages: Mapping[int, Passage]
    # The user's words and what tools returned.
    given: Sequence[str] = ()
    # Other steps' outputs and earlier results, labelled as in `passages`.
    earlier: Sequence[str] = ()
    today: date = field(default_factory=date.today)
    # Numbers in no source that the calculator was given. What it made of them is left out of `given`.
    guessed: Sequence[str] = ()
    _sources: dict[tuple[int, ...], Source] = field(default_factory=dict, init=False, repr=False, compare=False)

    def source_of(self, claim: Claim) -> Source:
        """A sentence with no label may draw on everything."""
        if (labels := tuple(claim.labels)) not in self._sources:
            self._sources[labels] = Source(self.for_labels(labels or list(self.passages)), self.cited_text(labels))
        return self._sources[labels]

    def cited_text(self, labels: Sequence[int]) -> str:
        return "\n\n".join(self.passages[n].text for n in labels if n in self.passages)

    def for_labels(self, labels: Sequence[int]) -> str:
        """All that a sentence with these labels may draw on. An earlier cited sentence backs its own labels only."""
        earlier = [claim.text for claim in self._earlier_claims if not claim.labels or {*claim.labels} & {*labels}]
        return "\n\n".join([*(_whole(self.passages[n]) for n in labels if n in self.passages), *self.given, *earlier])

    def invented_labels(self, text: str) -> list[int]:
        users_own = {n for words in self.given for n in labels_in(words)}
        # With nothing to cite, [1, 5] and arr[1] are what they look like.
        used = labels_in(text) if self.passages else [n for label, (n, *_) in find_labels(text) if stands_alone(label)]
        return [n for n in dict.fromkeys(used) if n not in self.passages and n not in users_own]

    def invented_links(self, text: str) -> list[str]:
        sources = [part for passage in self.passages.values() for part in (passage.source, passage.text)]
        # Without code marks, since a link in a source's code was retrieved all the same.
        known = {
            address(url) for part in [*sources, *self.given, *self.earlier] for url in links_in(part.replace("`", " "))
        }
        return [url for url in links_in(text) if not known & {address(url), address(RUN_ON.sub("", url))}]

    @cached_property
    def _earlier_claims(self) -> list[Claim]:
        return [claim for text in self.earlier for claim in claims_in(text)]


def citations(text: str, evidence: Evidence) -> Check:
    invented_labels = evidence.invented_labels(text)
    cited = [n for n in labels_in(text) if n in evidence.passages]
    if not evidence.passages and not invented_labels:
        return skipped(NAME, "There were no sources, so nothing in the text was checked.")
    faults = [f"No passage has the label [{n}]." for n in invented_labels]
    faults += [f"The link {url} is in no source." for url in evidence.invented_links(text)]
    # Figures that a program worked out must be passed on rightly, cited or not.
    if not cited and not faults and not any(passage.place for passage in evidence.passages.values()):
        return skipped(NAME, "The text cites no passage, so its claims were not checked.")
    claims = [claim for claim in claims_in(text) if not claim.labels or {*claim.labels} & {*cited}]
    uses = figures_backed(claims, evidence.source_of, evidence.today)
    faults += _unbacked([use for use in uses if not use.backing], evidence)
    quotations = [
        (words, claim)
        for claim in claims
        for words in claim.quotations
        if claim.labels and not is_translated(words, evidence.cited_text(claim.labels))
    ]
    faults += [fault for words, claim in quotations if (fault := _misquoted(words, claim, evidence))]
    if faults := list(dict.fromkeys(faults)):
        more = [f"And {len(faults) - FAULTS_SHOWN} more."] * (len(faults) > FAULTS_SHOWN)
        return failed(NAME, " ".join([*faults[:FAULTS_SHOWN], *more]))
    counts = {"label": len(cited), "number": len(uses), "quotation": len(quotations), "link": len(links_in(text))}
    found = ", ".join(
        f"{count} {kind}{'s' * (count > 1)}{told(uses) * (kind == 'number')}" for kind, count in counts.items() if count
    )
    if not found:
        return skipped(NAME, "The text cites no passage and holds no figure, so its claims were not checked.")
    return passed(NAME, f"Matched to the sources: {found}. Other wording is not checked.")


def without_inventions(text: str, evidence: Evidence) -> str:
    """A list such as [1, 5] stays, since it may be an interval; the failed check still names it."""
    invented = evidence.invented_labels(text)
    return relabel(
        without_links(text, evidence.invented_links(text)), lambda n: None if n in invented else n, lists=False
    )


def _unbacked(uses: Sequence[Use], evidence: Evidence) -> Iterator[str]:
    stated = {n: Stated(passage.text) for n, passage in evidence.passages.items()} if uses else {}
    for use in uses:
        holders = [n for n in stated if use.figure in stated[n]]
        where = f"not in {_written(use.claim.labels)}{_elsewhere(holders)}" if use.claim.labels else "in no source"
        yield f"The number {use.figure.written} is {where}."
    if uses and evidence.guessed:
        yield (
            f"The calculator was given {', '.join(evidence.guessed)}, which no source states, so its "
            "result backs nothing. Calculate from the sources' own figures."
        )


def _misquoted(quotation: str, claim: Claim, evidence: Evidence) -> str:
    if is_quoted_from(quotation, evidence.source_of(claim).text):
        return ""
    holders = [n for n, passage in evidence.passages.items() if is_quoted_from(quotation, passage.text)]
    return f'The words "{quotation}" are not in {_written(claim.labels)}{_elsewhere(holders)}.'


def _elsewhere(holders: list[int]) -> str:
    return f", but in {_written(holders)}" if holders else ""


def _written(labels: list[int]) -> str:
    return "".join(f"[{n}]" for n in labels)


def _whole(passage: Passage) -> str:
    return f"{passage.short_name}\n\n{passage.page or ''}\n\n{passage.text}"
