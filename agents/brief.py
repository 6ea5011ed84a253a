"""What a specialist is told, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from typing_extensions import TypedDict

from agents.checks import Check
from agents.journal import Journal
from agents.kit import Kit
from agents.labels import Citation, Ledger, without_labels
from agents.language import is_chinese
from agents.models.caller import Caller
from agents.models.context import Opening
from agents.prompt import as_data
from knowledge.retriever import Retriever
from tools.sandbox import Outcome

USER, TEAM = "User", "Team"
IN_CHINESE = "除非用户要求使用其他语言，请用中文回答。"


class Said(TypedDict):
    """A message of the conversation, or the output of a step."""

    by: str
    text: str
    citations: list[Citation]
    # It failed a check, so it is no evidence for anything.
    doubted: bool


@dataclass(frozen=True)
class Brief:
    request: str
    conversation: Sequence[Said] = ()
    step: str = ""
    inputs: Sequence[Said] = ()
    journal: Journal = field(default_factory=Journal)
    max_calls: int = 30

    @property
    def users_words(self) -> list[str]:
        return [self.request, *(said["text"] for said in self.conversation if said["by"] == USER)]


@dataclass(frozen=True)
class Work:
    text: str
    checks: list[Check] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)


class Bench(Protocol):
    """What agents work with. The graphs supply one for each run."""

    async def model(self, role: str) -> Caller: ...

    async def kit(self, role: str) -> Kit: ...

    async def run_block(self, program: str) -> Outcome:
        """Runs a reply's program in the sandbox, in the thread's scratch folder."""

    async def retriever(self, *, attached_only: bool = False) -> Retriever: ...

    async def reach(self) -> list[str]:
        """A line for each thing beyond the documents that the specialists can use."""


def describe(brief: Brief, ledger: Ledger | None = None, material: str = "") -> Opening:
    """The brief as one message. A role with no ledger does not cite, and is shown no labels."""
    outputs = [f"Output of the {said['by']} step:\n{as_data(_shown(said, ledger))}" for said in brief.inputs]
    parts = [
        material,
        *outputs,
        f"The user's request:\n{brief.request}",
        brief.step and f"Your step:\n{brief.step}",
        IN_CHINESE if is_chinese(brief.request) else "",
    ]
    return Opening("\n\n".join(part for part in parts if part), lines_of(brief.conversation, ledger))


def lines_of(conversation: Sequence[Said], ledger: Ledger | None = None) -> list[str]:
    # The latest first, so that its labels stay as the user saw them.
    return [f"{said['by']}: {_shown(said, ledger)}" for said in reversed(conversation)][::-1]


def _shown(said: Said, ledger: Ledger | None) -> str:
    text, citations = said["text"], said["citations"]
    return ledger.adopt(text, citations) if ledger else without_labels(text, citations)
