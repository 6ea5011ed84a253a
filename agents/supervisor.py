"""The supervisor: plans the whole job in one model call."""

import asyncio
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage

from agents.checks.request.length import in_words, with_leeway
from agents.errors import RunError
from agents.models.client import ModelClient
from agents.models.context import Prompt, UserPrompt
from agents.plan import Choices, Plan, PlanError, PlannedStep, parse_plan, plan_schema
from agents.prompt import as_data, clip, joined, render
from agents.small import plans as small
from agents.types import AgentContext, AgentInput, about_the_user, lines_of

MAX_TRIES = 3
REASONING_TOKENS = 2000


async def make_plan(input: AgentInput, context: AgentContext, choices: Choices, situation: str = "") -> Plan:
    """Plans the request. `situation` describes an earlier plan for the same request."""
    model, inventory = await context.model("supervisor"), await context.inventory()
    choices = replace(choices, inventory=inventory, skills=context.skills.by_name.keys())
    choices = replace(choices, may_revise=choices.may_revise or bool(inventory.documents))
    return await plan_with(model, input, choices, context, situation)


async def plan_with(
    model: ModelClient, input: AgentInput, choices: Choices, context: AgentContext | None = None, situation: str = ""
) -> Plan:
    """Plans with `model`. Without a `context`, it is told of no documents, tools or skills."""
    agents = "\n".join(f"- {name}: {clip(description, 90)}" for name, description in choices.specialists.items())

    async def ask(system: str, resources: list[str], earlier: str, schema: dict[str, Any]) -> Plan:
        text = joined([earlier, input.guidance, f"Request: {input.request}", situation])
        user_prompt = UserPrompt(text, lines_of(input.conversation), background=joined(resources))
        return await _valid_plan(model, Prompt(system, user_prompt, schema=schema), choices, input.request)

    if model.profile.small:
        resources = await small.resources(input, context) if context else []
        system = small.system_prompt(input, "supervisor", agents=agents)
        plan = await ask(system, [*resources, about_the_user(input)], "", small.plan_schema(choices))
        return plan if situation or input.conversation else small.simplified(plan, input.request, any(resources))
    resources = await _resources(input, context, model.profile.context_tokens) if context else []
    resources += [f"{about_the_user(input)}\n{render('supervisor_memory')}"] * bool(input.memories)
    resources += [render("supervisor_revise")] * choices.may_revise
    earlier = "\n".join(map(step_line, choices.earlier))
    earlier = earlier and f'Finished in earlier turns, to name in "needs" instead of doing again:\n{earlier}'
    return await ask(input.system_prompt("supervisor", agents=agents), resources, earlier, plan_schema(choices))


async def _resources(input: AgentInput, context: AgentContext, context_tokens: int) -> list[str]:
    """Describes what a plan can use, each with the fields that it adds to a step: skills, documents and tools."""
    parts = [f'Skills, for a step\'s "skills": [names]\n{context.skills.catalogue(context_tokens // 8)}']
    if documents := (await context.inventory()).documents:
        listing = as_data(await context.describe_documents(input.request))
        parts.append(f"The user's documents:\n{listing}\n{render('supervisor_files', example=documents[0].name)}")
        parts[-1] += f"\n{render('supervisor_table')}" * (len(documents) > 1)
    reach = await context.reach()
    if documents or reach:
        parts.append("\n".join([*reach, "Facts that the user's documents may hold always need research."]))
    if await context.conversations():
        parts.append("Research can search earlier conversations.")
    return parts


async def _valid_plan(model: ModelClient, prompt: Prompt, choices: Choices, request: str) -> Plan:
    """Asks for a plan, and sends an invalid one back with its errors."""
    for _ in range(MAX_TRIES):
        reply = await model.ask(prompt, stream=False)
        try:
            plan = await asyncio.to_thread(parse_plan, reply.text, choices)
            reasoning = "".join(one.get("reasoning", "") for one in reply.content_blocks if one["type"] == "reasoning")
            plan.thoughts = plan.thoughts or clip(reasoning.strip(), REASONING_TOKENS)
            for step in plan.steps:
                step.length = step.length and with_leeway(step.length, request)
            return plan
        except PlanError as error:
            fault = str(error)
        again = HumanMessage(f"That is not a valid plan. {fault} Send it again.")
        prompt = replace(prompt, exchanges=[*prompt.exchanges, AIMessage(reply.text), again])
    raise RunError(
        f"The supervisor gave no valid plan in {MAX_TRIES} tries ({fault.rstrip('.')}). "
        "Reword the task, or set a stronger TEAMWRIGHT_MODEL_SUPERVISOR."
    )


def step_line(step: PlannedStep) -> str:
    after = f" (needs {', '.join(step.needs)})" if step.needs else ""
    declared = f" (length: {in_words(step.length)})" if step.length else ""
    declared += f" (language: {step.language})" if step.language else ""
    declared += f" (a table of {len(step.files)} documents: {'; '.join(step.columns)})" if step.columns else ""
    declared += " (revise: true)" * step.revise
    return f"- {step.id} ({step.agent}): {clip(step.task, 200)}{declared}{after}"
