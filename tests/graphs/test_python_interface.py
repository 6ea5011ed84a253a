"""The graphs as parts of another program."""

import asyncio
import base64
from datetime import date
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command
from pydantic import BaseModel

import graphs
from agents.errors import RunError, UsageError
from graphs import Role, assistant, failed, pipeline, read_only, team
from graphs.settings import load_settings
from graphs.storage.threads import Scope, Threads
from graphs.testing import ScriptedModels, plan, tool_call

from helpers import write
from scripted import Say, answer, echo, use

THREAD = {"configurable": {"thread_id": "t"}}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
TEA = "Tea is made from dried leaves."


def heard(models, role, call=0):
    return "\n".join(message.text for message in models.requests[role][call])


def unchanged(messages):
    return echo("\n".join(message.text for message in messages))


@tool
def find_order(id: int) -> str:
    """Finds an order."""
    return f"Order {id} is late."


def test_a_role_has_its_own_prompt_tools_and_model():
    own = ScriptedModels(lawyer=[tool_call("find_order", id=7), tool_call("calculate", expression="1"), "Sue."])
    lawyer = Role("lawyer", "Gives advice", prompt="Be brief.", tools=[read_only(find_order)], model=own("lawyer"))
    models = ScriptedModels(supervisor=plan("lawyer"))
    assert team.build_graph(models=models, roles=[lawyer]).invoke({"task": "Help."})["result"] == "Sue."
    assert "- lawyer: Gives advice" in heard(models, "supervisor") and heard(own, "lawyer").startswith("Be brief.")
    assert [message.status for message in own.requests["lawyer"][2] if message.type == "tool"] == ["success", "error"]


def test_a_built_in_role_changes_only_what_is_given():
    models = ScriptedModels(supervisor=plan("writer"), writer=TEA)
    roles = [Role("writer", prompt="Write as a sailor."), Role("supervisor", prompt="Lead a crew.")]
    team.build_graph(models=models, roles=roles).invoke({"task": "Write."})
    for role, own, kept in (("writer", "Write as a sailor.", "<data> tags"), ("supervisor", "Lead a crew.", "JSON")):
        assert heard(models, role).startswith(own) and kept in heard(models, role)
    assert "- writer: writes" in heard(models, "supervisor")


@pytest.mark.parametrize(("module", "role"), [(team, "writer"), (pipeline, "writer"), (assistant, "assistant")])
def test_every_graph_takes_checks_and_an_agent(module, role):
    replies = iter(["It costs $3.", TEA])
    agent = RunnableLambda(lambda state: {"messages": [*state["messages"], ("ai", next(replies))]})
    models = ScriptedModels(supervisor=plan("writer"), corrector=unchanged, polisher=unchanged)
    checks = {role: [lambda text, _: failed("prices", "Name no prices.") if "$" in text else None]}
    graph = module.build_graph(models=models, roles=[Role(role, agent=agent)], checks=checks)
    assert graph.invoke({"task": "Write."})["result"] == TEA


@pytest.mark.slow
def test_an_agent_of_the_programs_own_can_ask_for_approval_and_its_calls_are_counted():
    own = ScriptedModels(clerk=[tool_call("find_order", id=7), "It is late."])
    clerk = create_agent(own("clerk"), [find_order], middleware=[HumanInTheLoopMiddleware({"find_order": True})])
    models = ScriptedModels(supervisor=plan("c:clerk", "writer<c"), writer=TEA)
    graph = team.build_graph(InMemorySaver(), models=models, roles=[Role("clerk", "Finds orders", agent=clerk)])
    assert "__interrupt__" in graph.invoke({"task": "Where is it?"}, THREAD)
    state = graph.invoke(APPROVE, THREAD)
    assert state["result"] == TEA and "It is late." in heard(models, "writer") and len(own.requests["clerk"]) == 2
    own.requests.clear()
    assert graph.invoke({"task": "And now?"}, THREAD)["usage"]["model_calls"] == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"roles": [Role("lawyer")]}, "needs a description"),
        ({"roles": [Role("My Lawyer", "Advises")]}, "cannot be called"),
        ({"roles": [Role("math", tools=[find_order])]}, "takes no `tools`"),
        ({"roles": [Role("clerk", "Books", prompt="Hi.", agent=RunnableLambda(str))]}, "has an `agent`"),
        ({"checks": {"writter": [print]}}, "unknown role"),
        ({"output": dict}, "Pydantic"),
        ({"retriever": "wiki"}, "LangChain retriever"),
        ({"models": 7}, "chat model"),
    ],
)
def test_a_wrong_argument_is_refused_when_the_graph_is_built(options, cause):
    with pytest.raises(UsageError, match=cause):
        team.build_graph(**options)


