"""The built-in servers' tools, reached over MCP in memory."""

import asyncio
from collections.abc import Hashable
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

from langchain_core.tools import BaseTool

if TYPE_CHECKING:
    from tools.sessions import LastingSession


async def builtin_tools(server: str, *arguments: Hashable) -> list[BaseTool]:
    """The tools of a module in `tools.servers`. `arguments` go to its `build_server`."""
    # Importing MCP takes long enough to hold up other steps.
    return await (await asyncio.to_thread(_session, server, *arguments)).tools()


@cache
def _session(server: str, *arguments: Hashable) -> "LastingSession":
    from mcp.shared.memory import create_connected_server_and_client_session as connect

    from tools.sessions import LastingSession

    return LastingSession(partial(connect, import_module(f"tools.servers.{server}").build_server(*arguments)))
