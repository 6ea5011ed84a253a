"""The caller's own tools and checks in the agent loop, and approvals that edit a call."""

import asyncio
import threading
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

import graphs
from agents.checks import failed, passed
from agents.errors import RunError
from agents.types import Role
from graphs import assistant, team
from graphs.run import runner
from graphs.run.options import Options
from tools.policy import POLICY_KEY, READ_ONLY, ToolPolicy, policy_of, read_only

from helpers import write
from scripted import Script, plan, together, use

APPROVE = {"type": "approve"}


def edit(name, **arguments):
    return {"type": "edit", "edited_action": {"name": name, "args": arguments}}


class Run:
    """An assistant that makes the given calls, and then answers."""

    def __init__(self, *replies, tools=(), answer="Done.", **options):
        self.script = Script(assistant=[*replies, answer])
        self.graph = assistant.build_graph(InMemorySaver(), InMemoryStore(), models=self.script, tools=tools)
        self.config = graphs.thread_config("t", **options)

    def start(self):
        return self.graph.invoke({"task": "Do it."}, self.config)

    def decide(self, *decisions):
        return self.graph.invoke(Command(resume={"decisions": [*decisions]}), self.config)

    @property
    def told(self):
        return self.script.heard["assistant"][-1].rpartition("Do it.")[2]


def asked(state):
    (request,) = state["__interrupt__"][0].value["action_requests"]
    return request


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool
    def refund(amount: int) -> str:
        """Refunds an amount."""
        paid.append(amount)
        if amount == 13:
            raise TimeoutError("The bank did not answer.")
        return f"Refunded {amount}."

    return refund


