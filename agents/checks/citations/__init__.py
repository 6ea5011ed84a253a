"""The `citations` check: a text cites only what was retrieved, and its numbers and quotations appear there."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property, partial

from agents.checks import Check, failed, passed, skipped
from agents.checks.citations.backing import ROUNDED, WORKED_OUT, Part, Source, Use, figures_backed, told
from agents.checks.support import Claim as Verified
from agents.checks.text.claims import (
    Claim,
    address,
    claims_in,
    is_quoted_from,
    is_translated,
    letters_of,
    links_in,
    without_links,
)
from agents.checks.text.numbers import Figure
from agents.evidence.labels import IsLabel, find_labels, labels_in, like, relabel, restyled, stands_alone
from agents.language import is_chinese
from knowledge.passages import Passage

NAME = "citations"
# Each that is left out costs another reply.
FAULTS_SHOWN = 20
RUN_ON = re.compile(r"[\u3400-\u9fff]+$")
# The passages of a sentence with more labels are read as one text.
MOST_PARTS = 20

# In English and in Chinese.
MESSAGES = {
    "label": ("No passage has the label {what}", "没有编号为 {what} 的资料"),
    "link": ("The link {what} is in no source", "资料中没有链接 {what}"),
    "number": ("The number {what} is not in {labels}", "{labels} 中没有数字 {what}"),
    "uncited number": ("The number {what} is in no source", "资料中没有数字 {what}"),
    "words": ('The words "{what}" are not in {labels}', "{labels} 中没有“{what}”这段话"),
    "guessed": (
        "The calculator was given {what}, which no source states, so its result backs nothing",
        "计算所用的 {what} 不见于资料，其结果不能作为依据",
    ),
}


@dataclass(frozen=True)
class Fault:
    kind: str
    what: str
    labels: tuple[int, ...] = ()
    # A search for the passages that do hold it. That is slow, so only faults shown get it.
    search: Callable[[], list[int]] = field(default=list, compare=False)

    def message(self, *, chinese: bool) -> str:
        start = MESSAGES[self.kind][chinese].format(what=self.what, labels=_written(self.labels))
        holders = _written(self.search())
        if chinese:
            return f"{start}，它出自 {holders}。" if holders else f"{start}。"
        return f"{start}, but in {holders}." if holders else f"{start}."


@dataclass(frozen=True)
class Evidence:
    passages: Mapping[int, Passage]
    # The user's words and what tools returned.
    given: Sequence[str] = ()
    # Other steps' outputs and earlier results, labelled as in `passages`. They confirm nothing.
    earlier: Sequence[str] = ()
    today: date = field(default_factory=date.today)
    # Numbers in no source that the calculator was given. What it made of them is left out of `given`.
    guessed: Sequence[str] = ()
    # Those of `given` that are the user's messages, or `demands`. A figure in them is no invention, and no proof.
    asked: Sequence[str] = ()
    # What the agent's own tool calls wrote, such as a file's content. Like `earlier`, it confirms nothing.
    written: Sequence[str] = ()
    # Those of `asked` that a program's own checks said.
    demands: Sequence[str] = ()
    _part: Callable[[str], Part] = field(default_factory=lambda: cache(Part), init=False, repr=False, compare=False)
    _letters: Callable[[str], str] = field(
        default_factory=lambda: cache(letters_of), init=False, repr=False, compare=False
    )
    _sources: dict[tuple[int, ...], Source] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def is_label(self) -> IsLabel:
        return like(self.passages)

    def source_of(self, claim: Claim) -> Source:
        """Returns the evidence that a sentence may draw on. A sentence with no label may draw on everything."""
        if (labels := tuple(claim.labels)) not in self._sources:
            known = [n for n in labels or self.passages if n in self.passages]
            self._sources[labels] = Source([*self._parts([_whole(self.passages[n]) for n in known]), self._given])
        return self._sources[labels]

    def cited_text(self, labels: Sequence[int]) -> str:
        return "\n\n".join(self.passages[n].text for n in labels if n in self.passages)

    def quotes(self, words: str, labels: Sequence[int]) -> bool:
        own = "".join(self._letters(_whole(self.passages[n])) for n in labels if n in self.passages)
        return is_quoted_from(words, own) or is_quoted_from(words, "".join([own, *map(self._letters, self.given)]))

    def was_said(self, use: Use) -> bool:
        """Whether an uncited figure repeats an uncited earlier one, such as a program's result in an earlier turn.

        That is no fault, and no proof either.
        """
        return not use.claim.labels and self._said.gives(use)

    def told(self, question: str) -> list[str]:
        """Returns `given` without the user's messages."""
        return [text for text in self.given if text != question and text not in self.asked]

    def rests_on_question(self, uses: Sequence[Use], quote: str, question: str) -> bool:
        """Whether a sentence has a figure that only the user gave, and none from the quotation or a tool beside it."""
        asked = Source([self._part("\n\n".join([*self.asked, question]))])
        if not (echoed := [*filter(asked.gives, uses)]):
            return False
        told, labels = self._part("\n\n".join(self.told(question))), echoed[0].claim.labels or self.passages
        sources = Source([*self._parts([_whole(self.passages[n]) for n in labels if n in self.passages]), told])
        quoted = Source([Part(quote), told])
        return not all(map(sources.gives, echoed)) and not any(use.readings and quoted.gives(use) for use in uses)

    def quoting(self, words: str) -> list[int]:
        return [n for n, passage in self.passages.items() if is_quoted_from(words, self._letters(passage.text))]

    def stating(self, figure: Figure) -> list[int]:
        return [n for n, passage in self.passages.items() if figure in self._part(passage.text).stated]

    def restyled(self, text: str) -> str:
        """Returns the text with its labels written as [1]. With nothing to cite, [Source 1] is left as it is."""
        return restyled(text, self.is_label) if self.passages else text

    def invented_labels(self, text: str) -> list[int]:
        # With nothing to cite, [1, 5] and arr[1] are what they look like.
        found = find_labels(self.restyled(text), self.is_label)
        used = [n for label, numbers in found if self.passages or stands_alone(label) for n in numbers]
        return [n for n in dict.fromkeys(used) if n not in self.passages and n not in self._users_labels]

    def invented_links(self, text: str) -> list[str]:
        return [url for url in links_in(text) if not self._links & {address(url), address(RUN_ON.sub("", url))}]

    @cached_property
    def _links(self) -> set[str]:
        sources = [part for passage in self.passages.values() for part in (passage.source, passage.text)]
        # Without code marks, since a link in a source's code was retrieved all the same.
        return {
            address(url) for part in [*sources, *self.given, *self.earlier] for url in links_in(part.replace("`", " "))
        }

    @cached_property
    def _users_labels(self) -> set[int]:
        return {n for words in self.given for n in labels_in(words)}

    @cached_property
    def _given(self) -> Part:
        return Part("\n\n".join(self.given))

    @cached_property
    def _said(self) -> Source:
        uncited = [text for text in self.earlier if not labels_in(text, self.is_label)]
        return Source([Part("\n\n".join([*uncited, *self.written]))])

    def _parts(self, texts: Sequence[str]) -> list[Part]:
        distinct = [*dict.fromkeys(texts)]
        return [*map(self._part, distinct if len(distinct) <= MOST_PARTS else ["\n\n".join(distinct)])]


