"""A chat's state, and what it does with a message: a /command, or else a task."""

import glob
import json
import os
import re
import shlex
import sys
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.errors import RunError, UsageError
from agents.models.budget import Budget, Usage
from graphs.config.settings import Settings, load_settings
from graphs.run.console import complain, emit, for_reader, for_screen
from graphs.run.options import Options
from graphs.run.report import FAILED, INTERRUPTED, WAITING, WRONG_USAGE, Report
from graphs.run.runner import LEADS, one_line
from graphs.storage.libraries import attach, existing, project_library
from graphs.storage.threads import Scope, Thread, Threads, changes_of, lock_thread
from teamwright.cli.chat_models import ModelChoice
from teamwright.cli.run import print_changes, show, watch, watch_resume
from teamwright.cli.undo import take_back
from teamwright.cli.versions import go_back, history_of

if TYPE_CHECKING:
    from agents.skills import Skills

# A Chinese input method types the slash key as one of the last two, and needs no space after a word.
COMMAND = re.compile(r"[/／、]([A-Za-zＡ-Ｚａ-ｚ]+)(?![!-~])\s*(.*)", re.DOTALL)
# What else could be meant as a command. A path has a second slash or a dot.
SLASH_WORD = re.compile(r"[/／]([\w-]+)(?!\S)")
ALIASES = {"quit": "exit"}
QUOTED = re.compile(r""""([^"]+)"|'([^']+)'|“([^”]+)”|‘([^’]+)’|(\S+)""")
KEYS = "Tab completes, Up and Ctrl-R search the history, and Alt-Enter adds a line."
SEVERAL_LINES = 'Ctrl-C clears the line. Paste several lines, or put """ around them.'


