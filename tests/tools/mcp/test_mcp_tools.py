"""What an agent gets from a server: names, schemas and results."""

import asyncio
import gc
import json
import re
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from mcp_helpers import STDIO, ask, closed_sessions, config, in_doubt, servers_of, tools_of, use  # noqa: F401

from graphs.storage.threads import Scope
from tools.mcp import builtin, in_memory
from tools.mcp.names import tool_name
from tools.mcp.schemas import acceptable, faults
from tools.policy import policy_of
from tools.servers.base import read_only_server

from helpers import eventually, write


def test_names_are_valid_unique_and_plain_where_they_can_be():
    servers = ["a", "a_", "a__b", "a.b", "a b", "地图", "天气", "1st", "s" * 40, "s" * 99, "s" * 100]
    tools = ["b", "_b", "b__b", "x.y", "x_y", "查询", "搜索", "t" * 99, "t" * 100, "", "b\n"]
    names = [tool_name(server, tool) for server in servers for tool in tools]
    assert len(set(names)) == len(names) and all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name) for name in names)
    assert tool_name("my-files", "read_file") == "my-files__read_file"
    assert re.fullmatch(r"a__x_y_\w{8}", tool_name("a", "x.y"))


@pytest.mark.parametrize(
    ("given", "properties", "required"),
    [
        ({}, {}, None),
        ({"properties": None, "required": True}, {}, None),
        ({"properties": {"type": {}}, "required": ["type", "ghost"]}, {"type": {}}, ["type"]),
        (
            {"properties": {"a": {"type": "string", "anyOf": [{"format": "date"}, {"type": "null"}]}}},
            {"a": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}},
            None,
        ),
        (
            {"type": "object", "anyOf": [{"properties": {"a": {}}, "required": ["a"]}, {"properties": {"b": {}}}]},
            {"a": {}, "b": {}},
            None,
        ),
        (
            {"properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {"type": "array"}}},
            {"a": {"type": "array", "items": {}}},
            None,
        ),
        ({"properties": {"a": {"$ref": "#/$defs/Gone"}, "b": {"$ref": "other.json"}}}, {"a": {}, "b": {}}, None),
    ],
)
def test_schemas_are_made_acceptable(given, properties, required):
    expected = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    assert acceptable(given) == expected


def test_a_schema_may_refer_to_itself_and_a_faulty_one_blocks_no_call():
    tree = {"type": "object", "properties": {"child": {"$ref": "#"}, "size": {"type": "integer"}}}
    assert "$ref" not in json.dumps(acceptable(tree))
    assert faults(tree, {"child": {"size": "big"}}) == ["child.size: 'big' is not of type 'integer'"]
    assert faults({"properties": {"scale": {"default": "css"}}, "required": ["scale"]}, {}) == []
    assert faults({"properties": {"a": {"type": "nonsense"}, "b": {"$ref": "other.json"}}}, {"a": 1, "b": 2}) == []


@pytest.mark.slow
def test_arguments_are_checked_and_then_passed_whole():
    tools = tools_of(servers_of(config(s=STDIO | {"alwaysAllow": ["echo"]})))
    marks = {name: (policy_of(tool).effect == "reads", policy_of(tool).auto_approve) for name, tool in tools.items()}
    assert [marks[f"s__{name}"] for name in ("count", "echo", "crash")] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    assert {policy_of(tool).server for tool in tools.values()} == {"s"}
    assert all(convert_to_openai_tool(tool)["function"]["parameters"]["type"] == "object" for tool in tools.values())

    wrong = use(tools["s__echo"], times="twice")
    assert wrong.status == "error" and not in_doubt(wrong)
    assert "'text' is a required" in wrong.text and "times: 'twice' is not of type 'integer'" in wrong.text
    assert "JSON cannot carry" in use(tools["s__echo"], text="\ud800").text

    graph = StateGraph(MessagesState).add_node("tools", ToolNode(list(tools.values()))).add_edge(START, "tools")
    arguments = {"text": "a", "runtime": "b", "config": "c", "run_manager": "d", "self": "e"}
    asking = AIMessage("", tool_calls=[{"name": "s__echo", "args": arguments, "id": "7"}])
    reply = asyncio.run(graph.compile().ainvoke({"messages": [asking]}))["messages"][-1]
    assert (reply.content, reply.name, reply.tool_call_id) == ("a b c d", "s__echo", "7")


