"""Numbers as people write them: 1,200, 1200.0, 1.2 thousand, 一千二百 and twelve hundred are one number."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "trillion": 12}
SCALES |= {"百": 2, "千": 3, "万": 4, "萬": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
CHINESE_SCALE = "十万|百万|千万|万亿|[万萬亿億]|百(?!分)|千(?![米克瓦卡])"
SCALE = rf" ?(?:{CHINESE_SCALE}|(?:hundred|thousand|[mb]illion|trillion)\b)|(?:k|m|bn)\b"
GROUPED = r"\d{1,3}(?:[,'’]\d{3})+(?!\d)(?:\.\d+)?"
DIGITS = re.compile(rf"(?P<digits>{GROUPED}|\d+(?:\.\d+(?!\.?\d))?)(?P<scale>{SCALE})?", re.IGNORECASE)
# 1.200,50 and 1 200: read in sources only, as a second reading.
CONTINENTAL = re.compile(r"(?<![\d.,])(\d{1,3}(?:[. ]\d{3})+|\d+)(?:,(\d{1,2}))?(?!\d)")
ON_THE_HOUR = re.compile(r"(?<=\d):00\b")

UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
MONTHS = "january february march april may june july august september october november december"
VALUES = {word: value for value, word in enumerate(UNITS.split())}
VALUES |= {word: 10 * value for value, word in enumerate(TENS.split(), 2)}
VALUES |= {
    word: value for words in ("零一二三四五六七八九", "〇壹贰叁肆伍陆柒捌玖") for value, word in enumerate(words)
}
VALUES |= {"两": 2, "兩": 2}
MULTIPLIERS = {word: 10**power for word, power in SCALES.items() if word not in ("k", "m", "bn")}
MULTIPLIERS |= {"十": 10, "拾": 10, "佰": 100, "仟": 1000}
NAMED = {word: value for words in (ORDINALS, MONTHS) for value, word in enumerate(words.split(), 1)}
NAMED |= {month[:3]: NAMED[month] for month in MONTHS.split()} | {"once": 1, "twice": 2, "dozen": 12, "half": 50}

ENGLISH_WORD = "|".join(word for word in VALUES | MULTIPLIERS if word.isascii())
ENGLISH = re.compile(rf"\b(?:{ENGLISH_WORD})\b(?:(?:[ -]|(?<=hundred) and )(?:{ENGLISH_WORD})\b)*")
CHINESE_WORD = "[" + "".join(word for word in VALUES | MULTIPLIERS if len(word) == 1) + "]"
CHINESE = re.compile(rf"({CHINESE_WORD}{{1,30}})(?:点([零一二三四五六七八九]{{1,9}}))?")
# Plainly a figure, unlike 十分 (very), 千万 (by all means) or 一些 (some).
CHINESE_FIGURE = re.compile(
    rf"[一二两三四五六七八九][十百千万]{CHINESE_WORD}{{0,28}}(?!点)|十[一二三四五六七八九](?!点)"
)


@dataclass(frozen=True)
class Figure:
    written: str
    value: Decimal
    # Without its scale word: 1.2 for "1.2 million".
    bare: Decimal


def figures_in(text: str) -> Iterator[Figure]:
    """The numbers that a text asserts. Those in English words are left out, since most are not figures."""
    text = ON_THE_HOUR.sub("", _normalised(text))
    for match in DIGITS.finditer(text):
        bare = Decimal(re.sub("[,'’]", "", match["digits"]))
        yield Figure(match[0], bare.scaleb(SCALES.get((match["scale"] or "").strip().lower(), 0)), bare)
    for match in CHINESE_FIGURE.finditer(text):
        value = Decimal(_spelled(match[0]))
        yield Figure(match[0], value, value)


class Stated:
    """The numbers that a source states, in every reading that they allow."""

    def __init__(self, text: str) -> None:
        figures = list(figures_in(text))
        self.scaled = {figure.bare for figure in figures if figure.bare != figure.value}
        self.values = {figure.value for figure in figures} | set(_other_readings(_normalised(text).lower()))
        self.unscaled = {figure.value for figure in figures if figure.bare == figure.value}

    def __contains__(self, figure: Figure) -> bool:
        if figure.value == figure.bare:
            return figure.value in self.values or figure.value in self.scaled
        # A table may give its scale once, in its heading.
        return figure.value in self.values or figure.bare in self.unscaled


def _normalised(text: str) -> str:
    # A Chinese comma parts two numbers, and a raised digit is no part of the one before it.
    return unicodedata.normalize("NFKC", re.sub("[，⁰¹²³⁴-⁹]", r"; \g<0> ", text))


def _other_readings(text: str) -> Iterator[Decimal]:
    for whole, fraction in CONTINENTAL.findall(text):
        if fraction or not whole.isdigit():
            yield Decimal(f"{re.sub('[. ]', '', whole)}.{fraction or 0}")
    for match in ENGLISH.finditer(text):
        yield Decimal(_spelled(re.findall(rf"\b(?:{ENGLISH_WORD})\b", match[0])))
    for whole, fraction in CHINESE.findall(text):
        yield Decimal(_spelled(whole))
        if fraction:
            yield Decimal(f"{_spelled(whole)}.{''.join(str(VALUES[digit]) for digit in fraction)}")
    yield from (Decimal(NAMED[word]) for word in re.findall("[a-z]+", text) if word in NAMED)


def _spelled(words: Iterable[str]) -> int:
    words = list(words)
    if not any(word in MULTIPLIERS or word.isascii() for word in words):  # digit by digit, as in 二〇二四
        return int("".join(str(VALUES[word]) for word in words))
    parts: list[int] = []
    for word in words:
        if word in VALUES:
            parts.append(VALUES[word])
            continue
        smaller = 0
        while parts and parts[-1] < MULTIPLIERS[word]:
            smaller += parts.pop()
        parts.append((smaller or 1) * MULTIPLIERS[word])
    return sum(parts)
