"""Do the user's own words bear a fact out? Strict, so that a document cannot plant one among them."""

import re
import unicodedata
from collections.abc import Sequence

from agents.checks.numbers import Stated, figures_in
from agents.language import HAN
from knowledge.keywords import terms

# Words with which a model frames a fact, and which add nothing to it.
FRAMING_WORDS = """user my me i he she his her they their them has have had is am are was does do usually should not no
never s t don doesn"""
# Within each line, a model may put one word for another.
ALIKE = [
    r"\b(?:(?:dis)?likes?|loves?|enjoys?|hates?|prefer\w*|favou?rite|wants?|wish\w*|rather|always)\b|喜欢|喜爱|偏好|偏爱|希望|习惯|要求|讨厌|爱|要",
    r"\b(?:liv(?:es?|ing)|based|moved)\b|居住|住|搬到",
    r"\b(?:named?|call(?:ed)?)\b|名字|姓名|名叫|叫",
    r"\bbook(?:s|ed)?\b|预订|订",
]
FRAMING = set(terms(FRAMING_WORDS))
CHINESE_FRAMING = re.compile("用户|使用者|通常|已经|使用|[我他她的是在有和与了已为用对于不没别]")
# Which way round a comparison goes.
COMPARISON = re.compile(r"\b(?:over|than|instead of)\b|胜过|而不是|而非", re.IGNORECASE)
NEGATION = re.compile(
    r"\b(?:not|no|never|dislikes?|hates?|avoids?)\b|n['’]t\b|不(?!错|过|管|少)|没|别(?!的|人)|讨厌", re.IGNORECASE
)
CLAUSE = re.compile(r"[。！？；，;\n]|,(?!\d)|[.!?](?![a-z\d])|\bbut\b|但是?")
# An address, an account or a code.
LITERAL = re.compile(r"[\w.+-]+@[\w.-]+\w|https?://[!-~]+\w", re.ASCII)


def unfounded(fact: str, users_words: Sequence[str]) -> str:
    """What in `fact` the user did not say, or "" if they said it all."""
    fact, said = (unicodedata.normalize("NFKC", text) for text in (fact, "\n".join(users_words)))
    known, stated = set(terms(said.replace("_", " "))), Stated(said)
    bare = _without_alike(fact)
    words = [word for word in re.findall(r"[^\W\d_][^\W_]*", HAN.sub(" ", bare)) if set(terms(word)) - FRAMING]
    runs = re.findall(f"{HAN.pattern}+", CHINESE_FRAMING.sub(" ", bare))
    figures = list(figures_in(fact))
    missing = [literal for literal in LITERAL.findall(fact) if literal.lower() not in said.lower()]
    missing += [word for word in words if set(terms(word)) - known]
    missing += [run for run in runs if not _is_covered(run, said)]
    missing += [figure.written for figure in figures if figure not in stated]
    if missing or not (words or runs or figures):
        return ", ".join(dict.fromkeys(missing)) or fact
    return "" if _has_the_users_sense(fact, users_words) else "it puts their words to another sense"


def _is_covered(run: str, said: str) -> bool:
    """Each character stands in the user's words with one of the neighbours that it has here."""
    pairs = [run[at : at + 2] in said for at in range(len(run) - 1)] or [run in said]
    return all(any(pairs[max(0, at - 1) : at + 1]) for at in range(len(run)))


def _has_the_users_sense(fact: str, users_words: Sequence[str]) -> bool:
    theirs = [(_content(clause), clause) for words in users_words for clause in CLAUSE.split(words.replace("_", " "))]
    for clause in CLAUSE.split(fact):
        own = _content(clause)
        best = max(len(own & found) for found, _ in theirs)
        if best and not any(_agree(clause, text) for found, text in theirs if len(own & found) == best):
            return False
    return True


def _agree(clause: str, theirs: str) -> bool:
    """It is denied as theirs is, says of its subject what they said, and compares the same way round."""
    has_their_verbs = all(re.search(verbs, theirs, re.I) for verbs in ALIKE if re.search(verbs, clause, re.I))
    lesser = [_content(" ".join(COMPARISON.split(text)[1:])) for text in (clause, theirs)]
    same_way = lesser[0] <= lesser[1] and lesser[1] & _content(clause) <= lesser[0]
    return has_their_verbs and same_way and bool(NEGATION.search(clause)) == bool(NEGATION.search(theirs))


def _content(text: str) -> set[str]:
    return set(terms(CHINESE_FRAMING.sub(" ", _without_alike(text)))) - FRAMING


def _without_alike(text: str) -> str:
    return re.sub("|".join(ALIKE), " ", text, flags=re.IGNORECASE)
