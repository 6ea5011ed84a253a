"""The clock."""

import asyncio
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from mcp.server.lowlevel import Server

from tools.policy import READ_ONLY, ToolPolicy
from tools.servers.base import serve_stdio, tool_server

OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])(\d{1,2})(?::?([0-5]\d))?")
BEIJING = ("asia/beijing", "beijing", "北京", "北京时间")


async def get_current_time(timezone: str = "local") -> str:
    """The date, time and UTC offset now. timezone: an IANA name such as Asia/Shanghai."""
    now = await _now(timezone)
    return f"{now:%Y-%m-%d %H:%M:%S, %A} in {timezone} ({_offset(now)})"


async def get_timezone_offset(timezone: str) -> str:
    """A time zone's present offset from UTC."""
    return f"{timezone} is at {_offset(await _now(timezone))}"


async def _now(name: str) -> datetime:
    return datetime.now(UTC).astimezone(await asyncio.to_thread(_zone, name))


def _offset(moment: datetime) -> str:
    digits = f"{moment:%z}"
    return f"UTC{digits[:3]}:{digits[3:]}"


def _zone(name: str) -> tzinfo | None:
    key = name.strip().lower().replace(" ", "_")
    if key in ("", "local"):
        return None
    if offset := OFFSET.fullmatch(key):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    zones = _zones()
    if key not in zones:
        nearest = [zones[match] for match in get_close_matches(key, zones, 1)] or ["Asia/Shanghai"]
        raise ValueError(f"Unknown time zone {name!r}. Use an IANA name such as {nearest[0]}.")
    return ZoneInfo(zones[key])


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones())
    cities = {name.rpartition("/")[2].lower(): name for name in names}
    return cities | {name.lower(): name for name in names} | dict.fromkeys(BEIJING, "Asia/Shanghai")


def build_server() -> Server:
    return tool_server("clock", {get_current_time: READ_ONLY, get_timezone_offset: ToolPolicy("reads", redundant=True)})


if __name__ == "__main__":
    serve_stdio(build_server())
