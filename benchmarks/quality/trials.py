"""Runs trials, and keeps each result as a line of JSON, so that a stopped run goes on where it was."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    suite: str
    case: str
    # "alone" or "product"
    mode: str
    attempt: Callable[[], Awaitable[Record]]


def records(path: Path) -> list[Record]:
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except ValueError as error:
        sys.exit(f"{path} is not UTF-8 with one JSON object a line: {error}")


class Results:
    def __init__(self, path: Path, model: str) -> None:
        self.path, self.model = path, model
        with path.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a kill can leave half a line
        self.done = {(one["suite"], one["case"], one["mode"]): one for one in records(path)}
        if others := {one["model"] for one in self.done.values()} - {model}:
            sys.exit(f"{path} holds results of {others.pop()}, not of {model}. Give another --results file.")

    def of(self, trial: Trial) -> Record | None:
        return self.done.get((trial.suite, trial.case, trial.mode))

    async def complete(self, trials: Sequence[Trial], at_once: int) -> None:
        slots = asyncio.Semaphore(at_once)

        async def run(trial: Trial) -> None:
            async with slots:
                self._keep(trial, await trial.attempt())

        await asyncio.gather(*(run(trial) for trial in trials if not self.of(trial)))

    def _keep(self, trial: Trial, found: Record) -> None:
        record = {"model": self.model, "suite": trial.suite, "case": trial.case, "mode": trial.mode, **found}
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record, ensure_ascii=False) + "\n")
        self.done[trial.suite, trial.case, trial.mode] = record
        print(trial.suite, trial.case, trial.mode, "right" if found["right"] else "wrong", file=sys.stderr)
