"""Takes a passage apart into sentences, clauses, rows and figures that can be compared."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from agents.checks.citations.arithmetic import Amount, amount_of
from agents.checks.citations.backing import scale_in
from agents.checks.support.sentences import TABLE_RULE
from agents.checks.text import units
from agents.checks.text.claims import INNER_STOP
from agents.checks.text.numbers import Figure, figures_in, in_digits
from knowledge.keywords import STOP_WORDS, UNSPACED, terms
from knowledge.powers import normal_form

# A line break ends a sentence only before a list item or after a blank line: a PDF's lines are wrapped.
SENTENCE_BREAK = re.compile(r"[。！？][”」）]?|[.!?][\"”)]?(?=\s)|\n(?=\s*\n|\s*(?:[-*•|]|#+|\d+[.)]) )")
CLAUSE_BREAK = re.compile(r"[;:|]|,(?!\d{3})|\b(?:but|while|whereas)\b")
TOKEN = re.compile(rf"[{UNSPACED}]|\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+")
NEGATIONS = {"not", "no", "never", "cannot", "without", "neither", "nor", "none", *"不未无没非禁勿"}
# These only look like negations.
EMPHASIS = re.compile(r"\bnot only\b|不[仅但]|非常")
NUMBER_CELL = re.compile(r"[-−–+(]*[$€£¥]?[\d,.]+%?\)?|[-–—]")
CURRENCY = re.compile(r"(US\$|[$€£¥]|USD|RMB|CNY|EUR|GBP|人民币) ?$")
NAME_CHARACTERS = 60


class Span:
    """A sentence, a clause or a table's row, in a form that can be compared."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def normal(self) -> str:
        text = normal_form(self.text.replace("，", ", ")).replace("*", "")
        return in_digits(re.sub(r"n['’]t\b", " not", re.sub(rf"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])", "", text)))

    @cached_property
    def tokens(self) -> list[str]:
        """Word stems, numbers and single characters."""
        return [_stem(token) for token in TOKEN.findall(EMPHASIS.sub(" ", self.normal.casefold()))]

    @cached_property
    def terms(self) -> set[str]:
        """Word stems, numbers and pairs of characters, without negations."""
        tokens = [token for token in self.tokens if token not in NEGATIONS]
        pairs = {left + right for left, right in pairwise(tokens) if is_character(left) and is_character(right)}
        return pairs | {token for token in tokens if not is_character(token) and token not in STOP_WORDS}

    @cached_property
    def keys(self) -> set[str]:
        """With single characters, since Chinese shortens a name by dropping some."""
        return (self.terms | {*self.tokens}) - STOP_WORDS

    @cached_property
    def figures(self) -> list[Figure]:
        return [*figures_in(self.normal)]

    @cached_property
    def has_amounts(self) -> bool:
        return any(map(amount_of, self.figures))

    @cached_property
    def parts(self) -> list["Span"]:
        return [Span(part) for part in self.normal.split(";")]

    @cached_property
    def clauses(self) -> list["Span"]:
        return [Span(clause) for clause in CLAUSE_BREAK.split(self.normal) if clause.strip()]

    @cached_property
    def cells(self) -> list[str]:
        if "|" in self.normal:
            return [cell.strip() for cell in self.normal.strip().strip("|").split("|")]
        return re.sub(r"([$€£¥]) +", r"\1", self.normal).split()

    @cached_property
    def is_row(self) -> bool:
        are_numbers = (bool(NUMBER_CELL.fullmatch(cell)) for cell in self.cells)
        return self.text.count("|") > 1 or any(map(all, pairwise(are_numbers)))


@dataclass(frozen=True)
class Mention:
    """A figure in a passage."""

    figure: Figure
    amount: Amount
    unit: units.Unit | None
    passage: "Reading"
    # Its sentence or row, the part of that between semicolons, and its clause.
    spans: tuple[Span, Span, Span]


class Reading:
    """A passage, taken apart once."""

    def __init__(self, text: str) -> None:
        self.text, self.whole = text, Span(text)
        self.lines = [*map(Span, text.split("\n"))]
        # A sentence that is among these is a row.
        self.places = {line: at for at, line in enumerate(self.lines)}

    @cached_property
    def sentences(self) -> list[Span]:
        """With each row of a table as one."""
        found, prose = list[Span](), ""
        for line in self.lines:
            is_alone = line.text.startswith("#") or (line.is_row and not re.search(r"[。；]|\. [A-Z]", line.text))
            found += [*_split(prose), line] if is_alone else []
            prose = "" if is_alone else f"{prose}{line.text}\n"
        return [*found, *_split(prose)]

    @cached_property
    def mentions(self) -> list[Mention]:
        return [
            Mention(figure, amount, unit_of_figure(figure), self, (sentence, part, clause))
            for sentence in self.sentences
            for part in ([sentence] if sentence in self.places else sentence.parts)
            for clause in ([part] if sentence in self.places else part.clauses)
            for figure in clause.figures
            if (amount := amount_of(figure))
        ]

    @cached_property
    def row_names(self) -> dict[Span, set[str]]:
        """The terms and characters of each row. One that starts with a figure has its name wrapped above it."""
        names, above = {}, ""
        for line in self.lines:
            if line.has_amounts or line.is_row:
                name = Span(f"{above} {line.text}") if NUMBER_CELL.fullmatch(line.cells[0]) else line
                names[line] = name.keys
            above = "" if line in names else (above + line.text)[-NAME_CHARACTERS:]
        return names

    @cached_property
    def scale(self) -> int:
        return scale_in(self.text)

    @cached_property
    def units(self) -> set[str]:
        return {units.unit_of(match).measures for match in units.UNIT.finditer(self.whole.normal)}

    def header_of(self, row: Span, columns: Sequence[int]) -> list[str]:
        """Returns the names of these cells of a row, from the nearest line above with a name for each, or []."""
        above = self.lines[: self.places[row]]
        if "|" in row.text:
            header = next((line for rule, line in pairwise(reversed(above)) if TABLE_RULE.fullmatch(rule.text)), None)
            return [header.cells[at] for at in columns] if header and len(header.cells) == len(row.cells) else []
        numbers = [at for at, cell in enumerate(row.cells) if NUMBER_CELL.fullmatch(cell)]
        for line in reversed(above):
            if line.has_amounts:
                continue
            if len(line.cells) - len(numbers) in (0, 1) and {*columns} <= {*numbers}:
                return [line.cells[numbers.index(at) - len(numbers)] for at in columns]
            if len(line.cells) == len(columns):  # the other names are wrapped
                return line.cells
        return []


read = lru_cache(maxsize=512)(Reading)


def unit_of_figure(figure: Figure) -> units.Unit | None:
    if sign := CURRENCY.search(figure.before):
        return units.UNITS[{"US$": "$", "人民币": "¥"}.get(sign[1], sign[1])]
    match = units.UNIT.match(figure.after.lstrip("-"))
    return units.unit_of(match) if match else None


def _split(prose: str) -> Iterator[Span]:
    masked = INNER_STOP.sub(lambda stop: "_" * len(stop[0]), prose)
    ends = [0, *(match.end() for match in SENTENCE_BREAK.finditer(masked)), len(prose)]
    return (Span(sentence) for start, end in pairwise(ends) if (sentence := prose[start:end].strip()))


@lru_cache(maxsize=1 << 16)
def _stem(token: str) -> str:
    return token.replace(",", "") if token[0].isdigit() or token in NEGATIONS else next(iter(terms(token)), token)


def is_character(token: str) -> bool:
    return len(token) == 1 and token >= "\u3040"
