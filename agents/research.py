"""The researcher: answers from the user's documents, and cites them."""

import asyncio
from dataclasses import replace

from agents.checks import Check
from agents.evidence.library_tools import with_library_tools
from agents.evidence.programs import check_ran
from agents.evidence.reading import read_whole
from agents.evidence.sources import SourceTracker, check_totals, with_citations
from agents.evidence.verification import Verification
from agents.loop.agent import run_agent
from agents.loop.toolset import Toolset
from agents.models.client import ModelClient
from agents.small import research as small
from agents.types import AgentContext, AgentInput, AgentOutput, describe

# With no other tools and no passages, it needs no rules on searching and quoting.
BASIC_TOOLS = ("get_current_time", "get_timezone_offset", "calculate", "search_conversations")


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    model, toolset = await asyncio.gather(context.model("research"), context.toolset("research"))
    return await research("research", model, toolset, input, context)


async def research(
    role: str, model: ModelClient, toolset: Toolset, input: AgentInput, context: AgentContext, system: str = ""
) -> AgentOutput:
    """Searches, answers and verifies the answer. A user's own role works the same way, with its `system` prompt."""
    if input.reads and not input.reading:
        return await read_whole(
            model, input, context, lambda read: research(role, model, toolset, read, context, system)
        )
    if model.profile.small:
        return await small.answer(role, model, toolset, input, context, system)

    async def validate(reply: str) -> list[Check]:
        return await check_ran(reply, input, context, toolset, must_run=False) if system or input.role.tools else []

    tracker = SourceTracker(input, model.profile, cites=True)
    passages = "" if input.reading else await tracker.first_passages(await context.retriever())
    where = toolset.whereabouts if toolset.chose_the_workspace else ""
    prompt = describe(input, tracker.citation_map, passages, background=where)
    tools = await with_library_tools(toolset, tracker, context)
    sources = Verification(tracker, context, always=True)
    has_sources = tracker.citation_map.passages or any(tool.name not in BASIC_TOOLS for tool in tools.tools)
    done = await run_agent(
        role,
        model,
        input,
        prompt,
        toolset=tools,
        tracker=tracker,
        validate=validate,
        verification=sources,
        system=system or input.system_prompt(role if has_sources else "research_no_sources"),
    )
    done = with_citations(done, input, tracker.citation_map)
    return replace(done, checks=[*done.checks, *await check_totals(done, tracker, context)])
