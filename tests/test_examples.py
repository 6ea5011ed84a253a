"""The examples that need an agent, end to end: real tools and a scripted model."""

import json
import re
import shutil
import signal
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import docx
import pytest

from tools.closing import close_all

from helpers import ROOT, TEAMWRIGHT, eventually, free_port, is_listening, started, write
from scripted import plan, planned, together, use

pytestmark = pytest.mark.slow


def test_a_flight_is_booked_for_the_clocks_tomorrow_and_only_once_approved(cli, endpoint, set_variables):
    def tomorrow(prompt):
        return str(date.fromisoformat(re.search(r"(\d{4}-\d\d-\d\d) \d\d:", prompt)[1]) + timedelta(days=1))

    bookings = write("bookings.jsonl", "")
    set_variables(PYTHON=sys.executable, BOOKINGS=bookings)
    replies = [
        use("get_current_time"),
        lambda prompt: use("airline__search_flights", origin="Oslo", destination="Rome", date=tomorrow(prompt)),
        lambda prompt: use(
            "airline__book_flight", flight=re.search(r"(\w+) on .* 140 EUR", prompt)[1], date=tomorrow(prompt)
        ),
        "XX205 is booked, for 140 EUR [2].",
    ]
    endpoint.script.set(assistant=replies)
    run = cli("ask", "Book tomorrow's cheapest flight from Oslo to Rome.", "--mcp", ROOT / "examples/flight/mcp.json")
    assert (run.code, bookings.read_text()) == (4, "") and "XX205" in run.err
    assert cli("resume", "--approve", "--strict").code == 0
    day = tomorrow(endpoint.script.heard["assistant"][-1])
    assert json.loads(bookings.read_text()) == {"flight": "XX205", "date": day, "paid": 140}


def make(example):
    subprocess.run([sys.executable, ROOT / "examples" / example / "make.py", "docs"], check=True)
    return ["--docs", "docs", "--json", "--strict"]


def label_of(words, prompt):
    return re.findall(r"\[\d+\]", prompt[: prompt.index(words)])[-1]


@pytest.mark.bubblewrap
def test_pdfs_and_a_workbook_become_a_chinese_word_report(cli, endpoint):
    def chart(prompt):
        table = re.search(r"inputs/sales.xlsx.[^ ]+csv", prompt)[0]
        return f"""```python
import pandas, matplotlib.pyplot as plt
totals = pandas.read_csv("{table}").groupby("区域", sort=False)["销售额"].sum()
print(totals.to_string())
totals.plot.bar(rot=0, title="各区域销售额")
plt.savefig("区域 销售额.png")
```"""

    def report(prompt):
        rows = "\n".join(f"| {region} | {int(total):,} |" for region, total in re.findall(r"(华.) +(\d{5})", prompt))
        causes = re.search(r"华东需求.*", prompt)[0]
        opening = f"# 年度销售报告\n\n各区域的销售额如下{label_of('华东    ', prompt)}。"
        return f"{opening}\n\n| 区域 | 销售额 |\n|---|---|\n{rows}\n\n## 原因\n\n{causes}"

    steps = [
        {"id": "a", "agent": "research", "files": ["market.pdf", "risks.pdf"]},
        {"id": "b", "agent": "code", "files": ["sales.xlsx"]},
    ]
    endpoint.script.set(
        supervisor=planned(*steps, {"id": "c", "agent": "writer", "needs": ["a", "b"]}),
        research=lambda told: (
            f"华东需求增长了 18%{label_of('18%', told)}。华南仓库停运 12 天{label_of('Floods', told)}。"
        ),
        code=chart,
        writer=report,
    )
    run = cli("run", "写一份销售报告。", *make("sales_report"), "--output", "报告.docx")
    document = docx.Document("报告.docx")
    cells = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert (run.code, cells[1:]) == (0, [["华东", "36,780"], ["华北", "24,780"], ["华南", "12,780"]])
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    assert len(document.inline_shapes) == 1 and all(
        part in text for part in ("docs/market.pdf，第 2 页", "risks.pdf，第 3 页", "工作表“销售”第 3–38 行")
    )


def test_a_contract_of_60_pages_is_summarised_and_compared(cli, endpoint, set_variables, embedded):
    def summarise(prompt):
        if "Notes on part" in prompt:
            return re.search(r"Lot 60 takes.*?\]\.", prompt)[0]
        lot, days = re.findall(r"Lot (\d+) is delivered within (\d+)", prompt)[-1]
        return f"Lot {lot} takes {days} days {label_of(f'Lot {lot} is', prompt)}."

    set_variables(TEAMWRIGHT_CONTEXT_TOKENS=16_000)
    endpoint.script.set(
        supervisor=planned({"id": "a", "agent": "research", "files": ["supply-v1.pdf"]}), research=summarise
    )
    run = cli("run", "Summarise supply-v1.pdf.", *make("contract"))
    assert (run.code, run.json["citations"][0]["page"]) == (0, 60) and "read 60 of 60 pages" in run.out
    assert endpoint.script.calls["research"] > 3

    compare = use("compare_documents", a="supply-v1", b="supply-v2")
    endpoint.script.set(
        supervisor=plan(a="research"),
        research=[compare, lambda told: f"It is now 90 days {label_of('within 90', told)}."],
    )
    assert cli("run", "What changed in v2?", "--continue", "--json", "--strict").json["citations"][0]["page"] == 42
    changes = endpoint.bodies[-1]["messages"][-1]["content"]
    assert (
        "page 17, change 1, removed\nThe Supplier bears all losses in transit.\n" in changes and "in all: 2." in changes
    )


