"""What is done differently for a small model."""

import pytest

from helpers import write
from scripted import Say, plan

pytestmark = pytest.mark.slow

PROBLEM = "I buy 6 bags of 7 apples. How many apples is that?"


@pytest.fixture(autouse=True)
def small(endpoint, set_variables):
    set_variables(**endpoint.variables("ollama"))
    endpoint.script.set(supervisor=plan(a="math"))


def working(result):
    return f"WORKING: 6 * 7 = {result}.\nAnswer: {result}"


def program(expression):
    return f"```python\nprint({expression})\n```"


def solved(cli, endpoint, *replies):
    endpoint.script.set(math=list(replies))
    (step,) = cli("run", PROBLEM, "--json").json["steps"]
    return step["output"], step["checks"][-1], endpoint.script.calls["math"]


def test_the_program_is_written_without_sight_of_the_working(cli, endpoint):
    output, check, calls = solved(cli, endpoint, working(42), program("6 * 7"))
    assert output == f"WORKING: 6 * 7 = 42.\n\n{program('6 * 7')}\n\nAnswer: 42"
    assert (check["outcome"], calls) == ("passed", 2) and "WORKING" not in endpoint.script.heard["math"][1]


@pytest.mark.parametrize(
    "replies",
    [
        [working(48), program("6 * 7"), working(42)],
        [working(42), program("6 + 7"), working(48), program("7 * 6")],
        [working(42), "No program.", working(48), program("6 / 0"), working(49), program("6 * 7")],
    ],
)
def test_it_is_asked_afresh_until_a_working_and_a_program_agree(cli, endpoint, replies):
    output, check, calls = solved(cli, endpoint, *replies)
    assert output.endswith("Answer: 42") and (check["outcome"], calls) == ("passed", len(replies))
    assert len(set(endpoint.script.heard["math"])) == calls


def test_with_no_agreement_the_commonest_answer_is_given_as_unchecked(cli, endpoint):
    wrong = program("6 + 7")
    output, check, calls = solved(cli, endpoint, working(48), wrong, working(42), wrong, working(42), wrong)
    assert (output, check["outcome"], calls) == (working(42), "failed", 6)
    assert 'workings gave "48", "42", "42"; programs gave "13"' in check["detail"]


def test_a_program_that_only_states_the_answer_bears_nothing_out(cli, endpoint):
    assert solved(cli, endpoint, *[working(42), program("42")] * 3)[1]["outcome"] == "failed"


def test_a_puzzle_with_nothing_to_compute_costs_one_call(cli, endpoint):
    endpoint.script.set(math="The liar cannot say so.\nAnswer: the second guard")
    (step,) = cli("run", "Which guard lies?", "--json").json["steps"]
    assert step["checks"][0]["outcome"] == "skipped" and endpoint.script.calls["math"] == 1


def test_a_resume_does_not_pay_for_the_working_again(cli, endpoint):
    endpoint.script.set(math=[working(42), Say("Insufficient Balance", status=402), program("6 * 7")])
    assert cli("run", PROBLEM, "--thread", "t").code == 1
    assert cli("resume", "t", "--strict").code == 0 and endpoint.script.calls["math"] == 3


def test_one_agents_job_is_one_step_in_the_users_own_words(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="math", b="math a", c="math b"))
    assert solved(cli, endpoint, working(42), program("6 * 7"))[2] == 2
    assert endpoint.script.heard["math"][0].count(PROBLEM) == 1 and "TASK" not in endpoint.script.heard["math"][0]


def test_passages_far_below_the_best_are_left_out(cli, endpoint, embedded):
    for name, text in {"a": "Hotel limit: 140.", "b": "Hotel limit abroad: 200.", "c": "Bicycles stay out."}.items():
        write(f"notes/{name}.md", text)
    endpoint.script.set(supervisor=plan(a="research"), research="The hotel limit is 140 [1].")
    cli("run", "Hotel limit?", "--docs", "notes")
    assert "200" in endpoint.script.heard["research"][0] and "Bicycles" not in endpoint.script.heard["research"][0]
