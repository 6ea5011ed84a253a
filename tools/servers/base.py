"""Makes an MCP server of async functions.

FastMCP itself is not used: making one reads the current folder's .env and reconfigures the process's logging.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.server.fastmcp.tools import ToolManager
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import TextContent, Tool, ToolAnnotations


def read_only_server(name: str, *functions: Callable[..., Awaitable[str]]) -> Server:
    server = Server(name)
    manager = ToolManager()
    for function in functions:
        manager.add_tool(function, structured_output=False)

    async def list_tools() -> list[Tool]:
        hints = ToolAnnotations(readOnlyHint=True)
        return [
            Tool(name=tool.name, description=tool.description, inputSchema=tool.parameters, annotations=hints)
            for tool in manager.list_tools()
        ]

    async def call_tool(tool: str, arguments: dict[str, Any]) -> list[TextContent]:
        return [TextContent(type="text", text=await manager.call_tool(tool, arguments))]

    server.list_tools()(list_tools)  # type: ignore[no-untyped-call]
    server.call_tool()(call_tool)
    return server


def serve_stdio(server: Server) -> None:
    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())
