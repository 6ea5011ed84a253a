"""Reading, searching and changing the files of a workspace. Asking before a change is the client's job."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TextIO, TypeVar

from anyio import to_thread
from mcp.server.lowlevel import Server

from tools.policy import ToolPolicy
from tools.servers.base import Reply, serve_stdio, tool_server
from tools.workspace import Workspace, is_secret_name, real
from tools.workspace.disk import open_regular, pinned, replace
from tools.workspace.edits import Change, plan_edit, plan_write
from tools.workspace.text import SAMPLE_BYTES, form_of

T = TypeVar("T")

PAGE_CHARACTERS = 12_000
MAX_ENTRIES = 300
READS = ToolPolicy("reads", workspace=True)
WRITES = ToolPolicy("writes", workspace=True, preview="diff")

# Two edits of one file at once would lose one of them.
_changing = threading.Lock()


def build_server(workspace: Workspace) -> Server:
    async def read_file(path: str, line: int = 1, lines: int = 0, offset: int = 0) -> str:
        """Reads a page of a text file, or that many lines, from a line or a character offset."""
        return await _in_thread(path, partial(_read, workspace, path, line, lines, offset))

    async def list_directory(path: str = ".") -> str:
        """Lists a folder of the workspace."""
        return await _in_thread(path, partial(_list, workspace, path))

    async def search_files(pattern: str, path: str = ".") -> str:
        """Finds text or a regex in file contents and names, in a folder or file."""
        return await _in_thread(path, partial(_search, workspace, pattern, path))

    async def write_file(path: str, content: str) -> Reply:
        """Creates or replaces a file, making its folders."""
        return await _in_thread(path, partial(_apply, f"Wrote {path}.", partial(plan_write, workspace, path, content)))

    async def edit_file(path: str, old: str, new: str) -> Reply:
        """Replaces old, which must occur exactly once in the file, with new."""
        return await _in_thread(path, partial(_apply, f"Edited {path}.", partial(plan_edit, workspace, path, old, new)))

    return tool_server(
        "files", {read_file: READS, list_directory: READS, search_files: READS, write_file: WRITES, edit_file: WRITES}
    )


async def _in_thread(path: str, work: Callable[[], T]) -> T:
    try:
        return await to_thread.run_sync(work)
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist. Look for it with list_directory or search_files.") from None
    except OSError as error:
        raise ValueError(f"{path[:200]}: {error.strerror or error}.") from None


def _read(workspace: Workspace, path: str, line: int, lines: int, offset: int) -> str:
    if min(line, lines, offset) < 0:
        raise ValueError("line, lines and offset cannot be negative: they count from the start of the file.")
    if offset and line > 1:
        raise ValueError("Give line or offset, not both.")
    with open_regular(workspace.locate(path)) as file:
        form = form_of(file.read(SAMPLE_BYTES))
        size = os.fstat(file.fileno()).st_size
        if form is None:
            return f"{path} is a binary file of {size:,} bytes, which cannot be shown as text."
        with form.reader(file) as reader:
            passed, first, is_mid_line = _skip(reader, line, offset)
            text = reader.read(PAGE_CHARACTERS + 1)
    if not text:
        end = f"offset {passed}" if offset else f"line {first - (not is_mid_line)}"
        return f"[The file ends at {end}.]" if passed else "[The file is empty.]"
    if lines or line > 1:
        return _excerpt(text, first, lines, passed)
    if len(text) <= PAGE_CHARACTERS:
        return text
    length = text.rfind("\n", PAGE_CHARACTERS - 1000, PAGE_CHARACTERS) + 1 or PAGE_CHARACTERS
    return f"{text[:length]}\n[The file has {size:,} bytes. Continue with offset={offset + length}.]"


def _skip(reader: TextIO, line: int, offset: int) -> tuple[int, int, bool]:
    """Reads up to a line or an offset. Returns the offset and line reached, and whether that line has begun."""
    passed, reached, last = 0, 1, "\n"
    while passed < offset and (text := reader.read(min(offset - passed, SAMPLE_BYTES))):
        passed, reached, last = passed + len(text), reached + text.count("\n"), text[-1]
    while reached < line and (text := reader.readline(SAMPLE_BYTES)):
        passed, reached, last = passed + len(text), reached + text.endswith("\n"), text[-1]
    return passed, reached, last != "\n"


def _excerpt(text: str, first: int, lines: int, offset: int) -> str:
    """The first `lines` of a text, or as many as fit a page, with where they are and how to read on."""
    page = text if len(text) <= PAGE_CHARACTERS else text[: text.rfind("\n", 0, PAGE_CHARACTERS) + 1]
    if not page:
        return f"{text[:-1]}\n[Line {first} goes on. Continue with offset={offset + PAGE_CHARACTERS}.]"
    kept = page.removesuffix("\n").split("\n")[: lines or None]
    shown, last = "\n".join(kept), first + len(kept) - 1
    place = f"Lines {first}-{last}" if last > first else f"Line {first}"
    onward = f"Continue with line={last + 1}" if len(text) > len(shown) + 1 else "The file ends here"
    return f"{shown}\n[{place}. {onward}.]"


def _list(workspace: Workspace, path: str) -> str:
    folder, zones = workspace.locate(path), workspace.zones()
    if folder in zones and not folder.exists():
        return "[The folder is empty.]"
    with pinned(folder) as held, os.scandir(held) as found:
        entries = [
            entry
            for entry in found
            if zones.get(folder / entry.name) != "none"
            and (entry.is_dir(follow_symlinks=False) or not is_secret_name(entry.name))
        ]
        entries.sort(key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name.casefold()))
        lines = [_describe(entry) for entry in entries[:MAX_ENTRIES]]
    if len(entries) > MAX_ENTRIES:
        lines.append(f"[And {len(entries) - MAX_ENTRIES:,} more. Find them with search_files.]")
    return "\n".join(lines) or "[The folder is empty.]"


def _describe(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} (link)"
    if entry.is_dir():
        return f"{entry.name}/"
    with suppress(OSError):
        return f"{entry.name} ({entry.stat().st_size:,} bytes)"
    return entry.name


def _search(workspace: Workspace, pattern: str, path: str) -> str:
    from tools.workspace.search import search

    return search(workspace, pattern, path)


def _apply(report: str, plan: Callable[[], Change]) -> Reply:
    with _changing:
        change = plan()
        replace(change.target, change.data)
    return report + change.remark, {"files": [str(change.target)]}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -P -m tools.servers.files FOLDER")
    serve_stdio(build_server(Workspace(real(Path(sys.argv[1]).expanduser()))))
