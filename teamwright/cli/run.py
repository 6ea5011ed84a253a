"""`run` and `write`: one task, one result."""

import sys
from collections.abc import Callable

from graphs import runner
from graphs.plain import leave, print_report
from graphs.report import Report
from teamwright.cli.options import Docs, Encoding, Json, Latest, Project, Strict, Task, Thread, User, Web


def watch(graph: str, task: str, options: runner.Options) -> Report:
    """Runs a task, with its progress on standard error where that is a terminal."""
    if not sys.stderr.isatty():
        return runner.run(graph, task, options)
    from teamwright.cli.progress import Progress

    with Progress() as progress:
        return runner.run(graph, task, options, progress.listen)


def show(report: Report, *, as_json: bool = False) -> None:
    from teamwright.cli import terminal

    if sys.stdout.isatty() and not as_json:
        terminal.print_report(report)
    else:
        print_report(report, as_json=as_json)
    if sys.stderr.isatty() and report.usage.model_calls:
        terminal.print_summary(report)


def _command(graph: str, name: str, summary: str) -> Callable[..., None]:
    def command(
        task: Task = "",
        thread: Thread = None,
        latest: Latest = False,
        project: Project = "default",
        user: User = "default",
        docs: Docs = None,
        encoding: Encoding = "",
        web: Web = False,
        strict: Strict = False,
        as_json: Json = False,
    ) -> None:
        report = watch(graph, task, runner.Options(thread, latest, project, user, docs or (), encoding, web))
        show(report, as_json=as_json)
        leave(report.exit_code(strict=strict))

    command.__name__, command.__doc__ = name, summary
    return command


run = _command("team", "run", "Give the team a task: research, writing, code or math.")
write = _command("pipeline", "write", "Have a text drafted, corrected and polished.")
