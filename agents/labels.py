"""Citation labels such as [2]: finding them in text, and keeping track of what each stands for."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NotRequired

from typing_extensions import TypedDict

from knowledge.passages import Passage

CODE = r"(?P<fence>```+|~~~+)[\s\S]*?(?:(?P=fence)|\Z)|(?P<ticks>`+)[^`\n]+(?P=ticks)"
FORMULA = r"\$\$[\s\S]+?\$\$|\\\((?:(?!\\\().)+?\\\)|\\\[(?:(?!\\\[)[\s\S])+?\\\]"
# Indexing outside code marks, as in a[1] or row_sums[2]. Not "vitamin C[1]" or "Node.js[1]".
INDEXING = r"(?<![A-Za-z0-9_.'’])(?:[a-z]|[A-Za-z][A-Za-z0-9]*_[A-Za-z0-9_]+)(?:\[\d+\])+"
NUMBER = r"[1-9]\d{0,2}"
LABEL = rf"(?P<space>[ \t]?)[\[【［]\^?(?P<numbers>{NUMBER}(?: ?[,，、;\-–] ?{NUMBER})*)[\]】］](?!\((?:https?:|[#/.]))"
SCANNER = re.compile(f"{CODE}|{FORMULA}|{INDEXING}|{LABEL}")


class Citation(TypedDict):
    n: int
    source: str
    page: int | None
    text: str
    # Such as the sheet and rows that a figure was computed from.
    place: NotRequired[str]


def _numbers(match: re.Match[str]) -> list[int]:
    spans = re.findall(r"(\d+)(?: ?[-–] ?(\d+))?", match["numbers"] or "")
    return [n for first, last in spans for n in range(int(first), max(int(first), int(last or 0)) + 1)]


def find_labels(text: str) -> Iterator[tuple[re.Match[str], list[int]]]:
    return ((match, _numbers(match)) for match in SCANNER.finditer(text) if match["numbers"])


def stands_alone(label: re.Match[str]) -> bool:
    """One number, and not attached to a Latin word."""
    before = label.string[label.start() - 1 : label.start()]
    return label["numbers"].isdigit() and (bool(label["space"]) or not (before.isascii() and before.isalnum()))


def labels_in(text: str) -> list[int]:
    return list(dict.fromkeys(n for _, numbers in find_labels(text) for n in numbers))


def relabel(text: str, change: Callable[[int], int | None], *, lists: bool = True) -> str:
    """None takes a label out. One that does not change is left exactly as it was written."""

    def rewrite(match: re.Match[str]) -> str:
        old = _numbers(match)
        new = [changed for n in old if (changed := change(n)) is not None]
        if new == old or (len(old) > 1 and not lists):
            return match[0]
        return match["space"] + "".join(f"[{n}]" for n in new) if new else ""

    return SCANNER.sub(rewrite, text)


def without_labels(text: str, citations: Iterable[Citation]) -> str:
    ours = {citation["n"] for citation in citations}
    return relabel(text, lambda n: None if n in ours else n)


class Ledger:
    """One reader's labels. Each step has its own, and so has the result; text is relabelled as it moves."""

    def __init__(self, reserved: Iterable[int] = ()) -> None:
        self.passages: dict[int, Passage] = {}
        self._labels: dict[Passage, int] = {}
        self._taken = set(reserved)

    def label(self, passage: Passage, wish: int | None = None) -> int:
        if passage not in self._labels:
            n = wish if wish and wish not in self._taken else max(self._taken, default=0) + 1
            self._taken.add(n)
            self.passages[n], self._labels[passage] = passage, n
        return self._labels[passage]

    def adopt(self, text: str, citations: Iterable[Citation]) -> str:
        """Takes in a text that was labelled elsewhere. Its labels stay as they are unless they are taken."""
        theirs = {cited["n"]: _passage(cited) for cited in citations}
        free_first = sorted(theirs, key=lambda n: n in self._taken)
        moved = {n: self.label(theirs[n], wish=n) for n in free_first}
        return relabel(text, lambda n: moved.get(n, n))

    def labels_of(self, citations: Iterable[Citation]) -> list[int]:
        return [self.label(_passage(cited)) for cited in citations]

    def citations(self, labels: Iterable[int]) -> list[Citation]:
        known = sorted((n, self.passages[n]) for n in set(labels) if n in self.passages)
        return [_citation(n, passage) for n, passage in known]


def _citation(n: int, passage: Passage) -> Citation:
    citation = Citation(n=n, source=passage.source, page=passage.page, text=passage.text)
    return citation | {"place": passage.place} if passage.place else citation


def _passage(citation: Citation) -> Passage:
    return Passage(citation["source"], citation["page"], citation["text"], citation.get("place", ""))
