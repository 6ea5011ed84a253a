"""What the graphs keep for a thread. Plain values only, so that stored threads do not depend on our classes."""

from typing import Annotated, Any, Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from agents.brief import TEAM, USER, Said
from agents.checks import Check
from agents.labels import Citation
from graphs.task import checked_task

RECENT_MESSAGES = 40


class Step(TypedDict):
    id: str
    agent: str
    task: str
    needs: list[str]
    status: Literal["waiting", "done", "failed", "blocked"]
    output: str
    checks: list[Check]
    citations: list[Citation]
    error: str | None
    # Whether another plan might get round the failure.
    avoidable: bool


def new_step(id: str, agent: str, task: str = "", needs: list[str] | None = None) -> Step:
    return Step(
        id=id,
        agent=agent,
        task=task,
        needs=list(dict.fromkeys(needs or [])),
        status="waiting",
        output="",
        checks=[],
        citations=[],
        error=None,
        avoidable=False,
    )


def update_steps(steps: list[Step], changed: list[Step]) -> list[Step]:
    """Keeps the plan's order, in whatever order steps finish."""
    return list({step["id"]: step for step in [*steps, *changed]}.values())


class Input(TypedDict, total=False):
    # Gone after the first step, so that one turn's task is never taken for the next one's.
    task: Annotated[str, EphemeralValue]
    messages: Annotated[list[AnyMessage], add_messages]


class Output(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    result: str
    status: Literal["running", "done", "partial"]
    error: str | None
    steps: Annotated[list[Step], update_steps]
    citations: list[Citation]


class State(Input, Output, total=False):
    request: str
    request_id: str


def new_turn(state: State, default: str = "") -> dict[str, Any]:
    """Takes the request from `task`, or else from the last message, and clears the turn before."""
    last = state["messages"][-1] if state.get("messages") else None
    # A turn that failed leaves its message last, and that is no new request.
    if not state.get("task") and isinstance(last, HumanMessage) and last.id != state.get("request_id"):
        message = last
    else:
        message = HumanMessage(checked_task(state.get("task") or default), id=uuid4().hex)
    cleared = {"steps": Overwrite([]), "result": "", "status": "running", "error": None, "citations": []}
    return {"request": checked_task(str(message.text)), "request_id": message.id, "messages": [message], **cleared}


def conversation(state: State) -> list[Said]:
    """The recent messages before this turn's request, without what code added under each result."""
    return [
        Said(
            by=TEAM if isinstance(message, AIMessage) else USER,
            text=message.text[: message.response_metadata.get("body_length")],
            citations=message.response_metadata.get("citations", []),
            doubted=message.response_metadata.get("doubted", False),
        )
        for message in state["messages"][-RECENT_MESSAGES - 1 : -1]
        if message.type != "tool" and message.text
    ]
