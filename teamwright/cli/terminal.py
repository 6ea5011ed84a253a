"""A finished run, as a terminal shows it."""

from collections.abc import Sequence

from markdown_it.token import Token
from rich.console import Console
from rich.markdown import Markdown
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from agents.models.budget import Usage
from agents.prompt import fenced
from graphs.run.console import for_reader, printable
from graphs.run.marks import Marked
from graphs.run.report import Report
from knowledge.manuscripts.anchors import ANCHOR, Comment, anchored, pieces
from knowledge.manuscripts.markup import parser

THEME = Theme({"markdown.wrong": "bold red", "markdown.unconfirmed": "yellow"})


def markdown(text: str, comments: Sequence[Comment] = ()) -> Markdown:
    """Renders Markdown. Links show their address, and text that looks like HTML is shown as it was written."""
    rendered = Markdown("", hyperlinks=False)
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


def print_report(report: Report) -> None:
    if report.result:
        console = Console()
        console.print()
        under = report.result.removeprefix(report.document).removesuffix(fenced(report.diff.rstrip(), "diff"))
        print_marked(report.marked(escape=str), under)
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
    parts = [*usage_parts(report.usage), f"{report.seconds:.1f} s", *[f"thread {report.thread}"] * bool(report.thread)]
    Console(stderr=True).print(
        Text("\n" + printable(" · ".join(for_reader(part, "progress") for part in parts)), "dim"), soft_wrap=True
    )
