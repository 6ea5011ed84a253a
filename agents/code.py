"""The programmer: writes a code block or works on files, and is checked against what really ran."""

import asyncio
from dataclasses import replace

from agents.checks import Check, failed
from agents.checks.text.blocks import program_in
from agents.evidence.programs import check_ran
from agents.evidence.queries import has_tried_a_query
from agents.evidence.sources import SourceTracker
from agents.evidence.tables import Inputs
from agents.loop.agent import run_agent
from agents.loop.toolset import Toolset
from agents.prompt import joined
from agents.small.limits import FewSources, code_tools
from agents.types import AgentContext, AgentInput, AgentOutput, describe

ON_EXISTING_FILES = ("read_file", "list_directory", "search_files", "edit_file")


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    model, inputs = await context.model("code"), await Inputs.of(input, context)
    toolset = await context.toolset("code", full=True)
    # A small model does better with a block than with tools, but only the sandbox lets a block read a table.
    if model.profile.small and (toolset.isolated or not inputs.tables):
        tracker: SourceTracker = FewSources(input, model.profile)
        offered = code_tools(toolset, input)
    else:
        tracker, offered = SourceTracker(input, model.profile), toolset
    offered = offered and inputs.with_query_tools(offered)
    if offered and not input.skills and await asyncio.to_thread(_has_no_files, offered):
        offered = replace(offered, deferred=[*filter(offered.has_built_in, ON_EXISTING_FILES)])

    async def validate(reply: str) -> list[Check]:
        checks = await check_ran(reply, input, context, toolset, must_run=True)
        only_a_block = input.journal.last_block and not input.journal.calls
        fault = inputs.misread(program_in(reply)) if only_a_block else inputs.misread_through_tools()
        if fault:
            return [failed("ran", fault)]
        return [*checks, *(await inputs.check_figures(reply) if has_tried_a_query(input.journal) else [])]

    material = [toolset.whereabouts if offered else "", inputs.listing(model.profile, offered or toolset)]
    prompt = describe(input, background=joined(material))
    done = await run_agent("code", model, input, prompt, toolset=offered, tracker=tracker, validate=validate)
    return inputs.with_evidence(done, shows_output=True)


def _has_no_files(toolset: Toolset) -> bool:
    """Whether the step starts in an empty scratch folder, with the usual tools."""
    is_usual = toolset.chosen is None and not (toolset.in_users_folder or toolset.offered_folder)
    return is_usual and not any(toolset.scratch.glob("*"))
