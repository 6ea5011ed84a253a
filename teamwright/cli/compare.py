"""`compare`: what changed between two versions of a document."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from agents.errors import UsageError
from graphs.run.console import complain, emit, for_screen, printable
from graphs.run.options import output_record
from graphs.run.runner import one_line
from knowledge.errors import UnreadableError
from teamwright.cli.options import Encoding, Json

if TYPE_CHECKING:
    from knowledge.manuscripts.versions import Difference, Version

KINDS = ("changed", "added", "removed", "moved", "renumbered")


def compare(
    old: Annotated[Path, Argument(help="DOCX, PDF, Markdown, text or the like.", readable=False)],
    new: Annotated[Path, Argument(help="Its later version.", readable=False)],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save a redline: a .docx with tracked changes.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Let the redline replace one of the two.")] = False,
    encoding: Encoding = "",
    as_json: Json = False,
) -> None:
    """Compare two versions of a document, clause by clause. No model is used."""
    from knowledge.manuscripts import versions
    from knowledge.manuscripts.writing import write_whole

    try:
        if output and output.suffix.lower() != ".docx":
            raise UsageError("A redline is a Word file. Give --output FILE.docx, or send the printed list to a file.")
        target = output_record(output, None, [old.expanduser(), new.expanduser()], overwrite=overwrite).get("output")
        before, after = _opened(old, encoding), _opened(new, encoding)
        found, notices = versions.compare(before, after), [*before.notices, *after.notices]
        if target:
            data, left_out = versions.redline(before, after)
            write_whole(Path(target), data)
            notices += left_out
    except Exception as error:
        if as_json:
            emit(json.dumps({"error": one_line(error), "changes": [], "notices": [], "output": None}))
        raise
    if as_json:
        fields = {"error": None, "changes": [*map(asdict, found)], "notices": notices, "output": target}
        emit(json.dumps(fields, ensure_ascii=False))
    else:
        _show(found)
    for notice in [*notices, *[f"Saved {target}"] * bool(target)]:
        complain(notice)


def _opened(path: Path, encoding: str) -> "Version":
    from knowledge.manuscripts.versions import open_version

    try:
        return open_version(path.expanduser(), encoding)
    except UnreadableError as error:
        raise UsageError(f"Cannot compare {path}: {error}.") from None


def _show(found: "list[Difference]") -> None:
    from rich.console import Console
    from rich.text import Text

    from teamwright.cli.diffs import as_rich, as_text

    for one in found:
        title = f"{for_screen(one.kind, 'change').title()} {one.place}".strip()
        # A clause that only has another number needs no more than that.
        old, new = ("", "") if one.kind == "renumbered" else (one.old, one.new)
        if sys.stdout.isatty():
            body = as_rich(old, new) if old != new else Text(printable(new))
            Console().print(Text(printable(title), "bold"), *[body] * bool(body), "", sep="\n")
        else:
            emit("\n".join(filter(None, [title, as_text(old, new) or new])) + "\n")
    counts = Counter[str](one.kind for one in found)
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind])
    if not found:
        emit(for_screen("The text is the same."))
    else:
        said = for_screen(tally, "change")
        emit(f"{tally}." if said == tally else f"{said}。")
