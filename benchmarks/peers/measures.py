"""The three measurements of the four-part job. Each gives the rows of a table, the heading first."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from contenders import Contender, Round
from job import CALLS_IN_A_ROW, FOLLOW_UPS, REPLIES, TOPICS, WITHOUT_PROGRAMS, task
from prompts import PrefixCache, Request, tokens
from routing import script

from scripted import Endpoint

Rows = Iterator[list[str]]
Field = Mapping[str, Contender]

SECONDS_A_CALL = 1.0
# Each size is repeated until it has had this many runs.
LEAST_RUNS = 10


def one_job(endpoint: Endpoint, field: Field) -> Rows:
    yield ["", "Model calls", "Input tokens", "Wall time", "Over the floor"]
    endpoint.script.set(**script(REPLIES, SECONDS_A_CALL))
    for name, contender in field.items():
        done = contender.run_new()
        over = done.wall / (CALLS_IN_A_ROW * SECONDS_A_CALL)
        yield [name, f"{len(done.requests)}", f"{tokens(done.requests):,}", f"{done.wall:.2f} s", f"{over:.2f}"]


def own_time(endpoint: Endpoint, field: Field, sizes: Sequence[int], *, programs: bool) -> Rows:
    """The contenders take turns, so that they meet the same load on the machine."""
    yield ["ms a model call, CPU / wall", *(f"{size} at once" for size in sizes)]
    endpoint.script.set(**script(REPLIES if programs else WITHOUT_PROGRAMS, 0))
    cells: dict[str, list[str]] = {name: [] for name in field}
    for size in sizes:
        turns = [[one.run_new(size) for one in field.values()] for _ in range(max(1, LEAST_RUNS // size))]
        for name, rounds in zip(field, zip(*turns, strict=True), strict=True):
            cells[name].append(_for_each_call(rounds))
    yield from ([name, *row] for name, row in cells.items())


def _for_each_call(rounds: Sequence[Round]) -> str:
    cpu = statistics.mean(one.cpu / len(one.requests) for one in rounds)
    wall = statistics.mean(one.wall / len(one.requests) for one in rounds)
    return f"{1000 * cpu:.1f} / {1000 * wall:.1f}"


def cached_share(endpoint: Endpoint, field: Field) -> Rows:
    """After one job has filled the cache. The contenders must keep their threads.

    The script's research is the same each time, so a cache can serve it. In the last column it is new, as a model's is.
    """
    yield ["Input that was sent before (new tokens a job)", "Other jobs", "Follow-ups", "With new research"]
    others = [(f"job {number}", task(number), "") for number in range(1, len(TOPICS))]
    follow_ups = [("job 0", request, "") for request in FOLLOW_UPS]
    researched = [("job 1", request, f"Finding {number}. ") for number, request in enumerate(FOLLOW_UPS)]

    def requests_of(contender: Contender, thread: str, request: str, news: str) -> list[Request]:
        endpoint.script.set(**script(REPLIES | {"research": news + REPLIES["research"]}, 0))
        return contender.run([(thread, request)]).requests

    for name, contender in field.items():
        cache, row = PrefixCache(), [name]
        cache.hits(requests_of(contender, "job 0", task(0), ""))
        for jobs in (others, follow_ups, researched):
            requests = [request for job in jobs for request in requests_of(contender, *job)]
            hits, sent = cache.hits(requests), tokens(requests)
            row.append(f"{hits / sent:.0%} ({(sent - hits) // len(jobs):,})")
        yield row
