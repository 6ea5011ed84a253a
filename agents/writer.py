"""The writer: drafts a text, from other steps' outputs where it has some."""

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from agents.brief import Bench, Brief, Said, Work, describe
from agents.citing import consult_citing
from agents.labels import Ledger
from agents.models.client import profile_of

# Without it, a small model copies its input and drops the labels.
EXAMPLE = Brief(
    "Find the closing day, then write a notice for our customers.",
    step="Write a notice for our customers.",
    inputs=[Said(by="research", text="The shop is closed on Sundays [1].", citations=[])],
)
EXAMPLE_TEXT = "Dear customers, please remember that we are closed on Sundays [1]."


async def work(brief: Brief, bench: Bench) -> Work:
    model = await bench.model("writer")
    examples: list[AnyMessage] = []
    if profile_of(model).small and any(said["citations"] for said in brief.inputs):
        examples = [HumanMessage(describe(EXAMPLE, model)), AIMessage(EXAMPLE_TEXT)]
    return await consult_citing("writer", model, brief, Ledger(), examples=examples)
