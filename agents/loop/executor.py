"""Runs an agent's tool calls: with approval where they need it, in order where it matters, and at most once."""

import asyncio
import json
import logging
from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import ensure_config, patch_config
from langchain_core.tools import ToolException
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.graph.message import push_message
from langgraph.prebuilt import ToolNode

from agents.errors import RunError
from agents.evidence.looking import read_returned
from agents.evidence.sources import FINDERS, SourceTracker
from agents.loop.approval import FOLDER, NETWORK, Need, Pending, Waiting
from agents.loop.events import CallEvents, masked
from agents.loop.journal import Call, Result, built_in_name, gather_all, is_in_doubt
from agents.loop.tool_search import ToolSearch
from agents.loop.toolset import Toolset
from agents.models.profiles import Profile
from agents.models.replies import BROKEN
from agents.prompt import tokens_in
from knowledge.fingerprints import fingerprint
from knowledge.readers.media import MediaReader
from knowledge.readers.reading import PICTURES

log = logging.getLogger("teamwright")

RESULT_TOKENS = 8000
EXPLANATION_CHARACTERS = 600
THIS_PROCESS = uuid4().hex
DOUBT = "It may already have happened: an earlier try was cut short before its result came."
NEW_SESSIONS = (
    "(The run was resumed in a new process, so its MCP sessions are new: what a server held in memory, "
    "such as an open page, may be gone.)"
)
OFFER = "The job needs files. If approved, agents can read this folder, and ask before they change or run anything."
# A graph that a tool calls must not use our checkpointer: on a resume, it would load another call's checkpoints.
NO_CHECKPOINTS = {"__pregel_checkpointer": None, "__pregel_durability": "exit", "__pregel_resuming": False}


