"""The review table: the same columns from each of many documents. Code gives every document its row."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langgraph.config import get_config, get_stream_writer

from agents.checks import Check, failed, passed, skipped
from agents.checks.support import support
from agents.checks.support.rows import ReviewTable, Row, parse_columns, tally
from agents.errors import AgentError, RunError
from agents.language import is_chinese
from agents.loop.agent import run_role_checks
from agents.loop.journal import gather_all
from agents.models.budget import BudgetError
from agents.models.chat import ChatModel
from agents.prompt import joined
from agents.review_table.extraction import Extractor, unread
from agents.review_table.markdown import as_output
from agents.types import AgentContext, AgentInput, AgentOutput, Incomplete
from knowledge.fingerprints import fingerprint
from knowledge.inventory import Document, Inventory

log = logging.getLogger("teamwright")

# From here on, the cost is stated first.
LARGE_JOB_CALLS = 20
OUTPUT_TOKENS_A_CELL = 60
# For a caller's own model, which has no request limit of ours.
REQUESTS = 16
# So many failed calls in a row are the provider's fault, and no document's.
FAILURES_IN_A_ROW = 8
NOTES_SHOWN = 5


async def work(input: AgentInput, context: AgentContext) -> AgentOutput:
    extractor, inventory = await asyncio.gather(_extractor(input, context), context.inventory())
    columns, chinese = extractor.columns, is_chinese(input.request)
    wanted = {*input.reads}
    readable = [document for document in inventory.documents if document.source in wanted]
    gaps = await asyncio.to_thread(_gaps, readable)
    estimate = await asyncio.to_thread(_state_cost, extractor, readable)
    _announce("table", columns=[*columns], sources=[*input.reads], **estimate)
    rows, failures, was_stopped = await _rows(extractor, input.reads, inventory, gaps)

    table = ReviewTable(columns=[*columns], rows=rows)
    if all(cell["verdict"] == "unread" for row in rows for cell in row["cells"].values()):
        raise RunError(str(failures[-1]) if failures else f"No document could be read. {rows[0]['note']}")
    done = await asyncio.to_thread(as_output, table, chinese=chinese)
    if outside := await asyncio.to_thread(_outside_library, readable, inventory):
        log.warning(outside)
    checks = [
        _coverage(rows, inventory, gaps, outside),
        support(done.claims) | {"detail": tally(table, chinese=chinese)},
    ]
    done = replace(done, checks=[*checks, *await run_role_checks(done.text, input)])
    # A document whose call fails again on a resume, as at a content filter, must not hold up the rest for good.
    if failures and (was_stopped or not input.journal.attempt):
        raise Incomplete(f"{len(failures)} of its {len(rows)} rows are unread. {failures[-1]}", done)
    return done


async def cost_of(input: AgentInput, context: AgentContext) -> dict[str, Any]:
    """What the table would cost, as its `table` event tells it. No model is called."""
    extractor, inventory = await asyncio.gather(_extractor(input, context), context.inventory())
    wanted = {*input.reads}
    return await asyncio.to_thread(_estimate, extractor, [one for one in inventory.documents if one.source in wanted])


async def _extractor(input: AgentInput, context: AgentContext) -> Extractor:
    model = await context.model("research")
    system = joined([input.system_prompt("review_table"), input.guidance])
    name = model.model.model if isinstance(model.model, ChatModel) else model.label
    return Extractor(model, context, context.cell_cache, system, parse_columns(input.columns), name)


async def _rows(
    extractor: Extractor, sources: Sequence[str], inventory: Inventory, gaps: dict[str, str]
) -> tuple[list[Row], list[RunError], bool]:
    """Returns a row for each source, the failures that a resume may get past, and whether they stopped the calls.

    Each worker holds one document at a time, so memory does not grow with their number.
    """
    readable, unreadable = ({one.source: one for one in some} for some in (inventory.documents, inventory.unreadable))
    waiting, rows, failures = iter(sources), dict[str, Row](), list[RunError]()
    stop: RunError | None = None
    in_a_row = 0

    async def worker() -> None:
        nonlocal stop, in_a_row
        for source in waiting:
            if source in readable:
                row, failure = await extractor.row(readable[source], stop)
                row["note"] = " ".join(filter(None, [row["note"], gaps.get(source)]))
            else:
                row, failure = _unread_row(source, unreadable.get(source), [*extractor.columns]), None
            if failure and not isinstance(failure, AgentError):
                failures.append(failure)
                in_a_row += 1
                stop = stop or (failure if isinstance(failure, BudgetError) or in_a_row >= FAILURES_IN_A_ROW else None)
            elif source in readable:
                in_a_row = 0
            rows[source] = row
            _announce("row", row=row, source_id=fingerprint(source), done=len(rows), total=len(sources))

    model = extractor.model.model
    limit = model.endpoint.max_requests if isinstance(model, ChatModel) else REQUESTS
    # A few more, so that a request is ready whenever another ends.
    await gather_all(worker() for _ in range(limit + (limit + 3) // 4 * isinstance(model, ChatModel)))
    return [rows[source] for source in sources], failures, stop is not None


def _unread_row(source: str, document: Document | None, columns: Sequence[str]) -> Row:
    note = f"Not read: {document.left_out.rstrip('.') if document else 'it is no longer among the documents'}."
    name = document.name if document else source
    return Row(source=source, name=name, cells={column: unread(note) for column in columns}, note=note)


def _gaps(documents: Sequence[Document]) -> dict[str, str]:
    """Says what was left out of each document that was not read whole, such as scanned pages."""
    gaps = {document.source: document.left_out for document in documents}
    for library in {document.library for document in documents if not document.attached}:
        sources = [document.source for document in documents if document.library == library]
        gaps |= {entry.source: entry.gap for entry in library.entries(sources)}
    return {source: f"Not read whole: {gap.rstrip('.')}." for source, gap in gaps.items() if gap}


def _outside_library(documents: Sequence[Document], inventory: Inventory) -> str:
    """The library keeps no record of a file that it refused, so the documents' folders are looked at."""
    paths = [Path(one.source) for one in documents if not (one.attached or one.library.server)]
    known = {one.source for one in (*inventory.documents, *inventory.unreadable)}
    kinds = {".pdf", ".doc", ".docx", *(path.suffix.lower() for path in paths)}
    files = (file for folder in {path.parent for path in paths} for file in folder.glob("[!.~]*.*"))
    count = sum(file.suffix.lower() in kinds and str(file) not in known for file in files)
    told = f"Not in the library, and so in no row: {count} of the files in these documents' folders."
    return f"{told} With --docs FOLDER, each gets one." if count else ""