def citations(
    text: str, evidence: Evidence, claims: Sequence[Verified] | None = None, *, chinese: bool | None = None
) -> Check:
    """Checks labels, links, figures and quotations. A figure in a `supported` one of the `claims` is no fault.

    Nor is a figure or quotation in one that the verifier left `unconfirmed`, which is not counted as matched either.
    The detail is in the text's language, unless `chinese` says otherwise.
    """
    chinese = is_chinese(text) if chinese is None else chinese
    if not evidence.passages and not evidence.invented_labels(text):
        return skipped(
            NAME, "没有资料，未作核对。" if chinese else "There were no sources, so nothing in the text was checked."
        )
    cited = {n for n in labels_in(evidence.restyled(text), evidence.is_label) if n in evidence.passages}
    sentences = [
        one for one in claims_in(text, evidence.is_label) if not one.labels or not cited.isdisjoint(one.labels)
    ]
    verdict_of = _verdicts(text, claims or ())

    def is_excused(sentence: Claim) -> bool:
        one = verdict_of(sentence)
        return bool(one and (one["verdict"], one["by"]) == ("unconfirmed", "model"))

    def is_verified(use: Use) -> bool:
        if not (one := verdict_of(use.claim)):
            return False
        # Where code found a sentence wrong, it named each wrong figure. A formula may have given the others.
        is_named = use.figure.written in one["reason"]
        return one["verdict"] == "supported" or (
            (one["verdict"], one["by"]) == ("unsupported", "code") and not is_named
        )

    uses = figures_backed(sentences, evidence.source_of, evidence.today, is_verified)
    uses = [use for use in uses if use.backing or not is_excused(use.claim)]
    sentences = [one for one in sentences if not is_excused(one)]
    unbacked = [*figure_faults(uses, evidence)]
    faults = [*reference_faults(text, evidence), *unbacked]
    faults += [Fault("guessed", ", ".join(evidence.guessed))] if unbacked and evidence.guessed else []
    faults += [fault for one in sentences for fault in quotation_faults(one, evidence)]
    if faults:
        return failed(NAME, describe(faults, chinese=chinese))
    # Figures that a program worked out need no label.
    if not cited and not (uses and any(passage.place for passage in evidence.passages.values())):
        return skipped(NAME, "文中没有引用资料。" if chinese else "The text cites no passage.")
    quotations = sum(len(_quotations(one, evidence)) for one in sentences)
    backed = [use for use in uses if use.backing]
    return passed(NAME, _matched(len(cited), backed, quotations, len(links_in(text)), chinese=chinese))


