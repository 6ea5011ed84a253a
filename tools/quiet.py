"""Keeps the MCP and HTTP libraries' logging, which quotes URLs and messages with their keys, out of every log."""

import logging
from contextvars import ContextVar
from functools import cache

import mcp.shared.session

HTTP_LOGGERS = ("httpx", *(f"httpcore.{part}" for part in ("connection", "http11", "http2", "proxy", "socks")))

_is_quiet = ContextVar("is_quiet", default=False)


def quiet_task() -> None:
    """For the current task and those that it starts. Other users of httpx keep their logging."""
    _install()
    _is_quiet.set(True)


@cache
def _install() -> None:
    sdk = logging.getLogger("mcp")
    sdk.setLevel(logging.CRITICAL + 1)
    # This module logs through the root functions, which also attach a handler to the terminal.
    vars(mcp.shared.session)["logging"] = sdk
    for name in HTTP_LOGGERS:
        logging.getLogger(name).addFilter(lambda _: not _is_quiet.get())
