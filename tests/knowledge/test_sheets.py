import io
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pandas
import pytest
from openpyxl import Workbook

from agents.prompt import tokens_in
from knowledge.sheets import describe, is_table, stage

INPUTS = Path("inputs")
PLAIN = "region,amount\neast,1200\nwest,35\n"


def put(name, content=PLAIN):
    path = Path("given", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def staged(content, name="sales.csv", **options):
    (file,) = stage({name: put(name, content)}, INPUTS, **options)
    return file


def workbook(*rows, merges=(), change=lambda sheet: None):
    book, data = Workbook(), io.BytesIO()
    book.active.title = "Sales"
    for row in rows:
        book.active.append(row)
    for area in merges:
        book.active.merge_cells(area)
    change(book.active)
    book.save(data)
    return data.getvalue()


def frame(table):
    return pandas.read_csv(INPUTS / table.name)


def only_table(content):
    (table,) = staged(content, "sales.csv" if isinstance(content, str) else "sales.xlsx").tables
    return table


def test_tables_are_known_by_extension():
    assert is_table("a/B.XLSX") and is_table(Path("a.tsv")) and not is_table("a.pdf")


@pytest.mark.slow
def test_a_plain_table_is_left_as_it_is():
    table = only_table(PLAIN)
    assert (INPUTS / "sales.csv").read_text() == PLAIN
    assert (table.place, table.row_count, table.notes, table.doubts) == ("rows 2–3", 2, (), ())
    assert not staged(workbook(["region", "amount"], ["east", 1], ["west", 2]), "a.xlsx").needs_tidy_form


@pytest.mark.parametrize(
    "content",
    [
        "region;amount\neast;1.199,50\nwest;35,5\n",
        "sep=|\nregion|amount\neast|1200\nwest|35\n",
        "Sales report\n\nregion,amount\neast,1200\n\nwest,35\n\nSource: the ledger\n",
        "Sales,\nExported:,2024-01-05\n,Unit: dollars\nregion,amount\neast,1200\nwest,35\nRows:,2\n",
        "region,amount\neast,1200\nregion,amount\nwest,35\n",
        "region,amount\neast,1200\nwest,35\nTotal,1235\n",
        "region,amount\neast,1200\nwest,35\n,1235\n",
        "region,amount\neast,1200\nwest,35\nTotal sales,1235\nAverage,617.5\n",
        "region,amount\n合 计,1235\neast,1200\nwest,35\n",
        "region,amount\neast,1200\neast Total,1200\nwest,35\nwest小计,35\nGrand Total,1235\n",
        "region,price,amount\neast,12,1200\nwest,7,35\nTotal,11.8,1235\n",
        ",amount\neast,1200\nwest,35\n",
        "region,,,amount\neast,a,b,1200\nwest,c,d,35\n",
        "```csv\nregion,amount\neast,1200\nwest,35\n```\n",
        "region,amount\n华东合计,1200\n华南合计,35\n总计,1235\n",
        "Report,Spring sales\nregion,city,amount\neast,a,1200\nwest,b,35\n",
        'id,amount\n="007",1200\n="008",35\n',
        "amount\n1200\n35\n",
    ],
)
def test_layouts_give_the_same_rows_and_total(content):
    table = only_table(content)
    assert (frame(table).amount.sum(), table.row_count, table.doubts) == (1235, 2, ())


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_encodings_become_utf_8(encoding):
    file = staged("地区\t销售金额\n华东地区\t1200\n华南地区\t35\n".encode(encoding), "销售.tsv")
    assert file.name == "销售.tsv.csv" and frame(file.tables[0])["销售金额"].sum() == 1235


def test_a_named_encoding_is_used():
    file = staged("город,сумма\nОмск,1\n".encode("cp1251"), encodings={str(Path("given", "sales.csv")): "cp1251"})
    assert file.tables[0].first_rows == (("Омск", "1"),)


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1,200": 1200, " 35 ": 35, "¥1,200": 1200, "(300)": -300, "12%": 0.12, "1.2万": 12000, "１２３": 123,
        "-$5.50": -5.5, "1 200,5 €": 1200.5, "300-": -300, "−7": -7, "1,23,456": 123456, "1.5E+3": 1500, "8元": 8,
    }.items(),
)  # fmt: skip
def test_numbers_stored_as_text(text, value):
    file = staged(workbook(["region", "amount"], ["east", text], ["west", 0]), "a.xlsx")
    assert (frame(file.tables[0]).amount.sum(), file.tables[0].doubts, file.needs_tidy_form) == (value, (), True)


