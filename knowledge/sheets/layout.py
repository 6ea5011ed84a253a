"""Where a sheet's tables are, and which of their rows are titles, header and footnotes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import cast

from knowledge.headers import TOP_ROWS, header_position, tables_in
from knowledge.sheets.columns import NOTHING, is_flaw
from knowledge.sheets.dates import day_in
from knowledge.sheets.grid import Row, Sheet
from knowledge.sheets.numbers import amount_in, is_unit
from knowledge.sheets.totals import is_total_label

CAPTION = re.compile(r"[(（]?[^\W\d][^:：\d]{0,30}(?:：|:(?!//|\\))")
FOOTNOTE = re.compile(r"[*#※(（`]|注|备注|说明|数据来源|(?:notes?|source|page)\b", re.IGNORECASE)
YEAR = re.compile(r"(?:19|20)\d\d")
HEADER_ROWS = 3


@dataclass
class Block:
    """One table. Its rows have the sheet's width, and only its own columns are filled."""

    columns: list[int]
    titles: list[Row]
    header: list[Row]
    body: list[Row]
    footnotes: list[Row]


def blocks_in(sheet: Sheet) -> Iterator[Block]:
    for row in sheet.rows:
        row += [""] * (sheet.width - len(row))
    parts = [part for rows in tables_in(_with_gaps(sheet.rows)) for part in _cut_at_headers(cast(list[Row], rows))]
    titles: list[Row] = []
    for part in parts:
        # Such as the date and the author, as names and values above the table.
        if part is not parts[-1] and all(_is_caption(row) for row in part):
            titles += part
            continue
        for rows in _side_by_side(part):
            block = _block(rows, sheet)
            block.titles[:0], titles = titles, []
            yield block


def _with_gaps(rows: Sequence[Row]) -> Iterator[list[str]]:
    last = 0
    for row in rows:
        if row.number > last + 1:
            yield []
        yield row
        last = row.number


def _is_figure(cell: str) -> bool:
    return bool(cell and (amount_in(cell) or is_flaw(cell)))


def _is_word(cell: str) -> bool:
    return bool(cell) and not _is_figure(cell) and not day_in(cell) and cell.lower() not in NOTHING


def _is_caption(row: Row) -> bool:
    first, *others = row.filled
    return not others or (bool(CAPTION.match(first)) and not is_total_label(first))


def _figure_columns(rows: Sequence[Row]) -> list[int]:
    sample = [row for row in rows[: 4 * TOP_ROWS] if len(row.filled) > 1] or rows[: 4 * TOP_ROWS]
    columns = enumerate(zip(*sample, strict=True))
    return [at for at, cells in columns if 0 < sum(map(_is_figure, cells)) >= sum(map(_is_word, cells))]


def _cut_at_headers(rows: list[Row]) -> Iterator[list[Row]]:
    """Also where a table of the same width follows with no title. A repeated header is no new table."""
    start = 0
    for at in range(1, len(rows) - 1):
        row = rows[at]
        if row.number > rows[at - 1].number + 1 and len(row.filled) > 1 and all(map(_is_word, row.filled)):
            above, below = rows[start : min(at, start + 4 * TOP_ROWS)], _figure_columns(rows[at + 1 : at + TOP_ROWS])
            is_header = below and all(row[column] for column in below) and row not in above
            if is_header and any(not _is_word(cell) for cell in rows[at - 1].filled[1:]):
                yield rows[start:at]
                start = at
    yield rows[start:]


def _filled_columns(rows: Sequence[Row]) -> list[int]:
    return [column for column in range(len(rows[0])) if any(row[column] for row in rows)]


def _side_by_side(rows: list[Row]) -> list[list[Row]]:
    """An empty column is a mere spacer, unless the sides differ in length or repeat a heading."""
    runs = [[at for _, at in run] for _, run in groupby(enumerate(_filled_columns(rows)), lambda at: at[1] - at[0])]
    if len(runs) == 1 or min(map(len, runs)) < 2:
        return [rows]
    sides = [
        [Row(row.number, (cell if at in run else "" for at, cell in enumerate(row))) for row in rows] for run in runs
    ]
    sides = [[row for row in side if any(row)] for side in sides]
    full = [[row for row in side if len(row.filled) > 1] for side in sides]
    if not all(side and 0 < len(_figure_columns(side)) < len(run) for side, run in zip(full, runs, strict=True)):
        return [rows]
    differ = all(a[-1].number != b[-1].number or set(a[0].filled) & set(b[0].filled) for a, b in pairwise(full))
    return sides if differ else [rows]


