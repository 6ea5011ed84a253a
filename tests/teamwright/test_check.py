import io
import json
import re
import shutil
import tempfile
import threading
import zipfile
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from fpdf import FPDF

from graphs.factcheck.draft import open_draft
from knowledge.readers.running_text import running_text, unwrapped

from helpers import ROOT, write
from scripted import Say

HOTELS, MEALS = "Hotel stays are repaid up to 140 euros a night.", "The meal allowance is 32 euros for each day."
WRONG = MEALS.replace("32", "45")
POLICY = f"# Travel\n\n## Hotels\n\n{HOTELS}\n\n## Meals\n\n{MEALS} Alcohol is not repaid.\n"


@pytest.fixture
def check(cli, embedded):
    write("docs/policy.md", POLICY)
    return lambda file, *options, **given: cli("check", file, "--docs", "docs", *options, **given)


@pytest.fixture
def verifier(endpoint, monkeypatch):
    """Scripts the verifier with a function from a sentence to its entry."""
    monkeypatch.setenv("TEAMWRIGHT_VERIFY", "model")
    monkeypatch.setenv("TEAMWRIGHT_MODEL_VERIFIER", "deepseek:verifier")

    def script(entry_for):
        def reply(prompt):
            asked = [json.loads(line) for line in prompt.split("\n") if line.startswith('{"n": ')]
            return json.dumps({"claims": [{"n": one["n"]} | entry_for(one["sentence"]) for one in asked]})

        endpoint.script.set(verifier=reply)
        return endpoint.script

    return script


def verdicts(run):
    return [claim["verdict"] for claim in run.json["claims"]]


def lines(*cases):
    return "".join(json.dumps({"question": "", "passages": [HOTELS]} | case) + "\n" for case in cases).encode()


def as_pdf(*pages):
    pdf = FPDF()
    pdf.set_font("helvetica")
    for text in pages:
        pdf.add_page()
        pdf.multi_cell(120, text=text)
    return bytes(pdf.output())


def anchors(path):
    """The words under each comment, by its id."""
    found, opened = {}, set()
    for node in docx.Document(path).element.body.iter():
        if node.tag in (qn("w:commentRangeStart"), qn("w:commentRangeEnd")):
            opened ^= {int(node.get(qn("w:id")))}
        for number in opened if node.tag == qn("w:t") else ():
            found[number] = found.get(number, "") + node.text
    assert not opened
    return found


