"""A finished run, as a terminal shows it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import ListItem, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from agents.checks.support.rows import tally
from agents.evidence.labels import Citation
from agents.models.budget import Usage
from agents.prompt import fenced
from graphs.run.console import for_reader, printable
from graphs.run.marks import Marked
from graphs.run.messages import translated
from graphs.run.report import Report
from knowledge.manuscripts.anchors import ANCHOR, Comment, anchored, pieces
from knowledge.manuscripts.markup import parser
from teamwright.cli.wrapping import break_between_characters

THEME = Theme({"markdown.wrong": "bold red", "markdown.unconfirmed": "yellow"})

break_between_characters()


class _Item(ListItem):
    """Keeps its number as it was written. Rich would count for itself, and show a contract's clause 7 as 3."""

    numeral = ""

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> "_Item":
        item = cls()
        item.numeral = token.info + token.markup
        return item

    def render_number(self, console: Console, options: ConsoleOptions, number: int, last_number: int) -> RenderResult:
        width = max(len(self.numeral), len(f"{last_number - 1}.")) + 1
        lines = console.render_lines(self.elements, options.update(width=options.max_width - width), style=self.style)
        style = console.get_style("markdown.item.number", default="none")
        for at, line in enumerate(lines):
            yield from (Segment(("" if at else f"{self.numeral} ").rjust(width), style), *line, Segment.line())


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"list_item_open": _Item}


def markdown(text: str, comments: Sequence[Comment] = ()) -> Markdown:
    """Renders Markdown. Links show their address, and text that looks like HTML is shown as it was written."""
    rendered = _Markdown("", hyperlinks=False)
    text = anchored(text, [(comment.start, comment.end) for comment in comments]) if comments else text
    rendered.parsed = parser(html=False).parse(printable(text))
    if comments:
        rendered.inlines = {*rendered.inlines, "wrong", "unconfirmed"}
        _colour(rendered.parsed, comments)
    for token in rendered.parsed:
        if token.type == "verbatim":  # a formula, or front matter
            token.type, token.tag = "code_block", "code"
        for child in token.children or []:
            if child.type == "softbreak":  # a poem or an address must keep its lines
                child.type = "hardbreak"
            elif child.type == "image":  # it cannot be drawn, so say where it is
                child.content = f"{child.content} ({printable(from_here(unquote(str(child.attrs['src']))))})".lstrip()
    return rendered


def _colour(blocks: list[Token], comments: Sequence[Comment]) -> None:
    """Turns the anchors into styles. Each piece of text gets its own, since a sentence may cross cells or emphasis."""
    style = ""
    for block in blocks:
        children = []
        for child in block.children or []:
            for piece, opens, closes in pieces(child.content):
                part = child.copy(content=piece)
                if piece or not child.content:
                    around = [Token("mark_open", style, 1), part, Token("mark_close", style, -1)]
                    children += around if style and child.type == "text" else [part]
                if opens is not None or closes is not None:
                    style = "" if opens is None else "wrong" if comments[opens].highlighted else "unconfirmed"
        block.content, block.children = ANCHOR.sub("", block.content), children or None


def print_marked(shown: Marked, under: str) -> None:
    """`shown` was made with no escapes, since all but its body is printed as it is."""
    console = Console(theme=THEME)
    console.print(markdown(shown.summary + shown.body, shown.comments))
    for text, style in ((shown.findings, ""), (shown.sources + under, "dim")):
        if text.strip():
            console.print(Text(printable(text.removeprefix("\n").rstrip()), style), soft_wrap=True)


def from_here(source: str) -> str:
    """A path under the current folder, relative to that. Any other source stays as it is."""
    try:
        return str(Path(source).relative_to(Path.cwd()))
    except (ValueError, OSError):  # a run may have removed the folder
        return source


def as_shown(citations: Sequence[Citation], *, chinese: bool) -> list[Citation]:
    shown: list[Citation] = [{**cited, "source": from_here(cited["source"])} for cited in citations]
    for cited in shown:
        if chinese and (place := cited.get("place")):
            cited["place"] = translated(place, "zh", "place")
    return shown


def _marked(report: Report) -> Marked:
    report = replace(report, citations=as_shown(report.citations, chinese=report.chinese))
    # A table on its own counts cells, the empty ones too.
    table = report.table if len(report.steps) == 1 else None
    return report.marked(escape=str, tally=tally(table, chinese=report.chinese) if table else "")


def _is_told_by_its_changes(report: Report) -> bool:
    """Whether the result is only a revised text that was saved, with no verdict to show in it."""
    texts = [after["text"].strip() for _, after in report.revisions]
    return bool(report.output) and not report.claims and texts == [report.result.strip()]


def print_report(report: Report) -> None:
    if report.result and not _is_told_by_its_changes(report):
        console = Console()
        console.print()
        under = report.result.removeprefix(report.document).removesuffix(fenced(report.diff.rstrip(), "diff"))
        print_marked(_marked(report), re.sub(r"(?m)(?<=^- ).+", lambda file: from_here(file[0]), under))
        if report.diff:
            print_diff(report.diff)
    colour = "red" if report.status == "failed" else "yellow"
    for line in report.complaints():
        Console(stderr=True).print(Text(printable(for_reader(line)), colour), soft_wrap=True)


def print_diff(diff: str) -> None:
    Console().print("", Syntax(printable(diff.rstrip()), "diff", theme="ansi_dark", word_wrap=True), sep="")


def usage_parts(usage: Usage) -> list[str]:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return [
        f"{usage.model_calls} model call{'s' * (usage.model_calls != 1)}",
        f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out",
        *([f"{'at least ' * bool(usage.unpriced_calls)}{usage.currency}{usage.cost:.4f}"] if usage.is_priced else []),
    ]


def print_summary(report: Report) -> None:
    used = usage_parts(report.usage) if report.usage.model_calls else ["no model calls, no cost"]
    parts = [*used, f"{report.seconds:.1f} s", *[f"thread {report.thread}"] * bool(report.thread)]
    Console(stderr=True).print(
        Text("\n" + printable(" · ".join(for_reader(part, "progress") for part in parts)), "dim"), soft_wrap=True
    )
