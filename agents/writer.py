"""The writer: drafts a text, from other steps' outputs where it has some."""

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from agents.brief import Bench, Brief, Said, Work, describe
from agents.citing import consult_citing
from agents.models.client import profile_of
from agents.sources import first_passages, ledger_for, passage_count, show

# Without it, a small model copies its input and drops the labels.
EXAMPLE = Brief(
    "Find the closing day, then write a notice for our customers.",
    step="Write a notice for our customers.",
    inputs=[Said(by="research", text="The shop is closed on Sundays [1].", citations=[], doubted=False)],
)
EXAMPLE_TEXT = "Dear customers, please remember that we are closed on Sundays [1]."


async def work(brief: Brief, bench: Bench, *, from_attachments: bool = False) -> Work:
    """The pipeline has no researcher, so there the writer is given the best of what was attached."""
    model, ledger, material = await bench.model("writer"), ledger_for(brief), ""
    if from_attachments:
        retriever = await bench.retriever(attached_only=True)
        material = show(await first_passages(retriever, brief, passage_count(model)), ledger)
    examples: list[AnyMessage] = []
    if profile_of(model).small and any(said["citations"] for said in brief.inputs):
        examples = [HumanMessage(describe(EXAMPLE, model)), AIMessage(EXAMPLE_TEXT)]
    return await consult_citing("writer", model, brief, ledger, material, examples=examples)
