"""`run`, `write`, `ask` and `resume`: one task, one result."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Argument, Option

from graphs import runner
from graphs.decisions import Decide, from_flags
from graphs.options import Options
from graphs.plain import leave, print_report
from graphs.report import Report
from teamwright.cli.options import Allow, Json, MaxCalls, MaxTokens, Project, Strict, Task, User, Yes, with_options


def watch(graph: str, task: str, options: Options) -> Report:
    if graph != "pipeline" and not options.mcp and _can_ask():
        from teamwright.cli.asking import offer_found_servers

        offer_found_servers()
    return _watched(partial(runner.run, graph, task, options))


def watch_resume(options: Options, given: Decide | None = None) -> Report:
    return _watched(partial(runner.resume, options, given=given))


def _watched(job: Callable[..., Report]) -> Report:
    """With progress on standard error, and questions, where there is a terminal for them."""
    if not sys.stderr.isatty():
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
    if sys.stderr.isatty() and report.usage.model_calls:
        from teamwright.cli import terminal

        terminal.print_summary(report)


def _command(graph: str, name: str, summary: str) -> Callable[..., None]:
    def command(options: Options, task: Task = "", strict: Strict = False, as_json: Json = False) -> None:
        report = watch(graph, task, options)
        show(report, as_json=as_json)
        leave(report.exit_code(strict=strict))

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
    project: Project = "default",
    user: User = "default",
    yes: Yes = False,
    allow: Allow = "",
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Carry on a run that waits, failed or was stopped. Nothing that had finished is done again."""
    given = from_flags(approve=approve, reject=reject, only=only or (), reason=reason)
    options = Options(
        thread=thread, project=project, user=user, yes=yes, allow=allow, max_calls=max_calls, max_tokens=max_tokens
    )
    report = watch_resume(options, given)
    show(report, as_json=as_json)
    leave(report.exit_code(strict=strict))
