"""Ends every MCP session when the process does. Light to import, unlike the sessions themselves."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

from tools.loop import submit

T = TypeVar("T")
CLOSING_SECONDS = 3

_stops: dict[asyncio.Task[Any], Callable[[], object]] = {}
_used = threading.Event()


def stop_at_close(task: asyncio.Task[Any], stop: Callable[[], object]) -> None:
    """For a task on the lasting loop: `close_all` will call `stop` and wait for it."""
    _used.set()
    _stops[task] = stop
    task.add_done_callback(_stops.pop)


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Runs `work` on the lasting loop, without the caller's context, until it ends or `close_all` cancels it."""

    async def watched() -> T:
        task = asyncio.current_task()
        assert task
        stop_at_close(task, task.cancel)
        return await work

    _used.set()
    return Context().run(submit, watched())


@atexit.register
def close_all() -> None:
    """A session that is used afterwards opens again."""
    if _used.is_set():
        with suppress(TimeoutError):
            submit(_close()).result(CLOSING_SECONDS)


async def _close() -> None:
    for stop in list(_stops.values()):
        stop()
    if _stops:
        await asyncio.wait(_stops)
