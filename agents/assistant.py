"""The assistant: one agent with every tool."""

import asyncio
import json
from dataclasses import replace

from agents.checks import Check, failed
from agents.evidence.labels import labels_in
from agents.evidence.library_tools import with_library_tools
from agents.evidence.programs import check_ran
from agents.evidence.queries import charts_in
from agents.evidence.sources import SourceTracker, check_totals, with_citations
from agents.evidence.tables import Inputs, missing_pictures
from agents.evidence.verification import Verification
from agents.loop.agent import run_agent
from agents.loop.toolset import Toolset
from agents.memory import memory_tools
from agents.prompt import as_data, clip, joined
from agents.skills import skill_tool
from agents.small.limits import FewSources
from agents.types import AgentContext, AgentInput, AgentOutput, describe

OVERVIEW_TOKENS = 800


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    model, inputs = await context.model("assistant"), await Inputs.of(input, context)
    toolset = await context.toolset("assistant", full=True)
    if model.profile.small:
        tracker: SourceTracker = FewSources(input, model.profile, cites=True)
        folder, checks_figures = toolset.whereabouts, False
    else:
        tracker = SourceTracker(input, model.profile, cites=True)
        folder, checks_figures = await _describe_folder(toolset, input), True
    toolset, citation_map = await with_library_tools(toolset, tracker, context), tracker.citation_map
    toolset = inputs.with_query_tools(toolset).plus(skill_tool(context.skills.by_name))

    def said_or_approved() -> list[str]:
        """Returns the user's words and the calls that they approved, but no results, which could say anything."""
        made = [
            result for result in input.journal.results if toolset.server_of(result["tool"]) and not result["failed"]
        ]
        calls = [
            f"{one['tool']} {json.dumps(one['arguments'], ensure_ascii=False)}"
            for one in made
            if toolset.asks(one["tool"])
        ]
        return [*input.users_words, *calls]

    def jobs() -> list[str]:
        """The request, once it has turned out to be work for tools."""
        replies = (entry for name, entry in [*input.journal.entries.items()] if name.startswith("reply-"))
        asked_for = {call["name"] for reply in replies for call in reply["calls"]}
        return [input.request] * bool(asked_for - {"remember", "forget"})

    if memory := context.memory:
        toolset = toolset.plus(*memory_tools(memory, said_or_approved, jobs, can_forget=bool(input.memories)))

    async def validate(reply: str) -> list[Check]:
        cites = citation_map.passages and labels_in(reply)
        if fault := inputs.misread_through_tools():
            return [failed("ran", fault)]
        figures = await inputs.check_figures(reply) if checks_figures and not cites else []
        return [*figures, *await check_ran(reply, input, context, toolset, must_run=False)]

    documents = await context.describe_documents(input.request)
    at_hand = [
        f"Skills, to load before work that they cover:\n{context.skills.catalogue(model.profile.context_tokens // 8)}",
        folder,
        documents and f"The user's documents:\n{as_data(documents)}",
        inputs.listing(model.profile, toolset),
    ]
    user_prompt = describe(input, citation_map, background=joined(at_hand))
    sources = Verification(tracker, context)
    done = await run_agent(
        "assistant",
        model,
        input,
        user_prompt,
        toolset=toolset,
        tracker=tracker,
        validate=validate,
        verification=sources,
    )
    programs = " ".join(str(result["arguments"]) for result in input.journal.results)
    done = with_citations(done, input, citation_map)
    done = replace(done, text="\n\n".join([done.text, *missing_pictures(done.text, charts_in(input.journal))]))
    return replace(done, checks=[*done.checks, *inputs.doubts(programs), *await check_totals(done, tracker, context)])


async def _describe_folder(toolset: Toolset, input: AgentInput) -> str:
    """Names the workspace and its files, so that the agent need not list one folder after another."""

    async def look() -> str:
        return await asyncio.to_thread(_overview, toolset)

    if not toolset.in_users_folder:
        return toolset.whereabouts
    # Journalled, since a resumed step's own edits must not seem to have been there from the start.
    files = await input.journal.once("overview", look)
    return f"{toolset.whereabouts}\nIts files:\n{as_data(files)}" if files else toolset.whereabouts


def _overview(toolset: Toolset) -> str:
    from tools.workspace.search import overview

    return clip(overview(toolset.workspace), OVERVIEW_TOKENS).encode(errors="replace").decode()
