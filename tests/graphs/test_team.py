import asyncio
import random
import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from agents.errors import RunError, UsageError
from graphs.team import build_graph

from scripted import Say, Script, answer, plan, use

THREAD = {"configurable": {"thread_id": "t"}}


def run(script, task="Do it.", **config):
    return build_graph(models=script).invoke({"task": task}, config)


def statuses(state):
    return {step["id"]: step["status"] for step in state["steps"]}


@pytest.mark.slow
def test_outputs_are_delivered_word_for_word_in_plan_order():
    code = "```python\nrow = [0, 0]\nrow[1]  =  2\n```"
    script = Script(supervisor=plan(a="research", b="writer a", c="code", d="math a"))
    script.set(research="NOTES", writer="The  text.", code=code, math="In [1, 5].\nAnswer: 3")
    state = run(script)
    assert state["result"] == f"The  text.\n\n{code}\n\nIn [1, 5].\nAnswer: 3"
    assert (state["research"], state["draft"], state["code"], state["round_count"]) == ("NOTES", "The  text.", code, 1)
    assert script.calls == dict.fromkeys(["supervisor", "research", "writer", "code", "math"], 1)


def test_a_specialist_sees_the_request_its_step_and_its_inputs_only():
    script = Script(supervisor=plan(a="research", b="code", c="writer a"), code="PROGRAM", writer="Text.")
    script.set(research=[use("calculate", expression="6*7"), "NOTES"])
    run(script, "Costs $5 {each}")
    (told,) = script.heard["writer"]
    assert all(part in told for part in ("Costs $5 {each}", "TASK-c", "NOTES"))
    assert not any(part in told for part in ("PROGRAM", "TASK-a", "6*7", "42"))
    assert script.heard["research"][1].endswith("42")


def test_a_step_does_not_wait_for_a_stranger():
    chain_ended = asyncio.Event()

    async def slow(_):
        await asyncio.wait_for(chain_ended.wait(), 20)
        return "SLOW"

    def last(_):
        chain_ended.set()
        return "LAST"

    script = Script(
        supervisor=plan(slow="code", c="math b", b="writer a", a="writer"), code=slow, writer="W", math=last
    )
    assert run(script)["result"] == "SLOW\n\nLAST\n\nW"


@pytest.mark.slow
def test_twelve_steps_run_side_by_side():
    together = asyncio.Barrier(12)

    async def meet(_):
        await asyncio.wait_for(together.wait(), 20)
        return "Here."

    script = Script(supervisor=plan(**{f"s{n}": "writer" for n in range(12)}), writer=meet)
    assert run(script)["result"].count("Here.") == 12


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_any_plan_ends_and_gives_each_step_its_own_inputs(seed):
    rng = random.Random(seed)
    names = [f"s{n}" for n in range(rng.randint(2, 12))]
    needs = {name: rng.sample(names[:at], rng.randint(0, min(at, 3))) for at, name in enumerate(names)}
    broken, inputs = {name for name in names[1:] if rng.random() < 0.2}, {}

    async def work(prompt):
        name = re.search(r"TASK-(\w+)", prompt)[1]
        assert name not in inputs
        inputs[name] = re.findall(r"OUT-(\w+)", prompt)
        await asyncio.sleep(rng.random() / 100)
        return RunError("Broken.") if name in broken else f"OUT-{name}"

    expected = {}
    for name in names:
        is_blocked = any(expected[need] != "done" for need in needs[name])
        expected[name] = "blocked" if is_blocked else "failed" if name in broken else "done"
    shuffled = {name: " ".join(["math", *needs[name]]) for name in rng.sample(names, len(names))}
    graph = build_graph(models=Script(supervisor=plan(**shuffled), math=work))
    given = {"task": "Do it."}, {"max_concurrency": rng.choice([1, 2, 24])}
    state = asyncio.run(graph.ainvoke(*given)) if seed % 2 else graph.invoke(*given)
    assert statuses(state) == expected
    assert inputs == {name: needs[name] for name in names if expected[name] != "blocked"}


@pytest.mark.slow
def test_a_cancelled_run_resumes_without_repeating_finished_steps():
    script = Script(supervisor=plan(a="math", b="writer a", c="code b"), math="SUM", code="PROGRAM")
    graph = build_graph(InMemorySaver(), models=script)

    async def cancel_while_writing():
        script.set(writer=[lambda _: asyncio.sleep(60), "TEXT"])
        running = asyncio.create_task(graph.ainvoke({"task": "Do it."}, THREAD))
        while not (script.heard["writer"] and any(t.result for t in (await graph.aget_state(THREAD)).tasks)):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(cancel_while_writing())
    assert graph.invoke(None, THREAD)["result"] == "TEXT\n\nPROGRAM"
    assert script.calls == {"supervisor": 1, "math": 1, "writer": 2, "code": 1}
    assert "SUM" in script.heard["writer"][1]


