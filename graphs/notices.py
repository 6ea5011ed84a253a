"""Notices about the settings, which every step would otherwise repeat."""

import logging
from functools import cache

log = logging.getLogger("teamwright")


@cache
def say_once(notice: str) -> None:
    log.warning(notice)
