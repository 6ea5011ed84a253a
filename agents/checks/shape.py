"""Faults in the shape of an edit: its size, its Markdown structure, and a model's remarks around it."""

import re
from collections import Counter
from collections.abc import Iterator

from agents.checks.counting import PARAGRAPH_BREAK, words
from agents.checks.swaps import ALIKE, likeness, terms

# The least and the most of its size that a text may have after each kind of edit.
CORRECTED, POLISHED = (0.85, 1.15), (0.55, 1.6)
# In words or 字. It lets a very short text gain an article or lose a doubled phrase.
SLACK = 6
FEWEST_TERMS = 5
STRUCTURE = {
    "headings": re.compile(r"^ {0,3}#{1,6}(?!#) ?[^\s\d]|^ {0,3}#{1,6} \d", re.MULTILINE),
    "table rows": re.compile(r"^[ \t]*\|.*\|", re.MULTILINE),
    "list items": re.compile(r"^[ \t]*(?:[-*+] |•|\d{1,3}(?:[.)](?!\d)|、))", re.MULTILINE),
}
EDITED = r"(?:corrected|revised|polished|edited|improved|proofread|refined|rewritten|smoother|clearer|cleaner)"
CHATTER = re.compile(
    rf"\b{EDITED} (?:\w+ )?(?:text|version|draft|passage|paragraph)\b|^\W*{EDITED}\W*:"
    r"|^(?:sure|certainly|of course)[,!.]|^here(?: is|'s|’s) (?:the|your|an?|my)\b[^:]{0,60}:"
    r"|^\W*(?:changes|corrections|edits)(?: made)?\W*:|\bno (?:\w+ )?(?:errors|changes|corrections)\b"
    rf"|\bI(?:'ve|’ve| have)? (?:{EDITED}|fixed|changed|kept|made)\b"
    r".{0,80}\b(?:grammar|spelling|typos?|wording|flow|text|changes)"
    r"|\bhope this helps|\blet me know if\b.{0,60}\b(?:changes|adjust|edits|further|else|tone)"
    r"|(?:润色|修改|校对|修正|改写|优化|纠正|修订|调整)[后过好]?的?"
    r"(?:内容|段落|文本|版本|文章|文字|结果|稿|说明|如下|之处|后?[:：])"
    r"|^(?:好的|当然)[，！。]|希望.{0,12}(?:有所?帮助|满意)|如需.{0,8}(?:修改|调整|润色)"
    r"|(?:没有|未)发现.{0,6}错|无需修改|已.{0,4}(?:修正|改正|纠正|润色)",
    re.IGNORECASE,
)


def lost_structure(before: str, after: str) -> Iterator[str]:
    for name, pattern in STRUCTURE.items():
        had, has = len(pattern.findall(before)), len(pattern.findall(after))
        if has < had:
            yield f"The number of {name} fell from {had} to {has}: keep each one, with its Markdown marks."


def chatter(before: list[str], after: list[str]) -> list[str]:
    """The sentences that talk about the edit and come from nothing in the original."""
    remarks = [sentence for sentence in after if CHATTER.search(sentence)]
    if len(remarks) <= sum(bool(CHATTER.search(sentence)) for sentence in before):
        return []
    return [remark for remark in remarks if not any(likeness(remark, sentence) > ALIKE for sentence in before)]


def wrong_size(before: str, after: str, *, same_size: bool) -> Iterator[str]:
    had, has = words(before), words(after)
    least, most = CORRECTED if same_size else POLISHED
    if has < min(had * least, had - SLACK):
        yield f"The text shrank from {had} to {has} words: keep all that it says."
    elif has > max(had * most, had + SLACK):
        yield f"The text grew from {had} to {has} words: add nothing."


def paragraphs_in(text: str) -> list[str]:
    return [block.strip() for block in PARAGRAPH_BREAK.split(text) if block.strip()]


def vanished(parts: list[str], others: list[str]) -> list[str]:
    """Where the other text has fewer parts, those of which hardly a word of their own is in it."""
    if len(others) >= len(parts):
        return []
    theirs = terms("\n".join(others))
    spread = Counter(term for part in parts for term in terms(part))
    own_terms = [{term for term in terms(part) if spread[term] == 1} for part in parts]
    return [
        part
        for part, own in zip(parts, own_terms, strict=True)
        if len(own) >= FEWEST_TERMS and len(own & theirs) < len(own) / 5
    ]
