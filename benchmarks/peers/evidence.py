"""What evidence costs: the second job, done by Teamwright with each kind of verification, and by the peers."""

import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

from cited_job import FACTS, QUESTION, Fact, documents
from cited_routing import ANSWERS, Decide, cited_script
from contenders import Contender, Round
from measures import SECONDS_A_CALL, Rows
from prompts import BYTES_A_TOKEN, tokens
from worker import cpu_seconds

from graphs.config.settings import load_settings
from knowledge.embeddings import LocalEmbedder
from knowledge.readers import read

from scripted import Endpoint, Say


@dataclass(frozen=True)
class Case:
    peer: str
    # A key of ANSWERS.
    answer: str
    # Teamwright's: default, code or none.
    verify: str = ""


CASES = {
    "Teamwright, verified by a model (the default)": Case("teamwright", "paraphrased", "default"),
    "The same, if the answer copies its sources": Case("teamwright", "copied", "default"),
    "The same, if a figure is wrong and is corrected": Case("teamwright", "mistaken", "default"),
    "Teamwright, `--verify code`": Case("teamwright", "paraphrased", "code"),
    "Teamwright, with its checks patched out": Case("teamwright", "paraphrased", "none"),
    "deepagents": Case("deepagents", "paraphrased"),
    "langgraph-supervisor": Case("langgraph_supervisor", "paraphrased"),
}


def files() -> dict[str, str]:
    """What each contender's folder holds."""
    texts = documents()
    passages = [(name, part) for name, text in texts.items() for _, part in read(text.encode(), ".md").parts]
    return {f"documents/{name}": text for name, text in texts.items()} | {"passages.json": json.dumps(passages)}


def indexing(ours: Contender) -> Rows:
    """Fills Teamwright's library, which the job needs."""
    yield ["Before the first question", "Documents", "Words", "Wall time", "CPU time"]
    LocalEmbedder(load_settings().hub).embed(["Downloads the model, if need be."])
    started, spent = time.perf_counter(), cpu_seconds()
    ours.command("kb", "add", "documents")
    times = [f"{seconds:.1f} s" for seconds in (time.perf_counter() - started, cpu_seconds() - spent)]
    texts = documents().values()
    yield ["`teamwright kb add`", f"{len(texts)}", f"{sum(len(text.split()) for text in texts):,}", *times]


def cited_answer(endpoint: Endpoint, field: dict[str, Contender], rounds: int) -> Rows:
    """The cases take turns, so that they meet the same load on the machine. Times are medians."""
    yield ["", "Model calls", "Input tokens", "Output tokens", "Wall time", "CPU time", "Sentences confirmed"]

    def turn(seconds: float) -> Iterator[tuple[Round, int]]:
        return (_run(endpoint, field[case.peer], case, seconds) for case in CASES.values())

    list(turn(0))  # unmeasured: it loads libraries and the embedder
    turns = [[*turn(SECONDS_A_CALL)] for _ in range(rounds)]
    for name, runs in zip(CASES, zip(*turns, strict=True), strict=True):
        last, written = runs[-1]
        assert all(len(one.requests) == len(last.requests) for one, _ in runs), f"{name}: the rounds differ"
        wall, cpu = (statistics.median(getattr(one, kind) for one, _ in runs) for kind in ("wall", "cpu"))
        counts = (f"{count:,}" for count in (len(last.requests), tokens(last.requests), written))
        yield [name, *counts, f"{wall:.2f} s", f"{1000 * cpu:.0f} ms", _confirmed(last.results[0]["claims"])]


def _run(endpoint: Endpoint, contender: Contender, case: Case, seconds: float) -> tuple[Round, int]:
    """Returns the run, and the tokens of the model's replies."""
    replies: list[str] = []

    def reply(decide: Decide, prompt: str) -> Say:
        say = decide(prompt)
        replies.append(say.text + (json.dumps(say.calls) if say.calls else ""))
        return replace(say, seconds=seconds)

    endpoint.script.set(**{model: partial(reply, decide) for model, decide in cited_script(case.answer).items()})
    done = contender.ask([(uuid4().hex, QUESTION, *filter(None, [case.verify]))])
    _check(case, **done.results[0])
    return done, len("".join(replies).encode()) // BYTES_A_TOKEN


def _check(case: Case, text: str, passages: dict[str, str], claims: list[dict[str, Any]]) -> None:
    """Every fact is in the answer, with the label of a passage that states it, and has the verdict that is due."""
    facts: list[Fact] = FACTS if case.answer == "mistaken" else ANSWERS[case.answer]
    for fact in facts:
        cited = re.search(rf"{re.escape(fact.paraphrase.removesuffix('.'))} \[(\d+)\]", text)
        assert cited and fact.quote in passages[cited[1]], f"{case} does not cite {fact.quote!r}: {text}"
    assert len(claims) == (len(facts) if case.verify in ("default", "code") else 0), f"{case}: {claims}"
    if case.verify == "default":
        found = [(claim["verdict"], claim["quote"]) for claim in claims]
        assert found == [("supported", fact.quote) for fact in facts], f"{case}: {claims}"
    assert all(claim["verdict"] in ("supported", "unconfirmed") for claim in claims), f"{case}: {claims}"


def _confirmed(claims: list[dict[str, Any]]) -> str:
    judges = Counter(claim["by"] for claim in claims if claim["verdict"] == "supported")
    by = "".join(f", by {judge}" for judge in judges)
    return f"{judges.total()} of {len(claims)}{by}" if claims else "Not checked"
