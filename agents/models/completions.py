"""OpenAI's Chat Completions, as most providers speak it: writes the request, and reads the stream."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any
from uuid import uuid4

import openai
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCallChunk, ToolMessage, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk

from agents.models.length import LABELS, Length, text_in
from agents.models.profiles import Profile
from agents.models.replies import ATTACHED, FINISHED, other_blocks

ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
# The fields that we read and write ourselves. Any other goes back as it came.
MESSAGE_FIELDS = {"role", "content", "tool_calls", "function_call", "reasoning_content", "refusal", "index"}
CALL_FIELDS = {"index", "id", "type", "function"}
TEXT_FIELDS = {"content", "reasoning_content"}
EMPTY: tuple[Any, ...] = (None, "", [], {})
END = object()
# Setting the time-out anew for every token would be slow.
TIMER_STEP_SECONDS = 0.01

Delta = dict[str, Any]
Take = Callable[[Delta], None]


def request(model: str, messages: Sequence[BaseMessage], profile: Profile, schema: Any, **options: Any) -> Any:
    body = {"model": model, "messages": [_to_wire(one, model, profile) for one in messages], "stream": True, **options}
    if profile.streams_usage:
        body["stream_options"] = {"include_usage": True}
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return body | profile.fields(with_tools=bool(body.get("tools")))


def attached_names(body: dict[str, Any]) -> set[str]:
    """The names of the provider's own fields that a request sends back."""
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    calls = [call for reply in replies for call in reply.get("tool_calls", ())]
    return {name for part in (*replies, *calls) for name in part} - MESSAGE_FIELDS - CALL_FIELDS


def _to_wire(message: BaseMessage, model: str, profile: Profile) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": ROLES[message.type], "content": str(message.text)}
    if message.type == "human" and other_blocks(message):  # pictures
        sent["content"] = message.content
    if isinstance(message, ToolMessage):
        sent["tool_call_id"] = message.tool_call_id
    if not isinstance(message, AIMessage):
        return sent
    attached = message.additional_kwargs.get(ATTACHED, {})
    # A signature means nothing to another model, such as the fallback.
    is_own = attached.get("model") == model
    for at, call in enumerate(message.tool_calls):
        function = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
        extras = attached["calls"].get(call["id"], {}) if is_own else {} if at else profile.foreign_call
        wire = {"type": "function", "id": call["id"], "function": function}
        sent.setdefault("tool_calls", []).append({**wire, **extras} if profile.returns_attached else wire)
    # Thinking models refuse a history without their reasoning.
    reasoning = message.additional_kwargs.get("reasoning_content") or profile.blank_reasoning
    if reasoning is not None and profile.returns_reasoning:
        sent["reasoning_content"] = reasoning
    return sent | attached["message"] if is_own and profile.returns_attached else sent


async def stream(api: openai.AsyncOpenAI, body: dict[str, Any], length: Length) -> AsyncGenerator[AIMessageChunk, None]:
    """Streams one chat completion. Only the last chunk has the finish reason, the usage and the attached fields.

    Text that arrives together is passed on as one chunk, since each chunk costs far more than reading it does.
    """
    reply = _Reply()
    async with aclosing(_in_batches(partial(_read, api, body, length, reply))) as batches:
        async for deltas in batches:
            for delta in _with_text_joined(deltas):
                yield reply.add(delta)
    if not reply.finish:
        raise ConnectionError("its reply broke off, or is not a chat completion")
    yield reply.last_chunk(body["model"])


async def _read(api: openai.AsyncOpenAI, body: dict[str, Any], length: Length, reply: "_Reply", take: Take) -> None:
    """Gives `take` each delta that holds something, and notes the finish reason and the usage on `reply`.

    Only visible text ends a silence: keep-alive comments, empty chunks and spaces would restart the connection's own
    time-out. Events are read as plain JSON, since the SDK's typed objects would double the cost of a token.
    """
    patience, now = length.profile.timeout, asyncio.get_running_loop().time
    async with asyncio.timeout(patience):
        events = await api.post(
            "/chat/completions",
            body=body,
            options={"security": {"bearer_auth": True}},
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
    heard = now()
    try:
        async with events, asyncio.timeout(patience) as silence:
            while (chunk := await anext(events, END)) is not END:
                if not isinstance(chunk, dict):
                    continue
                choice = (chunk.get("choices") or [{}])[0]
                # Kimi puts it inside the choice, and Gemini repeats the running total.
                reply.usage = chunk.get("usage") or choice.get("usage") or reply.usage
                delta = choice.get("delta") or {}
                reply.end("refusal" if delta.get("refusal") else choice.get("finish_reason"))
                if not ((text := text_in(delta)) or delta.get("tool_calls")):
                    continue
                if text.strip() and now() - heard > TIMER_STEP_SECONDS and not silence.expired():
                    silence.reschedule((heard := now()) + patience)
                length.add(delta)
                at_limit = length.is_at_limit()
                take(delta)
                if at_limit and not choice.get("finish_reason"):
                    reply.finish, reply.usage = "length", None
                    break
    except (TimeoutError, openai.APITimeoutError):
        if not reply.finish:  # or else the reply is whole, and the server only fails to hang up
            raise


async def _in_batches(read: Callable[[Take], Coroutine[Any, Any, None]]) -> AsyncGenerator[list[Delta], None]:
    """Yields all that has arrived since the last batch. It never waits for more, and a failure comes in its turn."""
    arrived, has_news = list[Delta](), asyncio.Event()

    def take(delta: Delta) -> None:
        arrived.append(delta)
        has_news.set()

    reading = asyncio.create_task(read(take))
    reading.add_done_callback(lambda _: has_news.set())
    try:
        while arrived or not reading.done():
            await has_news.wait()
            has_news.clear()
            batch, arrived[:] = arrived[:], []
            yield batch
        reading.result()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)  # the connection is closed before its slot is free


