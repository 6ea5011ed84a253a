"""Breakpoints and `update_state`: every edit counts or is refused."""

import asyncio
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command

from graphs import assistant, pipeline, team
from graphs.testing import ScriptedModels, plan, tool_call

from scripted import answer, echo

THREAD = {"configurable": {"thread_id": "t"}}
TEA, COFFEE = "Tea is made from dried leaves.", "Coffee is made from roasted beans."


def text(messages):
    return "\n".join(message.text for message in messages)


def unchanged(messages):
    return echo(text(messages))


class Run:
    def __init__(self, module, stop, task="Write about tea.", options=None, **replies):
        defaults = {"supervisor": plan("r:research", "w:writer<r"), "research": "From China.", "writer": TEA}
        self.models = ScriptedModels(**defaults | {"corrector": unchanged, "polisher": unchanged} | replies)
        self.graph = module.build_graph(InMemorySaver(), models=self.models, **options or {})
        self.graph.invoke({"task": task}, THREAD, interrupt_before=stop)

    @property
    def state(self):
        return self.graph.get_state(THREAD).values

    def edit(self, **values):
        self.graph.update_state(THREAD, values)
        return self

    def finish(self):
        return self.graph.invoke(None, THREAD)

    def heard(self, role):
        return [*map(text, self.models.requests[role])]


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "key"), [("corrector", "draft"), ("polisher", "corrected"), ("finish", "polished")])
def test_an_edited_text_is_what_goes_on(stop, key):
    state = Run(pipeline, [stop]).edit(**{key: COFFEE}).finish()
    assert state["result"] == state[key] == COFFEE
    assert [check["name"] for step in state["steps"] for check in step["checks"]].count("edited") == 1


def test_a_breakpoint_comes_after_the_steps_that_are_needed():
    run = Run(team, ["writer_agent"])
    assert (run.state["research"], run.heard("writer")) == ("From China.", [])
    asyncio.run(run.graph.aupdate_state(THREAD, {"research": "From Yunnan."}))
    assert run.graph.get_state(THREAD).next == ("writer_agent",)
    assert run.finish()["research"] == "From Yunnan." and "Yunnan" in run.heard("writer")[0]
    assert len(run.heard("supervisor")) == len(run.heard("research")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["begin", "supervisor", "research_agent"])
@pytest.mark.parametrize("key", ["task", "request"])
def test_an_edited_question_is_planned_and_answered(stop, key):
    run = Run(team, [stop]).edit(**{key: "Write about coffee."})
    assert run.finish()["messages"][0].text == "Write about coffee."
    for role in ("supervisor", "research", "writer"):
        assert "about coffee" in run.heard(role)[-1] and "about tea" not in run.heard(role)[-1]


@pytest.mark.parametrize(("module", "role"), [(team, "research_agent"), (pipeline, "writer"), (assistant, "assistant")])
def test_the_question_can_be_edited_as_a_message(module, role):
    run = Run(module, [role], assistant=COFFEE)
    run.edit(messages=[HumanMessage("Write about coffee.", id=run.state["request_id"])]).finish()
    assert "about coffee" in run.heard(role.removesuffix("_agent"))[0]


def test_a_removed_step_is_not_run_and_an_added_one_is():
    run = Run(team, ["research_agent"], math="Forty-two.")
    added = {"id": "m", "agent": "math", "task": "Count the cups."}
    state = run.edit(steps=[{**run.state["steps"][1], "task": "Keep it short."}, added]).finish()
    assert (state["result"], run.heard("research")) == (f"{TEA}\n\nForty-two.", [])
    assert "Keep it short." in run.heard("writer")[0] and "Count the cups." in run.heard("math")[0]


@pytest.mark.slow
def test_a_plan_that_waits_for_approval_can_be_edited_and_still_waits():
    models = ScriptedModels(supervisor=plan("r:research", "w:writer<r"), writer=TEA)
    graph = team.build_graph(InMemorySaver(), models=models)
    steps = graph.invoke({"task": "Write."}, THREAD, context={"plan": True})["steps"]
    graph.update_state(THREAD, {"steps": steps[1:]})
    (call,) = graph.invoke(None, THREAD)["__interrupt__"][0].value["action_requests"]
    assert "writer" in call["description"] and "research" not in call["description"]
    assert graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)["result"] == TEA


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "stop", "values", "cause"),
    [
        (pipeline, "polisher", {"draft": COFFEE}, "already used"),
        (pipeline, "corrector", {"request": "Other."}, "already worked"),
        (pipeline, "corrector", {"steps": []}, "fixed"),
        (pipeline, "corrector", {"draft": ""}, "cannot be empty"),
        (team, "writer_agent", {"result": "Mine."}, "No node would read"),
        (team, "writer_agent", {"math": "Mine."}, "0 steps"),
        (team, "writer_agent", {"messages": ["And shorter."]}, "new message"),
        (team, "research_agent", {"steps": [{"id": "x", "agent": "cook"}]}, "no agent"),
        (team, "research_agent", {"steps": [{"id": "r", "needs": ["w"]}, {"id": "w"}]}, "circle"),
        (team, "research_agent", {"steps": [{"id": "r", "needs": ["x"]}]}, "no step"),
        (team, "research_agent", {"steps": [{"id": "r", "task": 7}]}, "not valid"),
        (team, "research_agent", {"steps": [{"id": "r", "key": "k"}]}, "records what happened"),
        (team, "research_agent", {"steps": []}, "No step is left"),
        (team, "writer_agent", {"reserch": "Mine."}, "No node would read"),
        (team, "writer_agent", {"memories": None}, "not valid"),
        (team, "writer_agent", {"messages": [HumanMessage([{"type": "image", "base64": "AA=="}])]}, "cannot attach"),
        (team, "begin", {"research": "Mine."}, "about to begin"),
        (team, None, {"draft": COFFEE}, "has finished"),
        (team, None, {"request": "Other."}, "already worked"),
    ],
)
def test_an_edit_that_would_not_count_is_refused(module, stop, values, cause):
    run = Run(module, stop and [stop])
    before = run.state
    with pytest.raises(InvalidUpdateError, match=cause):
        run.edit(**values)
    assert run.state == before and run.finish()["result"] == TEA


