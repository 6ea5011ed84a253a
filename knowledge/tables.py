"""Sheets as people lay them out: titles above the header, blank rows, and one table under another."""

from collections.abc import Iterable, Iterator, Sequence

from knowledge.chunking import HEADING_CHARACTERS, split_rows, split_text

Row = list[str]

# How far down a header is looked for.
TOP_ROWS = 12


def split_table(rows: Iterable[Sequence[str]], heading: str = "") -> Iterator[str]:
    for table in _tables([" ".join(cell.split()) for cell in row] for row in rows):
        filled = [
            column for column in range(max(map(len, table))) if any(any(row[column : column + 1]) for row in table)
        ]
        table = [[row[column] if column < len(row) else "" for column in filled] for row in table]
        position = _header_position(table)
        titles = "\n".join(filter(None, [heading, *(_title(row) for row in table[:position])]))
        if len(titles) > 2 * HEADING_CHARACTERS:
            yield from split_text(titles)
        header = f"{titles[-2 * HEADING_CHARACTERS :]}\n{_line(table[position])}".lstrip()
        yield from split_rows(header, [_line(row) for row in table[position + 1 :]])


def _tables(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """After a gap, a row of words among rows that all have figures is the top of another table."""
    table: list[Row] = []
    after_gap = False
    for row in rows:
        if not any(row):
            after_gap = True
            continue
        if after_gap and not _has_figure(row) and len(table) > 1:
            body = table[_header_position(table) + 1 :]
            if body and all(map(_has_figure, body[-TOP_ROWS:])):
                yield table
                table = []
        table.append(row)
        after_gap = False
    if table:
        yield table


def _header_position(table: list[Row]) -> int:
    """The first of the fullest rows. The first column does not count, since a header often leaves it blank."""
    fullness = [sum(map(bool, row[1:])) for row in table[:TOP_ROWS]]
    return fullness.index(max(fullness))


def _has_figure(row: Row) -> bool:
    return any(cell[:2].strip("-+$¥€£ ")[:1].isdigit() for cell in row)


def _title(row: Row) -> str:
    cells = [cell for cell in row if cell]
    return cells[0] if len(cells) == 1 else _line(row)


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
