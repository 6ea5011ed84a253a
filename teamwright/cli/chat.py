"""`chat`: one thread, turn after turn."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

from typer import Option

from graphs.plain import complain, leave
from graphs.report import INTERRUPTED
from graphs.runner import Options
from teamwright.cli.options import Docs, Encoding, Json, Latest, Project, Thread, User, Web
from teamwright.cli.run import show, watch

HELP = 'Type a task. /new begins a new thread, and /exit or Ctrl-D leaves. Put """ around a message of several lines.'
QUOTES = '"""'


class GraphName(StrEnum):
    team = "team"
    pipeline = "pipeline"


def chat(
    graph: Annotated[GraphName, Option(help="Who answers.")] = GraphName.team,
    thread: Thread = None,
    latest: Latest = False,
    project: Project = "default",
    user: User = "default",
    docs: Docs = None,
    encoding: Encoding = "",
    web: Web = False,
    as_json: Json = False,
) -> None:
    """Talk with the team, which remembers the conversation."""
    from graphs.libraries import existing

    first = options = Options(thread, latest, project, user, existing(docs or ()), encoding, web)
    interactive, code, stopped = sys.stdin.isatty(), 0, False
    if interactive:
        complain(HELP)
    for message in _messages(interactive):
        if message in ("/exit", "/quit"):
            break
        if message == "/new":
            options = replace(first, thread=None, latest=False)
        elif message in ("/help", "-"):
            complain(HELP)
        else:
            report = watch(graph, message, options)
            show(report, as_json=as_json)
            if report.thread:
                options = replace(options, thread=report.thread, latest=False)
            if report.status != "failed":
                options = replace(options, docs=())  # they are attached by now
            code = report.exit_code() or code
            stopped = stopped or code == INTERRUPTED
            if stopped and not interactive:
                break
    leave(0 if interactive else code, at_once=stopped)


def _messages(interactive: bool) -> Iterator[str]:
    if interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() line editing and history)
    prompt, more = ("\n> ", "… ") if interactive and sys.stdout.isatty() else ("", "")
    with suppress(EOFError):
        while True:
            message = input(prompt).strip()
            if message.startswith(QUOTES):
                message = message.removeprefix(QUOTES)
                while not message.rstrip().endswith(QUOTES):
                    message += "\n" + input(more)
                message = message.rstrip().removesuffix(QUOTES).strip()
            if message:
                yield message
