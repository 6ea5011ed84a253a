"""Takes a text apart into what can be checked: sentences, with their labels and quotations, and links."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

from agents.labels import CODE, INDEXING, LABEL, labels_in, relabel

# Chinese text runs on after an address with no space, so Han characters belong to one only after / = # or the like.
URL = r"(?:https?://|www\.)(?:(?<=[/=#_-])[\u3400-\u9fff]+|[^\u3400-\u9fff\s<>()\[\]\"`|*\u2018-\u201d\u3000-\u303f\uff00-\uffef]|\([^\s()]*\))+(?<![.,;:!?'])"
LINK = re.compile(rf"{CODE}|!?\[(?P<words>[^\[\]\n]*)\]\((?P<target>{URL})[^()\n]*\)|[ \t]?<?(?P<bare>{URL})>?", re.I)
QUOTATION = re.compile(r'(?<!\d)"([^"\n]+)"|“([^“”\n]+)”|「([^「」\n]+)」|『([^『』\n]+)』')
SENTENCE_END = re.compile(rf"(?:[。！？]|[.!?](?=[\s\[【]|$))(?:{LABEL})*")
NUMBERING = re.compile(
    r"^[ \t>#*+-]*(?:\(?\d+[.)、](?!\d)|（\d+）|Step \d+|第 ?\d+ ?步|\| *\d\d? *(?=\|))|^#+ *\d+(?:\.\d+)*",
    re.MULTILINE,
)
LEAD_IN = re.compile(rf"[:：](?:{LABEL})*[ *]*$")
LISTED = re.compile(r"\s*(?:[-*+•>|]|\d+[.)、]|[\"“])")
ELLIPSIS = re.compile(r"\.{3,}|…+|\[[^\]]*\]")


@dataclass(frozen=True)
class Claim:
    # Without labels, links, code or list numbering.
    text: str
    labels: list[int]
    quotations: list[str]


def claims_in(text: str) -> Iterator[Claim]:
    """A list or quotation under a cited line that ends in a colon has that line's labels."""
    prose = re.sub(INDEXING, " ", LINK.sub(lambda link: link["words"] or " ", text))
    inherited: list[int] = []
    for line in filter(str.strip, prose.split("\n")):
        inherited = inherited if LISTED.match(line) else []
        for claim in _sentences(NUMBERING.sub("", line)):
            yield claim if claim.labels else replace(claim, labels=inherited)
        inherited = (labels_in(line) if LEAD_IN.search(line) else []) or inherited


def _sentences(prose: str) -> Iterator[Claim]:
    # A full stop inside a quotation does not part it from its label.
    masked = QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), prose)
    start = 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(masked)), len(prose)]:
        sentence, start = prose[start:end], end
        if plain := relabel(sentence, lambda n: None).strip():
            quoted = [next(filter(None, groups)) for groups in QUOTATION.findall(plain)]
            yield Claim(plain, labels_in(sentence), [words for words in quoted if _is_more_than_a_term(words)])


def links_in(text: str) -> list[str]:
    return list(dict.fromkeys(url for link in LINK.finditer(text) if (url := link["target"] or link["bare"])))


def address(url: str) -> str:
    """What two spellings of one link share."""
    host, _, path = unquote(url).split("://", 1)[-1].partition("#")[0].partition("/")
    return f"{host.lower().removeprefix('www.')}/{path}".rstrip("/")


def without_links(text: str, urls: list[str]) -> str:
    def rewrite(link: re.Match[str]) -> str:
        if (link["target"] or link["bare"]) not in urls:
            return link[0]
        return without_links(link["words"] or "", urls)

    return LINK.sub(rewrite, text)


def is_quoted_from(quotation: str, source: str) -> bool:
    """Case, spacing and punctuation aside. An ellipsis or a bracketed insertion may stand for anything."""
    letters, position = _letters(source), 0
    for part in map(_letters, ELLIPSIS.split(quotation)):
        if (position := letters.find(part, position)) < 0:
            return False
        position += len(part)
    return True


def _is_more_than_a_term(words: str) -> bool:
    return len(re.findall(r"[\u3400-\u9fff]", words)) >= 6 or len(words.split()) >= 3


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
