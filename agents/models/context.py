"""A prompt, and how it is shortened to fit a model's context."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from agents.models.replies import ATTACHED, other_blocks
from agents.prompt import as_data, clip, joined, tokens_in

# The rest of the context is left for the reply.
SHARE_FOR_INPUT = 0.8
CONVERSATION_TOKENS = 16_000
OLD_RESULT_TOKENS = 60
# Shortening several at a time keeps the prompt's start the same for a while, which providers' caches need.
SHORTENED_TOGETHER = 8
# An estimate: providers count from 800 to 4,000 for a page.
PICTURE_TOKENS = 1600


@dataclass(frozen=True)
class UserPrompt:
    """An agent's first message. Only the conversation, oldest line first, can be left out."""

    text: str
    conversation: Sequence[str] = ()
    # JPEGs.
    pictures: Sequence[bytes] = ()
    # What stays the same from turn to turn. It goes before the conversation, so that a provider's cache can serve it.
    background: str = ""

    def message(self) -> HumanMessage:
        transcript = "\n\n".join(self.conversation)
        so_far = transcript and f"The conversation so far:\n{as_data(transcript)}"
        text = joined([self.background, so_far, self.text])
        urls = [f"data:image/jpeg;base64,{b64encode(picture).decode()}" for picture in self.pictures]
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return HumanMessage([*parts, {"type": "text", "text": text}] if parts else text)


@dataclass(frozen=True)
class Prompt:
    system: str
    user_prompt: UserPrompt
    # Replies, tool results and corrections after the user prompt.
    exchanges: Sequence[AnyMessage] = ()
    examples: Sequence[AnyMessage] = ()
    tools: Sequence[BaseTool] = ()
    # The reply is JSON of this form. Only some servers can enforce it.
    schema: dict[str, Any] | None = None

    @property
    def messages(self) -> list[AnyMessage]:
        return [*self.examples, self.user_prompt.message(), *self.exchanges]

    @property
    def tokens(self) -> int:
        return tokens_in(self.system) + _tokens_of(self.messages) + sum(map(definition_tokens, self.tools))


def definition_tokens(tool: BaseTool) -> int:
    return tokens_in(json.dumps(convert_to_openai_function(tool), ensure_ascii=False))


def conversation_room(context_tokens: int) -> int:
    return min(CONVERSATION_TOKENS, context_tokens // 3)


def fitted(prompt: Prompt, room: int) -> Prompt:
    """Shortens a prompt to `room` tokens, if it can. The request, the step and its inputs are never cut."""
    prompt = _with_conversation(prompt, conversation_room(room))
    if (size := prompt.tokens) <= room:
        return prompt
    spare = room - size + _tokens_of(prompt.exchanges)
    exchanges = list(prompt.exchanges)
    for exchanges in _ever_shorter(prompt.exchanges, room):
        if _tokens_of(exchanges) <= spare:
            break
    conversation = sum(map(tokens_in, prompt.user_prompt.conversation)) + min(0, spare - _tokens_of(exchanges))
    return _with_conversation(replace(prompt, exchanges=exchanges), conversation)


def _with_conversation(prompt: Prompt, room: int) -> Prompt:
    lines: list[str] = []
    for line in reversed(prompt.user_prompt.conversation):
        if room < min(50, tokens_in(line)):
            break
        lines.insert(0, clip(line, room))
        room -= tokens_in(lines[0])
    return replace(prompt, user_prompt=replace(prompt.user_prompt, conversation=lines))


def _ever_shorter(exchanges: Sequence[AnyMessage], room: int) -> Iterator[list[AnyMessage]]:
    """Old results shrink first, then the latest, then old rounds go. A call and its result stay or go together."""
    rounds = [at for at, message in enumerate(exchanges) if isinstance(message, AIMessage)]
    if not rounds:
        return
    old, latest = (
        [_shortened(message, OLD_RESULT_TOKENS) for message in exchanges[: rounds[-1]]],
        exchanges[rounds[-1] :],
    )
    for end in [*range(SHORTENED_TOGETHER, len(old), SHORTENED_TOGETHER), len(old)]:
        yield [*old[:end], *exchanges[end:]]
    latest = [_shortened(message, room // 3 // len(latest)) for message in latest]
    for start in rounds:
        yield [*old[start:], *latest]


def _shortened(message: AnyMessage, tokens: int) -> AnyMessage:
    if isinstance(message, ToolMessage):
        return message.model_copy(update={"content": clip(message.text, tokens)})
    if not isinstance(message, AIMessage):
        return message
    calls = [
        {**call, "args": {name: clip(v, tokens) if isinstance(v, str) else v for name, v in call["args"].items()}}
        for call in message.tool_calls
    ]
    # Content blocks and other extras may be signed, so they stay whole until their round is dropped.
    extras = dict(message.additional_kwargs)
    if isinstance(reasoning := extras.get("reasoning_content"), str) and ATTACHED not in extras:
        extras["reasoning_content"] = clip(reasoning, tokens)
    return message.model_copy(update={"tool_calls": calls, "additional_kwargs": extras})


def _tokens_of(messages: Sequence[AnyMessage]) -> int:
    return sum(map(message_tokens, messages))


def message_tokens(message: AnyMessage) -> int:
    if isinstance(message, HumanMessage):
        return tokens_in(message.text) + PICTURE_TOKENS * len(other_blocks(message)) + 4
    calls = json.dumps(message.tool_calls, ensure_ascii=False) if isinstance(message, AIMessage) else ""
    reasoning = other_blocks(message) or message.additional_kwargs.get("reasoning_content", "")
    return tokens_in(f"{message.text}{calls}{reasoning}") + 4