def test_a_contract_is_edited_with_tracked_changes_and_compared(cli, endpoint):
    make("contract_edit")
    endpoint.script.set(writer=json.dumps({"edits": [{"old": "15个工作日", "new": "30个工作日"}]}))
    assert cli("edit", "docs/合同.docx", "--instruction", "把付款期限改成30个工作日", "-o", "修订.docx").code == 0
    assert docx.Document("修订.docx").element.xpath("//w:delText/text()|//w:ins//w:t/text()") == ["15", "30"]
    listed, manual = cli("compare", "docs/合同.docx", "docs/合同-对方.docx").out, ROOT / "docs/reference/contracts.md"
    assert all(part in listed for part in re.search("```text\n(.*?)```", manual.read_text("utf-8"), re.S)[1].split("…"))


def test_a_failing_test_is_fixed_shown_as_a_diff_and_undone(cli, endpoint):
    prices = Path(shutil.copytree(ROOT / "examples/repository/project", "shop")) / "prices.py"
    before, test = prices.read_bytes(), use("run_command", command="python -m unittest")
    mend = use("edit_file", path="prices.py", old="price - percent", new="price * (100 - percent) / 100")
    extend = use("run_command", command="echo '# More to come.' >> test_prices.py")
    endpoint.script.set(
        supervisor=plan(a="code"),
        code=[test, use("search_files", pattern="def discounted"), mend, extend, test, "Fixed."],
    )
    run = cli("run", "Fix the failing test.", "--workspace", "shop", "--yes", "--json")
    (check,) = run.json["steps"][0]["checks"]
    assert check["outcome"] == "passed" and re.search(r"Before.*failed.*succeeded.*test_prices.py", check["detail"])
    assert (
        "-    return price - percent\n+    return price * (100" in run.json["result"] and "+# More" in run.json["diff"]
    )
    assert "Do not change a test" in endpoint.script.heard["code"][0]

    mended = prices.read_bytes()
    prices.write_bytes(mended + b"# Mine.\n")
    assert (refused := cli("undo")).code == 1 and "prices.py" in refused.err
    prices.write_bytes(mended)
    assert (cli("undo").code, prices.read_bytes(), cli("undo").code) == (0, before, 2)


@pytest.mark.usefixtures("npx")
@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium is installed")
def test_three_hotels_have_their_routes_saved_and_their_photos_opened(cli, endpoint, set_variables):
    def nearest(prompt):
        found = re.findall(r"(\w+) Hotel, (\d+) m .* photo (\S+)", prompt)
        return sorted(found, key=lambda hotel: int(hotel[1]))[:3]

    def save_and_open(prompt):
        calls = []
        for name, _, photo in nearest(prompt):
            calls += [
                use(
                    "files__write_file",
                    path=str(folder / f"{name}.txt"),
                    content=re.search(f"From .*{name} Street.", prompt)[0],
                ),
                use("browser__browser_tabs", action="new"),
                use("browser__browser_navigate", url=photo),
                use("browser__browser_evaluate", function=f"() => {{ document.title = '{name} Hotel' }}"),
            ]
        return together(*calls, use("browser__browser_tabs", action="list"))

    folder, port = write("trip/README", "").parent, free_port()
    set_variables(
        MAPS_PORT=port, TRIP_FOLDER=folder, CHROMIUM=shutil.which("chromium"), HEADLESS="true", BROWSER_SANDBOX="false"
    )
    replies = [
        use("maps__hotels_near", place="the station"),
        lambda told: together(*(use("maps__route", origin="the station", hotel=name) for name, *_ in nearest(told))),
        save_and_open,
        lambda told: "\n".join(f"- {name} Hotel, {metres} m [1]" for name, metres, _ in nearest(told)),
    ]
    endpoint.script.set(assistant=replies)
    with started([sys.executable, ROOT / "examples/trip/maps.py", port]):
        eventually(lambda: is_listening(port))
        run = cli("ask", "Plan it.", "--mcp", ROOT / "examples/trip/mcp.json", "--yes", "--strict")
        close_all()
    assert run.code == 0 and run.out.startswith("- Willow Hotel, 120 m [1]\n- Lantern Hotel, 350 m [1]\n- Granite")
    assert (folder / "Granite.txt").read_text() == "From the station, walk 640 m along Granite Street."
    tabs = endpoint.bodies[-1]["messages"][-1]["content"]
    assert re.findall(r"\[(\w+) Hotel\]\(\S+/photos/\1\)", tabs)[:3] == ["Willow", "Lantern", "Granite"]


def test_a_server_that_the_agent_started_stays_open_until_the_user_ends_it(endpoint):
    port = free_port()
    serve = use("start_process", command=f"python -m http.server {port} --bind 127.0.0.1", network=True)
    endpoint.script.set(assistant=[serve, "It is up."])
    with started([*TEAMWRIGHT, "ask", "Serve.", "--yes", "--keep-open"], stderr=subprocess.PIPE) as process:
        assert b"http.server" in process.stderr.readline() and b"Ctrl-C" in process.stderr.readline()
        eventually(lambda: is_listening(port))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert not is_listening(port)
