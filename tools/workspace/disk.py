"""Opens and replaces files at paths that `Workspace.locate` has cleared."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tools.workspace.approved import approved

OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def pinned(path: Path) -> Iterator[Path]:
    """A name for `path` that stays true if a running command swaps one of its folders for a link."""
    if sys.platform != "linux" or not OPEN_FILES.is_dir():
        yield path
        return
    handle = os.open(path, os.O_PATH)
    try:
        if (OPEN_FILES / str(handle)).readlink() not in (path, Path(f"{path} (deleted)")):
            raise ValueError(f"{path.name} changed while it was being opened. Try again.")
        yield OPEN_FILES / str(handle)
    finally:
        os.close(handle)


def open_regular(path: Path) -> BinaryIO:
    with pinned(path) as file:
        if file.is_dir():
            raise ValueError(f"{path.name} is a folder. Use list_directory, or name a file in it.")
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(file.stat().st_mode):
            raise ValueError(f"{path.name} is a pipe, socket or device, not a file.")
        return file.open("rb")


def replace(path: Path, data: bytes) -> None:
    """Writes all of `data` or nothing, and keeps the file's mode and owner."""
    with approved(path):
        make_folder(path.parent)
        _replace(path, data)


def _replace(path: Path, data: bytes) -> None:
    with pinned(path.parent) as folder:
        file, draft = folder / path.name, folder / f".{secrets.token_hex(8)}.tmp"
        before = file.stat() if file.exists() else None
        if before and not os.access(file, os.W_OK):
            raise ValueError(f"{path.name} is read-only.")
        try:
            with draft.open("xb") as output:
                if before and sys.platform != "win32":
                    with suppress(OSError):
                        os.fchown(output.fileno(), before.st_uid, before.st_gid)
                    os.fchmod(output.fileno(), stat.S_IMODE(before.st_mode))
                output.write(data)
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    if not folder.exists():
        make_folder(folder.parent)
        with pinned(folder.parent) as parent:
            (parent / folder.name).mkdir(exist_ok=True)
