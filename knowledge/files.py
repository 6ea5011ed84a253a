"""Which files a folder contributes."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from knowledge.readers import is_readable_kind

# Installed packages, caches, and the lock files that Office leaves beside an open document.
ALWAYS_IGNORED = GitIgnoreSpec.from_lines(
    [".*", "~$*", "node_modules/", "__pycache__/", "site-packages/", "__MACOSX/", "Thumbs.db", "desktop.ini"]
)

Rules = list[tuple[Path, GitIgnoreSpec]]


def walk(folder: Path, skipped: Callable[[Path, str], None], failed: Callable[[Path, str], None]) -> Iterator[Path]:
    """The readable files below `folder`, without hidden ones and those that a .gitignore in it names."""

    def visit(directory: Path, rules: Rules) -> Iterator[Path]:
        try:
            children = sorted(directory.iterdir())
            if (ignore := directory / ".gitignore").is_file():
                lines = ignore.read_text(encoding="utf-8-sig", errors="replace").splitlines()
                rules = [*rules, (directory, GitIgnoreSpec.from_lines(lines))]
        except (OSError, ValueError) as error:
            failed(directory, getattr(error, "strerror", None) or f"its .gitignore is not valid: {error}")
            return
        for child in children:
            if _is_ignored(child, rules):
                continue
            if child.is_symlink():
                # A link in someone else's folder could lead to any of the user's files.
                skipped(child, "a symbolic link")
            elif child.is_dir():
                yield from visit(child, rules)
            elif is_readable_kind(child):
                yield child
            else:
                skipped(child, "not a kind of file that is read")

    return visit(folder, [])


def _is_ignored(path: Path, rules: Rules) -> bool:
    ending = "/" if path.is_dir() else ""
    if ALWAYS_IGNORED.match_file(path.name + ending):
        return True
    for base, patterns in reversed(rules):
        verdict = patterns.check_file(path.relative_to(base).as_posix() + ending).include
        if verdict is not None:
            return verdict
    return False
