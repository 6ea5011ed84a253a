import io
import struct
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm
from PIL import Image
from test_mail import compound_file

from knowledge.manuscripts.word_edits import write_into
from knowledge.manuscripts.word_text import open_word, printed_numbers, text_of
from knowledge.readers import old_word, read_here
from knowledge.readers.word_numbering import formatted

NAMES = nsdecls("w", "m", "r", "w14") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
RAISED = '<w:vertAlign w:val="superscript"/>'


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result="", form=""):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    shown = mark("separate", "") + result if result else ""
    form = form and f"<w:ffData>{form}</w:ffData>"
    return f"{mark('begin', form)}<w:r><w:instrText>{code}</w:instrText></w:r>{shown}{mark('end', '')}"


def word_file(*paragraphs):
    document = docx.Document()
    for content in paragraphs:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {NAMES}>{content}</w:p>"))
    return document


def saved(document, change=lambda name, content: content, **parts):
    document.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            for kind in parts if name == "word/_rels/document.xml.rels" else ():
                link = f'<Relationship Id="{kind}" Type="{docx.oxml.ns.nsmap["r"]}/{kind}" Target="{kind}.xml"/>'
                content = content.replace(b"</Rel", link.encode() + b"</Rel")
            copy.writestr(name, change(name, content))
        for kind, content in parts.items():
            copy.writestr(f"word/{kind}.xml", f"<w:{kind} {NAMES}>{content}</w:{kind}>")
    return result.getvalue()


def text(document, **options):
    return "\n".join(part for _, part in read_here(saved(document, **options), ".docx").parts)