def reference_faults(text: str, evidence: Evidence) -> Iterator[Fault]:
    yield from (Fault("label", f"[{n}]") for n in evidence.invented_labels(text))
    yield from (Fault("link", url) for url in evidence.invented_links(text))


def figure_faults(uses: Iterable[Use], evidence: Evidence) -> Iterator[Fault]:
    for use in uses:
        if use.backing or evidence.was_said(use):
            continue
        if labels := tuple(use.claim.labels):
            yield Fault("number", use.figure.written, labels, partial(evidence.stating, use.figure))
        else:
            yield Fault("uncited number", use.figure.written)


def quotation_faults(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    for words in _quotations(claim, evidence):
        if not evidence.quotes(words, claim.labels):
            yield Fault("words", words, tuple(claim.labels), partial(evidence.quoting, words))


def describe(faults: Iterable[Fault], *, chinese: bool) -> str:
    distinct = [*dict.fromkeys(faults)]
    shown = [fault.message(chinese=chinese) for fault in distinct[:FAULTS_SHOWN]]
    if more := len(distinct) - len(shown):
        shown.append(f"另有 {more} 处。" if chinese else f"And {more} more.")
    return ("" if chinese else " ").join(shown)


def without_inventions(text: str, evidence: Evidence) -> str:
    """Removes invented citations from a text.

    A list such as [1, 5] stays, since it may be an interval; the failed check still names it.
    """
    text = evidence.restyled(text)
    invented, text = {*evidence.invented_labels(text)}, without_links(text, evidence.invented_links(text))
    return relabel(text, lambda n: None if n in invented else n, evidence.is_label, lists=False)


def _quotations(claim: Claim, evidence: Evidence) -> list[str]:
    """Returns those that can be looked for."""
    cited = evidence.cited_text(claim.labels) if claim.quotations else ""
    return [words for words in claim.quotations if cited and not is_translated(words, cited)]


def _verdicts(text: str, claims: Sequence[Verified]) -> Callable[[Claim], Verified | None]:
    """Makes a function that finds the claim which a sentence is in."""
    starts, ends, found, position = list[int](), list[int](), list[Verified](), 0
    for claim in claims:
        if (start := text.find(claim["text"], position)) >= 0:
            position = start + len(claim["text"])
            starts.append(start)
            ends.append(position)
            found.append(claim)

    def verdict_of(sentence: Claim) -> Verified | None:
        at = bisect_right(ends, sentence.start)
        return found[at] if at < len(starts) and starts[at] < sentence.end else None

    return verdict_of


def _matched(labels: int, uses: Sequence[Use], quotations: int, links: int, *, chinese: bool) -> str:
    counts = (labels, len(uses), quotations, links)
    if chinese:
        rounded, worked = (sum(use.backing == kind for use in uses) for kind in (ROUNDED, WORKED_OUT))
        weaker = f"（{rounded} 个为约数，{worked} 个由计算得出）" if rounded or worked else ""
        kinds = ("处引用", f"个数字{weaker}", "段引文", "个链接")
        return f"已与资料核对：{'、'.join(f'{n} {kind}' for n, kind in zip(counts, kinds, strict=True) if n)}。"
    found = ", ".join(
        f"{n} {kind}{'s' * (n > 1)}{told(uses) * (kind == 'number')}"
        for n, kind in zip(counts, ("label", "number", "quotation", "link"), strict=True)
        if n
    )
    return f"Matched to the sources: {found}."


def _written(labels: Iterable[int]) -> str:
    return "".join(f"[{n}]" for n in labels)


def _whole(passage: Passage) -> str:
    return f"{passage.short_name}\n\n{passage.page or ''}\n\n{passage.text}"
