import random
import re
from collections import Counter
from importlib.resources import files

import pytest
from fpdf import FPDF

from knowledge.readers import read_here
from knowledge.readers.pdf.extraction import _repaired
from knowledge.readers.pdf.page import Page, Rule, Run, Word
from knowledge.readers.pdf.passages import Composer
from knowledge.readers.reading import Reading


class Paper(FPDF):
    def __init__(self):
        super().__init__(unit="pt")
        self.add_page()
        self.set_font("helvetica", size=10)

    def put(self, x, y, text, style="", size=10, align="left"):
        self.set_font(style=style, size=size)
        width = self.get_string_width(text)
        self.text(x - width * {"left": 0, "centre": 0.5, "right": 1}[align], y, text)
        return x + width

    def lines(self, *lines, x=50, y=100):
        for n, line in enumerate(lines):
            self.put(x, y + 12 * n, line)
        return self

    def aligned(self, rows, y=140):
        """A label at the left, and figures flush right."""
        for n, (label, *figures) in enumerate(rows):
            self.put(50, y + 13 * n, label)
            for column, figure in enumerate(figures):
                self.put(320 + 70 * column, y + 13 * n, figure, align="right")
        return self

    def ruled(self, rows, **options):
        with self.table(rows, first_row_as_headings=False, **options):
            return self

    def read(self):
        return read_here(bytes(self.output()), ".pdf")


def texts(paper):
    return [text for _, text in paper.read().parts]


def rows(paper):
    (table,) = paper.read().tables
    return table.rows


