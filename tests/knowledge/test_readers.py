import datetime
import io
import random
import zipfile

import docx
import openpyxl
import pptx
import pytest
from fpdf import FPDF
from PIL import Image, ImageDraw, ImageFont

from knowledge import readers
from knowledge.chunking import split_markdown
from knowledge.errors import UnreadableError
from knowledge.readers import media, read
from knowledge.readers.web import read_page

CHINESE = "员工出差期间的住宿费用，每晚上限为六百五十元，超出部分由个人承担。\n发票须在二十一天内提交。"
ROWS = [["item", "price", "note"], *([f"thing {n}", f"{n},50", "new; used"] for n in range(120))]


def texts(data, suffix, **options):
    return [text for _, text in read(data if isinstance(data, bytes) else data.encode(), suffix, **options).parts]


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def as_csv(separator=",", end="\n"):
    return end.join(separator.join(f'"{c}"' if separator in c else c for c in row) for row in ROWS) + end


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, end):
    assert texts(CHINESE.replace("\n", end).encode(encoding), ".txt") == [CHINESE]


@pytest.mark.parametrize("text", ["€2", "a,b\n€2,3", "5 µm ± 2", "½ ≈ 0.5 → ok", "价：¥3"])
def test_a_short_text_in_utf8_is_not_taken_for_another_encoding(text):
    assert texts(text, ".txt") == [text]


def test_a_named_encoding_settles_it():
    assert texts("Привет".encode("cp1251"), ".txt", encoding="cp1251") == ["Привет"]
    assert read(CHINESE.encode("gbk"), ".txt").guessed_encoding == "gb18030"
    with pytest.raises(UnreadableError, match="not utf-8"):
        read(CHINESE.encode("gbk"), ".txt", "utf-8")


def test_front_matter_is_a_passage_and_no_heading():
    assert texts("---\ntitle: Trips\ndraft: true\n---\nGo by train.", ".md") == [
        "title: Trips\ndraft: true",
        "Go by train.",
    ]


def test_a_downloaded_text_is_read_in_its_declared_encoding():
    assert read_page("Омск, 12 км".encode("cp1251"), "text/plain", "windows-1251") == [(None, "Омск, 12 км")]


def test_passages_keep_their_headings():
    text = "Intro\n\nGuide\n=====\n## Empty\n## Hotels\n```\n# no heading\n```\n" + "A long sentence. " * 100
    intro, empty, *hotels = texts(text, ".md")
    assert (intro, empty, len(hotels)) == ("Intro", "Guide > Empty", 2)
    assert all(passage.startswith("Guide > Hotels\n") for passage in hotels)


@pytest.mark.parametrize("seed", range(20))
def test_no_word_is_lost_in_chunking(seed):
    rng, words = random.Random(seed), (f"w{n}x" for n in range(10**6))
    forms = [
        "# {}\n",
        "### {}\n",
        "{}\n\n",
        "{}。",
        "- {}\n",
        "```\n{}\n```\n",
        "\n| {} |\n|---|\n| a |\n\n",
        "| {} |\n",
    ]
    text = "".join(
        rng.choice(forms).format(" ".join(next(words) for _ in range(rng.choice([1, 5, 300])))) for _ in range(25)
    )
    kept = " ".join(split_markdown(text))
    assert [n for n in range(int(next(words)[1:-1])) if f"w{n}x" not in kept] == []


@pytest.mark.parametrize(
    "content",
    [as_csv(";"), as_csv("\t", "\r\n"), as_csv("|", "\r"), "sep=;\n" + as_csv(";"), "\n,,\n" + as_csv(end=",\n\n")],
    ids=["semicolons", "tabs", "bars", "named", "blanks"],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(content):
    clean = texts(as_csv(), ".csv")
    assert clean[0].startswith("| item | price | note |\n| thing 0 | 0,50 | new; used |\n") and len(clean) > 2
    assert texts(content, ".csv") == clean


@pytest.mark.parametrize("separator", ",;")
def test_rows_keep_their_title_and_header(separator):
    passages = texts(f"Prices, 2024\nDraft{separator}{separator}\n\n{as_csv(separator)}", ".csv")
    assert all("Prices" in passage and "Draft\n| item | price | note |\n| thing" in passage for passage in passages)


def test_a_single_column_keeps_its_commas():
    assert texts("name\nBolt, large\nNut\n", ".csv") == ["| name |\n| Bolt, large |\n| Nut |"]


def test_a_workbook_keeps_sheets_formats_and_stacked_tables():
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    for row in [
        ["Report"],
        [],
        ["area", "share", "day"],
        ["east", 0.125, datetime.date(2024, 3, 5)],
        [],
        ["cost", "sum"],
        ["rent", 9],
    ]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active["B4"].number_format = "0.0%"
    book.active.row_dimensions[4].hidden = True  # as a filter leaves it
    book.create_sheet("库存").append(["件数", 3, "=B1*2"])
    book["库存"]["B1"].number_format = "000"
    assert texts(saved(book), ".xlsx") == [
        "Sales\nReport\n| area | share | day |\n| east | 12.5% | 2024-03-05 |",
        "Sales\n| cost | sum |\n| rent | 9 |",
        "库存\n| 件数 | 003 | =B1*2 |",
    ]


def test_a_word_tables_rows_keep_their_heading_and_header():
    document = docx.Document()
    document.add_heading("Prices", 1)
    table = document.add_table(0, 3)
    for row in ROWS:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    passages = texts(saved(document), ".docx")
    assert len(passages) > 2 and all(p.startswith("Prices\n") and "| item | price | note |" in p for p in passages)
    assert sum(passage.count("thing") for passage in passages) == 120


def test_slides_are_pages_with_their_notes():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Plan", "Grow"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    slide.notes_slide.notes_text_frame.text = "Say it"
    assert read(saved(deck), ".pptx").parts == [(2, "Plan\nGrow\nGrouped\nSay it")]


def test_html_and_epub_give_their_text():
    page = "<html><body><style>p{}</style><h1>Tides</h1><script>x()</script><p>Ebb &amp; flow</p></body></html>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr(
            "META-INF/container.xml", '<container><rootfiles><rootfile full-path="b.opf"/></rootfiles></container>'
        )
        item = '<item id="c" href="c.xhtml" media-type="application/xhtml+xml"/>'
        book.writestr("b.opf", f'<package><manifest>{item}</manifest><spine><itemref idref="c"/></spine></package>')
        book.writestr("c.xhtml", page)
    assert texts(page, ".HTML") == texts(buffer.getvalue(), ".epub") == ["Tides\nEbb & flow"]


