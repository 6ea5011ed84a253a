"""Built-in MCP servers. Each runs in memory for the agents, and over stdio with `python -m`."""