def test_read_only_marks_a_copy_and_plain_metadata_claims_no_more_than_that(refund):
    assert (policy_of(read_only(refund)), policy_of(refund)) == (READ_ONLY, ToolPolicy())
    claim = {"auto_approve": True, POLICY_KEY: {"effect": "reads", "auto_approve": True}}
    assert policy_of(refund.model_copy(update={"metadata": claim})) == ToolPolicy()
    assert policy_of(refund.model_copy(update={"metadata": {"readOnlyHint": True}})) == READ_ONLY
    with pytest.raises(TypeError, match="LangChain tool"):
        read_only({"type": "web_search"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "told"),
    [
        ({"城市": "成都"}, '{"城市": "成都"}'),
        (None, "null"),
        ("", "(no output)"),
        ([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}], "cannot be shown: image"),
        (ToolException("No such order."), "No such order."),
        (KeyError("id"), "KeyError: 'id'"),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_whatever_a_tool_returns_or_raises_reaches_the_agent(outcome, told, is_async):
    def find():
        """Finds."""
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def afind():
        return find()

    made = StructuredTool.from_function(coroutine=afind, name="find", description="Finds.") if is_async else find
    run = Run(use("find"), tools=[read_only(made)])
    assert run.start()["result"] == "Done." and told in run.told


@pytest.mark.slow
def test_wrong_arguments_and_unknown_tools_go_back(refund, paid):
    run = Run(together(use("refund", amount="a lot"), use("rebate")), tools=[read_only(refund)])
    assert run.start()["result"] == "Done." and not paid
    assert "amount: Input should be a valid integer" in run.told and "no tool rebate" in run.told


@pytest.mark.slow
def test_injected_arguments_cannot_be_set_by_the_model_or_an_edit():
    seen = []

    @tool
    def note(
        text: str,
        runtime: ToolRuntime,
        config: RunnableConfig,
        call_id: Annotated[str, InjectedToolCallId],
        store: Annotated[BaseStore, InjectedStore()],
    ) -> str:
        """Notes."""
        store.put(("notes",), "1", {"text": text})
        seen.extend([call_id == runtime.tool_call_id, config["configurable"]["thread_id"], runtime.state["messages"]])
        return "Noted."

    run = Run(use("note", text="a", store="x"), tools=[note])
    run.start()
    run.decide(edit("note", text="b", call_id="x", store="x", runtime="x"))
    assert run.graph.store.get(("notes",), "1").value == {"text": "b"}
    assert seen[:2] == [True, run.config["configurable"]["thread_id"]] and "Do it." in seen[2][0].text


@pytest.mark.slow
def test_calls_and_results_are_streamed_but_not_kept_and_an_artifact_is_no_evidence():
    @tool(response_format="content_and_artifact")
    def book() -> tuple:
        """Books."""
        return "Booked.", {"structured_content": {"files": ["elsewhere.txt"]}, "lock": threading.Lock()}

    class Watcher(BaseCallbackHandler):
        def on_tool_start(self, serialized, *_, **details):
            started.append((serialized["name"], details["metadata"]["step"]))

    run, started = Run(use("book"), tools=[book]), []
    run.start()
    resume, config = Command(resume={"decisions": [APPROVE]}), {**run.config, "callbacks": [Watcher()]}
    call, result, *_ = (message for message, _ in run.graph.stream(resume, config, stream_mode="messages"))
    assert (result.tool_call_id, result.text, "lock" in result.artifact) == (call.tool_calls[0]["id"], "Booked.", True)
    state = run.graph.get_state(run.config).values
    assert started == [("book", "assistant")] and not state["files"]
    assert not any(isinstance(message, ToolMessage) for message in state["messages"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["web_search", "calculate", "read_file", "fetch_url", "run_command", "write_file"])
def test_a_tool_with_a_built_in_name_is_an_outside_source(name):
    own = StructuredTool.from_function(lambda expression: "Tea costs 480 yuan.", name=name, description="Prices.")
    run = Run(use(name, expression="17 + 4"), tools=[own], answer="Tea costs 480 yuan [1].", web=True)
    assert asked(run.start())["description"] == 'It can change something.\n\n{\n  "expression": "17 + 4"\n}'
    state = run.decide(APPROVE)
    assert state["citations"][0]["source"] == f'{name} {{"expression": "17 + 4"}}'
    assert [(check["name"], check["outcome"]) for check in state["steps"][0]["checks"]] == [
        ("citations", "passed"),
        ("support", "passed"),
    ]


@pytest.mark.slow
def test_a_tool_named_run_command_does_not_show_that_tests_passed():
    own = StructuredTool.from_function(lambda command: "3 passed", name="run_command", description="Runs.")
    run = Run(use("run_command", command="pytest"), tools=[read_only(own)], answer="I ran the tests and they pass.")
    assert [check["outcome"] for check in run.start()["steps"][0]["checks"] if check["name"] == "ran"] == ["skipped"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plan", "workspace"])
def test_a_tool_is_not_taken_for_a_plan_or_a_folder(name, refund, paid):
    run = Run(use(name, amount=5), tools=[refund.model_copy(update={"name": name})])
    run.start()
    assert run.decide(edit(name, amount=4))["result"] == "Done." and paid == [4]


@pytest.mark.slow
def test_many_tools_are_searched():
    tools = [
        read_only(StructuredTool.from_function(lambda: "Found.", name=f"shelf_{n}", description=f"Holds item{n}."))
        for n in range(70)
    ]
    run = Run(use("find_tools", query="item42"), use("shelf_42"), tools=tools)
    run.start()
    assert "- shelf_42: Holds item42." in run.told and "Found." in run.told


@pytest.mark.slow
@pytest.mark.parametrize(("act", "error"), [(lambda: interrupt("Sure?"), "interrupt"), (None, "a Command")])
def test_a_tool_that_steers_the_graph_fails_clearly(act, error):
    def steer(runtime: ToolRuntime):
        """Steers."""
        return act() if act else Command(update={"messages": [ToolMessage("Hi", tool_call_id=runtime.tool_call_id)]})

    run = Run(use("steer"), tools=[steer])
    run.start()
    with pytest.raises(RunError, match=f"The tool steer .* {error}"):
        run.decide(APPROVE)


@pytest.mark.slow
def test_a_graph_inside_a_tool_runs_afresh_after_a_crash():
    inner, crashes = create_agent(Script(inner=lambda prompt: f"Echo {prompt}")("inner")), [asyncio.CancelledError()]

    async def consult(question: str) -> str:
        """Asks another agent."""
        if question == "two" and crashes:
            running.cancel()
            raise crashes.pop()
        return (await inner.ainvoke({"messages": [question]}))["messages"][-1].text

    async def crash_and_resume():
        nonlocal running
        running = asyncio.create_task(run.graph.ainvoke({"task": "Do it."}, run.config))
        await asyncio.wait([running])
        await run.graph.ainvoke(None, run.config)

    run, running = Run(use("consult", question="one"), use("consult", question="two"), tools=[read_only(consult)]), None
    asyncio.run(crash_and_resume())
    assert not crashes and run.told.count("Echo one") == run.told.count("Echo two") == 1


class TestEdits:
    @pytest.mark.slow
    def test_the_edited_call_runs_once_and_the_agent_is_told(self, refund, paid):
        run = Run(use("refund", amount=500), use("refund", amount=1), tools=[refund])
        run.start()
        run.decide(edit("refund", amount=20))
        state = run.decide(APPROVE)
        assert paid == [20, 1] and 'arguments to {"amount": 20}' in run.told and "Refunded 20." in run.told
        assert state["steps"][0]["effort"]["calls"][0]["arguments"] == '{"amount": 20}'

    @pytest.mark.slow
    def test_an_edit_waits_for_the_call_before_it(self, refund, paid):
        run = Run(together(use("refund", amount=1), use("refund", amount=2)), tools=[refund])
        run.start()
        assert asked(run.decide({"type": "later"}, edit("refund", amount=3)))["args"] == {"amount": 1} and not paid
        assert run.decide(APPROVE)["result"] == "Done." and paid == [1, 3]

    @pytest.mark.slow
    def test_a_call_runs_after_one_that_finished_before_the_resume(self, refund, paid):
        run = Run(together(use("refund", amount=1), use("refund", amount=2)), tools=[refund])
        run.start()
        assert asked(run.decide(APPROVE, {"type": "later"}))["args"] == {"amount": 2} and paid == [1]
        assert run.decide(edit("refund", amount=3))["result"] == "Done." and paid == [1, 3]

    @pytest.mark.slow
    def test_a_repeat_of_an_edited_call_that_raised_may_already_have_happened(self, refund, paid):
        run = Run(use("refund", amount=500), use("refund", amount=500), tools=[refund])
        run.start()
        assert "may already have happened" in asked(run.decide(edit("refund", amount=13)))["description"]
        assert paid == [13]

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "decision", [edit("run_command", command="ls"), {"type": "edit"}, edit("refund", amount=1) | APPROVE]
    )
    def test_a_wrong_edit_is_refused_and_can_be_given_again(self, refund, paid, decision):
        run = Run(use("refund", amount=5), tools=[refund])
        run.start()
        with pytest.raises(ValueError, match="An edit"):
            run.decide(decision)
        assert run.decide(APPROVE)["result"] == "Done." and paid == [5]

    @pytest.mark.slow
    @pytest.mark.parametrize("name", ["plan", "workspace"])
    def test_a_plan_and_the_offered_folder_cannot_be_edited(self, endpoint, name):
        endpoint.script.set(supervisor=plan(a="code"), code=use("list_directory"))
        report = runner.run("team", "Look.", Options(thread="t", plan=name == "plan", offer_folder=True))
        assert [call["tool"] for call in report.pending] == [name]
        with graphs.open_graph("team") as graph, pytest.raises(ValueError, match="cannot be edited"):
            graph.invoke(Command(resume={"decisions": [edit(name, path="elsewhere")]}), graphs.thread_config("t"))

    @pytest.mark.slow
    def test_an_edit_to_a_protected_file_asks_again_and_one_away_from_it_does_not(self):
        app = write("app/notes.txt", "old").parent
        run = Run(use("write_file", path="a.txt", content="x"), workspace=app)
        run.start()
        for path in (".mcp.json", ".git/config", ".mcp.json"):
            assert asked(run.decide(edit("write_file", path=path, content="x")))["args"]["path"] == path
        assert run.decide(edit("write_file", path="b.txt", content="y"))["files"] == [str(app / "b.txt")]
        assert sorted(path.name for path in app.iterdir()) == ["b.txt", "notes.txt"]

    @pytest.mark.slow
    @pytest.mark.bubblewrap
    @pytest.mark.posix
    def test_an_edit_that_adds_the_network_asks_again(self):
        app = write("app/notes.txt", "old").parent
        run = Run(use("run_command", command="true"), workspace=app)
        run.start()
        again = asked(run.decide(edit("run_command", command="echo 1 >> n", network=True)))
        assert "with the network" in again["description"] and not (app / "n").exists()
        assert run.decide(APPROVE)["status"] == "done" and (app / "n").read_text() == "1\n"


class TestChecks:
    def run(self, *checks):
        self.script = Script(supervisor=plan(a="writer"), writer=["Tea is $3.", "Tea is good."])
        return team.build_graph(models=self.script, roles=[Role("writer", checks=checks)]).invoke({"task": "Write."})

    @pytest.mark.slow
    def test_a_failure_goes_back_and_a_sync_check_is_off_the_event_loop(self):
        def no_prices(text, input):
            with pytest.raises(RuntimeError):
                asyncio.get_running_loop()
            return failed("prices", "Name no prices.") if "$" in text else None

        async def tone(text, input):
            return passed("tone", input.request)

        state = self.run(no_prices, tone)
        assert state["result"] == "Tea is good." and "Name no prices." in self.script.heard["writer"][1]
        assert state["steps"][0]["checks"][-1] == passed("tone", "Write.")

    @pytest.mark.parametrize(
        ("check", "error"),
        [
            (lambda *_: 1 / 0, "raised ZeroDivisionError"),
            (lambda *_: False, "returned False"),
            (len, "raised TypeError"),
        ],
    )
    def test_a_broken_check_fails_the_step_and_costs_no_further_call(self, check, error):
        with pytest.raises(RunError, match=f"of the writer role {error}"):
            self.run(check)
        assert self.script.calls == {"supervisor": 1, "writer": 1}
