"""Does a text cite only what was retrieved, and do its numbers and quotations stand there?"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from agents.checks import Check, failed, passed, skipped
from agents.checks.claims import Claim, address, claims_in, is_quoted_from, links_in, without_links
from agents.checks.numbers import Figure, Stated, figures_in
from agents.labels import find_labels, labels_in, relabel, stands_alone
from knowledge.passages import Passage

NAME = "citations"
# Outside a cited sentence, a number this small with no unit is usually the writer's own count.
SMALL_COUNT = 12
FAULTS_SHOWN = 8
RUN_ON = re.compile(r"[\u3400-\u9fff]+$")


@dataclass(frozen=True)
class Evidence:
    passages: Mapping[int, Passage]
    # The user's words and what tools returned.
    given: Sequence[str] = ()
    # Other steps' outputs and earlier results, labelled as in `passages`.
    earlier: Sequence[str] = ()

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
    everything = Stated(evidence.for_labels(list(evidence.passages)))
    numbers = quotations = 0
    for claim in claims_in(text):
        figures = [
            figure for figure in figures_in(claim.text) if claim.labels or figure.has_unit or figure.value > SMALL_COUNT
        ]
        if claim.labels and not {*claim.labels} & {*cited}:
            continue
        if claim.labels:
            faults += _faults_in_cited(claim, figures, evidence)
            quotations += len(claim.quotations)
        else:
            faults += [
                f"The number {figure.written} is in no source." for figure in figures if figure not in everything
            ]
        numbers += len(figures)
    if faults:
        return failed(NAME, " ".join(list(dict.fromkeys(faults))[:FAULTS_SHOWN]))
    counts = {"label": len(cited), "number": numbers, "quotation": quotations, "link": len(links_in(text))}
    found = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count)
    if not found:
        return skipped(NAME, "The text cites no passage and holds no figure, so its claims were not checked.")
    return passed(NAME, f"Matched to the sources: {found}. Other wording is not checked.")


def without_inventions(text: str, evidence: Evidence) -> str:
    """A list such as [1, 5] stays, since it may be an interval; the failed check still names it."""
    invented = evidence.invented_labels(text)
    return relabel(
        without_links(text, evidence.invented_links(text)), lambda n: None if n in invented else n, lists=False
    )


def _faults_in_cited(claim: Claim, figures: list[Figure], evidence: Evidence) -> list[str]:
    support = evidence.for_labels(claim.labels)
    stated, where = Stated(support), _written(claim.labels)
    faults = []
    for figure in figures:
        if figure not in stated:
            holders = [n for n, passage in evidence.passages.items() if figure in Stated(passage.text)]
            faults.append(f"The number {figure.written} is not in {where}{_elsewhere(holders)}.")
    for quotation in claim.quotations:
        if not is_quoted_from(quotation, support):
            holders = [n for n, passage in evidence.passages.items() if is_quoted_from(quotation, passage.text)]
            faults.append(f'The words "{quotation}" are not in {where}{_elsewhere(holders)}.')
    return faults


def _elsewhere(holders: list[int]) -> str:
    return f", but in {_written(holders)}" if holders else ""


def _written(labels: list[int]) -> str:
    return "".join(f"[{n}]" for n in labels)


def _whole(passage: Passage) -> str:
    return f"{passage.short_name}\n\n{passage.page or ''}\n\n{passage.text}"