class Chat:
    def __init__(self, graph: str, options: Options, *, as_json: bool = False) -> None:
        self.graph, self.as_json = graph, as_json
        self.options = self._first = options
        self.model = ModelChoice(LEADS[graph])
        self.exit_code, self.is_over = 0, False
        self._last, self._total = Usage(), Usage()
        self._last_changed_a_text = False

    def take(self, message: str) -> None:
        name, argument = command_in(message)
        try:
            if name and argument and not COMMANDS[name].argument:
                raise UsageError(f"/{name} takes nothing after it. See /help.")
            if name:
                COMMANDS[name].run(self, argument)
            else:
                self._refuse_unknown_command(message)
                self._conclude(watch(self.graph, message, self._with_model()))
        except KeyboardInterrupt:
            self._fail("Stopped.", INTERRUPTED)
        except Exception as error:  # the chat outlives it
            self._fail(one_line(error), WRONG_USAGE if isinstance(error, UsageError) else FAILED)

    @property
    def skills(self) -> "Skills":
        from agents.skills import find_skills

        return find_skills([Path.cwd(), Path.home()])

    @property
    def scope(self) -> Scope:
        return Scope(self.options.user, self.options.project)

    def _refuse_unknown_command(self, message: str) -> None:
        if not (word := SLASH_WORD.match(message)) or os.path.lexists(f"/{word[1]}"):
            return
        skills = self.skills
        if skills.called_in(word[0]):
            return
        nearest = get_close_matches(_folded(word[1]), [*COMMANDS, *skills.by_name], 1)
        hint = f"The nearest is /{nearest[0]}." if nearest else "See /help."
        raise UsageError(f"/{word[1]} is no command or skill. {hint} To send it as a task, begin with another word.")

    def _with_model(self) -> Options:
        return replace(self.options, settings=self.model.settings()) if self.model.name else self.options

    def _thread(self, settings: Settings) -> Thread | None:
        threads = Threads(settings)
        if self.options.latest:
            return threads.choose(self.scope, self.options.thread, latest=True)
        return threads.find(self.scope, self.options.thread) if self.options.thread else None

    def _conclude(self, report: Report) -> None:
        self._last = report.usage
        self._count(report.usage)
        if report.thread:
            self.options = replace(self.options, thread=report.thread, latest=False)
        if report.status != "failed":
            self.options = replace(self.options, docs=())  # they are attached by now
        if report.diff or report.revisions:
            self._last_changed_a_text = not report.diff
        self.exit_code = report.exit_code() or (0 if self.exit_code == WAITING else self.exit_code)
        show(report, as_json=self.as_json)

    def _count(self, usage: Usage) -> None:
        sums = {name: value + vars(usage)[name] for name, value in vars(self._total).items() if name != "currency"}
        self._total = Usage(**sums, currency=usage.currency or self._total.currency)

    def _fail(self, error: str, code: int) -> None:
        self.exit_code = code
        show(Report(self.options.thread, error=error, failure_code=code), as_json=self.as_json)

    def _answer(self, command: str, lines: list[str], **fields: Any) -> None:
        """With --json it has a turn's fields too, so that a program can read every line alike."""
        if self.as_json:
            report = Report(self.options.thread, status="done", result="\n".join(lines))
            emit(json.dumps(json.loads(report.to_json()) | {"command": command, **fields}, ensure_ascii=False))
        else:
            emit("\n".join(map(self._said, lines)))

    def _said(self, text: str, table: str = "chat") -> str:
        return text if self.as_json else for_screen(text, table)

    def help(self, _: str) -> None:
        for name, command in COMMANDS.items():
            complain(f"{f'/{name} {command.argument}':<26}{for_reader(command.summary, 'chat')}")
        complain(f"{'/SKILL TASK':<26}{', '.join(self.skills.by_name)}\n")
        complain(KEYS)
        complain(SEVERAL_LINES)

    def exit(self, _: str) -> None:
        self.is_over = True

    def new(self, _: str) -> None:
        self.options, self._last_changed_a_text = replace(self._first, thread=None, latest=False), False
        if sys.stdin.isatty():
            complain("The next task begins a new thread.")

    def resume(self, _: str) -> None:
        self._conclude(watch_resume(self._with_model()))

    def revert(self, number: str) -> None:
        if number and not number.isdecimal():
            raise UsageError("Give /revert alone, or with a version's number.")
        if not (self.options.thread or self.options.latest):
            raise UsageError("Nothing has been revised in this chat yet.")
        self._conclude(go_back(self._with_model(), int(number) if number else None))

    def switch_model(self, name: str) -> None:
        if name:
            self.model.switch(name)
        models = self.model.by_role()
        main = models[LEADS[self.graph]]
        others = [f"{role}: {model}" for role, model in models.items() if model != main]
        self._answer("model", [f"Model: {main}", *others], model=main, models=models)

    def docs(self, typed: str) -> None:
        settings = self.model.settings()
        if typed:
            self._attach(settings, existing(paths_in(typed)))
        record = thread.options if (thread := self._thread(settings)) else {}
        docs = [*dict.fromkeys([*record.get("docs", []), *map(str, self.options.docs)])]
        left_out, in_library = record.get("left_out", {}), len(project_library(settings, self.scope).sources())
        lines = [f"Attached: {path}" for path in docs if path not in left_out]
        lines = lines or ["Nothing is attached (/docs PATH attaches a file or folder)"]
        lines += [f"Not read: {path} ({cause})" for path, cause in left_out.items()]
        lines += [f"Documents in the project's library: {in_library}"] * bool(in_library)
        self._answer("docs", lines, docs=docs, left_out=left_out)

    def _attach(self, settings: Settings, paths: list[Path]) -> None:
        """Reads them now, so that a file which cannot be read does not fail the next task."""
        options = self.options
        thread = Threads(settings).choose(self.scope, options.thread, latest=options.latest)
        self.options = replace(options, thread=thread.name, latest=False)
        budget, lock = Budget(Usage(), options.max_calls, options.max_tokens), lock_thread(settings, thread.id)
        try:
            attach(settings, thread, paths, options.encoding, budget)
        finally:
            lock.release()
            self._count(budget.usage)

    def diff(self, _: str) -> None:
        from graphs.versions import described
        from tools.workspace.changes import last_diff

        settings, history = load_settings(), []
        thread = self._thread(settings)
        diff = last_diff(changes_of(settings.home, thread.id)) if thread else ""
        if thread and (self._last_changed_a_text or not diff):
            with suppress(UsageError):  # no text has been revised
                history = history_of(self.options)[2][-2:]
        if len(history) == 2 and not self.as_json:
            return print_changes(history[0]["text"], history[1]["text"])
        diff = described(*history)["diff"] if len(history) == 2 else diff
        if not diff or self.as_json:
            return self._answer("diff", [diff or "There is no change to show"], diff=diff)
        if not sys.stdout.isatty():
            return emit(diff.rstrip("\n"))
        from teamwright.cli.terminal import print_diff

        return print_diff(diff)

    def undo(self, flag: str) -> None:
        from tools.workspace.changes import last_changed

        if flag not in ("", "--skip-changed"):
            raise UsageError("Give /undo alone, or with --skip-changed.")
        settings = load_settings()
        thread = self._thread(settings)
        if not (thread and last_changed(changes_of(settings.home, thread.id))):
            raise UsageError("This thread has no edit to your files to undo. For a revised text, use /revert.")
        try:
            self._answer("undo", take_back(settings, thread, skip_changed=bool(flag)))
        except RunError as error:  # it lists files, a line each
            self._fail(str(error), FAILED)

    def cost(self, _: str) -> None:
        from teamwright.cli.terminal import usage_parts

        lines = [
            f"{self._said(label)}: {' · '.join(self._said(part, 'progress') for part in usage_parts(usage))}"
            for label, usage in (("Last turn", self._last), ("This chat", self._total))
        ]
        lines += ["A model has no price (set TEAMWRIGHT_PRICES)"] * bool(self._total.unpriced_calls)
        self._answer("cost", lines, last_turn=_as_json(self._last), total=_as_json(self._total))


