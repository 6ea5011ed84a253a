"""The page in real Chromium: review tables, versions, editing a Word file, and checking a text."""

import csv
import io
import json
import zipfile

import docx
from openpyxl import load_workbook
from playwright.sync_api import expect
from test_table import asked, extract

from browsing import IN_CHROMIUM, downloaded, press, send
from scripted import echo, plan, planned

pytestmark = IN_CHROMIUM

POLICY = (
    "# Travel\n\nThe meal allowance is 32 euros for each full day away.\n\nHotels are repaid up to 140 euros a night."
)
CLAIMS = ["Hotels are repaid up to 140 euros a night [1].", "The meal allowance is 45 euros for each full day away."]


def contract(n):
    price = "" if n == 1 else f"The price is {5000 + n} euros."
    return f"The supplier is Firm{n:02} Ltd. {price} It starts on 2025-03-{n % 28 + 1:02}."


def add_to_library(server, project, files):
    with server.client() as client:
        for name, text in files.items():
            client.put("/page/library", params={"project": project, "name": name}, content=text).raise_for_status()


def contracts(count):
    return {f"c{n:02}.md": contract(n) for n in range(count)}


def word_file(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph().add_run(text).italic = True
    document.save(file := io.BytesIO())
    return file.getvalue()


def attach(page, name, data):
    with page.expect_file_chooser() as chooser:
        page.click("#attach")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def part_of(path, name="document"):
    return zipfile.ZipFile(path).read(f"word/{name}.xml").decode()


def edits(old, new):
    return json.dumps({"edits": [{"old": old, "new": new}]})


def last(page, selector):
    return page.locator(f"#latest {selector}")


def test_a_grid_fills_as_it_runs_and_its_cells_open_their_evidence(page, server, project, gate):
    add_to_library(server, project, contracts(3) | {"&amp;.md": "The supplier is <img src=x> Ltd."})

    def reply(prompt):
        if "Firm02" in prompt:
            return gate.wait(120) and extract(prompt, Price={"value": "9 euros"})
        return extract(prompt)

    script = server.script(research=reply)
    send(page, "Supplier, Price: the total, without VAT", "table")
    for _ in range(2):
        expect(page.locator(".filling .verdicts")).to_contain_text("3 of 4 documents read")
        expect(page.locator(".filling .pending th")).to_have_text("c02.md")
        page.reload()
    expect(page.locator(".filling")).to_contain_text("It needs 4 model calls")
    page.locator(".filling").get_by_text("5000 euros").click()
    expect(page.locator("#sheet .view mark")).to_have_text("price is 5000 euros")
    page.keyboard.press("Escape")
    gate.set()

    expect(last(page, ".grid .verdicts span")).to_have_text(
        ["4 documents", "5 confirmed", "1 unsupported", "2 not found"]
    )
    expect(page.locator(".grid")).to_have_count(1)
    expect(last(page, "table")).to_have_count(1)
    assert "- Price: the total, without VAT" in script.heard["research"][0]
    expect(last(page, "tbody tr").first).to_contain_text("&amp;.md<img src=x> Ltd")
    page.get_by_label("Only rows to check").check()
    page.get_by_label("Filter rows").fill("firm")
    expect(last(page, "tbody th")).to_have_text(["c01.md", "c02.md"])
    for key in ("Tab", "ArrowDown", "End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#sheet .above")).to_contain_text("9 euros✕ unsupported")
    expect(page.locator("#sheet .view mark")).to_have_text("price is 5002 euros")
    last(page, "tbody .is-not_found").click()
    expect(page.locator("#sheet .view")).to_have_text(contract(1))
    expect(page.locator("#sheet .source")).not_to_contain_text("could not be located")