def test_ids_are_not_damaged():
    content = "store,card,amount\n007,11010519491231002X,1\n120,123456789012345678,2\n"
    table = only_table(content)
    assert (INPUTS / table.name).read_text() == content and "dtype=str" in table.notes[0]
    assert [column.kind for column in table.columns] == ["id", "id", "number"]


@pytest.mark.parametrize(
    "dates",
    [("2024/1/5", "2024年3月25日"), ("5/1/2024", "25/3/2024"), ("1/5/24", "3/25/24"), ("5 Jan 2024", "March 25, 2024")],
)
def test_dates_become_iso(dates):
    table = only_table(workbook(["day", "amount"], *([day, 1] for day in (*dates, datetime(2024, 4, 1)))))
    assert list(frame(table).day) == ["2024-01-05", "2024-03-25", "2024-04-01"]


def test_a_report_with_a_title_merges_and_subtotals():
    def hide(sheet):
        sheet.row_dimensions[6].hidden = True

    content = workbook(
        ["2024年销售报表"],
        [None, None, None, "单位：万元"],
        ["地区", "城市", "销售额", None, "运费"],
        [None, None, "上半年", "下半年"],
        ["华东", "上海", "1,200", 10, 50],
        [None, "杭州", 300, 20],
        [None, "小计", 1500, 30, 50],
        ["华南", "广州", 500, 40, 7],
        ["总计", None, "=C7+C8", 70, 57],
        ["注：未经审计"],
        merges=["A1:E1", "A3:A4", "B3:B4", "C3:D3", "E3:E4", "A5:A7", "E5:E6", "A9:B9"],
        change=hide,
    )
    file = staged(content, "2024/sales.xlsx")
    (table,) = file.tables
    assert (table.name, table.place, table.doubts) == ("2024/sales.xlsx.Sales.csv", "sheet Sales, rows 5–8", ())
    assert frame(table).groupby("地区")["销售额 上半年"].sum().to_dict() == {"华东": 1500, "华南": 500}
    assert frame(table)["运费"].sum() == 57 and file.needs_tidy_form
    assert (INPUTS / file.name).read_bytes() == content
    told = describe([file], "inputs/", 1000)
    for fact in ("inputs/2024/sales.xlsx.Sales.csv", "单位：万元", "rows 7, 9", "count once", "included here: row 6"):
        assert fact in told


def test_a_two_row_header_without_merges():
    table = only_table("region,2023,,2024,\n,H1,H2,H1,H2\neast,1,2,3,4\nwest,5,6,7,8\n")
    assert list(frame(table)) == ["region", "2023 H1", "2023 H2", "2024 H1", "2024 H2"]


def test_a_row_of_units_joins_the_header():
    table = only_table("region,weight,amount\n-,kg,$\neast,1,2\nwest,5,6\n")
    assert frame(table)["amount $"].sum() == 8


def test_every_sheet_and_every_table_gets_a_file():
    def more(sheet):
        sheet.parent.create_sheet("Empty")
        hidden = sheet.parent.create_sheet("Side by side")
        hidden.sheet_state = "hidden"
        for row in (["item", "cost", None, "item", "cost"], ["a", 10, None, "c", 300], ["b", 20]):
            hidden.append(row)

    rows = [["region", "amount"], ["east", 1], ["west", 2], [], ["product", "units"], ["tea", 7]]
    tables = staged(workbook(*rows, change=more), "a.xlsx").tables
    totals = {table.name.removeprefix("a.xlsx."): frame(table).iloc[:, 1].sum() for table in tables}
    assert totals == {"Sales.csv": 3, "Sales.2.csv": 7, "Side_by_side.csv": 30, "Side_by_side.2.csv": 300}
    assert "one of 2 tables" in tables[0].doubts[0] and "hidden" in tables[2].notes[0]


def test_an_open_document_sheet():
    cell = '<table:table-cell office:value-type="string" office:string-value="{}"/>'.format
    rows = [("region", "amount"), ("east", "1,200"), ("west", 35), ("Total", 1235)]
    body = "".join(f"<table:table-row>{cell(label)}{cell(value)}</table:table-row>" for label, value in rows)
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("table", "office"))
        archive.writestr("content.xml", f'<d {names}><table:table table:name="Sales">{body}</table:table></d>')
    assert frame(staged(data.getvalue(), "a.ods").tables[0]).amount.sum() == 1235