@dataclass(frozen=True)
class Command:
    run: Callable[[Chat, str], None]
    argument: str
    summary: str


COMMANDS = {
    "model": Command(Chat.switch_model, "[PROVIDER:MODEL]", "Show the model, or switch it for this chat"),
    "docs": Command(Chat.docs, "[PATH ...]", "List the documents, or attach files and folders"),
    "diff": Command(Chat.diff, "", "Show the last change to your files or to a text"),
    "undo": Command(Chat.undo, "[--skip-changed]", "Take back the last edits to your files"),
    "revert": Command(Chat.revert, "[N]", "Go back a version of a text, or to version N"),
    "cost": Command(Chat.cost, "", "Show the calls, tokens and price so far"),
    "resume": Command(Chat.resume, "", "Carry on a turn that waits or was stopped"),
    "new": Command(Chat.new, "", "Begin a new thread"),
    "help": Command(Chat.help, "", "Show this list"),
    "exit": Command(Chat.exit, "", "Leave the chat"),
}


def command_in(message: str) -> tuple[str, str]:
    """The name of the message's command, and what follows it. Both are empty if it has none."""
    if message in ("-", "/", "／", "/?"):
        return "help", ""
    if not (match := COMMAND.fullmatch(message)):
        return "", ""
    name = ALIASES.get(_folded(match[1]), _folded(match[1]))
    return (name, match[2]) if name in COMMANDS else ("", "")


def paths_in(typed: str) -> list[Path]:
    """Reads paths as they are typed, pasted or dragged in. Of the ways to split them, the one that finds all wins."""
    words = ["".join(parts) for parts in QUOTED.findall(typed)]
    readings = [[typed], words]
    if sys.platform != "win32":
        with suppress(ValueError):
            readings.append(shlex.split(typed))
        readings += [[word.replace("\\", "/") for word in reading] for reading in readings[:2]]
    for reading in readings:
        if reading and all(found := [_matching(word) for word in reading]):
            return [path for paths in found for path in paths]
    is_split = len(words) == 1 or any(map(_matching, words))
    missing = next(word for word in words if not _matching(word)) if is_split else typed
    raise UsageError(f"{missing} does not exist. Check the path; it is read from {Path.cwd()}.")


def _matching(word: str) -> list[Path]:
    """With os.path, which does not raise on a name that is too long or on an unknown user."""
    name = os.path.expanduser(word)  # noqa: PTH111
    if os.path.exists(name):  # noqa: PTH110
        return [Path(name)]
    return [*map(Path, sorted(glob.glob(name)))] if "*" in name else []  # noqa: PTH207


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def _as_json(usage: Usage) -> dict[str, Any]:
    return asdict(usage) | ({} if usage.is_priced else {"cost": None})
