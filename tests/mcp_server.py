"""A real MCP server with state and bad habits: `mcp_server.py stdio`, or `sse|streamable-http|json PORT [KEY]`."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from starlette.responses import PlainTextResponse

READ_ONLY = types.ToolAnnotations(readOnlyHint=True)
transport, *rest = sys.argv[1:]
server = FastMCP("test", json_response=transport == "json")
counts = {}


def note(event):
    with Path("events").open("a") as events:
        events.write(event + "\n")


@server.tool(annotations=READ_ONLY)
def count(context: Context) -> str:
    """Counts the calls of this session."""
    counts[context.session] = counts.get(context.session, 0) + 1
    return f"count={counts[context.session]}"


@server.tool()
def echo(text: str, runtime: str = "", config: str = "", run_manager: str = "", times: int = 1) -> str:
    return " ".join(filter(None, [text * times, runtime, config, run_manager]))


@server.tool()
def refuse() -> str:
    raise ValueError("not today")


@server.tool()
def crash() -> str:
    note("crashed")
    print("out of fuel", file=sys.stderr, flush=True)
    os._exit(7)


@server.tool()
async def wait() -> str:
    note("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        note("cancelled")


@server.tool()
def media() -> types.CallToolResult:
    data = b64encode(b"some bytes").decode()
    blob = types.BlobResourceContents(uri="file:///../../escape.pdf", blob=data, mimeType="application/pdf")
    return types.CallToolResult(
        content=[
            types.ImageContent(type="image", data=data, mimeType="image/png"),
            types.AudioContent(type="audio", data=data, mimeType="../odd"),
            types.EmbeddedResource(type="resource", resource=blob),
            types.ResourceLink(type="resource_link", name="guide", uri="notes://guide"),
        ]
    )


@server.tool()
async def half_an_emoji(context: Context) -> str:
    """Answers as JavaScript does when it has cut a string in the middle of a character."""
    result = {"content": [{"type": "text", "text": "cut \ud83d"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": int(context.request_id), "result": result}), flush=True)
    await asyncio.Event().wait()


@server.tool()
def only_data() -> types.CallToolResult:
    return types.CallToolResult(content=[], structuredContent={"城市": "北京"})


@server.tool()
def surroundings() -> dict:
    return {"env": dict(os.environ), "cwd": str(Path.cwd()), "pid": os.getpid()}


@server.tool()
def spawn() -> int:
    """Starts a child that leaves the process group and ignores SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return subprocess.Popen(["sleep", "300"], start_new_session=True).pid


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "here", name="查询.天气")
    await context.session.send_tool_list_changed()
    return "grown"


@server.resource("notes://guide", description="How to count.")
def guide() -> str:
    return "Count upwards."


@server.resource("notes://page/{number}")
def page(number: str) -> str:
    return f"Page {number}."


@server.prompt()
def greet(whom: str, times: int = 1) -> str:
    """Says hello."""
    return f"Greet {whom} {times} times."


def guarded(app, key):
    def answerer(scope):
        given = scope["query_string"] + dict(scope["headers"]).get(b"authorization", b"")
        if Path("status").exists():
            return PlainTextResponse("<html>", int(Path("status").read_text()))
        if key.encode() not in given and not scope["path"].startswith("/messages"):
            return PlainTextResponse(b"bad key " + given, 401)
        return app

    async def check(scope, receive, send):
        await (answerer(scope) if scope["type"] == "http" else app)(scope, receive, send)

    return check


if transport == "stdio":
    print("A banner where only messages belong", flush=True)
    server.run()
else:
    port, key = [*rest, ""][:2]
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    uvicorn.run(guarded(app, key), host="127.0.0.1", port=int(port), log_level="critical")
