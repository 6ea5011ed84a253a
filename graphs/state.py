"""What the graphs keep for a thread. Plain values only, so that stored threads do not depend on our classes."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Annotated, Any, Literal, NotRequired, cast
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from agents.checks import Check
from agents.checks.request.length import Length
from agents.checks.support import Claim
from agents.checks.support.rows import ReviewTable
from agents.evidence.labels import Citation, without_labels
from agents.language import is_chinese
from agents.loop.approval import Pending
from agents.types import TEAM, USER, Utterance

SUMMARY = "Summary of the earlier turns"
UNDONE = "The user then undid the last edits to their files"
OUTDATED = "(Changed or removed since: {}. What this says of it is out of date, and no evidence. Look it up again.)"
OUTDATED_IN_CHINESE = "（此后已更改或移除：{}。以上相关内容已过时，不能作为依据，请重新查找。）"
OLD_VERSION = "(An earlier version of a text below.)"
NOT_ABOUT_FACTS = ("length", "language", "preserved", "revised")


class ShownCall(TypedDict):
    """The start of a tool call's arguments and result."""

    tool: str
    arguments: str
    result: str
    failed: bool


class Effort(TypedDict):
    seconds: float
    # As the provider counts them, in and out.
    tokens: int
    calls: list[ShownCall]


class SourceFile(TypedDict):
    path: str
    # Its SHA-256 when it was read.
    digest: str
    encoding: str


class Version(TypedDict):
    """One version of a revised text. Part of the stored format."""

    # The same in every version of one text.
    text_id: str
    # The text as it was before any revision is 1.
    number: int
    # What was asked for.
    request: str
    text: str
    citations: list[Citation]
    claims: list[Claim]
    # As in a step.
    digests: dict[str, str]
    # The charts that it shows.
    pictures: list[str]
    # The user gave the first version, and the file that it was read from, if any.
    is_users: bool
    file: NotRequired[SourceFile]
    # The number of the version that this one goes back to.
    restores: NotRequired[int]


class Step(TypedDict):
    id: str
    agent: str
    task: str
    needs: list[str]
    # The sources of documents to read whole, and the names of skills.
    reads: list[str]
    skills: list[str]
    # With columns, it makes a review table of those documents. One that failed part of the way has its table too.
    columns: NotRequired[list[str]]
    # What the plan says to search the documents for.
    queries: NotRequired[list[str]]
    table: NotRequired[ReviewTable]
    # What the plan declares of its output, if anything. The language is a BCP 47 tag.
    length: NotRequired[Length]
    language: NotRequired[str]
    # The supervisor has yet to see its output, and its dependants wait for that.
    review: bool
    status: Literal["waiting", "done", "failed", "blocked"]
    output: str
    checks: list[Check]
    citations: list[Citation]
    error: str | None
    # Whether another plan might get round the failure.
    avoidable: bool
    # The calls on which a waiting step waits, if it has begun.
    pending: list[Pending]
    files: list[str]
    notices: list[str]
    # Names its journal. Ids come round again, in later plans and turns.
    key: str
    attempt: int
    effort: NotRequired[Effort]
    # The verdicts on its output, if that was verified.
    claims: NotRequired[list[Claim]]
    # For a writer's verifier: the other passages that it was shown, if a sentence cites none.
    uncited: NotRequired[list[Citation]]
    # By source, the SHA-256 of each file that it drew on.
    digests: NotRequired[dict[str, str]]
    # An earlier turn's step that is no evidence, whatever its checks: it was set aside, or its files have changed.
    doubted: NotRequired[bool]
    # The text that a writer revises, and the number of the version that it goes back to, if that is all that it does.
    revises: NotRequired[Version]
    restores: NotRequired[int]
    # Of a text that was only checked: its copy with the findings as Word comments.
    commented: NotRequired[str]


def new_step(id: str, agent: str, task: str = "", needs: list[str] | None = None) -> Step:
    return Step(
        id=id,
        agent=agent,
        task=task,
        needs=list(dict.fromkeys(needs or [])),
        reads=[],
        skills=[],
        review=False,
        status="waiting",
        output="",
        checks=[],
        citations=[],
        error=None,
        avoidable=False,
        pending=[],
        files=[],
        notices=[],
        key=uuid4().hex,
        attempt=0,
    )


def update_steps(steps: list[Step], changed: list[Step]) -> list[Step]:
    """Keeps the plan's order, in whatever order steps finish."""
    return list({step["id"]: step for step in [*steps, *changed]}.values())


class TurnUsage(TypedDict, total=False):
    model_calls: int
    input_tokens: int
    output_tokens: int
    # The part of the input that the provider had cached, if any.
    cached_tokens: int
    # Where prices are set.
    cost: float
    currency: str


def add_usage(total: TurnUsage, more: TurnUsage) -> TurnUsage:
    before: dict[str, Any] = dict(total)
    added = {name: amount if name == "currency" else before.get(name, 0) + amount for name, amount in more.items()}
    return cast(TurnUsage, before | added)


class Input(TypedDict, total=False):
    # Gone after the first step, so that one turn's task is never taken for the next one's.
    task: Annotated[str, EphemeralValue]
    # In place of a task: does the unfinished steps of the last one.
    resume: Annotated[bool, EphemeralValue]
    # In place of a task: goes back to this version of the text that was revised last, or with 0 to the one before.
    restore: Annotated[int, EphemeralValue]
    messages: Annotated[list[AnyMessage], add_messages]


