"""One run's context: its thread, and the models, tools and documents that its agents use."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast
from uuid import uuid4

from langchain_core.messages import HumanMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool
from langgraph.config import get_store
from langgraph.store.base import BaseStore
from pydantic import BaseModel

from agents.errors import RunError, UsageError
from agents.evidence.cell_cache import CellCache
from agents.loop.journal import Journal
from agents.loop.toolset import Toolset
from agents.memory import Memory
from agents.models.budget import Budget, Usage
from agents.models.client import ModelClient
from agents.prompt import clip
from agents.skills import Skills
from agents.types import CustomCheck, Role
from graphs.config.settings import Settings, load_settings, pass_on_tracing
from graphs.run.models import Model, Models
from graphs.run.options import FOR_ONE_TASK, ThreadOptions, VerifyMode, belong_to, on_new_turn
from graphs.run.toolsets import Toolsets, confined
from graphs.state import ClientOptions, Step, TurnUsage
from graphs.storage.database import transaction
from graphs.storage.libraries import describe_unread, libraries_of, memory_of, tell_of_older_reader, thread_libraries
from graphs.storage.search import other_threads, search_conversations
from graphs.storage.threads import Lock, Scope, Thread, Threads, journals_of, lock_thread, uploads_of
from knowledge.errors import KnowledgeError
from knowledge.inventory import Inventory
from knowledge.passages import Passage
from knowledge.retriever import Retriever
from knowledge.sheets import Input, is_table, stage
from tools.sandbox import Outcome

# The key of `configurable` that holds the RunContext. It is an object, which no HTTP client can send.
CONTEXT = "__teamwright_context"
ATTACHED_UNASKED = 50
LIBRARY_TABLES_UNASKED = 10
# In the scratch folder: the review tables that steps compute from.
REVIEW_TABLES = "tables"


class GraphOptions(TypedDict, total=False):
    """What a program can give a graph. docs/reference/python.md describes each."""

    settings: Settings | None
    # One model, "provider:model", or a function from a role's name to either.
    models: Model | Callable[[str], Model] | None
    tools: Sequence[BaseTool]
    roles: Sequence[Role]
    checks: Mapping[str, Sequence[CustomCheck]]
    retriever: BaseRetriever | None
    output: type[BaseModel] | None
    verify: VerifyMode | None


@dataclass
class RunContext:
    """Takes only the thread's id, the user and `chosen` from the caller. All else is in the record and the settings."""

    given: GraphOptions
    roles: Mapping[str, Role]
    thread_id: str | None
    # Where the run starts, if the caller says.
    checkpoint_id: str | None
    # Whose token a server was shown.
    user: str | None
    chosen: ClientOptions
    usage: Usage
    has_checkpointer: bool
    has_breakpoints: bool
    takes_lock: bool
    # Keeps the journals when the graph has no store.
    spare_store: BaseStore
    settings: Settings = field(init=False)
    thread: Thread | None = None
    # The scheduler of each wave of steps.
    schedulers: dict[str, Any] = field(default_factory=dict)
    _reported: Usage = field(init=False)
    _lock: Lock | None = None
    _inventory: Inventory | None = None

    def open(self) -> None:
        self.settings, self._reported = self.given.get("settings") or load_settings(), replace(self.usage)
        pass_on_tracing(self.settings)
        project = self.chosen.project
        if self.thread_id and self.takes_lock:
            self._lock = lock_thread(self.settings, self.thread_id)
        # A server names a stateless run's thread only after it has checked the request.
        if project or (self.user and self.thread_id):
            self.thread = Threads(self.settings).claim(Scope(self.user or "default", project or "default"), self.key)
        elif self.thread_id:
            self.thread = Threads(self.settings).by_id(self.thread_id)
        if self.user and not (self.thread and self.thread.scope.user == self.user):
            raise RunError("The thread is another user's. Begin a new one.")
        if project and self.thread and self.thread.scope.project != project:
            raise UsageError(f"The thread belongs to project {self.thread.scope.project!r}. Begin a new one.")
        if self.thread and self.checkpoint_id and self.takes_lock:
            from graphs.persistence import drop_later_options

            self.thread = drop_later_options(self.settings, self.thread, self.checkpoint_id)

    def close(self) -> None:
        if "tools" in vars(self):
            self.tools.tidy()
        if self.thread and not self.thread_id:
            self._forget_thread(self.thread)
        if self._lock:
            self._lock.release()

    @cached_property
    def key(self) -> str:
        """Names what is stored for the thread. A run with no thread has a name of its own."""
        return self.thread_id or uuid4().hex

    @cached_property
    def tools(self) -> Toolsets:
        return Toolsets(self.settings, self.thread.scope if self.thread else Scope(), self.options, self.key)

    @cached_property
    def models(self) -> Models:
        return Models(self.settings, self.budget, self.role, self.given.get("models"))

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.usage, self.options.get("max_calls"), self.options.get("max_tokens"))

    @property
    def options(self) -> ThreadOptions:
        chosen = cast(ThreadOptions, self.chosen.model_dump(include={"web", "plan"}, exclude_none=True))
        return (self.thread.options if self.thread else ThreadOptions()) | chosen

    @property
    def output_type(self) -> type[BaseModel] | None:
        return self.given.get("output")

    def role(self, name: str) -> Role:
        return self.roles.get(name) or Role(name)

    def reserve_budget(self, steps: Sequence[Step]) -> None:
        """Keeps the verifier from spending what these steps, a review of one, or the typed output will need."""
        self.budget.unfinished = {step["key"] for step in steps if step["status"] == "waiting"}
        if self.output_type or any(step["review"] for step in steps):
            self.budget.unfinished.add("after the steps")

    def new_usage(self) -> TurnUsage:
        """What was used since the last call, so that the nodes' reports add up to the run's usage."""
        now, before = self.usage, self._reported
        self._reported = replace(now)
        used = TurnUsage(
            model_calls=now.model_calls - before.model_calls,
            input_tokens=now.input_tokens - before.input_tokens,
            output_tokens=now.output_tokens - before.output_tokens,
        )
        if cached := now.cached_tokens - before.cached_tokens:
            used["cached_tokens"] = cached
        return used | {"cost": now.cost - before.cost, "currency": now.currency} if now.is_priced else used

    @property
    def skills(self) -> Skills:
        return self.tools.skills

    @property
    def memory(self) -> Memory | None:
        if (chat := self.options.get("chat")) and (chat["person"] or chat.get("is_housekeeping")):
            return None  # these are not the words of the memory's owner
        store, scope = get_store(), self.thread.scope if self.thread else Scope()
        return memory_of(self.settings, scope, store) if store else None

    @property
    def store(self) -> BaseStore | None:
        """The graph's own, if the thread is saved."""
        return get_store() if self.has_checkpointer else None

    @property
    def cell_cache(self) -> CellCache:
        scope = self.thread.scope if self.thread else Scope()
        return CellCache(self.store or self.spare_store, scope.user, scope.project, self.key)

    async def journal(self, step: Step) -> Journal:
        return await Journal.open(
            self.store or self.spare_store, (*journals_of(self.key), step["key"]), step["attempt"]
        )

    async def prepare(self, roles: Iterable[str]) -> None:
        await self.models.prepare(roles, self._verify_mode)

    async def model(self, role: str) -> ModelClient:
        return await self.models.client(role)

    async def verifier(self) -> ModelClient | None:
        return await self.models.verifier(self._verify_mode)

    @property
    def _verify_mode(self) -> VerifyMode | None:
        return self.options.get("verify") or self.given.get("verify") or self.settings.verify

    async def toolset(self, role: str, *, full: bool = False) -> Toolset:
        listed = self.role(role).tools
        patterns = [tool for tool in listed or () if isinstance(tool, str)]
        own = [tool for tool in listed or () if not isinstance(tool, str)]
        toolset = await self.tools.toolset(role, full=full or bool(patterns))
        shared: Any = self.given.get("tools", ()) if role != "writer" or patterns else ()
        toolset = toolset.with_custom([*shared, *own]) if shared or own else toolset
        if (media := self.models.media(role)).vision:
            toolset = replace(toolset, media=media)
        if listed is not None:
            toolset = replace(toolset, chosen=[*patterns, *(tool.name for tool in own)])
        return confined(toolset) if self.user and self.settings.database_url else toolset

    async def attach(self, message: HumanMessage, notices: list[str]) -> HumanMessage:
        """Saves the message's files as the thread's attachments, and returns it as text."""
        media = self.models.media("research")

        def save() -> HumanMessage:
            from graphs.storage.attachments import attach_message, has_attachments

            if not has_attachments(message):
                return message
            self.thread = self.thread or Threads(self.settings).claim(Scope(), self.key)
            text, self.thread, told = attach_message(self.settings, self.thread, message, media)
            notices.extend(told)
            return text

        return await asyncio.to_thread(save)

    def _forget_thread(self, thread: Thread) -> None:
        """A run with no thread has a record only while it lasts, for its project or its attachments."""
        for library in thread_libraries(self.settings, thread):
            library.destroy()
        shutil.rmtree(uploads_of(self.settings.home, thread.id), ignore_errors=True)
        with transaction(self.settings) as execute:
            execute("DELETE FROM threads WHERE id = ?", thread.id)

    async def settle_folder(self, *, approved: bool) -> None:
        """Only the CLI can have offered the folder, and only that one can become the workspace."""
        if self.thread and (folder := self.options.get("offer")):
            if approved:
                await self._record(offer=None, workspace=folder, always=[], always_for={})
            else:
                await self._record(offer=None, declined=True)

    def take_budget(self, turn: int, task: str, *, is_answer: bool) -> None:
        """Gives the budget the new turn's limits. Attachments are read on it, before `begin_turn` records anything."""
        options = self.options
        options |= on_new_turn(options, turn, task, is_answer=is_answer, by_runner=not self.takes_lock)
        self.budget.max_calls, self.budget.max_tokens = options.get("max_calls"), options.get("max_tokens")

    async def begin_turn(self, turn: int, task: str, *, is_answer: bool) -> None:
        """Gives the turn its own options: one task's --yes or --output must never hold for another."""
        if changes := on_new_turn(self.options, turn, task, is_answer=is_answer, by_runner=not self.takes_lock):
            await self._record(**changes)

    async def reopen_turn(self, turn: int) -> None:
        """A later task may have set its options, and then have failed to begin."""
        if not belong_to(self.options, turn):
            await self._record(**FOR_ONE_TASK)

    async def _record(self, **options: Unpack[ThreadOptions]) -> None:
        assert self.thread
        self.thread = await asyncio.to_thread(Threads(self.settings).set_options, self.thread, **options)
        self.tools.options = self.options

    async def inventory(self) -> Inventory:
        if self._inventory is None:
            self._inventory = await asyncio.to_thread(self._take_inventory)
        return self._inventory

    async def describe_documents(self, request: str) -> str:
        parts = [await asyncio.to_thread((await self.inventory()).describe, request)]
        for library in await asyncio.to_thread(thread_libraries, self.settings, self.thread):
            assert self.thread
            with suppress(KnowledgeError):  # the inventory has said so
                parts.append(await asyncio.to_thread(describe_unread, self.thread, library))
        return "\n".join(filter(None, parts))

    async def inputs(self, sources: Sequence[str]) -> list[Input]:
        return await asyncio.to_thread(lay_out, await self.inventory(), sources, self.tools.scratch / "inputs")

    async def conversations(self) -> Callable[[str], list[Passage]] | None:
        if "chat" in self.options:  # a chat app's chats stay apart
            return None
        if not self.thread or not await asyncio.to_thread(other_threads, self.settings, self.thread, 5):
            return None
        return partial(search_conversations, self.settings, self.thread)

    @property
    def secrets(self) -> list[str]:
        return self.settings.secrets

    async def run_block(self, program: str) -> Outcome:
        return await self.tools.run_block(program)

    async def reach(self) -> list[str]:
        lines = await self.tools.reach()
        if tools := self.given.get("tools"):
            names = ", ".join(str(getattr(tool, "name", "")) for tool in tools)
            lines.append(f"Research and code can call these tools: {clip(names, 600)}.")
        return [*lines, "Research can search the user's own documents."] if self.given.get("retriever") else lines

    async def retriever(self, *, attached_only: bool = False) -> Retriever:
        find = thread_libraries if attached_only else libraries_of
        libraries = await asyncio.to_thread(find, self.settings, self.thread)
        if not attached_only:
            await asyncio.to_thread(tell_of_older_reader, libraries[-1])
        return Retriever(libraries=libraries, external=self.given.get("retriever"))

    def _take_inventory(self) -> Inventory:
        *attached, project = libraries_of(self.settings, self.thread)
        files = dict.fromkeys(filter(os.path.isfile, self.options.get("docs", [])), "")
        return Inventory(attached, [project], files | self.options.get("left_out", {}))


def lay_out(inventory: Inventory, sources: Sequence[str], folder: Path) -> list[Input]:
    """The named ones; or else the attached files, tables first, and the library's tables if they are few."""
    documents = [document for document in inventory.documents if document.source in sources]
    if not sources:
        attached = sorted(
            (one for one in inventory.documents if one.attached), key=lambda one: not is_table(one.source)
        )
        tables = [one for one in inventory.documents if not one.attached and is_table(one.source)]
        documents = [*attached[:ATTACHED_UNASKED], *(tables if len(tables) <= LIBRARY_TABLES_UNASKED else [])]
    delimited = [one for one in documents if one.source.lower().endswith((".csv", ".tsv"))]
    encodings = {entry.source: entry.encoding for one in delimited for entry in one.library.entries([one.source])}
    # A review table is cited by its name, since a path would be taken for a file that has left the library.
    made = {name: folder.with_name(REVIEW_TABLES) / name for name in sources if not Path(name).anchor}
    files = made | {document.name: Path(document.source) for document in documents}
    staged = stage(files, folder, encodings, made=made) if files else []
    return [replace(file, source=file.name) if file.name in made else file for file in staged]
