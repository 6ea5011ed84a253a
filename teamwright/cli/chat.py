"""`chat`: one thread, turn after turn."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

from typer import Option

from agents.errors import UsageError
from graphs.run.console import complain, leave, piped_line
from graphs.run.options import Options
from graphs.run.report import INTERRUPTED
from teamwright.cli.options import Json, with_options
from teamwright.cli.piped import DASH

QUOTES = '"""'


class GraphName(StrEnum):
    team = "team"
    assistant = "assistant"
    pipeline = "pipeline"


@with_options
def chat(
    options: Options, graph: Annotated[GraphName, Option(help="Who answers.")] = GraphName.team, as_json: Json = False
) -> None:
    """Talk with the team or the assistant, on a thread that remembers."""
    from graphs.storage.libraries import existing
    from teamwright.cli.chat_commands import Chat

    if DASH in options.docs:
        raise UsageError("A chat's messages come on standard input. Use `teamwright ask --docs -`, then --continue.")
    options = replace(options, docs=existing(options.docs), keep_open=True)
    options.for_new_task({})  # refuses a bad one before anything is typed
    talk, interactive, stopped = Chat(graph, options, as_json=as_json), sys.stdin.isatty(), False
    read: Callable[[], str] = _read_piped
    if interactive and _can_draw_editor():
        from teamwright.cli.chat_editor import line_editor

        complain("Type a task, or /help for the commands. Ctrl-D leaves.")
        read = line_editor(talk, QUOTES)
    for message in _messages(read):
        talk.take(message)
        stopped = stopped or talk.exit_code == INTERRUPTED
        if talk.is_over or (stopped and not interactive):
            break
    leave(0 if interactive else talk.exit_code, at_once=stopped)


def _can_draw_editor() -> bool:
    """On Windows, prompt_toolkit needs standard output to be the console, even to draw on standard error."""
    return sys.stdout.isatty() or (sys.stderr.isatty() and sys.platform != "win32")


def _messages(read: Callable[[], str]) -> Iterator[str]:
    with suppress(EOFError):
        while True:
            message = read().strip()
            if message.startswith(QUOTES):
                message = message.removeprefix(QUOTES)
                with suppress(EOFError):  # the end of input closes it too
                    while not message.rstrip().endswith(QUOTES):
                        message += "\n" + read()
                message = message.rstrip().removesuffix(QUOTES).strip()
            if message:
                yield message


def _read_piped() -> str:
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return piped_line(line)
