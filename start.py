"""Sets a fresh clone up, then runs the main job or the tests. Needs nothing but Python.

python start.py                   the demo
python start.py TASK [OPTION…]    the team, as `teamwright run`
python start.py --test [ARG…]     the tests, as `pytest`, on every core
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
OWN_UV = ROOT / ".uv"
UV = "uv==0.13.15"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
PYTHON = ENVIRONMENT / PROGRAMS / "python"
RECIPE = ("pyproject.toml", "constraints.txt", "excludes.txt")
# Several dependencies ship a plugin, and pytest would compile each of their modules anew.
PLUGINS = ("--disable-plugin-autoload", "-p", "timeout", "-p", "xdist")
# tests/parallel.py counts the workers, and orders the files. A file's tests stay together, since they share servers.
IN_PARALLEL = ("--numprocesses=auto", "--dist=loadfile", "--no-loadscope-reorder")
# The Pythons that every dependency has wheels for. uv ignores the upper bound in pyproject.toml.
SUPPORTED = ">=3.11,<3.15"
IS_SUPPORTED = """import sys, sysconfig
assert (3, 11) <= sys.version_info < (3, 15) and sys.implementation.name == "cpython" and sys.maxsize > 2**32
assert not sysconfig.get_config_var("Py_GIL_DISABLED")"""


def succeeds(*command: str | Path) -> bool:
    # An older uv ignores this variable, but would refuse --excludes.
    variables = {**os.environ, "UV_EXCLUDE": "excludes.txt"}
    # Set-up talks on standard error, so that a piped result stays clean.
    return not subprocess.call(
        [str(part) for part in command], cwd=ROOT, env=variables, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )


def can_run(python: str | Path, code: str) -> bool:
    try:
        return not subprocess.run([str(python), "-I", "-c", code], input=b"", capture_output=True).returncode
    except OSError:
        return False


def find_uv() -> str:
    places = os.pathsep.join([os.environ.get("PATH", ""), str(OWN_UV / PROGRAMS), str(OWN_UV / "bin")])
    if not shutil.which("uv", path=places):
        print(f"Installing uv into {OWN_UV}", file=sys.stderr)
        # Distributions ship Python without pip, or without venv; either will do.
        if not succeeds(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", OWN_UV, UV):
            succeeds(sys.executable, "-m", "venv", OWN_UV)
            if python := shutil.which("python", path=str(OWN_UV / PROGRAMS)):
                succeeds(python, "-m", "pip", "install", "--quiet", UV)
    return shutil.which("uv", path=places) or sys.exit(
        "Cannot install uv. Check the connection, or install uv, python3-pip or python3-venv yourself."
    )


def set_up(*, for_tests: bool) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in RECIPE) + bytes(ROOT)
    stamp = ENVIRONMENT / f"set-up-for-{'tests' if for_tests else 'use'}"
    wanted = hashlib.sha256(recipe).hexdigest()
    # An installation that was killed can leave packages that look whole.
    unfinished = ENVIRONMENT / "set-up-unfinished"
    is_current = stamp.exists() and stamp.read_text("utf-8") == wanted and not unfinished.exists()
    if is_current and can_run(PYTHON, f"{IS_SUPPORTED}\nimport teamwright"):
        return
    uv = find_uv()
    print(f"Installing Teamwright into {ENVIRONMENT}", file=sys.stderr)
    if not can_run(PYTHON, f"{IS_SUPPORTED}\nassert sys.prefix != sys.base_prefix"):
        python = sys.executable if can_run(sys.executable, IS_SUPPORTED) else SUPPORTED  # uv finds or fetches one
        if not succeeds(uv, "venv", "--quiet", "--clear", "--python", python, ENVIRONMENT):
            sys.exit("Cannot make the environment, as shown above. Run this with a 64-bit Python from 3.11 to 3.14.")
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(ENVIRONMENT)]
    install += [
        "--constraints",
        "constraints.txt",
        "--editable",
        ".",
        *(["--group", "dev", "--editable", ".[ocr]"] if for_tests else []),
        *(["--reinstall"] if unfinished.exists() else []),
    ]
    unfinished.touch()
    if not succeeds(*install):
        sys.exit(
            "The installation failed, as shown above. README.md lists the platforms that work. "
            "To use a package mirror, set UV_DEFAULT_INDEX."
        )
    stamp.write_text(wanted, "utf-8")
    unfinished.unlink()


def main(arguments: list[str]) -> None:
    testing = arguments[:1] == ["--test"]
    set_up(for_tests=testing)
    if testing:
        os.chdir(ROOT)
        job = ["pytest", *PLUGINS, *IN_PARALLEL, *arguments[1:]]
    else:
        job = ["teamwright", "run", *arguments] if arguments else ["teamwright", "demo"]
    command = [str(PYTHON), "-P", "-m", *job]
    if os.name == "nt":  # there, exec returns to the shell before the job ends
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
