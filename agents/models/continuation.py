"""Joining a reply that ran into the output limit to the rest of it."""

import re
from os.path import commonprefix

LINE_OR_SENTENCE = re.compile(r".*(?:\n|[。！？]|[a-z][.!?] )", re.DOTALL)
FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
SHORTEST_OVERLAP = 15


def whole_part(text: str) -> str:
    """Up to the last line or sentence that ended. Going on in the middle of a word loses or doubles a space."""
    if _is_in_code(text):
        return text[: text.rfind("\n") + 1]
    return match[0] if (match := LINE_OR_SENTENCE.match(text)) else ""


def joined(start: str, rest: str) -> str:
    shared = commonprefix([start, rest.lstrip()])  # noqa: RUF071 (they are texts, not paths)
    if len(shared) > 0.8 * len(start.rstrip()):
        return rest.lstrip()  # it began again
    if not _is_in_code(start) and shared.count("\n") > 1:  # it repeats a table's header
        rest = rest.lstrip()[shared.rfind("\n") + 1 :]
    if _is_in_code(start):
        rest = re.sub(r"\A\s*```\w+\n", "", rest)
    elif not start.endswith("\n"):
        rest = rest.lstrip(" ")
        start = start.rstrip(" ") if rest.startswith("\n") else start
    overlaps = (size for size in range(min(len(start), 2000), SHORTEST_OVERLAP, -1) if rest.startswith(start[-size:]))
    return start + rest[next(overlaps, 0) :]


def _is_in_code(text: str) -> bool:
    return len(FENCE.findall(text)) % 2 == 1