def test_cases_get_a_line_each_with_no_model_and_no_embedder(cli, endpoint, embedded):
    given = lines({"text": f"{HOTELS} [1]"}, {"text": "Hotel stays cost 95 euros [1]."}, {"text": ""})
    run = cli("check", "--cases", "-", "--verify", "code", stdin=b"\xef\xbb\xbf" + given.replace(b"\n", b"\r\n\r\n"))
    found = [[claim["verdict"] for claim in json.loads(line)["claims"]] for line in run.out.splitlines()]
    assert (run.code, found, endpoint.bodies, embedded) == (0, [["supported"], ["unsupported"], []], [], [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{oops", "Invalid JSON"),
        ("[]", "object"),
        ('{"text": "A"}', "passages"),
        ('{"text": 1, "passages": []}', "text"),
    ],
)
def test_a_bad_case_is_named_before_any_is_paid_for(cli, verifier, line, cause):
    script = verifier(lambda _: {"verdict": "unsupported"})
    run = cli("check", "--cases", "-", stdin=lines({"text": "Rooms are dear [1]."}) + line.encode())
    assert (run.code, run.out, script.calls) == (2, "", {})
    assert re.match(rf"Line 2 of --cases is not valid \(.*{cause}", run.err)


def test_cases_run_side_by_side_and_come_in_order(cli, verifier):
    second_is_asked = threading.Event()

    def entry(sentence):
        if "free" in sentence:
            second_is_asked.set()
            return {"verdict": "contradicted", "quote": HOTELS}
        return {"verdict": "supported" if second_is_asked.wait(30) else "unsupported", "quote": HOTELS}

    verifier(entry)
    run = cli(
        "check", "--cases", "-", stdin=lines({"text": "Lodging is refunded [1]."}, {"text": "Rooms are free [1]."})
    )
    assert [json.loads(line)["claims"][0]["verdict"] for line in run.out.splitlines()] == ["supported", "contradicted"]


@pytest.mark.slow
def test_a_finding_has_its_sentence_quotation_source_and_page(cli, embedded):
    write("rules.pdf", as_pdf(HOTELS, MEALS))
    run = cli("check", write("draft.md", f"{HOTELS} {WRONG}"), "--docs", "rules.pdf")
    assert run.code == 3 and run.out.startswith(f"1 of 2 confirmed, 1 unsupported.\n\n- ✗ unsupported: {WRONG}\n")
    assert "rules.pdf, page 2" in run.out and f"“{MEALS}”" in run.out and HOTELS not in run.out


@pytest.mark.slow
def test_the_manual_shows_what_its_example_prints(cli, embedded):
    shutil.copytree(ROOT / "teamwright/demo_documents", "policies")
    printed = cli("check", ROOT / "examples/draft.md", "--docs", "policies").out.replace(str(Path.cwd()), "/home/you")
    # Which other files a search finds depends on the embedder.
    shown, printed = (
        re.sub(r"found \(.*", "", one) for one in ((ROOT / "docs/reference/evidence.md").read_text("utf-8"), printed)
    )
    assert f"```text\n{printed}```" in shown


@pytest.mark.slow
def test_a_chinese_draft_is_answered_in_chinese(cli, embedded):
    write("制度.md", "正式员工每年有 15 天带薪年假。")
    run = cli("check", "-", "--docs", "制度.md", stdin="正式员工每年有 20 天带薪年假。".encode("gbk"))
    assert run.code == 3 and run.out.startswith("1 句中 0 句已确认，1 句无依据。") and "原因：" in run.out


@pytest.mark.slow
@pytest.mark.parametrize(
    "draft",
    [
        HOTELS.replace(".", " [7]."),
        HOTELS + "[^2]",
        HOTELS.replace(".", " [Source 9]."),
        HOTELS.replace("Hotel stays", "[Hotel stays](https://example.com/77)"),
        HOTELS.replace("140 euros", "140\neuros"),
        f"---\nyear: 2031\n---\n{HOTELS}\n\n<!-- Ask about 99 euros. -->\n\n[1] Smith (2019). Travel, pp. 33-45.",
    ],
)
def test_a_drafts_own_references_and_line_ends_are_no_claims(check, draft):
    run = check(write("draft.md", draft), "--json")
    ((claim,), (cited,)) = run.json["claims"], run.json["citations"]
    assert (run.code, claim["verdict"], claim["labels"]) == (0, "supported", [cited["n"]])
    assert claim["text"] in draft and claim["text"].startswith(("Hotel", "[Hotel")) and HOTELS in cited["text"]


@pytest.mark.slow
def test_code_does_not_confirm_a_sentence_that_is_pieced_together(cli, embedded):
    for n, words in enumerate(["Drivers receive", "warm boots", "winter gloves", "paid holidays"]):
        write(f"staff/{'abcd'[n]}.md", f"{words}.")
    draft = write("draft.md", "Drivers receive warm boots, winter gloves, paid holidays.")
    (claim,) = cli("check", draft, "--docs", "staff", "--json").json["claims"]
    assert claim["verdict"] == "unconfirmed" and "several passages" in claim["reason"]


@pytest.mark.slow
def test_a_heading_leads_a_short_item_to_its_passage(cli, embedded):
    for number, city in enumerate(["Oslo", "Lima", "Rome", "Bern", "Riga", "Kyiv", "Doha"]):
        write(f"cities/{city}.md", f"# {city}\n\nThe limit is {number + 1}50 euros.")
    draft = write("draft.md", "# Doha\n\n- The limit is too high for most.\n- The limit is 750 euros.")
    report = cli("check", draft, "--docs", "cities", "--json").json
    cited = {one["n"]: Path(one["source"]).stem for one in report["citations"]}
    assert {cited[n] for claim in report["claims"] for n in claim["labels"]} == {"Doha"}


@pytest.mark.slow
@pytest.mark.parametrize("output", ["marked.md", "marked.docx"])
@pytest.mark.parametrize("text", [WRONG, HOTELS])
def test_neither_the_draft_nor_its_output_is_a_source(check, output, text):
    draft = write("docs/draft.md", text)
    check(draft, "--output", f"docs/{output}")
    Path("docs/policy.md").write_text("Trains are repaid in full.")
    for run in (check(draft, "--json", "-o", f"docs/{output}"), check("-", "--json", stdin=text.encode())):
        assert verdicts(run) == ["unsupported"] and f"{output} is no source" in run.err


@pytest.mark.slow
def test_an_export_of_the_draft_among_the_documents_is_named(check):
    text = " ".join(f"Branch {n} sold {n * 7} machines." for n in range(1, 7))
    assert check(write("draft.md", text)).err == ""
    write("docs/draft.pdf", as_pdf(text))
    assert "draft.pdf has 6 of the 6 sentences word for word" in check("draft.md").err


@pytest.mark.slow
def test_the_library_is_used_as_its_files_are_now_and_without_the_draft(cli, check):
    draft = write("docs/draft.md", WRONG)
    check(draft, "--output", "docs/marked.md")
    cli("kb", "add", "docs", "--project", "trips")
    Path("docs/marked.md").unlink()
    assert verdicts(cli("check", draft, "--project", "trips", "--json")) == ["unsupported"]
    write("docs/policy.md", POLICY.replace("32", "45"))
    assert verdicts(cli("check", draft, "--project", "trips", "--json")) == ["supported"]


@pytest.mark.slow
def test_it_leaves_nothing_behind_and_embeds_nothing_that_the_library_has(cli, check, embedded, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    draft = write("draft.md", WRONG)
    assert check(draft).code == 3 and any(MEALS in text for text in embedded)
    assert [*scratch.iterdir(), *tmp_path.glob("home/libraries/*"), *cli("threads", "list", "--json").json] == []
    cli("kb", "add", "docs")
    embedded.clear()
    assert check(draft).code == 3 and [text.strip() for text in embedded] == [WRONG]


@pytest.mark.slow
def test_a_long_draft_takes_few_calls_and_a_spent_budget_is_told(check, verifier):
    script = verifier(lambda _: {"verdict": "supported", "quote": HOTELS})
    draft = write("draft.md", " ".join(f"Lodging in town {a}{b} is refunded." for a in "abcdefg" for b in "abcdefghij"))
    run = check(draft, "--json")
    assert (verdicts(run), run.json["usage"]["model_calls"], run.err) == (["supported"] * 70, 2, "")
    run = check(draft, "--json", "--max-calls", 1)
    assert (run.code, script.calls) == (0, {"verifier": 3}) and {*verdicts(run)} == {"supported", "unconfirmed"}
    assert f"no verdict on {verdicts(run).count('unconfirmed')} of the sentences" in run.err


@pytest.mark.slow
def test_the_model_finds_what_code_cannot_and_passes_over_an_opinion(check, verifier):
    verifier(lambda said: {"verdict": "contradicted" if "Wine" in said else "none", "quote": "Alcohol is not repaid"})
    run = check(write("draft.md", "We should revise these rules soon. Wine is refunded."), "--json")
    assert (run.code, verdicts(run)) == (3, ["contradicted"]) and "Meals" in run.json["citations"][0]["text"]


@pytest.mark.slow
def test_a_verifier_that_fails_confirms_nothing(check, verifier):
    verifier(dict).set(verifier=Say("Insufficient Balance", status=402))
    run = check(write("draft.md", "Wine is refunded."), "--json")
    assert (run.code, verdicts(run)) == (0, ["unconfirmed"]) and "the verifier failed" in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name the file"),
        (["draft.md"], "library is empty"),
        (["draft.md", "--docs", "draft.md"], "only the file that is checked"),
        (["draft.md", "--docs", "nowhere"], "nowhere does not exist"),
        (["docs", "--docs", "docs"], "it is a folder"),
        (["empty.md", "--docs", "docs"], "it is empty"),
        (["long.md", "--docs", "docs"], "over the limit of 200,000"),
        (["title.md", "--docs", "docs"], "no sentence"),
        (["broken.docx", "--docs", "docs"], "damaged"),
        (["draft.md", "--docs", "docs", "-o", "draft.md"], "one of the inputs"),
        (["draft.md", "--docs", "docs", "-o", "docs/policy.md"], "one of the inputs"),
        (["draft.md", "--docs", "docs", "-o", "out.csv"], "not .csv"),
        (["draft.md", "--docs", "docs", "--encoding", "klingon"], "no encoding"),
    ],
)
def test_wrong_usage_is_refused_with_its_cause(cli, check, embedded, arguments, cause):
    files = {
        "draft.md": WRONG,
        "empty.md": " \n",
        "long.md": "Go. " * 50_001,
        "title.md": "# Title",
        "broken.docx": "x",
    }
    for name, text in files.items():
        write(name, text)
    run = cli("check", *arguments, "--json")
    assert (run.code, embedded) == (2, []) and cause in run.err and cause in run.json["error"]
    assert (Path("draft.md").read_text(), Path("docs/policy.md").read_text()) == (WRONG, POLICY)


