"""PDF files, page by page. Headings come from the outline, and scanned pages go through OCR where it is installed."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from knowledge.chunking import HEADING_CHARACTERS, split_text
from knowledge.errors import ENCRYPTED, UnreadableError
from knowledge.readers.reading import Reading, has_ocr

# A scan may carry a page number or a download stamp as text.
STAMP_CHARACTERS = 200
# With no text at all, this many shapes are letters drawn as outlines.
OUTLINED_SHAPES = 50
OCR_PIXELS = 2400

_pdfium = threading.Lock()  # it is not thread-safe


def read(data: bytes, suffix: str) -> Reading:
    with _pdfium:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if "password" in str(error).lower():
                raise UnreadableError(ENCRYPTED) from None
            raise
        with closing(document):
            return _read_pages(document)


def _read_pages(document: Any) -> Reading:
    reading, outline, heading, unread = Reading(), _outline(document), "", []
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page:
            # PDFium marks a hyphen at the end of a line with these.
            text = re.sub("[\x02\ufffe]", "", page.get_textpage().get_text_range()).replace("\r\n", "\n")
            if _is_scanned(page, text):
                if has_ocr():
                    # A slide on a picture is no scan, and its own text is the better one.
                    recognised = _recognise(page)
                    text = recognised if len(recognised) > 1.2 * len(text.strip()) else text
                else:
                    unread.append(number)
        sections = list(_sections(text, heading, outline[number]))
        for heading, section in sections:
            reading.add((f"{heading}\n{part}".strip() for part in split_text(section)), number)
    if unread:
        listed = ", ".join(map(str, unread[:20])) + (f" and {len(unread) - 20} more" if len(unread) > 20 else "")
        pages = f"pages {listed} are" if len(unread) > 1 else f"page {listed} is"
        reading.gap = f"{pages} scanned and unread; install Teamwright with its `ocr` extra"
    return reading


def _outline(document: Any) -> dict[int, list[list[str]]]:
    """For each page, the bookmarks that point at it, each with those above it."""
    outline: dict[int, list[list[str]]] = defaultdict(list)
    trail: list[str] = []
    for bookmark in document.get_toc():
        trail = [*trail[: bookmark.level], bookmark.get_title().strip()]
        target = bookmark.get_dest()
        if trail[-1] and target and (index := target.get_index()) is not None:
            outline[index + 1].append(trail)
    return outline


def _sections(text: str, heading: str, bookmarks: list[list[str]]) -> Iterator[tuple[str, str]]:
    for trail in bookmarks:
        title = r"\s*".join(map(re.escape, "".join(trail[-1].split())))
        # A title that cannot be found leaves the page's top under it, as most such bookmarks mean.
        found = re.search(rf"^[\d. ]*{title}", text, re.IGNORECASE | re.MULTILINE)
        start = found.start() if found else 0
        yield heading, text[:start]
        heading, text = " > ".join(trail)[-HEADING_CHARACTERS:], text[start:]
    yield heading, text


def _is_scanned(page: Any, text: str) -> bool:
    if len(text.strip()) > STAMP_CHARACTERS:
        return False
    pictures = [picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    if not text.strip():
        return bool(pictures) or len(list(page.get_objects([raw.FPDF_PAGEOBJ_PATH]))) > OUTLINED_SHAPES
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    return bool(covered > 0.5 * page.get_width() * page.get_height())


def _recognise(page: Any) -> str:
    picture = page.render(scale=OCR_PIXELS / max(page.get_size())).to_numpy()
    return "\n".join(_engine()(picture).txts or ())


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
