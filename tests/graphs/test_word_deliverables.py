"""Word files that a run hands back: reports, tracked edits, and files that agents made."""

import io
import re
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml

from graphs.run.word_report import word_report
from knowledge.manuscripts import open_manuscript
from knowledge.manuscripts.word_builder import build

from helpers import write
from scripted import echo, plan, use

CITED = [
    {"n": 1, "source": "policy.pdf", "page": 3, "text": "We pay 650 yuan a night."},
    {"n": 2, "source": "faq.md", "page": None, "text": "Ask first."},
]


def report(body, claims=(), problems=()):
    text, comments, footnotes = word_report(body, claims, CITED, problems, chinese=False)
    return docx.Document(io.BytesIO(build(text, [], comments, footnotes)[0]))


def notes_of(document):
    part = next(one.target_part for one in document.part.rels.values() if one.reltype.endswith("/footnotes"))
    texts = {note.values()[-1]: "".join(one.text for one in note.iter("{*}t")) for note in parse_xml(part.blob)}
    return [texts[number].strip() for number in document.element.xpath("//w:footnoteReference/@w:id")]


@pytest.mark.slow
def test_labels_become_footnotes_with_the_words_that_confirm_them():
    first, second = "Hotels cost **650 yuan** [1].", "Ask for `a[1]` in [2024] [1][2]."
    claims = [
        {
            "text": first,
            "labels": [1],
            "verdict": "supported",
            "by": "model",
            "quote": "650 yuan a night",
            "reason": "",
        },
        {
            "text": second,
            "labels": [1, 2],
            "verdict": "unsupported",
            "by": "model",
            "quote": "",
            "reason": "Not in [2].",
        },
    ]
    document = report(f"{first} {second}", claims, ["The writer failed its length check."])
    assert notes_of(document) == ["policy.pdf, page 3: “650 yuan a night”", "policy.pdf, page 3; faq.md"]
    assert [paragraph.text for paragraph in document.paragraphs[1:3]] == [
        "Failed check: The writer failed its length check.",
        "Hotels cost 650 yuan. Ask for a[1] in [2024]. [✗ unsupported]",
    ]
    assert "Not in (faq.md)." in next(iter(document.comments)).text
    assert document.sections[0].footer._element.xpath("//w:instrText/text()") == [" PAGE "]


@pytest.mark.parametrize(("words", "entries"), [(20, []), (400, ["A", "B", "C", "D"])])
def test_only_a_long_report_has_a_table_of_contents(words, entries):
    document = report("# Title" + "".join(f"\n\n## {name}\n\n{'word ' * words}" for name in "ABCD"))
    body = document.element
    assert document.settings.element.xpath("w:updateFields/@w:val") == ["true"] * bool(entries)
    assert body.xpath("//w:sdt//w:hyperlink//w:t/text()") == entries
    assert body.xpath("//w:hyperlink/@w:anchor") == body.xpath("//w:bookmarkStart/@w:name")


@pytest.fixture
def contract():
    document = docx.Document()
    document.add_paragraph("The buyer pay within 15 days.")
    document.save("contract.docx")
    return Path("contract.docx")


def deleted(path):
    return docx.Document(path).element.xpath("//w:delText/text()")


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "gone"), [(["--track"], ["pay"]), ([], [])])
def test_corrections_are_tracked_when_asked(cli, endpoint, contract, flags, gone):
    endpoint.script.set(corrector=lambda prompt: echo(prompt).replace("pay", "pays"), polisher=echo)
    assert cli("edit", contract, *flags, "-o", "out.docx").code == 0
    assert deleted("out.docx") == gone and "buyer pays" in open_manuscript(Path("out.docx")).text


def test_tracking_needs_a_word_file_to_save(cli, endpoint, contract):
    runs = [cli("edit", contract, "--track", *flags) for flags in ([], ["-o", "out.md"])]
    assert [(run.code, "FILE.docx" in run.err) for run in runs] == [(2, True)] * 2 and not endpoint.bodies


