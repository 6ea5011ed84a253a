"""Teamwright beside deepagents, langgraph-supervisor and a supervisor that is asked after every step.

They do two jobs on one scripted endpoint: one of four parts, and a cited answer from ten documents. The first run
installs the peers, in an environment of their own.
"""

import argparse
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT), str(ROOT / "tests")]

from contenders import Contender, contending  # noqa: E402
from evidence import CASES, cited_answer, files, indexing  # noqa: E402
from job import REPLIES  # noqa: E402
from measures import Field, Rows, cached_share, one_job, own_time  # noqa: E402
from routing import script  # noqa: E402

from scripted import Endpoint  # noqa: E402

SECTIONS = {
    "job": "the four-part job's calls, tokens and time",
    "cache": "its cacheable prefix",
    "time": "its own time for each call",
    "evidence": "the cited answer",
}
NOTHING_SAVED = {
    "Teamwright, nothing saved": ("teamwright", "none"),
    "deepagents, nothing saved": ("deepagents", "none"),
}
ON_SQLITE = {"Teamwright, SQLite": ("teamwright", "sqlite"), "deepagents, SQLite": ("deepagents", "sqlite")}
AS_A_COMMAND = {"Teamwright, as the command runs it": ("teamwright", "command")}
SUPERVISORS = {
    "langgraph-supervisor": ("langgraph_supervisor", "none"),
    "langgraph-supervisor, patched": ("patched_supervisor", "none"),
    "A supervisor asked after every step": ("stepwise", "none"),
}


def show(rows: Rows) -> None:
    heading = next(rows)
    print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def four_part_job(endpoint: Endpoint, given: argparse.Namespace) -> None:
    everyone = NOTHING_SAVED | ON_SQLITE | AS_A_COMMAND | SUPERVISORS
    with ExitStack() as running:

        @cache
        def started(name: str) -> Contender:
            contender = running.enter_context(contending(*everyone[name], endpoint))
            # Unmeasured: imports are start-up's business.
            endpoint.script.set(**script(REPLIES, 0))
            contender.run_new()
            return contender

        def field(*names: str) -> Field:
            return {name: started(name) for name in names}

        if "job" in given.only:
            show(one_job(endpoint, field(*AS_A_COMMAND, "deepagents, nothing saved", *SUPERVISORS)))
        if "cache" in given.only:
            show(cached_share(endpoint, field(*ON_SQLITE)))
        if "time" in given.only:
            timed = field(*NOTHING_SAVED, *ON_SQLITE, *AS_A_COMMAND)
            show(own_time(endpoint, timed, given.at_once, programs=given.programs))


def cited_job(endpoint: Endpoint, rounds: int) -> None:
    with ExitStack() as running:
        peers, given = dict.fromkeys(case.peer for case in CASES.values()), files()
        field = {peer: running.enter_context(contending(peer, "cited", endpoint, given)) for peer in peers}
        show(indexing(field["teamwright"]))
        show(cited_answer(endpoint, field, rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sections = "; ".join(f"{name}: {about}" for name, about in SECTIONS.items())
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="SECTION", help=sections)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 10, 100], metavar="N")
    parser.add_argument("--programs", action="store_true", help="count the programs that Teamwright runs as own time")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="of the cited answer")
    given = parser.parse_args()
    if min(given.rounds, *given.at_once) < 1:
        parser.error("--rounds and --at-once must be 1 or more.")
    with Endpoint() as endpoint:
        four_part_job(endpoint, given)
        if "evidence" in given.only:
            cited_job(endpoint, given.rounds)


if __name__ == "__main__":
    main()