def test_a_large_table_states_its_cost_first_and_a_new_column_pays_only_for_itself(page, server, project):
    add_to_library(server, project, contracts(32))
    script = server.script(research=extract)
    send(page, "Supplier；Price", "table")
    expect(page.locator("#sheet")).to_contain_text("32 documents × 2 columnsIt needs 32 model calls")
    press(page, "Cancel")
    expect(page.locator("#task")).to_have_value("Supplier；Price")
    assert not script.calls
    page.press("#task", "Enter")
    press(page, "Make the table")
    expect(last(page, "tbody tr")).to_have_count(30)
    last(page, "tbody tr").last.scroll_into_view_if_needed()
    expect(last(page, "tbody tr")).to_have_count(32)

    add_to_library(server, project, {"later.md": contract(40)})
    page.get_by_label("New column").fill("Start: the first day")
    press(page, "Add column")
    expect(page.locator("#sheet")).to_contain_text("64 cells are known already")
    press(page, "Make the table")
    expect(last(page, "thead th")).to_have_text(["Document", "Supplier", "Price", "Start"])
    assert [asked(prompt) for prompt in script.heard["research"][32:]] == [["Start"]] * 32

    def saved(label):
        with page.expect_download() as download:
            last(page, "").get_by_role("button", name=label).click()
        return download.value.path().read_bytes()

    sheet = [*load_workbook(io.BytesIO(saved("Download XLSX"))).active.values]
    assert len(sheet) == 33 and sheet[3][:3] == ("c02.md", "Firm02 Ltd", 5002)
    assert [*csv.DictReader(saved("Download CSV").decode("utf-8-sig").splitlines())][31]["Start"] == "2025-03-04"
    assert "| c31.md | Firm31 Ltd [32] |" in saved("Download Markdown").decode()


def test_a_table_is_of_the_attachments_or_the_library_and_a_plan_can_make_one(page, server, project):
    steps = {"id": "a", "agent": "research", "files": ["*"], "columns": ["Price"]}, {"id": "b", "agent": "math"}
    server.script(research=extract, supervisor=planned(*steps), math="NO TOTAL")
    send(page, "Supplier", "table")
    expect(page.locator("#problem")).to_contain_text("A table needs documents")
    add_to_library(server, project, contracts(3))
    attach(page, "own.md", contract(7).encode())
    page.press("#task", "Enter")
    expect(last(page, "tbody th")).to_have_text(["own.md"])

    page.select_option("#graph", "table")
    page.get_by_label("A row for").select_option("library")
    page.fill("#onlyFiles", "c0[02]*")
    send(page, "Supplier", "table")
    expect(last(page, "tbody th")).to_have_text(["c00.md", "c02.md"])

    send(page, "List the prices.")
    expect(last(page, ".judged .prose")).to_have_text("NO TOTAL")
    expect(last(page, "tbody td")).to_have_text(["5007 euros✓"])


def test_a_report_has_versions_with_diffs_and_goes_back(page, server):
    revise = planned({"id": "a", "agent": "writer", "revise": True})
    writer = ["We open at nine.\n\nWe close at five.", edits("nine", "ten"), edits("five", "six")]
    script = server.script(supervisor=[plan(a="writer"), revise], writer=writer)
    for task, shown in (("Write our hours.", "nine"), ("Open later.", "ten"), ("Close later.", "six")):
        send(page, task)
        expect(last(page, ".prose")).to_contain_text(shown)
    expect(last(page, ".revision .diff")).to_have_text("We close at fivesix.")
    last(page, "").get_by_role("button", name="Versions").click()
    expect(page.locator(".version-list span")).to_have_text(["Close later.", "Open later.", "The original"])
    page.get_by_label("Compared with").select_option("1")
    expect(page.locator("#sheet ins")).to_have_text(["ten", "six"])
    page.get_by_role("radio", name="Version 1").check()
    calls = script.calls
    press(page, "Go back to version 1")
    expect(last(page, ".revision")).to_contain_text("Version 4 · Back at version 1")
    expect(last(page, ".prose")).to_have_text("We open at nine. We close at five.")
    assert script.calls == calls


