"""The peers' environment, made once from requirements.txt."""

import shutil
import subprocess
import sys
from pathlib import Path

from start import PROGRAMS, ROOT, find_uv

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
ENVIRONMENT = ROOT / ".venv-peers"


def peers_python() -> str:
    stamp, wanted = ENVIRONMENT / REQUIREMENTS.name, REQUIREMENTS.read_text()
    if not (stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing the peers into {ENVIRONMENT}", file=sys.stderr)
        uv = [find_uv(), "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, ENVIRONMENT], check=True)
        subprocess.run([*uv, "pip", "sync", "--compile-bytecode", "--python", ENVIRONMENT, REQUIREMENTS], check=True)
        stamp.write_text(wanted)
    python = shutil.which("python", path=ENVIRONMENT / PROGRAMS)
    assert python
    return python
