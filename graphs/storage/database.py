"""The database that holds threads, checkpoints and the store: the home's SQLite file, or else Postgres."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from agents.errors import RunError
from graphs.config.settings import Settings

FORMAT = 1
FILE_NAME = "teamwright.sqlite"

# Not in the LangGraph Store, which a server's clients can write to.
THREADS = """
CREATE TABLE IF NOT EXISTS threads (
    id TEXT PRIMARY KEY,
    "user" TEXT NOT NULL,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    graph TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL DEFAULT '',
    options TEXT NOT NULL DEFAULT '{}',
    created TEXT NOT NULL,
    updated TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS threads_by_scope ON threads ("user", project, updated);
"""
TOKENS = 'CREATE TABLE IF NOT EXISTS tokens (hash TEXT PRIMARY KEY, "user" TEXT NOT NULL, created TEXT NOT NULL);'
PROJECTS = """
CREATE TABLE IF NOT EXISTS projects (
    "user" TEXT NOT NULL, name TEXT NOT NULL, title TEXT NOT NULL, PRIMARY KEY ("user", name)
);"""
TABLES = THREADS + TOKENS + PROJECTS

# Runs a statement that both databases understand, with a value for each `?` in it, and returns its rows.
Execute = Callable[..., list[Any]]


def transaction(settings: Settings) -> AbstractContextManager[Execute]:
    if settings.database_url:
        from graphs.storage import postgres

        return postgres.transaction(settings.database_url, TABLES)
    return sqlite_transaction(connect(settings.home), settings.home / FILE_NAME)


def kept_open(settings: Settings) -> AbstractContextManager[object]:
    """Holds an idle connection. Each time that its last one closes, SQLite copies its log back and syncs the disk."""
    is_there = not settings.database_url and (settings.home / FILE_NAME).exists()
    return closing(connect(settings.home)) if is_there else nullcontext()


@contextmanager
def sqlite_transaction(connection: sqlite3.Connection, path: Path) -> Iterator[Execute]:
    with explained(path), closing(connection), connection:
        yield lambda statement, *values: connection.execute(statement, values).fetchall()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors about the file or the disk into a RunError with the cause and the fix."""
    try:
        yield
    except sqlite3.Error as error:
        # A commit or rollback that follows a failure fails too, and says less.
        first = error.__context__ if isinstance(error.__context__, sqlite3.Error) else error
        match getattr(first, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise damaged(path, str(first)) from error
            case sqlite3.SQLITE_FULL:
                cause = "the disk is full. Free some space"
            case sqlite3.SQLITE_IOERR:
                cause = "the disk is full, over its quota or failing. Free some space or check the drive"
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                cause = f"it cannot be written ({first}). Check its folder's permissions and free space"
            case sqlite3.SQLITE_BUSY:
                cause = "the database is locked by another program. Close that"
            case _:
                raise
        raise RunError(f"Cannot use {path}: {cause}, and try again. What was saved before is kept.") from error


def damaged(path: Path, detail: str) -> RunError:
    return RunError(
        f"{path} is damaged ({detail}). Restore it from a backup, or move it and its -wal and -shm files away to start "
        "afresh. Project libraries and your own files are not affected."
    )


def setup_lock(home: Path) -> FileLock:
    """A lock for making tables and changing the journal mode, which do not wait for other processes by themselves."""
    return FileLock(home / "setup.lock")


def connect(home: Path) -> sqlite3.Connection:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with explained(home / FILE_NAME):
            connection = sqlite3.connect(home / FILE_NAME, timeout=60, check_same_thread=False)
            connection.execute("PRAGMA secure_delete=ON")  # a deleted thread's text must not linger in the file
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found == 0:
                with setup_lock(home):
                    connection.executescript(f"PRAGMA journal_mode=WAL; {THREADS} PRAGMA user_version={FORMAT};")
    except (OSError, sqlite3.Error) as error:
        raise RunError(f"Cannot open {home / FILE_NAME}: {error}. Set TEAMWRIGHT_HOME to a usable folder.") from None
    if found > FORMAT:
        connection.close()
        raise RunError(f"{home} has format {found}, and this release reads up to {FORMAT}. Upgrade Teamwright.")
    return connection
