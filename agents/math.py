"""The mathematician: shows its working, and a program or a query must confirm the answer."""

import asyncio
from dataclasses import replace

from agents.checks import Check, failed
from agents.checks.computed import computed, math_program
from agents.checks.computed.queried import Queried, queried
from agents.evidence.programs import run_block
from agents.evidence.queries import has_tried_a_query
from agents.evidence.tables import Inputs
from agents.loop.agent import run_agent
from agents.prompt import joined, render
from agents.small import math as small
from agents.types import AgentContext, AgentInput, AgentOutput, describe
from knowledge.sheets import Table
from tools.workspace import Workspace


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    async def validate(reply: str) -> list[Check]:
        problem, program = f"{input.request}\n{input.step}", math_program(reply)
        reads_files = bool(inputs.used_by(program))
        rests_on_queries = inputs.queries or (has_tried_a_query(input.journal) and not program)
        if rests_on_queries and not (reads_files and toolset.isolated):
            return [await asyncio.to_thread(queried, problem, reply, inputs.queries, powers_of)]
        if reads_files and not toolset.isolated:
            return [failed("computed", "No query read the table.", "Programs cannot read it here: use query_tables.")]
        if fault := inputs.misread(program):
            return [failed("computed", fault, "Use query_tables." if can_query else "")]
        outcome = await run_block(program, input, context)
        powers = _powers([table for _, table in inputs.used_by(program)], program)
        return [await asyncio.to_thread(computed, problem, reply, outcome, powers)]

    def powers_of(query: Queried) -> set[int]:
        return _powers([table for _, table in inputs.read_by(query)], query.sql)

    model, inputs = await context.model("math"), await Inputs.of(input, context)
    if model.profile.small and small.can_cross_check(input, inputs):
        return await small.cross_checked(model, input, context)
    toolset = await context.toolset("math")
    # A small model does better with a block than with tools, but only the sandbox lets a block read a table.
    can_query = bool(inputs.tables) and not (model.profile.small and toolset.isolated)
    toolset = replace(toolset, tools=(), workspace=Workspace(toolset.scratch), offered_folder=None)
    toolset = inputs.with_query_tools(toolset) if can_query else toolset
    examples = small.table_examples() if model.profile.small and not can_query else []
    material = [inputs.listing(model.profile, toolset), render("math_tables") if can_query else ""]
    prompt = describe(input, background=joined(material))
    offered = toolset if can_query else None
    done = await run_agent("math", model, input, prompt, toolset=offered, examples=examples, validate=validate)
    return inputs.with_evidence(done, shows_output=False)


def _powers(tables: list[Table], program: str) -> set[int]:
    """Returns the powers of ten that a result may be in: those of the columns that the program names, or of all."""
    numbers = [column for table in tables for column in table.columns if column.kind == "number"]
    used = [column for column in numbers if column.name.lower() in program.lower()] or numbers
    # One column over another, such as 万元 over 万人, has no scale left.
    return {max(column.power, 0) for column in used} | (
        {0} if len(used) > 1 and "/" in program.replace("inputs/", "") else set()
    )
