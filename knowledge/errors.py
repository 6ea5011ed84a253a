"""Failures whose message names the cause and the fix, in one line."""

from collections.abc import Iterator
from contextlib import contextmanager

ENCRYPTED = "it is encrypted; save a copy without the password"


class KnowledgeError(RuntimeError):
    """A library, or the model that it needs, cannot be used."""


class UnreadableError(KnowledgeError):
    """One file cannot be read. The others are not affected."""


class DownloadError(KnowledgeError):
    """A model cannot be fetched."""


class DownloadRefusedError(DownloadError):
    """The hub answered, and will not serve this model."""


@contextmanager
def parsing(suffix: str) -> Iterator[None]:
    """Parsers raise whatever a broken file leads them to."""
    try:
        yield
    except (UnreadableError, ImportError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise UnreadableError(f"it is damaged, or is no {suffix or 'text'} file ({detail})") from error