def test_a_providers_failure_keeps_the_other_outputs_and_asks_the_supervisor_nothing():
    script = Script(supervisor=plan(a="math", b="writer a", c="code b"), math="SUM", writer=RunError("No balance."))
    state = run(script)
    assert (state["status"], state["result"], state["error"]) == ("partial", "SUM", "No balance.")
    assert statuses(state) == {"a": "done", "b": "failed", "c": "blocked"}
    assert "No balance." in state["messages"][-1].text and script.calls["supervisor"] == 1


def test_an_agents_failure_is_planned_around_and_nothing_is_paid_for_twice():
    plans = [plan(a="math", b="code a"), plan(a="math", c="writer a")]
    script = Script(supervisor=plans, math="SUM", code="  ", writer="TEXT")
    state = run(script)
    assert (state["status"], state["result"], state["round_count"], script.calls["math"]) == ("done", "TEXT", 2, 1)
    assert "empty reply" in script.heard["supervisor"][1] and "SUM" in script.heard["writer"][0]


@pytest.mark.slow
def test_an_agent_that_never_ends_gets_three_plans_at_most():
    script = Script(
        supervisor=plan(a="research"), research=lambda prompt: use("calculate", expression=str(len(prompt)))
    )
    with pytest.raises(RunError, match="30 model calls"):
        run(script)
    assert script.calls == {"supervisor": 3, "research": 90}


def test_finished_work_is_delivered_when_the_second_plan_fails():
    state = run(Script(supervisor=[plan(a="math", b="code"), "No idea."], math="SUM", code=""))
    assert (state["status"], state["result"]) == ("partial", "SUM")


def test_a_bad_plan_goes_back_with_its_errors():
    script = Script(supervisor=[plan(a="poet x"), plan(a="writer")], writer="Text.")
    assert run(script)["result"] == "Text."
    assert 'no agent "poet"' in script.heard["supervisor"][1] and 'needs "x"' in script.heard["supervisor"][1]


def test_a_cut_off_reply_is_marked():
    state = run(Script(supervisor=plan(a="writer"), writer=Say("Half a", finish="length")))
    assert [(check["name"], check["outcome"]) for check in state["steps"][0]["checks"]][-1:] == [("complete", "failed")]


def test_work_that_was_not_run_is_not_shown_as_passed():
    state = run(Script(supervisor=plan(a="code", b="math"), code="All tests pass.", math="Answer: 4"))
    assert [check["outcome"] for step in state["steps"] for check in step["checks"]] == ["failed", "skipped"]


@pytest.mark.slow
def test_a_new_turn_keeps_the_conversation_and_starts_with_fresh_steps():
    script = Script(
        supervisor=[plan(a="research"), plan(b="writer"), answer("Bye.")], research="FIRST", writer="SECOND"
    )
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = build_graph(saver, models=script)
        graph.invoke({"task": "One."}, THREAD)
        state = graph.invoke({"messages": [{"role": "user", "content": [{"type": "text", "text": "Two."}]}]}, THREAD)
        assert (statuses(state), state["research"], state["result"]) == ({"b": "done"}, "", "SECOND")
        assert "FIRST" in script.heard["writer"][0] and "request:\nTwo." in script.heard["writer"][0]
        state = graph.invoke({"task": "Three."}, THREAD)
    assert [message.text for message in state["messages"]] == ["One.", "FIRST", "Two.", "SECOND", "Three.", "Bye."]


def test_a_refused_or_failed_turn_does_not_spoil_the_thread():
    script = Script(supervisor=[RunError("Down."), answer("Hi.")])
    graph = build_graph(InMemorySaver(), models=script)
    for task, error in [("One.", RunError), ("", UsageError), ("x" * 200_001, UsageError)]:
        with pytest.raises(error):
            graph.invoke({"task": task}, THREAD)
    assert graph.invoke({"messages": ["Two."]}, THREAD)["result"] == "Hi."
    assert script.heard["supervisor"][-1].endswith("Request: Two.")


def test_a_long_conversation_is_cut_to_its_latest_part():
    script = Script(supervisor=answer("Hi."))
    history = [f"TURN-{n} " + "word " * 3000 for n in range(30)]
    build_graph(models=script).invoke({"messages": [*history, "Now."]})
    (told,) = script.heard["supervisor"]
    assert "TURN-29" in told and "TURN-20" not in told and len(told) < 40_000


@pytest.mark.parametrize(
    ("task", "chinese"), [("介绍 LangGraph 和 Model Context Protocol 的区别", True), ("What is 道?", False)]
)
def test_a_chinese_request_is_answered_in_chinese(task, chinese):
    script = Script(supervisor=plan(a="writer"), writer="好")
    run(script, task)
    assert ("请用中文回答" in script.heard["writer"][0]) == chinese


def test_studio_can_draw_the_specialists():
    edges = {(edge.source, edge.target) for edge in build_graph().get_graph().edges}
    assert {("supervisor", f"{agent}_agent") for agent in ("research", "writer", "code", "math")} <= edges
