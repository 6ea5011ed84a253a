"""The unified diff of two texts, safe to show in a terminal."""

import difflib
import re
from itertools import islice

from tools.workspace.text import with_line_end

# Matching lines takes quadratic time, unless few of them differ.
MAX_COMPARED_LINES = 5000
MAX_SIMILAR_LINES, FEW_LINES = 30_000, 500


def hunks(before: str, after: str) -> str:
    """Empty if only line ends differ."""
    old, new = (re.findall(r".*\n|.+", with_line_end(text, "\n")) for text in (before, after))
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    skipped = max(same - 3, 0)
    old, new = old[skipped:], new[skipped:]
    while min(len(old), len(new)) > 7 and old[-4:] == new[-4:]:
        del old[-1], new[-1]
    if min(len(old), len(new)) > (MAX_SIMILAR_LINES if len({*old} ^ {*new}) < FEW_LINES else MAX_COMPARED_LINES):
        body = [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        body = list(islice(difflib.unified_diff(old, new), 2, None))

    def shown(line: str) -> str:
        if line.startswith("@@"):
            return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), line)
        return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

    return "".join(map(shown, body))


def printable(text: str) -> str:
    """A control character could make a terminal hide part of what is shown."""
    unsafe = r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unsafe, lambda character: ascii(character[0])[1:-1], text)
