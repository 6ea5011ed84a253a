"""The researcher's step for a small model: fewer passages and tools, worked examples, and a grounded answer."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from agents.checks import Check, failed, failures
from agents.checks.citations import NAME as CITATIONS
from agents.checks.support import Claim
from agents.evidence.labels import CitationMap
from agents.evidence.library_tools import search_tool
from agents.evidence.programs import check_ran
from agents.evidence.sources import (
    CALCULATOR,
    FINDERS,
    check_totals,
    evidence_of,
    show,
    with_citations,
)
from agents.evidence.verification import Verification
from agents.language import is_chinese
from agents.loop.agent import run_agent
from agents.loop.journal import built_in_name
from agents.loop.toolset import Toolset
from agents.models.client import ModelClient
from agents.small.grounding import WAY_OUT, Grounded, ground
from agents.small.limits import FewSources
from agents.types import AgentContext, AgentInput, AgentOutput, describe
from knowledge.passages import Passage


async def answer(
    role: str, model: ModelClient, toolset: Toolset, input: AgentInput, context: AgentContext, system: str = ""
) -> AgentOutput:
    """Answers like `agents.research`. A user's own role may do any job, so it gets no examples and no grounding."""
    tracker, retriever = FewSources(input, model.profile, cites=True), await context.retriever()
    citation_map = tracker.citation_map
    passages = "" if input.reading else await tracker.first_passages(retriever)
    if retriever.external is not None or (await context.inventory()).documents:
        toolset = toolset.plus(search_tool(retriever, tracker))
    grounded: dict[str, Grounded] = {}

    async def ground_reply(reply: str) -> Grounded:
        def work() -> Grounded:
            earlier = [said["text"] for said in (*input.inputs, *input.conversation)]
            question = " ".join([tracker.wanted, *input.memories, *earlier, input.instructions, input.role.prompt])
            return ground(reply, question, {} if system else _copied_from(input, citation_map))

        grounded[reply] = await asyncio.to_thread(work)
        return grounded[reply]

    async def validate(reply: str) -> list[Check]:
        return await check_ran(reply, input, context, toolset, must_run=False) if system or input.role.tools else []

    where = toolset.whereabouts if toolset.chose_the_workspace else ""
    done = await run_agent(
        role,
        model,
        input,
        describe(input, citation_map, passages, background=where),
        toolset=toolset,
        tracker=tracker,
        examples=[] if system else _examples(has_documents=bool(passages or input.reading)),
        validate=validate,
        verification=_GroundedVerification(tracker, context, always=True, ground=ground_reply),
        system=system,
    )
    # A resumed step takes its checks from the journal, without grounding its reply.
    result = grounded.get(done.text) or await ground_reply(done.text)
    if result.is_a_guess and any(check["name"] in (CITATIONS, "complete") for check in failures(done.checks)):
        return _withheld(result.text, input)
    done = with_citations(replace(done, text=result.text), input, citation_map)
    return replace(done, checks=[*done.checks, *await check_totals(done, tracker, context)])


@dataclass(frozen=True, kw_only=True)
class _GroundedVerification(Verification):
    """Verifies a reply as it will be delivered, with the labels that it forgot."""

    ground: Callable[[str], Awaitable[Grounded]]

    async def check(self, text: str) -> tuple[list[Check], list[Claim]]:
        result = await self.ground(text)
        checks, claims = await super().check(result.text)
        is_confirmed = claims and all(one["verdict"] == "supported" and one["by"] == "model" for one in claims)
        if not result.fault or is_confirmed:
            return checks, claims
        others = [check for check in checks if check["name"] != CITATIONS and check["outcome"] != "passed"]
        return [failed(CITATIONS, result.fault, WAY_OUT), *others], claims


def _copied_from(input: AgentInput, citation_map: CitationMap) -> dict[int, Passage]:
    """Returns the passages that the answer's words must come from, or none if a tool may have supplied them."""
    tools = {*map(built_in_name, input.journal.results)} - {*FINDERS}
    if tools == {CALCULATOR} and evidence_of(input, citation_map).guessed:
        tools.clear()
    return {} if tools or input.reading else citation_map.passages


def _withheld(guess: str, input: AgentInput) -> AgentOutput:
    """Moves a guess from the output into the failed check, where nobody takes it for a finding."""
    text = "没有在文档中找到答案。" if is_chinese(input.request) else "No answer was found in the documents."
    return AgentOutput(text, [failed(CITATIONS, f'No passage supports the answer, so it was withheld: "{guess}"')])


def _examples(*, has_documents: bool) -> list[AnyMessage]:
    """Returns worked examples, which a small model follows better than instructions."""

    def asked(request: str, step: str, material: str = "") -> HumanMessage:
        return describe(AgentInput(request, step=step), material=material).message()

    call = ToolCall(name="get_current_time", args={"timezone": "Europe/Oslo"}, id="example")
    using_a_tool: list[AnyMessage] = [
        asked("What time is it in Oslo?", "Find the time in Oslo."),
        AIMessage("", tool_calls=[call]),
        ToolMessage("2020-03-02 09:15:00, Monday in Europe/Oslo (UTC+01:00)", tool_call_id="example"),
        AIMessage("It is 09:15 on Monday in Oslo."),
    ]
    if not has_documents:
        return [
            *using_a_tool,
            asked("Name Norway's capital.", "Find the capital."),
            AIMessage("The capital of Norway is Oslo."),
        ]
    passages = [
        Passage("shop.md", None, "The shop is closed on Sundays."),
        Passage("prices.md", None, "Delivery costs 5 dollars."),
    ]
    return [
        *using_a_tool,
        asked(
            "Find the delivery price and the closing day.", "Find the delivery price.", show(passages, CitationMap())
        ),
        AIMessage("Delivery costs 5 dollars [2]."),
    ]