def test_a_word_file_is_proofread_and_revised_with_tracked_changes(page, server):
    server.script(
        corrector=lambda prompt: echo(prompt).replace("recieves", "receives"),
        polisher=echo,
        writer=edits("in cash", "by transfer"),
    )
    send(page, "", "edit")
    expect(page.locator("#problem")).to_contain_text("Attach a Word file")
    attach(page, "合同.docx", word_file("The buyer recieves the goods.", "The buyer pays in cash."))
    send(page, "", "edit")
    expect(last(page, ".revision ins")).to_have_text("receives")
    assert ">recieves</w:delText>" in part_of(downloaded(page, "Download with tracked changes"))

    expect(page.locator("#graph")).to_have_value("edit")
    send(page, "Have it paid by transfer.", "edit")
    expect(last(page, ".revision")).to_contain_text("Version 3")
    with page.expect_download() as download:
        last(page, ".revision .primary").click()
    tracked = part_of(download.value.path())
    assert download.value.suggested_filename == "合同-v3.docx" and "<w:i/>" in tracked
    assert all(f">{word}</w:delText>" in tracked for word in ("recieves", "in cash"))


def test_a_pasted_or_attached_text_is_checked_against_the_library(page, server, project):
    server.script(verifier='{"claims": []}')
    send(page, " ".join(CLAIMS), "check")
    expect(page.locator("#next")).to_contain_text("no documents to check against")
    expect(page.locator("#task")).to_have_value(" ".join(CLAIMS))
    add_to_library(server, project, {"travel.md": POLICY})
    page.press("#task", "Enter")
    expect(last(page, ".verdicts")).to_have_text("1 of 2 confirmed, 1 unsupported")
    expect(last(page, ".prose [data-citation]")).to_have_count(0)  # the text's own [1] is none of ours
    comments = part_of(downloaded(page, "Download with comments"), "comments")
    assert "The number 45" in comments and "Source: travel.md" in comments

    attach(page, "report.docx", word_file(*CLAIMS))
    send(page, "", "check")
    expect(last(page, ".chips").last).to_contain_text("report-checked.docx")
    page.reload()
    expect(last(page, "[data-claim].unsupported")).to_have_text(CLAIMS[1])
    with page.expect_download() as download:
        last(page, ".revision .primary").click()
    assert download.value.suggested_filename == "report-checked.docx"
    assert "<w:i/>" in part_of(download.value.path()) and "45" in part_of(download.value.path(), "comments")


def test_a_wrong_request_is_refused_with_its_cause(server, project):
    add_to_library(server, project, contracts(1))
    asking = {"columns": ["Price"], "files": [], "ids": [], "library": True}
    with server.client() as client:
        thread = f"/page/threads/{client.post('/page/threads', params={'project': project}).json()['id']}"
        for wrong, cause in (
            ({"columns": ["Price", "price"]}, "Two columns"),
            ({"columns": [7]}, "list of texts"),
            ({"files": ["none.pdf"]}, "There is no document"),
            ({"ids": ["0"]}, "needs documents"),
        ):
            reply = client.post(f"{thread}/table/estimate", json=asking | wrong)
            assert reply.status_code == 400 and cause in reply.json()["detail"]
        paths = ("table?at=1&form=csv", "table/text?at=1", "versions?text=none")
        assert [client.get(f"{thread}/{path}").status_code for path in paths] == [404] * 3


def test_axe_finds_nothing_serious_in_a_grid_or_a_revision(page, server, project, check_accessibility):
    add_to_library(server, project, contracts(3))
    doubts = {"Supplier": {"value": "Somebody"}, "Start": {"value": "1999-01-01"}}
    server.script(research=lambda prompt: extract(prompt, **doubts), writer=edits("nine", "ten"))
    send(page, "Supplier; Price; Start", "table")
    expect(last(page, ".is-unsupported")).to_have_count(3)
    page.select_option("#graph", "table")
    page.fill("#task", "Supplier")
    check_accessibility()
    attach(page, "hours.docx", word_file("We open at nine."))
    send(page, "Open later.", "edit")
    expect(last(page, ".revision ins")).to_be_visible()
    check_accessibility()
    press(page, "Versions")
    expect(page.locator("#sheet ins")).to_be_visible()
    check_accessibility()
