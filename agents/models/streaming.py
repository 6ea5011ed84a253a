"""A chat completion's chunks, as plain JSON.

The OpenAI library would make a typed object of each, for LangChain to turn back: half the cost of a token.
"""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

import openai


async def chunks_of(
    client: openai.AsyncOpenAI, body: dict[str, Any], silence_seconds: float
) -> AsyncGenerator[dict[str, Any], None]:
    """The connection's own time-out would take a server's keep-alive comments for a reply."""
    async with asyncio.timeout(silence_seconds):
        stream = await client.post(
            "/chat/completions",
            body=body,
            options={"security": {"bearer_auth": True}},
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
    async with stream:
        while True:
            try:
                async with asyncio.timeout(silence_seconds):
                    chunk = await anext(stream)
            except StopAsyncIteration:
                return
            if isinstance(chunk, dict):
                yield _filled(chunk)


def _filled(chunk: dict[str, Any]) -> dict[str, Any]:
    """With the keys that servers leave out, and without which LangChain fails or drops a tool call."""
    chunk["choices"] = chunk.get("choices") or []
    for choice in chunk["choices"]:
        choice["delta"] = choice.get("delta") or {}
        for call in choice["delta"].get("tool_calls") or ():
            call.setdefault("index", None)
            call["function"] = call.get("function") or {}
    return chunk
