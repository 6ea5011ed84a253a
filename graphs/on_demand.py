"""A thread's own built-in servers start at their first call. Many steps are offered tools and call none."""

from collections.abc import Hashable
from typing import Any, Literal

from langchain_core.tools import BaseTool

from tools.builtin import builtin_tools

_first_made: dict[str, list[BaseTool]] = {}


async def tools_on_demand(server: Literal["files", "run", "processes"], *arguments: Hashable) -> list[BaseTool]:
    """These servers offer every workspace the same tools, so the first one's definitions do for all."""

    def of_this_thread(tool: BaseTool) -> BaseTool:
        async def call(**given: Any) -> Any:
            own: Any = next(one for one in await builtin_tools(server, *arguments) if one.name == tool.name)
            return await own.coroutine(**given)

        return tool.model_copy(update={"coroutine": call})

    if server not in _first_made:
        _first_made[server] = await builtin_tools(server, *arguments)
    return [*map(of_this_thread, _first_made[server])]
