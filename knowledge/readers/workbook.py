"""Excel workbooks, with the rows that a filter hides: the general Office reader leaves those out."""

import io
import warnings
from contextlib import closing
from datetime import datetime, time
from typing import Any

from openpyxl import load_workbook

from knowledge.readers.reading import Reading
from knowledge.tables import split_table


def read(data: bytes, suffix: str) -> Reading:
    reading = Reading()
    # It warns of styles and extensions that it would lose on saving.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            reading.add(split_table(([_shown(cell) for cell in row] for row in sheet.iter_rows()), sheet.title))
    return reading


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case float() | int() if "%" in cell.number_format and '"%' not in cell.number_format:
            return f"{value * 100:.12g}%"
        case float():
            return f"{value:.15g}"
    return str(value)
