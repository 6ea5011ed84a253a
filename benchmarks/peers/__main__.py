"""Teamwright beside deepagents, langgraph-supervisor and a supervisor that is asked after every step.

All do one job on one scripted endpoint. The first run installs the peers, in an environment of their own.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT), str(ROOT / "tests")]

from contenders import contending  # noqa: E402
from job import REPLIES  # noqa: E402
from measures import Field, Rows, cached_share, one_job, own_time  # noqa: E402
from routing import script  # noqa: E402

from scripted import Endpoint  # noqa: E402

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 10, 100], metavar="N")
    parser.add_argument("--programs", action="store_true", help="count the programs that Teamwright runs as own time")
    given = parser.parse_args()
    with Endpoint() as endpoint, ExitStack() as running:
        everyone = NOTHING_SAVED | ON_SQLITE | AS_A_COMMAND | SUPERVISORS
        started = {name: running.enter_context(contending(*how, endpoint)) for name, how in everyone.items()}

        def field(*names: str) -> Field:
            return {name: started[name] for name in names}

        # Unmeasured: imports are start-up's business.
        endpoint.script.set(**script(REPLIES, 0))
        for contender in started.values():
            contender.run_new()
        show(one_job(endpoint, field(*AS_A_COMMAND, "deepagents, nothing saved", *SUPERVISORS)))
        show(cached_share(endpoint, field(*ON_SQLITE)))
        show(
            own_time(endpoint, field(*NOTHING_SAVED, *ON_SQLITE, *AS_A_COMMAND), given.at_once, programs=given.programs)
        )


if __name__ == "__main__":
    main()
