"""What the user chose for a run, and how that goes into the thread's record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.errors import UsageError
from agents.loop.approval import KINDS
from graphs.output import output_record

if TYPE_CHECKING:
    from graphs.settings import Settings

# How a thread's record stands between tasks.
FOR_ONE_TASK: dict[str, Any] = {"allow": [], "max_calls": None, "max_tokens": None, "offer": None}
FOR_ONE_TASK |= {"web": False, "plan": False, "keep_open": False, "output": None, "of_a_command": False}


@dataclass(frozen=True, kw_only=True)
class Options:
    thread: str | None = None
    latest: bool = False
    project: str = "default"
    user: str = "default"
    docs: Sequence[Path] = ()
    encoding: str = ""
    web: bool = False
    workspace: Path | None = None
    mcp: Path | None = None
    yes: bool = False
    # Kinds of call, with commas between them. `none` also takes back what was approved for the whole thread.
    allow: str = ""
    max_calls: int | None = None
    max_tokens: int | None = None
    plan: bool = False
    output: Path | None = None
    overwrite: bool = False
    # The file whose text is the pipeline's draft.
    source: Path | None = None
    keep_open: bool = False
    # There is a terminal in which to ask whether the current folder is to be the workspace.
    offer_folder: bool = False
    settings: "Settings | None" = field(default=None, repr=False)

    def for_new_task(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """The workspace and the MCP file stay with the thread. The rest holds for this task and its resumes."""
        here, docs = (
            Path.cwd(),
            [*(path.expanduser().resolve() for path in self.docs), *map(Path, earlier.get("docs", []))],
        )
        # Not a folder that holds all of the user's files.
        offers = self.offer_folder and not (self.yes or earlier.get("declined") or Path.home().is_relative_to(here))
        chosen: dict[str, Any] = {
            "web": self.web,
            "plan": self.plan,
            "keep_open": self.keep_open,
            "encoding": self.encoding,
        }
        chosen |= output_record(self.output, self.source, docs, overwrite=self.overwrite)
        # An answer to the supervisor's question belongs to the task that it was asked about.
        record = (
            {name: value for name, value in chosen.items() if value} if earlier.get("asked") else FOR_ONE_TASK | chosen
        )
        record |= {"folder": str(here), "offer": str(here) if offers else None, "asked": False}
        if self.mcp:
            record["mcp"] = _existing(self.mcp, "--mcp", is_folder=False)
        if self.workspace:
            record["workspace"] = _existing(self.workspace, "--workspace", is_folder=True)
        if any(record[name] != earlier.get(name) for name in record.keys() & {"workspace", "mcp"}):
            record |= {"always": [], "always_for": {}}  # they were given for another folder or other servers
        return record | self.for_resume()

    def for_resume(self) -> dict[str, Any]:
        budgets = {"max_calls": self.max_calls, "max_tokens": self.max_tokens}
        record: dict[str, Any] = {name: most for name, most in budgets.items() if most is not None}
        if any(most < 1 for most in record.values()):
            raise UsageError("--max-calls and --max-tokens must be 1 or more. For no limit, leave them out.")
        named = self.allow.lower().replace("，", " ").replace(",", " ").split()
        if unknown := [kind for kind in named if kind not in KINDS and named != ["none"]]:
            raise UsageError(f"--allow does not know {unknown[0]!r}. Give some of {','.join(KINDS)}, or none.")
        if named == ["none"]:
            return record | {"allow": [], "always": [], "always_for": {}}
        return record | {"allow": list(KINDS) if self.yes else named} if self.yes or named else record


def _existing(path: Path, option: str, *, is_folder: bool) -> str:
    found = path.expanduser().resolve()
    if not (found.is_dir() if is_folder else found.is_file()):
        kind = "folder" if is_folder else "file"
        raise UsageError(f"{option} {path} is no {kind}. Check the path; it is read from {Path.cwd()}.")
    return str(found)
