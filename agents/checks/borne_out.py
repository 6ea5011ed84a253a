"""Do the user's own words bear a fact out? Strict, so that a document cannot plant one among them."""

import re
import unicodedata
from collections.abc import Sequence

from agents.checks.numbers import Stated, figures_in
from agents.language import HAN
from knowledge.keywords import terms

# Words with which a model frames a fact, and which add nothing to it.
FRAMING_WORDS = """user my me i he she his her they their them has have had is am are was does do like love prefer
preference favourite favorite want use live work name called usually should not no never s t don doesn dislike"""
FRAMING = set(terms(FRAMING_WORDS))
CHINESE_FRAMING = re.compile(
    "用户|使用者|喜欢|喜爱|偏好|偏爱|希望|习惯|通常|名字|姓名|名叫|已经|预订|居住|要求|使用|[我他她的是在有和与了已为叫住要对于不没别]"
)
NEGATION = re.compile(
    r"\b(?:not|no|never|dislikes?|hates?|avoids?)\b|n['’]t\b|不(?!错|过|管|少)|没|别(?!的|人)|讨厌", re.IGNORECASE
)
CLAUSE = re.compile(r"[。！？；，\n]|[.!?;,](?:\s|$)|\bbut\b|但是?")
# An address, an account or a code.
LITERAL = re.compile(r"[\w.+-]+@[\w.-]+\w|https?://[!-~]+\w", re.ASCII)


def unfounded(fact: str, users_words: Sequence[str]) -> str:
    """What in `fact` the user did not say, or "" if they said it all."""
    fact, said = (unicodedata.normalize("NFKC", text) for text in (fact, "\n".join(users_words)))
    known, stated = set(terms(said.replace("_", " "))), Stated(said)
    words = [word for word in re.findall(r"[^\W\d_]+", HAN.sub(" ", fact)) if set(terms(word)) - FRAMING]
    runs = re.findall(f"{HAN.pattern}+", CHINESE_FRAMING.sub(" ", fact))
    figures = list(figures_in(fact))
    missing = [literal for literal in LITERAL.findall(fact) if literal.lower() not in said.lower()]
    missing += [word for word in words if set(terms(word)) - known]
    missing += [run for run in runs if not _is_covered(run, said)]
    missing += [figure.written for figure in figures if figure not in stated]
    if missing or not (words or runs or figures):
        return ", ".join(dict.fromkeys(missing)) or fact
    return "" if _has_the_users_sense(fact, users_words) else "the opposite of their words"


def _is_covered(run: str, said: str) -> bool:
    """Each character stands in the user's words with one of the neighbours that it has here."""
    pairs = [run[at : at + 2] in said for at in range(len(run) - 1)] or [run in said]
    return all(any(pairs[max(0, at - 1) : at + 1]) for at in range(len(run)))


def _has_the_users_sense(fact: str, users_words: Sequence[str]) -> bool:
    """Each clause is denied, or not, as the user's nearest clause is."""
    theirs = [(set(terms(clause)), clause) for words in users_words for clause in CLAUSE.split(words)]
    for clause in CLAUSE.split(fact):
        own = set(terms(CHINESE_FRAMING.sub(" ", clause))) - FRAMING
        best = max(len(own & found) for found, _ in theirs)
        nearest = [text for found, text in theirs if len(own & found) == best]
        if best and not any(bool(NEGATION.search(text)) == bool(NEGATION.search(clause)) for text in nearest):
            return False
    return True
