"""Numbers and labels that all survive an edit, but in each other's places."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

TERM = re.compile(r"[a-z]+|(?=([\u3400-\u9fff]{2}))")
LETTER = re.compile(r"[^\W\d_]")
LEAD_IN = 4
# The share of their terms that two wordings of one sentence have in common.
ALIKE = 0.3


@dataclass(frozen=True)
class Placed:
    identity: Hashable
    written: str
    # Its sentence with every number blanked out, and its place there. A label has only the words that it backs.
    sentence: str
    position: int | None = None


def terms(text: str) -> set[str]:
    """Latin words, and pairs of Chinese characters."""
    return {match[1] or match[0] for match in TERM.finditer(text.lower())}


def likeness(one: str, other: str) -> float:
    ours, theirs = terms(one), terms(other)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def swapped(before: list[Placed], after: list[Placed]) -> Iterator[tuple[str, str]]:
    """Only pairs that each text has once, and that changed places while the words around them did not."""
    counts = [Counter(item.identity for item in items) for items in (before, after)]
    old, new = ([item for item in items if all(n[item.identity] == 1 for n in counts)] for items in (before, after))
    rank = {item.identity: n for n, item in enumerate(old)}
    for first, item in enumerate(new):
        second = rank[item.identity]
        is_exchange = first < second and rank[new[second].identity] == first
        if is_exchange and _words_stayed(old[first], old[second], new[first], new[second]):
            yield old[first].written, old[second].written


def _words_stayed(first: Placed, second: Placed, new_first: Placed, new_second: Placed) -> bool:
    if first.sentence == second.sentence:
        frame = _frame(first, second)
        return bool(frame) and new_first.sentence == new_second.sentence and frame == _frame(new_first, new_second)
    stayed = likeness(new_first.sentence, first.sentence), likeness(new_second.sentence, second.sentence)
    moved = likeness(new_first.sentence, second.sentence), likeness(new_second.sentence, first.sentence)
    return stayed[0] > moved[0] and stayed[1] > moved[1] and max(stayed) > ALIKE


def _frame(first: Placed, second: Placed) -> str:
    """The words that lead up to two numbers and part them. Nothing where none part them, as in a date."""
    if first.position is None or not LETTER.search(between := first.sentence[first.position : second.position]):
        return ""
    lead = first.sentence[: first.position].rstrip()[-LEAD_IN:].lower()
    if lead.endswith(("from", "从", "由")) and between.rstrip().endswith((" to", "到", "至")):
        return "from to"
    return " ".join(f"{lead} {between}".lower().split())
