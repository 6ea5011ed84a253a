"""Formats that are text: Markdown, HTML, CSV, source code and prose."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from knowledge.chunking import CODE_CUTS, split_markdown, split_text
from knowledge.errors import UnreadableError
from knowledge.readers import MAX_BYTES
from knowledge.tables import split_table

PROSE = (".txt", ".text", ".rst", ".adoc", ".org", ".tex", "")
SEPARATORS = "\t;|,，；"
SAMPLE_ROWS = 200
INLINE_DATA = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")


def split(text: str, suffix: str) -> Iterable[str]:
    if suffix in (".md", ".markdown", ".mdx"):
        return split_markdown(INLINE_DATA.sub("", text))
    if suffix in (".html", ".htm", ".xhtml"):
        return split_markdown(html_as_markdown(text))
    if suffix in (".csv", ".tsv"):
        return split_table(_rows(text))
    return split_text(text) if suffix in PROSE else split_text(text, CODE_CUTS)


def html_as_markdown(html: str) -> str:
    from html_to_markdown import ConversionOptions, convert

    options = ConversionOptions(extract_metadata=False, skip_images=True, compact_tables=True)
    return convert(html, options).content or ""


def _rows(text: str) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_BYTES)
    # Excel's way of naming the separator.
    named = re.match(r'"?sep=(.)"?[ ,;]*\n', text, re.IGNORECASE)
    text = text[named.end() :] if named else text
    reader = csv.reader(io.StringIO(text), delimiter=named[1] if named else _separator(text), skipinitialspace=True)
    line = 0
    for row in reader:
        # A quote that is never closed would make one cell of the rest of the file.
        if reader.line_num > line + 1 and "\n" in row[-1] and text.rstrip().endswith(row[-1].rstrip()[-200:]):
            rest = text.split("\n", line)[-1]
            if rest.count('"') % 2:
                raise UnreadableError(f"a quote on line {line + 1} is never closed")
        line = reader.line_num
        yield row


def _separator(text: str) -> str:
    """The one that gives most rows the same width. csv.Sniffer is misled by titles and decimal commas."""

    def evenness(separator: str) -> tuple[int, int]:
        rows = islice(csv.reader(io.StringIO(text[:200_000]), delimiter=separator, skipinitialspace=True), SAMPLE_ROWS)
        widths = Counter(len(row) for row in rows if row)
        even = max((count for width, count in widths.items() if width > 1), default=0)
        return (even if even > widths[1] or even >= 3 else 0), -SEPARATORS.index(separator)

    return max(SEPARATORS, key=evenness)