def test_source_code_is_cut_between_definitions():
    code = "\n\n".join(f"def f{n}():\n    a = 1\n\n    # a note\n    return a" for n in range(60))
    assert all(passage.startswith("def f") and passage.endswith("return a") for passage in texts(code, ".py"))


def pdf_of(*, scan=False, password=None):
    document = FPDF()
    document.set_font("helvetica")
    if password:
        document.set_encryption(password, password)
    for heading, text in [("Hotels", "Up to 650 yuan."), (None, "Breakfast too.")]:
        document.add_page()
        if heading:
            document.start_section(heading)
        document.multi_cell(0, 9, f"{heading or ''}\n{text}")
    document.add_page()
    if scan:
        picture = Image.new("RGB", (900, 200), "white")
        ImageDraw.Draw(picture).text((30, 60), "Taxis cost 45 yuan", "black", ImageFont.load_default(60))
        document.image(picture, w=180)
    return bytes(document.output())


def test_a_pdf_has_pages_and_headings_and_a_blank_page_is_no_gap():
    reading = read(pdf_of(), ".pdf")
    assert (reading.parts, reading.gap) == ([(1, "Hotels\nHotels\nUp to 650 yuan."), (2, "Hotels\nBreakfast too.")], "")


def test_a_scanned_page_is_named_until_ocr_is_installed(monkeypatch):
    monkeypatch.setattr(media, "has_ocr", lambda: False)
    reading = read(pdf_of(scan=True), ".pdf")
    assert len(reading.parts) == 2 and reading.gap.startswith("page 3 is scanned and unread")


@pytest.mark.slow
def test_a_scanned_page_is_read_by_ocr():
    assert read(pdf_of(scan=True), ".pdf").parts[-1] == (3, "Hotels\nTaxis cost 45 yuan")


@pytest.mark.parametrize(
    ("data", "suffix", "cause"),
    [
        (pdf_of()[:300], ".pdf", "damaged"),
        (pdf_of(password="x"), ".pdf", "encrypted"),
        (saved(docx.Document())[:900], ".docx", "damaged"),
        (b"words", ".pptx", "damaged"),
        (readers.COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), ".xlsx", "encrypted"),
        (random.Random(1).randbytes(4000), ".txt", "binary"),
        (b"ELF\0\0\0 text", "", "binary"),
        (b'a,b\n1,"x\n2,y\n3,z\n', ".csv", "line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(data, suffix, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(data, suffix)


def test_the_limit_covers_the_unpacked_size(monkeypatch):
    data = saved(docx.Document())
    monkeypatch.setattr(readers, "MAX_BYTES", len(data) + 1)
    with pytest.raises(UnreadableError, match="once unpacked"):
        readers.read_here(data, ".docx")


@pytest.mark.parametrize("middle", ["\nExpenses,,\n", "\nOther,n/a,n/a\n", "Odd,1,2,a note\n"])
def test_a_gap_or_a_note_does_not_change_the_header(middle):
    passages = texts(f"Item,2023,2024\nSales,1,2\nFees,3,4\n{middle}" + "Rent,30,40\n" * 200, ".csv")
    assert all(passage.startswith("| Item | 2023 | 2024 |") for passage in passages)
    assert sum(passage.count("Sales") for passage in passages) == 1


def test_excels_unicode_text_is_a_table_and_a_stray_quote_joins_no_rows():
    assert texts(as_csv("\t").encode("utf-16"), ".txt") == texts(as_csv(), ".csv")
    assert texts('a\tb\nB\t"open\nC\t5" disk\n', ".tsv") == ['| a | b |\n| B | "open |\n| C | 5" disk |']


@pytest.mark.slow
def test_a_title_across_a_table_does_not_stand_in_for_its_header():
    table = "| Rates |  |\n|---|---|\n| City | Hotel |\n" + "| Oslo | 140 |\n" * 200
    assert all("| Rates |  |" in passage and "| City | Hotel |" in passage for passage in texts(table, ".md"))


def test_html_keeps_forms_headers_and_powers():
    (text,) = texts("<body><header>Notice</header><nav>Menu</nav><form><p>10<sup>6</sup></p></form></body>", ".html")
    assert text.split() == ["Notice", "10⁶"]
