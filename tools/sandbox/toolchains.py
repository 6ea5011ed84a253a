"""Which of the machine's programs a run may use, and the folders that they need."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tools.workspace import real
from tools.workspace.disk import open_regular

PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include")
SCRIPTS, PYTHON = ("Scripts", "python.exe") if sys.platform == "win32" else ("bin", "python")
SYSTEM_PATH = () if sys.platform == "win32" else (Path("/usr/local/bin"), Path("/usr/bin"), Path("/bin"))


@dataclass(frozen=True)
class Toolchains:
    python: Path
    # The workspace's own virtual environment, if it has one that can be used.
    environment: Path | None
    path: tuple[Path, ...]
    folders: tuple[Path, ...]


def path_entries(path: str) -> list[Path]:
    """Returns the absolute entries of a PATH. A relative one would mean the workspace."""
    return [entry for entry in map(Path, path.split(os.pathsep)) if entry.is_absolute()]


def find_toolchains(root: Path, variables: Mapping[str, str], own_interpreter: bool = False) -> Toolchains:
    ours = Path(sys.executable)
    entries = path_entries(variables.get("PATH", ""))
    folders = [*_own_folders()]
    for entry in dict.fromkeys(entries):
        if entry.name in ("bin", "sbin") and not is_within(entry, root):
            folders += _parts_of(entry.parent)
    # A command may make the environment and use it in one go.
    python, environment, first = ours, None, [] if own_interpreter else [root / ".venv" / SCRIPTS]
    for candidate in () if own_interpreter else (root / ".venv", root / "venv"):
        if base := _base_of(candidate, root):
            python, environment, first = candidate / SCRIPTS / PYTHON, candidate, [candidate / SCRIPTS]
            folders += _parts_of(base)
            break
    path = dict.fromkeys([*first, ours.parent, *entries, *SYSTEM_PATH])
    return Toolchains(python, environment, tuple(path), tuple(dict.fromkeys(folders)))


def is_within(path: Path, root: Path) -> bool:
    """Whether the agent could change where the path leads."""
    return any(real(step).is_relative_to(root) for step in (path, *path.parents))


def _own_folders() -> Iterator[Path]:
    for prefix in {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}:
        yield from _parts_of(Path(prefix), (*PARTS, "pyvenv.cfg", "ssl"))
    # The environment's link may name the interpreter by an alias.
    with suppress(OSError):
        alias = Path(sys.executable).readlink()
        if alias.is_absolute():
            yield from _parts_of(alias.parent.parent)


def _parts_of(prefix: Path, names: Sequence[str] = PARTS) -> list[Path]:
    """Never the prefix itself, which may be the home folder or ~/.local, nor wherever a link in it leads."""
    parts, top = (prefix / name for name in names), real(prefix)
    return [part for part in parts if os.path.exists(part) and top in real(part).parents]  # noqa: PTH110


def _base_of(environment: Path, root: Path) -> Path | None:
    """The agent can write pyvenv.cfg, so what it names counts only if Python is really installed there."""
    with suppress(OSError, ValueError), open_regular(real(environment) / "pyvenv.cfg") as file:
        home = re.search(r"^home *= *(.+?)\s*$", file.read(1 << 16).decode(), re.MULTILINE)
        if not home or not Path(home[1]).is_absolute() or not (environment / SCRIPTS / PYTHON).is_file():
            return None
        if sys.platform == "win32":
            return Path(home[1])
        # `home` may be a folder of links, such as ~/.local/bin.
        for prefix in (Path(os.path.normpath(home[1])).parent, real(environment / SCRIPTS / PYTHON).parent.parent):
            if not is_within(prefix, root) and any(prefix.glob("lib*/p*y*3*/os.py")):
                return prefix
    return None
