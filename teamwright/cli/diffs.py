"""An edit as a reader sees it: the changed paragraphs, with a little of the text around each change."""

import re

from rich.text import Text

from graphs.run.console import printable
from knowledge.manuscripts.changes import Change, changes, in_phrases
from teamwright.cli.wrapping import break_between_characters

CONTEXT = 40
BRACKETS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
STYLES = {"same": "", "removed": "red", "added": "green"}

break_between_characters()


def as_text(before: str, after: str) -> str:
    """Returns the changes as plain text, or nothing if there are none."""
    return "".join(BRACKETS[kind].format(text) for kind, text in _excerpts(before, after))


def as_rich(before: str, after: str) -> Text:
    """`as_text` in colour. The brackets stay, or a copy would read 15 changed to 30 as 1530."""
    pieces = _excerpts(before, after)
    return Text.assemble(*((BRACKETS[kind].format(printable(text)), STYLES[kind]) for kind, text in pieces))


def _excerpts(before: str, after: str) -> list[Change]:
    pieces = in_phrases(changes(before, after)) if before != after else []
    return [
        (kind, _context(text, follows=n > 0, leads=n < len(pieces) - 1) if kind == "same" else _visible(text))
        for n, (kind, text) in enumerate(pieces)
    ]


def _visible(change: str) -> str:
    return change.replace("\n", "↵\n") if change.isspace() else change


def _context(text: str, *, follows: bool, leads: bool) -> str:
    """Unchanged text, which follows a change, leads to one, or both."""
    lines = text.split("\n")
    if follows and leads and len(lines) == 1 and len(text) <= 2 * CONTEXT:
        return text
    head, tail = lines[0], lines[-1]
    if len(head) > CONTEXT:
        head = re.sub(r" [A-Za-z]*$", " ", head[:CONTEXT]) + "…"
    if len(tail) > CONTEXT:
        tail = "…" + re.sub(r"^[A-Za-z]* ", " ", tail[-CONTEXT:])
    if follows and leads:
        return head + tail[1:] if len(lines) == 1 else f"{head}\n\n{tail}"
    return head if follows else tail
