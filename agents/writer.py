"""The writer: drafts a text, from other steps' outputs where it has some."""

from langchain_core.messages import AIMessage, AnyMessage

from agents.brief import Bench, Brief, Said, Work, describe
from agents.checks import Check
from agents.citing import check_citations, with_citations
from agents.sources import Labeller
from agents.specialist import consult

# Without it, a small model copies its input and drops the labels.
EXAMPLE = Brief(
    "Find the closing day, then write a notice for our customers.",
    step="Write a notice for our customers.",
    inputs=[Said(by="research", text="The shop is closed on Sundays [1].", citations=[], doubted=False)],
)
EXAMPLE_TEXT = "Dear customers, please remember that we are closed on Sundays [1]."


async def work(brief: Brief, bench: Bench, *, from_attachments: bool = False) -> Work:
    """The pipeline has no researcher, so there the writer is given the best of what was attached."""
    model = await bench.model("writer")
    labeller = Labeller(brief, model.profile)
    ledger = labeller.ledger
    material = await labeller.first_passages(await bench.retriever(attached_only=True)) if from_attachments else ""

    async def judge(reply: str) -> list[Check]:
        # A writer with no sources may be writing a paper with references of its own.
        return [check_citations(reply, brief, ledger)] if ledger.passages else []

    examples: list[AnyMessage] = []
    if model.profile.small and any(said["citations"] for said in brief.inputs):
        examples = [describe(EXAMPLE).message(), AIMessage(EXAMPLE_TEXT)]
    done = await consult("writer", model, brief, describe(brief, ledger, material), examples=examples, judge=judge)
    return with_citations(done, brief, ledger)
