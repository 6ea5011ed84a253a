"""The writer: drafts a text, from other steps' outputs if it has any, or revises one."""

import asyncio

from agents.checks import Check
from agents.checks.computed.results import results_kept
from agents.checks.request.constraints import Constraints
from agents.evidence.demands import demands_in
from agents.evidence.reading import read_whole
from agents.evidence.sources import SourceTracker, with_citations
from agents.evidence.verification import Verification
from agents.loop.agent import run_agent
from agents.revision import revise
from agents.sections import is_long, write_in_sections
from agents.small import writer as small
from agents.small.limits import FewSources
from agents.types import AgentContext, AgentInput, AgentOutput, describe


async def work(
    input: AgentInput, context: AgentContext, *, from_attachments: bool = False, may_rewrite: bool = False
) -> AgentOutput:
    """Both options are the pipeline's. It has no researcher, so the attached files are searched first. And its
    editors reword all of a draft anyway, so the writer may too.
    """
    model = await context.model("writer")
    if input.draft:
        return await revise(model, input, context, may_rewrite=may_rewrite)
    if input.reads and not input.reading:
        return await read_whole(model, input, context, lambda read: work(read, context))
    if model.profile.small:
        tracker: SourceTracker = FewSources(input, model.profile)
        examples = small.examples(input)
    else:
        tracker, examples = SourceTracker(input, model.profile), []
    citation_map = tracker.citation_map
    passages = await tracker.first_passages(await context.retriever(attached_only=True)) if from_attachments else ""
    attached = "\n".join(one.text for one in citation_map.passages.values()) if passages else ""
    constraints = await asyncio.to_thread(Constraints.of, input, attached)

    async def validate(reply: str) -> list[Check]:
        workings = [said["text"] for said in input.inputs if said["by"] == "math" and not said["doubted"]]
        given = [*input.users_words, input.instructions, input.role.prompt, *(said["text"] for said in input.inputs)]
        given += demands_in(input.journal)
        kept = await asyncio.to_thread(results_kept, reply, workings, given) if workings else []
        return [*kept, *constraints.unchecked()]

    if is_long(constraints.length) and not model.profile.small:
        retriever = await context.retriever(attached_only=from_attachments)
        long = await write_in_sections(model, input, context, citation_map, passages, retriever, constraints, validate)
        if long:
            return long
    done = await run_agent(
        "writer",
        model,
        input,
        describe(input, citation_map, passages),
        toolset=await context.toolset("writer") if input.skills or input.role.tools else None,
        tracker=tracker,
        examples=examples,
        validate=validate,
        verification=Verification(tracker, context),
        constraints=constraints,
    )
    return with_citations(done, input, citation_map)
