import csv
import json
import re
from datetime import datetime
from pathlib import Path

import pytest
from openpyxl import load_workbook

from graphs import make_table, open_graph, thread_config

from helpers import write
from scripted import Say, planned, use

pytestmark = pytest.mark.usefixtures("embedded")

FACTS = {"Supplier": "supplier is (.+? Ltd)", "Price": r"price is (\d+ euros)", "Start": r"starts on ([\d-]+)"}
TABLE = ["table", "--docs", "contracts", "--column", "Supplier", "--column", "Price"]


def contracts(count, first=0):
    for n in range(first, count):
        price = "" if n == 1 else f"The price is {5000 + n} euros."
        write(f"contracts/c{n:02}.md", f"The supplier is Firm{n:02} Ltd. {price} It starts on 2025-03-{n % 28 + 1:02}.")


def asked(prompt):
    return re.findall(r"^- (\w+)", prompt.rpartition("Columns:")[2].partition("\n{")[0], re.MULTILINE)


def extract(prompt, **instead):
    found = {name: re.search(FACTS[name], prompt) for name in asked(prompt)}
    cells = [{"column": name, "value": one and one[1], "quote": one and one[0]} for name, one in found.items()]
    return json.dumps({"cells": [cell | instead.get(cell["column"], {}) for cell in cells]})


def verdicts(run, column="Price"):
    return {row["name"]: row["cells"][column]["verdict"] for row in run.json["table"]["rows"]}


@pytest.fixture
def heard(endpoint):
    contracts(4)
    endpoint.script.set(research=extract)
    return endpoint.script.heard["research"]


@pytest.mark.slow
def test_the_files_are_typed_and_text_is_never_a_formula(cli, endpoint, heard):
    write("contracts/=c.md", "The supplier is =HYPERLINK(1) | [1] Ltd.")
    write("contracts/scan.pdf", b"%PDF-1.4 cut off")
    run = cli(*TABLE, "-c", "Start: the first day", "--output", "t.xlsx")
    assert (
        run.out == "6 documents, 18 cells: 12 confirmed, 3 not found, 3 unread.\n" and "scan.pdf: Not read" in run.err
    )
    main, evidence = load_workbook("t.xlsx")
    rows = {row[0]: row[1:] for row in main.values}
    assert rows["c02.md"][:3] == ("Firm02 Ltd", 5002, datetime(2025, 3, 3)) and rows["c01.md"][1] == "not found"
    assert rows["scan.pdf"][0] == "unread" and "Not read" in rows["scan.pdf"][3]
    assert ("c02.md", "Price", "5002 euros", "confirmed", None, "price is 5002 euros", None) in [*evidence.values]
    assert not [cell for sheet in (main, evidence) for row in sheet for cell in row if cell.data_type == "f"]
    for name in ("t.csv", "t.md"):
        assert cli(*TABLE, "--output", name).code == 0
    first, second, *_ = csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())
    assert first["Document"] == "'=c.md" and first["Supplier"].startswith("'=")
    assert (second["Price"], second["Price unit"], second["Price quotation"]) == ("5000", "€", "price is 5000 euros")
    assert r"| =c.md | =HYPERLINK(1) \| \[1\] Ltd [1] | (not found) |" in Path("t.md").read_text("utf-8")


@pytest.mark.slow
def test_only_new_cells_are_paid_for_until_their_thread_is_deleted(cli, heard):
    def calls(*more):
        heard.clear()
        assert cli(*TABLE, *more).code == 0
        return sorted(map(asked, heard))

    assert calls("--thread", "t") == [["Supplier", "Price"]] * 4 and calls() == []
    assert len(calls("--project", "other")) == 4
    assert cli("threads", "delete", "t").code == 0 and len(calls()) == 4
    contracts(5, first=4)
    write("contracts/c00.md", "The supplier is Other Ltd.")
    assert calls("-c", "Start") == [["Start"]] * 3 + [["Supplier", "Price", "Start"]] * 2


@pytest.mark.slow
def test_a_wrong_cell_goes_back_once_and_a_useless_reply_keeps_its_row(cli, endpoint, heard):
    def reply(prompt):
        is_wrong = "Firm02" in prompt or ("Firm00" in prompt and "again" not in prompt)
        return "Sorry." if "Firm03" in prompt else extract(prompt, Price={"value": "77"} if is_wrong else {})

    endpoint.script.set(research=reply)
    run = cli(*TABLE, "--json", "--strict")
    assert verdicts(run) == {"c00.md": "supported", "c01.md": "not_found", "c02.md": "unsupported", "c03.md": "unread"}
    assert (run.code, len(heard)) == (3, 7)


