"""The units that answers are converted between. Any other word after a number is only a label."""

import re
from dataclasses import dataclass
from fractions import Fraction

# An English word may take a plural s. An underscore stands for a space.
TABLE = {
    "share": {"1/100": "% percent per_cent", "1/1000": "‰"},
    "length": {
        "1/1000": "mm millimeter millimetre 毫米",
        "1/100": "cm centimeter centimetre 厘米",
        "1/10": "dm 分米",
        "1": "m meter metre 米",
        "1000": "km kilometer kilometre 千米 公里",
        "0.0254": "inch inches 英寸",
        "0.3048": "ft foot feet 英尺",
        "0.9144": "yd yard",
        "1609.344": "mi mile 英里",
    },
    "mass": {
        "1/1000": "mg milligram 毫克",
        "1": "g gram 克",
        "500": "斤",
        "1000": "kg kilogram 千克 公斤",
        "1000000": "tonne 吨",
        "28.349523125": "oz ounce",
        "453.59237": "lb pound 磅",
    },
    "time": {
        "1/1000": "ms millisecond 毫秒",
        "1": "s sec second 秒 秒钟",
        "60": "min minute 分钟",
        "3600": "h hr hour 小时 个小时",
        "86400": "day 天",
        "604800": "week 周 星期",
    },
    "months": {"1": "month 个月", "12": "year 年"},
    "length^3": {"1/1000000": "ml mL milliliter millilitre 毫升", "1/1000": "l L liter litre 升"},
    "speed": {"1": "m/s 米/秒", "5/18": "km/h kph 千米/时 千米/小时 公里/小时", "0.44704": "mph miles_per_hour"},
    "dollars": {"1": "$ dollar USD 美元", "1/100": "cent 美分"},
    "yuan": {"1": "¥ yuan RMB CNY 元", "1/10": "角"},
    "euros": {"1": "€ euro EUR 欧元"},
    "sterling": {"1": "£ GBP 英镑"},
    "degrees": {"1": "° °C °F degree 度"},
    **{letter: {"1": letter} for letter in "NJWVK"},
}

POWERS = {"square ": 2, "sq ": 2, "平方": 2, "cubic ": 3, "立方": 3}


@dataclass(frozen=True)
class Unit:
    measures: str
    size: Fraction


UNITS = {
    spelling.replace("_", " "): Unit(measures, Fraction(size))
    for measures, sizes in TABLE.items()
    for size, spellings in sizes.items()
    for spelling in spellings.split()
}
SPELLING = "|".join(
    re.escape(word) + ("s?" if len(word) > 1 and word.isascii() else "")
    for word in sorted(UNITS, key=len, reverse=True)
)
UNIT = re.compile(
    rf" ?(?P<before>square |sq |cubic |平方|立方)?(?P<name>{SPELLING})"
    # A bracket makes a function of a word, as in min(a, b), but only a remark after 元 or %.
    r"(?:\^(?P<after>[23]|\([23]\))|(?![a-zA-Z^_]|(?<=[a-zA-Z])\())"
)


def unit_of(match: re.Match[str]) -> Unit:
    unit = UNITS.get(match["name"]) or UNITS[match["name"][:-1]]
    power = POWERS.get(match["before"]) or int((match["after"] or "1").strip("()"))
    return unit if power == 1 else Unit(f"{unit.measures}^{power}", unit.size**power)
