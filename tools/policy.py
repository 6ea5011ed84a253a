"""What a tool can do, declared where the tool is defined. Approvals and the order of calls follow from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

POLICY_KEY = "teamwright_policy"

Effect = Literal["reads", "writes", "runs", "acts"]


@dataclass(frozen=True)
class ToolPolicy:
    """The default is for a tool that declares nothing: it may act outside, so it needs approval."""

    # "writes" changes the file in its `path` argument, "runs" starts a program, and "acts" is any other change.
    effect: Effect = "acts"
    # It works on the workspace's files or processes.
    workspace: bool = False
    # What an approval shows: the file's diff, one argument, or all arguments.
    preview: Literal["diff", "code", "command", "arguments"] = "arguments"
    # It also runs without bubblewrap, and then has no files, network or processes.
    portable: bool = False
    # It acts without approval.
    auto_approve: bool = False
    # The user's MCP server that offers it.
    server: str = ""
    # The caller supplied it from Python.
    custom: bool = False
    # Another tool does its job too, so only a specialist that lists it is offered it.
    redundant: bool = False

    @property
    def external(self) -> bool:
        """Whether the tool is not a built-in one, whatever its name."""
        return self.custom or bool(self.server)


READ_ONLY = ToolPolicy("reads")


def read_only(tool: "BaseTool | Callable[..., Any]") -> "BaseTool":
    """Returns a copy of a tool, or a tool made of a function, that is marked as changing nothing.

    It runs without approval, and may run again after a crash.
    """
    return with_policy(tool, READ_ONLY)


def with_policy(tool: "BaseTool | Callable[..., Any]", policy: ToolPolicy) -> "BaseTool":
    tool = ensure_tool(tool)
    return tool.model_copy(update={"metadata": {**(tool.metadata or {}), POLICY_KEY: policy}})


def policy_of(tool: "BaseTool") -> ToolPolicy:
    """The tool's policy. Metadata that came from a server is plain JSON, so it can claim `readOnlyHint` at most."""
    metadata = tool.metadata or {}
    if isinstance(policy := metadata.get(POLICY_KEY), ToolPolicy):
        return policy
    return READ_ONLY if metadata.get("readOnlyHint") is True else ToolPolicy()


def ensure_tool(tool: "BaseTool | Callable[..., Any]") -> "BaseTool":
    """Returns a tool as it is, and makes one of a function that has a docstring."""
    from langchain_core import tools

    if isinstance(tool, tools.BaseTool):
        return tool
    if not callable(tool) or isinstance(tool, type):
        raise TypeError(f"A tool must be a LangChain tool or a function with a docstring, not {tool!r:.80}.")
    return tools.tool(tool)