@pytest.mark.slow
def test_a_budget_is_said_to_cut_the_table_and_a_resume_finishes_it(cli, heard, set_variables):
    contracts(24)
    set_variables(TEAMWRIGHT_STEP_CALLS=2)
    run = cli(*TABLE, "--max-calls", 15, "--json", "--output", "t.xlsx")
    assert "needs 24 model calls" in run.err and "--max-calls 15 will leave" in run.err
    assert (run.code, run.json["status"], [*verdicts(run).values()].count("unread")) == (3, "partial", 9)
    run = cli("resume", "--json")
    assert run.code == 0 and len(heard) == 24 and len(verdicts(run)) == 24 and "unread" not in verdicts(run).values()
    assert "unread" not in str([*load_workbook("t.xlsx").active.values])


@pytest.mark.slow
def test_a_failed_call_keeps_its_row_and_holds_the_total_back_only_once(cli, endpoint, heard):
    steps = {"id": "a", "agent": "research", "columns": ["Price"]}, {"id": "b", "agent": "writer", "needs": ["a"]}
    endpoint.script.set(supervisor=planned(*steps), writer="Hello.")
    endpoint.script.set(research=lambda prompt: Say("No.", status=403) if "Firm02" in prompt else extract(prompt))
    run = cli("run", "Sum up the prices.", "--docs", "contracts", "--json")
    assert verdicts(run)["c02.md"] == "unread" and [step["status"] for step in run.json["steps"]] == [
        "failed",
        "blocked",
    ]
    run = cli("resume", "--json")
    assert run.json["status"] == "done" and len(heard) == 5 and "Read 3 of 4 documents" in run.err


@pytest.mark.slow
def test_a_provider_that_refuses_everything_is_not_asked_about_every_document(cli, endpoint, heard, set_variables):
    contracts(20)
    set_variables(TEAMWRIGHT_MAX_REQUESTS=1)
    endpoint.script.set(research=Say("Bad key.", status=401))
    assert cli(*TABLE, "--output", "t.csv").code == 1 and len(heard) < 12 and not Path("t.csv").exists()


@pytest.mark.slow
def test_a_plans_table_is_saved_and_is_no_row_of_the_next(cli, endpoint, heard):
    endpoint.script.set(supervisor=planned({"id": "a", "agent": "research", "files": "contracts", "columns": "Price"}))
    assert cli("run", "List the prices.", "--docs", "contracts", "--output", "contracts/t.xlsx").code == 0
    assert load_workbook("contracts/t.xlsx").active["B2"].value == 5000
    assert len(verdicts(cli(*TABLE, "--output", "contracts/t.xlsx", "--overwrite", "--json"))) == 4


@pytest.mark.slow
def test_a_workbook_has_every_table_of_a_plan(cli, endpoint, heard):
    steps = ({"id": name, "agent": "research", "columns": name} for name in ("Price", "Supplier"))
    endpoint.script.set(supervisor=planned(*steps))
    assert cli("run", "List them.", "--docs", "contracts", "--output", "t.xlsx").code == 0
    book = load_workbook("t.xlsx")
    assert [book[f"Table {n}"]["B2"].value for n in (1, 2)] == [5000, "Firm00 Ltd"] and len(book.sheetnames) == 4
    assert "only the last of the 2 tables" in cli("run", "List them.", "--docs", "contracts", "--output", "t.csv").err


@pytest.mark.slow
def test_a_file_that_the_run_made_goes_before_its_table(cli, endpoint, heard):
    steps = {"id": "a", "agent": "research", "columns": "Price"}, {"id": "b", "agent": "code", "needs": ["a"]}
    endpoint.script.set(supervisor=planned(*steps), code=[use("write_file", path="t.csv", content="sum\n3"), "Saved."])
    assert cli("run", "Sum them.", "--docs", "contracts", "--output", "t.csv").code == 0
    assert Path("t.csv").read_text() == "sum\n3"


@pytest.mark.slow
def test_a_table_of_the_library_tells_of_files_that_it_refused(cli, heard):
    write("contracts/scan.pdf", b"%PDF-1.4 cut off")
    cli("kb", "add", "contracts")
    run = cli("table", "-c", "Price", "--json")
    assert len(verdicts(run)) == 4 and "in no row: 1 of the files" in run.err
    assert run.json["steps"][0]["checks"][0]["outcome"] == "skipped"