@pytest.mark.slow
def test_a_marked_copy_is_not_replaced_by_its_own_check_unasked(check):
    check(write("draft.md", WRONG), "-o", "marked.md")
    assert check("marked.md", "-o", "marked.md").code == 2


@pytest.mark.slow
def test_marks_go_in_place_and_a_marked_file_can_be_checked_again(check):
    text = f"---\ntitle: Trips\n---\n{HOTELS} {WRONG}\n\n| Item | Limit |\n|---|---|\n| Meal allowance | 50 euros |\n"
    draft = write("draft.md", text.replace("\n", "\r\n").encode("utf-16"))
    assert check(draft, "--overwrite").code == 3
    once = draft.read_bytes()
    marked = once.decode("utf-16")
    assert marked.startswith("---\r\ntitle: Trips\r\n---\r\n") and "1 of 3 confirmed, 2 unsupported." in marked
    assert f"{HOTELS} {WRONG} [✗ unsupported]\r\n" in marked and "| 50 euros [✗ unsupported] |" in marked
    assert str(Path.cwd()) not in marked
    assert check(draft, "--overwrite").code == 3 and draft.read_bytes() == once


@pytest.mark.slow
def test_a_new_word_file_has_a_comment_on_each_finding(check):
    check(write("draft.md", f"# Trips\n\n{HOTELS} {WRONG.replace('45', '**45**')}"), "-o", "out.docx")
    (comment,) = docx.Document("out.docx").comments
    assert anchors("out.docx") == {comment.comment_id: WRONG}
    assert MEALS in comment.text and "docs/policy.md" in comment.text