def with_annotations(*annotations, content="", catalogue="", more=()):
    numbers = " ".join(f"{5 + n} 0 R" for n in range(len(annotations)))
    fonts = "/F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{numbers}]>>{catalogue}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<<{fonts}>>>>"
        f"/Annots[{numbers}]>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        *(f"<</Type/Annot{one}>>" for one in annotations),
        *more,
    ]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return read_here(f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>".encode(), ".pdf")


STATEMENT = [
    ["(Millions)", "2031", "2030"],
    ["Sales", "1,200", "1,100"],
    ["Costs:", "", ""],
    ["Wages", "(700)", ""],
    ["Rent", "", "(45)"],
    ["Profit", "500", "1,055"],
]


def test_a_statement_is_one_passage_with_its_title_caption_and_blank_cells():
    paper = Paper().lines("The figures are audited.", y=120).aligned(STATEMENT)
    paper.put(300, 100, "Statement of Income", "B", align="centre")
    table = "\n".join(f"| {' | '.join(row)} |" for row in STATEMENT)
    assert texts(paper) == [f"Statement of Income\nThe figures are audited.\n{table}"]


def test_a_page_that_is_turned_reads_the_same():
    paper = Paper()
    with paper.rotation(90, 300, 300):
        paper.aligned(STATEMENT)
    assert rows(paper) == STATEMENT


def test_a_watermark_stays_out_of_the_table():
    paper = Paper().aligned(STATEMENT)
    with paper.rotation(30, 150, 200):
        paper.put(150, 200, "DRAFT", size=60)
    assert rows(paper) == STATEMENT and texts(paper)[-1] == "DRAFT"


def test_a_name_over_several_columns_is_part_of_each():
    paper = Paper().aligned([["", "2031", "2030", "2031", "2030"], ["Sales", "11", "12", "23", "24"]])
    paper.put(345, 127, "Quarter", align="centre")
    paper.put(485, 127, "Half year", align="centre")
    assert rows(paper)[0] == ["", "Quarter 2031", "Quarter 2030", "Half year 2031", "Half year 2030"]


def test_a_currency_sign_goes_with_its_own_figure_and_a_wrapped_label_with_its_row():
    paper = Paper().aligned([STATEMENT[0], ["Purchases of land and", "", ""], ["buildings", "12", "34"], STATEMENT[1]])
    for x in (255, 324):
        paper.put(x, 166, "$")
    assert rows(paper)[1:] == [["Purchases of land and buildings", "$12", "$34"], STATEMENT[1]]


def test_a_row_of_words_stays_in_its_table_and_a_new_header_begins_another():
    first = [*STATEMENT[:2], ["Margin", "none", "unknown"], STATEMENT[-1]]
    second = [["(Thousands)", "2029", "2028"], *STATEMENT[1:]]
    assert [table.rows for table in Paper().aligned(first + second).read().tables] == [first, second]


def test_a_percent_sign_and_the_next_columns_currency_sign_are_parted():
    paper = Paper().aligned([["Item", "Margin", "Profit"], ["Desks", "22.4", "1,672"], ["Lamps", "8.1", "95"]])
    paper.put(322, 153, "%")
    paper.put(332, 153, "$")
    assert rows(paper)[1] == ["Desks", "22.4%", "$1,672"]


def test_rows_of_dots_are_no_cells():
    dotted = [[label + " ." * 12 if n else label, *figures] for n, (label, *figures) in enumerate(STATEMENT)]
    assert rows(Paper().aligned(dotted)) == STATEMENT


def test_a_ruled_table_keeps_wrapped_and_blank_cells():
    table = [["Item", "Terms", "Fee"], ["Repairs", "Within two working days of a written notice " * 2 + "only", ""]]
    table += [["Visits", "", "40"]]
    assert rows(Paper().ruled(table)) == table


def test_a_table_with_no_lines_between_its_rows_keeps_them_apart():
    table = [["Item", "Count"], ["Desks", "4"], ["Lamps", "12"], ["Chairs", "7"]]
    paper = Paper().aligned(table)
    paper.rect(45, 128, 285, 60)
    paper.line(200, 128, 200, 188)
    paper.line(45, 143, 330, 143)
    assert rows(paper) == table


@pytest.mark.slow
@pytest.mark.parametrize("repeats_header", [False, True])
def test_a_table_over_several_pages_keeps_its_header(repeats_header):
    table = [["Firm", "City", "Staff"], *([f"Firm {n}", "Leeds", str(n)] for n in range(130))]
    paper = Paper()
    with paper.table(table, repeat_headings=repeats_header):
        pass
    reading = paper.read()
    assert [one.rows for one in reading.tables] == [table] and reading.parts[-1][0] > 2
    assert all(text.startswith("| Firm | City | Staff |\n") for _, text in reading.parts)


@pytest.mark.slow
def test_a_chinese_report_has_numbered_headings_and_whole_words():
    paper = Paper()
    paper.add_font(
        "sans", fname=next(f for f in files("pylopdf_fonts_zh_cn").rglob("*Sans*") if f.suffix[1:] in "otf ttf")
    )
    paper.set_font("sans")
    paper.lines("一、主要财务数据", "本期营业收入同比增长，主要系销售", "规模扩大所致。", y=60).set_y(100)
    table = [["项目", "本期", "上期"], ["归属于上市公司股东的扣除非经常性损益的净利润", "1,234.50", "不适用"]]
    paper.ruled(table, width=300)
    assert rows(paper) == table
    assert texts(paper)[0].startswith("一、主要财务数据\n本期营业收入同比增长，主要系销售规模扩大所致。\n| 项目 |")


def test_two_columns_are_read_one_after_the_other():
    left = ["Tenants may keep one cat or one small dog in", "the flat, provided that the landlord has agreed"]
    left += ["to it in writing before the animal moves in, and", "that it does not disturb any of the neighbours."]
    right = [line.replace("e", "a") for line in left]
    paper = Paper()
    for n, pair in enumerate(zip(left, right, strict=True)):
        paper.lines(pair[0], y=100 + 12 * n).lines(pair[1], x=300, y=100 + 12 * n)
    assert texts(paper) == ["\n".join(left + right)]


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (["Fit a valve of type KX-", "40 there."], "KX-40"),
        (["It takes 10-", "15 days."], "10-15"),
        (["Pay the con-", "tractor now."], "contractor"),
        (["A long-term loan is long-", "term debt."], "long-term debt"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_if_it_belongs_to_the_word(lines, wanted):
    assert wanted in texts(Paper().lines(*lines))[0]


@pytest.mark.parametrize(
    ("base", "mark", "wanted"), [("10", "5", "10⁵"), ("10", "-3", "10⁻³"), ("1,200", "1", "1,200¹"), ("5", "th", "5th")]
)
def test_raised_figures_stay_apart(base, mark, wanted):
    paper = Paper()
    x = paper.put(paper.put(50, 100, f"About {base}"), 96.5, mark, size=6.5)
    paper.put(x, 100, "/ml here.")
    assert texts(paper) == [f"About {wanted}/ml here."]


@pytest.mark.parametrize(("shown", "wanted"), [("Balance Shee t", "Balance Sheet"), ("Write to us", "Write to us")])
def test_a_headings_last_word_is_whole(shown, wanted):
    paper = Paper().lines("This sheet is a balance sheet.")
    paper.put(50, 70, shown, "B")
    assert texts(paper)[0].startswith(f"{wanted}\n")


def test_running_lines_are_read_once_and_repeated_text_each_time():
    paper = Paper()
    for n in range(1, 5):
        paper.lines("Supply agreement", y=40).lines(f"Clause {n * n} covers all of", "the works.")
        paper.lines(f"- {n} -", y=800).add_page()
    assert texts(paper)[0].startswith("Supply agreement\n")
    assert texts(paper)[1:] == [f"Clause {n * n} covers all of\nthe works." for n in range(2, 5)]


@pytest.mark.parametrize(
    ("stated", "title"), [("Microsoft Word - a.doc", "Annual Report"), ("Acme", "Annual Report (Acme)")]
)
def test_the_title_is_the_largest_text_and_a_real_title_in_the_properties(stated, title):
    paper = Paper().lines("It was a good year.", "Sales rose.")
    paper.put(50, 60, "Annual Report", size=20)
    paper.set_title(stated)
    assert paper.read().title == title


def test_a_form_has_its_answers_ticks_and_chosen_labels():
    def field(row, kind):
        return f"/Subtype/Widget/T(f{row})/Rect[180 {755 - 30 * row} 280 {773 - 30 * row}]/FT{kind}"

    box = "/Btn/AP<</N<</Yes 4 0 R>>>>"
    kinds = ["/Tx/V(4,870)", f"{box}/V/Yes/AS/Yes", f"{box}/V/Off/AS/Off", "/Ch/Ff 131072/Opt[[(2)(Bank)]]/V(2)"]
    labels = ["Amount", "Urgent", "Paid", "Method"]
    content = "\n".join(f"BT /F 11 Tf 60 {760 - 30 * n} Td ({label}:) Tj ET" for n, label in enumerate(labels))
    reading = with_annotations(*(field(*pair) for pair in enumerate(kinds)), content=content)
    assert re.findall(r"(\w+):[ |]+(\S+)", reading.parts[0][1]) == [
        *zip(labels, ["4,870", "☑", "☐", "Bank"], strict=True)
    ]


def test_comments_are_read_and_what_is_not_is_named():
    reading = with_annotations(
        "/Subtype/Text/Rect[0 0 9 9]/T(Legal)/Contents(Too high.)",
        "/Subtype/Ink/Rect[0 0 9 9]",
        catalogue="/Names<</EmbeddedFiles<</Names[(a) 7 0 R]>>>>",
        more=["<</Type/Filespec/F(prices.xlsx)>>"],
    )
    assert reading.parts == [(1, "Comment by Legal: Too high.")]
    assert reading.gap == "not read on page 1: handwriting; files embedded in it are not read: prices.xlsx"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_layout_loses_a_word(seed):
    chance = random.Random(seed)
    cells = ["$", "%", "(1)", "2031", "—", "12", "3.5", "Total", "and so on", "•", "合计", "Name:", "word " * 9 + "x"]
    for _ in range(60):
        page, y = Page(), 0
        for _ in range(chance.randrange(14)):
            y += chance.choice([5, 12, 12, 12, 30])
            for x in chance.sample(range(0, 500, 70), chance.randint(1, 5)):
                text = chance.choice(cells)
                page.runs.append(Run([Word(text, x, x + 5 * len(text))], y, 10, chance.random() < 0.2))
        page.across = [Rule(at, -5, 500) for at in chance.sample(range(3, 200, 12), chance.choice([0, 2, 9]))]
        page.down = [Rule(at, 0, 200) for at in chance.sample(range(-3, 500, 70), chance.choice([0, 2, 6]))]
        given, reading = Counter("".join(run.text for run in page.runs).replace(" ", "")), Reading()
        Composer([page], reading).add(1, [])
        assert not given - Counter("".join(text for _, text in reading.parts))


@pytest.mark.parametrize("seed", range(5))
def test_a_last_line_that_many_pages_share_is_kept_on_each_and_a_footer_once(seed):
    paper, chance, written = Paper(), random.Random(seed), []
    for _ in range(5):
        lines = [f"Item {chance.randrange(10**6)} was sent." for _ in range(chance.randint(2, 40))]
        paper.lines(*lines).lines("Status: paid", y=130 + 12 * len(lines)).lines("Confidential", y=810).add_page()
        written.append(" ".join([*lines, "Status: paid"]))
    parts = paper.read().parts
    for number, text in enumerate(written, 1):
        assert {*text.split()} <= {word for page, part in parts if page == number for word in part.split()}
    assert [page for page, part in parts if "Confidential" in part] == [1]


@pytest.mark.parametrize("step", [12, 15])
@pytest.mark.parametrize("share", [0, 0.5, 1], ids=["top", "middle", "bottom"])
@pytest.mark.parametrize("header", [[], [["Item", "Material", "Count", "Price"]]])
def test_a_wrapped_cell_stays_in_its_row_however_it_is_aligned(step, share, header):
    wanted = [
        ["Bolt", "Zinc Plated Steel", "12", "1,200"],
        ["Nut", "Brass", "7", "300"],
        ["Screw", "Dark Hard Spring Steel Wire", "3", "80"],
        ["Pin", "Tin", "4", "10"],
    ]
    paper, y = Paper(), 100
    for item, material, count, price in [*header, *wanted]:
        words, style = material.split(), "B" * (item == "Item")
        for n, word in enumerate(words):
            paper.put(150, y + step * n, word, style)
        level = y + share * step * (len(words) - 1)
        for x, text, align in [(50, item, "left"), (320, count, "right"), (390, price, "right")]:
            paper.put(x, level, text, style, align=align)
        y += step * len(words) + 6
    assert rows(paper) == [*(header or [[""] * 4]), *wanted]


def test_a_header_alone_at_the_foot_of_a_page_heads_the_next():
    paper = Paper().lines("The year in figures.").aligned([["Item", "2031", "2030"]], y=780)
    paper.add_page()
    body = [["Sales", "1,200", "1,100"], ["Rent", "40", "45"], ["Tax", "7", "6"]]
    assert rows(paper.aligned(body, y=60)) == [["Item", "2031", "2030"], *body]


def test_figures_a_line_under_their_labels_join_them_and_footnotes_are_no_rows():
    paper = Paper().aligned(
        [["Item", "2031", "2030"], ["Sales", "90", "80"], ["Rent"], ["", "4", "5"], ["Tax"], ["", "7", "6"]]
    )
    paper.lines("_" * 20, y=212).aligned([["(*)", "Small."]], y=224)
    assert rows(paper)[1:] == [["Sales", "90", "80"], ["Rent", "4", "5"], ["Tax", "7", "6"]]


def test_radicals_are_read_as_the_characters_that_they_look_like():
    assert _repaired("\u2ed3\u2f64\u2ecb") == "长用车"


def test_a_running_header_does_not_part_a_table_of_two_pages():
    body = [["Sales", "1,200", "1,100"], ["Rent", "40", "45"], ["Tax", "7", "6"]]
    paper = Paper().lines("Annual report", y=40).aligned([["Item", "2031", "2030"], *body], y=700)
    paper.add_page()
    assert rows(paper.lines("Annual report", y=40).aligned(body, y=90))[1:] == body * 2


def test_struck_words_are_marked_as_in_a_word_file():
    paper = Paper()
    left = paper.put(50, 100, "Pay within ")
    right = paper.put(paper.put(left, 100, "3", "S"), 100, "6", "U")
    paper.put(paper.put(right, 100, " days. "), 100, "No fee is due.", "S")
    assert texts(paper) == ["Pay within ~~3~~6 days. ~~No fee is due.~~"]


@pytest.mark.parametrize(
    "lines",
    [[(50, 101, 120)], [(50, 91, 120)], [(20, 97, 400)], [(x, 97, x + 4) for x in range(21, 400, 7)]],
    ids=["underline", "overline", "grid", "dashed grid"],
)
def test_other_lines_strike_nothing(lines):
    paper = Paper().lines("No fee is due.")
    for start, y, end in lines:
        paper.line(start, y, end, y)
    assert texts(paper) == ["No fee is due."]


def test_no_passage_begins_or_ends_inside_struck_text():
    paper = Paper()
    for n in range(50):
        paper.put(50, 60 + 12 * n, f"Clause {n} is void. No fee is due. Either side may leave.", "S")
    passages = texts(paper.aligned(STATEMENT, y=670))
    assert len(passages) > 2
    assert all(re.fullmatch(r"~~Clause .* leave\.~~|\|.*", line) for text in passages for line in text.split("\n"))
