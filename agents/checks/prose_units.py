"""The unit after a number in prose, which has more kinds than an answer to a sum."""

import re
from fractions import Fraction

from agents.checks.units import UNIT, Unit, unit_of

MORE_UNITS = {
    "points": "percentage points?|个百分点",
    "fahrenheit": "° ?F|degrees Fahrenheit|华氏度",
    "degrees": "摄氏度",
    "yuan": "块钱?|人民币",
    "dollars": "US dollars?|美金",
    "yen": "yen|JPY|日元",
    "HKD": "HKD|港[元币]",
    "times": "times|x|×|fold|倍",
    "discount": "折",
    "am": r"(?i:a\.?m)|in the morning",
    "pm": r"(?i:p\.?m)|in the (?:afternoon|evening)",
    "calendar month": "月",
    **{
        f"{size}B": f"{size}i?B|(?i:{name}bytes?)"
        for size, name in zip("KMGT", ("kilo", "mega", "giga", "tera"), strict=True)
    },
    **{symbol: symbol for symbol in ("kWh", "kW", "MW", "GW", "mAh", "GHz", "MHz", "Hz", "Mbps", "Gbps", "亩", "公顷")},
}
MORE_UNIT = re.compile(f" ?(?:{'|'.join(f'({spellings})' for spellings in MORE_UNITS.values())})(?![A-Za-z])")
BEFORE_UNIT = re.compile(
    r"-|[多余来]|个(?=星期)| (?:more|full|whole|extra|further|additional|straight|consecutive|working|business)\b"
)
ERA = re.compile(" ?(?:(?P<decade>decades?)|centur(?:y|ies)|个世纪)")


def unit_at(text: str, position: int, end: int) -> tuple[Unit | None, int]:
    """The unit and where it ends, or None and `end`."""
    if filler := BEFORE_UNIT.match(text, position):
        position = filler.end()
    if more := MORE_UNIT.match(text, position):
        return Unit(list(MORE_UNITS)[(more.lastindex or 1) - 1], Fraction(1)), more.end()
    if era := ERA.match(text, position):
        return Unit("months", Fraction(120 if era["decade"] else 1200)), era.end()
    if known := UNIT.match(text, position):
        return unit_of(known), known.end()
    return None, end