class Output(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    result: str
    status: Literal["running", "done", "partial", "waiting"]
    error: str | None
    steps: Annotated[list[Step], update_steps]
    citations: list[Citation]
    # The result's sentences, in order.
    claims: list[Claim]
    # The turn's last review table.
    table: ReviewTable | None
    files: list[str]
    # Of the user's folder.
    diff: str
    # Such as what was remembered.
    notices: list[str]
    usage: Annotated[TurnUsage, add_usage]
    # The result as the `output` model's fields, if the graph has one.
    output: dict[str, Any] | None


class State(Input, Output, total=False):
    request: str
    request_id: str
    # From the caller's latest system message.
    instructions: str
    summary: str
    # How many of `messages` the summary covers, and how many more have moved to the store.
    summarised: int
    archived: int
    turns: int
    memories: list[str]
    # Finished steps of earlier turns, which a plan can need.
    earlier: list[Step]
    # By a message's id, the files behind it that have been changed or removed since. Empty for a message that
    # followed such a one before the change was known.
    outdated: dict[str, list[str]]
    # What the supervisor says itself, and whether that is a question.
    answer: str
    asks: bool
    # How the user wants a proposed plan changed.
    amendment: str


class TeamInput(Input, total=False):
    # Makes a review table with no planning call: of the attached documents, or of these names, globs and folders.
    columns: Annotated[list[str], EphemeralValue]
    documents: Annotated[list[str], EphemeralValue]


class TeamOutput(Output, total=False):
    research: str
    draft: str
    code: str
    math: str
    round_count: int
    supervisor_thoughts: str


class TeamState(State, TeamInput, TeamOutput, total=False):
    wave: str


class ClientOptions(BaseModel):
    """The graphs' context schema: what any client may choose for a run. Other keys are for a program's own tools."""

    model_config = ConfigDict(extra="allow")

    project: str | None = Field(None, description="The project whose documents and memory a new thread uses.")
    web: bool | None = Field(None, description="Lets agents search the web and read pages.")
    plan: bool | None = Field(None, description="Has the team stop for approval of its plan.")


def outputs_by_key(steps: Sequence[Step], keys: Mapping[str, str]) -> dict[str, str]:
    """Each role's outputs as one text, under the state's key that `keys` gives for the role."""
    return {
        key: "\n\n".join(step["output"] for step in steps if step["agent"] == role and step["output"])
        for role, key in keys.items()
    }


def needs_approval(state: State) -> bool:
    return any(step["pending"] for step in state["steps"])


def conversation(state: State) -> list[Utterance]:
    """What was said before this turn's request."""
    # A model wrote the summary, so it is no evidence.
    summary = [Utterance(by=SUMMARY, text=state["summary"], citations=[], doubted=True)] if state.get("summary") else []
    recent = state["messages"][state.get("summarised", 0) :]
    before = [*takewhile(lambda message: message.id != state["request_id"], recent)]
    return [*summary, *said_in(without_old_versions(before), state.get("outdated", {}))]


def without_old_versions(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Puts a note in place of each result that was revised later, so that a text is paid for once."""
    versions = [(at, one) for at, said in enumerate(messages) for one in said.response_metadata.get("versions", [])]
    last = {one["text_id"]: at for at, one in versions}
    revised_at = {one["text"]: last[one["text_id"]] for _, one in versions}

    def shown(at: int, message: AnyMessage) -> AnyMessage:
        metadata = message.response_metadata
        body = (metadata.get("unmarked") or message.text)[: metadata.get("body_length")]
        is_old = isinstance(message, AIMessage) and revised_at.get(body, at) > at
        return AIMessage(OLD_VERSION) if is_old else message

    return [shown(at, message) for at, message in enumerate(messages)]


def said_in(messages: Sequence[AnyMessage], outdated: Mapping[str, list[str]] = {}) -> list[Utterance]:
    """Without what code added under each result, but for the files that were made."""
    said, has_doubt = [], False
    for message in messages:
        metadata = message.response_metadata
        if message.type not in ("tool", "system") and message.text:
            whole = metadata.get("unmarked") or message.text
            text = whole[: metadata.get("body_length")] + metadata.get("files", "")
            by = TEAM if isinstance(message, AIMessage) else USER
            # An unchecked answer may only repeat a doubted one.
            doubted = metadata.get("doubted", False) or (has_doubt and by == TEAM and not _was_checked(metadata))
            one = Utterance(by=by, text=text, citations=metadata.get("citations", []), doubted=doubted)
            if claims := metadata.get("claims"):
                one["claims"] = claims
            if message.id and message.id in outdated:
                one["text"], one["citations"] = withdrawn(text, one["citations"], outdated[message.id])
                one["doubted"], one["outdated"] = True, outdated[message.id]
            said.append(one)
            has_doubt = has_doubt or one["doubted"]
        if "set_aside" in metadata:
            record = metadata.get("set_aside_record", {})
            text = without_labels(metadata["set_aside"], record.get("citations", []))
            said.append(Utterance(by=TEAM, text=text, citations=[], doubted=True, claims=record.get("claims", [])))
            has_doubt = True
        if "undone" in metadata:
            said.append(Utterance(by=UNDONE, text=metadata["undone"], citations=[], doubted=False))
    return said


def withdrawn(text: str, citations: Sequence[Citation], sources: Collection[str]) -> tuple[str, list[Citation]]:
    """Takes the passages of outdated files from a text and its citations, and says so under the text."""
    text = without_labels(text, [one for one in citations if one["source"] in sources])
    if names := ", ".join(PurePath(source).name for source in sources):
        text += "\n\n" + (OUTDATED_IN_CHINESE if is_chinese(text) else OUTDATED).format(names)
    return text, [one for one in citations if one["source"] not in sources]


def _was_checked(metadata: Mapping[str, Any]) -> bool:
    checks = metadata.get("parts", {}).get("checks", [])
    return any(check["outcome"] == "passed" and check["name"] not in NOT_ABOUT_FACTS for check in checks)