def in_two_currencies(sheet):
    sheet["B2"].number_format, sheet["B3"].number_format = '"$"0.00', "0.00 [$€-407]"


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (workbook(["a", "n"], ["x", 1], ["y", "=B2*2"]), "row 3: formulas with no saved value"),
        (workbook(["a", "n"], ["x", 1], ["y", "#DIV/0!"]), "row 3: error cells"),
        (workbook(["a", "n"], ["x", 1], ["y", 2], change=in_two_currencies), "row 3: in €, among mixed currencies"),
        ("a,n\nx,1\ny,about 5\nz,2\n", "row 3: text among the numbers"),
        ("a,n\nx,pending\ny,5\nz,2\n", "row 2: text among the numbers"),
        ("a,n\nx,1.200\ny,35\n", "row 2: ambiguous"),
        ("a;n\nx;1,200\ny;35\n", "row 2: ambiguous"),
        ("a,n\nx,10\ny,20\n合计,31\n", "Row 4 ('合计') states 31 for 'n', but its rows sum to 30"),
        ("a,n\nx,$1\ny,€2\n", "mixed currencies"),
        ("a,unit,n\nx,USD,1\ny,CNY,2\n", "mixed currencies"),
        ("a,n\nx,12%\ny,15\n", "row 3: without a percent sign"),
        ("a,n\nx,1,200\ny,35\nz,7\n", "last column, in row 2"),
        ("a,n\nNA,1\nEU,2\n", "keep_default_na"),
        ("a,n\n1/2/2024,1\n3/4/2024,2\n", "day or the month first"),
        ("a,b,n\neast,x,1\n,y,2\nwest,z,4\n", "row 3: no label"),
        ("a,n\n全国,70\nx,10\ny,20\nz,40\n", "Row 2 equals the sum of all the others"),
        ("a,n\nx,10\n其中：y,4\nz,40\n", "count twice in a sum: row 3"),
        ('a,b\n"x,1\ny,2\n', "could not be split"),
        ("date,n\n45296,1\n45297,2\n", "days since 1899"),
        ("east,1200\nwest,35\n", "No header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "workbook",
)
def test_what_cannot_be_settled_is_doubted(content, doubt):
    assert doubt in " ".join(only_table(content).doubts)


@pytest.mark.parametrize("name", ["Total", "Total Wine"])
def test_a_customer_called_total_is_kept(name):
    table = only_table(f"customer,city,amount\nAcme,Oslo,10\nBolt,Rome,20\n{name},Paris,45\nTotal,,75\n")
    (doubt,) = table.doubts
    assert frame(table).amount.sum() == 75 and "row 4" in doubt


def test_mixed_currencies_do_not_sum():
    assert list(frame(only_table('a,n\nx,"$1,200"\ny,€2\n')).n) == ["1200 $", "2 €"]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("a.xls", b"no workbook", "damaged"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.csv", b"", "empty"),
        ("a.csv", PLAIN + '"x,1\ny,2\n', "quote on line 4"),
        ("a.csv", PLAIN * 9, "over the limit"),
    ],
)
def test_a_bad_file_is_a_problem(name, content, problem, monkeypatch):
    monkeypatch.setattr("knowledge.readers.merged.MAX_CELLS", 20)
    file = staged(content, name)
    assert problem in file.problem and problem in describe([file], "", 100) and not (INPUTS / name).exists()


def test_files_of_one_name_are_told_apart():
    files = {name: put(name, f"a,n\nx,{n}\n") for n, name in enumerate(["1/a.csv", "2/a.csv", "a.tsv", "a.tsv.csv"])}
    assert [frame(file.tables[0]).n.sum() for file in stage(files, INPUTS)] == [0, 1, 2, 3]


