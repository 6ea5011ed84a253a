"""A file's bytes to sheets."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from functools import cache
from typing import Any

from openpyxl import load_workbook
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from knowledge.errors import ENCRYPTED, UnreadableError, parsing
from knowledge.readers import check_container
from knowledge.readers.plain import rows_in, separator_of
from knowledge.sheets.grid import Merge, Sheet, check_size, stored
from knowledge.sheets.numbers import currency_in
from knowledge.sheets.records import DELIMITED
from knowledge.text import decode_as

UNSPLIT = re.compile(r"[^\d][,;]\S")
HIDDEN_SHEET = "The sheet is hidden in the workbook."
UNSEEN = "In this format, error cells and formulas with no saved value read as empty, and hidden rows are included."


def load(data: bytes, suffix: str, encoding: str) -> list[Sheet]:
    with parsing(suffix):
        check_container(data)
        if suffix in DELIMITED or not data:
            return [_delimited(data, encoding)]
        # It warns of styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore"):
            return list(_excel(data) if suffix in (".xlsx", ".xlsm") else _other(data))


def _delimited(data: bytes, encoding: str) -> Sheet:
    text, used = decode_as(data, encoding)
    rows, separator = rows_in(text), separator_of(text)
    sheet = Sheet(has_semicolons=separator == ";")
    if not text.isascii() and not used.replace("-", "_").lower().startswith("utf_8"):
        sheet.notes.append(f"Converted to UTF-8 from {used}{'' if encoding else ', which was guessed'}.")
    for number, row in enumerate(rows, 1):
        # ="007" is how exports keep a spreadsheet from taking an id for a number.
        sheet.add(number, (cell[2:-1] if cell.startswith('="') and cell.count('"') == 2 else cell for cell in row))
    if separator != "," and sheet.width > 1:
        sheet.notes.append(f"Commas replace the separator {separator!r}.")
    if sheet.width == 1 and sum(bool(UNSPLIT.search(row[0])) for row in sheet.rows) > 1:
        sheet.doubts.append("The lines could not be split into columns. Look for a quote that is not closed.")
    return sheet


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's public ways give merges only with every cell in memory, and formulas only in a second pass."""

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        # A formula whose saved value is empty text has the type of text.
        if cell["value"] is None and cell["data_type"] == "n" and (formula := element.find(FORMULA_TAG)) is not None:
            cell["value"] = f"={formula.text or 'FORMULA'}"
        return cell


def _excel(data: bytes) -> Iterator[Sheet]:
    with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)) as book:
        for page in book.worksheets:
            with page._get_source() as source:
                formats = book._date_formats, book._timedelta_formats
                yield _parsed(page, _Parser(source, page._shared_strings, True, book.epoch, *formats))


def _parsed(page: Any, parser: _Parser) -> Sheet:
    from openpyxl.cell.read_only import ReadOnlyCell

    @cache
    def style(number: int) -> tuple[str, str]:
        pattern = ReadOnlyCell(page, 1, 1, None, style_id=number or 0).number_format
        return pattern, currency_in(pattern)

    sheet = Sheet(name=page.title, notes=[] if page.sheet_state == "visible" else [HIDDEN_SHEET])
    for number, cells in parser.parse():
        texts = {
            cell["column"]: _text(cell["value"], *style(cell["style_id"]))
            for cell in cells
            if cell["value"] is not None
        }
        sheet.add(number, (texts.get(column, "") for column in range(1, max(texts, default=0) + 1)))
        if _is_hidden(parser.row_dimensions.pop(str(number), {})):
            sheet.hidden_rows.add(number)
    for span in filter(_is_hidden, parser.column_dimensions.values()):
        sheet.hidden_columns.update(range(int(span["min"]) - 1, min(int(span["max"]), sheet.width)))
    for area in parser.merged_cells.mergeCell if parser.merged_cells else ():
        sheet.merges.append(Merge(area.min_row, area.min_col - 1, area.max_row, area.max_col - 1))
    return sheet


def _is_hidden(attributes: dict[str, str]) -> bool:
    return attributes.get("hidden") in ("1", "true")


def _other(data: bytes) -> Iterator[Sheet]:
    """The general Office reader would leave hidden rows out, and round numbers as they are shown."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise UnreadableError(ENCRYPTED) from None
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and (page := book.get_sheet_by_name(about.name)).end:
            check_size(*page.end)
            hidden = [] if about.visible == SheetVisibleEnum.Visible else [HIDDEN_SHEET]
            sheet = Sheet(name=about.name, notes=[*hidden, UNSEEN])
            for number, row in enumerate(page.to_python(skip_empty_area=False), 1):
                sheet.add(number, map(_text, row))
            for (top, left), (bottom, right) in page.merged_cell_ranges or ():
                sheet.merges.append(Merge(top + 1, left, bottom + 1, right))
            yield sheet


def _text(value: object, pattern: str = "", currency: str = "") -> str:
    match value:
        case bool():
            return str(value)
        case int() if len(pattern) > len(str(value)) and set(pattern) == {"0"}:
            return str(value).zfill(len(pattern))
        case int() | float():
            return stored(value, currency)
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
