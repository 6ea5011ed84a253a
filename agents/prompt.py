"""Renders prompts, which are Markdown files with `$name` variables. A missing variable is an error."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from string import Template


def render(name: str, **blanks: object) -> str:
    return _template(name).substitute(blanks)


@cache
def _template(name: str) -> Template:
    return Template((files("agents") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip())


def joined(parts: Iterable[str]) -> str:
    """The parts that are not empty, as paragraphs."""
    return "\n\n".join(filter(None, parts))


def as_data(text: str) -> str:
    """Marks text as material to read. The tag is one that the text cannot close, so nothing in it is changed."""
    tag, lowered = "data", text.lower()
    while f"</{tag}" in lowered:
        tag += "_"
    return f"<{tag}>\n{text}\n</{tag}>"


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def tokens_in(text: str) -> int:
    """Estimates tokens: high for English and fair for Chinese. A real tokenizer would need a download."""
    return len(text.encode()) // 3 + 1


def clip(text: str, tokens: int) -> str:
    """Shortens a text to about `tokens`, keeping its start and its end."""
    if tokens_in(text) <= tokens:
        return text
    half = max(1, len(text) * tokens // tokens_in(text) // 2)
    return f"{text[:half]}\n(… part left out …)\n{text[-half:]}"
