"""Records what a run changes in the user's folder, to show it and to take it back. Everything here blocks."""

import time
from pathlib import Path

from tools.workspace import Workspace, real
from tools.workspace.record import ABSENT, FILE, Edit, Record, Store, opened
from tools.workspace.report import diff_of
from tools.workspace.restore import UndoError, restore
from tools.workspace.snapshot import look_at, look_over

__all__ = ["Changes", "UndoError", "last_changed", "last_diff", "undo", "undone_before"]


class Changes:
    """Tracks one thread's changes to the workspace.

    Only what happens between `before` and `after` is the run's. `folder` holds one thread's record.
    """

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace, self._folder = workspace, folder

    def before(self, run: str, path: str | None = None) -> None:
        """Takes a snapshot before a tool call. Give `path` for a call that can write nothing else."""
        root, zones = real(self._workspace.root), [str(zone) for zone in self._workspace.zones()]
        with opened(self._folder) as store:
            record = _settle(store)
            if path is None:
                store.put("workspace", look_over(root, zones, store.versions("workspace"), store))
            # A command may change an ignored file that the run has written by name.
            named = _named_in(record, run) if path is None else self._reached_by(path)
            store.put("named", look_at(root, named, store))
            store.put("call", {"root": str(root), "run": run, "time": time.time(), "zones": path is None and zones})

    def after(self, run: str) -> None:
        with opened(self._folder) as store:
            _settle(store, finished=run)

    def diff(self, run: str) -> str:
        """Returns the run's diff, which is empty if it changed nothing, or a later run has."""
        if not (self._folder / FILE).exists():
            return ""
        with opened(self._folder) as store:
            record = _settle(store)
            return diff_of(record, store) if record.run == run else ""

    def _reached_by(self, path: str) -> list[str]:
        try:
            target = self._workspace.locate(path, writing=True).relative_to(real(self._workspace.root))
        except (OSError, ValueError):  # the call itself will be refused
            return []
        return [step.as_posix() for step in (target, *target.parents) if step.name]


def undo(folder: Path, skip_changed: bool = False) -> list[str]:
    """Takes back the last run that changed something, and says what was done."""
    nothing = UndoError("There is nothing to undo.")
    if not (folder / FILE).exists():
        raise nothing
    # Apart, so that a refusal does not roll it back.
    with opened(folder) as store:
        _settle(store)
    with opened(folder) as store:
        if not (record := store.record()).edits:
            raise nothing
        lines = restore(record, store, folder, skip_changed)
        store.save(Record())
        store.put("undone", {"lines": lines, "turn": None})
        return lines


def undone_before(folder: Path, turn: int) -> list[str]:
    """What `undo` did, for the first turn that asks. If that turn fails to begin, its next try gets it again."""
    if not (folder / FILE).exists():
        return []
    with opened(folder) as store:
        undone = store.get("undone")
        if not undone or undone["turn"] not in (None, turn):
            return []
        store.put("undone", undone | {"turn": turn})
        return list(undone["lines"])


def last_diff(folder: Path) -> str:
    """The diff of the run that `undo` would take back."""
    if not (folder / FILE).exists():
        return ""
    with opened(folder, writing=False) as store:
        return diff_of(store.record(), store)


def last_changed(folder: Path) -> tuple[float, Path] | None:
    """When, in seconds since the epoch, and where the run that `undo` would take back last changed something."""
    if not (folder / FILE).exists():
        return None
    with opened(folder, writing=False) as store:
        record, unfinished = store.record(), store.get("call")
    if record.edits:
        return record.time, Path(record.root)
    return (unfinished["time"], Path(unfinished["root"])) if unfinished else None


def _named_in(record: Record, run: str) -> list[str]:
    return [path for path, edits in record.edits.items() if edits[-1].new.digest] if record.run == run else []


def _settle(store: Store, finished: str | None = None) -> Record:
    """Adds what has changed since an open `before` to the record."""
    record, call = store.record(), store.get("call")
    if not call:
        return record
    root, old = Path(call["root"]), store.versions("named")
    new = look_at(root, old, store)
    if call["zones"]:
        known = store.versions("workspace")
        found = look_over(root, call["zones"], known, store)
        store.put("workspace", found)
        old, new = known | old, found | new
    for path in sorted(old.keys() | new.keys()):
        edit = Edit(old.get(path, ABSENT), new.get(path, ABSENT), in_doubt=call["run"] != finished)
        if not edit.old.matches(edit.new):
            if (record.root, record.run) != (call["root"], call["run"]):
                record = Record(call["root"], call["run"])
            record.time = call["time"] if edit.in_doubt else time.time()
            record.add(path, edit)
    store.put("call", None)
    store.save(record)
    return record