def test_models_can_be_named(endpoint):
    endpoint.script.set(planner=plan("writer"), author=TEA)
    graph = team.build_graph(models="deepseek:planner", roles=[Role("writer", model="deepseek:author")])
    assert graph.invoke({"task": "Write."})["result"] == TEA


def test_a_markdown_role_does_not_replace_the_programs_models():
    write(".teamwright/agents/lawyer.md", "---\ndescription: Advises\nmodel: deepseek:other\n---\nBe brief.")
    models = ScriptedModels(supervisor=plan("lawyer"), lawyer="Sue.")
    assert team.build_graph(models=models).invoke({"task": "Help."})["result"] == "Sue."


class Invoice(BaseModel):
    total: int
    due: date


@pytest.mark.parametrize("module", [team, assistant])
def test_typed_output_is_asked_for_again_and_a_failure_keeps_the_result(module):
    shapes = [*['{"total": "a lot"}'] * 2, "None.", '```json\n{"total": 650, "due": "2027-01-31"}\n```']
    models = ScriptedModels(supervisor=answer("Pay 650."), assistant="Pay 650.", writer=shapes)
    graph = module.build_graph(InMemorySaver(), models=models, output=Invoice)
    state = graph.invoke({"task": "What do I owe?"}, THREAD)
    assert (state["status"], state["result"], state["output"]) == ("partial", "Pay 650.", None)
    assert "did not fit Invoice" in state["error"] and "due: Field required" in heard(models, "writer", 1)
    state = graph.invoke({"resume": True}, THREAD)
    assert (state["output"], state["usage"]["model_calls"]) == ({"total": 650, "due": "2027-01-31"}, 5)


@pytest.mark.slow
def test_usage_is_the_turns_across_its_approvals(endpoint, set_variables):
    set_variables(TEAMWRIGHT_PRICES="*=$1000/2000")
    endpoint.script.set(assistant=[use("find_order", id=7), "Late."])
    graph = assistant.build_graph(InMemorySaver(), tools=[find_order])
    graph.invoke({"task": "Look."}, THREAD)
    used = {"model_calls": 2, "input_tokens": 200, "output_tokens": 20, "cost": 0.24, "currency": "$"}
    assert graph.invoke(APPROVE, THREAD)["usage"] == pytest.approx(used)
    assert graph.invoke({"task": "Again."}, THREAD)["usage"]["model_calls"] == 1


@pytest.mark.parametrize("where", ["builder", "compile"])
def test_a_builder_takes_further_nodes_and_roles(where):
    roles, noted = {where: {"roles": [Role("lawyer", "Advises")]}}, []
    builder = team.make_builder(**roles.get("builder", {}))
    builder.add_node("audit", lambda state: noted.append(state["result"])).add_edge("finish", "audit")
    models = ScriptedModels(supervisor=plan("lawyer"), lawyer="Sue.")
    graph = team.compile_graph(builder, models=models, **roles.get("compile", {}))
    assert isinstance(builder, StateGraph) and [graph.invoke({"task": "Help."})["result"]] == noted == ["Sue."]
    with pytest.raises(UsageError, match="compile_graph"):
        builder.compile().invoke({"task": "Help."})


def test_a_role_with_no_scripted_reply_says_so():
    with pytest.raises(RunError, match="No reply is scripted for supervisor"):
        team.build_graph(models=ScriptedModels()).invoke({"task": "Help."})


@pytest.mark.slow
def test_the_answers_stream_shows_no_other_text_and_ends_with_the_result(endpoint, token_by_token):
    endpoint.script.set(supervisor=plan("r:research", "writer<r"), research="NOTES", writer=["It costs $3.", TEA])
    checks = {"writer": [lambda text, _: failed("prices", "Name no prices.") if "$" in text else None]}
    graph = team.build_graph(InMemorySaver(), checks=checks)
    assert [*graphs.stream_answer(graph, {"task": "Write."}, THREAD)] == [
        *("It costs ", "It costs $3.", TEA[:9], TEA[:18], TEA[:27], TEA)
    ]

    async def follow_up():
        return [text async for text in graphs.astream_answer(graph, {"task": "Thanks."}, THREAD)]

    endpoint.script.set(supervisor=answer("Welcome."))
    assert asyncio.run(follow_up()) == ["Welcome."]


