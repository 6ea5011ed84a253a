"""A result as people read it: a summary of its verdicts, a mark on each doubtful sentence, and its sources."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from agents.checks.support import Claim, is_wrong, summary
from agents.evidence.labels import CODE, Citation
from knowledge import front_matter
from knowledge.manuscripts.anchors import Comment
from knowledge.passages import READ_BY_MODEL

# In English and in Chinese. A confirmed sentence has no mark, so no text can forge one.
MARKS = {
    "unconfirmed": ("? not confirmed", "? 未确认"),
    "unsupported": ("✗ unsupported", "✗ 无依据"),
    "contradicted": ("✗ contradicted", "✗ 与原文矛盾"),
}
NO_CLAIM = re.compile(rf"{CODE}|(?m:^ {{0,3}}#{{1,6}} .*)")
# What makes a line a list item, a quotation or a table row must stay outside a mark.
OPENING = re.compile(r"(?:[\s>|]|(?:[-*+]|\d{1,9}[.)])\s)*")
MARKUP = re.compile(r"[\\`*<~]|(?<![^\W_])_|_(?![^\W_])|\](?=\()|&(?=#?\w+;)")
WITH_HEADINGS = (".md", ".markdown", ".docx", ".html", ".htm")
HEADING = re.compile(r"(?![-*+>] |```)([^\n|]{1,300})(?<![.,;:!。，；：！])\n(?![a-z])")
SENTENCE_CHARACTERS = 120


@dataclass(frozen=True)
class Marked:
    """The parts of `text`. Each but `body` is empty, or has the blank line that parts it from the body."""

    summary: str
    body: str
    findings: str
    sources: str
    # The findings again, at their places in `text`, for a Word file.
    comments: list[Comment]

    @property
    def text(self) -> str:
        return self.summary + self.body + self.findings + self.sources


def escaped(text: str) -> str:
    """Keeps a document's or a model's words from being read as Markdown."""
    return MARKUP.sub(r"\\\g<0>", text)


def marked(
    body: str,
    claims: Sequence[Claim],
    citations: Sequence[Citation],
    *,
    chinese: bool,
    quotations: bool = True,
    escape: Callable[[str], str] = escaped,
    tally: str = "",
) -> Marked:
    """Marks Markdown. With `quotations`, each source lists the words that confirmed a sentence.

    `tally` replaces the count of sentences above it.
    """
    above = f"{tally or summary_line(claims, chinese=chinese)}\n\n" if claims else ""
    if above and (front := front_matter.find(body)):  # which must stay first
        above, body = f"{front[0].rstrip()}\n\n{above}", body[front.end() :].lstrip("\n")
    text, done, comments = "", 0, []
    for claim, (start, end) in zip(claims, spans_of(body, claims), strict=True):
        if claim["verdict"] != "supported" and start < end:
            mark = MARKS[claim["verdict"]][chinese]
            begins = len(above) + len(text) + start - done
            text, done = text + body[done:end] + (f"【{mark}】" if chinese else f" [{mark}]"), end
            note = "\n".join([mark, *_grounds(claim, citations, chinese=chinese)])
            comments.append(Comment(begins, len(above) + len(text), note, is_wrong(claim)))
    lines = [escape(line) for line in findings(claims, chinese=chinese)]
    listed = "\n".join(["", "", "待核对：" if chinese else "To check:", *lines]) if lines else ""
    cited = sources(citations, claims if quotations else (), chinese=chinese, escape=escape)
    return Marked(above, text + body[done:], listed, cited, comments)


def summary_line(claims: Sequence[Claim], *, chinese: bool) -> str:
    return summary(claims, chinese=chinese) + ("。" if chinese else ".")


def spans_of(body: str, claims: Sequence[Claim]) -> list[tuple[int, int]]:
    """Where each claim's words are. The span is empty for one that is not in `body`."""
    # The same words may come earlier, in code or in a heading.
    prose = NO_CLAIM.sub(lambda found: found[0] if found["ticks"] else "\0" * len(found[0]), body)
    spans, done = [], 0
    for claim in claims:
        start = at if (at := prose.find(claim["text"], done)) >= 0 else body.find(claim["text"], done)
        if start < 0:
            spans.append((done, done))
            continue
        words = claim["text"].rstrip()
        words = words if words.endswith("\\|") else words.removesuffix("|").removesuffix("\\").rstrip()
        opening = OPENING.match(words)
        spans.append((start + (opening.end() if opening else 0), start + len(words)))
        done = start + len(claim["text"])
    return spans


