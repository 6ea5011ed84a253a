"""Failures whose message names the cause and the fix, in one line."""


class KnowledgeError(RuntimeError):
    """A library, or the model that it needs, cannot be used."""


class UnreadableError(KnowledgeError):
    """One file cannot be read. The others are not affected."""


class DownloadError(KnowledgeError):
    """A model cannot be fetched."""


class DownloadRefusedError(DownloadError):
    """The hub answered, and will not serve this model."""
