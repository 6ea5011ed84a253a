"""Which lines of an edited text came from which lines of the original."""

from collections import Counter
from collections.abc import Iterator, Sequence

from knowledge.manuscripts.changes import changes

Group = tuple[range, range]

# Two lines are related when this much of the shorter one stands in the other.
RELATED = 0.5


def align(old: Sequence[str], new: Sequence[str]) -> Iterator[Group]:
    """Ranges that cover both in order: one line to one, or more to fewer where lines were merged, split or dropped."""
    i = j = 0
    for olds, news in [*_related(old, new), (range(len(old), len(old)), range(len(new), len(new)))]:
        if olds.start - i == news.start - j:  # rewritten beyond recognition, but in place
            yield from ((range(i + n, i + n + 1), range(j + n, j + n + 1)) for n in range(olds.start - i))
        else:
            yield range(i, olds.start), range(j, news.start)
        if olds:
            yield olds, news
        i, j = olds.stop, news.stop


def _related(old: Sequence[str], new: Sequence[str]) -> list[Group]:
    shared, i, j = Counter[tuple[int, int]](), 0, 0
    for kind, text in changes("\n".join(old), "\n".join(new)):
        for n, part in enumerate(text.split("\n") if kind == "same" else []):
            shared[i + n, j + n] += _letters(part)
        i, j = i + text.count("\n") * (kind != "added"), j + text.count("\n") * (kind != "removed")
    pairs = [(i, j) for (i, j), n in shared.items() if n and n >= RELATED * min(_letters(old[i]), _letters(new[j]))]
    # A line that is unchanged has taken nothing from its neighbours, whatever words they have in common.
    kept_old, kept_new = ({pair[side] for pair in pairs if old[pair[0]] == new[pair[1]]} for side in (0, 1))
    groups: list[Group] = []
    for i, j in pairs:
        joins = bool(groups) and (i in groups[-1][0] or j in groups[-1][1])
        if joins and i not in kept_old and j not in kept_new:
            groups[-1] = range(groups[-1][0].start, i + 1), range(groups[-1][1].start, j + 1)
        elif not joins and (old[i] == new[j] or (i not in kept_old and j not in kept_new)):
            groups.append((range(i, i + 1), range(j, j + 1)))
    return groups


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
