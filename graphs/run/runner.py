"""The one runner: takes a task through a graph, passing on its events, and reports how it ended."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.checks.support.rows import request_for
from agents.errors import RunError, UsageError
from graphs.run.options import NOT_TEXT, ONLY_TEXT, Decide, NextTask, Options, output_record, read_task
from graphs.run.report import INTERRUPTED, WRONG_USAGE, Event, Report
from knowledge.errors import KnowledgeError, UnreadableError

if TYPE_CHECKING:
    from graphs.config.settings import Settings
    from graphs.storage.threads import Thread

log = logging.getLogger("teamwright")

EXPECTED_ERRORS = (UsageError, RunError, KnowledgeError, OSError)
LEADS = {"team": "supervisor", "pipeline": "writer", "assistant": "assistant"}

Listen = Callable[[Event], None]


def _ignore(event: Event) -> None:
    pass


def run(graph: str, task: str, options: Options, listen: Listen = _ignore, decide: Decide | None = None) -> Report:
    """Never raises: every way of ending is in the report. Without `decide`, a call that needs approval ends it."""
    with _reporting(options) as report, ExitStack() as held:
        task = read_task(request_for(options.columns) if options.columns and not task else task)

        from graphs.config.models import endpoint_for
        from graphs.config.settings import load_settings
        from graphs.storage.database import kept_open
        from graphs.storage.libraries import existing, project_library
        from graphs.storage.threads import Scope, Threads

        # Whatever can be refused is refused before a thread is made or a document is read.
        docs, scope = existing(options.docs), Scope(options.user, options.project)
        given: dict[str, Any] = {"task": task}
        given |= {"draft": _draft(options.source, options.encoding), "revise": options.revise} if options.source else {}
        given |= {"restore": options.restore} if options.restore else {}
        given |= {"columns": [*options.columns], "documents": [*options.files]} if options.columns else {}
        options.for_new_task({})
        if options.plan and graph != "team":
            raise UsageError("Only the team makes a plan. Leave out --plan, or use `teamwright run`.")
        if graph == "pipeline" and (options.web or options.workspace or options.mcp):
            log.warning("The pipeline has no tools, so --web, --workspace and --mcp do nothing for it.")
        if options.output and options.output.suffix.lower() in NOT_TEXT and not options.columns:
            if graph == "pipeline":
                raise UsageError(ONLY_TEXT.format(options.output.suffix))
            log.warning("%s is saved only if the run makes a %s file.", options.output, options.output.suffix)
        settings = options.settings or load_settings()
        if not options.restore:
            endpoint_for(LEADS[graph], settings)
        if options.output and options.output.expanduser().exists():
            library = map(Path, project_library(settings, scope).sources())
            output_record(
                options.output,
                None,
                library,
                overwrite=options.overwrite,
                is_table=bool(options.columns),
                any_type=True,
            )
        held.enter_context(kept_open(settings))
        thread = Threads(settings).choose(scope, options.thread, latest=options.latest)
        report.thread = thread.name

        with _holding(settings, thread, report) as thread:
            if options.piped:
                from graphs.storage.attachments import save_upload

                docs.append(save_upload(settings, thread, *options.piped))
            chosen = options.for_new_task(thread.options) | {"of_a_command": True}
            staged = NextTask(graph=graph, input=given, docs=[*map(str, docs)], options=chosen)
            # Before LangGraph is imported, which takes seconds: from here on, a task that is stopped can be resumed.
            thread = Threads(settings).set_options(thread, next=staged)
            if new := [path for path in docs if str(path) not in thread.options.get("docs", [])]:
                from knowledge.readers import read_ahead

                read_ahead(new)

            from graphs.run.session import Session

            Session(settings, thread, report, listen).start(decide)
    return report


def resume(
    options: Options, listen: Listen = _ignore, decide: Decide | None = None, *, given: Decide | None = None
) -> Report:
    """Carries a thread on. `given` answers the calls that are pending now, and `decide` any later ones."""
    with _reporting(options) as report:
        changes = options.for_resume()

        from graphs.config.settings import load_settings
        from graphs.run.session import Session
        from graphs.storage.threads import Scope, Threads

        settings, scope = options.settings or load_settings(), Scope(options.user, options.project)
        threads = Threads(settings)
        thread = threads.get(scope, options.thread) if options.thread else threads.last_used(scope)
        report.thread = thread.name
        with _holding(settings, thread, report) as thread:
            if thread.options.get("each_plan") and not options.is_watched:
                changes["each_plan"] = False
            Session(settings, thread, report, listen).resume(changes, given, decide, is_named=bool(options.thread))
    return report


@contextmanager
def _holding(settings: "Settings", thread: "Thread", report: Report) -> Iterator["Thread"]:
    """Locks before the record changes, or a refused run could give its --yes to the one that is running."""
    from graphs.storage.threads import Threads, lock_thread

    lock = lock_thread(settings, thread.id)
    report.thread_id = thread.id
    try:
        yield Threads(settings).by_id(thread.id) or thread
    finally:
        lock.release()


def _draft(path: Path, encoding: str) -> str:
    from graphs.storage.libraries import existing, known_encoding
    from knowledge.manuscripts import open_manuscript

    try:
        manuscript = open_manuscript(existing([path])[0], known_encoding(encoding))
    except UnreadableError as error:
        raise UsageError(f"Cannot edit {path}: {error}.") from None
    if manuscript.guessed_encoding:
        log.warning("%s was read as %s. If that is wrong, give --encoding.", path, manuscript.guessed_encoding)
    return manuscript.text.rstrip("\n")


@contextmanager
def _reporting(options: Options) -> Iterator[Report]:
    report, started = Report(options.thread, options.project, options.user), time.monotonic()
    try:
        yield report
    except KeyboardInterrupt:
        report.status, report.error, report.failure_code = "failed", "Stopped.", INTERRUPTED
    except Exception as error:
        report.status, report.error = "failed", one_line(error)
        if isinstance(error, UsageError):
            report.failure_code = WRONG_USAGE
    report.seconds = time.monotonic() - started


def one_line(error: Exception) -> str:
    log.debug("The cause in full", exc_info=error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{f' ({error.filename})' if error.filename else ''}. Free some space, and try again."
    if isinstance(error, EXPECTED_ERRORS):
        return " ".join(str(error).split())
    return " ".join(f"Unexpected {type(error).__name__}: {error}. Run `teamwright --debug …` for details.".split())
