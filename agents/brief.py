"""What a specialist is told, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from agents.checks import Check
from agents.labels import Citation, Ledger, without_labels
from agents.language import is_chinese
from agents.models.client import profile_of
from agents.prompt import as_data, clip, tokens_in
from knowledge.retriever import Retriever

USER, TEAM = "User", "Team"
CONVERSATION_TOKENS = 16_000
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

    @property
    def users_words(self) -> list[str]:
        return [self.request, *(said["text"] for said in self.conversation if said["by"] == USER)]


@dataclass(frozen=True)
class Work:
    text: str
    checks: list[Check] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)


class Bench(Protocol):
    """What agents work with. The graphs supply one for each thread."""

    async def model(self, role: str) -> BaseChatModel: ...

    async def reading_tools(self) -> list[BaseTool]: ...

    async def retriever(self, *, attached_only: bool = False) -> Retriever: ...

    async def reach(self) -> list[str]:
        """A line for each thing beyond the documents that the specialists can use."""


def describe(brief: Brief, model: BaseChatModel, ledger: Ledger | None = None, material: str = "") -> str:
    """The brief as one message. A role with no ledger does not cite, and is shown no labels."""

    def show(said: Said) -> str:
        text, citations = said["text"], said["citations"]
        return ledger.adopt(text, citations) if ledger else without_labels(text, citations)

    outputs = [f"Output of the {said['by']} step:\n{as_data(show(said))}" for said in brief.inputs]
    parts = [
        describe_conversation(brief.conversation, model, show),
        material,
        *outputs,
        f"The user's request:\n{brief.request}",
        brief.step and f"Your step:\n{brief.step}",
        IN_CHINESE if is_chinese(brief.request) else "",
    ]
    return "\n\n".join(part for part in parts if part)


def describe_conversation(conversation: Sequence[Said], model: BaseChatModel, show: Callable[[Said], str]) -> str:
    """The latest messages that fit in a third of the model's context."""
    room = min(CONVERSATION_TOKENS, profile_of(model).context_tokens // 3)
    lines: list[str] = []
    for said in reversed(conversation):
        if room < 50:
            break
        lines.insert(0, f"{said['by']}: {clip(show(said), room)}")
        room -= tokens_in(lines[0])
    transcript = "\n\n".join(lines)
    return transcript and f"The conversation so far:\n{as_data(transcript)}"