def findings(claims: Sequence[Claim], *, chinese: bool) -> list[str]:
    """The lines of a list of the sentences that are not confirmed, the wrong ones first. They are plain text."""
    lines = []
    for claim in sorted((one for one in claims if one["verdict"] != "supported"), key=lambda one: not is_wrong(one)):
        words = _in_one_line(claim["text"].replace("**", "").strip("| "))
        words = words[:SENTENCE_CHARACTERS] + "…" * (len(words) > SENTENCE_CHARACTERS)
        lines.append(f"- {MARKS[claim['verdict']][chinese]}{'：' if chinese else ': '}{words}")
        lines += [f"  - {line}" for line in _grounds(claim, (), chinese=chinese)]
    return lines


def _grounds(claim: Claim, citations: Sequence[Citation], *, chinese: bool) -> list[str]:
    why, says, nearest = ("原因：", "原文：", "相关原文：") if chinese else ("Why: ", "The source: ", "Nearest words: ")
    quote = f"{says if claim['verdict'] == 'contradicted' else nearest}“{claim['quote']}”"
    cited = [f"[{one['n']}] {place_of(one, str, chinese=chinese)}" for one in citations if one["n"] in claim["labels"]]
    lines = [claim["reason"] and why + claim["reason"], claim["quote"] and quote, *cited]
    return [_in_one_line(line) for line in lines if line]


def sources(
    citations: Sequence[Citation],
    claims: Sequence[Claim] = (),
    *,
    chinese: bool,
    escape: Callable[[str], str] = escaped,
) -> str:
    """The list under a result. Under each source are its words that confirmed one of `claims`."""
    quoted: dict[int, dict[str, None]] = {cited["n"]: {} for cited in citations}
    passages = {cited["n"]: "".join(cited["text"].split()) for cited in citations} if claims else {}
    headings = {cited["n"]: heading_of(cited) for cited in citations}  # each is on its source's line already
    for claim in claims:
        labels = [n for n in claim["labels"] if n in passages]
        for words in filter(None, claim["quote"].split(" … ")) if claim["verdict"] == "supported" else ():
            for n in [n for n in labels if "".join(words.split()) in passages[n]][:1] or labels[:1]:
                quoted[n][_in_one_line(words.removeprefix(f"{headings[n]}\n"))] = None
    lines = []
    for cited in citations:
        lines.append(f"- [{cited['n']}] {place_of(cited, escape, chinese=chinese)}")
        lines += [f"  - ✓ “{escape(words)}”" for words in quoted[cited["n"]]]
    return "\n".join(["", "", "来源：" if chinese else "Sources:", *lines]) if lines else ""


def heading_of(cited: Citation) -> str:
    """Of a passage with no other place. A section's passages begin with a line of its headings."""
    has_headings = PurePath(cited["source"]).suffix.lower() in WITH_HEADINGS or "://" in cited["source"]
    found = HEADING.match(cited["text"]) if has_headings and not cited["page"] and not cited.get("place") else None
    return _in_one_line(found[1]) if found else ""


def place_of(cited: Citation, escape: Callable[[str], str], *, chinese: bool) -> str:
    page = ("第 {} 页" if chinese else "page {}").format(cited["page"]) if cited["page"] else ""
    parts = [cited["source"], page, cited.get("place", ""), escape(heading_of(cited))]
    parts += [READ_BY_MODEL[chinese]] if cited.get("read_by") else []
    return ("，" if chinese else ", ").join(filter(None, parts))


def _in_one_line(text: str) -> str:
    return " ".join(text.split())
