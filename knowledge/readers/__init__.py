"""A file to passages."""

from collections.abc import Callable
from pathlib import Path

from knowledge.errors import UnreadableError
from knowledge.passages import Passage
from knowledge.text import decode

TEXT = {".txt", ".text", ".md", ".markdown"}


def is_readable_kind(path: Path) -> bool:
    return path.suffix.lower() in TEXT


def read(path: Path) -> list[Passage]:
    from knowledge.chunking import split_markdown, split_text

    if not is_readable_kind(path):
        raise UnreadableError("only text and Markdown files are read")
    split: Callable[[str], object] = split_markdown if path.suffix.lower().startswith(".m") else split_text
    text = "\n".join(decode(path.read_bytes()).splitlines())
    passages = [Passage(str(path), None, part) for part in split(text)]  # type: ignore[attr-defined]
    if not passages:
        raise UnreadableError("it holds no text")
    return passages
