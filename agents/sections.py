"""A long text: the writer outlines it, and then its sections are written and verified side by side."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any
from uuid import uuid4

from langchain_core.messages import AIMessageChunk
from langgraph.graph.message import push_message
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from agents.checks import Check, failures
from agents.checks.request.constraints import Constraints
from agents.checks.request.length import Length, length
from agents.checks.text.counting import COUNTERS
from agents.errors import AgentError
from agents.evidence.labels import CitationMap
from agents.evidence.merging import merged
from agents.evidence.sources import SourceTracker, show, with_citations
from agents.evidence.verification import Verification
from agents.language import is_chinese
from agents.loop.agent import Validate, run_agent, run_role_checks
from agents.loop.edits import UnappliedEditsError
from agents.loop.journal import gather_all
from agents.models.budget import BudgetError
from agents.models.client import ModelClient
from agents.models.context import Prompt
from agents.models.replies import json_objects
from agents.plan import Names
from agents.prompt import as_data, joined, render, tokens_in
from agents.revision import revise_part, writers_tools
from agents.types import AgentContext, AgentInput, AgentOutput, Utterance, describe
from knowledge.passages import Passage
from knowledge.retriever import Retriever

# From here on, one reply tends to fall short, and takes minutes.
LONG = {"words": 1500, "characters": 6000}
SECTIONS_IN_LONG = 3
MOST_SECTIONS = 24
MOST_QUERIES = 3


class Section(BaseModel):
    heading: Annotated[str, AfterValidator(lambda text: " ".join(text.lstrip("# ").split())), Field(min_length=1)]
    points: Annotated[
        str, BeforeValidator(lambda given: "; ".join(map(str, given)) if isinstance(given, list) else given)
    ] = ""
    share: float = Field(10, gt=0, allow_inf_nan=False)
    passages: list[int] = []
    search: Names = []


class Outline(BaseModel):
    title: str = ""
    style: str = ""
    sections: list[Section] = Field(min_length=2, max_length=MOST_SECTIONS)

    def __str__(self) -> str:
        lines = [f"{n}. {one.heading}: {one.points}" for n, one in enumerate(self.sections, 1)]
        return "\n".join(filter(None, [self.title, self.style, *lines]))


def is_long(wanted: Length | None) -> bool:
    """An upper limit alone asks for no long text."""
    return bool(wanted and wanted["unit"] in LONG and wanted["min"] and _aim(wanted) >= LONG[wanted["unit"]])


def _aim(wanted: Length) -> int:
    return round((wanted["min"] + wanted["max"]) / 2 if wanted["max"] else wanted["min"] * 1.1)


async def write_in_sections(
    model: ModelClient,
    input: AgentInput,
    context: AgentContext,
    citation_map: CitationMap,
    passages: str,
    retriever: Retriever,
    constraints: Constraints,
    validate: Validate,
) -> AgentOutput | None:
    """Returns None if the writer finds that the text must be written in one piece."""
    wanted, chinese = constraints.length, is_chinese(input.request)
    assert wanted
    if not (outline := await _outline(model, replace(input, length=wanted), context, citation_map, passages)):
        return None
    title = [AgentOutput(f"# {outline.title.lstrip('# ')}")] if outline.title else []
    lengths = _shares(wanted, outline, sum(COUNTERS[wanted["unit"]](one.text) for one in title))
    each = replace(input, role=replace(input.role, checks=()), may_decline=False, length=None, reading=None)
    counts_zi = wanted["unit"] == "words" and (chinese or is_chinese(str(outline)))
    inputs = [
        replace(
            each,
            step=render(
                "section",
                task=input.step,
                outline=as_data(str(outline)),
                number=n,
                heading=section.heading,
                length=f"{_aim(share)} {wanted['unit']}{' (in Chinese, 字)' * counts_zi}",
            ).strip(),
            journal=input.journal.part(f"section-{n}"),
        )
        for n, (section, share) in enumerate(zip(outline.sections, lengths, strict=True), 1)
    ]
    stream = _InOrder(title, chinese)

    async def write(at: int) -> AgentOutput:
        section = outline.sections[at]
        named = [citation_map.passages[n] for n in section.passages if n in citation_map.passages]
        done = await _write_section(model, inputs[at], context, section, named, retriever, constraints, stream=not at)
        stream.add(at, done)
        return done

    async def resize(at: int, done: AgentOutput) -> AgentOutput:
        if not (faults := failures([length(done.text, lengths[at])])):
            return done
        task = f"The text is one section of this outline:\n{as_data(str(outline))}\nChange its length."
        own = replace(inputs[at], length=lengths[at], journal=inputs[at].journal.part("resized"))
        resized = await _fixed(model, own, context, done, task, faults)
        return replace(resized, checks=[check for check in resized.checks if check["name"] != "length"])

    async def check_whole(text: str) -> list[Check]:
        return [*await validate(text), *await run_role_checks(text, input)]

    sections = await gather_all(map(write, range(len(inputs))))
    done = merged([*title, *sections], "\n\n", chinese=chinese)
    # One section's excess may make up for another's lack. If each is within its share, so is the whole.
    if failures([length(done.text, wanted)]):
        sections = await gather_all(map(resize, range(len(sections)), sections))
        done = merged([*title, *sections], "\n\n", chinese=chinese)
    if faults := failures(whole := await check_whole(done.text)):
        own = replace(each, length=wanted, journal=input.journal.part("whole"))
        done = await _fixed(model, own, context, done, "The text failed a check.", faults, check_whole)
        whole = await check_whole(done.text)
    whole = [*whole, *await asyncio.to_thread(constraints.check, done.text)]
    of_sections = [check for check in done.checks if check["name"] not in {one["name"] for one in whole}]
    return replace(done, checks=[*of_sections, *whole])


async def _outline(
    model: ModelClient, input: AgentInput, context: AgentContext, citation_map: CitationMap, passages: str
) -> Outline | None:
    assert input.length
    wanted, documents = input.length, await context.describe_documents(input.request)
    listing = documents and f"The user's documents:\n{as_data(documents)}"
    asked = describe(replace(input, length=None), citation_map, joined([listing, passages]))
    asked = replace(asked, text=f"{asked.text}\n\nThe text will have about {_aim(wanted)} {wanted['unit']}.")
    count = min(MOST_SECTIONS, round(SECTIONS_IN_LONG * _aim(wanted) / LONG[wanted["unit"]]))

    async def ask() -> str:
        return (await model.ask(Prompt(input.system_prompt("outline", count=count), asked), stream=False)).text

    for found in json_objects(await input.journal.once("outline", ask)):
        with suppress(ValidationError):
            return Outline.model_validate(found)
    return None


def _shares(wanted: Length, outline: Outline, used: int) -> list[Length]:
    """Each section's part of the length, rounded inwards."""
    total, most = sum(one.share for one in outline.sections), wanted["max"]
    shares = []
    for one in outline.sections:
        least = math.ceil((wanted["min"] - used) * one.share / total)
        up_to = most and max(least, math.floor((most - used) * one.share / total))
        shares.append(Length(unit=wanted["unit"], min=least, max=up_to))
    return shares


