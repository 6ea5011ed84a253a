"""Sheets as people lay them out: titles above the header, blank rows, and one table under another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import median_high

from knowledge.chunking import HEADING_CHARACTERS, split_rows, split_text

Row = list[str]

# How far down a header is looked for.
TOP_ROWS = 12


def split_table(rows: Iterable[Sequence[str]], heading: str = "") -> Iterator[str]:
    for table in tables_in([" ".join(cell.split()) for cell in row] for row in rows):
        filled = [
            column for column in range(max(map(len, table))) if any(any(row[column : column + 1]) for row in table)
        ]
        table = [[row[column] if column < len(row) else "" for column in filled] for row in table]
        position = header_position(table)
        titles = "\n".join(filter(None, [heading, *(_title(row) for row in table[:position])]))
        if len(titles) > 2 * HEADING_CHARACTERS:
            yield from split_text(titles)
        header = f"{titles[-2 * HEADING_CHARACTERS :]}\n{_line(table[position])}".lstrip()
        yield from split_rows(header, [_line(row) for row in table[position + 1 :]])


def tables_in(rows: Iterable[Row]) -> Iterator[list[Row]]:
    table: list[Row] = []
    for filled, group in groupby(rows, key=any):
        block = list(group) if filled else []
        if table and block and _begins_another(block, table):
            yield table
            table = []
        table += block
    if table:
        yield table


def _begins_another(block: list[Row], table: list[Row]) -> bool:
    """In doubt it does not: a wrong cut takes the header from every row after it."""
    old, new = header_position(table), header_position(block)
    header, body = block[new], block[new + 1 : new + TOP_ROWS]
    is_header = sum(map(bool, header)) > 1 and not _has_figure(header) and any(map(_has_figure, body))
    is_set_apart = new > 0 or sum(map(bool, header)) != sum(map(bool, table[old]))
    return is_header and is_set_apart and any(map(_has_figure, table[max(old + 1, len(table) - TOP_ROWS) :]))


def header_position(table: list[Row]) -> int:
    """The first row as full as most are. The first column does not count, since a header often leaves it blank."""
    fullness = [sum(map(bool, row[1:])) for row in table[: 4 * TOP_ROWS]]
    usual = min(median_high([count for count in fullness if count] or [0]), max(fullness[:TOP_ROWS]))
    return next(position for position, count in enumerate(fullness) if count >= usual)


def _has_figure(row: Row) -> bool:
    return any(cell[:2].strip("-+$¥€£ ")[:1].isdigit() for cell in row)


def _title(row: Row) -> str:
    cells = [cell for cell in row if cell]
    return cells[0] if len(cells) == 1 else _line(row)


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
