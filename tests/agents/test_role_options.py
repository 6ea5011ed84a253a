"""Every role follows its Role and the caller's system message, with a strong model and with a small one."""

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver

from agents.errors import RunError
from agents.evidence.demands import without_echoes
from graphs import Role, assistant, failed, passed, pipeline, read_only, team

from helpers import write
from scripted import Say, echo, plan, use

TEA = "Tea is a drink that is made by steeping dried leaves in hot water."
PROBLEM = "I buy 6 bags of 7 apples. How many apples is that?"
PROGRAM = "```python\nprint(6 * 7)\n```"
SOLUTION = f"6 * 7 = 42.\n\n{PROGRAM}\n\nAnswer: 42"
LONG_DRAFT = "\n\n".join([" ".join([TEA] * 8)] * 12)


@pytest.fixture(params=["deepseek", "ollama"], ids=["strong", "small"])
def script(request, endpoint, set_variables):
    set_variables(**endpoint.variables(request.param))
    texts = dict.fromkeys(["research", "writer", "assistant"], TEA)
    endpoint.script.set(**texts, code=PROGRAM, math=SOLUTION, corrector=echo, polisher=echo)
    return endpoint.script


def graph_for(role, script, **options):
    script.set(supervisor=plan(a="writer" if role == "supervisor" else role))
    return {"assistant": assistant, "corrector": pipeline, "polisher": pipeline}.get(role, team).build_graph(**options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "format_"),
    [
        ("supervisor", "one JSON object"),
        ("research", " label"),
        ("writer", "Keep the label"),
        ("code", "fenced block"),
        ("math", "Answer: "),
        ("assistant", "put its label"),
        ("corrector", "⟦1⟧"),
        ("polisher", "⟦1⟧"),
    ],
)
def test_a_roles_prompt_and_the_system_message_arrive_with_the_format(script, endpoint, role, format_):
    graph = graph_for(role, script, roles=[Role(role, prompt="You are a sailor.")])
    request = PROBLEM if role == "math" else "Describe tea."
    graph.invoke({"messages": [SystemMessage("Never name a brand."), HumanMessage(request)]})
    systems = [body["messages"][0]["content"] for body in endpoint.bodies if body["model"] == role]
    assert systems and all(one.startswith("You are a sailor.") and "Never name a brand." in one for one in systems)
    assert format_ in script.heard[role][0]


@pytest.mark.slow
@pytest.mark.parametrize("where", ["role", "message"])
def test_a_language_that_the_caller_asks_for_is_not_sent_back(script, where):
    told = "Always write in French."
    script.set(writer="Le thé est une boisson que nous préparons avec des feuilles dans une tasse pour les amis.")
    graph = graph_for("writer", script, roles=[Role("writer", prompt=told)] if where == "role" else [])
    messages = [*[SystemMessage(told)] * (where == "message"), HumanMessage("Write a note about the tea that we sell.")]
    graph.invoke({"messages": messages})
    assert script.calls["writer"] == 1


