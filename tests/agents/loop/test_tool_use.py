"""Agents at work with tools, and the checks on what they ran."""

import json
import re

import pytest

from helpers import shop, write
from scripted import Say, plan, together, use

pytestmark = pytest.mark.slow

SUM = "Add them.\n```python\nprint(356 + 124)\n```\nAnswer: 480"
PROGRAM = "```python\ndef double(n):\n    return n * 2\n\nassert double(4) == 8\n```"


def checks(run):
    return {check["name"]: check["outcome"] for step in run.json["steps"] for check in step["checks"]}


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


@pytest.mark.parametrize("bubblewrap", [True, False])
def test_wrong_work_goes_back_with_its_evidence(cli, endpoint, monkeypatch, tmp_path, bubblewrap):
    if not bubblewrap:
        monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    endpoint.script.set(supervisor=plan(a="math", b="code"), math=[SUM.replace("480", "470"), SUM])
    endpoint.script.set(code=[PROGRAM.replace("* 2", "+ 2"), PROGRAM])
    run = cli("run", "Add 356 and 124, and double.", "--json")
    assert (run.json["result"], checks(run)) == (f"{SUM}\n\n{PROGRAM}", {"computed": "passed", "ran": "passed"})
    assert "480" in endpoint.script.heard["math"][1] and "AssertionError" in endpoint.script.heard["code"][1]


def test_a_limit_of_the_portable_sandbox_is_not_the_agents_failure(cli, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    endpoint.script.set(supervisor=plan(a="code"), code="```python\nimport numpy\nassert numpy.ones(2).sum() == 2\n```")
    assert checks(cli("run", "Sum.", "--json")) == {"ran": "skipped"} and endpoint.script.calls["code"] == 1


def test_a_commands_edit_counts_in_a_workspace_below_a_folder_called_build(cli, endpoint):
    write("build/app/calc.py", "x = 1\n")
    endpoint.script.set(supervisor=plan(a="code"), code=[use("run_command", command="echo 'x = 2' > calc.py"), "Done."])
    assert checks(cli("run", "Mend it.", "--workspace", "build/app", "--yes", "--json")) == {"ran": "failed"}


def test_an_edit_counts_only_once_something_has_run_after_it(cli, endpoint):
    write("app/calc.py", "def double(n):\n    return n + 2\n")
    test = use("run_command", command="python -c 'from calc import double; assert double(4) == 8'")
    edit = use("edit_file", path="calc.py", old="n + 2", new="n * 2")
    endpoint.script.set(supervisor=plan(a="code"), code=[test, edit, "Mended.", test, "Mended, and it passes."])
    run = cli("run", "Mend it.", "--workspace", "app", "--yes", "--json")
    assert checks(run) == {"ran": "passed"} and run.json["result"].startswith("Mended, and it passes.")


def test_an_endless_program_comes_back_as_an_error(cli, endpoint, set_variables):
    set_variables(TEAMWRIGHT_SANDBOX_SECONDS=0.3)
    endpoint.script.set(assistant=[use("run_python", code="while True: pass"), use("no_such_tool"), "It hangs."])
    assert cli("ask", "Try it.").out.startswith("It hangs.")
    assert "limit" in endpoint.script.heard["assistant"][1].rpartition("Try it.")[2]


def test_each_role_is_offered_what_it_can_use(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="research", b="code a"), research="Notes", code="Nothing", assistant="Hi")
    cli("run", "Do it.")
    cli("ask", "Do it.")
    _, research, code, assistant = map(offered, endpoint.bodies)
    assert research == ["get_current_time", "calculate"] and "run_command" in code
    assert {*research, *code, "start_process", "load_skill", "remember"} <= {*assistant}
    assert not {"search_knowledge", "forget", "generate_image", "web_search"} & {*assistant}


def test_keys_in_a_tools_result_are_masked(cli, endpoint):
    write("app/config.py", "KEY = 'sk-test-secret'")
    endpoint.script.set(assistant=[use("read_file", path="config.py"), "Read."])
    cli("ask", "Look.", "--workspace", "app")
    assert "KEY = '***'" in endpoint.script.heard["assistant"][1]