INLINE = [
    (run("10") + "<w:r><w:noBreakHyphen/></w:r>" + run("15 days"), "10‑15 days"),
    (run("40 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("m"), "40 µm"),
    (run("5 k") + run("W", '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'), "5 kΩ"),
    (run("\uf0fe同意", '<w:rFonts w:ascii="Wingdings" w:hAnsi="Wingdings"/>'), "☑同意"),
    ('<w:r><w:sym w:font="Wingdings 2" w:char="00A3"/><w:sym w:font="Wingdings 2" w:char="0052"/></w:r>', "☐☑"),
    (field('SYMBOL 177 \\f "Symbol"') + run("2 mm"), "±2 mm"),
    (run("10") + run("-", RAISED) + run("3", RAISED) + run(" on the 5") + run("th", RAISED), "10⁻³ on the 5th"),
    (field("FORMCHECKBOX", form='<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>') + run("a"), "☑a"),
    (field("FORMCHECKBOX", form='<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
    (
        field(
            "FORMDROPDOWN",
            form='<w:ddList><w:result w:val="1"/><w:listEntry w:val="Air"/><w:listEntry w:val="Sea"/></w:ddList>',
        ),
        "Sea",
    ),
    (
        '<w:sdt><w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'
        f"<w:sdtContent>{run('☒')}</w:sdtContent></w:sdt>{run('b')}",
        "☑b",
    ),
    (field("REF x", run("2") + "<w:r><w:noBreakHyphen/></w:r>" + run("1")), "2‑1"),
    (field("IF", field("REF y", run("inner"))) + run(" kept") + run(" secret", "<w:vanish/>"), "inner kept"),
    (
        "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:sSup><m:e><m:r><m:t>2</m:t></m:r></m:e>"
        "<m:sup><m:r><m:t>3</m:t></m:r></m:sup></m:sSup></m:den></m:f></m:oMath>",
        r"$\frac{1}{2^{3}}$",
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("content", "printed"), INLINE, ids=range(len(INLINE)))
def test_search_and_editing_read_what_is_printed(content, printed):
    assert text(word_file(content)) == text_of(open_word(saved(word_file(content)))).strip() == printed


def test_an_edited_power_is_stored_as_raised_digits():
    data, notices = write_into(saved(word_file(run("x ") + run("25", RAISED))), "x ²⁶")
    assert (notices, [one.text for one in open_word(data).paragraphs[0].runs]) == ([], ["x ", "26"])


def clauses():
    """Returns a document, and the numbers that it prints."""

    def level(n, kind, pattern, more=""):
        format_ = f'<w:start w:val="1"/><w:numFmt w:val="{kind}"/>{more}<w:lvlText w:val="{pattern}"/>'
        return f'<w:lvl w:ilvl="{n}">{format_}</w:lvl>'

    levels = level(0, "chineseCountingThousand", "第%1条") + level(1, "decimal", "%1.%2", "<w:isLgl/>")
    levels += level(2, "lowerRoman", "(%3)")
    overrides = {
        70: "",
        71: "",
        72: '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="10"/></w:lvlOverride>',
        73: f'<w:lvlOverride w:ilvl="0">{level(0, "upperLetter", "Annex %1")}</w:lvlOverride>',
    }
    places = [(70, 0, "第一条"), (70, 1, "1.1"), (70, 2, "(i)"), (70, 2, "(ii)"), (70, 1, "1.2"), (70, 2, "(i)")]
    places += [(71, 0, "第二条"), (71, 1, "2.1"), (72, 0, "第十条"), (72, 0, "第十一条"), (73, 0, "Annex L")]
    place = '<w:numPr {}><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr>'.format
    document = word_file(*(f"<w:pPr>{place('', at, name)}</w:pPr>{run('x')}" for name, at, _ in places))
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {NAMES} w:abstractNumId="70">{levels}</w:abstractNum>'))
    for name, more in overrides.items():
        numbering.append(parse_xml(f'<w:num {NAMES} w:numId="{name}"><w:abstractNumId w:val="70"/>{more}</w:num>'))
    document.styles.add_style("Clause", 1).element.get_or_add_pPr().append(parse_xml(place(NAMES, 1, 70)))
    document.styles.add_style("Bold clause", 1).base_style = document.styles["Clause"]
    document.add_paragraph("x", "Bold clause")
    return document, [*(printed for *_, printed in places), "12.1"]


def test_clauses_have_their_printed_numbers():
    document, printed = clauses()
    assert text(document).split("\n\n") == [f"{number} x" for number in printed]
    assert [*printed_numbers(document).values()] == printed


@pytest.mark.parametrize(
    ("n", "kind", "printed"),
    [
        (105, "chineseCountingThousand", "一百零五"),
        (110, "chineseCountingThousand", "一百一十"),
        (20, "japaneseCounting", "二十"),
        (12, "chineseLegalSimplified", "壹拾贰"),
        (28, "lowerLetter", "bb"),
        (49, "upperRoman", "XLIX"),
        (3, "decimalEnclosedCircleChinese", "③"),
        (22, "ordinal", "22nd"),
    ],
)
def test_number_formats(n, kind, printed):
    assert formatted(n, kind) == printed


def test_notes_comments_text_boxes_and_changes_follow_their_paragraph():
    box = f"<w:r><w:pict><v:shape><v:textbox><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></v:textbox>"
    document = word_file(
        run("Rent") + '<w:r><w:footnoteReference w:id="7"/></w:r>' + box + "</v:shape></w:pict></w:r>",
        run("Pay in ")
        + '<w:del w:author="Buyer"><w:r><w:delText>30</w:delText></w:r></w:del>'
        + f'<w:ins w:author="Buyer">{run("60")}</w:ins>{run(" days")}{run(" net", "<w:strike/>")}',
    )
    document.add_comment(document.paragraphs[1].runs[0], "Too long.", author="Finance")
    note = f'<w:footnote w:id="7"><w:p>{run("Without tax.")}</w:p></w:footnote>'
    assert text(document, footnotes=note).split("\n\n") == [
        "Rent[^1]",
        "[^1]: Without tax.",
        "Boxed",
        "Pay in 60 days~~ net~~",
        "[Comment by Finance: Too long.]",
        "[Tracked change by Buyer: deleted “30”, inserted “60”]",
    ]


def test_headers_and_footers_are_read_once_and_without_page_numbers():
    document = word_file(run("Body"))
    section = document.sections[0]
    section.header.paragraphs[0].text = "Lease HT-7"
    section.first_page_header.paragraphs[0].text = "Switched off"
    pages = run("Page ") + field("PAGE", run("1")) + run(" of ") + field("NUMPAGES", run("9"))
    section.footer._element.append(parse_xml(f"<w:p {NAMES}>{pages}</w:p>"))
    document.add_section()
    assert text(document) == "Body\nPage header and footer\nLease HT-7"


def merged_table():
    document = docx.Document()
    document.add_heading("Budget 2031", 0)
    document.add_paragraph("单位：万元")
    table = document.add_table(4, 4)
    for first, last in [((0, 0), (1, 0)), ((0, 1), (1, 1)), ((0, 2), (0, 3)), ((2, 0), (3, 0)), ((2, 3), (3, 3))]:
        table.cell(*first).merge(table.cell(*last))
    rows = [
        ["Area", "City", "Cost", ""],
        ["", "", "Plan", "Actual"],
        ["East", "Hefei", "1", "9"],
        ["", "Wuxi", "2", ""],
    ]
    for row, cells in zip(table.rows, rows, strict=True):
        for cell, words in zip(row.cells, cells, strict=True):
            cell.text = words or cell.text
    return document


def test_merged_cells_hold_for_all_their_rows_and_an_amount_counts_once():
    reading = read_here(saved(merged_table()), ".docx")
    (table,) = reading.tables
    assert table.rows == [
        ["Area", "City", "Cost Plan", "Cost Actual"],
        ["East", "Hefei", "1", "9"],
        ["East", "Wuxi", "2", ""],
    ]
    assert table.caption.endswith("单位：万元") and reading.title == "Budget 2031"
    assert reading.parts[0][1].endswith("| East | Wuxi | 2 | 9 (merged) |")


def test_what_is_left_out_is_named_but_a_logo_is_not():
    Image.new("RGB", (20, 20)).save(picture := io.BytesIO(), "PNG")
    document = word_file(run("Body"))
    document.add_picture(picture, Cm(2))
    document.sections[0].header.paragraphs[0].add_run().add_picture(picture, Cm(9))
    assert read_here(saved(document), ".docx").gap == ""
    document = word_file("<w:r><w:object/></w:r>" + run("secret", "<w:vanish/>"))
    document.add_picture(picture, Cm(9))
    reading = read_here(saved(document), ".docx")
    assert reading.gap == "1 embedded object and 1 picture are unread; hidden text is left out"
    assert reading.parts == [(None, "[Picture 1]")]


def test_strict_and_macro_files_are_read():
    def change(name, content):
        usual = b"http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        return content.replace(usual, b"http://purl.oclc.org/ooxml/wordprocessingml/main").replace(
            b"application/vnd.openxmlformats-officedocument.wordprocessingml.document.main",
            b"application/vnd.ms-word.document.macroEnabled.main",
        )

    assert read_here(saved(word_file(run("Body")), change), ".docm").parts == [(None, "Body")]


def test_an_open_document_text_keeps_powers_symbols_and_comments():
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "text", "style"))
    content = f"""<office:document-content {names}><style:font-face style:name="S" font-family="Symbol"/>
        <style:style style:name="up"><style:text-properties style:text-position="super 58%"/></style:style>
        <style:style style:name="sym"><style:text-properties style:font-name="S"/></style:style><office:body>
        <office:text><text:p>1<office:annotation><creator>QA</creator><text:p>Why?</text:p></office:annotation
        >0<text:span text:style-name="up">5</text:span> <text:span text:style-name="sym">m</text:span>m</text:p>
        </office:text></office:body></office:document-content>"""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        archive.writestr("content.xml", content)
    assert read_here(data.getvalue(), ".odt").parts == [(None, "10⁵ µm (Comment by QA: Why?)")]


def test_rtf_keeps_its_header_and_names_letters_in_a_symbol_font():
    start = rb"{\rtf1{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}{\header No. HT-7\par}"
    plain = read_here(start + rb"{\pntext\f1\'b7\tab}5 kW}", ".rtf")
    assert "No. HT-7" in plain.parts[0][1] and plain.gap == ""
    assert "symbol font" in read_here(start + rb"5 k{\f1\fs20 W} each}", ".rtf").gap


@pytest.mark.parametrize("codec", ["utf-16-le", "cp1252"])
def test_a_doc_files_header_is_read_and_a_letter_in_a_symbol_font_is_named(codec):
    body, header = "5 kW\r", "No. HT-7 \x13 PAGE \x141\x15\r\r"
    fonts = b"\1\0\0\0" + b"\x35" + bytes(39) + "Symbol\0".encode("utf-16-le")
    place = 512 if codec == "utf-16-le" else 1024 | 1 << 30
    table = fonts + struct.pack("<BIIIHIH", 2, 16, 0, len(body + header), 0, place, 0)
    start = bytearray(512)
    struct.pack_into("<3I", start, 76, len(body), 0, len(header))
    struct.pack_into("<II", start, 274, 0, len(fonts))
    struct.pack_into("<I", start, 418, len(fonts))
    for formatting, missed in [(b"", 0), (b"\x4f\x4a\0\0", 1)]:
        document = bytes(start) + (body + header).encode(codec) + formatting
        text, named = old_word.completed(compound_file({"WordDocument": document, "0Table": table}), "5 kW")
        assert text == "5 kW\n\n# Page header and footer\n\nNo. HT-7 1" and len(named) == missed


def test_what_rtf_cannot_give_is_named():
    assert read_here(rb"{\rtf1 the 5{\super th} day}", ".rtf").gap == ""
    gap = read_here(rb"{\rtf1 10{\super 5} \u-3987?m}", ".rtf").gap
    assert gap.startswith("1 symbol is unread; some of it may be missed or misread in this format (powers)")