@pytest.mark.slow
def test_a_figure_from_the_system_message_is_not_taken_for_an_invention(script, embedded, cli):
    cli("kb", "add", write("hotels.md", "Hotels are repaid up to 650 yuan."))
    script.set(research="Hotels are repaid up to 650 yuan [1]. Call 4471 for help.")
    messages = [SystemMessage("End with: Call 4471 for help."), HumanMessage("What is the hotel limit?")]
    (step,) = graph_for("research", script).invoke({"messages": messages})["steps"]
    assert step["checks"][0]["outcome"] == "passed" and script.calls["research"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("role", ["math", "corrector"])
def test_a_step_of_several_dialogues_is_checked_once_as_a_whole(script, role):
    seen = []
    graph = graph_for(role, script, checks={role: [lambda text, _: seen.append(text) or passed("mine", "Fine.")]})
    steps = graph.invoke({"task": PROBLEM} if role == "math" else {"draft": LONG_DRAFT})["steps"]
    step = next(step for step in steps if step["agent"] == role)
    assert seen == [step["output"]] and [check["name"] for check in step["checks"]].count("mine") == 1
    assert role == "math" or script.calls[role] > 1


@pytest.mark.slow
def test_notes_on_a_long_document_are_not_checked_as_the_output(script, embedded, cli, set_variables):
    set_variables(TEAMWRIGHT_CONTEXT_TOKENS=4000)
    cli("kb", "add", write("tea.md", "\n\n".join(f"Part {n}. {TEA * 8}" for n in range(30))))
    seen = []
    graph = graph_for("writer", script, checks={"writer": [lambda text, _: seen.append(text)]})
    script.set(supervisor='{"steps": [{"id": "a", "agent": "writer", "task": "Sum up.", "files": ["tea.md"]}]}')
    graph.invoke({"task": "Summarise tea.md."})
    assert script.calls["writer"] > 2 and seen == [TEA]


def test_an_editors_check_sees_the_code_blocks_and_its_failure_goes_back(script):
    draft, seen = f"{TEA}\n\n{PROGRAM}\n", []

    def no_hot(text, _):
        seen.append(text)
        return failed("style", "Say warm.") if "hot" in text else None

    script.set(corrector=[echo, lambda prompt: echo(prompt).replace("hot", "warm")])
    state = graph_for("corrector", script, checks={"corrector": [no_hot]}).invoke({"draft": draft})
    assert PROGRAM in seen[0] and "Say warm." in script.heard["corrector"][1] and "warm water" in state["corrected"]


@pytest.mark.slow
@pytest.mark.parametrize("role", ["writer", "code", "research"])
def test_a_roles_own_tool_is_offered_and_runs(script, role):
    def house_style() -> str:
        """Gives the house style."""
        return "Use short words."

    script.set(**{role: [use("house_style"), TEA]})
    graph_for(role, script, roles=[Role(role, tools=[read_only(house_style)])]).invoke({"task": "Describe tea."})
    assert "Use short words." in script.heard[role][1]


class TestWhatACheckDemands:
    ANSWER = "Hotels are repaid up to 650 yuan [1]."
    TASK = "What is the hotel limit?"

    @pytest.fixture(autouse=True)
    def _library(self, script, embedded, cli):
        cli("kb", "add", write("hotels.md", "Hotels are repaid up to 650 yuan."))

    @staticmethod
    def outcomes(state):
        return {check["name"]: check["outcome"] for check in state["steps"][0]["checks"]}

    @staticmethod
    def contact(text, _):
        return passed("contact", "Fine.") if "4471" in text else failed("contact", "No contact.", "Say to call 4471.")

    def test_it_is_no_invention(self, script):
        script.set(research=[self.ANSWER, f"{self.ANSWER} Call 4471 for help."])
        state = graph_for("research", script, checks={"research": [self.contact]}).invoke({"task": self.TASK})
        assert "failed" not in self.outcomes(state).values() and script.calls["research"] == 2

    def test_it_holds_after_a_resume(self, script):
        script.set(research=[self.ANSWER, Say("No.", status=401), f"{self.ANSWER} Call 4471 for help."])
        graph = graph_for("research", script, checks={"research": [self.contact]}, checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "t"}}
        with pytest.raises(RunError):
            graph.invoke({"task": self.TASK}, config)
        state = graph.invoke({"resume": True}, config)
        assert "failed" not in self.outcomes(state).values() and script.calls["research"] == 3

    def test_the_verifier_is_told_it_whatever_the_sentences_words(self, script, set_variables):
        set_variables(TEAMWRIGHT_VERIFY="model")
        check = lambda text, _: None if "desk" in text else failed("contact", "请告知读者联系服务台。")  # noqa: E731
        script.set(research=[self.ANSWER, f"{self.ANSWER} The travel desk answers questions."], verifier="{}")
        graph_for("research", script, checks={"research": [check]}).invoke({"task": self.TASK})
        assert '{"given": "请告知读者联系服务台。"}' in script.heard["verifier"][-1]

    @pytest.mark.parametrize("outcome", [failed, passed])
    def test_the_models_own_figure_does_not_come_back_as_given(self, script, outcome):
        """Neither from the check that repeats it, nor from the built-in checks, which name it too."""
        script.set(research=[f"{self.ANSWER} Call 4471 for {what}." for what in ("help", "advice", "more")])
        checks = {"research": [lambda text, _: outcome("mine", f"About this: {text.split()[-3]}")]}
        state = graph_for("research", script, checks=checks).invoke({"task": self.TASK})
        assert self.outcomes(state)["citations"] == "failed" and script.calls["research"] == 3


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("Write to help@example.com within 30 days.", "Write to help@example.com within 30 days."),
        ("Say 14.5 or 140, not 14.", "Say 14.5 or 140, not …."),
        ("Don't say 'full refund', say \"store credit\".", 'Don\'t say …, say "store credit".'),
        ("Too long: we give a full refund in 14 days [1].", "Too long: …."),
        ("Not me@shop.example, nor https://shop.example/a", "Not …, nor …"),
    ],
)
def test_a_demand_has_none_of_the_texts_own_words(said, left):
    text = "We give a full refund in 14 days [1]. Ask me@shop.example or see https://shop.example/a today."
    assert without_echoes(said, text) == left
