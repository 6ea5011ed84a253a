"""What commands show in a terminal, where that differs from what they give a pipe."""

import io
import json
import re
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.console import Console

from agents.evidence.pictures import picture_link
from graphs.run.report import Report
from teamwright.cli.run import show
from teamwright.cli.terminal import markdown

from helpers import write
from scripted import use

OLD = "1. Pay within 15 days.\n\n2. Prices are confidential.\n"


@pytest.fixture
def screen(monkeypatch, capsys, set_variables):
    """Makes a terminal of the captured streams. Call it in the test, when they are in place."""

    def begin(language="en"):
        set_variables(LANGUAGE=language, TERM="dumb")
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: True)

    return begin


def rendered(text, width=40):
    console = Console(file=io.StringIO(), width=width)
    console.print(markdown(text))
    return [line.rstrip() for line in console.file.getvalue().splitlines() if line.strip()]


def test_chinese_fills_its_lines_and_none_begins_with_a_stop():
    text = "报销单应在出差结束后 21 天内提交，逾期（含节假日）的需要部门经理书面说明原因，并由财务复核。Ask O'Neil."
    for width in range(12, 60):
        lines = rendered(text, width)
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
        assert all(width - 8 < cell_len(line) <= width for line in lines[:-1])
        assert not any(line[0] in "，。）" or line[-1] == "（" for line in lines) and "O'Neil." in lines[-1]


def test_a_clause_keeps_its_number():
    assert rendered("1. One.\n2. Two.\n7. Seven.\n\nAnd:\n\n3) Three.") == [
        *("1. One.", "2. Two.", "7. Seven."),
        *("And:", "3) Three."),
    ]


def test_a_picture_says_where_it_is():
    link = picture_link(str(Path.cwd() / "my chart.png")).replace(".png", "%1B.png")
    assert rendered(link) == ["🌆 my chart (my chart\ufffd.png)"]


def test_only_a_terminal_shortens_paths_and_translates_places(screen, capsys):
    near, far = str(Path.cwd() / "a.xlsx"), f"{Path.cwd()}-old/b.md"
    cited = [{"n": 1, "source": near, "page": None, "text": "", "place": "sheet 销售, rows 4–15"}]
    cited += [{"n": 2, "source": far, "page": None, "text": ""}]
    document = f"好 [1][2]\n\n- [1] {near}"
    texts = {"body": "好 [1][2]", "document": document, "result": f"{document}\n\n文件：\n- {near}"}
    report = Report(status="done", citations=cited, chinese=True, **texts)
    screen()
    show(report)
    assert f"- [1] a.xlsx，工作表 销售，第 4–15 行\n- [2] {far}\n\n文件：\n- a.xlsx\n" in capsys.readouterr().out
    show(report, as_json=True)
    assert json.loads(capsys.readouterr().out)["citations"][0]["source"] == near


def test_a_table_counts_cells_and_says_when_it_was_free(screen, cli, endpoint, embedded):
    write("docs/a.md", "The supplier is Acme Ltd.")
    cells = [{"column": "Supplier", "value": "Acme Ltd", "quote": "The supplier is Acme Ltd."}]
    endpoint.script.set(research=json.dumps({"cells": [*cells, {"column": "Price", "value": None}]}))
    screen()
    first, again = (cli("table", "--docs", "docs", "-c", "Supplier", "-c", "Price") for _ in range(2))
    assert "1 document, 2 cells: 1 confirmed, 1 not found." in first.out and "1 of 1" not in first.out
    assert "1 model call ·" in first.err and "no model calls, no cost ·" in again.err


def test_a_saved_revision_shows_its_changes_and_versions_in_chinese(screen, cli, endpoint):
    endpoint.script.set(writer=json.dumps({"edits": [{"old": "15 days", "new": "30 days"}]}))
    arguments = ("edit", write("a.md", OLD), "--instruction", "Allow 30 days.")
    screen("zh")
    assert "confidential" in cli(*arguments).out
    saved = cli(*arguments, "-o", "b.md")
    assert not saved.out and "[-15-]{+30+}" in saved.err and "第 2 版。如需回退：teamwright revert" in saved.err
    cli("revert")
    assert cli("versions").out == "  1  原稿。\n  2  Allow 30 days.\n  3  回退到第 1 版。\n"


def test_a_comparison_is_in_chinese_only_in_a_terminal(screen, cli, monkeypatch):
    files = write("a.md", OLD), write("b.md", OLD.replace("15", "30") + "\n3. German law applies.\n")
    screen("zh")
    shown = cli("compare", *files).out
    assert re.fullmatch(r"修改 1\.\n.*\[-15-\]\{\+30\+\}.*\n新增 3\..*\n修改 1 处，新增 1 处。\n", shown, re.DOTALL)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    assert cli("compare", *files).out.endswith("\n1 changed, 1 added.\n")


def test_an_undo_is_in_chinese(screen, cli, endpoint):
    for name in "ab":
        write(f"app/{name}.txt", "one")
    endpoint.script.set(assistant=[*(use("edit_file", path=f"{n}.txt", old="one", new="1") for n in "ab"), "Done."])
    cli("ask", "Go.", "--workspace", "app", "--yes")
    write("app/b.txt", "mine")
    screen("zh")
    assert "未撤销任何内容" in cli("undo").err
    undone = cli("undo", "--skip-changed")
    assert undone.out == "已恢复 a.txt\n已保留 b.txt：任务结束后又有改动\n" and "撤销对话" in undone.err
