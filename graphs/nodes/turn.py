"""Begins a turn: takes the request, sets an unfinished turn aside, and summarises old messages."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage
from langgraph.types import Overwrite

from agents.checks import failures
from agents.errors import RunError, UsageError
from agents.evidence.labels import CitationMap
from agents.language import is_chinese
from agents.loop.journal import erase
from agents.models.context import SHARE_FOR_INPUT, conversation_room
from agents.prompt import clip, tokens_in
from agents.roles import EDITORS
from agents.summarizer import summarise
from graphs.nodes.history import review
from graphs.run.context import RunContext
from graphs.run.options import checked_task
from graphs.state import State, Step, said_in, without_old_versions
from graphs.storage.threads import changes_of, journals_of
from graphs.storage.transcript import archive
from knowledge.errors import KnowledgeError

log = logging.getLogger("teamwright")

CLEARED: dict[str, Any] = {"result": "", "status": "running", "error": None, "diff": "", "answer": ""}
CLEARED |= {"output": None, "table": None}
EARLIER_STEPS = 8
EARLIER_CHARACTERS = 40_000
MOST_MESSAGES = 60
SUMMARY_TOKENS = 1500
UNDONE_TOKENS = 300


async def new_turn(state: State, context: RunContext, roles: Iterable[str], default: str = "") -> dict[str, Any]:
    """Takes the request from `task`, or else from the last message. The first of `roles` leads the turn.

    With no roles, no model is needed or called.
    """
    roles = list(roles)
    lead = roles[0] if roles else ""
    messages, message = _split_request(state, default)
    turn, is_answer = state.get("turns", 0) + 1, state.get("status") == "waiting" and lead == "supervisor"
    context.take_budget(turn, str(message.text), is_answer=is_answer)
    messages, message, converted, notices = await _with_attachments(messages, message, state, context)
    request = checked_task(str(message.text))
    await context.begin_turn(turn, request, is_answer=is_answer)
    if is_answer:
        request = f"{state['request']}\n\n{request}"  # the job is still the one asked for
    if lead in ("supervisor", "assistant"):
        await context.tools.servers()
    await context.prepare(roles)
    noted = await _set_aside(state, context) if _is_unfinished(state) else []
    messages = [next((new for new in noted if new.id == old.id), old) for old in messages]
    if messages and (undone := await _undone(turn, context)):
        metadata = messages[-1].response_metadata | {"undone": undone}
        messages[-1] = messages[-1].model_copy(update={"response_metadata": metadata})
        noted.append(messages[-1])
    reviewed = await review(state, _earlier(state), context)
    history = await shortened({**state, "outdated": reviewed["outdated"]}, messages, context, lead) if lead else {}
    kept = [one for one in noted if not any(one.id == gone.id for gone in history.get("messages", []))]
    fresh: dict[str, Any] = {
        "request": request,
        "request_id": message.id,
        "turns": turn,
        "memories": await _recalled(request, context) if lead else [],
        **reviewed,
        "steps": Overwrite([]),
        "asks": False,
        "instructions": _instructions(state),
        "notices": notices,
        "usage": Overwrite(context.new_usage()),
    }
    fresh |= {key: [] for key in ("citations", "claims", "files")} | {"amendment": ""}
    return CLEARED | fresh | history | {"messages": [*converted, *kept, *history.get("messages", []), message]}


async def reopened(state: State, context: RunContext) -> dict[str, Any]:
    """Unfinished steps wait again, and the result that told of them is taken back."""
    if not _is_unfinished(state):
        raise UsageError("The thread has nothing to resume. Give it a new task.")
    await context.reopen_turn(state["turns"])
    steps: list[Step] = [
        {
            **step,
            "status": "waiting",
            "error": None,
            "pending": [],
            "attempt": step["attempt"] + (step["status"] == "failed"),
        }
        for step in state["steps"]
        if step["status"] != "done"
    ]
    told = [message for message in state["messages"][-1:] if isinstance(message, AIMessage)]
    notices = [one for one in state["notices"] if not any(one in step["notices"] for step in state["steps"])]
    taken_back = [RemoveMessage(str(message.id)) for message in told]
    kept = {"request": state["request"], "answer": "" if steps else state["answer"]}
    return CLEARED | kept | {"steps": steps, "claims": [], "messages": taken_back, "notices": notices}


async def erase_journals(context: RunContext) -> None:
    await asyncio.to_thread(erase, context.store or context.spare_store, journals_of(context.key))


def has_request(state: State) -> bool:
    """Whether the turn that is about to begin was given a task, or a new message."""
    return bool(state.get("task")) or len(_split_request(state, "-")[0]) < len(state.get("messages", []))


def _split_request(state: State, default: str) -> tuple[list[AnyMessage], HumanMessage]:
    """The conversation so far, and the new request."""
    messages = state.get("messages", [])
    last = next((message for message in reversed(messages) if message.type != "system"), None)
    # A turn that failed leaves its message last, and that is no new request.
    if isinstance(last, HumanMessage) and last.id != state.get("request_id") and not state.get("task"):
        return [*takewhile(lambda message: message is not last, messages)], last
    return messages, HumanMessage(checked_task(state.get("task") or default), id=uuid4().hex)


async def _with_attachments(
    messages: list[AnyMessage], request: HumanMessage, state: State, context: RunContext
) -> tuple[list[AnyMessage], HumanMessage, list[AnyMessage], list[str]]:
    """Saves the new messages' files. Returns both arguments as text, the earlier messages that changed, and notices."""
    changed: dict[str | None, AnyMessage] = {}
    notices: list[str] = []
    for message in reversed(_new_among(messages, state)):
        if isinstance(message, HumanMessage) and not isinstance(message.content, str):
            try:
                changed[message.id] = await context.attach(message, notices)
            except UsageError as error:  # a request that was refused stays in the state, and must not block the next
                changed[message.id] = message.model_copy(update={"content": str(message.text)})
                notices.append(str(error))
    if not isinstance(request.content, str):
        request = await context.attach(request, notices)
    for notice in notices:
        log.warning(notice)
    return [changed.get(one.id, one) for one in messages], request, [*changed.values()], notices


