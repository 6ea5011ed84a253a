"""Which library belongs to a project, and which to a thread."""

import logging
from collections.abc import Sequence
from pathlib import Path

from agents.errors import UsageError
from graphs.settings import Settings
from graphs.threads import Scope, Thread, Threads
from knowledge.embeddings import LocalEmbedder
from knowledge.library import Library
from knowledge.passages import fingerprint

log = logging.getLogger("teamwright")


def project_library(settings: Settings, scope: Scope) -> Library:
    return _library(settings, f"project-{fingerprint(scope.user, scope.project)}")


def thread_library(settings: Settings, thread: Thread) -> Library:
    # With the time, since homes that share a Chroma server may have threads of the same name.
    return _library(settings, f"thread-{fingerprint(thread.id, thread.created)}")


def libraries_of(settings: Settings, thread: Thread | None) -> list[Library]:
    attached = [thread_library(settings, thread)] if thread and thread.options.get("docs") else []
    return [*attached, project_library(settings, thread.scope if thread else Scope())]


def attach(settings: Settings, thread: Thread, paths: Sequence[Path]) -> None:
    if not paths:
        return
    from knowledge.ingest import add

    roots = existing(paths)
    known = thread.options.get("docs", [])
    Threads(settings.home).set_options(thread, docs=list(dict.fromkeys([*known, *map(str, roots)])))
    changes = add(thread_library(settings, thread), roots)
    if not changes.added and not changes.unchanged:
        causes = [f"{path}: {cause}" for path, cause in (changes.left_out or changes.skipped).items()] or ["no files"]
        raise UsageError(f"Nothing in --docs can be read ({causes[0]}). Give files that hold text.")
    for path, cause in changes.left_out.items():
        log.warning("Left out %s: %s.", path, cause)
    if changes.skipped:
        log.warning("Skipped %d files that are not documents, such as %s.", len(changes.skipped), min(changes.skipped))


def existing(paths: Sequence[Path]) -> list[Path]:
    found = [path.expanduser().resolve() for path in paths]
    for given, path in zip(paths, found, strict=True):
        if not path.exists():
            raise UsageError(f"{given} does not exist. Check the path; it is read from {Path.cwd()}.")
    return found


def _library(settings: Settings, name: str) -> Library:
    return Library(settings.home / "libraries" / name, LocalEmbedder(settings.hub), settings.chroma_url)
