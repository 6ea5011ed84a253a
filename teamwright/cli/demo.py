"""`demo`: a real job on a few documents that ship with the package."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from graphs.options import Options
from graphs.plain import complain, leave
from graphs.report import Report
from teamwright.cli.options import Json
from teamwright.cli.run import show, watch

DOCUMENTS = Path(__file__).parent.parent / "demo_documents"
TASK = (
    "Find the hotel limit per night and the deadline for receipts, then write a two-sentence reminder for the team. "
    "Also, what is 37 times 46?"
)


def demo(as_json: Json = False) -> None:
    """Watch the team answer from sample documents write from its answer, and check a sum."""
    from graphs.settings import load_settings

    complain(f"Task: {TASK}\nDocuments: {DOCUMENTS}")
    # A home of its own, so that nothing of the demo stays in the user's.
    with TemporaryDirectory(prefix="teamwright-demo-", ignore_cleanup_errors=True) as home:
        settings = load_settings().model_copy(update={"home": Path(home), "chroma_url": None})
        report = replace(watch("team", TASK, Options(docs=[DOCUMENTS], settings=settings)), thread=None)
    show(report if as_json else _with_every_step(report), as_json=as_json)
    leave(report.exit_code())


def _with_every_step(report: Report) -> Report:
    """A result leaves out the research that a writer used, and here that is half of what there is to see."""
    by_agent = groupby((step for step in report.steps if step["output"]), key=lambda step: step["agent"].title())
    body = "\n\n".join(part for agent, steps in by_agent for part in (f"## {agent}", *(s["output"] for s in steps)))
    if not body or not report.result:
        return report
    return replace(report, body=body, result=body + report.result.removeprefix(report.body))
