"""Numbers as people write them: 1,200, 1200.0, 1.2 thousand, 一千二百 and twelve hundred are one number."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from knowledge.powers import normal_form

SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "b": 9, "bn": 9, "trillion": 12}
SCALES |= {"百": 2, "千": 3, "万": 4, "萬": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
SCALE_WORD = "十万|百万|千万|万亿|[万萬亿億]|百(?!分)|千(?![米克瓦卡兆])|(?:hundred|thousand|[mb]illion|trillion)"
GROUPED = r"\d{1,3}(?:[,'’]\d{3})+(?!\d)(?:\.\d+)?"
# 1.200,50 and 1 200.
CONTINENTAL = r"(?<![\d.,])(\d{1,3}(?:[. ]\d{3})+|\d+)(?:,(\d{1,2}))?(?!\d)"
DIGITS = re.compile(
    rf"(?:(?P<continental>\d{{1,3}}(?:\.\d{{3}})+,\d\d?(?!\d))|(?P<dotted>\d+(?:\.\d+){{2,}})"
    rf"|(?P<digits>{GROUPED}|\d+(?:\.\d+)?|(?<![\w.])\.\d+))"
    rf"(?:(?P<wan>万(?P<thousands>\d)千)|(?P<scale> ?(?:{SCALE_WORD}))|(?P<letter>(?:k|m|bn?)\b)|(?P<pm> ?p\.?m\b))?",
    re.IGNORECASE,
)
# The 3 of "3 to 5 million".
RANGE_SCALE = re.compile(rf" ?(?:[-–~至到]|to|and) ?[\d,.]+ ?({SCALE_WORD})", re.IGNORECASE)
# A table gives its scale once, as in 单位：万元 or "in millions".
TABLE_SCALE = re.compile(rf"(?:[:(]|\bin|[$€£¥]) ?({SCALE_WORD})", re.IGNORECASE)
# The 63 of 1756–63, but not the month of 2001-03-15.
END_YEAR = re.compile(r"(?<=(?<![\d.,$€£¥])(1\d{3}|20\d\d)[-–—/~至])\d\d(?![-/.,]?\d| ?%)")
ON_THE_HOUR = re.compile(r"(?<=\d):00\b")
CHINESE_UNIT = "天|个?(?:月|小时|工作日)|年|周|分钟|元|岁|倍|折"
UNIT = re.compile(rf" ?(?:%|{CHINESE_UNIT}|(?:minute|hour|day|night|week|month|year|percent|dollar|euro|yuan)s?\b)")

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
MULTIPLIERS = {word: 10**power for word, power in SCALES.items() if len(word) > 2 or not word.isascii()}
MULTIPLIERS |= {"十": 10, "拾": 10, "佰": 100, "仟": 1000}
NAMED = {word: value for words in (ORDINALS, MONTHS) for value, word in enumerate(words.split(), 1)}
NAMED |= {month[:3]: NAMED[month] for month in MONTHS.split()} | {"once": 1, "twice": 2, "dozen": 12, "half": 50}
del NAMED["may"]

ENGLISH_WORD = "|".join(word for word in VALUES | MULTIPLIERS if word.isascii())
ENGLISH = re.compile(rf"\b(?:{ENGLISH_WORD})\b(?:(?:[ -]|(?<=hundred) and )(?:{ENGLISH_WORD})\b)*")
CHINESE_WORD = "[" + "".join(word for word in VALUES | MULTIPLIERS if len(word) == 1) + "]"
CHINESE = re.compile(rf"({CHINESE_WORD}{{1,30}})(?:点([零一二三四五六七八九]{{1,9}}))?")
# Plainly a figure, unlike 十分 (very), 千万 (by all means), 一些 (some) or 这一百分比 (this percentage).
CHINESE_FIGURE = re.compile(
    rf"(?<![这那统唯同每某任\d点])(?:[一二两三四五六七八九][十百千万]{CHINESE_WORD}{{0,28}}+|十[一二三四五六七八九]"
    rf"|(?<![几数])[三四五六七八九十](?={CHINESE_UNIT}))(?![点分])"
)
PARTS = {"half": 2, "quarter": 4} | {word: NAMED[word] for word in ORDINALS.split()[2:]}
FRACTION = re.compile(
    rf"\b(?P<count>an?|{ENGLISH_WORD})[ -](?P<part>{'|'.join(PARTS)})s?\b|\bhalf\b|一半"
    rf"|(?P<below>{CHINESE_WORD}{{1,3}})分之(?P<above>{CHINESE_WORD}{{1,3}})",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Figure:
    written: str
    value: Decimal
    # What else it may mean, such as 14 for "2 pm".
    other: Decimal | None = None
    has_unit: bool = False
    # The text on either side of it.
    before: str = field(default="", compare=False)
    after: str = field(default="", compare=False)


def figures_in(text: str) -> Iterator[Figure]:
    """Yields the numbers that a text asserts. Those in English words are left out, since most are not figures."""
    text = ON_THE_HOUR.sub("", _normalised(text))
    for match in DIGITS.finditer(text):
        if match["dotted"]:  # a date or a version
            yield from (Figure(match[0], Decimal(part)) for part in match["dotted"].split("."))
        else:
            has_unit = bool(UNIT.match(text, match.end())) or text[match.start() - 1 : match.start()] in tuple("$€£¥")
            yield Figure(match[0], *_readings(match), has_unit, *_around(match))
    for match in CHINESE_FIGURE.finditer(text):
        yield Figure(match[0], Decimal(_spelled(match[0])), None, bool(UNIT.match(text, match.end())), *_around(match))


def in_digits(text: str) -> str:
    """Rewrites as digits the numbers in words that count something, as in "six months", 二个月 and 百分之八十."""
    text = re.sub(rf"百分之({CHINESE_WORD}{{1,9}})(?!点)", lambda match: f"{_spelled(match[1])}%", text)
    text = re.sub(
        rf"(?<![\d几数{CHINESE_WORD[1:-1]}])(?![百千万萬亿億]){CHINESE_WORD}{{1,30}}(?={CHINESE_UNIT})",
        lambda match: str(_spelled(match[0])),
        text,
    )
    # "One" is as often a pronoun, and the "million" of "3 million" is read with its digits.
    return re.sub(
        rf"(?i)(?!one\b(?! (?:hundred|thousand)|{UNIT.pattern})|{SCALE_WORD}){ENGLISH.pattern}",
        lambda match: str(_spelled(re.findall(rf"\b(?:{ENGLISH_WORD})\b", match[0].casefold()) or "零")),
        text,
    )


def without_fractions(text: str) -> tuple[str, list[float]]:
    """Takes out the fractions in words, such as "three-quarters" and 四分之三, and returns them too."""
    found = list[float]()

    def take(match: re.Match[str]) -> str:
        if match["below"]:
            found.append(_spelled(match["above"]) / max(1, _spelled(match["below"])))
        else:
            found.append(VALUES.get((match["count"] or "").lower(), 1) / PARTS[(match["part"] or "half").lower()])
        return " "

    return FRACTION.sub(take, text), found


def _around(match: re.Match[str]) -> tuple[str, str]:
    return match.string[max(0, match.start() - 24) : match.start()], match.string[match.end() : match.end() + 12]


def _readings(match: re.Match[str]) -> tuple[Decimal, Decimal | None]:
    if match["continental"]:
        return Decimal(match["continental"].replace(".", "").replace(",", ".")), None
    bare = Decimal(re.sub("[,'’]", "", match["digits"]))
    if match["wan"]:
        return bare * 10_000 + int(match["thousands"]) * 1000, None
    if match["scale"]:
        return _scaled(bare, match["scale"]), None
    if match["letter"]:  # 5m may be metres
        return _scaled(bare, match["letter"]), bare
    if year := END_YEAR.match(match.string, match.start()):
        start = int(year[1])
        span = (int(year[0]) - start) % 100
        # Only a short range crosses a century, as 1999–00 does. 2024-03 is a month.
        if span and (int(year[0]) > start % 100 or span < 5):
            return bare, Decimal(start + span)
    if shared := RANGE_SCALE.match(match.string, match.end()):
        return bare, _scaled(bare, shared[1])
    return bare, bare + 12 if match["pm"] else None


def _scaled(number: Decimal, word: str) -> Decimal:
    return number.scaleb(SCALES[word.strip().lower()])


class Stated:
    """The numbers that a source states, in every reading that they allow."""

    def __init__(self, text: str) -> None:
        text = _normalised(text)
        self.written = {value for one in figures_in(text) for value in (one.value, one.other) if value is not None}
        # The powers of ten that it gives for a whole table.
        self.powers = {SCALES[word.lower()] for word in TABLE_SCALE.findall(text)}
        self.values = {value.scaleb(power) for power in self.powers for value in self.written} | self.written
        self.values.update(_other_readings(text))

    def __contains__(self, figure: Figure) -> bool:
        return figure.value in self.values or figure.other in self.values


def _normalised(text: str) -> str:
    # A Chinese comma parts two numbers, and a raised digit is no part of the one before it.
    return normal_form(re.sub("，|[⁰¹²³⁴-⁹]+", r"; \g<0> ", text))


def _other_readings(text: str) -> Iterator[Decimal]:
    if re.search(r"\bMay\b", text):  # in small letters it is the verb
        yield Decimal(5)
    text = text.lower()
    # The 3.11 of 3.11.4, and the cells of a line such as bolt,5,120.
    yield from map(Decimal, re.findall(r"(?<![\d.])\d+\.\d+(?=\.\d)", text))
    yield from (Decimal(cell) for cells in re.findall(r"[^\d\s],(\d[\d,]*)", text) for cell in cells.split(",") if cell)
    for whole, fraction in re.findall(CONTINENTAL, text):
        if fraction or not whole.isdigit():
            yield Decimal(f"{re.sub('[. ]', '', whole)}.{fraction or 0}")
    # The 万 of 5.6 万 is read with its digits, and is no 10,000.
    text = re.sub(rf"(?<=\d)(?: ?(?:{SCALE_WORD}))+", ";", text)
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
    if len(words) > 2 and words[-2] in ("百", "千", "万") and words[-1] in VALUES:  # 一万五 is 一万五千
        words.append({"百": "十", "千": "百", "万": "千"}[words[-2]])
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
