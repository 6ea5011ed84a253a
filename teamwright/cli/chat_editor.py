"""The chat's line editor: history, completion and keys."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from agents.errors import RunError
from graphs.config.settings import load_settings
from graphs.run.console import complain, for_reader, printable
from knowledge.fingerprints import fingerprint
from teamwright.cli.chat_commands import COMMANDS, Chat, command_in

SLASHES = ("/", "／", "、")
# Where a path may begin: after a space or an opening quote.
PATH_START = re.compile(r"""^|(?<=[\s"'“‘])""")


def line_editor(chat: Chat, quotes: str) -> Callable[[], str]:
    """Returns a function that reads one message, and raises EOFError at Ctrl-D."""
    completer = ChatCompleter(chat)
    session = PromptSession[str](
        "> ",
        prompt_continuation="  ",
        history=_history(chat),
        completer=completer,
        complete_while_typing=Condition(lambda: get_app().current_buffer.text.startswith(SLASHES)),
        key_bindings=_keys(quotes),
        output=create_output(always_prefer_tty=True),
    )

    def read() -> str:
        completer.refresh()
        print(file=sys.stdout if sys.stdout.isatty() else sys.stderr)
        try:
            return session.prompt()
        except KeyboardInterrupt:
            if not session.default_buffer.text:
                complain("To leave, press Ctrl-D or type /exit.")
            return ""

    return read


class ChatCompleter(Completer):
    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.commands: dict[str, str] = {}
        self.models: list[str] = []

    def refresh(self) -> None:
        """Once for each message, since a key press must not wait for the disk."""
        skills = {name: skill.description for name, skill in self.chat.skills.by_name.items()}
        commands = {name: for_reader(command.summary, "chat") for name, command in COMMANDS.items()}
        self.commands, self.models = commands | skills | commands, self.chat.model.names()

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        if text.startswith(SLASHES) and not re.search(r"\s", text):
            return [
                Completion(f"/{name}", -len(text), display=printable(f"/{name}"), display_meta=printable(summary))
                for name, summary in self.commands.items()
                if name.lower().startswith(text[1:].lower())
            ]
        command, typed = command_in(text)
        if command == "docs":
            return _paths(typed, complete_event)
        choices = {"model": self.models, "undo": ["--skip-changed"]}.get(command, [])
        return [Completion(name, -len(typed)) for name in choices if typed.lower() in name.lower()]


def _paths(typed: str, event: CompleteEvent) -> Iterator[Completion]:
    """Completes the longest end of the line that begins a path, so that a name may hold spaces."""
    for start in PATH_START.finditer(typed):
        begun = typed[start.end() :]
        found = [*PathCompleter(expanduser=True).get_completions(Document(begun), event)]
        for one in found:
            name = one.display_text
            if not (name.startswith(".") and one.text == name.rstrip("/")):  # a hidden one needs its dot typed
                yield Completion(one.text + os.sep * name.endswith("/"), display=printable(name))
        if found:
            return


def _keys(quotes: str) -> KeyBindings:
    keys = KeyBindings()

    @Condition
    def in_quotes() -> bool:
        text = get_app().current_buffer.text.strip()
        return text.startswith(quotes) and not text.removeprefix(quotes).endswith(quotes)

    @keys.add("escape", "enter")
    @keys.add("enter", filter=in_quotes)
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class _PrivateHistory(FileHistory):
    def __init__(self, path: Path, secrets: Sequence[str]) -> None:
        super().__init__(path)
        self.secrets = secrets

    def store_string(self, string: str) -> None:
        """Saves no line that starts with a space or holds a key. A full disk must not lose the message."""
        if not (string[:1].isspace() or any(secret in string for secret in self.secrets)):
            with suppress(OSError, UnicodeError):
                super().store_string(string)


def _history(chat: Chat) -> History:
    try:
        settings = load_settings()
        path = settings.home / "history" / fingerprint(chat.scope.user, chat.scope.project)[:16]
        for folder in (settings.home, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except (OSError, RunError):  # the first task says what is wrong
        return InMemoryHistory()
    return _PrivateHistory(path, settings.secrets)
