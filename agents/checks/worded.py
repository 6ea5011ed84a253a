"""Compares answers in words: yes or no, a name, "no solution"."""

import re

YES = re.compile(r"(?:yes|true|是的?|对|正确|能|可以|成立|存在)(?=$|[,;.!:]| [-(])", re.IGNORECASE)
NO = re.compile(r"(?:no|false|否|不是|不对|错误?|不能|不可以|不成立|不存在)(?=$|[,;.!:]| [-(])", re.IGNORECASE)
NOTHING = re.compile(r"no (?:real )?(?:solution|root)s?|无(?:实数?)?[解根]|没有(?:实数?)?[解根]", re.IGNORECASE)
EMPTY = re.compile(r"\[ ?\]|\{\}|set\(\)|EmptySet|∅|None")
# "Not 480" only sets a number aside.
NEGATION = re.compile(r"(?:\b(?:not|never|cannot)\b|n't\b|不是|不(?!是)|没有)(?! ?[-$]?\d)", re.IGNORECASE)
LINKING = r"(?: is | are | was |是|为)"


def yes_or_no(text: str) -> bool | None:
    for part in (text, _unlabelled(text)):
        if YES.match(part) or NO.match(part):
            return bool(YES.match(part))
    return None


def is_negated(text: str) -> bool:
    return bool(NEGATION.search(text))


def same_words(claimed: str, printed: str) -> bool | None:
    """None where only a reader could tell."""
    printed = _unlabelled(printed)
    if all(NOTHING.search(text) or EMPTY.fullmatch(text) for text in (claimed, printed)):
        return True
    ours, theirs = _bare(claimed), _bare(printed)
    if not ours or not theirs or is_negated(claimed) != is_negated(printed):
        return None
    for short, long in ((ours, theirs), (theirs, ours)):
        if re.fullmatch(rf"{re.escape(short)}(?:{LINKING}.*)?|.*{LINKING}{re.escape(short)}", long):
            return True
    if yes_or_no(claimed) is not None or yes_or_no(printed) is not None:
        return None
    are_names = all(re.fullmatch(r"[a-z]+", text) for text in (ours, theirs))
    is_shortened = ours.startswith(theirs) or theirs.startswith(ours)
    return False if are_names and not is_shortened else None


def _unlabelled(text: str) -> str:
    return re.split(r"[:?] ", text)[-1].strip()


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
