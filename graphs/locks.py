"""One run at a time on a thread. The system frees a lock when its holder dies."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from agents.errors import RunError
from graphs.settings import Settings
from knowledge.passages import fingerprint

# A run that was just cancelled may still be letting go.
PATIENCE_SECONDS = 1


def lock_thread(settings: Settings, thread_id: str) -> BaseFileLock:
    """The caller releases it, on any thread."""
    home = settings.home
    lock = FileLock(lock_path(home, thread_id), thread_local=False)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=PATIENCE_SECONDS)
    except Timeout:
        raise RunError("Another run is working on this thread. Wait for it, stop it, or use another thread.") from None
    return lock


def lock_path(home: Path, thread_id: str) -> Path:
    return home / "locks" / fingerprint(thread_id)
