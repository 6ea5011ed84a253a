"""Lasting MCP sessions, offered as LangChain tools. The only module that knows langchain-mcp-adapters."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, cast

from langchain_core.tools import BaseTool
from langchain_mcp_adapters.tools import load_mcp_tools
from mcp import ClientSession
from mcp.types import CallToolResult, ListToolsResult

from tools.loop import detached

Connect = Callable[[], AbstractAsyncContextManager[ClientSession]]


class LastingSession:
    """Stands in for a client session on any loop. The real one opens at first use and stays on the lasting loop."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._owner: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[ClientSession]
        self._tools: list[BaseTool] | None = None

    async def tools(self) -> list[BaseTool]:
        if self._tools is None:
            self._tools = await load_mcp_tools(cast(ClientSession, self))
        return self._tools

    async def list_tools(self, cursor: str | None = None) -> ListToolsResult:
        async def ask() -> ListToolsResult:
            return await (await self._session()).list_tools(cursor=cursor)

        return await detached(ask())

    async def call_tool(self, name: str, arguments: dict[str, Any], **options: Any) -> CallToolResult:
        async def ask() -> CallToolResult:
            return await (await self._session()).call_tool(name, arguments, **options)

        return await detached(ask())

    async def _session(self) -> ClientSession:
        if self._owner is None or self._owner.done():
            self._ready = asyncio.get_running_loop().create_future()
            self._owner = asyncio.create_task(self._own(self._ready))
        return await asyncio.shield(self._ready)

    async def _own(self, ready: asyncio.Future[ClientSession]) -> None:
        """A session must be left by the task that entered it."""
        try:
            async with self._connect() as session:
                ready.set_result(session)
                await asyncio.Event().wait()
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)
