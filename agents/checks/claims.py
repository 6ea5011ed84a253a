"""Takes a text apart into what can be checked: sentences, with their labels and quotations, and links."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

from agents.labels import CODE, INDEXING, LABEL, labels_in, relabel
from agents.language import HAN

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
ATTRIBUTION = re.compile("[说称道言：:]|表示|指出|规定|要求|提到|提出|写|强调|明确|认为|评价|反映|原文|条款|约定|载明")
ELLIPSIS = re.compile(r"\.{3,}|…+|\[[^\]]*\]")


@dataclass(frozen=True)
class Claim:
    # Without labels, links, code or list numbering.
    text: str
    labels: list[int]
    quotations: list[str]
    # Counted from 0, blank ones too.
    line: int = 0


def claims_in(text: str) -> Iterator[Claim]:
    """A list or quotation under a cited line that ends in a colon has that line's labels."""
    prose = re.sub(INDEXING, " ", LINK.sub(lambda link: link["words"] or " ", text))
    inherited: list[int] = []
    for number, line in enumerate(prose.split("\n")):
        if not line.strip():
            continue
        inherited = inherited if LISTED.match(line) else []
        for claim in _sentences(NUMBERING.sub("", line)):
            yield replace(claim, labels=claim.labels or inherited, line=number)
        inherited = (labels_in(line) if LEAD_IN.search(line) else []) or inherited


def _sentences(prose: str) -> Iterator[Claim]:
    # A full stop inside a quotation does not part it from its label.
    masked = QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), prose)
    start = 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(masked)), len(prose)]:
        sentence, start = prose[start:end], end
        if plain := relabel(sentence, lambda n: None).strip():
            quoted = [match[0][1:-1] for match in QUOTATION.finditer(plain) if _is_more_than_a_term(match)]
            yield Claim(plain, labels_in(sentence), quoted)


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


def is_translated(quotation: str, source: str) -> bool:
    """From Chinese or into it, so that its words cannot be looked for."""
    if HAN.search(quotation):
        return not HAN.search(source)
    return len(HAN.findall(source)) > 2 * len(re.findall("[A-Za-z]", source))


def _is_more_than_a_term(quoted: re.Match[str]) -> bool:
    words = quoted[0][1:-1]
    if (characters := len(HAN.findall(words))) < 6:
        return len(words.split()) >= 3
    # Chinese also puts a writer's own slogans and figures of speech in quotation marks.
    is_attributed = ATTRIBUTION.search(quoted.string[max(0, quoted.start() - 8) : quoted.start()])
    return bool(is_attributed or characters >= 12 or re.search("[，。！？；]", words))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
