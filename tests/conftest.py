import gc
import json
import logging
import os
import shutil
import signal
import sys
import threading
from dataclasses import dataclass
from functools import cache

import httpcore2
import httpx
import pytest
import typer
from filelock import FileLock

from agents.models import chat, client
from graphs.run.console import collect_garbage_rarely
from knowledge.embeddings import LocalEmbedder
from teamwright.cli import main
from tools.sandbox import bubblewrap

from helpers import bag_of_words, is_a_setting
from scripted import Endpoint

pytest_plugins = ["parallel"]

# A shell's background job ignores Ctrl-C, and so would the commands that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    collect_garbage_rarely()
    # Docker images often forbid it, and every process that a test starts would then compile the packages again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


def pytest_collection_finish():
    gc.freeze()  # the collector need not walk the imported libraries again


def pytest_make_parametrize_id(val, argname):
    """A test's name goes into an environment variable, whose length Windows limits."""
    return argname if isinstance(val, str | bytes) and len(val) > 1000 else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and sys.platform == "win32":
        pytest.skip("needs POSIX")
    if item.get_closest_marker("bubblewrap") and not bubblewrap.find(os.environ["PATH"]):
        pytest.skip("bubblewrap does not work here")


@pytest.fixture(scope="session", autouse=True)
def built_once():
    """Each command would build its parser, and each HTTP client read the system's certificates: longer than a test."""
    builders = [
        (typer.main, "get_command"),
        (httpcore2, "default_ssl_context"),
        (httpx._transports.default, "create_ssl_context"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        for module, name in builders:
            patch.setattr(module, name, cache(getattr(module, name)))
        yield


@pytest.fixture(autouse=True)
def fresh_user(tmp_path, monkeypatch):
    """No keys, no settings and an empty home. Only downloaded models are shared between tests."""
    for name in [*filter(is_a_setting, os.environ)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEAMWRIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "config"))
    # A test that forgets its model fails, and does not download one.
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.setenv("TEAMWRIGHT_MODEL", "none-in-this-test")
    monkeypatch.setenv("TEAMWRIGHT_VERIFY", "code")  # a test that scripts the verifier takes this out
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(chat, "_lessons", {})  # ports are used again
    (tmp_path / "工作 folder").mkdir()
    monkeypatch.chdir(tmp_path / "工作 folder")
    monkeypatch.setattr(logging.getLogger("teamwright"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("teamwright"), "propagate", True)


@pytest.fixture
def set_variables(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def endpoint(set_variables):
    with Endpoint() as server:
        set_variables(**server.variables())
        yield server


@pytest.fixture
def gate():
    """`gate.before(reply)` holds a reply back until `gate.set()`."""
    event = threading.Event()
    event.before = lambda reply: lambda _: event.wait(120) and reply
    yield event
    event.set()


@pytest.fixture
def token_by_token(monkeypatch):
    """As from a slow model. The endpoint sends a reply at once, which would otherwise be one chunk."""
    monkeypatch.setattr("agents.models.completions._with_text_joined", iter)


@pytest.fixture
def embedded(monkeypatch):
    """Swaps the embedding model for a bag of words, and lists the texts that it was given."""
    texts = []

    def embed(self, batch):
        texts.extend(batch)
        return bag_of_words(batch)

    monkeypatch.setattr(LocalEmbedder, "embed", embed)
    return texts


@pytest.fixture
def npx(tmp_path_factory):
    """One test at a time, since older versions of npx damage a package that two of them install at once."""
    if not shutil.which("npx"):
        pytest.skip("no Node.js is installed")
    with FileLock(tmp_path_factory.getbasetemp().parent / "npx.lock"):
        yield


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in this process."""

    def run(*arguments, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin)
        with (tmp_path / "stdin").open(encoding="utf-8") as given, pytest.raises(SystemExit) as leaving:
            monkeypatch.setattr(sys, "stdin", given)
            monkeypatch.setattr(sys, "argv", ["teamwright", *map(str, arguments)])
            main()
        return Outcome(leaving.value.code, *capsys.readouterr())

    return run