@pytest.mark.slow
def test_a_word_file_gains_comments_and_nothing_else(check):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft 7"
    paragraph = document.add_paragraph(f"{HOTELS} The meal ")
    paragraph.add_run("allowance is 4").bold = True
    paragraph.add_run("5 euros for each day. Hotel stays cost\t95 euros. Alcohol is not repaid.").italic = True
    document.add_comment(paragraph.runs[1], "Is this right?", "Ann")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ["Item", "Limit", "Meal allowance", "50 euros"], strict=True):
        cell.text = text
    who = f'{nsdecls("w")} w:author="Ann" w:id="90"'
    tracked = document.add_paragraph(f"{HOTELS} Taxis cost ")._p
    tracked.append(parse_xml(f"<w:del {who}><w:r><w:delText>8</w:delText></w:r></w:del>"))
    tracked.append(parse_xml(f"<w:ins {who}><w:r><w:t>77 euros. Alcohol is not repaid.</w:t></w:r></w:ins>"))
    document.save("draft.docx")
    before = Path("draft.docx").read_bytes()

    assert check("draft.docx", "-o", "out.docx").code == 3 and Path("draft.docx").read_bytes() == before
    expected = ["allowance is 4", WRONG, "Hotel stays cost95 euros.", "Meal allowance50 euros", "Taxis cost 77 euros."]
    assert anchors("out.docx") == dict(enumerate(expected))
    marked = docx.Document("out.docx")
    assert [comment.author for comment in marked.comments] == ["Ann", *["Teamwright"] * 4]
    assert len(marked.element.xpath("//w:p/w:r/w:commentReference")) == 5

    def letters(one):
        runs = one.element.xpath("//w:r")
        return [(c, run.getparent().tag, run.rPr is not None and run.rPr.xml) for run in runs for c in run.text]

    assert letters(marked) == letters(document) and marked.element.xpath("//w:delText/text()") == ["8"]
    old, new = zipfile.ZipFile(io.BytesIO(before)), zipfile.ZipFile("out.docx")
    changed = {name for name in {*old.namelist(), *new.namelist()} if old.read(name) != new.read(name)}
    assert changed == {"word/document.xml", "word/comments.xml", "docProps/core.xml"}
    check("out.docx", "--overwrite")
    assert anchors("out.docx") == dict(enumerate(expected))


def test_a_pdf_gives_each_sentence_once_and_whole():
    sentences = [f"Branch {n} of the company sold {n * 7} machines in the Spring of that year." for n in range(1, 61)]
    pdf = write("report.pdf", as_pdf(" ".join(sentences[:40]), " ".join(sentences[40:])))
    assert [" ".join(one.text.split()) for one in open_draft(pdf, "").sentences] == sentences


def test_a_long_table_keeps_its_one_header():
    text, _ = running_text(("item,price\n" + "".join(f"thing {n},{n}\n" for n in range(200))).encode(), ".csv")
    assert text.splitlines()[:-1] == [
        "| item | price |",
        "| --- | --- |",
        *(f"| thing {n} | {n} |" for n in range(200)),
    ]


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("正式员工每年可以享受的带薪年假一共有\n15 天。", True),
        ("The company repays all hotel stays in\nBerlin.", True),
        ("Hotel limits\nThe company repays all hotel stays in Berlin.", False),
        ("Hotel stays are repaid up to 140 euros\nMeals are repaid up to 32 euros a day", False),
        ("- The company repays all hotel stays\n- meals too.", False),
    ],
)
def test_only_a_line_that_a_margin_ended_is_joined(text, joined):
    assert unwrapped(text) == (text.replace("\n", " ") if joined else text)


def test_a_chinese_reason_names_the_file_with_no_stray_space(cli, embedded):
    write("docs/制度.md", "发票应在出差结束后 21 天内提交。")
    run = cli("check", write("通知.md", "发票应在出差结束后 45 天内提交。"), "--docs", "docs", "--verify", "code")
    assert "检索到的段落（制度.md）中没有数字 45" in run.out
