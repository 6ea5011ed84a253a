"""The tools that an agent is handed, and what each call of them would touch."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool

from agents.approval import COMMANDS, EDITS, KINDS, NETWORK, TOOLS, Allowed, Need
from tools.workspace import Workspace

WRITERS = ("write_file", "edit_file")
RUNNERS = ("run_python", "run_command")
READERS = ("read_file", "list_directory", "search_files")
WORKSPACE = "the workspace"


@dataclass(frozen=True)
class Kit:
    tools: Sequence[BaseTool]
    workspace: Workspace
    # The thread's own folder. It is the workspace too, unless the user named one.
    scratch: Path
    # Whether commands run in a sandbox.
    isolated: bool = False
    allowed: Allowed = field(default_factory=Allowed)
    secrets: Sequence[str] = field(default=(), repr=False)
    # Shared by a run's steps, so that they change the workspace one at a time.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def in_users_folder(self) -> bool:
        return self.workspace.root != self.scratch

    @property
    def whereabouts(self) -> str:
        """For the agent."""
        whose = "the user's folder" if self.in_users_folder else "a scratch folder of this conversation"
        return f"Files and commands are in {whose}, {self.workspace.root}. Paths are relative to it."

    def server_of(self, name: str) -> str | None:
        """For a tool of the user's MCP servers."""
        return self._metadata.get(name, {}).get("server")

    def lane(self, name: str) -> str | None:
        """Calls in one lane can see each other's effects."""
        return WORKSPACE if name in (*WRITERS, *RUNNERS, *READERS) else self.server_of(name)

    def has_effect(self, name: str) -> bool:
        if self.server_of(name):
            return not self._metadata[name].get("readOnlyHint")
        return name in (*WRITERS, *RUNNERS) and name in self._metadata

    def need(self, call: ToolCall) -> Need | None:
        """It looks at the disk."""
        name, arguments = call["name"], call["args"]
        if not self.has_effect(name):
            return None
        if server := self.server_of(name):
            asks = not self._metadata[name].get("auto_approve")
            return Need(f"It can change something through {server}.", frozenset([TOOLS])) if asks else None
        if name in WRITERS:
            if self.workspace.is_protected(str(arguments.get("path", ""))):
                return Need("It writes to settings or to the repository's history.")
            return Need(f"It writes in {self.workspace.root}.", frozenset([EDITS])) if self.in_users_folder else None
        return self._need_to_run(name, arguments)

    def _need_to_run(self, name: str, arguments: dict[str, Any]) -> Need | None:
        if not self.isolated:  # run_python then has no files, network or processes
            unsandboxed = "It runs UNSANDBOXED, with your own rights, since bubblewrap is missing or does not work."
            return Need(unsandboxed, frozenset(KINDS) - {TOOLS}) if name == "run_command" else None
        online = bool(arguments.get("network"))
        reason = f"It runs in {self.workspace.root}{', with the network' if online else ''}."
        if arguments.get("unprotected"):
            return Need(f"{reason} It can write to settings and to the repository's history.")
        kinds = [COMMANDS] * self.in_users_folder + [NETWORK] * online
        return Need(reason, frozenset(kinds)) if kinds else None

    def preview(self, call: ToolCall) -> str:
        name, arguments = call["name"], call["args"]
        if name in WRITERS:
            return self.workspace.preview(name, arguments)
        if name in RUNNERS:
            return str(arguments.get("command" if name == "run_command" else "code", ""))
        return json.dumps(arguments, ensure_ascii=False, indent=2)

    @cached_property
    def _metadata(self) -> dict[str, dict[str, Any]]:
        return {tool.name: tool.metadata or {} for tool in self.tools}
