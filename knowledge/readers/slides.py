"""PowerPoint files. A slide's number is its page."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from knowledge.chunking import split_table, split_text
from knowledge.readers.reading import Reading


def read(data: bytes, suffix: str) -> Reading:
    reading = Reading()
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title_shape = slide.shapes.title
        title = " ".join(title_shape.text.split()) if title_shape else ""
        shapes = [shape for shape in _ungrouped(slide.shapes) if shape != title_shape]
        frames = [shape.text_frame for shape in shapes if shape.has_text_frame]
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            frames.append(slide.notes_slide.notes_text_frame)
        text = "\n".join(frame.text.replace("\v", "\n") for frame in frames)
        parts = [f"{title}\n{part}".strip() for part in split_text(text)]
        parts += [part for shape in shapes for rows in _tables(shape) for part in split_table(rows, title)]
        reading.add(parts or [title], number)
    return reading


def _ungrouped(shapes: Iterable[Any]) -> Iterator[Any]:
    for shape in shapes:
        yield from _ungrouped(shape.shapes) if isinstance(shape, GroupShape) else [shape]


def _tables(shape: Any) -> Iterator[list[list[str]]]:
    if getattr(shape, "has_table", False):
        yield [[cell.text for cell in row.cells] for row in shape.table.rows]
    elif getattr(shape, "has_chart", False):
        chart = shape.chart
        caption = [[chart.chart_title.text_frame.text]] if chart.has_title else []
        try:
            plots = list(chart.plots)
        except ValueError:  # a kind of chart that the library does not know, such as a 3-D one
            plots = []
        for plot in plots:
            series = [[one.name, *("" if v is None else f"{v:.12g}" for v in one.values)] for one in plot.series]
            yield [*caption, ["", *map(str, plot.categories)], *series]
