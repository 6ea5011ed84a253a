"""A made-up map service, as an MCP server over HTTP on loopback: `python maps.py PORT`. It serves the photos too."""

import sys

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import Response

PORT = int(sys.argv[1])
METRES_AWAY = {"Harbour": 900, "Lantern": 350, "Orchard": 2400, "Willow": 120, "Granite": 640}

server = FastMCP("maps", host="127.0.0.1", port=PORT, log_level="WARNING")
READ_ONLY = ToolAnnotations(readOnlyHint=True)


@server.tool(annotations=READ_ONLY)
def hotels_near(place: str) -> str:
    """Hotels near a place, with their distance and a photo."""
    return "\n".join(
        f"{name} Hotel, {metres} m from {place}, photo http://127.0.0.1:{PORT}/photos/{name}"
        for name, metres in METRES_AWAY.items()
    )


@server.tool(annotations=READ_ONLY)
def route(origin: str, hotel: str) -> str:
    """The way on foot to a hotel."""
    name = hotel.removesuffix(" Hotel")
    return f"From {origin}, walk {METRES_AWAY[name]} m along {name} Street."


@server.custom_route("/photos/{name}", ["GET"])
async def photo(request: Request) -> Response:
    hue = METRES_AWAY.get(request.path_params["name"], 0)
    house = f'<svg width="300" height="200"><path d="M30 200V80L150 0l120 80v120z" fill="hsl({hue} 50% 60%)"/></svg>'
    return Response(f"<!doctype html>{house}", media_type="text/html")


server.run("streamable-http")
