"""Long-term memory: facts about a user, in the LangGraph Store. Its methods block, so call them in a thread."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from langchain_core.tools import BaseTool, ToolException, tool
from langgraph.store.base import BaseStore, Item, PutOp

from agents.checks.text.numbers import Stated, figures_in
from agents.errors import UsageError
from agents.language import HAN
from knowledge.embeddings import Embedder, Vectors, unit
from knowledge.fingerprints import fingerprint
from knowledge.keywords import terms
from knowledge.powers import normal_form
from knowledge.retriever import QUERY_CHARACTERS
from tools.policy import read_only

SHOWN = 20
MAX_CHARACTERS = 500
ALL = 1_000_000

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
# A text with this share of a job's words is that job.
SAME_JOB = 0.7


class OneOffError(UsageError):
    """The proposed fact is an order for this turn alone."""


@dataclass(frozen=True)
class Memory:
    store: BaseStore
    namespace: tuple[str, ...]
    embedder: Callable[[], Embedder]

    def facts(self) -> dict[str, str]:
        """Returns the facts by id, oldest first."""
        return {item.key: item.value["text"] for item in self._items()}

    def add(self, text: str) -> str:
        """Saves a fact and returns its id, which is a hash of the text, so that a repeated fact is kept once."""
        text = " ".join(text.encode(errors="replace").decode().replace("\0", "").split())
        if not 0 < len(text) <= MAX_CHARACTERS:
            raise UsageError(f"A fact must have 1 to {MAX_CHARACTERS} characters. Put longer material in the library.")
        key = fingerprint(text.casefold().rstrip(".。"))[:8]
        self.store.put(self.namespace, key, {"text": text, "saved": datetime.now(UTC).isoformat()}, index=False)
        return key

    def forget(self, key: str) -> str:
        """Deletes a fact and returns its text."""
        item = self.store.get(self.namespace, key.strip("[] "))
        if not item:
            raise UsageError(f"No fact has the id {key}. See `teamwright memory list`.")
        self.store.delete(self.namespace, item.key)
        return str(item.value["text"])

    def propose(self, fact: str, users_words: Sequence[str], lasts: str = "", jobs: Sequence[str] = ()) -> str:
        """Saves a fact that a model proposes and returns a notice. Raises if the user's words do not support it.

        A fact that only repeats one of the turn's `jobs` needs `lasts`: the user's words that make it a standing order.
        """
        if missing := unfounded(fact[: 2 * MAX_CHARACTERS], users_words):
            raise UsageError(f"Not remembered, since the user did not say this: {missing}. Keep to their own words.")
        if is_one_off(fact, lasts, jobs, users_words):
            raise OneOffError("Not remembered: it is this job's order, and no words of the user's show that it lasts.")
        return f"Remembered ({self.add(fact)}): {' '.join(fact.split())}"

    def recall(self, request: str) -> list[str]:
        """Returns the facts as lines with ids. Of many, it returns those nearest in meaning to the request."""
        items = self._items()
        if len(items) > SHOWN:
            embedder = self.embedder()
            closeness = self._vectors(items, embedder) @ _vectors_of([request[:QUERY_CHARACTERS]], embedder)[0]
            items = [items[at] for at in sorted(np.argsort(-closeness)[:SHOWN])]
        return [f"{item.key}: {item.value['text']}" for item in items]

    def _items(self) -> Sequence[Item]:
        return sorted(self.store.search(self.namespace, limit=ALL), key=lambda item: item.value["saved"])

    def _vectors(self, items: Sequence[Item], embedder: Embedder) -> Vectors:
        """Embeds the facts on first use, and stores the vectors."""
        values = {item.key: item.value for item in items}
        if stale := [key for key, value in values.items() if value.get("embedder") != embedder.name]:
            for key, vector in zip(stale, _vectors_of([values[key]["text"] for key in stale], embedder), strict=True):
                values[key] |= {"embedder": embedder.name, "vector": base64.b64encode(vector.astype("<f2")).decode()}
            still_there = self.facts()  # embedding takes a while, and a fact that was forgotten must stay so
            self.store.batch(
                [PutOp(self.namespace, key, values[key], index=False) for key in stale if key in still_there]
            )
        return np.array(
            [np.frombuffer(base64.b64decode(value["vector"]), "<f2") for value in values.values()], np.float32
        )


def _vectors_of(texts: Sequence[str], embedder: Embedder) -> Vectors:
    return unit(np.stack([pieces.mean(axis=0) for pieces in embedder.embed(texts)]))


def memory_tools(
    memory: Memory, users_words: Callable[[], Sequence[str]], jobs: Callable[[], Sequence[str]], *, can_forget: bool
) -> list[BaseTool]:
    def told(change: Callable[[], str]) -> tuple[str, dict[str, Any]]:
        try:
            notice = change()
        except UsageError as error:
            raise ToolException(str(error)) from None
        return notice, {"structured_content": {"notice": notice}}

    @tool(response_format="content_and_artifact")
    def remember(fact: str, lasts: str = "") -> tuple[str, dict[str, Any]]:
        """Saves a fact that the user stated or approved, in their own words, for later conversations. Never an order
        for now. lasts: the few words of theirs that show that it outlasts this job."""
        return told(lambda: memory.propose(fact, users_words(), lasts, jobs()))

    @tool(response_format="content_and_artifact")
    def forget(id: str) -> tuple[str, dict[str, Any]]:
        """Drops a remembered fact that is out of date."""
        return told(lambda: f"Forgot: {memory.forget(id)}")

    remember.handle_tool_error = forget.handle_tool_error = True
    # They touch nothing but the memory, the user is told, and a second call changes nothing.
    return [*map(read_only, [remember, forget] if can_forget else [remember])]


def is_one_off(fact: str, lasts: str, jobs: Sequence[str], users_words: Sequence[str]) -> bool:
    """Whether `fact` repeats a job, and `lasts` is no quotation of the user that adds something to the job."""
    said = normal_form("\n".join(users_words)).casefold()
    ordered = [words for job in jobs if (words := _content(job))]

    def is_a_job(text: str) -> bool:
        return any(len(words & _content(text)) >= SAME_JOB * len(words) for words in ordered)

    quotation = normal_form(lasts).casefold().strip(' .。"“”')
    return is_a_job(fact) and not (quotation and quotation in said and not is_a_job(lasts))


def unfounded(fact: str, users_words: Sequence[str]) -> str:
    """Returns the parts of `fact` that the user did not say, or ""."""
    fact, said = (normal_form(text) for text in (fact, "\n".join(users_words)))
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
    return "" if _has_the_users_sense(fact, users_words) else "it changes the meaning of their words"


def _is_covered(run: str, said: str) -> bool:
    """Whether each character appears in the user's words beside one of the neighbours that it has here."""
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
    """Whether a clause has the same negation, verbs and direction of comparison as the user's."""
    has_their_verbs = all(re.search(verbs, theirs, re.I) for verbs in ALIKE if re.search(verbs, clause, re.I))
    lesser = [_content(" ".join(COMPARISON.split(text)[1:])) for text in (clause, theirs)]
    same_way = lesser[0] <= lesser[1] and lesser[1] & _content(clause) <= lesser[0]
    return has_their_verbs and same_way and bool(NEGATION.search(clause)) == bool(NEGATION.search(theirs))


def _content(text: str) -> set[str]:
    return set(terms(CHINESE_FRAMING.sub(" ", _without_alike(text)))) - FRAMING


def _without_alike(text: str) -> str:
    return re.sub("|".join(ALIKE), " ", text, flags=re.IGNORECASE)
