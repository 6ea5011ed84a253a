"""The mathematician."""

import asyncio

from langchain_core.messages import AIMessage, AnyMessage

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check
from agents.checks.computed import computed, sum_program
from agents.running import run_block
from agents.specialist import consult

# A small model follows examples where it ignores instructions.
EXAMPLE = Brief(
    "A box holds 12 pens. I buy 3 boxes and give 5 pens away. How many are left?", step="Count the pens left."
)
EXAMPLE_TEXT = """3 boxes hold 3 * 12 = 36 pens. After giving 5 away, 36 - 5 = 31 are left.

```python
bought = 3 * 12
print(bought - 5)
```

Answer: 31"""


async def work(brief: Brief, bench: Bench) -> Work:
    async def judge(reply: str) -> list[Check]:
        outcome = await run_block(sum_program(reply), brief, bench)
        return [await asyncio.to_thread(computed, f"{brief.request}\n{brief.step}", reply, outcome)]

    model = await bench.model("math")
    examples: list[AnyMessage] = [describe(EXAMPLE).message(), AIMessage(EXAMPLE_TEXT)] if model.profile.small else []
    return await consult("math", model, brief, describe(brief), examples=examples, judge=judge)
