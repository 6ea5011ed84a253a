"""The trail: the lines that a tool call leaves in the terminal."""

import difflib
import re

from rich.console import Console
from rich.text import Text

from graphs.run.console import for_reader, printable, visible
from graphs.run.report import Event

MARKS = {"ok": ("✓", "green"), "failed": ("✗", "red"), "refused": ("-", "yellow"), "stopped": ("-", "yellow")}
# The first of these that a call has is its subject, which is shown first and without its name.
SUBJECTS = ("command", "code", "sql", "expression", "pattern", "query", "url", "path")
SUBJECT_ROWS = 8
VALUE_CHARACTERS = 60
# Of the output of a program or a failure, and of any other.
LONG_TAIL, SHORT_TAIL = 5, 2
CHANGED_LINES = 6
INDENT = "    "
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def call_text(call: Event) -> Text:
    """A call's tool and arguments."""
    arguments = dict(call["arguments"])
    subject = arguments.pop(next((name for name in SUBJECTS if name in arguments), None), "")
    if _is_edit(call):
        del arguments["old"], arguments["new"]
    others = " ".join(f"{_short(name)}={_short(value)}" for name, value in arguments.items())
    parts = [(_short(call["tool"]), "bold cyan"), (subject.strip(), ""), (others, "dim")]
    return Text(" ").join(Text(visible(text).expandtabs(4), style) for text, style in parts if text)


def lines_of(call: Event, step: Text, console: Console) -> Text:
    """A call that has ended, and under it the end of its output, cut to the console's width."""
    width = max(20, console.width - len(INDENT))
    head = Text.assemble(MARKS[call["outcome"]], " ", step, " ", call_text(call))
    rows = [row for row in head.wrap(console, width, overflow="fold") if row.plain.strip()]
    if len(rows) > SUBJECT_ROWS:
        rows[SUBJECT_ROWS - 1 :] = [_more(len(rows) - SUBJECT_ROWS + 1)]
    rows[-1].rstrip()
    if ending := _ending(call):
        if rows[-1].cell_len + ending.cell_len < width:
            rows[-1] += Text(" ") + ending
        else:
            rows.append(ending)
    for line in _changed_lines(call) if _is_edit(call) and call["outcome"] == "ok" else _tail(call):
        line.truncate(width - 2, overflow="ellipsis")
        rows.append(Text.assemble(("│ ", "dim"), line))
    return Text(f"\n{INDENT}").join(rows)


def _is_edit(call: Event) -> bool:
    return call["tool"] == "edit_file" and {"old", "new"}.issubset(call["arguments"])


def _short(value: str) -> str:
    line = " ".join(value.split())
    line = line[:VALUE_CHARACTERS] + "…" * (len(line) > VALUE_CHARACTERS)
    return f'"{line}"' if " " in line or not line else line


def _more(lines: int) -> Text:
    return Text("… " + for_reader(f"{lines} more line{'s' * (lines != 1)}", "progress"), "dim")


def _ending(call: Event) -> Text:
    """How it ended, in words, since a colour or a mark may be lost."""
    outcome, code, seconds = call["outcome"], call.get("exit_code"), call.get("seconds", 0)
    words = [] if outcome == "ok" else [f"exit status {code}" if code and code > 0 else outcome]
    words += [f"{seconds:.1f} s"] * (seconds >= 1)
    said = ", ".join(for_reader(word, "call") for word in words)
    return Text(said and f"({said})", "dim" if outcome == "ok" else MARKS[outcome][1])


def _tail(call: Event) -> list[Text]:
    most = SHORT_TAIL if call["outcome"] == "ok" and call.get("exit_code") is None else LONG_TAIL
    lines = [line for line in COLOUR.sub("", call.get("output", "")).splitlines() if line.strip()]
    if len(lines) > 1 and lines[0] == f"Exit status {call.get('exit_code')}.":
        del lines[0]
    return [Text(printable(line).expandtabs(4), "dim") for line in lines[-most:]]


def _changed_lines(call: Event) -> list[Text]:
    old, new = (call["arguments"][name].splitlines() for name in ("old", "new"))
    changed = [line for line in [*difflib.unified_diff(old, new, n=0)][2:] if line[0] in "+-"]
    lines = [Text(visible(line).expandtabs(4), "green" if line[0] == "+" else "red") for line in changed]
    left = len(lines) - CHANGED_LINES
    return [*lines[:CHANGED_LINES], _more(left)] if left > 1 else lines
