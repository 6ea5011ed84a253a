"""Tracked changes: rejecting them gives the original, and accepting them gives the new text."""

import io
import random
import re
import zipfile
from copy import deepcopy

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn

from knowledge.manuscripts.redline import of_word_files
from knowledge.manuscripts.word_edits import write_into
from knowledge.manuscripts.word_text import name_of, open_word, text_of
from knowledge.manuscripts.word_tracking import Tracker
from knowledge.manuscripts.word_wording import field_runs

WORDS = [f"w{n} " for n in range(60)] + list("天地玄黄宇宙洪荒日月盈昃辰宿列张。")
ANN = 'w:author="Ann" w:date="2024-01-01T00:00:00Z"'


def run(text, look="", tag="t"):
    return f'<w:r><w:rPr>{look}</w:rPr><w:{tag} xml:space="preserve">{text}</w:{tag}></w:r>'


def field(text):
    begin, middle, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>ADDIN a</w:instrText></w:r>{middle}{run(text)}{end}"


def fill(paragraph, *content):
    paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'm')}>{''.join(content)}</w:p>"))
    return paragraph


def saved(document):
    document.save(output := io.BytesIO())
    return output.getvalue()


def word_file(*paragraphs):
    document = docx.Document()
    for content in paragraphs:
        fill(document.add_paragraph(), content if content.startswith("<") else run(content))
    return saved(document)


def resolved(data, drop):
    """The document once Teamwright's changes of the kind `drop` are taken out, and its others are kept."""
    document = docx.Document(io.BytesIO(data))
    for change in document.element.xpath("//*[@w:author='Teamwright']"):
        parent, kind = change.getparent(), name_of(change)
        at, block = parent.index(change), parent.getparent()
        parent.remove(change)
        if kind == "pPrChange":
            if drop == "ins":
                parent[:] = [*change[0], *(one for one in parent if name_of(one) in ("rPr", "sectPr"))]
        elif kind != drop:
            for node in change.iter(qn("w:delText"), qn("w:delInstrText")):
                node.tag = qn("w:t" if name_of(node) == "delText" else "w:instrText")
            parent[at:at] = [*change]
        elif name_of(parent) in ("trPr", "rPr"):
            (block if name_of(parent) == "trPr" else block.getparent()).set("gone", "1")
    for block in document.element.xpath("//w:tr[@gone]"):
        block.getparent().remove(block)
    for block in document.element.xpath("//w:tbl[not(w:tr)]"):
        block.getparent().remove(block)
    for block in document.element.xpath("//w:p[@gone]"):
        content, following = [one for one in block if name_of(one) != "pPr"], block.getnext()
        if following is not None and name_of(following) == "p":
            at = int(following.pPr is not None)
            following[at:at] = content
        elif block.xpath(".//w:t"):
            continue
        block.getparent().remove(block)
    return document


def canonical(node, context=()):
    """Every character and element with its formatting and all that holds it, however the runs are divided."""
    name = name_of(node)
    if name in ("t", "delText"):
        return [(letter, name, context) for letter in node.text or ""]
    if name == "fldSimple":  # the same field in its long form
        runs = field_runs(node.get(qn("w:instr")), [*map(deepcopy, node)])
        return [one for child in runs for one in canonical(child, context)]
    attributes = sorted(one for one in node.attrib.items() if name not in ("ins", "del") or one[0] != qn("w:id"))
    if name in ("r", "ins", "del") and len(node):
        look = [one for child in node.findall(qn("w:rPr")) for one in canonical(child)]
        inner = (*context, name, attributes, look)
        return [one for child in node if name_of(child) != "rPr" for one in canonical(child, inner)]
    inside = [one for child in node for one in canonical(child)]
    return (
        []
        if name.endswith("Pr") and not inside
        else [(name, attributes, None if len(node) else node.text or None, context, inside)]
    )


def lines(text):
    """Without the numbers and rules that the reader works out."""
    found = [re.sub(r"^\d+\. ", "1. ", " ".join(line.split())) for line in text.split("\n")]
    return [re.sub(r" ?<br> ?", "<br>", line) for line in found if line.strip("|- ")]


def assert_tracked(source, data, text):
    assert canonical(resolved(data, "ins").element.body) == canonical(docx.Document(io.BytesIO(source)).element.body)
    assert lines(without_links(text_of(resolved(data, "del")))) == lines(without_links(text))
    root = docx.Document(io.BytesIO(data)).element
    ids = root.xpath("//*[@w:author]/@w:id")
    assert len(ids) == len(set(ids))
    assert not root.xpath("//w:ins//w:ins|//w:del//w:t|//w:del//w:ins|//w:ins//w:p|//w:ins//w:hyperlink")
    assert not root.xpath("//w:tr[not(w:trPr/*[@w:author])]/w:tc/w:p[last()]/w:pPr/w:rPr/*[@w:author]")


