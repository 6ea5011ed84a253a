"""A server that speaks only revision 2026-07-28."""

import json
import threading

import pytest
from mcp_helpers import closed_sessions, config  # noqa: F401

from helpers import eventually
from scripted import LoopbackServer, QuietHandler

SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "x-mcp-header": "City"}}}
RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": name, "inputSchema": SCHEMA} for name in ("rain", "confirm", "wrong", "slow")]},
    "rain": {"content": [], "structuredContent": [3, 0], "resultType": "complete"},
    "confirm": {"resultType": "input_required", "inputRequests": {}},
}


class Stateless(QuietHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.heard.append(self.headers)
        params = message.get("params", {})
        revision = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")
        if params.get("name") == "slow":
            self.rfile.read(1)
            return self.server.hung_up.set()
        if revision != self.server.revision:
            reply = {"error": {"code": -32022, "message": "No", "data": {"supported": [self.server.revision]}}}
        elif result := RESULTS.get(params.get("name", message["method"])):
            reply = {"result": result}
        else:
            reply = {"error": {"code": -32602, "message": "No such city"}}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}).encode()
        return self.respond(400 if "error" in reply else 200, body, Content_Type="application/json")


@pytest.fixture
def server():
    with LoopbackServer(Stateless) as server:
        server.heard, server.revision, server.hung_up = [], "2026-07-28", threading.Event()
        yield server


def given(server, **entry):
    return "--mcp", config(s={"url": f"{server.origin}/mcp", **entry})


@pytest.mark.slow
def test_it_works_without_initialize(cli, server):
    assert cli("mcp", "call", "s__rain", '{"city": "北京"}', *given(server)).json == {"result": [3, 0]}
    headers = [server.heard[-1][f"mcp-{name}"] for name in ("protocol-version", "method", "name", "param-city")]
    assert headers == ["2026-07-28", "tools/call", "rain", "=?base64?5YyX5Lqs?="]
    assert "No such city" in cli("mcp", "call", "s__wrong", *given(server)).err
    assert "asks its client for more input" in cli("mcp", "call", "s__confirm", *given(server)).err


@pytest.mark.slow
def test_a_call_is_cancelled_by_hanging_up(cli, server):
    def arrives():
        """On a busy machine the time may run out before the call is sent, and then there is nothing to hang up."""
        assert "may have happened" in cli("mcp", "call", "s__slow", *given(server, timeout=0.5)).err
        return any(headers["mcp-name"] == "slow" for headers in server.heard)

    eventually(arrives)
    assert server.hung_up.wait(60) and cli("mcp", "call", "s__rain", *given(server)).code == 0


def test_a_later_revision_is_named_as_the_cause(cli, server):
    server.revision = "2031-01-01"
    assert "speaks only MCP revision 2031-01-01" in cli("mcp", "list", *given(server)).out
