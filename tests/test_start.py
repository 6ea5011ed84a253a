"""start.py's choice of a Python, and its repair of an environment. uv is replaced by `venv`."""

import importlib.util
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from helpers import ROOT, write


@pytest.fixture
def start(monkeypatch):
    for name in ("start.py", "pyproject.toml", "constraints.txt", "excludes.txt"):
        write(name, (ROOT / name).read_bytes())
    spec = importlib.util.spec_from_file_location("start", Path("start.py").resolve())
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.calls, module.can_install = [], True

    def uv(*command):
        module.calls.append(command)
        if command[1] == "venv":
            venv.create(module.ENVIRONMENT, clear=True, symlinks=sys.platform != "win32")
            return True
        write(next(module.ENVIRONMENT.rglob("site-packages")) / "teamwright.py", "")
        return module.can_install

    monkeypatch.setattr(module, "succeeds", uv)
    monkeypatch.setattr(module, "find_uv", lambda: "uv")
    return module


def calls_of(start):
    start.calls.clear()
    start.set_up(for_tests=False)
    return [command[1] for command in start.calls]


@pytest.mark.slow
def test_a_whole_environment_is_kept_and_a_broken_one_is_made_again(start):
    assert (calls_of(start), calls_of(start)) == (["venv", "pip"], [])
    next(start.ENVIRONMENT.rglob("teamwright.py")).unlink()
    assert calls_of(start) == ["pip"]
    (start.ENVIRONMENT / "pyvenv.cfg").unlink()
    assert calls_of(start) == ["venv", "pip"]


@pytest.mark.slow
def test_an_unsupported_python_is_replaced(start):
    calls_of(start)
    assert sys.executable in start.calls[0]
    start.IS_SUPPORTED = start.IS_SUPPORTED.replace("< (3, 15)", "< (3, 11)")
    assert calls_of(start) == ["venv", "pip"] and start.SUPPORTED in start.calls[0]


def test_an_unfinished_installation_is_done_again_in_full(start):
    start.can_install = False
    with pytest.raises(SystemExit, match="installation failed"):
        calls_of(start)
    start.can_install = True
    assert calls_of(start) == ["pip"] and "--reinstall" in start.calls[0]
    assert calls_of(start) == []


def test_it_supports_the_pythons_that_the_package_declares(start):
    assert tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["requires-python"] == start.SUPPORTED
