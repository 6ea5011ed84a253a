"""`teamwright compare`."""

import textwrap
from pathlib import Path

import docx
import pytest
from fpdf import FPDF

from knowledge.comparison import differences
from knowledge.manuscripts import save
from knowledge.manuscripts.anchors import Footnote
from knowledge.passages import Passage

from helpers import write

DELIVERY = "The supplier delivers the goods to the site within 30 days of the order, and unloads them at its own cost."
PAYMENT = "The buyer pays each invoice by bank transfer within 15 working days of its date."
TRANSFER = "Neither party may assign this agreement."
LAW = "German law applies, and the courts of Bonn decide."
SECRECY = "Prices are confidential."
OLD, NEW = [DELIVERY, PAYMENT, TRANSFER, LAW], [LAW, SECRECY, DELIVERY.replace("30", "45"), PAYMENT]


def numbered(clauses):
    return [f"{n}. {clause}" for n, clause in enumerate(clauses, 1)]


def file_of(name, clauses):
    if name.endswith(".docx"):
        document = docx.Document()
        for clause in clauses:
            document.add_paragraph(clause, "List Number")
        document.save(name)
    elif name.endswith(".pdf"):
        pdf = FPDF()
        pdf.add_page()
        pdf.set_font("Helvetica", size=11)
        pdf.multi_cell(100 if name.startswith("a") else 120, 6, "\n".join(numbered(clauses)), align="L")
        pdf.output(name)
    else:
        write(name, "\n\n".join(textwrap.fill(one, 60 if name.startswith("a") else 72) for one in numbered(clauses)))
    return name


def tracked(path, kind):
    changes = docx.Document(path).element.xpath(f"//w:{kind}[w:r]")
    return ["".join(node.text for node in one.iter("{*}t", "{*}delText")) for one in changes]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [("a.docx", "b.docx"), ("a.md", "b.md"), ("a.txt", "b.txt"), ("a.pdf", "b.pdf"), ("a.docx", "b.pdf")],
)
def test_clauses_are_paired_by_their_wording(cli, old, new):
    run = cli("compare", file_of(old, OLD), file_of(new, NEW), "--json", "--output", "red.docx")
    assert [(one["kind"], one["old_place"], one["new_place"]) for one in run.json["changes"]] == [
        ("moved", "4.", "1."),
        ("added", "", "2."),
        ("changed", "1.", "3."),
        ("renumbered", "2.", "4."),
        ("removed", "3.", ""),
    ]
    deleted = tracked("red.docx", "del")
    assert "30" in deleted and not any("invoice" in words or "goods" in words for words in deleted)
    assert "45" in tracked("red.docx", "ins") and run.json["notices"] == []


def test_the_list_shows_the_changed_words(cli):
    old, new = write("a.md", "第一条 乙方不得\n转让本合同。\n"), write("b.md", "第一条 乙方可以\n转让本合同。\n")
    assert cli("compare", old, new).out == "Changed 第一条\n第一条 乙方[-不得-]{+可以+}\n\n1 changed.\n"
    old, new = write("a.md", "Article 2. Caf\xe9"), write("b.md", "Article\xa02. Cafe\u0301")
    assert cli("compare", old, new).out == "The text is the same.\n"


@pytest.mark.slow
def test_headers_and_notes_are_compared_though_notes_are_numbered_anew(cli):
    text = "Pay in May.* Ship in June.*"
    notes = {"a.docx": ["Net of 19% tax."], "b.docx": ["By transfer only.", "Net of 7% tax."]}
    for name, header in (("a.docx", "Draft one"), ("b.docx", "Draft two")):
        places = [(11, 12), (26, 27)][-len(notes[name]) :]
        footnotes = [Footnote(*place, note) for place, note in zip(places, notes[name], strict=True)]
        save(text, Path(name), footnotes=footnotes)
        document = docx.Document(name)
        document.sections[0].header.paragraphs[0].text = header
        document.save(name)
    run = cli("compare", "a.docx", "b.docx", "--json", "-o", "red.docx")
    assert {(one["kind"], one["new_place"]) for one in run.json["changes"]} == {
        *[("changed", ""), ("changed", "header"), ("added", "footnote"), ("changed", "footnote")]
    }
    red = docx.Document("red.docx")
    assert red.sections[0].header._element.xpath("//w:delText/text()") == ["one"]
    assert b">19</w:delText>" in next(r.target_part.blob for r in red.part.rels.values() if "footnotes" in r.reltype)
    assert not red.element.xpath("//w:del//w:footnoteReference")
    assert "By transfer only." in tracked("red.docx", "ins")[0] and "new footnote" in run.json["notices"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.docx"], "cannot be opened"),
        (["broken.docx"], "damaged"),
        (["empty.md"], "no text"),
        (["b.docx", "-o", "b.docx"], "--overwrite"),
        (["b.docx", "-o", "red.pdf"], ".docx"),
    ],
)
def test_bad_input_is_refused(cli, arguments, cause):
    write("broken.docx", "No archive."), write("empty.md", "\n")
    before = Path(file_of("b.docx", NEW)).read_bytes()
    run = cli("compare", file_of("a.docx", OLD), *arguments, "--json")
    assert (run.code, Path("b.docx").read_bytes()) == (2, before) and cause in run.json["error"]


def test_an_agent_is_not_told_that_a_renumbered_clause_became_another():
    old = "第一条 甲方应于验收后15日内付款。\n\n第二条 乙方不得转让本合同。"
    new = "第一条 双方应当保密。\n\n第二条 甲方应于验收后15日内付款。\n\n第三条 乙方可以转让本合同。"
    found = differences(*([Passage("a", None, text)] for text in (old, new)))
    assert [["".join(part.text[:6] for part in side) for side in pair] for pair in found] == [
        ["", "第一条 双方"],
        ["第一条 甲方", "第二条 甲方"],
        ["第二条 乙方", "第三条 乙方"],
    ]
