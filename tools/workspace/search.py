"""Finds a pattern in the names and contents of a workspace's files."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import groupby, islice
from pathlib import Path

import regex  # type: ignore[import-untyped]  # unlike `re`, it can give up on a pattern that backtracks for ever

from tools.workspace import BULK_NAMES, Workspace, is_secret_name, real
from tools.workspace.disk import open_regular
from tools.workspace.ignored import Rules, is_ignored, rules_of
from tools.workspace.text import SAMPLE_BYTES, form_of

SECONDS = 10.0
MAX_HITS = 60
MAX_HITS_A_FILE = 10
MAX_CHARACTERS_A_FILE = 5_000_000
SHOWN_CHARACTERS = 160
OVERVIEW_FILES = 80
OVERVIEW_SECONDS = 1.0
# A star where a regular expression would hardly have one.
GLOB_STAR = regex.compile(r"(?<![.\])]|\\.)\*")


def search(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Searches a folder or one file. What `path` itself names is searched even if it is ignored or installed."""
    if not 0 < len(pattern) <= 1000:
        raise ValueError("Give a pattern of 1 to 1,000 characters.")
    start, hits = workspace.locate(path), list[str]()
    if start != real(workspace.root):
        start.stat()  # a mistyped path must not pass for one without matches
    try:
        for hit in _hits(workspace, pattern, start, time.monotonic() + SECONDS):
            if len(hits) == MAX_HITS:
                return "\n".join([*hits, "[There are more. Narrow the pattern or the path.]"])
            hits.append(hit)
    except TimeoutError:
        hits.append(f"[Stopped after {SECONDS:g} s, before all was searched. Try a simpler pattern.]")
    return "\n".join(hits) or "No matches. Ignored and installed files are not searched."


def overview(workspace: Workspace) -> str:
    """Returns the files nearest the top, a folder to a line."""
    root, names, is_whole = real(workspace.root), list[Path](), False
    with suppress(TimeoutError):
        for file in _walk(root, root, set(workspace.zones()), time.monotonic() + OVERVIEW_SECONDS):
            if len(names) == OVERVIEW_FILES:
                break
            if _is_allowed(workspace, file):
                names.append(file.relative_to(root))
        else:
            is_whole = True
    folders = groupby(names, lambda name: name.parent.as_posix())
    lines = [f"{folder}/: {', '.join(name.name for name in files)}" for folder, files in folders]
    return "\n".join(lines if is_whole or not lines else [*lines, "[There are more.]"])


def _hits(workspace: Workspace, pattern: str, start: Path, deadline: float) -> Iterator[str]:
    root, expression, is_glob = real(workspace.root), _compile(pattern), bool(GLOB_STAR.search(pattern))
    is_inside, is_file = start.is_relative_to(root), start != root and not start.is_dir()
    files = [start] if is_file else _walk(root if is_inside else start, start, set(workspace.zones()), deadline)
    most = MAX_HITS if is_file else MAX_HITS_A_FILE
    for file in files:
        name, below = (file.relative_to(root) if is_inside else file).as_posix(), file.relative_to(start).as_posix()
        named = not is_file and (
            _fits(name, pattern) or (not is_glob and expression.search(below, timeout=_left(deadline)))
        )
        lines = list(islice(_lines(_text_of(file), expression, deadline), most + 1))
        if (named or lines) and _is_allowed(workspace, file):
            if named:
                yield name
            yield from (f"{name}:{line}" for line in lines[:most])
            if len(lines) > most:
                yield f"{name}: [more in this file]"


def _fits(name: str, glob: str) -> bool:
    """At any depth. A glob with no folder in it is one for the file's own name."""
    parts, glob = name.split("/"), glob.removeprefix("./").removeprefix("**/")
    tails = ["/".join(parts[depth:]) for depth in range(len(parts))] if "/" in glob else parts[-1:]
    return any(fnmatch(tail.lower() if glob.islower() else tail, glob.replace("**/", "*")) for tail in tails)


def _compile(pattern: str) -> regex.Pattern:
    """Matches the pattern both as plain text and as a regular expression, in any case unless it has a capital."""
    flags = regex.MULTILINE | (regex.IGNORECASE if pattern == pattern.lower() else 0)
    # Counted repeats are unrolled in memory.
    if math.prod(int(count) or 1 for count in regex.findall(r"\{(\d+)", pattern)) <= 100_000:
        with suppress(regex.error, RecursionError, ValueError):
            return regex.compile(f"{pattern}|{regex.escape(pattern)}", flags)
    return regex.compile(regex.escape(pattern), flags)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _lines(text: str, expression: regex.Pattern, deadline: float) -> Iterator[str]:
    position = 0
    while position < len(text) and (
        match := expression.search(text, position, timeout=_left(deadline), concurrent=True)
    ):
        start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - SHOWN_CHARACTERS // 2)
        end = text.find("\n", match.start())
        position = len(text) if end < 0 else end + 1
        number = text.count("\n", 0, start) + 1
        yield f"{number}: {text[start : min(position, start + SHOWN_CHARACTERS)].strip()}"


def _text_of(path: Path) -> str:
    with suppress(OSError, ValueError), open_regular(path) as file:
        if form := form_of(file.read(SAMPLE_BYTES)):
            with form.reader(file) as reader:
                return reader.read(MAX_CHARACTERS_A_FILE)
    return ""


def _is_allowed(workspace: Workspace, file: Path) -> bool:
    with suppress(ValueError):
        return bool(workspace.locate(str(file)))
    return False


def _rules_above(root: Path, start: Path) -> Rules:
    """The rules that a folder inherits, less those that would leave all of it out."""
    rules: Rules = []
    folder = ""
    for part in start.relative_to(root).parts:
        rules += rules_of(root, folder)
        folder += f"{part}/"
        if is_ignored(folder, rules):
            rules = []
    return rules


def _walk(root: Path, start: Path, zones: set[Path], deadline: float) -> Iterator[Path]:
    """Links are not followed: what they lead to is either met anyway or out of bounds."""
    first = "".join(f"{part}/" for part in start.relative_to(root).parts)
    waiting = [(first, _rules_above(root, start))]
    for folder, inherited in waiting:
        _left(deadline)
        try:
            entries = sorted(os.scandir(root / folder), key=lambda entry: entry.name)
        except OSError:
            continue
        if folder != first and any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        rules = inherited + rules_of(root, folder)
        for entry in entries:
            path, name = Path(entry.path), folder + entry.name
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in BULK_NAMES and path not in zones and not is_ignored(f"{name}/", rules):
                    waiting.append((f"{name}/", rules))
            elif not (entry.is_symlink() or is_secret_name(entry.name) or is_ignored(name, rules)):
                yield path
