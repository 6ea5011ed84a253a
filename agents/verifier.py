"""The verifier: a model gives each sentence a verdict and a quotation, and code confirms what it declares."""

import asyncio
import json
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents.checks.citations import Evidence, reference_faults
from agents.checks.support import Claim, is_wrong
from agents.checks.support.by_code import is_copied, verify_by_code
from agents.checks.support.declared import confirm, quotation, states_no_fact
from agents.checks.support.sentences import Sentence, sentences_in
from agents.errors import RunError
from agents.language import is_chinese
from agents.loop.journal import Journal, gather_all
from agents.models.client import ModelClient
from agents.models.context import Prompt, UserPrompt
from agents.models.replies import json_objects, object_schema
from agents.prompt import clip, render, tokens_in
from knowledge.fingerprints import fingerprint
from knowledge.keywords import terms

log = logging.getLogger("teamwright")

# More would not fit in many models' replies.
SENTENCES_A_CALL = 40
# Of the passages for a sentence that cites none. Beyond this, it gets those that share most words with it.
UNCITED_TOKENS = 16_000
GIVEN_TOKENS = 1500
QUESTION_TOKENS = 600
VERDICTS = ["supported", "unsupported", "contradicted", "partial", "none"]
STRING = {"type": "string"}
ENTRY = object_schema(
    n={"type": "integer"},
    quote={"type": "array", "items": STRING},
    formula=STRING,
    reason=STRING,
    verdict={"enum": VERDICTS},
)
SCHEMA = object_schema(claims={"type": "array", "items": ENTRY})

# By a sentence's heading and text. None is for a sentence that states no fact.
Judged = dict[str, Claim | None]


async def verify(
    text: str,
    evidence: Evidence,
    question: str,
    model: ModelClient | None,
    journal: Journal | None = None,
    *,
    judged: Judged | None = None,
    only_wrong: bool = False,
    is_cited: bool = True,
    role_prompt: str = "",
    only: Collection[int] | None = None,
) -> list[Claim]:
    """Returns a claim for each sentence that states a fact. What the model does not judge stays as code found it.

    `judged` has the model's verdicts on an earlier version of the text, which are not paid for again, and gains the
    new ones. `only_wrong` asks it only about what code found wrong, such as a figure that needs a formula. Without
    `is_cited`, a search gave the labels, so a sentence that has them may still state no fact. `only` has
    the starts of the sentences to verify, if not all are.
    """
    # A draft has had no search for its titles.
    with_titles = model is not None and is_cited
    by_code = await asyncio.to_thread(verify_by_code, text, evidence, question, with_titles=with_titles)
    if model is None and only is None:
        return by_code
    known = {} if judged is None else judged
    sentences = await asyncio.to_thread(sentences_in, text, evidence.is_label, with_titles=with_titles)
    pairs = [pair for pair in zip(sentences, by_code, strict=True) if only is None or pair[0].start in only]
    if model is None:
        return [claim for _, claim in pairs]
    system = _system_prompt(question, role_prompt)

    def plan_calls() -> list[list[_Item]]:
        room = model.profile.context_tokens // 2 - tokens_in(system) - tokens_in(clip(question, QUESTION_TOKENS))
        sources = _Sources(evidence, question, room)
        items, copied = dict[str, _Item](), ""
        for sentence, claim in pairs:
            if claim["verdict"] == "supported" and is_copied(sentence, evidence):
                copied = sentence.plain
                continue
            if _key(sentence) not in known and (is_wrong(claim) or not only_wrong):
                after = copied if only is None else sentence.previous
                items[_key(sentence)] = replace(sources.item(sentence, claim), after=after)
            copied = ""
        return [*_batches([item for item in items.values() if item.sources], room)]

    async def judge(batch: list[_Item]) -> None:
        entries = await ask_verifier(
            model, Prompt(system, _request(batch, question), schema=SCHEMA), journal or Journal()
        )
        for n, item in enumerate(batch, 1):
            if n in entries and entries[n]["verdict"] == "none" and not (is_cited or is_wrong(item.by_code)):
                known[_key(item.sentence)] = None
            elif n in entries:
                known[_key(item.sentence)] = await asyncio.to_thread(_claim, entries[n], item, evidence, question)

    await gather_all(map(judge, await asyncio.to_thread(plan_calls)))
    # A title has a claim only if the model finds it wrong.
    found = ((one, known.get(_key(one), None if one.is_title else claim)) for one, claim in pairs)
    return [claim for one, claim in found if claim and (not one.is_title or is_wrong(claim))]


@dataclass(frozen=True)
class _Item:
    sentence: Sentence
    by_code: Claim
    # The request's lines for what it is judged against.
    sources: list[str]
    # No passage that it may rest on was left out.
    is_complete: bool
    # The sentence before, if that was copied and so is not sent. It may say what "it" is.
    after: str = ""


