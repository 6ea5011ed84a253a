"""The types that describe approvals. Light to import, for the command line."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from typing import NotRequired

from typing_extensions import TypedDict

EDITS, COMMANDS, NETWORK, TOOLS = KINDS = ("edits", "commands", "network", "tools")
# In place of a tool's name: the user is asked about a plan, or whether the current folder is to be the workspace.
PLAN, FOLDER = "plan", "workspace"


class Pending(TypedDict):
    """A call that waits for the user."""

    id: str
    tool: str
    arguments: dict[str, object]
    reason: str
    # The diff, the command or the arguments, for the user to read.
    preview: str
    # What would have to be allowed for it to go ahead unasked. Empty if it always asks.
    kinds: list[str]
    # What the agent wrote with the call, if anything. Nothing has checked it.
    explanation: NotRequired[str]


class Waiting(Exception):
    """Ends a step until the user has decided."""

    def __init__(self, pending: list[Pending]) -> None:
        super().__init__("Waiting for approval.")
        self.pending = pending


@dataclass(frozen=True)
class Need:
    """Why a call needs approval, and of which kinds."""

    reason: str
    kinds: Set[str]
    # Nothing that was allowed in advance covers it.
    always_asks: bool = False

    @property
    def allowable(self) -> list[str]:
        return [] if self.always_asks else sorted(self.kinds)


@dataclass(frozen=True)
class Allowed:
    """What the user has approved in advance: for every tool, and for single ones."""

    kinds: Collection[str] = ()
    by_tool: Mapping[str, Collection[str]] = field(default_factory=dict)

    def covers(self, tool: str, need: Need, shown: Need | None = None) -> bool:
        """Whether a call may run unasked. For an edited call, `shown` is what the user approved with the edit."""
        approved = {*self.kinds, *self.by_tool.get(tool, ()), *(shown.kinds if shown else ())}
        return not need.always_asks and need.kinds <= approved
