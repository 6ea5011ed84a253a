"""Brings a library up to date with files and folders, paying only for what changed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from knowledge.errors import UnreadableError
from knowledge.files import walk
from knowledge.library import PASSAGES_A_WRITE, Library
from knowledge.passages import Entry, Passage
from knowledge.readers import read
from knowledge.store import batches


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    # Path to cause. `left_out` should have been read and could not be; `skipped` was never meant to be.
    left_out: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def add(library: Library, paths: Sequence[Path]) -> Changes:
    changes = Changes()
    roots = [path.expanduser().resolve() for path in paths]
    files = list(dict.fromkeys(file for root in roots for file in _files(root, changes)))
    with library.one_writer(), tqdm(total=len(files), desc="Reading", unit="file", disable=None, leave=False) as bar:
        library.check_embedder()
        pending: list[tuple[Entry, Sequence[Passage]]] = []
        for group in batches(files):
            known = {entry.source: entry for entry in library.entries([str(file) for file in group])}
            for file in group:
                if fresh := _read_if_changed(file, known.get(str(file)), changes):
                    pending.append(fresh)
                if sum(len(passages) for _, passages in pending) >= PASSAGES_A_WRITE:
                    library.put(pending, lambda _: None)
                    pending = []
                bar.update()
        if pending:
            library.put(pending, lambda _: None)
    return changes


def _files(root: Path, changes: Changes) -> list[Path]:
    if not root.is_dir():
        return [root]
    return list(
        walk(
            root,
            skipped=lambda path, cause: changes.skipped.update({str(path): cause}),
            failed=lambda path, cause: changes.left_out.update({str(path): cause}),
        )
    )


def _read_if_changed(file: Path, known: Entry | None, changes: Changes) -> tuple[Entry, Sequence[Passage]] | None:
    try:
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        if known and known.digest == digest:
            changes.unchanged.append(str(file))
            return None
        passages = read(file)
    except (UnreadableError, OSError) as error:
        changes.left_out[str(file)] = getattr(error, "strerror", None) or str(error)
        return None
    changes.added.append(str(file))
    return Entry(str(file), digest, tuple(passage.id for passage in passages)), passages
