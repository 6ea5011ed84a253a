"""Which tools each role of a thread gets, and where they work."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from agents.approval import Allowed
from agents.errors import RunError
from agents.kit import READERS, Kit
from graphs.mcp import found_file, servers_for
from graphs.places import scratch_of
from graphs.settings import FOLDERS, Settings
from graphs.threads import Scope, Thread
from knowledge.readers.web import read_page
from tools.builtin import builtin_tools
from tools.sandbox import Outcome, Sandbox
from tools.user_servers import Servers
from tools.workspace import Workspace

BLOCK_SECONDS = 60


def sandbox_of(settings: Settings) -> Sandbox:
    paths = tuple(Path(path).expanduser() for path in settings.sandbox_paths.split(os.pathsep) if path)
    # Not the folder's file: it could name a program of its own as the sandbox.
    variables = tuple((name, value) for name, value in settings.variables.items() if name not in settings.set_by_folder)
    return Sandbox(variables, paths, settings.sandbox_seconds, settings.sandbox_memory_mb)


class Toolroom:
    def __init__(self, settings: Settings, thread: Thread | None, key: str) -> None:
        self.settings, self.scope = settings, thread.scope if thread else Scope()
        self.options: dict[str, Any] = thread.options if thread else {}
        self.scratch = scratch_of(settings.home, key)
        self.turn = asyncio.Lock()
        self._servers: Servers | None = None
        self._reading_config = asyncio.Lock()

    async def kit(self, role: str) -> Kit:
        servers, (workspace, sandbox) = await self.servers(), await asyncio.to_thread(self._places)
        theirs, files = await asyncio.gather(servers.tools(role, self.scratch), builtin_tools("files", workspace))
        tools = [] if role == "code" else await self._reading_tools()
        if role != "research":
            tools += [*files, *await builtin_tools("run", workspace, sandbox)]
        elif workspace.root != self.scratch or theirs:  # a server's long result is read from a file
            tools += [tool for tool in files if tool.name in READERS]
        allowed = Allowed(
            [*self.options.get("allow", []), *self.options.get("always", [])], self.options.get("always_for", {})
        )
        isolated = role != "research" and await sandbox.isolated()
        return Kit([*tools, *theirs], workspace, self.scratch, isolated, allowed, self.settings.secrets, self.turn)

    async def run_block(self, program: str) -> Outcome:
        sandbox = await asyncio.to_thread(sandbox_of, self.settings)
        seconds = min(BLOCK_SECONDS, sandbox.seconds)
        return await sandbox.python(program, Workspace(self.scratch), seconds=seconds, own_interpreter=True)

    async def reach(self) -> list[str]:
        lines = await asyncio.to_thread((await self.servers()).lines)
        if self.options.get("web"):
            lines.append("Research can search the web and read pages.")
        if folder := self.options.get("workspace"):
            lines.append(
                f"Code can change and run the files in the user's folder {Path(folder).name}; research can read them."
            )
        return lines

    async def servers(self) -> Servers:
        """They start at the first call, and nothing waits for them until their tools are wanted."""
        async with self._reading_config:
            if self._servers is None:
                self._servers = await asyncio.to_thread(self._read_config)
                self._servers.start()
        return self._servers

    def tidy(self) -> None:
        with suppress(OSError):  # only an empty folder goes
            self.scratch.rmdir()

    def _read_config(self) -> Servers:
        given, folder = self.options.get("mcp"), Path(self.options.get("folder") or Path.cwd())
        return servers_for(self.settings, self.scope, given and Path(given), found_file(folder))

    def _places(self) -> tuple[Workspace, Sandbox]:
        folder, config = self.options.get("workspace"), self.options.get("mcp")
        if not folder:
            return Workspace(self.scratch), sandbox_of(self.settings)
        if not Path(folder).is_dir():
            raise RunError(f"The thread's workspace, {folder}, is gone. Put it back, or give --workspace again.")
        ours = (self.settings.home, FOLDERS.user_config_path.resolve())
        return Workspace(Path(folder), (self.scratch,), ours, (Path(config),) if config else ()), sandbox_of(
            self.settings
        )

    async def _reading_tools(self) -> list[BaseTool]:
        tools = [*await builtin_tools("clock"), *await builtin_tools("calculator")]
        if self.options.get("web"):
            private_hosts = frozenset(self.settings.private_hosts.lower().replace(",", " ").split())
            tools += await builtin_tools("web", read_page, self.settings.searxng_url, private_hosts)
        return tools
