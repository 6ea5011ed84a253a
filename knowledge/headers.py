"""Finds headers in sheets as people lay them out: with titles, blank rows, and one table under another."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from statistics import median_high

Row = list[str]

# How far down a header is looked for.
TOP_ROWS = 12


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
