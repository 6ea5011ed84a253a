"""Drives a thread's graph, through as many approvals as the user answers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from agents.errors import UsageError
from agents.loop.approval import PLAN
from graphs.compiled import RUNNER, FromRunner, Graph
from graphs.decisions import Answer, Decide, as_resume_value, lasting
from graphs.events import follow, note_state
from graphs.locks import lock_thread
from graphs.options import FOR_ONE_TASK
from graphs.output import save_result
from graphs.persistence import Saver, open_saved_graph
from graphs.report import Event, Report
from graphs.settings import Settings
from graphs.threads import Thread, Threads
from tools.loop import wait_for


@dataclass
class Drive:
    settings: Settings
    thread: Thread
    report: Report
    listen: Callable[[Event], None]

    @classmethod
    @contextmanager
    def holding(
        cls, settings: Settings, thread: Thread, report: Report, listen: Callable[[Event], None]
    ) -> Iterator["Drive"]:
        """Locks before the record changes, or a refused run could give its --yes to the one that is running."""
        lock = lock_thread(settings, thread.id)
        report.thread_id = thread.id
        try:
            yield cls(settings, Threads(settings).by_id(thread.id) or thread, report, listen)
        finally:
            lock.release()

    def record(self, options: dict[str, Any]) -> None:
        self.thread = Threads(self.settings).set_options(self.thread, **options)

    def start(self, name: str, given: dict[str, Any], decide: Decide | None) -> None:
        with self._open(name) as graph:
            self._go(graph, given, decide)

    def carry_on(self, given: Decide | None, decide: Decide | None, *, newly_allowed: bool) -> None:
        with closing(Saver(self.settings)) as saver:
            name = saver.graph_of(self.thread.id)
        if not name:
            raise UsageError(f"Thread {self.thread.name!r} has not begun a task, so give the task again.")
        with self._open(name) as graph:
            saved = graph.get_state(self._config)
            state, tasks = saved.values, {task.name for task in saved.tasks}
            if saved.interrupts:
                note_state(state, self.report)
                later = [Answer("later")] * len(self.report.pending)
                answers = given(self.report.pending) if given else later if newly_allowed else self._asked(decide)
                if answers:
                    self._go(graph, self._answered(answers), decide)
            elif not tasks and state.get("status") in ("done", "waiting"):
                note_state(state, self.report)
                self._end()
            else:
                if given:
                    given([])  # refuses flags that would be taken to stop a run that they let go on
                # Carrying on from the checkpoint would leave failed steps failed.
                has_failed = any(step["status"] == "failed" for step in state.get("steps", []))
                begun = not tasks & {"__start__", "begin"}
                self.report.steps = state.get("steps", []) if begun else []
                self._go(graph, {"resume": True} if not tasks or (begun and has_failed) else None, decide)

    def _go(self, graph: Graph, given: Any, decide: Decide | None) -> None:
        while True:
            wait_for(follow(graph, given, self._config, self.listen, self.report))
            if not (answers := self._asked(decide)):
                break
            given = self._answered(answers)
        self._end()

    def _end(self) -> None:
        self.report.keep_open = bool(self.thread.options.get("keep_open"))
        if self.thread.options.get("output"):
            save_result(self.report, self.thread.options)
        if self.report.output and self.report.output != self.thread.options.get("source"):
            self.record({"saved": sorted({*self.thread.options.get("saved", []), self.report.output})})
        if self.report.status == "done":  # --yes must not outlast its task, into a run that a server starts
            self.record(FOR_ONE_TASK)
        elif self.report.status == "waiting" and not self.report.pending:
            self.record({"asked": True})

    def _open(self, name: str) -> AbstractContextManager[Graph]:
        return open_saved_graph(name, self.settings, Path(self.thread.options.get("folder") or Path.cwd()))

    def _asked(self, decide: Decide | None) -> list[Answer]:
        answers = decide(self.report.pending) if decide and self.report.pending else []
        return answers if any(answer.choice != "later" for answer in answers) else []

    def _answered(self, answers: list[Answer]) -> Command[Any]:
        self.record(lasting(self.thread.options, self.report.pending, answers))
        if self.report.pending[0]["tool"] == PLAN and answers[0] == Answer("reject"):
            self.record({"output": None})  # there will be nothing to save
        return Command(resume=as_resume_value(answers))

    @property
    def _config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.thread.id, RUNNER: FromRunner(self.report.usage)}}
