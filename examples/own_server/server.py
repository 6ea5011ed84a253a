"""An MCP server of one's own: a tool that looks users up, and a guide to what it answers."""

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

USERS: dict[str, dict[str, str | int]] = {
    "demo-0001": {"plan": "free", "seats": 1, "state": "active"},
    "demo-0002": {"plan": "team", "seats": 12, "state": "overdue"},
}

server = FastMCP("accounts")


# A tool that is marked read-only runs without approval.
@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def look_up_user(account_id: str) -> dict[str, str | int]:
    """The plan, seats and state of a user's account. An id looks like demo-0001."""
    if account_id not in USERS:
        raise ValueError(f"There is no account {account_id}.")
    return {"account_id": account_id, **USERS[account_id]}


@server.resource("guide://accounts")
def guide() -> str:
    """What the states of an account mean."""
    return "An active account has full access. An overdue account can read but not write until its invoice is paid."


if __name__ == "__main__":
    server.run()
