"""The programmer."""

import asyncio

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check
from agents.running import check_ran
from agents.specialist import consult


async def work(brief: Brief, bench: Bench) -> Work:
    async def judge(reply: str) -> list[Check]:
        return await check_ran(reply, brief, bench, must_run=True)

    model, kit = await asyncio.gather(bench.model("code"), bench.kit("code"))
    # With nothing of the user's to work on, a small model does better to write a block than to call tools.
    idle = model.profile.small and not kit.in_users_folder and not any(kit.server_of(tool.name) for tool in kit.tools)
    opening = describe(brief, material="" if idle else kit.whereabouts)
    return await consult("code", model, brief, opening, kit=None if idle else kit, judge=judge)
