"""The writer: drafts a text, from other steps' outputs where it has some."""

from dataclasses import replace

from agents.brief import Bench, Brief, Work, describe
from agents.labels import Ledger, labels_in
from agents.specialist import consult


async def work(brief: Brief, bench: Bench) -> Work:
    model, ledger = await bench.model("writer"), Ledger()
    done = await consult("writer", model, describe(brief, model, ledger))
    return replace(done, citations=ledger.citations(labels_in(done.text)))
