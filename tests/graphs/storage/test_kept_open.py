"""A run holds the database open, and leaves no log behind."""

from graphs.config.settings import load_settings
from graphs.storage.database import FILE_NAME, kept_open
from graphs.storage.threads import Scope, Threads


def test_the_log_lasts_as_long_as_the_database_is_held():
    settings = load_settings()
    threads, log = Threads(settings), settings.home / f"{FILE_NAME}-wal"
    threads.open(Scope(), "one")
    with kept_open(settings):
        threads.open(Scope(), "two")
        assert log.exists()
    assert not log.exists() and threads.find(Scope(), "two")


def test_holding_makes_no_database():
    with kept_open(settings := load_settings()):
        assert not (settings.home / FILE_NAME).exists()
