"""What a role is, what its agent is given, and what it returns."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NotRequired, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from agents.checks import Check
from agents.checks.request.length import Length, in_words
from agents.checks.support import Claim
from agents.checks.support.rows import ReviewTable
from agents.errors import RunError
from agents.evidence.cell_cache import CellCache
from agents.evidence.labels import Citation, CitationMap, without_labels
from agents.language import Language, is_chinese
from agents.loop.journal import Journal
from agents.loop.toolset import Toolset
from agents.memory import Memory
from agents.models.budget import Budget
from agents.models.client import ModelClient
from agents.models.context import UserPrompt
from agents.prompt import as_data, clip, joined, render
from agents.skills import Skill, Skills
from knowledge.inventory import Inventory
from knowledge.passages import Passage
from knowledge.retriever import Retriever
from knowledge.sheets import Input
from tools.sandbox import Outcome

USER, TEAM = "User", "Team"
REPEATED_CHARACTERS = 200
RESULT_TOKENS = 150
IN_CHINESE = "除非用户要求使用其他语言，请用中文回答。"


# From a reply and the agent's input to an outcome, or to None where it does not apply.
CustomCheck = Callable[[str, "AgentInput"], Check | Awaitable[Check | None] | None]


@dataclass(frozen=True)
class Role:
    """A member of the team. Under a built-in role's name, it changes only the fields that are given."""

    name: str
    # The supervisor chooses a role by this.
    description: str = ""
    _: KW_ONLY
    # Replaces the first paragraph of the built-in prompt. The rest is the format that the checks need.
    prompt: str = ""
    # All of its tools: LangChain tools, and names or patterns of built-in and MCP ones.
    tools: Sequence[BaseTool | str] | None = None
    checks: Sequence[CustomCheck] = ()
    # A chat model, or "provider:model".
    model: BaseChatModel | str | None = None
    # A Runnable over {"messages": […]} that does the steps, in place of a prompt, tools and a model.
    agent: Runnable[Any, Any] | None = None
    # The module whose `work(input, context)` does a step.
    module: str = field(default="agents.custom", repr=False)


class Utterance(TypedDict):
    """A message of the conversation, or the output of a step."""

    by: str
    text: str
    citations: list[Citation]
    # It failed a check, so it is no evidence for anything.
    doubted: bool
    # As in AgentOutput.
    uncited: NotRequired[list[Citation]]
    # The verdicts on a step's output.
    claims: NotRequired[list[Claim]]
    # The files whose passages were taken from it, since they have been changed or removed.
    outdated: NotRequired[list[str]]
    # An earlier turn had this output too.
    earlier: NotRequired[bool]


@dataclass(frozen=True)
class AgentInput:
    request: str
    conversation: Sequence[Utterance] = ()
    step: str = ""
    inputs: Sequence[Utterance] = ()
    journal: Journal = field(default_factory=Journal)
    max_calls: int = 30
    # Names the user's turn.
    turn: str = ""
    # Lines of what is remembered of the user, each with its id.
    memories: Sequence[str] = ()
    # The step's skills, and their instructions.
    skills: Sequence[Skill] = ()
    # The sources of documents to read whole, and then their labelled text, or the notes on it.
    reads: Sequence[str] = ()
    reading: Utterance | None = None
    # With these, the step makes a review table of `reads`.
    columns: Sequence[str] = ()
    # What the plan says to search the documents for.
    queries: Sequence[str] = ()
    # The text that a writer is to revise. It is `by` the user if it is a file's, or was given.
    draft: Utterance | None = None
    # What the plan declares of the step's output.
    length: Length | None = None
    language: Language | None = None
    sole_writer: bool = True
    # A writer takes the output in, and the writer's text is delivered in its place.
    feeds_writer: bool = False
    # The supervisor can plan again, so the agent may say that it cannot do its part.
    may_decline: bool = False
    # The condition on which the agent is to hand the request over, if there is one.
    hand_over: str = ""
    role: Role = field(default_factory=lambda: Role(""))
    # From the caller's system message.
    instructions: str = ""

    def system_prompt(self, name: str, **blanks: object) -> str:
        """The prompt file `name`, with the role's own prompt and the caller's instructions."""
        first, *rest = render(name, **blanks).split("\n\n", 1)
        return joined([self.role.prompt or first, *rest, self.instructions])

    @property
    def guidance(self) -> str:
        return "\n\n".join(skill.instructions() for skill in self.skills)

    @property
    def users_words(self) -> list[str]:
        return [self.request, *(said["text"] for said in self.conversation if said["by"] == USER)]


@dataclass(frozen=True)
class AgentOutput:
    text: str
    checks: list[Check] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    # For a writer's verifier: the other passages that were shown, if a sentence cites none.
    uncited: list[Citation] = field(default_factory=list)
    table: ReviewTable | None = None


class Incomplete(RunError):
    """The step failed part of the way. What it has is delivered, and a resume does the rest."""

    def __init__(self, message: str, output: AgentOutput) -> None:
        super().__init__(message)
        self.output = output