class _Sources:
    """Chooses what the verifier sees for a sentence. An earlier step's output is never among it."""

    def __init__(self, evidence: Evidence, question: str, room: int) -> None:
        self.room, self.asked = room, {*terms(question)}
        self.passages = {
            n: json_line(passage=n, source=one.short_name, page=one.page, place=one.place, text=one.text)
            for n, one in evidence.passages.items()
        }
        given = [words for words in evidence.given if words.strip() and words != question]
        self.given = [json_line(given=clip(words, GIVEN_TOKENS)) for words in dict.fromkeys(given)]
        # A text must meet these, in whatever words or language.
        self.demands = {json_line(given=clip(words, GIVEN_TOKENS)) for words in evidence.demands}
        self.terms = {line: {*terms(line.replace("\\n", " "))} for line in [*self.passages.values(), *self.given]}

    def item(self, sentence: Sentence, by_code: Claim) -> _Item:
        labels, said = sentence.labels, {*terms(sentence.plain)}
        passages = [self.passages[n] for n in labels or self.passages if n in self.passages]
        if labels and not passages:
            return _Item(sentence, by_code, [], is_complete=False)
        # The user's words and tool results matter where they hold a figure, or most words, that the passages lack.
        lacking = said.difference(self.asked, *(self.terms[line] for line in passages if labels))
        given = [
            line
            for line in self.given
            if line in self.demands
            or 2 * len(shared := lacking & self.terms[line]) > len(lacking)
            or any(map(str.isdigit, "".join(shared)))
        ]
        chosen, left = set(), self.room if labels else min(self.room, UNCITED_TOKENS)
        for line in sorted([*passages, *given], key=lambda line: -len(said & self.terms[line])):
            if tokens_in(line) <= left:
                chosen.add(line)
                left -= tokens_in(line)
        lines = [line for line in [*passages, *given] if line in chosen]
        return _Item(sentence, by_code, lines, is_complete=chosen >= {*passages})


def _key(sentence: Sentence) -> str:
    return f"{sentence.context}\n{sentence.text}"


def _system_prompt(question: str, role_prompt: str) -> str:
    language = "Chinese" if is_chinese(question) else "the question's language" if question else "the text's language"
    first, rest = render("verifier", language=language).split("\n\n", 1)
    return f"{role_prompt or first}\n\n{rest}"


def _batches(items: Sequence[_Item], room: int) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    lines: set[str] = set()
    for item in items:
        own = {*item.sources, _key(item.sentence)}
        if batch and (len(batch) == SENTENCES_A_CALL or sum(map(tokens_in, lines | own)) > room):
            yield batch
            batch, lines = [], set()
        batch.append(item)
        lines |= own
    if batch:
        yield batch


def _request(batch: Sequence[_Item], question: str) -> UserPrompt:
    asked = [json_line(question=clip(question, QUESTION_TOKENS))] if question else []
    sources = dict.fromkeys(line for item in batch for line in item.sources)
    sentences = [
        json_line(
            n=n,
            under=item.sentence.context,
            after=item.after,
            sentence=item.sentence.plain,
            cites=[*item.sentence.labels],
        )
        for n, item in enumerate(batch, 1)
    ]
    return UserPrompt("\n".join([*asked, "Sources:", *sources, "Sentences:", *sentences]))


def json_line(**fields: object) -> str:
    """One line of JSON, so that no text can pass itself off as another passage or a numbered sentence."""
    line = json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", r"\\n", line)


async def ask_verifier(model: ModelClient, prompt: Prompt, journal: Journal) -> dict[int, dict[str, Any]]:
    """Returns the reply's entries by sentence number. A failed call, or an unusable reply, has none."""

    async def call() -> str:
        return (await model.ask(prompt, stream=False)).text

    try:
        reply = await journal.once(f"verifier-{fingerprint(prompt.user_prompt.text)}", call)
    except RunError as error:
        log.debug("The verifier gave no verdicts: %s", error)
        return {}
    # A reply that was cut off still has its first entries.
    objects = [*json_objects(reply, latex=False)]
    listed = next((one["claims"] for one in reversed(objects) if isinstance(one.get("claims"), list)), objects)
    entries = [{**one, "verdict": str(one.get("verdict")).strip().lower()} for one in listed if isinstance(one, dict)]
    return {
        int(number): entry
        for entry in entries
        if re.fullmatch(r"[0-9]{1,4}", number := str(entry.get("n"))) and entry["verdict"] in VERDICTS
    }


def _claim(entry: Mapping[str, Any], item: _Item, evidence: Evidence, question: str) -> Claim | None:
    """What code found wrong stays wrong, unless code can confirm the model's case for it, or it states no fact."""
    if entry["verdict"] == "none":
        if states_no_fact(entry, item.sentence, evidence):
            return None
        # Its figure may be the agent's own work or knowledge. An invented label or link is wrong in any sentence.
        is_excused = is_wrong(item.by_code) and not any(reference_faults(item.sentence.text, evidence))
        return {**item.by_code, "verdict": "unconfirmed", "by": "model"} if is_excused else item.by_code
    # A minor detail that the sources lack is shown to the user, and is not worth a retry.
    if entry["verdict"] == "partial" or (entry["verdict"] == "unsupported" and not item.is_complete):
        if is_wrong(item.by_code):
            return item.by_code
        quote = quotation(entry, item.sentence, evidence, question) or item.by_code["quote"]
        reason = str(entry.get("reason") or "")
        return {**item.by_code, "verdict": "unconfirmed", "by": "model", "quote": quote, "reason": reason}
    claim = confirm(entry, item.sentence, evidence, question)
    return item.by_code if claim["verdict"] == "unconfirmed" and is_wrong(item.by_code) else claim
