"""The assistant: one agent with every tool."""

import asyncio
from dataclasses import replace

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check
from agents.citing import check_citations, with_citations
from agents.labels import labels_in
from agents.running import check_ran
from agents.sources import Labeller
from agents.specialist import consult


async def work(brief: Brief, bench: Bench) -> Work:
    model, kit, retriever = await asyncio.gather(bench.model("assistant"), bench.kit("assistant"), bench.retriever())
    labeller = Labeller(brief, model.profile, cites=True)
    ledger = labeller.ledger
    if await asyncio.to_thread(retriever.sources):
        kit = replace(kit, tools=[*kit.tools, labeller.search_tool(retriever)])

    async def judge(reply: str) -> list[Check]:
        # A reply that cites nothing may well name an address of its own making, such as its dev server's.
        cited = [check_citations(reply, brief, ledger)] if ledger.passages and labels_in(reply) else []
        return [*cited, *await check_ran(reply, brief, bench, must_run=False)]

    opening = describe(brief, ledger, kit.whereabouts)
    done = await consult("assistant", model, brief, opening, kit=kit, labeller=labeller, judge=judge)
    return with_citations(done, brief, ledger)