def random_document(rng):
    document, ids = docx.Document(), iter(range(100, 999))

    def words():
        return "".join(rng.choices(WORDS, k=rng.randint(2, 5)))

    def content():
        makers = [
            lambda: run(words(), rng.choice(["<w:b/>", "<w:i/>"])),
            lambda: f'<w:hyperlink w:anchor="top">{run(words())}</w:hyperlink>',
            lambda: field(words()),
            lambda: f'<w:fldSimple w:instr="ADDIN b">{run(words())}</w:fldSimple>',
            lambda: f"<w:sdt><w:sdtContent>{run(words())}</w:sdtContent></w:sdt>",
            lambda: f'<w:ins w:id="{next(ids)}" {ANN}>{run(words())}{run(words(), "<w:b/>")}</w:ins>',
            lambda: f'<w:del w:id="{next(ids)}" {ANN}>{run(words(), tag="delText")}</w:del>',
            lambda: f"<w:r><w:t>a</w:t><w:tab/><w:t>{words().strip()}</w:t></w:r>",
        ]
        return [run(words()), *(one for _ in range(rng.randint(0, 3)) for one in (rng.choice(makers)(), run(words())))]

    for _ in range(rng.randint(3, 10)):
        if rng.random() < 0.15:
            for cell in (cell for row in document.add_table(3, 2).rows for cell in row.cells):
                fill(cell.paragraphs[0], *content())
                if rng.random() < 0.2:
                    fill(cell.add_paragraph(), *content())
        paragraph = fill(document.add_paragraph(), *content())
        paragraph._p.style = rng.choice([None] * 5 + ["Heading1", "ListNumber", "Quote"])
        if rng.random() < 0.1:
            fill(paragraph, "<w:r><w:br/></w:r>", *content())
        if rng.random() < 0.2:
            document.add_comment(paragraph.runs[0], "Why?", author="Ann")
        if rng.random() < 0.1:
            document.add_paragraph()
    return saved(document)


def randomly_edited(text, rng):
    found = [line for line in text.split("\n") if line.strip("|- ")]
    for _ in range(rng.randint(1, 8)):
        at, fresh = rng.randrange(len(found)), "".join(rng.choices(WORDS, k=6))
        line, is_row = found[at], found[at].startswith("|")
        spots = [*re.finditer(r"w\d+ |[\u4e00-\u9fff]", line)]
        spot = rng.choice(spots) if spots else None
        in_link = spot and line.count("[", 0, spot.start()) > line.count("]", 0, spot.start())
        match rng.choice(["word"] * 4 + ["add", "drop", "split", "merge", "move"]):
            case "word" if spot:
                new = rng.choice([rng.choice(WORDS), spot[0] + fresh, fresh if in_link else ""])
                found[at] = line[: spot.start()] + new + line[spot.end() :]
            case "add":
                found.insert(at + 1, f"| {fresh} | x |" if is_row else rng.choice(["", "", "# ", "## "]) + fresh)
            case "drop" if len(found) > 2:
                del found[at]
            case "split" if spot and spot is not spots[0] and not (is_row or in_link):
                found[at : at + 1] = [line[: spot.start()], line[spot.start() :]]
            case "merge" if not is_row and at + 1 < len(found) and re.match(r"w|[\u4e00-\u9fff]", found[at + 1]):
                found[at : at + 2] = [f"{line} {found[at + 1]}"]
            case "move" if not is_row and not line.startswith("1. "):
                found.append(found.pop(at))
    return "\n".join(found)


def without_links(text):
    """A link that is added is a field, which reads as its words."""
    return re.sub(r"\[|\]\(#top\)", "", text)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(20), 53, 79, 93, 145, 147])  # the last change paragraphs with line breaks
def test_rejecting_gives_the_original_and_accepting_gives_the_new_text(seed):
    rng = random.Random(seed)
    source = random_document(rng)
    text = randomly_edited(text_of(open_word(source)), rng)
    data, notices = write_into(source, text, track=True)
    assert notices == []
    assert_tracked(source, data, text)


def test_a_file_that_is_not_as_it_should_be_is_named(monkeypatch):
    source = word_file("Pay in May.", "Ship in June.")
    with monkeypatch.context() as broken:
        broken.setattr(Tracker, "delete", lambda *_: None)
        (notice,) = write_into(source, "Pay in May.\n\nShip in July.", track=True)[1]
        assert notice == "The Word file has “Ship in JuneJuly.” where the new text has “Ship in July.”."
    monkeypatch.setattr(Tracker, "delete", lambda _, run: setattr(run[-1], "text", "Jane"))
    notice, _ = write_into(source, "Pay in May.\n\nShip in July.", track=True)[1]
    assert "Rejecting the changes does not give the original" in notice and "Ship in June." in notice


def changed(data):
    root = docx.Document(io.BytesIO(data)).element
    found = root.xpath("//w:ins[@w:author='Teamwright'][*]|//w:del[@w:author='Teamwright'][*]")
    return [(name_of(one), "".join(node.text for node in one.iter("{*}t", "{*}delText"))) for one in found]


def edited(source, *replacements):
    text = text_of(open_word(source))
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    data, notices = write_into(source, text, track=True)
    assert notices == []
    assert_tracked(source, data, text)
    return data


