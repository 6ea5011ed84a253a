"""A plan: its form, and what makes one valid."""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from agents.models.replies import json_objects, object_schema

SPECIALISTS = ("research", "writer", "code", "math")
MAX_STEPS = 12
# A small model that may plan many steps tends to.
MAX_STEPS_FOR_A_SMALL_MODEL = 5

Text = Annotated[str, Field(min_length=1)]


class PlanError(ValueError):
    """Says what is wrong, in words for the model that must try again."""


class _Lenient(BaseModel):
    """What can be read in only one way is not worth another model call."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        return (
            {name: value for name, value in fields.items() if value is not None} if isinstance(fields, dict) else fields
        )


class PlannedStep(_Lenient):
    id: Text
    agent: Text
    task: Text
    needs: list[str] = []

    @field_validator("agent")
    @classmethod
    def _plain_name(cls, agent: str) -> str:
        return agent.lower().removesuffix("_agent")

    @field_validator("needs", mode="before")
    @classmethod
    def _as_list(cls, needs: Any) -> Any:
        return needs if isinstance(needs, list) else [needs] if needs != "" else []


class Plan(_Lenient):
    thoughts: str = ""
    steps: list[PlannedStep] = []
    answer: str = ""


def parse_plan(reply: str, finished: Sequence[PlannedStep] = ()) -> Plan:
    """`finished` are steps of an earlier plan. They can be needed, and are dropped if they are planned again."""
    candidates = [found for found in json_objects(reply) if found.get("steps") or found.get("answer")]
    if not candidates:
        raise PlanError('It must be one whole JSON object that holds "steps".')
    try:
        plan = Plan.model_validate(candidates[-1])
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()]
        raise PlanError(" ".join(faults[:MAX_STEPS])) from None
    done = {(step.id, step.agent, step.task) for step in finished}
    plan.steps = [step for step in plan.steps if (step.id, step.agent, step.task) not in done]
    if faults := _faults(plan, {step.id for step in finished}):
        raise PlanError(" ".join(faults[:MAX_STEPS]))
    return plan


def _faults(plan: Plan, finished: Collection[str]) -> list[str]:
    ids = Counter([*finished, *(step.id for step in plan.steps)])
    faults = [f'The id "{name}" is used twice.' for name, count in ids.items() if count > 1]
    if not plan.steps and not plan.answer:
        faults.append("It holds no step that is still to do.")
    if len(plan.steps) > MAX_STEPS:
        faults.append(f"It has {len(plan.steps)} steps; the most is {MAX_STEPS}.")
    for step in plan.steps:
        if step.agent not in SPECIALISTS:
            faults.append(f'There is no agent "{step.agent}"; choose from {", ".join(SPECIALISTS)}.')
        faults += [f'Step "{step.id}" needs "{need}", which is no step.' for need in step.needs if need not in ids]
    try:
        TopologicalSorter({step.id: step.needs for step in plan.steps}).prepare()
    except CycleError as cycle:
        faults.append(f"These steps need each other in a circle: {' → '.join(cycle.args[1])}.")
    return faults


def plan_schema(finished: Collection[str], *, small: bool) -> dict[str, Any]:
    """Ids are fixed and a step can need only earlier ones, so whatever fits the schema is a valid plan."""
    free = (letter for letter in ascii_lowercase if letter not in finished)
    earlier, steps = list(finished), []
    for name in islice(free, MAX_STEPS_FOR_A_SMALL_MODEL if small else MAX_STEPS):
        needs = {"type": "array", "items": {"enum": earlier}, "maxItems": len(earlier)} if earlier else {"const": []}
        task = {"type": "string", "minLength": 1}
        steps.append(object_schema(id={"const": name}, agent={"enum": SPECIALISTS}, task=task, needs=needs))
        earlier = [*earlier, name]
    lengths = [{"type": "array", "prefixItems": steps[:count]} for count in range(1, len(steps) + 1)]
    with_steps = object_schema(steps={"anyOf": lengths})
    # Allowed to answer by itself, a small model makes up what it should have looked up.
    return with_steps if small else {"anyOf": [with_steps, object_schema(answer={"type": "string"})]}
