"""What the endpoint answers in the second job. A reply uses only what its prompt holds, so a poor search fails."""

import json
import re
from collections.abc import Callable
from functools import partial
from itertools import chain

from cited_job import FACTS, MISTAKE, QUERIES, Fact

from scripted import Say, planned, use

Decide = Callable[[str], Say]

TASK = "Find the notice for termination and the limit of liability in both agreements."
# The sentences of each kind of answer, each with its source.
ANSWERS = {
    "paraphrased": FACTS,
    "copied": [Fact(fact.quote, fact.quote) for fact in FACTS],
    "mistaken": [MISTAKE, *FACTS[1:]],
}


def cited_script(answer: str) -> dict[str, Decide]:
    """By the name of the model that is asked for."""
    search_and_answer = partial(_search_and_answer, ANSWERS[answer])
    return {
        "supervisor": lambda _: Say(planned({"id": "a", "agent": "research", "task": TASK, "queries": QUERIES})),
        "research": search_and_answer,
        "verifier": _verify,
        "delegating": search_and_answer,
        "handing-off": search_and_answer,
    }


def _search_and_answer(facts: list[Fact], prompt: str) -> Say:
    if "These sentences are wrong" in prompt:
        old, new = (fact.paraphrase.removesuffix(".") for fact in (MISTAKE, FACTS[0]))
        return Say(json.dumps({"edits": [{"old": old, "new": new}]}))
    if not re.search(r"^\[1\] ", prompt, re.MULTILINE):
        return use("search", queries=QUERIES)
    labels = {fact: _label_of(fact.quote, prompt) for fact in facts}
    return Say(" ".join(f"{fact.paraphrase.removesuffix('.')} {label}." for fact, label in labels.items() if label))


def _label_of(quote: str, prompt: str) -> str:
    before, found, _ = prompt.partition(quote)
    return re.findall(r"^\[\d+\]", before, re.MULTILINE)[-1] if found else ""


def _verify(prompt: str) -> Say:
    sources, _, sentences = prompt.rpartition("\nSentences:\n")
    claims = []
    for asked in map(json.loads, sentences.splitlines()):
        fact = next(one for one in chain(*ANSWERS.values()) if one.paraphrase.removesuffix(".") in asked["sentence"])
        verdict = "unsupported" if fact.quote not in sources else "contradicted" if fact is MISTAKE else "supported"
        reason = "" if verdict == "supported" else "The agreement gives another period of notice."
        claims.append({"n": asked["n"], "quote": [fact.quote], "formula": "", "reason": reason, "verdict": verdict})
    return Say(json.dumps({"claims": claims}))
