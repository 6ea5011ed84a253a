"""The one chat client, for every provider."""

import asyncio
import threading
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import openai
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import Field, SecretStr, SkipValidation

from agents.models.failures import explain
from agents.models.profiles import GENERIC, Endpoint, Profile

CONNECT_SECONDS = 10

_opening = threading.Lock()
_connections: dict[tuple[asyncio.AbstractEventLoop, str], tuple[Any, asyncio.Semaphore]] = {}
# By address and model: what refusals have shown, as fields of the profile.
_lessons: dict[tuple[str, str], dict[str, Any]] = {}


class ChatModel(BaseChatOpenAI):
    """Always streams, so that the time-out measures silence and a long reply is not cut short."""

    endpoint: SkipValidation[Endpoint] = Field(exclude=True, repr=False)
    slots: SkipValidation[Any] = Field(exclude=True, repr=False)

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        profile = profile_of(self)
        schema = kwargs.pop("reply_schema", None)
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            sent["content"] = str(message.text)
            sent.pop("name", None)
            # Thinking models refuse a history without their reasoning.
            reasoning = message.additional_kwargs.get("reasoning_content") or profile.blank_reasoning
            if isinstance(message, AIMessage) and reasoning is not None and profile.returns_reasoning:
                sent["reasoning_content"] = reasoning
        if not profile.streams_usage:
            payload.pop("stream_options", None)
        body = {**profile.body, **(profile.body_with_tools if payload.get("tools") else {})}
        if schema:
            # As a plain field, since `response_format` would switch the library to its own parsing.
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return payload | {"extra_body": body}

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: dict[str, Any] | None
    ) -> ChatGenerationChunk | None:
        choice = (chunk.get("choices") or [{}])[0]
        chunk["usage"] = chunk.get("usage") or choice.get("usage")  # Kimi puts it inside the choice
        converted = super()._convert_chunk_to_generation_chunk(chunk, AIMessageChunk, base_generation_info)
        delta = choice.get("delta") or {}
        if converted and (reasoning := delta.get("reasoning_content") or delta.get("reasoning")):
            converted.message.additional_kwargs["reasoning_content"] = reasoning
        return converted

    async def _astream(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        finished = False
        try:
            async with self.slots:
                async for chunk in super()._astream(messages, *args, **kwargs):
                    finished = finished or "finish_reason" in (chunk.generation_info or {})
                    yield chunk
            if not finished:
                raise ConnectionError("its reply broke off, or is not a chat completion")
        except Exception as error:
            # Without the cause, which may quote the key.
            raise explain(error, self.endpoint) from None


async def connect(endpoint: Endpoint) -> ChatModel:
    """A client for the running loop. Making one reads certificates, so that is done off the loop."""
    return await asyncio.to_thread(_build, endpoint, asyncio.get_running_loop())


def _build(endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> ChatModel:
    for stale in [key for key in list(_connections) if key[0].is_closed()]:
        _connections.pop(stale, None)
    use_proxy = not endpoint.is_loopback
    with _opening:
        if (loop, endpoint.address) not in _connections:
            client = openai.DefaultAsyncHttpxClient(trust_env=use_proxy)
            _connections[loop, endpoint.address] = client, asyncio.Semaphore(endpoint.max_requests)
        client, slots = _connections[loop, endpoint.address]
    return ChatModel(
        endpoint=endpoint,
        slots=slots,
        model=endpoint.model,
        base_url=endpoint.base_url,
        # Never left empty: the library would send OPENAI_API_KEY in its place.
        api_key=SecretStr(endpoint.key or "none"),
        http_async_client=client,
        http_client=blocking_connections(use_proxy),
        http_socket_options=(),
        openai_proxy=None,
        timeout=openai.Timeout(endpoint.profile.timeout, connect=CONNECT_SECONDS),
        stream_chunk_timeout=endpoint.profile.timeout,
        max_retries=0,
        streaming=True,
        stream_usage=True,
        use_responses_api=False,
    )


@cache
def blocking_connections(use_proxy: bool) -> Any:
    return openai.DefaultHttpxClient(trust_env=use_proxy)


def profile_of(model: BaseChatModel) -> Profile:
    """A caller may bring any LangChain model."""
    if not isinstance(model, ChatModel):
        return GENERIC
    return replace(model.endpoint.profile, **_lessons.get((model.endpoint.base_url, model.endpoint.model), {}))


def learn(model: BaseChatModel, lesson: Mapping[str, Any]) -> None:
    if isinstance(model, ChatModel):
        _lessons.setdefault((model.endpoint.base_url, model.endpoint.model), {}).update(lesson)


def label_of(model: BaseChatModel) -> str:
    return model.endpoint.label if isinstance(model, ChatModel) else "The model"
