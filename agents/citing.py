"""Consulting a specialist whose text may cite passages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from langchain_core.tools import BaseTool

from agents.brief import USER, Brief, Work, describe
from agents.checks import Check, failures
from agents.checks.citations import NAME, Evidence, citations, without_inventions
from agents.labels import Ledger, labels_in
from agents.sources import FINDERS
from agents.specialist import consult


async def consult_citing(
    role: str,
    model: BaseChatModel,
    brief: Brief,
    ledger: Ledger,
    material: str = "",
    *,
    tools: Sequence[BaseTool] = (),
    middleware: Sequence[Any] = (),
    examples: Sequence[AnyMessage] = (),
) -> Work:
    message = describe(brief, model, ledger, material)
    said = [*brief.inputs, *brief.conversation]
    earlier = [ledger.adopt(one["text"], one["citations"]) for one in said if one["by"] != USER and not one["doubted"]]
    evidence = Evidence(ledger.passages)

    def judge(reply: str, tool_results: list[ToolMessage]) -> list[Check]:
        nonlocal evidence
        # What a search found backs only the sentences that cite it.
        returned = [
            str(result.text) for result in tool_results if result.name not in FINDERS and result.status != "error"
        ]
        evidence = Evidence(ledger.passages, [*brief.users_words, *returned], earlier)
        # A writer with no sources may be writing a paper with references of its own.
        return [citations(reply, evidence)] if ledger.passages or tools else []

    done = await consult(role, model, message, tools=tools, middleware=middleware, examples=examples, judge=judge)
    doubted = any(check["name"] == NAME for check in failures(done.checks))
    text = without_inventions(done.text, evidence) if doubted else done.text
    return Work(text, done.checks, ledger.citations(labels_in(text)))
