"""The node that asks the user, in the form of LangChain's human-in-the-loop middleware, which Studio shows."""

from typing import Annotated, Any, Literal

from langgraph.types import interrupt
from pydantic import BaseModel, Field, create_model

from graphs.bench import ThreadBench
from graphs.state import State


class Decision(BaseModel):
    # `later` leaves a call waiting.
    type: Literal["approve", "reject", "later"]
    message: str | None = None


def waits(state: State) -> bool:
    return any(step["pending"] for step in state["steps"])


async def approval(state: State, bench: ThreadBench) -> dict[str, Any]:
    asked = [(step, call) for step in state["steps"] for call in step["pending"]]
    request = {
        "action_requests": [
            {"name": call["tool"], "args": call["arguments"], "description": f"{call['reason']}\n\n{call['preview']}"}
            for _, call in asked
        ],
        "review_configs": [
            {"action_name": call["tool"], "allowed_decisions": ["approve", "reject"]} for _, call in asked
        ],
    }
    # With a schema, a malformed answer is refused before it is stored, and can be given again.
    one_each = Annotated[list[Decision], Field(min_length=len(asked), max_length=len(asked))]
    answer: Any = interrupt(request, response_schema=create_model("Decisions", decisions=one_each))
    for (step, call), decision in zip(asked, answer.decisions, strict=True):
        if decision.type != "later":
            await (await bench.journal(step)).put(f"decision-{call['id']}", decision.model_dump())
    return {"steps": [{**step, "pending": []} for step in state["steps"] if step["pending"]]}
