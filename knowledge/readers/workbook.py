"""Excel workbooks, with the rows that a filter hides: the general Office reader leaves those out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from typing import Any

from openpyxl import load_workbook

from knowledge.chunking import split_table
from knowledge.readers.reading import Reading


def read(data: bytes, suffix: str) -> Reading:
    reading = Reading()
    # It warns of styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"), _opened(data, True) as values, _opened(data, False) as formulas:
        for sheet, twin in zip(values.worksheets, formulas.worksheets, strict=True):
            # A file that a program wrote may hold a formula and no value for it.
            pairs = zip(_rows(sheet), _rows(twin), strict=True)
            rows = ([_shown(_chosen(*cells)) for cells in zip(*pair, strict=True)] for pair in pairs)
            reading.add(split_table(rows, sheet.title))
    return reading


def _opened(data: bytes, values_only: bool) -> "closing[Any]":
    return closing(load_workbook(io.BytesIO(data), read_only=True, data_only=values_only))


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs record a wrong size
    yield from sheet.iter_rows()


def _chosen(saved: Any, formula: Any) -> Any:
    """A formula whose saved value is empty text has the type of text."""
    return formula if saved.value is None and saved.data_type == "n" else saved


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case float() | int() if "%" in cell.number_format and '"%' not in cell.number_format:
            return f"{value * 100:.12g}%"
        case int() if set(cell.number_format) == {"0"}:
            return str(value).zfill(len(cell.number_format))
        case float():
            return f"{value:.15g}"
    return str(getattr(value, "text", value))  # an array formula is an object