def _new_among(messages: Sequence[AnyMessage], state: State) -> list[AnyMessage]:
    """Those after the last turn's request, latest first."""
    return [*takewhile(lambda message: message.id != state.get("request_id"), reversed(messages))]


def _instructions(state: State) -> str:
    """The system messages that came with this request, or else those of an earlier turn."""
    given = [str(message.text) for message in _new_among(state.get("messages", []), state) if message.type == "system"]
    return "\n\n".join(dict.fromkeys(reversed(given))) if given else state.get("instructions", "")


def _is_unfinished(state: State) -> bool:
    return state.get("status") in ("running", "partial")


async def _undone(turn: int, context: RunContext) -> str:
    """What an undo did since the last turn. The conversation would still say that the edits are there."""
    folder = changes_of(context.settings.home, context.key)
    try:
        if not await asyncio.to_thread(folder.exists):
            return ""
        from tools.workspace.changes import undone_before

        lines = await asyncio.to_thread(undone_before, folder, turn)
    except OSError:  # a turn that edits nothing needs no record, and one that does will say what is wrong
        return ""
    return clip("\n".join(lines), UNDONE_TOKENS)


async def _recalled(request: str, context: RunContext) -> list[str]:
    try:
        return await asyncio.to_thread(memory.recall, request) if (memory := context.memory) else []
    except (RunError, KnowledgeError) as error:
        log.warning("What is remembered of you is not used in this turn. %s", error)
        return []


def _earlier(state: State) -> list[Step]:
    """The latest finished steps, under ids that a new plan will not use."""
    done = [
        step
        for step in state.get("steps", [])
        if step["status"] == "done" and step["task"] and step["agent"] not in EDITORS
    ]
    by_id = {step["id"]: step for step in state.get("steps", []) if step["status"] == "done"}
    done = [_as_delivered(step, by_id.get(f"{step['id']}.polisher", step)) for step in done]
    if state.get("status") == "running":  # it is being set aside, and no result has told of its checks
        done = [{**step, "doubted": True} for step in done]
    renamed: list[Step] = [
        {**step, "id": f"t{state.get('turns', 0)}-{step['id']}", "needs": [], "review": False} for step in done
    ]
    for step in renamed:
        step.pop("revises", None)  # the messages have every version
    kept = [*state.get("earlier", []), *renamed][-EARLIER_STEPS:]
    while len(kept) > len(renamed) and sum(len(step["output"]) for step in kept) > EARLIER_CHARACTERS:
        kept.pop(0)
    return kept


def _as_delivered(step: Step, edited: Step) -> Step:
    return {**step, "output": edited["output"], "citations": edited["citations"], "claims": edited.get("claims", [])}


