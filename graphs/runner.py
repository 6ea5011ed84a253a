"""The one runner: takes a task through a graph, passing on its events, and reports how it ended."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.errors import RunError, UsageError
from graphs.report import INTERRUPTED, WRONG_USAGE, Report
from graphs.task import read_task
from knowledge.errors import KnowledgeError

if TYPE_CHECKING:
    from graphs.settings import Settings

log = logging.getLogger("teamwright")

# Has a `type`: planning, plan (steps), started (id), text (id, reply, text), tool (id, name) or ended (step).
Event = dict[str, Any]
EXPECTED_ERRORS = (UsageError, RunError, KnowledgeError, OSError)


@dataclass(frozen=True)
class Options:
    thread: str | None = None
    latest: bool = False
    project: str = "default"
    user: str = "default"
    docs: Sequence[Path] = ()
    encoding: str = ""
    web: bool = False
    settings: "Settings | None" = field(default=None, repr=False)


def run(graph: str, task: str, options: Options, listen: Callable[[Event], None] = lambda event: None) -> Report:
    """Never raises: every way of ending is in the report."""
    report, started = Report(options.thread), time.monotonic()
    try:
        _run(graph, read_task(task), options, listen, report)
    except KeyboardInterrupt:
        report.status, report.error, report.failure_code = "failed", "Stopped.", INTERRUPTED
    except Exception as error:
        report.status, report.error = "failed", one_line(error)
        if isinstance(error, UsageError):
            report.failure_code = WRONG_USAGE
    report.seconds = time.monotonic() - started
    return report


def one_line(error: Exception) -> str:
    log.debug("The cause in full", exc_info=error)
    if isinstance(error, EXPECTED_ERRORS):
        return " ".join(str(error).split())
    return " ".join(f"Unexpected {type(error).__name__}: {error}. Run `teamwright --debug …` for details.".split())


def _run(name: str, task: str, options: Options, listen: Callable[[Event], None], report: Report) -> None:
    from graphs.endpoints import endpoint_for
    from graphs.libraries import attach, existing
    from graphs.settings import load_settings
    from graphs.threads import Scope, Threads

    # Whatever can be refused is refused before a thread is made or a document is read.
    docs, scope = existing(options.docs), Scope(options.user, options.project)
    settings = options.settings or load_settings()
    endpoint_for("supervisor" if name == "team" else "writer", settings)
    threads = Threads(settings.home)
    thread = threads.choose(scope, options.thread, latest=options.latest)
    report.thread = thread.name
    attach(settings, threads.set_options(thread, web=options.web), docs, options.encoding)

    from graphs.events import follow
    from graphs.persistence import open_saved_graph
    from tools.loop import wait_for

    with open_saved_graph(name, settings) as graph:
        wait_for(follow(graph, {"task": task}, thread.id, listen, report))
