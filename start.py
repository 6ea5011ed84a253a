"""Sets a fresh clone up, then runs the main job or the tests. Needs nothing but Python.

python start.py                   the demo
python start.py TASK [OPTION…]    the team, as `teamwright run`
python start.py --test [ARG…]     the tests, as `pytest`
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


def succeeds(*command: str | Path) -> bool:
    # Set-up talks on standard error, so that a piped result stays clean.
    return subprocess.call([str(part) for part in command], cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0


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
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")) + bytes(ROOT)
    stamp = ENVIRONMENT / f"set-up-for-{'tests' if for_tests else 'use'}"
    wanted = hashlib.sha256(recipe).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    uv = find_uv()
    print(f"Installing Teamwright into {ENVIRONMENT}", file=sys.stderr)
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(ENVIRONMENT)]
    install += [
        "--constraints",
        "constraints.txt",
        "--editable",
        ".",
        *(["--group", "dev", "--editable", ".[ocr]"] if for_tests else []),
    ]
    python = sys.executable if sys.version_info >= (3, 11) else "3.12"  # uv fetches one
    if not (
        (ENVIRONMENT.exists() or succeeds(uv, "venv", "--quiet", "--python", python, ENVIRONMENT))
        and succeeds(*install)
    ):
        sys.exit("The installation failed, as shown above. To use a package mirror, set UV_DEFAULT_INDEX.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> None:
    testing = arguments[:1] == ["--test"]
    set_up(for_tests=testing)
    if testing:
        os.chdir(ROOT)
        job = ["pytest", *arguments[1:]]
    else:
        job = ["teamwright", "run", *arguments] if arguments else ["teamwright", "demo"]
    command = [str(ENVIRONMENT / PROGRAMS / "python"), "-P", "-m", *job]
    if os.name == "nt":  # there, exec returns to the shell before the job ends
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
