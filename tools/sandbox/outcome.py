"""What came of running something."""

from dataclasses import dataclass
from typing import Any, Literal

Where = Literal["bubblewrap", "portable", "unsandboxed"]

UNSANDBOXED = "This ran unsandboxed, with the user's own rights."


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    stdout: str = ""
    stderr: str = ""
    # A sentence that names the limit which ended the run.
    limit: str = ""
    # Why the portable sandbox cannot run this, which is no fault of the code.
    unsupported: str = ""
    where: Where = "bubblewrap"
    # Absolute paths that were made or changed.
    files: tuple[str, ...] = ()
    # What was done about protected and hidden files afterwards.
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.limit and not self.unsupported

    def facts(self) -> dict[str, Any]:
        """For the program that called."""
        names = ("exit_code", "ok", "limit", "unsupported", "where")
        return {name: getattr(self, name) for name in names} | {"files": list(self.files)}

    def told(self) -> str:
        """The text for the agent."""
        if self.unsupported:
            return f"Not run: this machine has only the portable sandbox, which cannot run this ({self.unsupported})."
        parts = [
            UNSANDBOXED if self.where == "unsandboxed" else "",
            f"Exit status {self.exit_code}." + ("" if self.stdout.strip() or self.stderr.strip() else " No output."),
            self.stdout.rstrip(),
            f"stderr:\n{self.stderr.rstrip()}" if self.stderr.strip() else "",
            self.limit,
            *self.notes,
        ]
        return "\n".join(filter(None, parts))
