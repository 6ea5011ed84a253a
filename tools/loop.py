"""One event loop for the life of the process.

MCP sessions and HTTP connections belong to the loop that opened them, so they cannot live on a caller's
short-lived one.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="teamwright-loop", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` from synchronous code. Ctrl-C cancels it."""
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def detached(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work` from any loop, without the caller's context: it may outlive the run that began it."""
    return await asyncio.wrap_future(Context().run(submit, work))
