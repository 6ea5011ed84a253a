"""Joining a reply that ran into the output limit to the rest of it."""

import re

LINE_OR_SENTENCE = re.compile(r".*(?:\n|[。！？]|[a-z][.!?] )", re.DOTALL)
FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
SAME_START = 40
SHORTEST_OVERLAP = 15


def whole_part(text: str) -> str:
    """Up to the last line or sentence that ended. Going on in the middle of a word loses or doubles a space."""
    if _is_in_code(text):
        return text[: text.rfind("\n") + 1]
    return match[0] if (match := LINE_OR_SENTENCE.match(text)) else ""


def joined(start: str, rest: str) -> str:
    if rest.lstrip().startswith(start[:SAME_START].strip()) and not _is_in_code(start[:SAME_START]):
        return rest  # it began again
    if _is_in_code(start):
        rest = re.sub(r"\A\s*```\w+\n", "", rest)
    elif not start.endswith("\n"):
        rest = rest.lstrip(" ")
    overlaps = (size for size in range(min(len(start), 2000), SHORTEST_OVERLAP, -1) if rest.startswith(start[-size:]))
    return start + rest[next(overlaps, 0) :]


def _is_in_code(text: str) -> bool:
    return len(FENCE.findall(text)) % 2 == 1
