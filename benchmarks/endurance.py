"""Does a thread last, does a killed run resume, and do many runs at once stay apart? On a scripted endpoint."""

import argparse
import asyncio
import json
import logging
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import graphs
from agents.errors import RunError
from graphs.nodes.supervisor import PRELOADED

from helpers import TEAMWRIGHT
from killing import JOBS
from scripted import Endpoint, Say, answer, plan, use


def turns(endpoint: Endpoint, home: Path, count: int) -> None:
    """Each turn is 1 kB in and 1 kB out."""
    endpoint.script.set(supervisor=answer("Noted, so. " * 93), summarizer="They talked of tides. " * 90)
    for module in PRELOADED:  # or the early turns would be timed while these load in the background
        import_module(module)
    config, seconds, sizes = graphs.thread_config("long"), [], {}
    for first, last in ((1, 50), (51, count)):
        with graphs.open_graph("team") as team:
            for turn in range(first, last + 1):
                started = time.perf_counter()
                team.invoke({"task": f"Turn {turn}: " + "tide " * 203}, config)
                seconds.append(time.perf_counter() - started)
        sizes[last] = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6
    early, late = statistics.median(seconds[2:7]), statistics.median(seconds[-5:])
    exported = json.loads(subprocess.check_output([*TEAMWRIGHT, "threads", "export", "long", "--json"]))
    print(f"{sizes[50]:.2f} MB at 50 turns, {sizes[count]:.2f} MB at {count}: {sizes[count] / sizes[50]:.1f} times")
    print(f"turns 3 to 7: {1000 * early:.0f} ms; the last five: {1000 * late:.0f} ms: {late / early:.2f} times")
    print(f"{len(exported['messages'])} messages exported, {endpoint.script.calls['summarizer']} summaries")


def kills(endpoint: Endpoint, _: Path, count: int) -> None:
    """Each job gets an equal share, at seeded moments within the time that it takes undisturbed."""
    logging.getLogger("teamwright").setLevel(logging.ERROR)
    rng, kinds = random.Random(0), [kind for kind in JOBS if given.job in (None, kind.__name__.lower())]
    for kind in kinds:
        job, killed, broken, seen = kind(endpoint), 0, Counter(), Counter()
        while killed < count // len(kinds):
            if trial := job.kill_at(rng.random()):
                killed += 1
                broken.update(name for name, holds in trial[0].items() if not holds)
                seen.update(name for name, holds in trial[1].items() if holds)
        print(
            f"{kind.__name__}: {killed} kills in {job.span:.2f} s. Broken: {dict(broken)}. Seen: {dict(seen)}",
            flush=True,
        )


def crowd(endpoint: Endpoint, _: Path, count: int) -> None:
    """A fifth of all model calls get a 429, a 503 or a stream that breaks off."""
    rng, faults = random.Random(0), [Say("Slow", status=429), Say("Busy", status=503), Say("Ha", finish=None)]

    def flaky(reply):
        return lambda prompt: rng.choice(faults) if rng.random() < 0.2 else reply(prompt)

    def marks(prompt: str) -> str:
        return " ".join(sorted(set(re.findall(r"RUN-\d+", prompt))))

    endpoint.script.set(
        supervisor=flaky(lambda _: plan(a="research", b="writer a", c="math")),
        research=flaky(lambda prompt: marks(prompt) if prompt.endswith("42") else use("calculate", expression="6*7")),
        writer=flaky(marks),
        math=flaky(marks),
    )

    async def one(team, number: int, config) -> str:
        for given, outcome in (({"task": f"RUN-{number}"}, "done"), ({"resume": True}, "done after a resume")):
            try:
                state = await team.ainvoke(given, config)
            except RunError:
                continue
            if state["status"] == "done":
                return outcome if state["result"].split() == [f"RUN-{number}"] * 2 else "crossed"
            if "locked" in state["error"]:
                return "database is locked"
        return "unfinished"

    async def all_at_once(team, configs) -> list[str]:
        return await asyncio.gather(*(one(team, number, config) for number, config in enumerate(configs)))

    logging.getLogger("teamwright").setLevel(logging.ERROR)
    configs, started = [graphs.thread_config(f"t{number}") for number in range(count)], time.perf_counter()
    with graphs.open_graph("team") as team:
        outcomes = Counter(asyncio.run(all_at_once(team, configs)))
    print(f"{dict(outcomes)} in {time.perf_counter() - started:.0f} s, with {len(endpoint.bodies)} requests")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (turns, kills, crowd)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("count", type=int)
    parser.add_argument("--job", choices=[kind.__name__.lower() for kind in JOBS], help="for kills: only this one")
    given = parser.parse_args()
    with TemporaryDirectory() as folder, Endpoint() as server:
        os.chdir(folder)
        os.environ |= server.variables() | {"TEAMWRIGHT_HOME": f"{folder}/home", "XDG_CONFIG_HOME": f"{folder}/config"}
        measures[given.measure](server, Path(folder) / "home", given.count)