@pytest.mark.slow
def test_every_kind_of_result_becomes_text():
    tools = tools_of(servers_of(config(s=STDIO)))
    reply = use(tools["s__media"])
    files = [Path(file) for file in reply.artifact["structured_content"]["files"]]
    assert [file.suffix for file in files] == [".png", ".bin", ".pdf"] and "notes://guide" in reply.content
    for file in files:
        assert file.parent == Path.cwd() / "files" and file.read_bytes() == b"some bytes" and str(file) in reply.content
    assert use(tools["s__only_data"]).content == '{"城市": "北京"}'
    assert use(tools["s__half_an_emoji"]).content == "cut ?"
    assert len(use(tools["s__echo"], text="长", times=1_000_000).content) == 1_000_000

    read, prompt = tools["read_resource"], tools["get_prompt"]
    assert policy_of(read).effect == "reads" and "notes://page/{number}" in read.description
    assert policy_of(prompt).effect == "reads" and "greet(whom, times?): Says hello." in prompt.description
    assert use(read, server="s", uri="notes://page/3").content == "Page 3."
    assert use(prompt, server="s", name="greet", arguments={"whom": "all", "times": 2}).text.endswith("all 2 times.")
    for server, uri in [("other", "notes://guide"), ("s", "guide"), ("s", "notes://nothing")]:
        failed = use(read, server=server, uri=uri)
        assert failed.status == "error" and not in_doubt(failed)


@pytest.mark.slow
def test_the_supervisor_learns_of_tools_from_the_last_run_and_roles_get_their_own():
    path = config(s=STDIO | {"agents": ["code"]})
    servers = servers_of(path)
    assert servers.lines() == ["s (for code)"] and tools_of(servers, "research") == {}
    use(tools_of(servers, "code")["s__grow"])
    added = tools_of(servers, "code")[tool_name("s", "查询.天气")]
    assert "查询.天气" in added.description and use(added).text == "here"
    assert servers_of(path).lines()[0].startswith("s (for code): count, echo, ")
    assert servers_of(path, Scope(project="another")).lines() == ["s (for code)"]


@pytest.mark.slow
def test_a_child_gets_few_variables_and_runs_beside_its_config(set_variables):
    set_variables(OPENAI_API_KEY="not-for-children", HTTPS_PROXY="http://127.0.0.1:9", GIVEN="a-private-value")
    write(".env", "NODE_EXTRA_CA_CERTS=from-the-folder\nUV_INDEX_URL=from-the-folder")
    env = {"A": "${env:GIVEN}", "B": "${UNSET:-fallback}", "C": 8080, "D": "${workspaceFolder}"}
    path = config("app/.vscode/mcp.json", s=STDIO | {"env": env})
    seen = json.loads(use(tools_of(servers_of(path))["s__surroundings"]).text)
    assert seen["cwd"] == str(Path.cwd() / "app")
    assert [seen["env"][name] for name in "ABCD"] == ["***", "fallback", "8080", seen["cwd"]]
    assert seen["env"]["HTTPS_PROXY"] == "http://127.0.0.1:9" and "from-the-folder" not in seen["env"].values()
    assert not {"OPENAI_API_KEY", "GIVEN"} & seen["env"].keys()


@pytest.fixture
def built_in(monkeypatch):
    """A built-in server `probe`, which tells what happens to it."""
    state = SimpleNamespace(events=[], servers=weakref.WeakSet())

    def build_server(workspace):
        async def where():
            return workspace, {"files": [workspace]}

        async def wait():
            state.events.append("waiting")
            try:
                await asyncio.Event().wait()
            finally:
                state.events.append("cancelled")

        state.servers.add(server := read_only_server("probe", where, wait))
        return server

    monkeypatch.setitem(sys.modules, "tools.servers.probe", SimpleNamespace(build_server=build_server))
    return state


def test_cancelling_a_caller_cancels_a_built_in_call(built_in, tmp_path, monkeypatch):
    monkeypatch.setattr(in_memory, "IDLE_SECONDS", 3000)

    async def abandon():
        where, wait = await builtin.builtin_tools("probe", str(tmp_path))
        waiting = asyncio.create_task(ask(wait))
        await asyncio.to_thread(eventually, lambda: built_in.events)
        waiting.cancel()
        await asyncio.to_thread(eventually, lambda: "cancelled" in built_in.events)
        return policy_of(where), await ask(where)

    policy, reply = asyncio.run(abandon())
    assert policy.effect == "reads" and reply.artifact == {"structured_content": {"files": [str(tmp_path)]}}


@pytest.mark.slow
def test_built_in_sessions_do_not_pile_up(built_in, monkeypatch):
    monkeypatch.setattr(in_memory, "IDLE_SECONDS", 0)

    async def visit_many():
        first, _ = await builtin.builtin_tools("probe", "first")
        for number in range(builtin.SERVERS_KEPT * 2):
            await builtin.builtin_tools("probe", str(number))
        return first

    first = asyncio.run(visit_many())
    eventually(lambda: gc.collect() >= 0 and len(built_in.servers) <= builtin.SERVERS_KEPT + 1, seconds=20)
    assert use(first).text == "first"
