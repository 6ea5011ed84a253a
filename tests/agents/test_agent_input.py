"""What an agent is told at the start, and what becomes of the figures that it retells."""

import re
from pathlib import Path

import pytest

from agents.types import AgentInput, Utterance, describe
from tools.workspace import Workspace
from tools.workspace.search import OVERVIEW_FILES, overview

from helpers import shop, write
from scripted import plan, use

SUMMING = "import csv\nprint(sum(float(row['amount']) for row in csv.DictReader(open('inputs/sales.csv'))))"


def said(by, text):
    return Utterance(by=by, text=text, citations=[], doubted=False)


def sales():
    return write("sales.csv", "region,amount\neast,1200.4\nwest,3456.3\n")


def test_an_earlier_output_that_a_step_needs_is_sent_once():
    article = "The tide follows the moon. " * 20
    conversation = [said("User", "Write on tides."), said("Team", f"Answer: 7\n\n{article}")]
    told = describe(AgentInput("Shorter.", conversation, inputs=[said("writer", article)])).message().text
    assert told.count(article) == 1 and "Team: Answer: 7\n\n(The output of the writer step, below.)" in told


@pytest.mark.slow
def test_an_agent_is_told_the_names_of_the_users_files(cli, endpoint):
    for name in ("README.md", "src/app.py", "src/db.py", ".env", "build.log", "node_modules/x/index.js"):
        write(f"repo/{name}", "x")
    write("repo/.gitignore", "*.log")
    endpoint.script.set(assistant="Done.")
    assert cli("ask", "Look.", "--workspace", "repo").code == 0
    assert "<data>\n./: .gitignore, README.md\nsrc/: app.py, db.py\n</data>" in endpoint.script.heard["assistant"][0]


def test_a_large_folder_is_told_from_the_top():
    for n in range(OVERVIEW_FILES):
        write(f"a/{n}.py", "")
    write("setup.py", "")
    lines = overview(Workspace(Path.cwd())).split("\n")
    assert (lines[0], lines[1].count(".py"), lines[2]) == ("./: setup.py", OVERVIEW_FILES - 1, "[There are more.]")


@pytest.mark.slow
@pytest.mark.usefixtures("embedded")
@pytest.mark.bubblewrap
def test_an_assistants_miscopied_total_goes_back(cli, endpoint):
    endpoint.script.set(assistant=[use("run_python", code=SUMMING), "It is $4,567.", "It is $4,657."])
    run = cli("ask", "Total?", "--docs", sales(), "--json", "--strict")
    assert "No program printed these figures: 4,567." in endpoint.script.heard["assistant"][2]
    assert (run.code, run.json["result"]) == (0, "It is $4,657.")
    assert re.search(r"printed: 1 number \(1 rounded\)", str(run.json["steps"][0]["checks"]))


@pytest.mark.slow
@pytest.mark.usefixtures("embedded")
@pytest.mark.bubblewrap
@pytest.mark.parametrize("status", [0, 1])
def test_a_program_that_failed_behind_a_pipe_is_no_evidence(cli, endpoint, status):
    command = f"python3 -c \"open('inputs/sales.csv'); print(4657); exit({status})\" | tail -1"
    endpoint.script.set(assistant=[use("run_command", command=command), "It is 4657."])
    run = cli("ask", "Total?", "--docs", sales(), "--json", "--yes")
    assert ("Matched to what the programs printed" in str(run.json["steps"][0]["checks"])) == (status == 0)


@pytest.mark.slow
@pytest.mark.usefixtures("embedded")
@pytest.mark.bubblewrap
def test_the_user_gets_the_total_that_the_mathematician_could_not_know(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="math"), math=f"```python\n{SUMMING}\n```\nAnswer: the total printed above")
    assert "Computed from the table [1]\n```\n4656.7" in cli("run", "Total?", "--docs", sales()).out


@pytest.mark.slow
def test_a_missing_file_that_a_server_named_is_said_to_be_the_servers(cli, endpoint):
    options, _ = shop()
    reading = [use("read_file", path=path) for path in ("pages/1.yml", "other.yml")]
    endpoint.script.set(supervisor=plan(a="code"), code=[use("shop__pay", item="pages/1.yml"), *reading, "Done."])
    assert cli("run", "Pay.", "--yes", *options).code == 0
    *_, named, other = (told["content"] for told in endpoint.bodies[-1]["messages"] if told["role"] == "tool")
    assert "The shop server named this path" in named and "server" not in other
    assert "Tool server shop (for research, code" in endpoint.script.heard["supervisor"][0]
