"""The programmer."""

from agents.brief import Bench, Brief, Work, describe
from agents.checks import skipped
from agents.specialist import consult

NOT_RUN = skipped("ran", "There is no sandbox, so the code was not run.")


async def work(brief: Brief, bench: Bench) -> Work:
    model = await bench.model("code")
    return await consult("code", model, describe(brief, model), judge=lambda *_: [NOT_RUN])