@pytest.mark.slow
def test_a_system_message_instructs_every_role_until_another_comes():
    models = ScriptedModels(supervisor=plan("r:research", "writer<r"), research="Notes.", writer=TEA)
    graph = team.build_graph(InMemorySaver(), models=models)
    graph.invoke({"messages": [SystemMessage("Never name a price."), ("user", "Write.")]}, THREAD)
    graph.invoke({"task": "Again."}, THREAD)
    graph.invoke({"messages": [("user", "Once more."), ("system", "Be formal.")]}, THREAD)
    for role in ("supervisor", "research", "writer"):
        first, second, third = models.requests[role]
        assert "Never name a price." in first[0].text and "Never name a price." in second[0].text
        assert "Be formal." in third[0].text and "Never" not in heard(models, role, 2) and "Once more." in third[1].text


@pytest.mark.slow
def test_a_run_shows_the_supervisors_reasoning_and_the_tool_calls(endpoint):
    planning = Say(plan("research"), reasoning={"reasoning_content": "Only a look-up."})
    endpoint.script.set(supervisor=planning, research=[use("find_order", id=7), "Late."])
    graph = team.build_graph(tools=[read_only(find_order)])
    parts = [*graph.stream({"task": "Where is it?"}, stream_mode=["updates", "messages"])]
    updates = {name: update for mode, part in parts if mode == "updates" for name, update in part.items()}
    messages = [part[0] for mode, part in parts if mode == "messages"]
    assert updates["supervisor"]["supervisor_thoughts"] == "Only a look-up."
    assert [call["name"] for one in messages for call in getattr(one, "tool_calls", ())] == ["find_order"]
    assert any(one.type == "tool" and "Order 7 is late." in one.text for one in messages)
    assert not any('"steps"' in one.text for one in messages)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("context", [{"customer": "north"}, SimpleNamespace(customer="north")])
def test_a_programs_own_context_reaches_its_tools(context):
    def whose(runtime: ToolRuntime) -> str:
        """Names the customer."""
        return f"It is {runtime.context.customer}."

    models = ScriptedModels(assistant=[tool_call("whose"), "Done."])
    assistant.build_graph(models=models, tools=[read_only(whose)]).invoke({"task": "Who?"}, context=context)
    assert "It is north." in heard(models, "assistant", 1)


def file_message(content=b"The door code is 4471.", **block):
    file = {"type": "file", "base64": base64.b64encode(content).decode(), "extras": {"filename": "door.txt"}}
    return {"role": "user", "content": [{"type": "text", "text": "What is the code?"}, block or file]}


@pytest.mark.slow
def test_a_run_with_no_thread_reads_an_attachment_and_leaves_nothing(embedded):
    models = ScriptedModels(supervisor=plan("research"), research="It is 4471 [1].")
    state = team.build_graph(models=models).invoke({"messages": [file_message(), ("user", "Well?")]})
    assert state["citations"][0]["text"] == "The door code is 4471."
    home = load_settings().home
    assert Threads(load_settings()).latest_first(Scope()) == [] and not [
        *home.glob("libraries/*/"),
        *home.glob("uploads/*"),
    ]


def test_a_refused_attachment_does_not_block_the_thread():
    graph = team.build_graph(InMemorySaver(), models=ScriptedModels(supervisor=answer("Hi.")))
    with pytest.raises(UsageError, match="never opened"):
        graph.invoke({"messages": [file_message(type="file", url="file:///etc/hostname")]}, THREAD)
    assert graph.invoke({"task": "Hello."}, THREAD)["result"] == "Hi."


@pytest.mark.slow
@pytest.mark.parametrize("config", [THREAD, None])
def test_a_client_chooses_the_project_and_the_web(cli, embedded, config):
    cli("kb", "add", write("fares.md", "The ferry costs 38 euros."), "--project", "travel")
    models = ScriptedModels(supervisor=plan("research"), research="It costs 38 euros [1].")
    graph = team.build_graph(config and InMemorySaver(), models=models)
    state = graph.invoke({"task": "What does the ferry cost?"}, config, context={"project": "travel", "web": True})
    assert state["citations"][0]["source"].endswith("fares.md") and "search the web" in heard(models, "supervisor")
    assert graph.get_context_jsonschema()["properties"].keys() == {"project", "web", "plan"}
    if config:
        with pytest.raises(UsageError, match="belongs to project 'travel'"):
            graph.invoke({"task": "Again."}, config, context={"project": "other"})
        graph.invoke({"task": "Again."}, config)
        assert "search the web" not in heard(models, "supervisor", 1)