@pytest.mark.slow
def test_changes_are_by_word_or_character_and_keep_their_formatting():
    source = word_file(run("Pay within ") + run("fifteen", "<w:b/>") + run(" days."), "乙方应当在验收后付款。")
    data = edited(source, ("fifteen", "fifty"), ("乙方", "甲方"))
    assert changed(data) == [("del", "fifteen"), ("ins", "fifty"), ("del", "乙"), ("ins", "甲")]
    assert docx.Document(io.BytesIO(data)).element.xpath("//w:ins/w:r[w:rPr/w:b]/w:t/text()") == ["fifty"]
    before, after = (zipfile.ZipFile(io.BytesIO(one)) for one in (source, data))
    assert [name for name in before.namelist() if before.read(name) != after.read(name)] == ["word/document.xml"]


@pytest.mark.slow
def test_a_field_and_a_link_stay_around_their_new_words():
    link = f'<w:hyperlink w:anchor="top">{run("the annex")}</w:hyperlink>'
    data = edited(word_file(run("See clause ") + field("3") + run(" and ") + link), ("3", "4"), ("annex", "schedule"))
    (paragraph,) = resolved(data, "del").paragraphs
    assert [name_of(one) for one in paragraph._p.xpath("w:r/*[not(self::w:rPr)]")][3:6] == ["fldChar", "t", "fldChar"]
    assert paragraph.hyperlinks[0].text == "the schedule"


@pytest.mark.slow
def test_a_split_and_a_merge_track_only_the_paragraph_mark():
    source = word_file(
        "The buyer pays in May. The seller ships in June.", "Risk passes on", "", "delivery to the site."
    )
    data = edited(source, ("May. ", "May.\n\n"), ("on\n\ndelivery", "on delivery"))
    assert changed(data) == [("del", " "), ("ins", " ")]
    assert changed(edited(word_file("甲方付款。乙方交货。"), ("。乙", "。\n\n乙"))) == []


@pytest.mark.slow
def test_a_field_is_not_split_between_paragraphs():
    data = edited(word_file(run("See ") + field("the long annex") + run(" below.")), ("long annex", "long\n\nannex"))
    assert len(docx.Document(io.BytesIO(data)).paragraphs) == 1


@pytest.mark.slow
def test_a_new_last_row_joins_its_table_though_the_paragraph_after_it_goes():
    document = docx.Document()
    for cell in document.add_table(1, 2).rows[0].cells:
        cell.text = "Fee"
    document.add_paragraph("Tax is extra.")
    document.add_paragraph("Signed in Bonn.")
    data = edited(saved(document), ("\n\nTax is extra.", "\n| Travel | 20 |"))
    assert [len(table.rows) for table in docx.Document(io.BytesIO(data)).tables] == [2]


@pytest.mark.slow
def test_a_new_clause_is_formatted_like_its_kind_and_a_moved_one_like_itself():
    clauses = [
        run("第一条", "<w:b/>") + run(" 乙方应当按时完成部署。"),
        run("甲方") + run("不得", "<w:i/>") + run("转让本合同。"),
    ]
    source = word_file(*clauses, "本合同一式两份。", "双方签字后生效。")
    moved = "甲方不得转让本合同。\n\n"
    data = edited(source, (moved, ""), ("生效。", f"生效。\n\n{moved}第二条 争议提交仲裁解决。"))
    runs = [[(r.text, r.bold, r.italic) for r in p.runs] for p in resolved(data, "del").paragraphs]
    assert runs[-2][1] == ("不得", None, True)
    assert runs[-1] == [("第二条", True, None), (" 争议提交仲裁解决。", None, None)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "replacements",
    [
        [("| Fee |", "| Fee | Due |"), ("| 10 |", "| 10 | May |"), ("| Tax |  |", "| Tax |  | June |")],
        [("| Tax |  |", "| Tax | 2 |")],
        [("| Work | 10 |", "| Work<br>and travel | 10 |")],
        [("The end.", "The end.\n\n| a | b |\n| --- | --- |\n| 1 | 2 |")],
        [("The end.", "## The end.")],
        [("The end.", "")],
    ],
)
def test_columns_cells_tables_and_styles_are_tracked(replacements):
    document = docx.Document()
    document.add_paragraph("Prices follow.")
    cells = [cell for row in document.add_table(3, 2).rows for cell in row.cells]
    for cell, text in zip(cells, ["Item", "Fee", "Work", "10", "Tax", ""], strict=True):
        cell.text = text
    document.add_paragraph("The end.")
    edited(saved(document), *replacements)


def test_a_note_that_cannot_be_added_is_named():
    data, notices = write_into(word_file("Pay in May."), "Pay in June.[^7]", track=True)
    assert text_of(open_word(data)).strip() == "Pay in June." and "a note or a picture" in notices[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_redline_leads_from_one_file_to_the_other(seed):
    rng = random.Random(seed)
    old = random_document(rng)
    new = resolved(write_into(old, randomly_edited(text_of(open_word(old)), rng), track=True)[0], "del")
    data, notices = of_word_files(old, saved(new))
    assert notices == []
    assert_tracked(old, data, text_of(new))
