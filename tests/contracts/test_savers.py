"""What graphs/storage relies on in the tables of LangGraph's SQLite and Postgres savers."""

import json
from contextlib import closing
from typing import TypedDict
from uuid import uuid4

import pytest
from langgraph.graph import StateGraph

from graphs.config.settings import load_settings
from graphs.persistence import open_saver
from graphs.storage.database import transaction

from databases import database, postgres_url  # noqa: F401


class State(TypedDict):
    request: str
    large: list[str]


@pytest.fixture
def thread(database):  # noqa: F811
    """Returns a graph, a thread's config, and a function that selects the thread's rows."""
    inner = StateGraph(State).add_node("inner", lambda _: {"large": [uuid4().hex]}).set_entry_point("inner").compile()
    builder = StateGraph(State).add_sequence([("begin", lambda _: {"request": "Go."}), ("nested", inner)])
    thread_id = str(uuid4())

    def select(columns, table, rest=""):
        with transaction(load_settings()) as execute:
            return execute(f"SELECT {columns} FROM {table} WHERE thread_id = ? {rest}", thread_id)

    with closing(open_saver(load_settings())) as saver:
        yield builder.set_entry_point("begin").compile(saver), {"configurable": {"thread_id": thread_id}}, select


def test_rows_are_in_order_and_only_the_last_has_no_writes(thread):
    graph, config, select = thread
    graph.invoke({"large": []}, config, durability="sync")
    top = "AND checkpoint_ns = '' ORDER BY checkpoint_id"
    ids, parents, stored = zip(
        *select("checkpoint_id, parent_checkpoint_id, metadata", "checkpoints", top), strict=True
    )
    metadata = [one if isinstance(one, dict) else json.loads(one) for one in stored]
    assert parents == (None, *ids[:-1])
    assert [(one["source"], one["step"]) for one in metadata] == [("input", -1), ("loop", 0), ("loop", 1), ("loop", 2)]
    assert select("DISTINCT checkpoint_id", graph.checkpointer.writes_table, top) == [(one,) for one in ids[:-1]]


@pytest.mark.slow
def test_pruning_leaves_whole_checkpoints_and_nothing_else(thread, database):  # noqa: F811
    graph, config, select = thread
    ends = []
    for _ in range(4):
        graph.invoke({"large": []}, config, durability="sync")
        ends.append(graph.get_state(config))
    assert [graph.get_state(end.config).values for end in ends] == [end.values for end in ends]
    earlier = f"AND checkpoint_id <= '{ends[-2].config['configurable']['checkpoint_id']}'"
    assert select("checkpoint_ns", "checkpoints", earlier) == [("",)] * 4
    assert not select("1", graph.checkpointer.writes_table, earlier)
    if database == "postgres":
        rows = select("checkpoint_ns, checkpoint", "checkpoints")
        used = {(space, *version) for space, saved in rows for version in saved["channel_versions"].items()}
        assert set() < {*select("checkpoint_ns, channel, version", "checkpoint_blobs")} <= used
