"""The look of a new Word document: A4, with fonts and lists that suit Chinese and English alike."""

from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Cm, Pt, RGBColor

from knowledge.manuscripts.word_text import Element

TEXT_WIDTH, TEXT_HEIGHT, INDENT = Cm(16), Cm(22), Cm(0.75)
BODY_FONT, HEADING_FONT, CODE_FONT = "SimSun", "Microsoft YaHei", "Consolas"
HEADING_SIZES = (18, 15, 13, 12, 11, 11)
BULLETS = "•◦▪"
LEVELS = 9
SHADE = '<w:shd {} w:val="clear" w:color="auto" w:fill="F2F2F2"/>'
RULE = '<w:pBdr {}><w:bottom w:val="single" w:sz="6" w:space="1" w:color="A6A6A6"/></w:pBdr>'


def element(template: str) -> Element:
    return parse_xml(template.format(nsdecls("w")))


def new_document() -> Any:
    document: Any = docx.Document()
    about, page, styles = document.core_properties, document.sections[0], document.styles
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2.5)
    # The template's theme names no Chinese font, and Word would fall back on a Japanese one.
    for fonts in styles.element.iter(qn("w:rFonts")):
        heading = fonts.attrib.pop(qn("w:eastAsiaTheme"), "").startswith("major")
        fonts.set(qn("w:eastAsia"), HEADING_FONT if heading else BODY_FONT)
    for language in (*styles.element.iter(qn("w:lang")), *document.settings.element.iter(qn("w:themeFontLang"))):
        language.set(qn("w:eastAsia"), "zh-CN")
    styles["Normal"].paragraph_format.space_after = Pt(8)
    for level, size in enumerate(HEADING_SIZES, 1):
        style = styles[f"Heading {level}"]
        style.font.size, style.font.color.rgb = Pt(size), RGBColor(0x1F, 0x38, 0x64)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(14), Pt(6)
    quote = styles["Quote"]
    quote.font.italic, quote.font.color.rgb = False, RGBColor(0x59, 0x59, 0x59)  # Chinese has no italics
    _add_styles(styles)
    return document


def _add_styles(styles: Any) -> None:
    code, rule, cell = (styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH) for name in ("Code", "Rule", "Table Text"))
    code.element.get_or_add_pPr().append(element(SHADE))
    code.font.name, code.font.size, code.paragraph_format.line_spacing = CODE_FONT, Pt(9.5), 1
    rule.element.get_or_add_pPr().append(element(RULE))
    cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(2)
    cell.font.size = Pt(10)
    styles.add_style("Inline Code", WD_STYLE_TYPE.CHARACTER).font.name = CODE_FONT
    link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER, builtin=True).font
    link.underline, link.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)


def new_list(document: Any, start: int | None) -> int:
    """The id of a numbering of its own, so that each list counts from its `start`. With none it has bullets."""
    numbering = document.part.numbering_part.element
    number = max(map(int, numbering.xpath("w:abstractNum/@w:abstractNumId"))) + 1
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="{1 if start is None else start}"/>'
        f'<w:numFmt w:val="{"bullet" if start is None else "decimal"}"/>'
        f'<w:lvlText w:val="{BULLETS[level % 3] if start is None else f"%{level + 1}."}"/>'
        f'<w:pPr><w:ind w:left="{INDENT.twips * (level + 1)}" w:hanging="{INDENT.twips}"/></w:pPr></w:lvl>'
        for level in range(LEVELS)
    )
    definition = element(f'<w:abstractNum {{}} w:abstractNumId="{number}">{levels}</w:abstractNum>')
    numbering.find(qn("w:num")).addprevious(definition)
    return int(numbering.add_num(number).numId)
