"""The `length` check: a text is as long as its request says."""

import math
import re
from dataclasses import dataclass

from agents.checks import Check, failed, passed
from agents.checks.counting import COUNTERS, Measure
from agents.checks.instruction import parted
from agents.checks.named_length import Mention, named_lengths
from agents.language import is_chinese

NAME = "length"
LEEWAY_PERCENT = 20
AT_MOST = re.compile(
    r"\b(?:at most|(?:no|not|\w+n't|never)(?: \w+){0,2} (?:(?:more|longer) than|over|above|exceed(?:ing)?)|under|below"
    r"|within"
    r"|(?:fewer|less|shorter) than|up to|max(?:imum)?|limit(?:ed)?|cap(?:ped)?|or (?:less|fewer)|tops|keep \w+ to)\b"
    r"|[不别勿][要得能可]?(?:超[过出]?|多于|大于|高于)|最多|至多|不到|少于|上限|限|以内|之内|以下|内|[<≤]",
    re.IGNORECASE,
)
AT_LEAST = re.compile(
    r"\b(?:at least|(?:no|not)(?: be)? (?:fewer|less|shorter) than|min(?:imum)?|or (?:more|longer))\b"
    r"|不[要得能可]?(?:少于|低于|小于)|至少|最少|起码|以上|[>≥+]",
    re.IGNORECASE,
)
MORE_THAN = re.compile(r"\b(?:more than|longer than|over)\b|超过|多于", re.IGNORECASE)
ABOUT = re.compile(r"about|around|roughly|approx|or so|~|约|大概|左右|上下", re.IGNORECASE)
LOOSE_LIMIT = re.compile(r"\bfit|控制")
EXACTLY = re.compile(r"exactly|precisely|正好|恰好|刚好|整", re.IGNORECASE)


@dataclass(frozen=True)
class Length:
    # "words" also stands for 字.
    measure: Measure
    least: int = 0
    most: int | None = None

    def count(self, text: str) -> int:
        return COUNTERS[self.measure](text)

    def holds(self, text: str) -> bool:
        count = self.count(text)
        return count >= self.least and (self.most is None or count <= self.most)


def wanted_length(request: str) -> Length | None:
    """The one length that a request sets for the whole answer."""
    lengths = set(map(_length, named_lengths(parted(request).instruction)))
    if len(lengths) == 2:
        upper, lower = sorted(lengths, key=lambda bound: bound.least)
        are_two_ends = upper.measure == lower.measure and not upper.least and lower.most is None
        if are_two_ends and lower.least <= (upper.most or 0):
            return Length(lower.measure, lower.least, upper.most)
    return lengths.pop() if len(lengths) == 1 else None


def _length(mention: Mention) -> Length:
    measure, count, wording = mention.measure, mention.count, mention.wording
    if mention.up_to:
        ends = Length(measure, count, mention.up_to)
        return Length(measure, _about(count)[0], _about(mention.up_to)[1]) if ABOUT.search(wording) else ends
    if AT_LEAST.search(wording):
        return Length(measure, least=count)
    if AT_MOST.search(wording):
        return Length(measure, most=_about(count)[1] if ABOUT.search(wording) else count)
    if MORE_THAN.search(wording):
        return Length(measure, least=count)
    if LOOSE_LIMIT.search(wording) and not ABOUT.search(wording):
        return Length(measure, most=_about(count)[1])
    is_counted_roughly = measure in ("words", "characters") and count >= 10 and not EXACTLY.search(wording)
    return (
        Length(measure, *_about(count))
        if is_counted_roughly or ABOUT.search(wording)
        else Length(measure, count, count)
    )


def _about(count: int) -> tuple[int, int]:
    leeway = math.ceil(count * LEEWAY_PERCENT / 100)
    return max(count - leeway, 1), count + leeway


def length(text: str, wanted: Length) -> Check:
    count, least, most = wanted.count(text), wanted.least, wanted.most
    unit = "字 (characters and punctuation)" if wanted.measure == "words" and is_chinese(text) else wanted.measure
    if most is None or not least:
        bounds, aim = (f"at least {least}", least * 1.1) if most is None else (f"at most {most}", most * 0.9)
    else:
        bounds, aim = f"{least} to {most}" if least < most else f"exactly {most}", (least + most) / 2
    finding = f"Length in {unit}: {count}. The request calls for {bounds}."
    if wanted.holds(text):
        return passed(NAME, finding)
    # Aiming inside the range leaves room for a model's rough counting.
    mend = f"{'Add' if count < least else 'Cut'} about {abs(round(aim) - count)}"
    return failed(NAME, f"{finding} {mend}, and reply with the whole text.")
