import json
import subprocess
import sys

import pytest

from helpers import ROOT, write
from scripted import Say, plan

pytestmark = pytest.mark.slow


def lines(name, *cases):
    return write(name, "".join(json.dumps(case) + "\n" for case in cases))


def score(*options):
    command = [sys.executable, ROOT / "benchmarks/quality", "--results", "results.jsonl", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_wrong_answer_is_counted_as_wrong_though_its_check_passed_and_a_stopped_run_goes_on(endpoint):
    sums = lines("sums.jsonl", *({"question": f"What is 600 + {n}?", "answer": f"#### {600 + n:,}"} for n in (600, 5)))
    reply = "```python\nprint(600 + 600)\n```\nAnswer: 1,200 in all"
    endpoint.script.set(supervisor=plan(a="math"), math=reply)
    endpoint.script.set(assistant=["1 and 2.\nAnswer: 1200", Say("No balance", status=402), "So it is 605."])
    stopped = score("--math", sums)
    assert stopped.returncode == 1 and "math, alone: 1 of 1 right" in stopped.stdout and "balance" in stopped.stderr
    with sums.with_name("results.jsonl").open("a") as results:
        results.write('{"half a line')
    assert score("--math", sums).stdout.splitlines()[1:] == [
        "math, alone: 2 of 2 right",
        "math, product: 1 of 2 right; 1 right of the 2 whose check passed",
    ]
    assert endpoint.script.calls["assistant"] == 3


def test_programs_meet_tests_that_the_agent_never_sees(endpoint):
    hidden = "def check(candidate):\n    assert candidate(31337) == 62674\n"
    cases = lines(
        "code.jsonl", {"prompt": 'def double(n):\n    """Twice."""\n', "entry_point": "double", "test": hidden}
    )
    right, wrong = (f"```python\ndef double(n):\n    return n {op} 2\nassert double(2) == 4\n```" for op in "*+")
    endpoint.script.set(supervisor=plan(a="code"), assistant=right, code=wrong)
    assert score("--code", cases).stdout.splitlines()[1:] == [
        "code, alone: 1 of 1 right",
        "code, product: 0 of 1 right; 0 right of the 1 whose check passed",
    ]
    assert "31337" not in json.dumps(endpoint.bodies)


def test_a_needless_step_makes_a_plan_wrong(endpoint):
    cases = lines("plans.jsonl", *[{"task": "Write a poem.", "agents": [["writer"]]}] * 3)
    endpoint.script.set(supervisor=[plan(a="writer"), plan(a="research", b="writer a"), plan(a="math")])
    assert "plans, product: 1 of 3 right; 2 have the right specialists" in score("--plans", cases).stdout
    assert endpoint.script.calls == {"supervisor": 3}
