"""Puts back what a record of edits holds. Each step is atomic, and a path that is already as it was counts as done."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tools.workspace import real
from tools.workspace.approved import approved
from tools.workspace.disk import make_folder, pinned
from tools.workspace.record import Edit, Record, Store, Version, Versions, can_be_undone
from tools.workspace.report import at_most, uncopied
from tools.workspace.snapshot import look_at
from tools.workspace.unified import printable

# Always the same, so that a second try clears away what the first one left.
DRAFT = ".teamwright-undo.tmp"


class UndoError(ValueError):
    pass


def restore(record: Record, store: Store, folder: Path, skip_changed: bool) -> list[str]:
    root = Path(record.root)
    if real(root) != root or not root.is_dir():
        raise UndoError(f"The workspace, {root}, is gone or has become a link. Put it back first.")
    paths = sorted(path for path, edits in record.edits.items() if can_be_undone(edits))
    now = look_at(root, {*paths, *(parent for path in paths for parent in _parents(path))}, store)
    wanted = {path: old for path in paths if not (old := record.edits[path][0].old).matches(now[path])}
    refused = {path: reason for path in wanted if (reason := _objection(record.edits[path], now[path]))}
    for path in wanted:
        if path not in refused and _is_obstructed(root, path, wanted, refused, now):
            refused[path] = "something else is now in its way"
    left = at_most([f"{path}: {reason}" for path, reason in sorted(refused.items())])
    if refused and not skip_changed:
        advice = "To undo the rest and leave these, add --skip-changed."
        raise UndoError(
            printable("\n".join(["Nothing was undone, so as not to lose your own changes:", *left, advice]))
        )
    wanted = {path: old for path, old in wanted.items() if path not in refused}
    try:
        rescued = _rescue(record, wanted, now, folder)
        done = at_most(sorted(_put_back(root, wanted, now, store)))
    except (OSError, ValueError) as error:
        raise UndoError(f"The undo stopped part of the way: {error}. Put that right, and undo again.") from error
    lines = [*done, *(f"Left {line}" for line in left), *uncopied(record), *rescued]
    return [printable(line) for line in lines] or ["Everything was already as it had been."]


def _parents(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents if parent.name]


def _objection(edits: list[Edit], now: Version) -> str:
    old, new = edits[0].old, edits[-1].new
    if any(edit.in_doubt for edit in edits):
        return "changed during or after a call that was cut short, so perhaps by you"
    # A folder holds nothing to lose but its files, which are judged one by one.
    if now.is_folder and (old.is_folder or new.is_folder):
        return ""
    if len(edits) > 1:
        return "changed between two of the run's edits"
    half_swapped = not now.mode and old.is_folder != new.is_folder
    return "" if now.matches(new) or half_swapped else "changed since the run"


def _is_obstructed(root: Path, path: str, wanted: Versions, refused: dict[str, str], now: Versions) -> bool:
    def will_be(other: str) -> Version:
        return wanted[other] if other in wanted and other not in refused else now[other]

    if not wanted[path].mode:
        return False
    if now[path].is_folder and not wanted[path].is_folder:
        inside = (file.relative_to(root).as_posix() for file in (root / path).rglob("*"))
        if any(other not in wanted or other in refused for other in inside):
            return True
    return any(parent.mode and not parent.is_folder for parent in map(will_be, _parents(path)))


def _rescue(record: Record, wanted: Versions, now: Versions, folder: Path) -> list[str]:
    """After `gzip huge.csv`, the new file is all that is left of the old one."""
    files = [path for path in wanted if stat.S_ISREG(now[path].mode)]
    if not files or not any(edits[0].old.is_lost and not edits[-1].new.mode for edits in record.edits.values()):
        return []
    place = folder / f"undone-{record.time:.0f}"
    for path in files:
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(record.root, path), place / path, follow_symlinks=False)
    return [f"The run's own files may hold what it deleted, so they were copied to {place}"]


def _put_back(root: Path, wanted: Versions, now: Versions, store: Store) -> Iterator[str]:
    # The run may have made a folder read-only.
    for path in wanted:
        if now[path].is_folder and now[path].mode & stat.S_IRWXU != stat.S_IRWXU:
            _set_mode(root / path, now[path].mode | stat.S_IRWXU)
    for path, old in reversed(wanted.items()):
        if now[path].mode and (not old.mode or old.is_folder != now[path].is_folder):
            removed = _remove(root / path, now[path])
            if not old.mode:
                yield f"Removed {path}" if removed else f"Left {path}: the folder is not empty"
    for path, old in wanted.items():
        if old.mode:
            with approved(root / path):
                make_folder(root / path if old.is_folder else (root / path).parent)
                if not old.is_folder:
                    _write(root / path, old, store.content(old))
            yield f"Restored {path}"
    for path, old in reversed(wanted.items()):
        if old.is_folder:
            _set_mode(root / path, old.mode)


def _remove(path: Path, version: Version) -> bool:
    with pinned(path.parent) as parent:
        if not version.is_folder:
            (parent / path.name).unlink()
            return True
        with suppress(OSError):
            (parent / path.name).rmdir()
            return True
    return False


def _write(path: Path, version: Version, data: bytes) -> None:
    with pinned(path.parent) as parent:
        draft = parent / DRAFT
        draft.unlink(missing_ok=True)
        try:
            if stat.S_ISLNK(version.mode):
                draft.symlink_to(os.fsdecode(data))
            else:
                with draft.open("xb") as output:
                    draft.chmod(stat.S_IMODE(version.mode))
                    output.write(data)
                    output.flush()
                    # The record is about to forget this content.
                    os.fsync(output.fileno())
            draft.replace(parent / path.name)
        finally:
            draft.unlink(missing_ok=True)


def _set_mode(folder: Path, mode: int) -> None:
    with pinned(folder) as held:
        held.chmod(stat.S_IMODE(mode))