def _with_text_joined(deltas: list[Delta]) -> Iterator[Delta]:
    def only_field(delta: Delta) -> str:
        name, *others = [name for name, value in delta.items() if value not in EMPTY and name != "role"] or [""]
        return name if name in TEXT_FIELDS and not others and isinstance(delta[name], str) else ""

    for name, group in groupby(deltas, only_field):
        if name:
            yield {name: "".join(delta[name] for delta in group)}
        else:
            yield from group


@dataclass
class _Call:
    given_id: str | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    attached: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class _Reply:
    """What LangChain cannot join from chunks: it would double repeated strings, and drop unknown fields."""

    finish: str | None = None
    usage: dict[str, Any] | None = None
    attached: list[dict[str, Any]] = field(default_factory=list)
    calls: list[_Call] = field(default_factory=list)
    # From the server's index to a position in `calls`.
    positions: dict[Any, int] = field(default_factory=dict)

    def end(self, reason: Any) -> None:
        """A later chunk may repeat the reason, but cannot make a bad ending good."""
        if reason and reason != "null" and (not self.finish or FINISHED.fullmatch(self.finish)):
            self.finish = str(reason).lower()

    def add(self, delta: Delta) -> AIMessageChunk:
        self.attached += _others(delta, MESSAGE_FIELDS)
        calls = [self._add_call(call) for call in delta.get("tool_calls") or ()]
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        extras = {"reasoning_content": reasoning} if reasoning else {}
        return AIMessageChunk(content=delta.get("content") or "", tool_call_chunks=calls, additional_kwargs=extras)

    def _add_call(self, part: dict[str, Any]) -> ToolCallChunk:
        function, index, given_id = part.get("function") or {}, part.get("index"), part.get("id")
        name, at = function.get("name") or "", self.positions.get(index)
        # Some servers give no index, or the same to every call.
        is_new = at is None or bool(name and (index is None or given_id not in (None, "", self.calls[at].given_id)))
        if is_new:
            is_usable = given_id and all(call.id != given_id for call in self.calls)
            self.calls.append(_Call(given_id, str(given_id) if is_usable else f"call_{uuid4().hex}"))
            self.positions[index] = len(self.calls) - 1
        call = self.calls[self.positions[index]]
        name = "" if name == call.name else name
        call.name += name
        call.arguments.append(function.get("arguments") or "")
        call.attached += _others(part, CALL_FIELDS)
        return tool_call_chunk(
            name=name or None, args=call.arguments[-1], id=call.id if is_new else None, index=self.positions[index]
        )

    def last_chunk(self, model: str) -> AIMessageChunk:
        if any(_is_unclosed("".join(call.arguments)) for call in self.calls):
            self.end("length")
        calls = {call.id: _joined(call.attached) for call in self.calls if call.attached}
        attached = {"model": model, "message": _joined(self.attached or [{}]), "calls": calls}
        return AIMessageChunk(
            content="",
            additional_kwargs={ATTACHED: attached} if calls or self.attached else {},
            response_metadata={"finish_reason": self.finish, "model_name": model},
            usage_metadata=_usage(self.usage) if self.usage else None,
        )


def _is_unclosed(arguments: str) -> bool:
    """Gateways report `tool_calls` for a call that was cut off, and LangChain would complete it."""
    if not (arguments := arguments.lstrip()).startswith("{"):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(arguments)
    except ValueError:
        return True
    return False


def _others(part: dict[str, Any], known: set[str]) -> list[dict[str, Any]]:
    others = {name: value for name, value in part.items() if name not in known and value not in EMPTY}
    return [others] if others else []


def _joined(pieces: list[Any], name: str = "") -> Any:
    """Joins the pieces in which one field arrived. A string that every piece repeats counts once."""
    pieces = [piece for piece in pieces if piece not in (None, "")] or pieces
    if all(isinstance(piece, dict) for piece in pieces):
        names = dict.fromkeys(name for piece in pieces for name in piece)
        return {name: _joined([piece[name] for piece in pieces if name in piece], name) for name in names}
    if all(isinstance(piece, list) for piece in pieces):
        groups: list[list[Any]] = []
        for item in (item for piece in pieces for item in piece):
            if not (groups and _continues(groups[-1][0], item)):
                groups.append([])
            groups[-1].append(item)
        return [*map(_joined, groups)]
    if name not in LABELS and all(isinstance(piece, str) for piece in pieces) and len(set(pieces)) > 1:
        return "".join(pieces)
    return pieces[-1]


def _continues(first: Any, item: Any) -> bool:
    """Whether two entries of a list are pieces of one, as in OpenRouter's `reasoning_details`."""
    if not (isinstance(first, dict) and isinstance(item, dict) and "index" in item) or "data" in item:
        return False  # encrypted `data` comes whole
    return all(item.get(name) in (None, first.get(name)) for name in ("index", "type", "id"))


def _usage(usage: dict[str, Any]) -> UsageMetadata:
    read = usage.get("prompt_tokens") or 0
    # Gemini counts its thinking only in the total.
    written = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - read)
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    cached = cached or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens") or 0  # DeepSeek, Kimi
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    return {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
        "input_token_details": {"cache_read": cached},
        "output_token_details": {"reasoning": reasoning},
    }