@pytest.mark.slow
def test_an_agents_tracked_edit_is_the_output(cli, endpoint, embedded, contract):
    def edit(old, path="new.docx"):
        return use("edit_word", source="contract.docx", path=path, edits=[{"old": old, "new": "30"}])

    before, redline = contract.read_bytes(), use("write_redline", old="contract.docx", new="new.docx", path="red.docx")
    endpoint.script.set(assistant=[use("read_word", source="contract.docx"), edit("16"), edit("15"), redline, "Done."])
    run = cli("ask", "Make it 30 days.", "--docs", contract, "-o", "out/red.docx", "--json")
    read, missed, *_ = (one["content"] for one in endpoint.bodies[-1]["messages"] if one["role"] == "tool")
    assert "within 15 days" in read and re.search("16.* not in the text", missed)
    assert [deleted(path) for path in (*run.json["files"], "out/red.docx")] == [["15"]] * 3

    endpoint.script.set(assistant=[edit("15", "contract.docx"), edit("15"), "Done."])
    assert cli("ask", "Again.", "--docs", contract, "--workspace", ".", "-o", "other.docx").code == 4
    assert cli("resume", "--approve", "--yes").code == 0
    assert (contract.read_bytes(), deleted("other.docx")) == (before, ["15"])


@pytest.mark.slow
def test_a_file_that_the_run_made_is_the_output_whatever_its_type(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="code"), code=[use("write_file", path="a.rtf", content="{\\rtf1}"), "Saved."])
    assert (cli("run", "Make it.", "-o", "out/a.rtf").code, Path("out/a.rtf").read_text()) == (0, "{\\rtf1}")
    endpoint.script.set(supervisor=plan(a="writer"), writer="Hello.")
    run = cli("run", "Greet me.", "-o", "b.pdf")
    assert run.code == 2 and "not .pdf" in run.err and "writer" not in endpoint.script.calls
    endpoint.script.set(supervisor=plan(a="code"))
    run = cli("run", "Make it.", "-o", "b.pdf")
    assert run.code == 3 and "made no file" in run.err and not Path("b.pdf").exists()
    assert cli("write", "Greet me.", "-o", "b.pdf").code == 2
    assert cli("run", "Make it.", "--docs", write("in.rtf", "{\\rtf1}"), "-o", "in.rtf").code == 2


def confirmed(text, quote, labels=(1,)):
    return {"text": text, "labels": [*labels], "verdict": "supported", "by": "model", "quote": quote, "reason": ""}


@pytest.mark.slow
def test_a_report_opens_with_its_title_and_lists_only_what_it_cites():
    text = "Hotels cost 650 yuan [1]."
    document = report(f"# Travel\n\n{text}", [confirmed(text, "650 yuan")], ["It is too long."])
    assert [paragraph.text for paragraph in document.paragraphs] == [
        *("Travel", "1 of 1 confirmed.", "Failed check: It is too long.", "Hotels cost 650 yuan."),
        *("Sources", "policy.pdf, page 3"),
    ]
    assert notes_of(document) == ["policy.pdf, page 3: “650 yuan”"]


def test_a_footnote_names_a_place_once():
    cited = [{"n": n, "source": "a.csv", "page": None, "text": text} for n, text in enumerate(["x 1", "y 2", "z"], 1)]
    text = "So it is [1][2][3]."
    notes = word_report(text, [confirmed(text, "x 1 … y 2", [1, 2, 3])], cited, [], chinese=False).footnotes
    assert [note.text for note in notes] == ["a.csv: “x 1 … y 2”"]


@pytest.mark.parametrize(
    ("quote", "shown"),
    [
        ("Schools Brown v. … Board ended it.", "Brown v. Board ended it."),
        ("Brown v. … Schools changed.", "Brown v. … Schools changed."),
        ("Schools changed.", "Schools changed."),
        ("organisation " * 20, "organisation " * 17 + "organisation…"),
    ],
)
def test_a_footnote_quotes_as_a_person_would(quote, shown):
    passage = "Schools\nBrown v. Board ended it. Schools changed. " + "organisation " * 20
    cited = [{"n": 1, "source": "a.md", "page": None, "text": passage}]
    (note,) = word_report("So [1].", [confirmed("So [1].", quote)], cited, [], chinese=False).footnotes
    assert note.text == f"a.md, Schools: “{shown}”"


def test_a_chinese_report_names_a_sheets_rows_in_chinese():
    cited = [{"n": 1, "source": "a.xlsx", "page": None, "text": "73.4", "place": "sheet 销售, rows 4–19"}]
    (note,) = word_report("共73.4[1]。", [], cited, [], chinese=True).footnotes
    assert note.text == "a.xlsx，工作表“销售”第 4–19 行"
