"""Finds the fenced code of a reply, and the prose around it."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

PYTHON = {"python", "py", "python3"}


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    # Of the reply, counted from 0, fences included.
    lines: range


@cache
def _parser() -> MarkdownIt:
    # As HTML, a line such as <details> would swallow the fence under it.
    parser = MarkdownIt("commonmark").disable(["html_block", "code", "inline"])
    parser.parse("text")  # its first use compiles its rules, which two threads must not do at once
    return parser


def blocks_in(reply: str) -> list[Block]:
    return [
        Block(re.split(r"[^\w+#-]", token.info.strip().lower())[0], token.content, range(*token.map))
        for token in _parser().parse(reply)
        if token.type == "fence" and token.map
    ]


def python_blocks(reply: str) -> list[str]:
    codes = [_unindented(block.code).strip("\n") for block in blocks_in(reply) if block.language in PYTHON]
    return [code for code in codes if code.strip() and not _is_transcript(code)]


def program_in(reply: str) -> str:
    """Returns the reply's Python blocks, joined in order."""
    return "\n".join(f"{code}\n" for code in python_blocks(reply))


def prose_in(reply: str) -> str:
    fenced = {n for block in blocks_in(reply) for n in block.lines}
    return "\n".join(line for n, line in enumerate(re.split(r"\r\n?|\n", reply)) if n not in fenced)


def _unindented(code: str) -> str:
    """Only when it must be, since dedent also empties blank lines inside strings."""
    return textwrap.dedent(code) if code.lstrip("\n").startswith((" ", "\t")) else code


def _is_transcript(code: str) -> bool:
    """A prompt further down may appear in a docstring."""
    lines = (line.strip() for line in code.split("\n"))
    return next((line for line in lines if line and not line.startswith("#")), "").startswith(">>>")


def syntax_tree(program: str) -> ast.Module | None:
    """Parses a program. Returns None if it is invalid: running it gives the better message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(program)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
