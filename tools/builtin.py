"""The built-in servers' tools, reached over MCP in memory."""

import asyncio
from functools import cache, partial
from typing import TYPE_CHECKING

from langchain_core.tools import BaseTool

if TYPE_CHECKING:
    from tools.sessions import LastingSession


async def builtin_tools() -> list[BaseTool]:
    # Importing MCP takes long enough to hold up other steps.
    sessions = await asyncio.to_thread(_sessions)
    return [tool for session in sessions for tool in await session.tools()]


@cache
def _sessions() -> list["LastingSession"]:
    from mcp.shared.memory import create_connected_server_and_client_session as connect

    from tools.servers import calculator, clock
    from tools.sessions import LastingSession

    return [LastingSession(partial(connect, module.build_server())) for module in (clock, calculator)]
