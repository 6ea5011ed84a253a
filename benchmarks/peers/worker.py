"""A contender's process. Each line in is a list of [thread, request] to run at once; each line out, what that took."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable

# From a thread's name, a request and any further arguments of the job to the result, which must fit in JSON.
Run = Callable[..., Awaitable[object]]


def cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


async def serve(run: Run) -> None:
    spent = cpu_seconds()
    while line := await asyncio.to_thread(sys.stdin.readline):
        started = time.perf_counter()
        results = await asyncio.gather(*(run(*job) for job in json.loads(line)))
        wall = time.perf_counter() - started
        # Since the last answer, so that work put off until after a run is counted too.
        before, spent = spent, cpu_seconds()
        print(json.dumps({"wall": wall, "cpu": spent - before, "results": results}), flush=True)
