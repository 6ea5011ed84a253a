"""Puts the result together from the steps' own words. No model retells them."""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage

from agents.checks import failures
from agents.errors import RunError
from agents.labels import Citation, Ledger, labels_in
from agents.language import is_chinese
from graphs.bench import ThreadBench
from graphs.report import files_of, problems
from graphs.state import State, Step
from graphs.turns import erase_journals

FILES_LISTED = 30


async def deliver(state: State, bench: ThreadBench, shown: Collection[str], answer: str = "") -> dict[str, Any]:
    """The end of a turn: the outputs of the `shown` steps, or the supervisor's own answer, and what code adds."""
    steps, chinese = state["steps"], is_chinese(state["request"])
    errors = list(dict.fromkeys(step["error"] or "" for step in steps if step["status"] == "failed"))
    if not shown and not answer:
        raise RunError(errors[0])
    # A text's own references must not seem to mean another step's sources.
    texts = [step for step in steps if step["id"] in shown and step["agent"] not in ("code", "math")]
    ledger = Ledger(n for s in texts for n in {*labels_in(s["output"])} - {cited["n"] for cited in s["citations"]})
    relabelled = {step["id"]: _relabelled(step, ledger) for step in sorted(steps, key=lambda s: s["id"] not in shown)}
    steps = [relabelled[step["id"]] for step in steps]
    citations = ledger.citations(ledger.passages)
    body = "\n\n".join(step["output"] for step in steps if step["id"] in shown) or answer
    made = _listed(files_of(steps), chinese=chinese)
    result = body + sources(citations, chinese=chinese) + made
    # A chat window shows only the message, so that must tell of failures too.
    told = "\n\n".join([result, *(f"> {problem}" for problem in problems(steps))])
    doubted = any(failures(step["checks"]) for step in steps)
    metadata = {"body_length": len(body), "citations": citations, "doubted": doubted, "files": made}
    if not errors:
        await erase_journals(bench)
    return {
        "result": result,
        "status": "partial" if errors else "done",
        "error": " ".join(errors) or None,
        "steps": steps,
        "citations": citations,
        "files": files_of(steps),
        "messages": [AIMessage(told, response_metadata=metadata)],
    }


def _relabelled(step: Step, ledger: Ledger) -> Step:
    output = ledger.adopt(step["output"], step["citations"])
    return {**step, "output": output, "citations": ledger.citations(ledger.labels_of(step["citations"]))}


def _listed(files: list[str], *, chinese: bool) -> str:
    more = [f"… (+{len(files) - FILES_LISTED})"] if len(files) > FILES_LISTED else []
    lines = [f"- {path}" for path in [*files[:FILES_LISTED], *more]]
    return "\n".join(["", "", "新建或修改的文件：" if chinese else "Files made or changed:", *lines]) if lines else ""


def sources(citations: Sequence[Citation], *, chinese: bool) -> str:
    heading, page = ("来源：", "，第 {} 页") if chinese else ("Sources:", ", page {}")
    lines = [f"- [{c['n']}] {c['source']}{page.format(c['page']) if c['page'] else ''}" for c in citations]
    return "\n".join(["", "", heading, *lines]) if lines else ""