def test_a_step_that_has_had_effects_cannot_be_started_again():
    def pay(sum: int) -> str:
        """Pays."""
        return "Paid."

    calls = [tool_call("pay", sum=1), tool_call("pay", sum=2)]
    run = Run(assistant, None, options={"tools": [pay]}, assistant=calls)
    run.graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    with pytest.raises(InvalidUpdateError, match="already called pay"):
        run.edit(request="Pay less.")


@pytest.mark.slow
@pytest.mark.parametrize("as_copy", [False, True])
@pytest.mark.parametrize(
    ("module", "node", "edit"),
    [
        (pipeline, "writer", lambda output: output | {"draft": COFFEE}),
        (pipeline, "writer", lambda output: output | {"steps": [output["steps"][0] | {"output": COFFEE}]}),
        (team, "writer_agent", lambda output: output | {"steps": [output["steps"][0] | {"output": COFFEE}]}),
    ],
)
def test_a_nodes_whole_output_can_be_sent_back_edited_to_fork_a_finished_run(module, node, edit, as_copy):
    """As Studio does, from the checkpoint before the node."""
    run = Run(module, None)
    before = next(saved for saved in run.graph.get_state_history(THREAD) if node in saved.next)
    values = edit(next(task.result for task in before.tasks if task.name == node))
    fork = run.graph.update_state(before.config, *(([(values, node)], "__copy__") if as_copy else (values, node)))
    assert run.graph.invoke(None, fork)["result"] == COFFEE and len(run.heard("writer")) == 1


@pytest.mark.slow
def test_a_fork_at_one_step_keeps_the_steps_that_do_not_need_it():
    run = Run(team, None, supervisor=plan("research", "writer<research", "math<writer"), math="Two.")
    before = next(saved for saved in run.graph.get_state_history(THREAD) if "writer_agent" in saved.next)
    (step,) = next(task.result["steps"] for task in before.tasks if task.name == "writer_agent")
    run.graph.invoke(
        None, run.graph.update_state(before.config, {"steps": [step | {"output": COFFEE}]}, "writer_agent")
    )
    assert len(run.heard("research")) == 1 and COFFEE in run.heard("math")[1]


def test_a_whole_state_can_be_sent_back_with_one_change():
    run = Run(team, ["collect"], supervisor=plan("writer"))
    assert run.edit(**run.state | {"steps": [run.state["steps"][0] | {"output": COFFEE}]}).finish()["result"] == COFFEE


def test_a_command_cannot_edit_what_would_be_ignored():
    run = Run(pipeline, ["corrector"])
    with pytest.raises(InvalidUpdateError, match="update_state"):
        run.graph.invoke(Command(update={"draft": COFFEE}), THREAD)


@pytest.mark.slow
def test_a_removed_system_message_no_longer_instructs():
    run = Run(team, None, supervisor=answer("No."))
    run.graph.invoke({"messages": [SystemMessage("Be formal.", id="s"), ("user", "Hello.")]}, THREAD)
    run.edit(messages=[RemoveMessage("s")]).graph.invoke({"task": "Again."}, THREAD)
    assert ["Be formal." in heard for heard in run.heard("supervisor")] == [False, True, False]


def test_added_nodes_have_their_own_keys_and_their_edits_count():
    class Notes(TypedDict):
        published: str

    builder = pipeline.make_builder(state=Notes)
    builder.edges.remove(("writer", "corrector"))
    builder.add_node("redact", lambda state: {"draft": state["draft"].replace("dried", "secret")})
    builder.add_node("publish", lambda state: {"published": state["result"]})
    builder.add_edge("writer", "redact").add_edge("redact", "corrector").add_edge("finish", "publish")
    models = ScriptedModels(writer=TEA, corrector=unchanged, polisher=unchanged)
    graph = pipeline.compile_graph(builder, InMemorySaver(), models=models)
    assert "secret leaves" in graph.invoke({"task": "Write."}, THREAD, interrupt_before=["publish"])["result"]
    graph.update_state(THREAD, {"result": COFFEE})
    assert graph.invoke(None, THREAD)["published"] == COFFEE


def test_an_edited_reply_is_what_the_next_turn_remembers():
    run = Run(team, None, supervisor=answer("No."))
    reply = run.state["messages"][-1]
    run.edit(messages=[AIMessage("Yes, and at length.", id=reply.id, response_metadata=reply.response_metadata)])
    run.graph.invoke({"task": "What did you say?"}, THREAD)
    assert "Yes, and at length." in run.heard("supervisor")[-1]


def test_the_drawing_shows_the_supervisor_its_specialists_and_the_end():
    edges = {(edge.source, edge.target) for edge in team.build_graph().get_graph().edges}
    nodes = ["research_agent", "writer_agent", "code_agent", "math_agent", "corrector", "polisher"]
    assert edges == {
        *[("__start__", "begin"), ("begin", "supervisor"), ("approval", "supervisor"), ("finish", "__end__")],
        *[("supervisor", name) for name in (*nodes, "approval", "finish")],
        *[(name, "collect") for name in nodes],
        *[("collect", name) for name in ("supervisor", "approval", "finish")],
    }
