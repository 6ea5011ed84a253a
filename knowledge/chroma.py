"""Connections to Chroma: a server, or a folder that several processes share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
from filelock import FileLock, Timeout
from pydantic_settings import DotEnvSettingsSource

from knowledge.errors import KnowledgeError

# On import Chroma reads the current folder's .env, and fails on one that is not UTF-8.
with patch.object(DotEnvSettingsSource, "_read_env_files", return_value={}):
    import chromadb
    from chromadb.api import ClientAPI
    from chromadb.config import Settings
    from chromadb.errors import ChromaError

OPEN_FOLDERS = 8

# Chroma keeps one engine for each folder in a process, so the handles are kept for the process too.
_open: dict[Path, tuple[ClientAPI, str]] = {}


def _settings() -> Settings:
    # Left to itself, Chroma takes class names to import from the current folder's .env.
    return Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]


@contextmanager
def folder_client(folder: Path, *, writing: bool) -> Iterator[ClientAPI]:
    """An embedded engine neither sees nor respects what another process wrote, so it is reopened after that."""
    folder.mkdir(parents=True, exist_ok=True)
    marker = folder / "last-write"
    with _lock(folder):
        last_write = marker.read_text() if marker.exists() else ""
        if folder in _open and _open[folder][1] != last_write:
            _close(folder)
        if writing:
            marker.write_text(last_write := uuid4().hex)
        try:
            client = _open.pop(folder)[0] if folder in _open else chromadb.PersistentClient(folder, _settings())
            _open[folder] = client, last_write
            yield client
        except ChromaError as error:
            raise KnowledgeError(f"The library in {folder} failed: {error}. Check the disk's free space.") from error
    for oldest in list(_open)[:-OPEN_FOLDERS]:
        with suppress(Timeout), _lock(oldest).acquire(blocking=False):
            _close(oldest)


def close_folder(folder: Path) -> None:
    if folder in _open:
        with _lock(folder):
            _close(folder)


def _close(folder: Path) -> None:
    if handle := _open.pop(folder, None):
        handle[0].close()  # type: ignore[attr-defined]


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "engine.lock")


@contextmanager
def server_client(url: str) -> Iterator[ClientAPI]:
    try:
        yield _connect(url)
    except (httpx.HTTPError, ChromaError) as error:
        raise _server_failure(url, error) from error


@cache
def _connect(url: str) -> ClientAPI:
    try:
        return chromadb.HttpClient(host=url, settings=_settings())
    except Exception as error:  # the client reports a failed handshake as a bare Exception or a ValueError
        raise _server_failure(url, error) from error


def _server_failure(url: str, error: Exception) -> KnowledgeError:
    address = urlsplit(url).netloc.rpartition("@")[2]
    cause = " ".join(str(error).split())[:200].rstrip(".")
    return KnowledgeError(f"Cannot use the Chroma server at {address} ({cause}). Start it, or correct CHROMA_URL.")