def _estimate(extractor: Extractor, documents: Sequence[Document]) -> dict[str, Any]:
    """Of the calls that are still to be made."""
    sizes = [extractor.estimate(document) for document in documents]
    calls, cells = sum(bool(cells) for cells, _ in sizes), sum(cells for cells, _ in sizes)
    tokens_in, tokens_out = sum(tokens for _, tokens in sizes), cells * OUTPUT_TOKENS_A_CELL
    estimate: dict[str, Any] = {"model_calls": calls, "input_tokens": tokens_in, "output_tokens": tokens_out}
    if price := extractor.model.profile.price:
        estimate |= {"cost": (tokens_in * price.input + tokens_out * price.output) / 1e6, "currency": price.currency}
    return estimate | {"known_cells": len(documents) * len(extractor.columns) - cells}


def _state_cost(extractor: Extractor, documents: Sequence[Document]) -> dict[str, Any]:
    """Returns the estimate, and tells the user if the calls are many or over the budget."""
    estimate, budget = _estimate(extractor, documents), extractor.model.budget
    calls, tokens_in, tokens_out = (estimate[name] for name in ("model_calls", "input_tokens", "output_tokens"))
    if calls >= LARGE_JOB_CALLS:
        cost = f", or {estimate['currency']}{estimate['cost']:.2f}" if "cost" in estimate else ""
        known = estimate["known_cells"]
        log.warning(
            "The table needs %s model calls, with about %s tokens in and %s out%s.%s",
            *(f"{calls:,}", f"{tokens_in:,}", f"{tokens_out:,}", cost),
            f" {known:,} cells are known already." if known else "",
        )
    lacks_calls = budget.max_calls and budget.usage.model_calls + calls > budget.max_calls
    if lacks_calls or (budget.tokens_left is not None and tokens_in + tokens_out > budget.tokens_left):
        limit = f"--max-calls {budget.max_calls}" if lacks_calls else f"--max-tokens {budget.max_tokens}"
        log.warning("%s will leave some of the %d rows unread. Resuming pays only for those.", limit, len(documents))
    return estimate


def _coverage(rows: Sequence[Row], inventory: Inventory, gaps: dict[str, str], outside: str) -> Check:
    is_unread = [any(cell["verdict"] == "unread" for cell in row["cells"].values()) for row in rows]
    lack_text = {source for source in gaps if not inventory.find(source).is_office}
    lacking = [row for row, lacks in zip(rows, is_unread, strict=True) if lacks or row["source"] in lack_text]
    lines = [f"Read {len(rows) - sum(is_unread)} of {len(rows)} documents."]
    if share := inventory.share_of([row["source"] for row in rows])[0]:
        lines.append(f"The table has {share}.")
    noted = [*lacking, *(row for row in rows if row["note"] and row not in lacking)]
    by_note: dict[str, list[str]] = {}
    for row in noted:
        by_note.setdefault(row["note"], []).append(row["name"])
    for note, names in [*by_note.items()][:NOTES_SHOWN]:
        more = f" and {len(names) - NOTES_SHOWN} more" if len(names) > NOTES_SHOWN else ""
        lines.append(f"{', '.join(names[:NOTES_SHOWN])}{more}: {note}")
    return (failed if lacking else skipped if gaps or outside else passed)(
        "coverage", " ".join([*lines, outside]).strip()
    )


def _announce(kind: str, **details: Any) -> None:
    get_stream_writer()({"type": kind, "id": get_config()["metadata"]["step"], **details})
