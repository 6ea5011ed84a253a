"""A new Word document from Markdown."""

import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Pt
from markdown_it.tree import SyntaxTreeNode as Node

from knowledge.manuscripts import word_styles
from knowledge.manuscripts.markup import IDEOGRAPH, is_prose, parser
from knowledge.manuscripts.pictures import find, relink
from knowledge.manuscripts.word_styles import INDENT, LEVELS, TEXT_HEIGHT, TEXT_WIDTH
from knowledge.manuscripts.word_surgery import NOT_IN_XML

SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
WRAPPED = re.compile(r"^.{60,}\n *[a-z]", re.MULTILINE)
EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike"}
ALIGNMENTS = {"text-align:center": WD_ALIGN_PARAGRAPH.CENTER, "text-align:right": WD_ALIGN_PARAGRAPH.RIGHT}


def build(text: str, pictures: Collection[Path]) -> tuple[bytes, list[str]]:
    text, _ = relink(NOT_IN_XML.sub("\ufffd", re.sub(r"\r\n?", "\n", text)), pictures, Path.as_posix)
    builder, output = _Builder(pictures), io.BytesIO()
    # The parser drops, unannounced, whatever is nested deeper than its limit.
    markdown = parser(html=False)
    markdown.options["maxNesting"] = 100
    builder.blocks(Node(markdown.parse(text)), "Normal", 0)
    builder.document.save(output)
    return output.getvalue(), builder.notices


def _is_wrapped(node: Node) -> bool:
    """Whether its paragraph's lines end where a margin was, unlike those of a poem or an address."""
    while node.type != "inline" and node.parent:
        node = node.parent
    return bool(WRAPPED.search(node.content))


class _Builder:
    def __init__(self, pictures: Collection[Path]) -> None:
        self.document, self.pictures, self.notices = word_styles.new_document(), pictures, list[str]()
        self.style_ids = {style.name: style.style_id for style in self.document.styles}
        # The list whose number the next paragraph carries.
        self.item: int | None = None
        self.after_table = False

    def blocks(self, parent: Node, style: str, depth: int) -> None:
        for node in parent.children:
            match node.type:
                case "heading":
                    self._inline(node, self._paragraph(f"Heading {node.tag[1]}", depth))
                case "paragraph":
                    self._inline(node, self._paragraph(style, depth))
                case "blockquote":
                    self.blocks(node, "Quote", depth + 1)
                case "bullet_list" | "ordered_list":
                    self._list(node, depth)
                case "table":
                    self._table(node)
                case "hr":
                    self._paragraph("Rule", depth)
                case _ if node.token and is_prose(node.token):
                    for line in filter(str.strip, node.content.split("\n")):
                        self._run(self._paragraph(style, depth), line.strip())
                case _:
                    self._run(self._paragraph("Code", depth), node.content.rstrip("\n"))

    def _paragraph(self, style: str, depth: int) -> Any:
        paragraph, depth = self.document.add_paragraph(), min(depth, LEVELS)
        paragraph._p.style = self.style_ids[style]  # by name, python-docx searches all styles each time
        if self.item is not None:
            numbering = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val, numbering.get_or_add_numId().val = depth - 1, self.item
        elif depth:
            paragraph.paragraph_format.left_indent = Emu(INDENT * depth)
        if self.after_table:
            paragraph.paragraph_format.space_before = Pt(12)
        self.item, self.after_table = None, False
        return paragraph

    def _list(self, node: Node, depth: int) -> None:
        start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
        number = word_styles.new_list(self.document, start)
        for item in node.children:
            self.item = number
            if not item.children or item.children[0].type in ("bullet_list", "ordered_list", "table"):
                self._paragraph("List Paragraph", depth + 1)
            self.blocks(item, "List Paragraph", depth + 1)

    def _table(self, node: Node) -> None:
        if self.after_table:  # Word joins tables that touch
            self._paragraph("Normal", 0)
        rows = [row.children for part in node.children for row in part.children]
        table = self.document.add_table(len(rows), len(rows[0]), "Table Grid")
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        for row, sources in zip(table.rows, rows, strict=True):
            for cell, source in zip(row.cells, sources, strict=True):
                (paragraph,) = cell.paragraphs
                paragraph._p.style = self.style_ids["Table Text"]
                paragraph.alignment = ALIGNMENTS.get(str(source.attrs.get("style")))
                if source.type == "th":
                    cell._tc.get_or_add_tcPr().append(word_styles.element(word_styles.SHADE))
                self._inline(source, paragraph, ("bold",) * (source.type == "th"), cell.width - INDENT // 2)
        self.after_table = True

    def _inline(self, parent: Node, paragraph: Any, looks: tuple[str, ...] = (), width: int = TEXT_WIDTH) -> None:
        for node in parent.children:
            match node.type:
                case "text":
                    # A table's cell has no other way to hold two lines.
                    self._run(paragraph, re.sub(r"<br ?/?>", "\n", node.content), looks)
                case "softbreak" if _is_wrapped(node):
                    self._run(paragraph, " ", looks)
                case "softbreak" | "hardbreak":
                    self._run(paragraph, "\n")
                case "code_inline":
                    self._run(paragraph, node.content, looks)._r.style = self.style_ids["Inline Code"]
                case "link":
                    self._link(node, paragraph, looks, width)
                case "image":
                    self._image(node, paragraph, width)
                case kind:
                    self._inline(node, paragraph, (*looks, EMPHASIS[kind]) if kind in EMPHASIS else looks, width)

    def _run(self, paragraph: Any, text: str, looks: tuple[str, ...] = ()) -> Any:
        run = paragraph.add_run(NOT_IN_XML.sub("\ufffd", text))
        for look in looks:
            setattr(run.font, look, True)
        if IDEOGRAPH.search(text):  # so that quotation marks and dashes are the Chinese font's too
            run._r.get_or_add_rPr().get_or_add_rFonts().set(qn("w:hint"), "eastAsia")
        return run

    def _link(self, node: Node, paragraph: Any, looks: tuple[str, ...], width: int) -> None:
        address, earlier = str(node.attrs["href"]), len(paragraph._p)
        self._inline(node, paragraph, looks, width)
        if not SAFE_LINK.match(address):
            self._run(paragraph, "" if node.markup == "autolink" else f" ({unquote(address)})", looks)
            return
        link = OxmlElement("w:hyperlink")
        link.set(qn("r:id"), self.document.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
        link.extend(paragraph._p[earlier:])
        for run in link.findall(qn("w:r")):
            run.style = self.style_ids["Hyperlink"]
        paragraph._p.append(link)

    def _image(self, node: Node, paragraph: Any, width: int) -> None:
        link = str(node.attrs["src"])
        reason = "it is not one of this run's files"
        if picture := find(link, self.pictures):
            try:
                shape = paragraph.add_run().add_picture(io.BytesIO(picture.read_bytes()))
                scale = min(1, max(width, INDENT) / shape.width, TEXT_HEIGHT / shape.height)
            except Exception as error:  # image parsers raise whatever a broken file leads them to
                reason = getattr(error, "strerror", None) or "it is no PNG, JPEG, GIF, BMP or TIFF image"
            else:
                shape.width, shape.height = round(shape.width * scale), round(shape.height * scale)
                shape._inline.docPr.set("descr", node.content)
                if node.parent and len(node.parent.children) == 1:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                return
        self._run(paragraph, f"![{node.content}]({unquote(link)})")
        self.notices.append(f"The picture {unquote(link)[:200]} is not in the Word file: {reason}.")
