import io
from pathlib import Path

import docx
import pytest
from fpdf import FPDF

from knowledge.sheets import describe, stage

INPUTS = Path("inputs")
LIST = [["Region", "Sales"], ["East", "$1,200"], ["West", "(35)"], ["Total", "$1,165"]]


def staged(name, data):
    Path(name).write_bytes(data)
    (file,) = stage({name: Path(name)}, INPUTS)
    return file


def report(*tables, caption="In millions"):
    pdf = FPDF()
    pdf.set_font("helvetica")
    for rows in tables:
        pdf.add_page()
        pdf.cell(text=caption, new_x="LMARGIN", new_y="NEXT")
        with pdf.table(rows):
            pass
    return staged("report.pdf", bytes(pdf.output()))


def content(table):
    return (INPUTS / table.name).read_text(encoding="utf-8")


def test_a_table_in_a_pdf_is_tidied_with_its_page_and_its_captions_unit():
    (table,) = report(LIST).tables
    assert (table.name, table.place) == ("report.pdf.p1.csv", "table 1 on page 1, rows 2–3")
    assert content(table) == "Region,Sales\nEast,1200\nWest,-35\n" and table.columns[1].power == 6


def test_a_table_in_a_word_file_is_tidied():
    document, data = docx.Document(), io.BytesIO()
    for row, texts in zip(document.add_table(4, 2).rows, LIST, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.save(data)
    (table,) = staged("memo.docx", data.getvalue()).tables
    assert (table.name, content(table)) == ("memo.docx.table1.csv", "Region,Sales\nEast,1200\nWest,-35\n")


def test_a_statement_keeps_its_totals_and_says_so():
    rows = [["Item", "2031"], ["Cash", "5"], ["Stock", "7"], ["Total assets", "12"], ["Loans", "4"], ["Equity", "8"]]
    (table,) = report(rows).tables
    assert "Total assets,12\n" in content(table) and "Totals are kept as rows (row 4" in " ".join(table.notes)
    assert not table.doubts


def test_a_percent_sign_in_the_first_row_holds_for_the_column():
    (table,) = report([["Region", "Growth"], ["East", "3.2%"], ["West", "5.1"], ["North", "(0.4)"]], caption="x").tables
    assert content(table) == "Region,Growth (%)\nEast,3.2\nWest,5.1\nNorth,-0.4\n"


def test_a_raised_digit_is_not_read_as_part_of_its_figure():
    (table,) = report([["Sample", "Count"], ["A", "10³"], ["B", "20"], ["C", "30"]]).tables
    assert "A,10³\n" in content(table) and "10³" in table.doubts[0]


@pytest.mark.slow
def test_many_tables_are_shown_as_an_index_and_those_of_the_pages_asked_for():
    file = report(*([[f"Site {n}", "Sales"], ["East", "1"], ["West", "2"]] for n in range(1, 31)))
    shown = describe([file.abridged({17})], "inputs/", 3000)
    assert "report.pdf.tables.csv: lists its 30 tables" in shown and "'Site 17'" in shown and len(shown) < 700
    assert "report.pdf.p30.csv,30,In millions,Site 30; Sales,East; West," in content(file.tables[-1])


def test_a_document_that_cannot_be_read_is_still_copied():
    file = staged("torn.pdf", b"%PDF-1.4")
    assert (file.problem, file.tables, (INPUTS / "torn.pdf").read_bytes()) == ("", (), b"%PDF-1.4")