class ToolExecutor:
    """The tool calls of one step. A call that already has a result in the journal is not run again."""

    def __init__(self, toolset: Toolset, tracker: SourceTracker, profile: Profile) -> None:
        self.toolset, self.tracker, self.profile = toolset, tracker, profile
        self.journal, self.turn = tracker.input.journal, tracker.input.turn
        self.search = ToolSearch(toolset, tracker.wanted, profile.context_tokens)
        self._pictures = MediaReader(toolset.media) if toolset.media else None
        # The agent's messages up to the reply whose calls are running.
        self._history: Sequence[AnyMessage] = ()

    async def run(self, number: int, reply: AIMessage, history: Sequence[AnyMessage]) -> list[ToolMessage]:
        """Runs the calls of reply `number`, and returns their results. Raises Waiting if some need the user."""
        self._history = history
        calls = {f"call-{number:05}-{at:04}": call for at, call in enumerate(reply.tool_calls)}
        settled = {name: asyncio.Event() for name in calls}

        async def run_in_order(name: str) -> Pending | None:
            before = [other for other in calls if other < name and self._conflict(calls[other], calls[name])]
            try:
                if self._result(name):
                    return None
                for other in before:
                    await settled[other].wait()
                return await self._try_call(name, calls[name], is_next=all(map(self._result, before)))
            finally:
                settled[name].set()

        waiting = await gather_all(map(run_in_order, calls))
        if pending := {one["id"]: one for one in waiting if one}:
            said = self._explanation(reply)
            raise Waiting([{**one, "explanation": said} if said else one for one in pending.values()])
        return [self._message(name, call) for name, call in calls.items()]

    async def resume_note(self, number: int) -> str:
        """Tells the agent, before reply `number`, that its MCP sessions were lost with an earlier process."""
        journal, has_servers = self.journal, any(self.toolset.policy(tool.name).server for tool in self.toolset.tools)
        earlier = journal.get("process")
        if has_servers and earlier != THIS_PROCESS and not journal.has(f"reply-{number}"):
            if earlier:
                await journal.put(f"resumed-{number}", True)
            await journal.put("process", THIS_PROCESS)
        return NEW_SESSIONS if journal.has(f"resumed-{number}") else ""

    def _explanation(self, reply: AIMessage) -> str:
        """What the agent wrote with its calls, on one line. Of a long text, the end is what leads to them."""
        said = " ".join(masked(str(reply.text), self.toolset.secrets).split())
        return "…" * (len(said) > EXPLANATION_CHARACTERS) + said[-EXPLANATION_CHARACTERS:]

    def _conflict(self, one: ToolCall, other: ToolCall) -> bool:
        """Whether two calls work on the same workspace or server, and one of them can change it."""
        names, toolset = (one["name"], other["name"]), self.toolset
        first, second = (toolset.policy(name).workspace or toolset.server_of(name) for name in names)
        return bool(first) and first == second and any(map(toolset.has_effect, names))

    async def _try_call(self, name: str, call: ToolCall, *, is_next: bool) -> Pending | None:
        """Runs or refuses a call, or returns the question for the user. Approval is sought even before its turn."""
        toolset, policy = self.toolset, self.toolset.policy(call["name"])
        # A Python snippet is usually a calculation, which needs no files.
        if (folder := toolset.offered_folder) and policy.workspace and not policy.portable:
            path = str(folder)
            return Pending(id=FOLDER, tool=FOLDER, arguments={"path": path}, reason=OFFER, preview=path, kinds=[])
        new = Call(tool=call["name"], arguments=call["args"], starts=0, outward=False, result=None)
        entry: Call = self.journal.get(name, new).copy()
        async with toolset.workspace_lock if policy.workspace and policy.effect != "reads" else nullcontext():
            if entry["arguments"] == BROKEN:
                verdict: Pending | str | None = (
                    "Not called: its arguments were cut off or were not JSON. Send it again."
                )
            elif entry["starts"] and not entry["outward"]:
                verdict = "The call was cut short, and may be partly done. Look, then go on."
            else:
                verdict = await self._review(name, entry)
            if isinstance(verdict, str):
                refusal = ToolMessage(verdict, tool_call_id=call["id"], status="error")
                result = await self._finish(name, entry, refusal, {"refused": True, "in_doubt": entry["starts"] > 0})
                CallEvents(toolset.secrets).ended(result)
                return None
            if not verdict and is_next:
                await self._execute(name, entry, call)
            return verdict

    async def _review(self, name: str, entry: Call) -> Pending | str | None:
        """Returns a question for the user, their rejection, or None if the call may run. Edits go into `entry`."""
        tool, toolset, was_outward = entry["tool"], self.toolset, entry["outward"]
        # The questions that were answered with an edit, and what the last one showed.
        edits, shown = list[str](), None
        while True:
            arguments = entry["arguments"]
            need = await self._need(tool, arguments)
            entry["outward"] = was_outward or (toolset.has_effect(tool) and bool(need or toolset.server_of(tool)))
            if doubted := entry["outward"] and self._may_have_happened(tool, arguments):
                need = Need(DOUBT, need.kinds if need else set(), always_asks=True)
            if not need:
                return None
            preview = await asyncio.to_thread(toolset.preview, tool, arguments)
            # Replacing a file that has changed since is not what the user approved.
            seen = preview if tool == "write_file" and toolset.has_built_in(tool) else ""
            place = self.journal.namespace, self.journal.prefix + name
            ticket = fingerprint(*place, tool, arguments, entry["starts"], need.allowable, doubted, seen, *edits)[:6]
            decision = self.journal.entries.get(f"decision-{ticket}")
            if not decision:
                if toolset.allowed.covers(tool, need, shown):
                    return None
                reason, kinds = need.reason, need.allowable
                return Pending(id=ticket, tool=tool, arguments=arguments, reason=reason, preview=preview, kinds=kinds)
            if decision["type"] == "reject":
                said = f"The user rejected this call. {decision.get('message') or 'Do not make it again.'}"
                return f"{said} {DOUBT}" if doubted else said
            edited = decision["edited_action"]["args"] if decision["type"] == "edit" else arguments
            if edited == arguments:
                return None
            entry.setdefault("requested", arguments)
            entry["arguments"], edits, shown = edited, [*edits, ticket], need

    async def _need(self, tool: str, arguments: dict[str, Any]) -> Need | None:
        if tool == "fetch_url" and self.toolset.has_built_in(tool):
            # An address that the model makes up can carry the user's text to a stranger.
            unknown = Need("The address appears neither in your messages nor in search results.", {NETWORK})
            return None if self.tracker.is_known(str(arguments.get("url"))) else unknown
        return await asyncio.to_thread(self.toolset.need, tool, arguments) if self.toolset.has_effect(tool) else None

    def _may_have_happened(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Whether the last start of this call has no known result, also if the agent now asks for it anew."""
        same = [
            call
            for call in self.journal.calls
            if call["tool"] == tool and call["starts"] and arguments in (call["arguments"], call.get("requested"))
        ]
        return bool(same) and is_in_doubt(same[-1])

    async def _execute(self, name: str, entry: Call, call: ToolCall) -> None:
        tool, arguments = entry["tool"], entry["arguments"]
        policy = self.toolset.policy(tool)
        changes = self.toolset.changes if policy.workspace and policy.effect != "reads" else None
        if policy.effect != "reads":
            entry = {**entry, "starts": entry["starts"] + 1}
            await self.journal.put(name, entry)
        if changes:
            path = str(arguments.get("path")) if policy.effect == "writes" else None
            await asyncio.to_thread(changes.before, self.turn, path)
        events = CallEvents(self.toolset.secrets)
        events.started(tool, arguments)
        try:
            invoke = self._invoke_custom if policy.custom else self._invoke_ours
            message, facts = await invoke({**call, "args": deepcopy(arguments)})
        finally:
            if changes:
                await asyncio.to_thread(changes.after, self.turn)
        text = whole = masked(str(message.text), self.toolset.secrets)
        if policy.external or tool not in (*FINDERS, "read_file"):  # those bound their own results
            text = await self._shortened(name, text)
        pictures = facts.pop("pictures", [])
        pictures += [Path(file) for file in facts.get("files", ()) if policy.server and file.endswith(PICTURES)]
        result = await self._finish(name, entry, message.model_copy(update={"content": text}), facts)
        events.ended({**result, "text": whole})
        # Afterwards, so that a failure here cannot lose the result of a call that acted.
        if pictures:
            seen = await asyncio.to_thread(read_returned, pictures, self._pictures)
            await self.journal.put(name, {**entry, "result": {**result, "text": f"{text}\n{seen}".lstrip()}})

    async def _invoke(self, call: ToolCall, configurable: dict[str, Any]) -> Any:
        """Calls a tool through LangGraph's ToolNode, which checks its arguments and injects runtime and store."""
        named = [tool for tool in self.search.tools if tool.name == call["name"]]
        if not named:
            offered = ", ".join(tool.name for tool in self.search.shown(self._history))
            return _error(call, f"There is no tool {call['name']}. Use one of: {offered}.")
        state = {"messages": [*self._history, AIMessage("", tool_calls=[call])]}
        output = await ToolNode(named).ainvoke(state, patch_config(ensure_config(), configurable=configurable))
        return output["messages"][0] if isinstance(output, dict) else output

    async def _invoke_ours(self, call: ToolCall) -> tuple[ToolMessage, dict[str, Any]]:
        """Calls a built-in or MCP tool. The facts in its artifact come from our own code."""
        message = await self._invoke(call, {})
        return message.model_copy(update={"artifact": None}), (message.artifact or {}).get("structured_content", {})

    async def _invoke_custom(self, call: ToolCall) -> tuple[ToolMessage, dict[str, Any]]:
        """Calls one of the caller's tools. An exception goes to the model, and an artifact only to the stream."""
        tool = call["name"]
        try:
            message = await self._invoke(call, NO_CHECKPOINTS)
        except GraphInterrupt:
            raise RunError(
                f"The tool {tool} called interrupt(), which is not supported in a tool. Remove that call: a tool "
                "that is not read_only() already waits for approval, and the approval can edit its arguments."
            ) from None
        except ParentCommand:
            message = None
        except ToolException as error:
            return _error(call, str(error) or "The tool failed."), {}
        except Exception as error:
            log.warning("The tool %s raised %s.", tool, type(error).__name__)
            log.debug("The tool %s failed", tool, exc_info=True)
            in_doubt = self.toolset.has_effect(tool)
            told = f"The tool failed: {type(error).__name__}: {error}" + "\nIt may be partly done." * in_doubt
            return _error(call, told), {"in_doubt": in_doubt}
        if not isinstance(message, ToolMessage):
            raise RunError(f"The tool {tool} returned a Command, but cannot change the graph. Return text or data.")
        blocks: Any = message.content_blocks
        shown = [one for one in blocks if self._pictures and one["type"] == "image" and one.get("base64")]
        if others := sorted({block["type"] for block in blocks if block not in shown} - {"text"}):
            text = f"{message.text}\n(The tool also returned content that cannot be shown: {', '.join(others)}.)"
            message = message.model_copy(update={"content": text.lstrip()})
        return message, {"pictures": [block["base64"] for block in shown]}

    async def _shortened(self, name: str, text: str) -> str:
        """Returns the start of a long result, and saves all of it in a file."""
        room, size = min(RESULT_TOKENS, self.profile.context_tokens // 4), tokens_in(text)
        if size <= room:
            return text
        stem = fingerprint(self.journal.namespace, self.journal.prefix + name)[:8]
        path = self.toolset.scratch / "results" / f"{stem}.txt"
        await asyncio.to_thread(path.parent.mkdir, parents=True, exist_ok=True)
        await asyncio.to_thread(path.write_bytes, text.encode())
        shown = len(text) * room // size
        rest = f"; read_file with offset={shown} goes on" if self.toolset.has_built_in("read_file") else ""
        return f"{text[:shown]}\n(That was {shown} of {len(text)} characters. All is in {path}{rest}.)"

    async def _finish(self, name: str, entry: Call, message: ToolMessage, facts: dict[str, Any]) -> Result:
        """Saves a call's result in the journal, and sends it to the run's `messages` stream."""
        tool, policy = entry["tool"], self.toolset.policy(entry["tool"])
        result = Result(
            tool=tool,
            arguments=entry["arguments"],
            text=str(message.text),
            failed=message.status == "error",
            facts=facts,
            effect=policy.effect,
            custom=policy.custom,
        )
        await self.journal.put(name, {**entry, "result": result})
        push_message(message.model_copy(update={"id": uuid4().hex, "name": tool}), state_key=None)
        return result

    def _result(self, name: str) -> Result | None:
        result: Result | None = self.journal.get(name, {}).get("result")
        return result

    def _message(self, name: str, call: ToolCall) -> ToolMessage:
        """A result as the model sees it. Labels are given here, in call order, so that a resume gives the same."""
        result = self._result(name)
        assert result
        tool, arguments, text = result["tool"], result["arguments"], result["text"]
        result.setdefault("effect", self.toolset.policy(tool).effect)
        if not result["failed"]:
            text = self.tracker.tell(result, external=bool(result.get("custom") or self.toolset.server_of(tool)))
        elif built_in_name(result) == "read_file" and (server := self._server_that_named(arguments.get("path"))):
            text += f"\nThe {server} server named this path, so it may lie in that server's folder. Try its tools."
        text = text or "(no output)"
        if "requested" in self.journal.get(name):
            text = f"The user changed this call's arguments to {json.dumps(arguments, ensure_ascii=False)}.\n{text}"
        return ToolMessage(text, tool_call_id=call["id"], name=tool, status="error" if result["failed"] else "success")

    def _server_that_named(self, path: object) -> str | None:
        naming = (one for one in self._history if isinstance(one, ToolMessage) and path and str(path) in one.text)
        return next(filter(None, (self.toolset.policy(one.name or "").server for one in naming)), None)


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], status="error")
