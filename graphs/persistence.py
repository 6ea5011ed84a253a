"""The checkpointer and the store, on the home's one SQLite file, for the CLI, Python and `langgraph dev` alike."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from agents.errors import UsageError
from agents.journal import erase
from graphs.database import connect, setup_lock
from graphs.libraries import thread_libraries
from graphs.locks import lock_path, lock_thread
from graphs.places import changes_of, journals_of, scratch_of, transcript_of, uploads_of
from graphs.settings import Settings, load_settings
from graphs.threads import Threads, note_activity
from graphs.transcript import Record, transcript

if TYPE_CHECKING:
    from graphs.compiled import Graph

GRAPHS = ("team", "pipeline", "assistant")


class Saver(SqliteSaver):
    """Serves `invoke` and `ainvoke`, on any loop; the library's savers each serve one. Keeps threads' records too."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(connect(settings.home))
        self.settings = settings
        with setup_lock(settings.home):
            self.setup()

    def close(self) -> None:
        with self.lock:  # a write may have outlived a cancelled run
            self.conn.close()

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if "request" in new_versions and not config["configurable"].get("checkpoint_ns"):
            graph = (config.get("metadata") or {}).get("graph_id") or metadata.get("graph_id", "")
            request = checkpoint["channel_values"].get("request", "")
            thread_id, parent = str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_id")
            with self.cursor() as cursor:
                note_activity(
                    lambda sql, *values: cursor.execute(sql, values).fetchall(), thread_id, str(graph), str(request)
                )
                # Each checkpoint holds the whole state, so those of earlier turns are dead weight.
                for table in ("checkpoints", "writes"):
                    cursor.execute(
                        f"DELETE FROM {table} WHERE thread_id = ? AND checkpoint_id < ?", (thread_id, parent)
                    )
        return super().put(config, checkpoint, metadata, new_versions)

    def delete_thread(self, thread_id: str) -> None:
        """Everything that the thread stored. Its record goes last, so that a deletion cut short can be repeated."""
        home, thread_id = self.settings.home, str(thread_id)
        lock = lock_thread(self.settings, thread_id)
        try:
            for library in thread_libraries(self.settings, Threads(self.settings).by_id(thread_id)):
                library.destroy()
            for folder in (scratch_of(home, thread_id), changes_of(home, thread_id), uploads_of(home, thread_id)):
                if folder.exists():
                    shutil.rmtree(folder)
            with closing(Store(self.settings)) as store:
                erase(store, journals_of(thread_id))
                erase(store, transcript_of(thread_id))
            super().delete_thread(thread_id)
            with self.cursor() as cursor:
                cursor.execute("DELETE FROM threads WHERE id = ?", (thread_id,))
        finally:
            lock.release()
        with suppress(OSError):
            lock_path(home, thread_id).unlink()

    def values(self, thread_id: str) -> dict[str, Any]:
        saved = self.get({"configurable": {"thread_id": thread_id}})
        return saved["channel_values"] if saved else {}

    def graph_of(self, thread_id: str) -> str:
        """The one that ran last on the thread, or "" if none has."""
        saved = self.get_tuple({"configurable": {"thread_id": thread_id}})
        return str(saved.metadata.get("graph_id", "")) if saved else ""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in await asyncio.to_thread(lambda: [*self.list(config, **options)]):
            yield saved

    async def aput(self, *arguments: Any, **named: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *arguments, **named)

    async def aput_writes(self, *arguments: Any, **named: Any) -> None:
        await asyncio.to_thread(self.put_writes, *arguments, **named)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)


class Store(SqliteStore):
    def __init__(self, settings: Settings) -> None:
        super().__init__(connect(settings.home))
        self.conn.isolation_level = None  # the store begins its own transactions
        with setup_lock(settings.home):
            self.setup()

    def close(self) -> None:
        self.conn.close()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)


def delete_thread(settings: Settings, thread_id: str) -> None:
    with closing(Saver(settings)) as saver:
        saver.delete_thread(thread_id)


@contextmanager
def open_records(settings: Settings) -> Iterator[Callable[[str], list[Record]]]:
    """A function from a thread's id to its whole conversation."""
    with closing(Saver(settings)) as saver, closing(Store(settings)) as store:
        yield lambda thread_id: transcript(thread_id, saver.values(thread_id), store)


@contextmanager
def open_saved_graph(name: str, settings: Settings, folder: Path | None = None) -> Iterator["Graph"]:
    if name not in GRAPHS:
        raise UsageError(f"There is no graph {name!r}. Choose from {', '.join(GRAPHS)}.")
    with closing(Saver(settings)) as saver, closing(Store(settings)) as store:
        specialists = {"folder": folder} if name == "team" else {}
        graph = import_module(f"graphs.{name}").build_graph(saver, store, settings=settings, **specialists)
        yield graph.with_config(metadata={"graph_id": name})


@asynccontextmanager
async def server_checkpointer() -> AsyncIterator[Saver]:
    with closing(await asyncio.to_thread(lambda: Saver(load_settings()))) as saver:
        yield saver


@asynccontextmanager
async def server_store() -> AsyncIterator[Store]:
    with closing(await asyncio.to_thread(lambda: Store(load_settings()))) as store:
        yield store
