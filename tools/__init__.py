"""The MCP client and the built-in MCP servers."""
