"""Markdown as models write it reads the same on the page, in Word and in a terminal."""

import io
import re

import docx
import pytest
from lxml import html
from rich.console import Console

from knowledge.manuscripts.word_builder import build
from teamwright.cli.terminal import markdown
from teamwright.web.markup import to_html


def page(text, **options):
    return html.fromstring(f"<div>{to_html(text, **options)}</div>")


def texts(text, path):
    return ["".join(one.itertext()).strip() for one in page(text).xpath(path)]


def word(text):
    return docx.Document(io.BytesIO(build(text, [])[0]))


def terminal(text):
    console = Console(file=io.StringIO(), width=100)
    console.print(markdown(text))
    return console.file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "5*3=15，另有 2*4=8",
        "a*b + c*d, (a+b)*(c+d)*2 and 5%*3*-1",
        "2**10 and x**2，以及 3**2",
        "体积=长*宽*高，总价=单价*3",
        "电话 138****1234 或 139****5678",
        "src/*/tests/*.py",
        "From $5 to $10, or $5-$10, US$5/HK$39.",
        "价格是$5，单位为$。",
        "5 $ = 35 元，10 $ = 70 元",
        "$HOME/$USER and $A$1:$B$2",
        "The pattern [^a-z] stays.",
        "[1]: policy.md",
    ],
)
def test_what_is_no_markup_stays(text):
    assert page(text).text_content().strip() == word(text).paragraphs[0].text == terminal(text).strip() == text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "bold", "italic"),
    [
        ("**注意：**请看**“重点”**内容", ["注意：", "“重点”"], []),
        ("**用`pip`：**安装", ["用pip："], []),
        ("增长**50%**的是**5*3=15。**对", ["50%", "5*3=15。"], []),
        ("是**100**yuan，这是*重点*。", ["100"], ["重点"]),
        ("*Nature*(2020) has *5*3* and **a*b**, **x**/y", ["a*b", "x"], ["Nature", "5*3"]),
        ("***both***s", ["both"], ["both"]),
    ],
)
def test_emphasis(text, bold, italic):
    assert (texts(text, "//strong"), texts(text, "//em")) == (bold, italic)
    assert "".join(run.text for run in word(text).paragraphs[0].runs if run.bold) == "".join(bold)
    assert "**" not in terminal(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| $|x|$ | size |", ["$|x|$", "size"]),
        (r"| \(P(A|B)\) | given |", [r"\(P(A|B)\)", "given"]),
        ("| `a || b` | or |", ["a || b", "or"]),
        ("|5$|6$|", ["5$", "6$"]),
        (r"| a \| b | c |", ["a | b", "c"]),
        ("| a | b | one too many |", ["a", "b | one too many"]),
        ("| one<br>two<BR/>three | `<br>` |", ["one\ntwo\nthree", "<br>"]),
    ],
)
def test_a_row_keeps_its_cells(row, cells):
    text = f"| $|a|$ | b |\n|---|:-:|\n{row}"
    assert [cell.text for cell in word(text).tables[0].rows[1].cells] == cells
    first, second = texts(text, "//td")
    assert second == cells[1] and first == re.sub(r"^(?:\$|\\\()(.*)(?:\$|\\\))$", r"\1", cells[0])
    assert cells[1] in terminal(text)


def test_a_table_in_code_is_left_alone():
    table = "| a |\n|---|\n| $|x|$ | b |"
    assert texts(f"```\n{table}\n```", "//pre") == [table]


@pytest.mark.parametrize("around", ["$$\n{}\n$$", "So:\n\\[\n{}\n\\]", "So:\n{}", "> $$\n> {}\n> $$"])
@pytest.mark.parametrize("name", ["aligned", "align*", "split", "alignat*", "eqnarray*", "gathered", "dcases"])
def test_an_environment_keeps_its_lines(name, around):
    rows = r"2x + 3 &= 11 \\[4pt] 2x &= 8".replace("&", "" if name == "gathered" else "&")
    latex = rf"\begin{{{name}}}{'{2}' * (name == 'alignat*')} {rows} \end{{{name}}}"
    assert texts(around.format(latex), "//mtr") == ["2x+3=11", "2x=8"]


@pytest.mark.parametrize(
    ("text", "path", "wanted"),
    [
        (r"$$a = 1 \\ b = 2$$", "//mtr", ["a=1", "b=2"]),
        (r"$$\left\{\begin{aligned}a&=1\\b&=2\end{aligned}\right.$$", "//mtr", ["a=1", "b=2"]),
        ("So:\n$$\na\n- b\n=\nc\n$$", "//math", ["a−b=c"]),
        ("$$\n50% + x\n$$", "//math", ["50%+x"]),
        (r"So $ x^2 $ and $\text{a<b}$, $\boxed{4}$", "//math", ["x2", "a<b", "4"]),
        ("- Cheap: $$\n- Dear: $$", "//li", ["Cheap: $$", "Dear: $$"]),
        ("[the rules][r]\n\n[r]: https://a.example", "//a", ["the rules"]),
    ],
)
def test_formulas_and_their_lookalikes(text, path, wanted):
    assert texts(text, path) == wanted


def test_a_formula_keeps_its_backslashes_in_a_terminal():
    latex = r"\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}"
    assert latex in terminal(f"$$\n{latex}\n$$") and r"\(a_1 * b_1\)" in terminal(r"So \(a_1 * b_1\).")


def test_task_lists():
    text = "- [ ] Write\n- [x] Read\n- [y] Other"
    assert texts(text, "//li") == [one.text for one in word(text).paragraphs] == ["☐ Write", "☑ Read", "[y] Other"]


def test_footnotes_and_scripts():
    text = "Ten m<sup>2</sup>[^a].\n\n[^a]: Measured.\n[^2]: 未引用。"
    assert texts(text, "//p") == ["Ten m2[a].", "[a] Measured.\n[2] 未引用。"]
    raised = [run.text for one in word(text).paragraphs for run in one.runs if run.font.superscript]
    assert texts(text, "//sup") == raised == ["2", "[a]", "[a]", "[2]"]
    assert "Measured." in terminal(text)


def test_a_sentence_keeps_its_verdict_through_all_of_it():
    text = "- [x] **注意：**5*3=15，2*4=8[^1]\n\n[^1]: 注。"
    shown = page(text, claims=[(2, text.index("\n"))])
    assert "".join(shown.xpath("//*[@data-claim]//text()")) == "☑ 注意：5*3=15，2*4=8[1]"
    assert len(shown.xpath("//button[@data-verdict]")) == 1
