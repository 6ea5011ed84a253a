"""`run`, `write`, `ask` and `resume`: one task, one result."""

import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Argument, Option

from agents.errors import UsageError
from graphs.run import runner
from graphs.run.console import complain, emit, for_screen, leave, print_report
from graphs.run.options import OTHER_DOCUMENTS, Decide, Options, from_flags
from graphs.run.report import WRONG_USAGE, Report
from teamwright.cli.options import (
    Allow,
    Json,
    MaxCalls,
    MaxTokens,
    Project,
    Strict,
    Task,
    User,
    Verify,
    Yes,
    with_options,
)
from teamwright.cli.piped import with_piped


def watch(graph: str, task: str, options: Options, *, offers: bool = True) -> Report:
    """Runs a task. With `offers`, a terminal's user is asked about the current folder and its MCP servers."""
    try:
        options = with_piped(options, is_taken=task == "-")
    except UsageError as error:
        return Report(options.thread, error=str(error), failure_code=WRONG_USAGE)
    if offers and graph != "pipeline" and _can_ask():
        from teamwright.cli.asking import offer_found_servers

        options = replace(options, offer_folder=True)
        if not options.mcp:
            offer_found_servers()
    return _watched(partial(runner.run, graph, task, _noting_the_user(options)))


def watch_resume(options: Options, given: Decide | None = None) -> Report:
    return _watched(partial(runner.resume, _noting_the_user(options), given=given))


def _noting_the_user(options: Options) -> Options:
    return replace(options, is_watched=_can_ask() and not options.yes)


def _watched(job: Callable[..., Report]) -> Report:
    """Runs with progress on standard error, and with questions, where there is a terminal for them.

    Scripts take anything on standard error for a warning, so they get the trail only with --debug.
    """
    if not (sys.stderr.isatty() or logging.getLogger("teamwright").isEnabledFor(logging.DEBUG)):
        return job()
    from teamwright.cli.asking import decide
    from teamwright.cli.progress import Progress

    with Progress() as progress:
        return job(progress.listen, progress.paused()(decide) if _can_ask() else None)


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def show(report: Report, *, as_json: bool = False) -> None:
    if sys.stdout.isatty() and not as_json:
        from teamwright.cli import terminal

        terminal.print_report(report)
    else:
        print_report(report, as_json=as_json)
    for before, after in [] if as_json else report.revisions:
        back = report.command("revert", f"--thread={report.thread}")
        complain(f"\nVersion {after['number']}. To go back: {back}")
        print_changes(before["text"], after["text"], stderr=True)
    if sys.stderr.isatty() and (report.usage.model_calls or report.status == "done"):
        from teamwright.cli import terminal

        terminal.print_summary(report)


def print_changes(before: str, after: str, *, stderr: bool = False) -> None:
    from rich.console import Console

    from teamwright.cli.diffs import as_rich, as_text

    if before != after and (sys.stderr if stderr else sys.stdout).isatty():
        Console(stderr=stderr).print(as_rich(before, after), "", sep="\n")
    else:
        (complain if stderr else emit)(f"{as_text(before, after) or for_screen('No change.')}\n")


def _conclude(report: Report, options: Options, *, strict: bool, as_json: bool) -> None:
    """Puts the supervisor's questions to the user, shows the result, and stays while things are to stay open."""
    while report.status == "waiting" and not report.pending and _can_ask():
        from teamwright.cli.asking import answer_to

        if not (answer := answer_to(report.result)):
            break
        report = watch("team", answer, replace(options, thread=report.thread, latest=False, docs=()))
    show(report, as_json=as_json)
    if report.keep_open and report.status in ("done", "partial"):
        from teamwright.cli.asking import stay_open

        stay_open(report.thread_id)
    leave(report.exit_code(strict=strict))


def _command(graph: str, name: str, summary: str) -> Callable[..., None]:
    def command(options: Options, task: Task = "", strict: Strict = False, as_json: Json = False) -> None:
        suffix = options.output.suffix.lower() if options.output else ""
        # A review table is saved as .xlsx with no program.
        if graph == "team" and suffix in OTHER_DOCUMENTS - {".xlsx"} and _can_ask() and not (options.yes or as_json):
            from teamwright.cli.asking import expects_a_program

            if not expects_a_program(suffix):
                leave(WRONG_USAGE)
        _conclude(watch(graph, task, options), options, strict=strict, as_json=as_json)

    command.__name__, command.__doc__ = name, summary
    return with_options(command)


run = _command("team", "run", "Give the team a task: research, writing, code or math.")
write = _command("pipeline", "write", "Have a text drafted, corrected and polished.")
ask = _command("assistant", "ask", "Give a task to the assistant, one agent with every tool.")


def resume(
    thread: Annotated[str | None, Argument(help="Its name or id. The latest, if none is given.")] = None,
    approve: Annotated[bool, Option("--approve", help="Approve the pending calls.")] = False,
    reject: Annotated[bool, Option("--reject", help="Reject them.")] = False,
    only: Annotated[list[str] | None, Option("--only", metavar="ID", help="Just this call. Repeatable.")] = None,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Tells the agent why it was rejected.")] = "",
    amend: Annotated[str, Option("--amend", metavar="TEXT", help="How a proposed plan is to change.")] = "",
    project: Project = "default",
    user: User = "default",
    yes: Yes = False,
    allow: Allow = "",
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    verify: Verify = None,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Carry on a run that waits, failed or was stopped. Nothing that had finished is done again."""
    try:
        given = from_flags(approve=approve, reject=reject, only=only or (), reason=reason, amend=amend)
    except UsageError as error:
        show(Report(thread, error=str(error), failure_code=WRONG_USAGE), as_json=as_json)
        leave(WRONG_USAGE)
    options = Options(
        thread=thread,
        project=project,
        user=user,
        yes=yes,
        allow=allow,
        max_calls=max_calls,
        max_tokens=max_tokens,
        verify=verify,
    )
    _conclude(watch_resume(options, given), options, strict=strict, as_json=as_json)
