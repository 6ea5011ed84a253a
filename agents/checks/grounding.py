"""Holds a small model's answer to its passages by their words.

Such a model answers by copying, and often forgets the label. When it does not copy, it has made the answer up.
"""

import re
from collections.abc import Mapping

from agents.checks.claims import claims_in, is_translated
from agents.labels import labels_in
from knowledge.keywords import terms
from knowledge.passages import Passage

# Shares of the words that an answer adds to the question.
COPIED, BORNE_OUT = 0.8, 0.5
NO_ANSWER = "The documents hold no answer."
DECLINES = re.compile(
    r"\bno (?:answer|information|mention)|(?:not|n't) (?:\w+ )?(?:know|say|state|mention|specif|provide|contain|find)"
    r"|(?:没有|未|无法)(?:找到|提到|提及|说明|答案|相关|回答)",
    re.IGNORECASE,
)
# A bare yes or no, and a list's lead-in.
NO_FACT = re.compile(r"\W*(?:yes|no|是的?|不是?|不?可以)\W*|.*[:：]\W*", re.IGNORECASE)
LINE = re.compile(r"(?m)^(?P<words>.*[^\s.。])(?=[.。]?[ \t]*$)")


def with_labels(reply: str, question: str, passages: Mapping[int, Passage]) -> str:
    """In a reply with no label, each line that was copied from a passage gets that passage's."""
    if labels_in(reply) or "```" in reply or DECLINES.search(reply):
        return reply

    def labelled(line: re.Match[str]) -> str:
        holders = [n for n, passage in passages.items() if (_share(line[0], question, passage.text) or 0) >= COPIED]
        best = max(holders, key=lambda n: _share(f"{line[0]} {question}", "", passages[n].text) or 0, default=None)
        return f"{line[0]} [{best}]" if best else line[0]

    return LINE.sub(labelled, reply)


def made_up(reply: str, question: str, passages: Mapping[int, Passage]) -> str:
    """The fault, or "". An answer in another language than its passages cannot be looked for."""
    if DECLINES.search(reply):
        return ""
    cites = bool(labels_in(reply))
    for claim in claims_in(reply):
        texts = [passage.text for n, passage in passages.items() if n in claim.labels or not cites]
        if not texts or NO_FACT.fullmatch(claim.text) or all(is_translated(claim.text, text) for text in texts):
            continue
        share = _share(claim.text, question, "\n".join(texts))
        if share is not None and share < BORNE_OUT:
            where = "The passage that it cites does" if cites else "The passages do"
            return f'{where} not say "{claim.text}". If no passage answers, reply "{NO_ANSWER}"'
    return ""


def is_a_guess(reply: str, question: str, passages: Mapping[int, Passage]) -> bool:
    """One sentence, with words that no passage holds. If it fails its check, nothing in the reply is worth keeping."""
    claims, everything = list(claims_in(reply)), "\n".join(passage.text for passage in passages.values())
    return bool(passages) and len(claims) == 1 and _share(claims[0].text, question, everything) not in (None, 1)


def _share(answer: str, question: str, source: str) -> float | None:
    added = {*terms(answer)} - {*terms(question)}
    return len(added.intersection(terms(source))) / len(added) if added else None