def _block(rows: list[Row], sheet: Sheet) -> Block:
    columns = _filled_columns(rows)
    at = header_position([[row[column] for column in columns] for row in rows[: 4 * TOP_ROWS]])
    # A caption such as "Unit: 万元" can be as full as the rows of a narrow table.
    wide = next((index for index, row in enumerate(rows[: at + TOP_ROWS]) if not _is_caption(row)), at)
    at = wide if wide > at and all(map(_is_word, rows[wide].filled)) else at
    figures = _figure_columns(rows[at + 1 :])
    start, end = at, at + 1
    if _is_data(rows[at], rows[at + 1 : at + TOP_ROWS], figures):
        # A header with blank cells is less full than the data, and so are the first rows of data now and then.
        above = (index for index in reversed(range(at)) if not _is_caption(rows[index]))
        start = next((index for index in above if not _is_data(rows[index], rows[at : at + TOP_ROWS], figures)), -1)
        start, end = (start, start + 1) if start >= 0 else (min(at, wide),) * 2
    while 0 < end - start < HEADER_ROWS and start and _is_upper(rows[start - 1], rows[start], sheet):
        start -= 1
    while 0 < end - start < HEADER_ROWS and end + 1 < len(rows) and _is_lower(rows[end], rows[end - 1], figures):
        end += 1
    last = _end_of_body(rows, end, figures, len(columns))
    return Block(_filled_columns(rows[start:last]), rows[:start], rows[start:end], rows[end:last], rows[last:])


def _is_data(row: Row, below: Sequence[Row], figures: Sequence[int]) -> bool:
    """Years, dates and 1, 2, 3 can head columns of figures."""
    if any(day_in(cell) and any(day_in(other[at]) for other in below) for at, cell in enumerate(row)):
        return True
    cells = [row[at] for at in figures if _is_figure(row[at])]
    if not cells or any(_is_word(row[at]) for at in figures if sum(_is_figure(other[at]) for other in below) > 1):
        return False
    counts_up = len(cells) > 2 and cells == [str(number + 1) for number in range(len(cells))]
    return not counts_up and not all(map(YEAR.fullmatch, cells))


def _is_upper(row: Row, header: Row, sheet: Sheet) -> bool:
    """Whether it groups the header's columns. A title has one cell, at the left or across the whole table."""
    if row.number + 1 != header.number or any(map(CAPTION.match, row.filled)):
        return False
    if not all(_is_word(cell) or YEAR.fullmatch(cell) or day_in(cell) for cell in row.filled):
        return False
    first = next(at for at, cell in enumerate(header) if cell)
    if len(row.filled) == 1:
        return any(merge.top == row.number and first < merge.left < merge.right for merge in sheet.merges)
    is_incomplete = len(set(header.filled)) < len(header.filled) or any(
        up and not down for up, down in zip(row, header, strict=True)
    )
    return is_incomplete or not row[first] or any(merge.top == row.number for merge in sheet.merges)


def _is_lower(row: Row, header: Row, figures: Sequence[int]) -> bool:
    """Whether it goes on with the header: words above figures."""
    words = [at for at in figures if _is_word(row[at])]
    if row.number != header.number + 1 or row == header or not words or any(map(_is_figure, row)):
        return False
    labels = [cell for at, cell in enumerate(row) if cell and at not in figures and cell != header[at]]
    are_units = all(is_unit(row[at]) for at in words)
    if are_units or not labels:
        return are_units or len(header.filled) > 1 or len({row[at] for at in words}) == len(figures) > 1
    # Under a header that names every column, words with a label are data ("TBD"), unless they translate it.
    is_complete = len({up for up, down in zip(header, row, strict=True) if up and down}) == len(row.filled)
    translates = all(up.isascii() != down.isascii() for up, down in zip(header, row, strict=True) if down)
    return len({row[at] for at in words}) == len(figures) > 1 and (translates or not is_complete)


def _end_of_body(rows: Sequence[Row], start: int, figures: Sequence[int], width: int) -> int:
    """Rows of one cell may go on with a footnote, but do not begin one: a sorted list has its blanks last."""
    end = len(rows)
    for at in range(len(rows) - 1, start, -1):
        first, *others = rows[at].filled
        if _is_footnote(rows[at], rows[at - 1], figures, width):
            end = at
        elif others or _is_figure(first) or width == 1 or len(rows[at - 1].filled) > 1:
            break
    return end


def _is_footnote(row: Row, above: Row, figures: Sequence[int], width: int) -> bool:
    first, *others = row.filled
    if others:
        has_amounts = any(_is_figure(row[at]) for at in figures)
        is_named = first.endswith((":", "：")) or (bool(figures) and not any(row[at] for at in figures))
        return _is_caption(row) and (is_named or (not has_amounts and row.number > above.number + 1))
    is_apart = width > 1 and (row.number > above.number + 1 or len(first) > 30)
    return not _is_figure(first) and (is_apart or bool(figures and (CAPTION.match(first) or FOOTNOTE.match(first))))