@pytest.mark.slow
def test_a_long_document_is_searched_for_each_column(cli, heard, set_variables):
    filler = "\n\n".join(f"Clause {n}. " + "Lots are inspected before they leave. " * 24 for n in range(40))
    write("contracts/long.md", f"{filler}\n\nThe price is 77 euros.\n\n{filler}")
    set_variables(TEAMWRIGHT_CONTEXT_TOKENS=4000)
    run = cli(*TABLE, "--files", "long*", "--json")
    (row,) = run.json["table"]["rows"]
    assert row["cells"]["Price"]["value"] == "77 euros" and "searched" in row["note"] and len(heard[0]) < 10_000
    assert "1 of the 5 attached" in run.json["steps"][0]["checks"][0]["detail"]


@pytest.mark.slow
def test_a_total_is_computed_from_the_table_and_a_writer_cites_its_cells(cli, endpoint, heard):
    def cite(prompt):
        return "The price is 5002 euros " + re.search(r"5002 euros (\[\d+\])", prompt)[1] + "."

    endpoint.script.set(
        research=lambda prompt: extract(prompt, Price={"value": "77"} if "Firm03" in prompt else {}),
        supervisor=planned({"id": "a", "agent": "math", "needs": ["t1-table"]}),
        math=[use("query_tables", sql='select sum("Price") as total from table_t1'), "Answer: 10002"],
        writer=cite,
    )
    cli(*TABLE)
    run = cli("run", "What is the total?", "--continue", "--json", "--strict")
    assert run.code == 0 and "10002" in run.json["result"] and run.json["table"] is None
    assert (
        run.json["steps"][0]["checks"][0]["outcome"] == "passed"
        and run.json["citations"][0]["source"] == "table_t1.csv"
    )
    endpoint.script.set(supervisor=planned({"id": "a", "agent": "writer", "needs": ["t1-table"]}))
    run = cli("run", "Write to the third firm.", "--continue", "--json")
    assert run.json["claims"][0]["verdict"] == "supported" and run.json["citations"][0]["source"].endswith("c02.md")


@pytest.mark.slow
def test_no_row_of_a_review_table_is_taken_for_a_total(cli, endpoint, heard):
    endpoint.script.set(
        research=lambda prompt: extract(prompt, Supplier={"value": "Total"} if "Firm03" in prompt else {}),
        supervisor=planned({"id": "a", "agent": "math", "needs": ["t1-table"]}),
        math=[use("query_tables", sql='select sum("Price") as total from table_t1'), "Answer: 15012"],
    )
    write("contracts/合计.md", "The supplier is 合计 Ltd. The price is 7 euros.")
    cli(*TABLE)
    assert cli("run", "What is the total?", "--continue", "--strict").code == 0


@pytest.mark.slow
def test_a_program_gets_each_row_as_it_is_finished(heard):
    config = thread_config("t", docs=["contracts"])
    with open_graph("team") as graph:
        events = [*graph.stream({"columns": ["Price"], "documents": ["c0[23].md"]}, config, stream_mode="custom")]
        table = graph.get_state(config).values["table"]
    assert [event["type"] for event in events] == ["plan", "started", "table", "row", "row", "ended"]
    assert sorted((event["row"] for event in events[3:5]), key=lambda row: row["name"]) == table["rows"]
    assert make_table(["Price"], docs=["contracts"], files=["c0[23].md"]) == table and len(heard) == 2


@pytest.mark.slow
def test_reading_only_some_attachments_is_said(cli, endpoint, heard):
    contracts(6)
    endpoint.script.set(
        supervisor=planned({"id": "a", "agent": "research", "files": ["c0[0-4].md"]}), research="Hello."
    )
    run = cli("run", "List every supplier.", "--docs", "contracts", "--json")
    assert run.json["notices"] == ["The plan reads 5 of the 6 attached documents. It leaves out c05.md."]
    assert "Read 5 of the 6 attached documents." in run.json["steps"][0]["checks"][-1]["detail"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["table", "-c", "Price"], "needs documents"),
        ([*TABLE, "-c", "price"], "Two columns"),
        ([*TABLE, "-c", " "], "needs a name"),
        ([*TABLE, "--files", "*.pdf"], "no document"),
        ([*TABLE, "--output", "t.pdf"], ".xlsx"),
        ([*TABLE, "--output", "contracts/c00.md"], "one of the inputs"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, heard, arguments, said):
    run = cli(*arguments)
    assert (run.code, heard) == (2, []) and said in run.err
