"""The corrector and the polisher, which differ only in their prompts."""

import re
from dataclasses import replace

from agents.brief import Bench, Brief, Work
from agents.checks import failures
from agents.models.context import Opening
from agents.prompt import as_data
from agents.specialist import consult

ECHOED_TAGS = re.compile(r"<(data_*)>\s*(.*?)\s*</\1>", re.DOTALL)


async def edit(role: str, brief: Brief, bench: Bench) -> Work:
    """An edit that fails a check is dropped for the text before it."""
    (before,) = brief.inputs
    purpose = f"The text answers this request, and must go on meeting it:\n{brief.request}\n\n" if brief.request else ""
    opening = Opening(f"{purpose}The text:\n{as_data(before['text'])}")
    done = await consult(role, await bench.model(role), brief, opening)
    if failures(done.checks):
        return replace(done, text=before["text"], citations=before["citations"])
    echoed = None if ECHOED_TAGS.fullmatch(before["text"]) else ECHOED_TAGS.fullmatch(done.text)
    return replace(done, text=echoed[2] if echoed else done.text, citations=before["citations"])