@pytest.mark.slow
def test_unchanged_files_are_not_read_again_by_another_process():
    first = staged(PLAIN)
    program = """import sys, pathlib, knowledge.sheets as sheets
files = {"sales.csv": pathlib.Path("given/sales.csv")}
print(sheets.stage(files, pathlib.Path("inputs")), "openpyxl" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == f"{[first]} False\n"


def test_changes_on_either_side_are_followed():
    staged(PLAIN + "\nproduct,units\ntea,7\n")
    assert staged(PLAIN + "north,5\n").tables[0].row_count == 3 and not (INPUTS / "sales.2.csv").exists()
    (INPUTS / "sales.csv").write_text("spoilt")
    files = {"sales.csv": Path("given/sales.csv")}
    assert frame(stage(files, INPUTS)[0].tables[0]).amount.sum() == 1240
    files["sales.csv"].unlink()
    assert stage(files, INPUTS)[0].problem == "it is missing" and not (INPUTS / "sales.csv").exists()


def test_steps_can_stage_at_once():
    files = {"a.csv": put("a.csv"), "notes/b.md": put("b.md", "Text.")}
    with ThreadPoolExecutor(4) as pool:
        results = {tuple(result) for result in pool.map(lambda _: stage(files, INPUTS), range(8))}
    assert len(results) == 1 and (INPUTS / "notes/b.md").read_text() == "Text."


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_nothing_is_written_outside_the_folder():
    outside, source = put("outside/a.csv", "mine").resolve(), put("a.csv")
    INPUTS.mkdir()
    for name, target in (("a.csv", outside), ("sub", outside.parent), (".staged", outside.parent)):
        (INPUTS / name).symlink_to(target)
    files = stage(dict.fromkeys(["a.csv", "sub/a.csv", "../a.csv", str(outside)], source), INPUTS)
    assert [bool(file.problem) for file in files] == [False, False, True, True]
    assert list(outside.parent.iterdir()) == [outside] and outside.read_text() == "mine"


def test_a_source_is_never_overwritten():
    source = put("a.csv", "Title\n" + PLAIN)
    assert stage({"a.csv": source}, source.parent)[0].problem and source.read_text().startswith("Title")


@pytest.mark.parametrize("tokens", [1, 60, 600, 6000])
def test_a_description_keeps_to_its_bound(tokens):
    wide = "\n".join(",".join(f"{cell}{n}" for n in range(200)) for cell in ("很长的列名", "", "1")) + "\n"
    told = describe([staged(wide)] * 30, "inputs/", tokens)
    assert tokens_in(told) <= tokens and (tokens == 1 or "inputs/sales.csv" in told)


@pytest.mark.slow
def test_200_000_rows():
    table = only_table("region,amount\n" + "".join(f'r{n % 7},"{n:,}"\n' for n in range(200_000)) + "Total,19999900000")
    assert (frame(table).amount.sum(), table.place, table.doubts) == (19_999_900_000, "rows 2–200001", ())


@pytest.mark.parametrize("ending", ["", "\nSource: the register\nKept since spring\n", "Note: late\nand unchecked\n"])
def test_rows_whose_blanks_are_sorted_last_are_no_footnotes(ending):
    table = only_table(f"name,score\nAnn,1\nBob,2\nCy,\nDi,\nEd,\n{ending}")
    assert list(frame(table).name) == ["Ann", "Bob", "Cy", "Di", "Ed"]


@pytest.mark.parametrize(("heading", "total", "doubts"), [("Bonus", 4000, 1), ("Year", 8000, 0), ("入职年份", 8000, 0)])
def test_a_merged_number_is_a_year_only_where_something_says_so(heading, total, doubts):
    rows = [["Ann", 2000, 1], ["Bob", None, 5], ["Cy", 2000, 3], ["Di", None, 7]]
    table = only_table(workbook(["Name", heading, "Days"], *rows, merges=["B2:B3", "B4:B5"]))
    assert (frame(table)[heading].sum(), len(table.doubts)) == (total, doubts)


@pytest.mark.parametrize(
    ("top", "names", "rows"),
    [
        ("Project,Budget,Spent\nApollo,TBD,pending", ["Project", "Budget", "Spent"], 4),
        ("项目,预算,支出\nProject,Budget,Spent", ["项目 Project", "预算 Budget", "支出 Spent"], 3),
    ],
)
def test_a_first_row_of_words_is_data_unless_it_translates_the_header(top, names, rows):
    table = only_table(f"{top}\nBeta,300,200\nCore,500,100\nDune,20,10\n")
    assert ([column.name for column in table.columns], table.row_count) == (names, rows)


def test_a_column_headed_no_may_count_votes():
    table = only_table('No,Question,Yes,No\n1,Parks,"1,100","1,300"\n2,Roads,900,"2,300"\n')
    assert [column.kind for column in table.columns] == ["id", "text", "number", "number"]
    assert frame(only_table('Question,Yes,No\nParks,"1,100","1,300"\nRoads,900,"2,300"\n')).No.sum() == 3600


@pytest.mark.parametrize(
    ("top", "cell", "value", "power"),
    [
        ("单位：万元\n地区,销售额", "75.6万", 75.6, 4),
        ("单位：万元\n地区,销售额", "75.6万元", 75.6, 4),
        ("单位：万元\n地区,销售额", "1.2亿", 12000, 4),
        ("单位：万元\n地区,销售额", "5000元", 0.5, 4),
        ("单位：万元\n地区,销售额", "¥75.6", 75.6, 4),
        ("金额单位：人民币千元\n地区,销售额", "7.56万", 75.6, 3),
        ("2024年销售（万元）\n地区,销售额", "75.6万", 75.6, 4),
        ("地区,销售额（万元）", "75.6万", 75.6, 4),
        ("地区,销售额/亿元", "7560万", 0.756, 8),
        ("地区,销售额万元", "75.6万", 75.6, 4),
        ("地区,销售额\n,万元", "75.6万", 75.6, 4),
        ("地区,人口(万人)", "75.6万", 75.6, 4),
        ("单位：万元\n地区,单价（元/千克）", "75.6元", 75.6, 0),
        ("地区,重量（千克）", "75.6千克", 75.6, 0),
        ("编制单位：万科\n地区,销售额", "75.6元", 75.6, 0),
        ("Sales (in thousands)\nregion,sales", "$1.2 million", 1200, 3),
        ("Sales (in thousands)\nregion,sales", "$75.6", 75.6, 3),
        ("region,sales ($m)", "75.6m", 75.6, 6),
        ("region,sales ($m)", "$1.2bn", 1200, 6),
        ("region,sales £'000", "£75.6k", 75.6, 3),
        ("地区,增长率（%）", "75.6%", 75.6, -2),
    ],
)
def test_a_cell_with_its_own_unit_is_put_into_its_columns(top, cell, value, power):
    table = only_table(f"{top}\n华北,53.3\n华东,{cell}\n华南,104.8\n合计,{158.1 + value:.3f}\n")
    assert list(frame(table).iloc[:, 1]) == [53.3, value, 104.8]
    assert (table.columns[1].power, table.doubts) == (power, ())


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("a,n\nx,53.3\ny,75.6万\nz,104.8\n", "row 3: multiplied out"),
        ("单位：万元\na,人数\nx,8000\ny,1.2万\nz,9500\n", "row 4: taken to show"),
        ("单位：万元\na,单价\nx,35\ny,8元\nz,12\n", "row 4: taken to show"),
        ("In thousands\na,n\nx,800\ny,1200 USD\nz,950\n", "row 4: taken to show"),
        ("a,n（万元）\nx,8000\ny,1.2万\nz,9500\n", "row 3: put into the unit"),
        ("单位：亿元、万人\na,n\nx,53.3\ny,75.6\n", "Several units"),
    ],
)
def test_an_unclear_scale_is_doubted(content, doubt):
    assert doubt in " ".join(only_table(content).doubts)


def test_a_captions_unit_spares_columns_that_have_their_own():
    table = only_table("单位：万元\n品名,金额,单价,占比,销量\n甲,53.3,35元,12%,1.2万件\n乙,75.6万,8元,88%,9000件\n")
    assert frame(table).iloc[:, 1:].to_numpy().tolist() == [[53.3, 35, 0.12, 12000], [75.6, 8, 0.88, 9000]]


@pytest.mark.parametrize(
    ("caption", "cells", "values", "power"),
    [
        ("单位：万元", "35元 0 28元", [35, 0, 28], 0),
        ("单位：万元", "35元 40 28元", [35, 40, 28], 0),
        ("单位：亿元", "800万 1200万 950万", [8e6, 12e6, 9.5e6], 0),
        ("单位：万元", "8000 1.2万 9500", [8000, 12000, 9500], 0),
        ("单位：万元", "1.5万 1.2万 2万", [15000, 12000, 20000], 0),
        ("Top million-selling albums", "1.2million 900000 3million", [1.2e6, 9e5, 3e6], 0),
        ("单位：万元", "53.3万元 0 1.2亿元", [53.3, 0, 12000], 4),
        ("单位：万元", "53.3万 75.6万 104.8", [53.3, 75.6, 104.8], 4),
    ],
)
def test_a_captions_unit_applies_only_where_the_cells_agree(caption, cells, values, power):
    rows = "".join(f"{name},{n + 50},{cell}\n" for n, (name, cell) in enumerate(zip("abc", cells.split(), strict=True)))
    table = only_table(f"{caption}\nname,sales,other\n{rows}")
    assert (list(frame(table).other), table.columns[2].power) == (values, power)
    assert ("multiplied out in full: 'other'" in " ".join(table.notes)) == (not power)


def test_a_copy_that_other_rules_tidied_is_not_reused(monkeypatch):
    files = {"sales.csv": put("sales.csv", "单位：万元\n地区,销售额\n华北,53.3\n华东,75.6万\n")}
    with monkeypatch.context() as earlier:
        earlier.setattr("knowledge.sheets.staging._rules", lambda: "earlier")
        earlier.setattr("knowledge.sheets.columns.Field.settle_scale", lambda *_: None)
        assert frame(stage(files, INPUTS)[0].tables[0])["销售额"].max() == 756000
    assert frame(stage(files, INPUTS)[0].tables[0])["销售额"].max() == 75.6
