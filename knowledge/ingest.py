"""Brings a library up to date with files and folders, paying only for what changed."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from knowledge.errors import UnreadableError
from knowledge.files import walk
from knowledge.library import PASSAGES_A_WRITE, Library
from knowledge.passages import Entry, Passage
from knowledge.readers import MAX_BYTES, TOO_LARGE, read
from knowledge.readers.reading import has_ocr
from knowledge.store import batches
from knowledge.text import is_unicode

File = tuple[Entry, list[Passage]]

# Empty by convention, and no news to anyone.
MARKER_FILES = ("__init__.py", "py.typed")


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # Added by name, or before a rule came to ignore them.
    ignored: list[str] = field(default_factory=list)
    # By path: why a file, or part of one, was not read; and the encoding of one whose bytes did not settle it.
    left_out: dict[str, str] = field(default_factory=dict)
    guessed: dict[str, str] = field(default_factory=dict)

    def notices(self) -> list[str]:
        return [
            *(f"{path} is ignored, but stays in the library until `teamwright kb remove`." for path in self.ignored),
            *(f"Left out of the library: {path}: {cause}." for path, cause in self.left_out.items()),
            *(
                f"Read {path} as {name}. If its text is garbled, give --encoding."
                for path, name in self.guessed.items()
            ),
        ]


def add(library: Library, roots: Sequence[Path], encoding: str = "", *, without: Collection[str] = ()) -> Changes:
    """`roots` are absolute, and `without` names files that a folder does not bring in.

    Each write is complete in itself, so an add that is cut short goes on from there.
    """
    changes = Changes()
    found = (path for root in roots for path in (walk(root, changes.left_out) if root.is_dir() else [root]))
    unwanted = {*without} - {*library.sources()} if without else set()
    paths = [path for path in dict.fromkeys(found) if path in roots or str(path) not in unwanted]
    with library.one_writer(), progress_bar("Adding", len(paths), "files") as bar:
        library.check_embedder()
        pending: list[File] = []
        for file in _changed_files(library, paths, roots, encoding, changes):
            if not file:
                bar.update()
                continue
            pending.append(file)
            if sum(len(passages) for _, passages in pending) >= PASSAGES_A_WRITE:
                _write(library, pending, bar)
        _write(library, pending, bar)
        # Last, so that a file that was moved finds its vectors still there.
        for source in sorted({*below(library.sources(), roots)} - {*map(str, paths)}):
            (changes.removed if _is_gone(source) else changes.ignored).append(source)
        library.remove(changes.removed)
    return changes


def below(sources: Sequence[str], roots: Sequence[Path]) -> list[str]:
    names = {str(root) for root in roots}
    return [source for source in sources if names & {source, *map(str, Path(source).parents)}]


def progress_bar(label: str, total: int, unit: str) -> "tqdm[Any]":
    form = "{l_bar}{bar}| {n:.0f}/{total} " + unit + " [{elapsed}<{remaining}]"
    return tqdm(total=total, desc=label, bar_format=form, disable=None, leave=False, delay=0.5)


def _write(library: Library, pending: list[File], bar: "tqdm[Any]") -> None:
    if pending:
        share = len(pending) / sum(len(passages) for _, passages in pending)
        library.put(pending, lambda stored: bar.update(min(stored * share, (bar.total or 0) - bar.n)))
        pending.clear()


def _changed_files(
    library: Library, paths: list[Path], roots: Sequence[Path], encoding: str, changes: Changes
) -> Iterator[File | None]:
    """One item a path: None where there is nothing to write."""
    for group in batches(paths):
        known = {entry.source: entry for entry in library.entries([str(path) for path in group])}
        for path in group:
            try:
                data = _content(path)
                # An encoding given for a folder is meant for the files that need one.
                applies = encoding and (path in roots or not is_unicode(data))
                yield _read_if_changed(path, data, known.get(str(path)), encoding if applies else "", changes)
            except (UnreadableError, OSError) as error:
                kept = "; its earlier text is kept" if str(path) in known else ""
                changes.left_out[str(path)] = f"{getattr(error, 'strerror', None) or error}{kept}"
                yield None


def _read_if_changed(path: Path, data: bytes, known: Entry | None, encoding: str, changes: Changes) -> File | None:
    source, digest = str(path), hashlib.sha256(data).hexdigest()
    if known and known.digest == digest:
        # An encoding that was named holds for as long as the bytes do.
        encoding = encoding or known.encoding
        if encoding == known.encoding and not (known.gap and has_ocr()):
            changes.unchanged.append(source)
            changes.left_out |= {source: known.gap} if known.gap else {}
            return None
    reading = read(data, path.suffix, encoding)
    passages = [Passage(source, page, text) for page, text in reading.parts]
    if reading.gap or not (passages or path.name in MARKER_FILES):
        changes.left_out[source] = reading.gap or "it holds no text"
    if not passages:
        changes.removed += [source] if known else []
        return None
    changes.guessed |= {source: reading.guessed_encoding} if reading.guessed_encoding else {}
    (changes.updated if known else changes.added).append(source)
    return Entry(source, digest, tuple(passage.id for passage in passages), reading.gap, encoding), passages


def _content(path: Path) -> bytes:
    if str(path) != str(path).encode(errors="replace").decode():
        raise UnreadableError("its name is not valid Unicode; rename it")
    if not path.is_file():
        raise UnreadableError("it is not an ordinary file")
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableError(TOO_LARGE)
    return path.read_bytes()


def _is_gone(source: str) -> bool:
    try:
        os.lstat(source)
    except OSError as error:
        # A folder that cannot be entered has not lost its files.
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
