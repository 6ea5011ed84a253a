"""Word, older Excel, OpenDocument, RTF and EPUB files."""

import re
from collections.abc import Iterable

import anydoc

from knowledge.chunking import split_markdown, split_table
from knowledge.errors import ENCRYPTED, UnreadableError
from knowledge.readers.reading import Reading

SHEETS = (".xls", ".xlsb", ".ods")
# Anchors, and bold marks, which can fall inside a number.
MARKUP = re.compile(r'<a id="[^"]*"></a>|(?<![\\*])\*\*(?!\*)')


def read(data: bytes, suffix: str) -> Reading:
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)
    try:
        if suffix in SHEETS:
            return _sheets(anydoc.to_document(data, kind))
        return Reading().add(split_markdown(MARKUP.sub("", anydoc.to_markdown_bytes(data, kind))))
    except anydoc.EncryptedError:
        raise UnreadableError(ENCRYPTED) from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableError(f"it is too large or too deeply nested to read ({error}); split it") from None


def _sheets(workbook: anydoc.Document) -> Reading:
    reading, sheet = Reading(), ""
    for block in workbook.blocks:
        if block.table:
            rows = ([_text(slot.cell.blocks) if slot.cell else "" for slot in row] for row in block.table.grid)
            reading.add(split_table(rows, sheet))
        elif block.kind == "heading":
            sheet = _text([block])
        else:
            reading.add(split_markdown(_text([block])))
    return reading


def _text(blocks: Iterable[anydoc.Block]) -> str:
    return " ".join(block.text or _inline_text(block.content or []) for block in blocks)


def _inline_text(inlines: Iterable[anydoc.Inline]) -> str:
    return "".join(inline.text or _inline_text(inline.content or []) or " " for inline in inlines)
