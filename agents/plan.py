"""A plan: its schema, and how a reply is parsed and validated as one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from agents.checks.request.length import Length, declared_length
from agents.checks.support.rows import parse_columns
from agents.checks.text.counting import COUNTERS
from agents.errors import UsageError
from agents.language import language_named
from agents.models.replies import json_objects, object_schema
from agents.roles import ROLES, specialists
from knowledge.inventory import FILES_LISTED, Inventory, UnknownDocumentError

MAX_STEPS = 12
MAX_QUERIES = 4
TEXT: dict[str, Any] = {"type": "string", "minLength": 1}

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[
    list[str], BeforeValidator(lambda names: names if isinstance(names, list) else [names] * (names != ""))
]


def _queries(given: object) -> list[str]:
    texts = (one.strip() for one in (given if isinstance(given, list) else [given]) if isinstance(one, str))
    return [*dict.fromkeys(filter(None, texts))][:MAX_QUERIES]


class PlanError(ValueError):
    """Says what is wrong, in words for the model that must try again."""


class _Lenient(BaseModel):
    """Accepts sloppy JSON that has only one reading, which is not worth another model call."""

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
    needs: Names = []
    files: Names = []
    columns: Names = []
    skills: Names = []
    polish: bool = False
    review: bool = False
    revise: bool = False
    # Each is dropped if it is malformed: the step can be done without it.
    length: Annotated[Length | None, BeforeValidator(declared_length)] = None
    queries: Annotated[list[str], BeforeValidator(_queries)] = []
    language: Annotated[str, BeforeValidator(lambda name: name if isinstance(name, str) else "")] = ""

    @field_validator("agent")
    @classmethod
    def _plain_name(cls, agent: str) -> str:
        return agent.lower().removesuffix("_agent")


def _quotation(given: object) -> str:
    """A model may list the words, or write `true`, which quotes nothing."""
    return " ".join(one for one in (given if isinstance(given, list) else [given]) if isinstance(one, str))


class Fact(_Lenient):
    fact: str = ""
    # The user's words that show that it holds after this job.
    lasts: Annotated[str, BeforeValidator(_quotation)] = ""


def _facts(given: object) -> list[object]:
    return [one if isinstance(one, dict) else {"fact": one} for one in (given if isinstance(given, list) else [given])]


class Plan(_Lenient):
    thoughts: str = ""
    steps: list[PlannedStep] = []
    answer: str = ""
    question: str = ""
    remember: Annotated[list[Fact], BeforeValidator(_facts)] = []
    forget: Names = []


@dataclass(frozen=True)
class Choices:
    """What a plan can name."""

    # With their descriptions.
    specialists: Mapping[str, str] = field(default_factory=lambda: specialists(ROLES))
    skills: Collection[str] = ()
    inventory: Inventory | None = None
    # Steps of an earlier plan for this request. They can be needed, and are dropped if they are planned again.
    finished: Sequence[PlannedStep] = ()
    # Steps of earlier turns, oldest first, as `t3-a`.
    earlier: Sequence[PlannedStep] = ()
    # Ids of this turn's steps, which never refer to an earlier turn's.
    dropped: Collection[str] = ()
    # The supervisor has looked at an output, and may leave the plan as it is.
    may_keep: bool = False
    # There is an earlier result or a document.
    may_revise: bool = False

    @property
    def agents(self) -> list[str]:
        return [*self.specialists]


def parse_plan(reply: str, choices: Choices) -> Plan:
    """Returns a valid plan, in which `files` are document sources and `language` is a BCP 47 tag, or raises."""
    objects = list(json_objects(reply))
    candidates = [found for found in objects if any(map(found.get, ("steps", "answer", "question")))]
    if not candidates and choices.may_keep and any(found == {} or "steps" in found for found in objects):
        return Plan()
    if not candidates:
        raise PlanError('It must be one whole JSON object that holds "steps" or "answer".')
    try:
        plan = Plan.model_validate(candidates[-1])
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()]
        raise PlanError(" ".join(faults[:MAX_STEPS])) from None
    done = {(step.id, step.agent, step.task) for step in choices.finished}
    plan.steps = [step for step in plan.steps if (step.id, step.agent, step.task) not in done]
    faults = [fault for step in plan.steps for fault in _resolve(step, plan, choices)]
    if faults := faults + _faults(plan, choices):
        raise PlanError(" ".join(faults[:MAX_STEPS]))
    return plan


def _resolve(step: PlannedStep, plan: Plan, choices: Choices) -> list[str]:
    """Replaces short names with full ones, and returns a fault for each unknown name."""
    own = {other.id for other in (*plan.steps, *choices.finished) if other is not step}
    earlier = {
        name: old.id for old in choices.earlier for name in {old.id.partition("-")[2], old.id} - {*choices.dropped}
    }
    step.needs = [need if need in own else earlier.get(need, need) for need in step.needs]
    step.language = found.tag if step.language and (found := language_named(step.language)) else ""
    known = {step.id, *own, *earlier.values()}
    faults = [f'Step "{step.id}" needs "{need}", which is no step.' for need in step.needs if need not in known]
    if step.agent not in choices.agents:
        faults.append(f'There is no agent "{step.agent}"; choose from {", ".join(choices.agents)}.')
    faults += [f'There is no skill "{name}".' for name in step.skills if name not in choices.skills]
    try:
        # With no documents, it can only mean files of the workspace, which the step finds with its tools.
        inventory = choices.inventory
        if step.columns:
            step.files = table_sources(step.columns, step.files, inventory)
            faults += ['Only research takes "columns".'] * (step.agent != "research")
        else:
            step.files = (
                [one.source for one in inventory.select(step.files)] if inventory and inventory.documents else []
            )
    except (UnknownDocumentError, UsageError) as error:
        faults.append(str(error))
    # A text that this plan has yet to write needs no revision, and polishing would change what must stay.
    writers = {other.id for other in (*plan.steps, *choices.finished) if other.agent == "writer"}
    step.revise = step.revise and step.agent == "writer" and writers.isdisjoint(step.needs)
    step.polish = step.polish and not step.revise
    if step.revise and len(step.files) > 1:
        faults.append(f'Step "{step.id}" revises one text, so "files" can name only that. Give each file a step.')
    return faults


def table_sources(columns: Sequence[str], files: Sequence[str], inventory: Inventory | None) -> list[str]:
    """Validates a review table's step, and returns its documents. By default: the attached ones, or the library's."""
    parse_columns(columns)
    if not (inventory and inventory.documents):
        raise UsageError("A table needs documents. Attach some with --docs, or add them with `teamwright kb add`.")
    return [document.source for document in inventory.select(files or ["*"], with_unreadable=True)]


def _faults(plan: Plan, choices: Choices) -> list[str]:
    ids = Counter(step.id for step in (*choices.finished, *choices.earlier, *plan.steps))
    faults = [f'The id "{name}" is used twice.' for name, count in ids.items() if count > 1]
    revised = Counter((*step.files,) for step in plan.steps if step.revise)
    if max(revised.values(), default=0) > 1:
        faults.append("Two steps revise the same text. Put all of its changes in one step.")
    if not (plan.steps or plan.answer or plan.question or choices.may_keep):
        faults.append("It holds no step that is still to do.")
    if len(plan.steps) > MAX_STEPS:
        faults.append(f"It has {len(plan.steps)} steps; the most is {MAX_STEPS}.")
    try:
        TopologicalSorter({step.id: step.needs for step in plan.steps}).prepare()
    except CycleError as cycle:
        faults.append(f"These steps need each other in a circle: {' → '.join(cycle.args[1])}.")
    return faults


def plan_schema(choices: Choices) -> dict[str, Any]:
    """Returns the JSON schema of the supervisor's reply: steps, an answer or a question."""
    flag, ends = {"type": "boolean"}, {end: {"type": "integer"} for end in ("min", "max")}
    optional = {"skills": _some_of(list(choices.skills)), "polish": flag, "review": flag, "language": TEXT}
    optional["length"] = object_schema(ends, unit={"enum": list(COUNTERS)})
    optional |= {"revise": flag} if choices.may_revise else {}
    if choices.inventory and choices.inventory.documents:
        optional["queries"] = {"type": "array", "items": TEXT, "maxItems": MAX_QUERIES}
    if choices.inventory and len(choices.inventory.documents) > 1:
        optional |= {name: {"type": "array", "items": TEXT} for name in ("files", "columns")}
    items = {"remember": object_schema({}, fact=TEXT, lasts=TEXT), "forget": TEXT}
    memory = {name: {"type": "array", "items": item} for name, item in items.items()}
    forms = {"steps": steps_schema(choices, MAX_STEPS, TEXT, optional), "answer": TEXT, "question": TEXT}
    return {"anyOf": [object_schema(memory, **{key: form}) for key, form in forms.items()]}


def steps_schema(choices: Choices, most: int, task: dict[str, Any], optional: dict[str, Any]) -> dict[str, Any]:
    """Returns the schema of the steps. Ids are fixed and a step can need only earlier ones, so any match is valid."""
    earlier = [step.id for step in (*choices.finished, *choices.earlier)]
    free, steps = [letter for letter in ascii_lowercase if letter not in earlier], []
    if names := [document.name for document in choices.inventory.documents] if choices.inventory else []:
        files = _some_of(names) if len(names) <= FILES_LISTED else {"type": "array", "items": TEXT}
        optional = {"files": files, **optional}
    for name in free[:most]:
        steps.append(
            object_schema(
                optional, id={"const": name}, agent={"enum": choices.agents}, task=task, needs=_some_of(earlier)
            )
        )
        earlier = [*earlier, name]
    lengths = [{"type": "array", "prefixItems": steps[:count]} for count in range(1, len(steps) + 1)]
    return {"anyOf": [*lengths, *[{"const": []}] * choices.may_keep]}


def _some_of(names: list[str]) -> dict[str, Any]:
    return {"type": "array", "items": {"enum": names}, "maxItems": len(names)} if names else {"const": []}
