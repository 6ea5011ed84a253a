"""The dates that a text names, and the days between them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import combinations

from agents.checks.arithmetic import MONTH, amount_of
from agents.checks.claims import Claim
from agents.checks.numbers import NAMED, Figure

DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号]",
        rf"\b(?P<day>\d\d?)(?:st|nd|rd|th)? (?P<month>{MONTH})\b,?(?: (?P<year>\d{{4}}))?",
        rf"\b(?P<month>{MONTH})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?:,? (?P<year>\d{{4}}))?",
    )
]
DAYS = re.compile(r"[ *-]*(?:(?:calendar |more )?(?:days?|nights?)\b|[天晚])")


def days_between(text: str, today: date) -> set[int]:
    """With the last day counted and without. A date with no year is taken to be in this one."""
    days = {*_dates(text, today.year), today}
    return {abs((one - other).days) + last for one, other in combinations(days, 2) for last in (0, 1)}


def is_of_today(figure: Figure, claim: Claim, today: date) -> bool:
    """Today's date needs no source. Nor does this year, where none is cited."""
    parts = (today.year, today.month, today.day)
    if figure.value not in parts or amount_of(figure):
        return False
    return today in _dates(claim.text, today.year) or (figure.value == today.year and not claim.labels)


def _dates(text: str, year: int) -> Iterator[date]:
    for match in (match for pattern in DATES for match in pattern.finditer(text)):
        month = int(match["month"]) if match["month"].isdigit() else NAMED.get(match["month"].lower(), 5)
        with suppress(ValueError):
            yield date(int(match["year"] or year), month, int(match["day"]))
