"""What backs each figure of a text: a source, a rounding of one, or arithmetic that code can repeat."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

from agents.checks.arithmetic import Amount, Pool, amount_of, amounts_of, is_rounded, is_worked_out
from agents.checks.claims import Claim
from agents.checks.numbers import SCALES, TABLE_SCALE, Figure, Stated, figures_in
from agents.checks.spans import DAYS, days_between, is_of_today

STATED, ROUNDED, WORKED_OUT = "stated", "rounded", "worked out"
# Outside a cited sentence, a number this small with no unit is usually the writer's own count.
SMALL_COUNT = 12
# With this many the text has failed, and searching on is slow.
MOST_MISSES = 50
# The share of wrong figures that a search may let through. A reader can see the operands in a sentence.
CHANCE, CHANCE_IN_A_SENTENCE = 0.08, 0.2
TOTAL = re.compile(r"total|\b(?:sum|all|overall|average|mean|net)\b|[合总小共]计|总|平均|全[部年]", re.IGNORECASE)
SHORT_SCALE = re.compile(r"[$€£¥] ?(k|m|bn|'?000)s?\b", re.IGNORECASE)
NEGATIVE = re.compile(r"[-−–(][$€£¥]?$")
BULLET = re.compile(r"\s*[-*+•]\s")


class Source:
    """What a sentence may draw on."""

    def __init__(self, text: str, cited: str = "") -> None:
        self.text, self.stated, self._cited = text, Stated(text), cited

    @cached_property
    def amounts(self) -> list[Amount]:
        return _scaled_amounts(self.text)

    @cached_property
    def cited_amounts(self) -> list[Amount]:
        return _scaled_amounts(self._cited)


@dataclass
class Use:
    """One figure of the text."""

    claim: Claim
    figure: Figure
    # In a table's row.
    column: int | None
    # As it is written, and then in its table's scale.
    readings: list[Amount]
    # "" while nothing backs it.
    backing: str = ""

    @property
    def is_checked(self) -> bool:
        return bool(self.claim.labels or self.figure.has_unit or self.figure.value > SMALL_COUNT)


def figures_backed(claims: Sequence[Claim], source_of: Callable[[Claim], Source], today: date) -> list[Use]:
    text = _Text(claims, today)
    for use in text.uses:
        source = source_of(use.claim)
        if use.figure in source.stated or not use.is_checked or is_of_today(use.figure, use.claim, today):
            use.backing = STATED
        elif any(is_rounded(amount, source.amounts) for amount in use.readings):
            use.backing = ROUNDED
    # One result may rest on another, before it or after. Only what is backed is an operand, so none rests on itself.
    for _ in range(3):
        waiting, missed = [use for use in text.uses if not use.backing], 0
        for use in waiting:
            if missed < MOST_MISSES and text.works_out(use, source_of(use.claim)):
                use.backing = WORKED_OUT
            else:
                missed += 1
        if missed == len(waiting):
            break
    return [use for use in text.uses if use.is_checked]


def told(uses: Sequence[Use]) -> str:
    """For a passed check, since these are weaker evidence than a figure that a source states."""
    counts = {kind: sum(use.backing == kind for use in uses) for kind in (ROUNDED, WORKED_OUT)}
    found = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    return found and f" ({found})"


class _Text:
    def __init__(self, claims: Sequence[Claim], today: date) -> None:
        self.today, self.uses = today, list[Use]()
        self.lines: dict[int, str] = defaultdict(str)
        self.on_line: dict[int, list[Use]] = defaultdict(list)
        self.block = cache(self._block)
        for claim in claims:
            column = self.lines[claim.line].count("|")
            self.lines[claim.line] += f"{claim.text} "
            # A row whose first cell is its number has lost that cell, but not the bar after it.
            is_row = self._is_row(claim.line)
            scale = self._scale(claim.line) if is_row else 1
            for at, cell in enumerate(claim.text.split("|") if is_row else [claim.text], column):
                for figure in figures_in(cell):
                    amount = amount_of(figure)
                    readings = [amount] if amount else []
                    readings += [amount.times(scale)] if amount and scale > 1 and not amount.is_percent else []
                    self.uses.append(Use(claim, figure, at if is_row else None, readings))
                    self.on_line[claim.line].append(self.uses[-1])

    def works_out(self, use: Use, source: Source) -> bool:
        if DAYS.match(use.figure.after) and use.figure.value in days_between(self.lines[use.claim.line], self.today):
            return True
        if not use.readings:
            return False
        if use.readings[0].is_among(sorted(self._totals(use))) or self._is_the_whole(use):
            return True
        # Saying again what was worked out elsewhere in the text.
        results = _amounts([other for other in self.uses if other.backing == WORKED_OUT])
        sentence = _amounts([other for other in self.on_line[use.claim.line] if other.claim is use.claim])
        return any(
            is_rounded(amount, results)
            or is_worked_out(amount, [(sentence, [])], CHANCE_IN_A_SENTENCE if _is_telling(amount) else CHANCE)
            or (_is_telling(amount) and is_worked_out(amount, self._operands(use, sentence, source), CHANCE))
            for amount in use.readings
        )

    def _operands(self, use: Use, sentence: list[Amount], source: Source) -> Iterator[Pool]:
        """Beyond the sentence, the nearest first."""
        line, block = self.on_line[use.claim.line], self.block(use.claim.line)
        yield _amounts(line), []
        if use.column is not None:
            yield _amounts(line), self._on([n for n in block if self._is_total(n)])
        elif named := [n for n in self.lines if self._is_row(n) and self._is_named(n, use.claim.text)]:
            yield self._on(named), sentence
        yield sentence, source.cited_amounts
        yield self._on(block), []
        yield sentence, source.amounts
        if use.readings[0].is_percent:  # any other lone figure is offered as the source's own
            yield source.cited_amounts, []
        yield _amounts([other for other in self.uses if other.column is None]), []
        yield _amounts([other for other in self.uses if other.column is not None]), []

    def _on(self, lines: Iterable[int]) -> list[Amount]:
        return _amounts([use for n in lines for use in self.on_line[n]])

    def _totals(self, use: Use) -> Iterator[float]:
        """Of the column above it, whole and since the last subtotal, or of the list that it ends or follows."""
        line = use.claim.line
        if use.column is None:
            before = max((n for n in self.on_line if n < line), default=line)
            items = [n for n in self.block(before) if n < line and BULLET.match(self.lines[n])]
            columns = [[self.on_line[n][end] for n in items if self.on_line[n]] for end in (0, -1)]
        else:
            above = [n for n in self.block(line) if n < line][1:]
            start = max(filter(self._is_total, above), default=-1)
            cells = [one for n in above if not self._is_total(n) for one in self.on_line[n] if one.column == use.column]
            columns = [cells, [cell for cell in cells if cell.claim.line > start]]
        for column in columns:
            if len(column) > 1 and all(cell.backing for cell in column):
                total = abs(
                    sum(float(c.figure.value) * (-1 if NEGATIVE.search(c.figure.before) else 1) for c in column)
                )
                yield from (total, total / len(column))

    def _is_the_whole(self, use: Use) -> bool:
        """Rounded shares need not add up to it."""
        return use.readings[0].is_percent and use.figure.value == 100 and self._is_total(use.claim.line)

    def _block(self, line: int) -> range:
        """The table, list or paragraph that a line is in."""
        first = last = line
        while first - 1 in self.lines:
            first -= 1
        while last + 1 in self.lines:
            last += 1
        return range(first, last + 1)

    def _is_row(self, line: int) -> bool:
        return self.lines[line].startswith("|")

    def _name(self, line: int) -> str:
        return self.lines[line].split("|")[1].strip(" *") if self._is_row(line) else ""

    def _is_total(self, line: int) -> bool:
        return bool(TOTAL.search(self._name(line)))

    def _is_named(self, line: int, sentence: str) -> bool:
        return len(name := self._name(line)) > 1 and name.casefold() in sentence.casefold()

    def _scale(self, line: int) -> int:
        """From the table's header or caption, as in 单位：万元 or "Revenue ($k)"."""
        first = self._block(line)[0]
        head = (
            " ".join(self.lines.get(n, "") for n in range(first - 2, first + 2)).replace("（", "(").replace("：", ":")
        )
        word = next(iter([*TABLE_SCALE.findall(head), *SHORT_SCALE.findall(head)]), "").lower()
        return int(10 ** SCALES.get(word, 3)) if word else 1


def _is_telling(amount: Amount) -> bool:
    """Too many sums give a small whole number."""
    return amount.value > SMALL_COUNT or amount.step < 1 or amount.is_percent


def _amounts(uses: Sequence[Use]) -> list[Amount]:
    return [amount for use in uses if use.backing for amount in use.readings]


def _scaled_amounts(text: str) -> list[Amount]:
    amounts = amounts_of(figures_in(text))
    scales = {10 ** SCALES[word.lower()] for word in TABLE_SCALE.findall(text.replace("（", "(").replace("：", ":"))}
    return [*amounts, *(amount.times(scale) for scale in scales for amount in amounts if not amount.is_percent)]