async def _set_aside(state: State, context: RunContext) -> list[AnyMessage]:
    """Tells the user, and notes on the old request what came of it, so that the next agents know too."""
    unfinished, finished, effects = [], [], []
    for step in state["steps"]:
        journal = await context.journal(step)
        step = step if step["status"] == "done" else journal.entries.get("finished", step)
        if step["status"] != "done":
            unfinished.append(step["agent"] if step["id"] == step["agent"] else f"{step['id']} ({step['agent']})")
            effects += journal.effects
        elif state["status"] == "running":  # so no result has delivered it
            finished.append(step)
    await erase_journals(context)
    outputs, record = _record_of(finished)
    note = (
        f"Steps not finished: {', '.join(unfinished)}." if unfinished else "No step had begun." if not outputs else ""
    )
    note += f" Calls already made: {clip('; '.join(effects), 600)}." if effects else ""
    log.warning('Set aside the unfinished task "%s". %s', " ".join(state["request"].split())[:80], note)
    told = "\n\n".join([*outputs, f"(This task was set aside. {note})"])
    requests = [message for message in state["messages"] if message.id == state["request_id"]]
    parts = {"body_length": len(told), "document_length": len(told), "checks": record.pop("checks")}
    record |= {"parts": parts, "chinese": is_chinese(state["request"])}
    metadata = {"set_aside": told, "set_aside_record": record if outputs else {}}
    return [message.model_copy(update={"response_metadata": metadata}) for message in requests]


def _record_of(steps: Sequence[Step]) -> tuple[list[str], dict[str, Any]]:
    """The outputs under one set of labels, and their sources, claims and failed checks for the thread's record."""
    citation_map, outputs, claims, checks = CitationMap(), [], [], []
    for step in steps:
        cited = step["citations"]
        outputs.append(citation_map.adopt(step["output"], cited))
        for claim in step.get("claims", []):
            labels = citation_map.labels_of(one for one in cited if one["n"] in claim["labels"])
            claims.append({**claim, "text": citation_map.adopt(claim["text"], cited), "labels": labels})
        for check in failures(step["checks"]):
            checks.append({**check, "detail": citation_map.adopt(check["detail"], cited), "agent": step["agent"]})
    return outputs, {"citations": citation_map.citations(citation_map.passages), "claims": claims, "checks": checks}


async def shortened(state: State, messages: Sequence[AnyMessage], context: RunContext, role: str) -> dict[str, Any]:
    """The update for `messages`, the conversation before the new request, once `role` cannot be shown all of it."""
    skipped, summary = state.get("summarised", 0), state.get("summary", "")
    live = without_old_versions(messages[skipped:])
    if not context.has_checkpointer or len(live) <= 2:
        return {}
    room = conversation_room(int(SHARE_FOR_INPUT * (await context.model(role)).profile.context_tokens))
    sizes = [sum(tokens_in(said["text"]) for said in said_in([message])) for message in live]
    if sum(sizes) + tokens_in(summary) <= room and len(live) <= MOST_MESSAGES:
        return {}
    old = live[: _first_kept(live, sizes, room)]
    if not old:
        return {}
    try:
        summary = await summarise(
            summary,
            said_in(old, state.get("outdated", {})),
            context,
            min(SUMMARY_TOKENS, room // 4),
            context.role("summarizer"),
        )
    except RunError as error:
        log.warning("Old turns could not be summarised, so only the recent ones are used. %s", error)
        return {}
    if not (store := context.store):  # there is nowhere else to keep them
        return {"summary": summary, "summarised": skipped + len(old)}
    moved, before = messages[: skipped + len(old)], state.get("archived", 0)
    await asyncio.to_thread(archive, store, context.key, before, messages, len(moved))
    gone = [RemoveMessage(str(message.id)) for message in moved]
    return {"summary": summary, "summarised": 0, "archived": before + len(moved), "messages": gone}


def _first_kept(messages: Sequence[AnyMessage], sizes: list[int], room: int) -> int:
    """Whole turns stay, the last one always. Keeping only half the room makes the next summary a while away."""
    to_end = list(accumulate(reversed(sizes)))[::-1]
    turns = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)] or [0]
    fitting = (at for at in turns if to_end[at] <= room // 2 and len(messages) - at <= MOST_MESSAGES // 2)
    return next(fitting, turns[-1])
