"""The live view of a run: the plan, each step's state, and the text as it arrives. The trail grows above it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from graphs.run.console import for_reader, printable
from graphs.run.report import Event
from teamwright.cli import trail
from teamwright.cli.wrapping import break_between_characters

if TYPE_CHECKING:
    from graphs.run.preview import Preview
    from graphs.state import Step

MARKS = {
    "waiting": ("·", "dim"),
    "pending": ("?", "yellow"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "blocked": ("-", "yellow"),
}
CHECK_STYLES = {"passed": "green", "failed": "red", "skipped": "dim"}
PREVIEW_LINES = 3
ROW_CHARACTERS = 100

break_between_characters()


class _Console(Console):
    """Prints under the live view's lock. Rich measures the view and writes in two steps, so a frame drawn between
    them strands a line of the view, and the next one erases a line of the trail.
    """

    def __init__(self) -> None:
        super().__init__(stderr=True)
        self.drawing = threading.RLock()

    def print(self, *objects: Any, **options: Any) -> None:
        with self.drawing:
            super().print(*objects, **options)


class _View(Live):
    def __init__(self, console: _Console, render: Callable[[], RenderableType]) -> None:
        super().__init__(console=console, get_renderable=render, refresh_per_second=8, redirect_stdout=False)
        self._lock = console.drawing


def _new_preview() -> "Preview":
    from graphs.run.preview import Preview

    return Preview()


@dataclass
class _Activity:
    started: float = field(default_factory=time.monotonic)
    seconds: float | None = None
    preview: "Preview" = field(default_factory=_new_preview)
    # A review table's latest row.
    row: str = ""
    # A review table's rows so far, and in all.
    rows: tuple[int, int] | None = None


class Progress:
    """The live view. It appears at the first event, so that it does not overwrite earlier download bars."""

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.activity: dict[str, _Activity] = {}
        # The tool calls that are running, by their id.
        self.calls: dict[str, Event] = {}
        self.planning = self.over = False
        self.spinner = Spinner("dots")
        self.console = _Console()
        self.closing = threading.Lock()
        self.live = self._new_view()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.closing:
            self.over = True
            for call in [*self.calls.values()]:
                self._leave_line(call | {"outcome": "stopped"})
            self.live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Gives the terminal up for a question. The next event brings the view back."""
        self.live.transient = True
        self.live.stop()
        self.live = self._new_view()
        yield

    def _new_view(self) -> Live:
        return _View(self.console, self.render)

    def listen(self, event: Event) -> None:
        self.planning = event["type"] == "planning"
        match event:
            case {"type": "plan", "steps": steps}:
                self.steps = {step["id"]: step for step in steps}
                self.activity = {
                    s["id"]: self.activity[s["id"]] for s in steps if s["output"] and s["id"] in self.activity
                }
            case {"type": "started", "id": name}:
                self.activity[name] = _Activity()
            case {"type": "text", "id": name, "reply": reply, "text": text} if name in self.activity:
                self.activity[name].preview.add(reply, text)
                self.activity[name].row = ""
            case {"type": "call_started", "call": call}:
                self.calls[call] = event
            case {"type": "call_ended", "id": name} if not self.over:
                if name in self.activity:
                    self.activity[name].preview = _new_preview()
                self._leave_line(event)
            case {"type": "table", "id": name, "sources": sources} if name in self.activity:
                self.activity[name].rows = (0, len(sources))
            case {"type": "row", "id": name, "row": row, "done": done, "total": total} if name in self.activity:
                values = (cell["value"] or "–" for cell in row["cells"].values())
                self.activity[name].rows = (done, total)
                self.activity[name].row = " | ".join([row["name"], *values])[:ROW_CHARACTERS]
            case {"type": "ended", "step": step}:
                self.steps[step["id"]] = step
                if step["id"] in self.activity:
                    self.activity[step["id"]].seconds = time.monotonic() - self.activity[step["id"]].started
        with self.closing:
            if not self.over and self.console.is_terminal:
                self.live.start()

    def _leave_line(self, call: Event) -> None:
        self.calls.pop(call["call"], None)
        step = self.steps.get(call["id"])
        name = _name_of(step) if step else Text(printable(call["id"] or ""))
        self.console.print(trail.lines_of(call, name, self.console), soft_wrap=True)

    def render(self) -> RenderableType:
        table = Table.grid(
            Column(width=1), Column(no_wrap=True), Column(ratio=1), Column(), padding=(0, 1), expand=True
        )
        table.width = self.console.width - len("^C ")  # or the echo of Ctrl-C wraps, and strands a line of the view
        for step in list(self.steps.values()):
            self._add_step(table, step)
        if self.planning and not self.over:
            table.add_row(
                self.spinner, Text(for_reader("supervisor", "step"), "bold"), for_reader("planning", "progress")
            )
        return table

    def _add_step(self, table: Table, step: "Step") -> None:
        activity = self.activity.get(step["id"])
        running = activity is not None and activity.seconds is None and not self.over
        task = Text(printable(" ".join(step["task"].split())))
        task.truncate(200, overflow="ellipsis")
        if step["id"] != step["agent"] and step["needs"]:
            after = for_reader(f"after {', '.join(step['needs'])}", "progress")
            task.append(printable(f" ({after})"), "dim")
        seconds = "" if activity is None else f"{activity.seconds or time.monotonic() - activity.started:.1f} s"
        table.add_row(
            self.spinner if running else Text(*MARKS["pending" if step["pending"] else step["status"]]),
            _name_of(step),
            task,
            Text(seconds, "dim"),
        )
        if activity and running and activity.rows:
            done, total = activity.rows
            table.add_row("", "", ProgressBar(total, done), Text(f"{done} of {total}", "dim"))
        if activity and running and (text := activity.row or activity.preview.text):
            table.add_row("", "", self._preview(text))
        for call in [*self.calls.values()]:
            if running and call["id"] == step["id"]:
                first, *others = trail.call_text(call).split()
                first.append(" …" * bool(others))
                first.no_wrap, first.overflow = True, "ellipsis"
                table.add_row("", "", first)
        for check in step["checks"]:
            kind, outcome = for_reader(check["name"], "check"), for_reader(check["outcome"], "progress")
            # With some claims not confirmed it neither passes nor fails, but it did run.
            name = kind if (check["name"], check["outcome"]) == ("support", "skipped") else f"{kind} {outcome}"
            verdict = f"{name}: {for_reader(check['detail'])}"
            table.add_row("", "", Text(printable(verdict), CHECK_STYLES[check["outcome"]]))

    def _preview(self, text: str) -> Text:
        lines = Text(printable(text[-1000:]), "dim").wrap(self.console, max(20, self.console.width - 28))
        return Text("\n").join([line for line in lines if line.plain.strip()][-PREVIEW_LINES:])


def _name_of(step: "Step") -> Text:
    number = printable(for_reader(step["id"], "step")) + " " if step["id"] != step["agent"] else ""
    return Text.assemble((number, "dim"), (printable(for_reader(step["agent"], "step")), "bold"))
