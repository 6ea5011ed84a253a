"""What agents act with: the MCP client, the built-in servers, the workspace and the sandbox."""