class AgentContext(Protocol):
    """What agents work with. The graphs supply one for each run."""

    @property
    def skills(self) -> Skills: ...

    @property
    def memory(self) -> Memory | None: ...

    @property
    def budget(self) -> Budget: ...

    @property
    def cell_cache(self) -> CellCache: ...

    @property
    def secrets(self) -> Sequence[str]:
        """The keys to mask in what is shown."""

    async def model(self, role: str) -> ModelClient: ...

    async def verifier(self) -> ModelClient | None:
        """The model that verifies sentences, or None where code alone does. Any call of it may raise a RunError."""

    def role(self, name: str) -> Role: ...

    async def toolset(self, role: str, *, full: bool = False) -> Toolset:
        """`full` adds the tools that change files and run programs."""

    async def inventory(self) -> Inventory: ...

    async def describe_documents(self, request: str) -> str: ...

    async def inputs(self, sources: Sequence[str]) -> list[Input]:
        """Lays files out in `inputs/`: those named, or else those that a step is likely to need."""

    async def conversations(self) -> Callable[[str], list[Passage]] | None:
        """A search of the project's other threads, if it has any."""

    async def run_block(self, program: str) -> Outcome:
        """Runs a reply's program in the sandbox, in the thread's scratch folder."""

    async def retriever(self, *, attached_only: bool = False) -> Retriever: ...

    async def reach(self) -> list[str]:
        """A line for each thing beyond the documents that the specialists can use."""


def describe(
    input: AgentInput, citation_map: CitationMap | None = None, material: str = "", *, background: str = ""
) -> UserPrompt:
    """The input as one message. A role with no citation map does not cite, and is shown no labels.

    `material` is for this request, and `background` is likely to be the same in the next turn.
    """
    # First, since a document's own bracketed numbers would move with its labels.
    reading = _shown(input.reading, citation_map) if input.reading else ""
    outputs = [
        f"Output of the {said['by']} step:\n{as_data(_shown(said, citation_map))}{_computed(said, citation_map)}"
        for said in input.inputs
    ]
    old = [text for text, said in zip(outputs, input.inputs, strict=True) if said.get("earlier")]
    lasting = [about_the_user(input), input.guidance, background, reading, *old]
    # A draft keeps its own language.
    in_chinese = is_chinese(input.request) and not input.draft
    parts = [
        material,
        *(text for text in outputs if text not in old),
        f"The user's request:\n{input.request}",
        f"Your step:\n{input.step}" if input.step not in ("", input.request) else "",
        length_told(input.length, "The revised text" if input.draft else "Your reply") if input.length else "",
        f"Write in {input.language.name}." if input.language else IN_CHINESE * in_chinese,
    ]
    conversation = lines_of(_without_inputs(input), citation_map)
    if citation_map:
        citation_map.labels_of(cited for said in input.inputs for cited in said.get("uncited", ()))
    return UserPrompt(joined(parts), conversation, background=joined(lasting))


def _computed(said: Utterance, citation_map: CitationMap | None) -> str:
    """Says what each label of a computed result stands for, since its text only lists them at the end."""
    cited = said["citations"]
    if citation_map is None or said["by"] not in ("math", "code") or len(cited) < 2:
        return ""
    labelled = zip(citation_map.labels_of(cited), cited, strict=True)
    lines = [f"[{n}] {clip(one['text'], RESULT_TOKENS)}" for n, one in labelled]
    return "\nCite only the results that a fact comes from:\n" + as_data("\n".join(lines))


def length_told(length: Length, what: str = "Your reply") -> str:
    counted = " (in Chinese, 字)" if length["unit"] == "words" else ""
    return f"{what} must have {in_words(length)}{counted}."


def _without_inputs(input: AgentInput) -> list[Utterance]:
    """An earlier turn's output that the step needs is paid for once: as its input, which is never cut."""
    conversation = list(input.conversation)
    for output in input.inputs:
        if len(output["text"]) > REPEATED_CHARACTERS:
            stand_in = f"(The output of the {output['by']} step, {'above' if output.get('earlier') else 'below'}.)"
            conversation = [
                said if said["by"] == USER else {**said, "text": said["text"].replace(output["text"], stand_in)}
                for said in conversation
            ]
    return conversation


def about_the_user(input: AgentInput) -> str:
    facts = "\n".join(input.memories)
    return facts and f"Remembered of the user, by id:\n{as_data(facts)}"


def lines_of(conversation: Sequence[Utterance], citation_map: CitationMap | None = None) -> list[str]:
    # The latest first, so that its labels stay as the user saw them.
    return [f"{said['by']}: {_shown(said, citation_map)}" for said in reversed(conversation)][::-1]


def _shown(said: Utterance, citation_map: CitationMap | None) -> str:
    text, citations = said["text"], said["citations"]
    return citation_map.adopt(text, citations) if citation_map else without_labels(text, citations)
