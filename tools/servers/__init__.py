"""Built-in MCP servers, run in memory. `clock`, `calculator`, `files` and `run` also serve stdio, with `python -m`."""
