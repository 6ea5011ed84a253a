"""What .gitignore files name. Paths are from the workspace's root, and a folder's ends with a slash."""

from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from tools.workspace.disk import open_regular
from tools.workspace.text import SAMPLE_BYTES, form_of

Rules = list[tuple[str, GitIgnoreSpec]]


def rules_of(root: Path, folder: str) -> Rules:
    patterns = []
    with suppress(OSError, ValueError), open_regular(root / folder / ".gitignore") as file:
        data = file.read(SAMPLE_BYTES)
        for line in form.decode(data).splitlines() if (form := form_of(data)) else ():
            with suppress(ValueError):  # as git does with a pattern that means nothing
                patterns += list(GitIgnoreSpec.from_lines([line]).patterns)
    return [(folder, GitIgnoreSpec(patterns))] if patterns else []


def is_ignored(path: str, rules: Rules) -> bool:
    verdicts = (spec.check_file(path.removeprefix(folder)).include for folder, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)