async def _write_section(
    model: ModelClient,
    input: AgentInput,
    context: AgentContext,
    section: Section,
    named: Sequence[Passage],
    retriever: Retriever,
    constraints: Constraints,
    *,
    stream: bool,
) -> AgentOutput:
    tracker = SourceTracker(input, model.profile)

    async def search() -> list[dict[str, Any]]:
        found = [
            await retriever.passages([query], tracker.count // 2, characters=tracker.excerpt_characters)
            for query in section.search[:MOST_QUERIES]
        ]
        return [vars(passage) for best in found for passage in best]

    # Journalled: the library may change before a resume, and the replies so far cite these.
    found = [Passage(**fields) for fields in await input.journal.once("passages", search)]
    shown, room = [], model.profile.context_tokens // 3
    for passage in dict.fromkeys([*named, *found]):
        if (room := room - tokens_in(passage.text)) > 0:
            shown.append(passage)
    tracker.shown.update(shown)
    # The inputs first, so that their labels are the same in every section.
    for said in input.inputs:
        tracker.citation_map.adopt("", said["citations"])
    done = await run_agent(
        "writer",
        model,
        input,
        describe(input, tracker.citation_map, show(shown, tracker.citation_map)),
        toolset=await writers_tools(tracker, context),
        tracker=tracker,
        verification=Verification(tracker, context),
        constraints=replace(constraints, length=None),
        stream=stream,
    )
    done = with_citations(done, input, tracker.citation_map)
    return done if done.text.startswith("#") else replace(done, text=f"## {section.heading}\n\n{done.text}")


async def _fixed(
    model: ModelClient,
    input: AgentInput,
    context: AgentContext,
    done: AgentOutput,
    task: str,
    faults: Sequence[Check],
    validate: Validate | None = None,
) -> AgentOutput:
    """Revises a text that failed a check. If that cannot be done, the text stands, and the check says so."""
    draft = Utterance(by="writer", text=done.text, citations=done.citations, doubted=False, claims=done.claims)
    own = replace(input, draft=draft, step=" ".join([task, *(check["detail"] for check in faults)]))
    try:
        fixed = await revise_part(model, own, context, may_rewrite=True, validate=validate)
    except (AgentError, BudgetError, UnappliedEditsError):
        return done
    # What it did not look at again is as it was.
    names = {check["name"] for check in fixed.checks}
    return replace(fixed, checks=[*(check for check in done.checks if check["name"] not in names), *fixed.checks])


class _InOrder:
    """Streams the finished sections in the text's order. Only the first is streamed as it is written."""

    def __init__(self, title: Sequence[AgentOutput], chinese: bool) -> None:
        self.title, self.chinese, self.reply = title, chinese, uuid4().hex
        self.done: dict[int, AgentOutput] = {}
        self.sent = ""

    def add(self, at: int, section: AgentOutput) -> None:
        self.done[at] = section
        if ready := [self.done[n] for n in takewhile(self.done.__contains__, range(len(self.done)))]:
            text = merged([*self.title, *ready], "\n\n", chinese=self.chinese).text
            if more := text[len(self.sent) :]:
                push_message(AIMessageChunk(content=more, id=self.reply), state_key=None)
            self.sent = text
