"""What counts as a task. Light to import, so that a bad one is refused at once."""

import sys

from agents.errors import UsageError

MAX_CHARACTERS = 200_000
TOO_LONG = f"The task is over {MAX_CHARACTERS:,} characters. Put long material in a file, and pass it with --docs."


def checked_task(task: object) -> str:
    if not isinstance(task, str):
        raise UsageError(f"The task must be text, not {type(task).__name__}.")
    if len(task) > MAX_CHARACTERS:
        raise UsageError(TOO_LONG)
    if not task.strip():
        raise UsageError('The task is empty. Say what you want done, such as "Write a haiku about rain".')
    try:
        task.encode()
    except UnicodeEncodeError:
        raise UsageError("The task holds bytes that are not text. Set the terminal's encoding to UTF-8.") from None
    return task


def read_task(argument: str) -> str:
    """`-` stands for standard input."""
    if argument != "-":
        return checked_task(argument)
    from knowledge.errors import UnreadableError
    from knowledge.text import decode

    most = 4 * MAX_CHARACTERS + 4
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise UsageError(TOO_LONG)
    try:
        return checked_task(decode(data).replace("\r\n", "\n").strip())
    except UnreadableError as error:
        raise UsageError(f"Cannot read the task from standard input: {error}.") from None
