"""A downloaded page: the main text of HTML, or any other format that can be read."""

import mimetypes
from contextlib import suppress

from knowledge.chunking import split_markdown
from knowledge.errors import UnreadableError
from knowledge.readers import BINARY_READERS, read
from knowledge.readers.reading import Reading
from knowledge.text import decode, decode_as


def read_page(content: bytes, media_type: str, encoding: str) -> list[tuple[int | None, str]]:
    if media_type in ("text/html", "application/xhtml+xml", "") and not content.startswith(b"%PDF"):
        from trafilatura import extract

        main_text = extract(_text(content, encoding), output_format="markdown", include_comments=False)
        reading = Reading().add(split_markdown(main_text or ""))
    else:
        suffix = ".pdf" if content.startswith(b"%PDF") else mimetypes.guess_extension(media_type) or ""
        reading = read(content if suffix in BINARY_READERS else _text(content, encoding).encode(), suffix)
    if not reading.parts:
        raise UnreadableError(reading.gap or "the page has no text; it may need JavaScript or a login")
    return reading.parts


def _text(content: bytes, encoding: str) -> str:
    with suppress(LookupError, UnreadableError):  # servers misname encodings
        return decode_as(content, encoding)[0]
    return decode(content)
