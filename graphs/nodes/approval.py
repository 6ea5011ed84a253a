"""The node that asks the user, in the form of LangChain's human-in-the-loop middleware, which Studio shows."""

from functools import partial
from typing import Annotated, Any, Literal, cast

from langgraph.types import Overwrite, interrupt
from pydantic import AfterValidator, BaseModel, Field, JsonValue, create_model

from agents.language import is_chinese
from agents.loop.approval import FOLDER, PLAN, Pending
from graphs.run.context import RunContext
from graphs.run.report import pending_in
from graphs.state import State, Step, TeamState


class EditedAction(BaseModel):
    name: str
    args: dict[str, JsonValue]


class Decision(BaseModel):
    # `later` leaves a call waiting.
    type: Literal["approve", "edit", "reject", "later"]
    message: str | None = None
    edited_action: EditedAction | None = None


def waits(state: State) -> bool:
    return any(step["pending"] for step in state["steps"])


async def approval(state: State, context: RunContext) -> dict[str, Any]:
    """Interrupts the run with all pending calls, and saves each decision in its step's journal."""
    asked = pending_in(state["steps"])
    calls = [call for _, call in asked]
    request = {
        "action_requests": [
            {"name": call["tool"], "args": call["arguments"], "description": f"{call['reason']}\n\n{call['preview']}"}
            | ({"explanation": call["explanation"]} if "explanation" in call else {})
            for call in calls
        ],
        "review_configs": [{"action_name": call["tool"], "allowed_decisions": _choices(call)} for call in calls],
    }
    # With a schema, a malformed answer is refused before it is stored, and can be given again.
    one_each = Annotated[
        list[Decision], Field(min_length=len(calls), max_length=len(calls)), AfterValidator(partial(_checked, calls))
    ]
    answer: Any = interrupt(request, response_schema=create_model("Decisions", decisions=one_each))
    for (step, call), decision in zip(asked, answer.decisions, strict=True):
        if call["id"] == PLAN:
            return _after_a_plan(decision, step, state)
        if call["id"] == FOLDER and decision.type != "later":
            await context.settle_folder(approved=decision.type == "approve")
        elif decision.type != "later":
            await (await context.journal(step)).put(f"decision-{call['id']}", decision.model_dump(exclude_none=True))
    return {"steps": [{**step, "pending": []} for step in state["steps"] if step["pending"]]}


def _choices(call: Pending) -> list[str]:
    """Only a tool call can be edited. Editing the offered folder would let a client choose the workspace."""
    return ["approve", "reject"] if call["id"] in (PLAN, FOLDER) else ["approve", "edit", "reject"]


def _checked(calls: list[Pending], decisions: list[Decision]) -> list[Decision]:
    """Refuses an edit that changes anything but a tool call's arguments."""
    for call, decision in zip(calls, decisions, strict=True):
        edit, tool = decision.edited_action, call["tool"]
        if (decision.type == "edit") != (edit is not None):
            raise ValueError('An edit needs both "type": "edit" and "edited_action": {"name": …, "args": …}.')
        if edit and "edit" not in _choices(call):
            raise ValueError(f"The {tool} cannot be edited. Approve it, or reject it.")
        if edit and edit.name != tool:
            raise ValueError(f"An edit can change the arguments of {tool}, not the tool. Reject it with a message.")
    return decisions


def _after_a_plan(decision: Decision, first: Step, state: State) -> dict[str, Any]:
    """A rejection with a message amends the plan. The message joins the request, which the specialists see."""
    if decision.type != "reject":
        return {"steps": [{**first, "pending": []}] if decision.type == "approve" else []}
    if amendment := (decision.message or "").strip():
        request = f"{state['request']}\n\n{amendment}"
        return {"steps": [{**first, "pending": []}], "amendment": amendment, "request": request, "round_count": 0}
    chinese = is_chinese(state["request"])
    # What an earlier plan finished is paid for, and is delivered.
    done: list[Step] = [{**step, "pending": [], "review": False} for step in state["steps"] if step["status"] == "done"]
    if done or cast(TeamState, state).get("round_count", 0) > 1:
        dropped = (
            "新计划已取消，任务没有完成。" if chinese else "The new plan was rejected, so the task is not finished."
        )
    else:
        dropped = "计划已取消。" if chinese else "The plan was rejected, and nothing was done."
    return {"steps": Overwrite(done), "answer": dropped}