def test_the_assistants_limit_is_settable_and_resumable(cli, endpoint, set_variables):
    set_variables(TEAMWRIGHT_ASSISTANT_CALLS=3)
    endpoint.script.set(assistant=[*(use("calculate", expression=f"{n}+100") for n in range(5)), "Done."])
    assert "no result after 3 model calls" in cli("ask", "Count.").err
    assert cli("resume").out == "Done.\n" and len(endpoint.bodies) == 6
    assert re.findall(r"10\d", endpoint.script.heard["assistant"][-1].rpartition("Count.")[2]) == [
        f"10{n}" for n in range(5)
    ]


@pytest.mark.parametrize("cycle", [["1"], ["1", "2"], ["1", "2", "3"]])
def test_an_agent_that_goes_in_circles_is_stopped_early(cli, endpoint, cycle):
    endpoint.script.set(assistant=[use("calculate", expression=number) for number in cycle * 9])
    assert "same calls" in cli("ask", "Go.").err and len(endpoint.bodies) == 4 * len(cycle)


def test_a_cut_off_call_is_not_carried_out(cli, endpoint):
    notes = write("app/notes.txt", "whole")
    half = Say(tool="write_file", arguments='{"path": "notes.txt", "content": "ha', finish="length")
    endpoint.script.set(assistant=[half, "Sorry."])
    assert cli("ask", "Rewrite.", "--workspace", "app", "--yes").out == "Sorry.\n" and notes.read_text() == "whole"


def test_chat_with_the_assistant_remembers_the_files(cli, endpoint):
    endpoint.script.set(assistant=[use("write_file", path="poem.txt", content="Rain."), "Written.", "Yes."])
    assert cli("chat", "--graph", "assistant", stdin=b"Write.\nIs it there?\n").out.endswith("poem.txt\nYes.\n")
    assert "poem.txt" in endpoint.script.heard["assistant"][-1]


class TestWithAServer:
    def test_calls_run_side_by_side(self, cli, endpoint):
        endpoint.script.set(assistant=[together(use("shop__meet"), use("shop__meet")), "Done."])
        cli("ask", "Meet.", *shop()[0])
        assert endpoint.script.heard["assistant"][1].count("We met.") == 2

    def test_a_result_is_cited_and_checked_like_a_passage(self, cli, endpoint):
        replies = [use("shop__price", item="tea"), "Tea costs 470 yuan [1].", "Tea costs 480 yuan [1]."]
        endpoint.script.set(supervisor=plan(a="research"), research=replies)
        options, _ = shop()
        run = cli("run", "Price?", "--json", *options)
        assert run.json["result"] == 'Tea costs 480 yuan [1].\n\nSources:\n- [1] shop__price {"item": "tea"}'
        cli("run", "Again?", *options)
        assert re.search(r"shop.*price", endpoint.script.heard["supervisor"][1])

    def test_a_large_result_goes_to_a_file_that_can_be_paged(self, cli, endpoint):
        def page(prompt):
            path, offset = re.search(r"All is in (.*); read_file with offset=(\d+)", prompt).groups()
            return use("read_file", path=path, offset=int(offset) + 400_000)

        endpoint.script.set(supervisor=plan(a="research"), research=[use("shop__catalogue"), page, "Seen."])
        write("app/README", "")
        cli("run", "Look.", "--workspace", "app", *shop()[0])
        *_, last = endpoint.script.heard["research"]
        assert "item 40000" in last and "item 20000" not in last and len(last) < 50_000

    def test_of_200_tools_only_those_looked_up_are_sent(self, cli, endpoint):
        endpoint.script.set(assistant=[use("find_tools", query="潮汐"), use("shop__shelf_137", text="fish"), "Done."])
        cli("ask", "When?", *shop(extra_tools=200)[0])
        first, second, last = endpoint.bodies
        assert set(offered(second)) - set(offered(first)) == {"shop__shelf_137"}
        assert "Shelf 137 holds fish." in last["messages"][-1]["content"] and len(json.dumps(last)) < 10_000

    def test_a_step_that_has_paid_is_not_planned_anew(self, cli, endpoint):
        options, ledger = shop()
        endpoint.script.set(supervisor=plan(a="code"), code=[use("shop__pay", item="tea"), ""])
        assert cli("run", "Pay.", "--yes", *options).code == 1
        endpoint.script.set(code="Paid.")
        assert (cli("resume").out, ledger.read_text(), endpoint.script.calls["supervisor"]) == ("Paid.\n", "tea\n", 1)
