"""The mathematician."""

from agents.brief import Bench, Brief, Work, describe
from agents.checks import skipped
from agents.specialist import consult

NOT_COMPUTED = skipped("computed", "There is no sandbox, so the answer was not recomputed.")


async def work(brief: Brief, bench: Bench) -> Work:
    model = await bench.model("math")
    return await consult("math", model, describe(brief, model), judge=lambda *_: [NOT_COMPUTED])
