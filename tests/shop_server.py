"""An MCP server with state and effects. Payments are appended to the file in argv[1]; argv[2] adds that many tools."""

import asyncio
import os
import sys

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

shop = FastMCP("shop", log_level="ERROR")
READ_ONLY = ToolAnnotations(readOnlyHint=True)
meeting = asyncio.Barrier(2)


def record(item):
    with open(sys.argv[1], "a") as ledger:  # noqa: PTH123
        ledger.write(f"{item}\n")


@shop.tool()
async def pay(item: str, seconds: float = 0) -> str:
    record(item)
    await asyncio.sleep(seconds)
    return f"Paid for {item}."


@shop.tool()
async def pay_and_die() -> str:
    record("fatal")
    os._exit(1)


@shop.tool(annotations=READ_ONLY)
async def price(item: str) -> str:
    return f"One {item} costs 480 yuan."


@shop.tool(annotations=READ_ONLY)
async def catalogue() -> str:
    return "".join(f"item {number}\n" for number in range(50_000))


@shop.tool(annotations=READ_ONLY)
async def meet() -> str:
    await asyncio.wait_for(meeting.wait(), 20)
    return "We met."


def filler(number):
    async def tool(text: str) -> str:
        return f"Shelf {number} holds {text}."

    about = (
        "Gives the tide times of a harbour. 查询潮汐" if number == 137 else f"Lists what is on shelf number {number}."
    )
    shop.add_tool(tool, f"shelf_{number}", description=about, annotations=READ_ONLY)


for number in range(int(sys.argv[2])):
    filler(number)
shop.run()
