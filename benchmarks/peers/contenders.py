"""Starts a contender in a process and a folder of its own, and times it."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, check_call
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from environment import peers_python
from job import REPLIES, task

from graphs.settings import FOLDERS

from scripted import Endpoint

HERE = Path(__file__).resolve().parent
# No key, proxy or setting of the user's reaches a contender.
INHERITED = ("PATH", "LANG", "SYSTEMROOT", "TMPDIR", "TEMP")


@dataclass(frozen=True)
class Round:
    wall: float
    cpu: float
    requests: list[dict[str, Any]]
    results: list[Any]


@dataclass
class Contender:
    process: Popen[str]
    endpoint: Endpoint
    folder: str
    variables: dict[str, str]

    def command(self, *arguments: str) -> None:
        """Runs `teamwright` in this contender's folder and home."""
        command = [sys.executable, "-m", "teamwright", *arguments]
        check_call(command, stdout=DEVNULL, cwd=self.folder, env=self.variables)

    def ask(self, jobs: Sequence[tuple[str, ...]]) -> Round:
        """Each job is a thread and a request, and all run at once."""
        assert self.process.stdin and self.process.stdout
        self.endpoint.bodies.clear()
        print(json.dumps(jobs), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline() or sys.exit(f"{self.process.args!r} failed."))
        return Round(answer["wall"], answer["cpu"], [*self.endpoint.bodies], answer["results"])

    def run(self, jobs: Sequence[tuple[str, str]]) -> Round:
        """Asks for the four-part job, and checks that it was done."""
        done = self.ask(jobs)
        asked = [body["model"] for body in done.requests]
        assert all(asked.count(name) == len(jobs) for name in REPLIES), f"Not one call a specialist: {asked}"
        assert all(REPLIES["writer"] in result for result in done.results), done.results
        return done

    def run_new(self, count: int = 1) -> Round:
        return self.run([(uuid4().hex, task(number)) for number in range(count)])


@contextmanager
def contending(peer: str, way: str, endpoint: Endpoint, files: Mapping[str, str] | None = None) -> Iterator[Contender]:
    is_ours = peer == "teamwright"
    command = [sys.executable, HERE / "ours.py", way] if is_ours else [peers_python(), HERE / "theirs.py", peer, way]
    with TemporaryDirectory() as folder:
        for name, text in (files or {}).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
        variables |= {"HOME": folder, "TEAMWRIGHT_HOME": str(Path(folder, "home"))}
        variables |= {"XDG_CACHE_HOME": str(FOLDERS.user_cache_path.parent)}  # for the embedding model
        variables |= endpoint.variables("deepseek" if is_ours else "openai")
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd=folder, env=variables) as process:
            yield Contender(process, endpoint, folder, variables)
