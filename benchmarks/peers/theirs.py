"""The peers as contenders, in their own environment. The arguments are the peer and how it is run."""

import asyncio
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from job import SPECIALISTS
from langchain.agents import create_agent
from langchain_core.tools import BaseTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from search import search_tool
from worker import serve

LEAD = "You lead a team. Hand each part of the request to its specialist, several at once where you can."
CITE = " Search the documents yourself, and put the label of its passage after each fact, such as [2]."


def model(role: str) -> ChatOpenAI:
    return ChatOpenAI(model=role, streaming=True, stream_usage=True, use_responses_api=False, max_retries=0)


def deepagents(saver: Any, lead: str = LEAD, tools: Sequence[BaseTool] = ()) -> Any:
    from deepagents import create_deep_agent

    team = [
        {"name": name, "description": prompt, "system_prompt": prompt, "model": model(name), "tools": []}
        for name, prompt in SPECIALISTS.items()
    ]
    return create_deep_agent(model("delegating"), tools, system_prompt=lead, subagents=team, checkpointer=saver)


def langgraph_supervisor(saver: Any, lead: str = LEAD, tools: Sequence[BaseTool] = ()) -> Any:
    from langgraph_supervisor import create_supervisor

    team = [create_agent(model(name), system_prompt=prompt, name=name) for name, prompt in SPECIALISTS.items()]
    builder = create_supervisor(team, model=model("handing-off"), tools=[*tools], prompt=lead, parallel_tool_calls=True)
    return builder.compile(saver)


def patched_supervisor(saver: Any) -> Any:
    """As released, each hand-off is a task of its own, and the first ends the rest. Version 1 has them in one node."""
    from langgraph_supervisor import supervisor

    supervisor.create_react_agent = partial(supervisor.create_react_agent, version="v1")
    return langgraph_supervisor(saver)


def stepwise(saver: Any) -> Any:
    """The textbook supervisor: after every step it reads the messages, and names the next specialist."""
    models = {name: model(name) for name in ("stepwise", *SPECIALISTS)}
    choose = f"You lead a team. Reply with who is next, of {', '.join(SPECIALISTS)}, or with FINISH."

    class State(MessagesState):
        next: str

    async def supervise(state: State) -> dict[str, Any]:
        return {"next": (await models["stepwise"].ainvoke([("system", choose), *state["messages"]])).text}

    async def work(name: str, state: State) -> dict[str, Any]:
        reply = await models[name].ainvoke([("system", SPECIALISTS[name]), *state["messages"]])
        return {"messages": [("user", f"{name}: {reply.text}")]}

    builder = StateGraph(State).add_node("supervisor", supervise).add_edge(START, "supervisor")
    for name in SPECIALISTS:
        builder.add_node(name, partial(work, name)).add_edge(name, "supervisor")
    builder.add_conditional_edges("supervisor", lambda state: END if state["next"] == "FINISH" else state["next"])
    return builder.compile(saver)


async def compete(graph: Any, **options: Any) -> None:
    async def run(thread: str, request: str) -> str:
        config = {"configurable": {"thread_id": thread}}
        state = await graph.ainvoke({"messages": [("user", request)]}, config, **options)
        return "\n\n".join(message.text for message in state["messages"])

    await serve(run)


async def cite(graph: Any) -> None:
    """The second job. The lead has the search tool, since handing the question on would take two more calls."""

    async def run(thread: str, request: str) -> dict[str, Any]:
        state = await graph.ainvoke({"messages": [("user", request)]}, {"configurable": {"thread_id": thread}})
        found = "\n".join(message.text for message in state["messages"] if message.type == "tool")
        _, *parts = re.split(r"^\[(\d+)\] ", found, flags=re.MULTILINE)
        passages = dict(zip(parts[::2], parts[1::2], strict=True))
        return {"text": state["messages"][-1].text, "passages": passages, "claims": []}

    await serve(run)


async def main(peer: str, way: str) -> None:
    build = {one.__name__: one for one in (deepagents, langgraph_supervisor, patched_supervisor, stepwise)}[peer]
    if way == "none":
        await compete(build(None))
        return
    async with AsyncSqliteSaver.from_conn_string(str(Path.cwd() / "checkpoints.sqlite")) as saver:
        if way == "cited":
            await cite(build(saver, LEAD + CITE, [search_tool(Path("passages.json"))]))
        else:
            await compete(build(saver))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
