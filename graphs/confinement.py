"""On a shared worker, users approve their own calls, so no approval may lead out of the sandbox.

A command with the network could reach Postgres, Redis and Chroma, and one with no sandbox everybody's files.
"""

from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from agents.loop.kit import Kit

COMMANDS = ("run_command", "start_process")
OFFLINE = "Commands have no network on this server, whatever they ask for."


def confined(kit: Kit) -> Kit:
    tools = [tool for tool in kit.tools if kit.isolated or tool.name not in COMMANDS]
    return replace(kit, tools=[_offline(tool) if tool.name in COMMANDS else tool for tool in tools])


def _offline(tool: BaseTool) -> BaseTool:
    assert isinstance(tool, StructuredTool) and tool.coroutine
    run = tool.coroutine

    async def without_network(arguments: dict[str, Any], call_id: str) -> Any:
        return await run(arguments=arguments | {"network": False}, call_id=call_id)

    return tool.model_copy(update={"coroutine": without_network, "description": f"{tool.description} {OFFLINE}"})
