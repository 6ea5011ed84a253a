"""Line breaks for Chinese and Japanese, which have no spaces between words."""

import re

from rich import _wrap

WIDE = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff60]"
# No line ends with the former, or begins with the latter.
OPENING, CLOSING = r"[（《〈「『【“‘(\[{]", r"[，。、；：？！）》〉」』】”’…,.;:?!%)\]}]"
BREAK = rf"(?:(?<={WIDE})|(?={WIDE}))(?<!{OPENING})(?!{CLOSING})"


def break_between_characters() -> None:
    """Rich breaks only at spaces, which leaves a line half empty before a long clause. It has no setting for that."""
    _wrap.re_word = re.compile(rf"\s*\S(?:(?!{BREAK})\S)*\s*")
