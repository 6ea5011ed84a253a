"""A revision: the writer names replacements, and code applies them. All else keeps its words, labels and verdicts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents.checks import Check, failed, passed, skipped
from agents.checks.request.constraints import Constraints
from agents.checks.request.length import Length, declared_length, length, with_leeway
from agents.checks.support import Claim, support
from agents.checks.support.sentences import Sentence, sentences_in
from agents.checks.text.numbers import Stated, figures_in
from agents.evidence.demands import demands_in
from agents.evidence.labels import CitationMap, labels_in, like, relabel
from agents.evidence.library_tools import with_library_tools
from agents.evidence.merging import merged
from agents.evidence.sources import SourceTracker, show, with_citations
from agents.evidence.verification import Verification
from agents.language import is_chinese
from agents.loop.agent import Validate, run_agent, run_role_checks
from agents.loop.edits import EditError, applied, edits_reply, takes_edits
from agents.loop.journal import gather_all
from agents.loop.toolset import Toolset
from agents.models.client import ModelClient
from agents.prompt import as_data, clip, joined, tokens_in
from agents.types import USER, AgentContext, AgentInput, AgentOutput, Utterance, describe
from knowledge.keywords import terms
from knowledge.manuscripts.sections import split
from knowledge.passages import Passage

NAME = "revised"
# Of the model's context. A longer text is revised in parts.
SHARE_FOR_TEXT = 0.4
# A longer message of the team's is an earlier version, or some other result.
REMARK_CHARACTERS = 1000
HEADINGS_TOKENS = 1000
FIGURES_SHOWN = 10


async def revise(
    model: ModelClient, input: AgentInput, context: AgentContext, *, may_rewrite: bool = False
) -> AgentOutput:
    """Revises `input.draft`. With `may_rewrite`, a reply that holds no edits is the whole new text."""
    draft, chinese = input.draft, is_chinese(input.request)
    assert draft
    text, reasons = draft["text"], list[str]()

    async def part_size() -> int:
        return int(len(text) * SHARE_FOR_TEXT * model.profile.context_tokens / tokens_in(text))

    # Journalled, since the replies so far belong to these parts, whichever model resumes the step.
    size = await input.journal.once("size", part_size)
    if len(text) <= size or len(parts := await asyncio.to_thread(split, text, size * 2 // 3)) == 1:
        done = await revise_part(model, input, context, may_rewrite=may_rewrite, reasons=reasons)
    else:
        headings = clip("\n".join(line for line in text.split("\n") if line.startswith("#")), HEADINGS_TOKENS)
        each = replace(input, role=replace(input.role, checks=()), may_decline=False, length=None)
        revised = await gather_all(
            revise_part(
                model,
                replace(each, draft={**draft, "text": part.original}, journal=input.journal.part(f"part-{at}")),
                context,
                place=f"This is part {at} of {len(parts)} of the text. Others revise the rest, so change only what "
                "belongs in this part." + (headings and f" The whole text's headings:\n{as_data(headings)}"),
                reasons=reasons,
            )
            for at, part in enumerate(parts, 1)
        )
        done = merged(revised, "", chinese=chinese)
        whole = await asyncio.to_thread(Constraints(input.length).check, done.text)
        whole += await run_role_checks(done.text, input)
        done = replace(done, checks=[*done.checks, *whole])
    return replace(done, checks=[*done.checks, await asyncio.to_thread(_outcome, done, input, reasons)])


async def revise_part(
    model: ModelClient,
    input: AgentInput,
    context: AgentContext,
    *,
    may_rewrite: bool = False,
    place: str = "",
    validate: Validate | None = None,
    reasons: list[str] | None = None,
) -> AgentOutput:
    """Revises a draft that fits in one call. `reasons` gains the writer's reason for changing nothing."""
    draft = input.draft
    assert draft
    before, ours = draft["text"], {cited["n"] for cited in draft["citations"]}
    # The text's own references must not seem to mean a passage, nor be taken for invented ones.
    own = sorted({*labels_in(before)} - ours)
    known = Utterance(by=USER, text="".join(f"[{n}]" for n in own), citations=[], doubted=False)
    # The draft confirms no sentence, but its figures and links are no inventions.
    said = Utterance(by="writer", text=relabel(before, lambda _: None), citations=[], doubted=False)
    remarks = [one for one in input.conversation if one["by"] == USER or _is_remark(one, before)]
    tracker = SourceTracker(replace(input, conversation=[*remarks, known, said]), model.profile)
    tracker.citation_map = citation_map = CitationMap(own)
    citation_map.adopt("", draft["citations"])

    passages = await _passages_for(before, tracker, context)
    tracker.shown.update(passages)
    material = [show(passages, citation_map), place, f"The text to revise:\n{as_data(before)}"]
    asked = describe(replace(input, conversation=remarks), citation_map, joined(material))

    # The first that the writer declares holds for its retries too.
    declared: list[Length] = []

    async def check(text: str) -> list[Check]:
        return [*(length(text, wanted) for wanted in declared), *(await validate(text) if validate else [])]

    def apply_edits(reply: str) -> str:
        given = edits_reply(reply)
        if may_rewrite and takes_edits(reply):
            return verification.restyled(reply)
        if reasons is not None and given and not given["edits"] and given.get("reason"):
            reasons.append(str(given["reason"]))
        if given and not (declared or input.length or place) and (wanted := declared_length(given.get("length"))):
            declared.append(with_leeway(wanted, input.request))
        text = applied(before, reply, verification.restyled)
        if not (text.strip() or place):
            raise EditError("Nothing would be left.")
        return text

    verification = _OfChanges(tracker, context)
    done = await run_agent(
        "writer",
        model,
        input,
        asked,
        toolset=await writers_tools(tracker, context),
        tracker=tracker,
        validate=check,
        verification=verification,
        system=input.system_prompt("reviser"),
        apply_edits=apply_edits,
    )
    done = replace(done, claims=await asyncio.to_thread(_with_kept_claims, draft, done, citation_map))
    done = with_citations(done, tracker.input, citation_map)
    checks = [check for check in done.checks if check["name"] != "support"]
    checks += [support(done.claims, chinese=is_chinese(input.request))] if done.claims else []
    done = replace(done, checks=checks)
    return _without_new_labels(done) if draft["by"] == USER else done


async def _passages_for(text: str, tracker: SourceTracker, context: AgentContext) -> list[Passage]:
    """All that a short text cites. For a long one, those closest to the request, and some on what it does not cover."""
    cited, wanted = [*tracker.citation_map.passages.values()], {*terms(tracker.wanted)}
    room = tracker.count * tracker.excerpt_characters
    if len(cited) <= tracker.count or (len(cited) <= 2 * tracker.count and sum(len(one.text) for one in cited) <= room):
        return cited

    async def search() -> list[dict[str, Any]]:
        retriever, query = await context.retriever(), tracker.input.step or tracker.input.request
        return [
            *map(vars, await retriever.passages([query], tracker.count // 2, characters=tracker.excerpt_characters))
        ]

    # Journalled: the library may change before a resume, and the replies so far cite these.
    found = [Passage(**fields) for fields in await tracker.input.journal.once("passages-to-add", search)]
    lacking = wanted.difference(terms(text))
    new = [one for one in found if lacking.intersection(terms(one.text))]
    closest = sorted(cited, key=lambda one: -len(wanted.intersection(terms(one.text))))
    return [*dict.fromkeys([*new, *closest])][: tracker.count]


async def writers_tools(tracker: SourceTracker, context: AgentContext) -> Toolset | None:
    """The search of the user's documents, with the tools of the writer's role and skills."""
    has_own = tracker.input.skills or tracker.input.role.tools
    if not ((await context.inventory()).documents or (await context.retriever()).external is not None):
        return await context.toolset("writer") if has_own else None
    toolset = await context.toolset("writer")
    return await with_library_tools(toolset if has_own else replace(toolset, tools=[]), tracker, context)


def _is_remark(said: Utterance, draft: str) -> bool:
    return len(said["text"]) <= REMARK_CHARACTERS and draft not in said["text"] and not said["citations"]


@dataclass(frozen=True)
class _OfChanges(Verification):
    """Verifies only what the revision changed. A sentence that was wrong before is not this writer's to fix."""

    async def check(self, text: str) -> tuple[list[Check], list[Claim]]:
        draft, citation_map = self.tracker.input.draft, self.tracker.citation_map
        assert draft
        changed, _ = await asyncio.to_thread(_compared, draft, text, citation_map)
        if draft["by"] == USER:  # they may change what their own text says, and its old words are no proof against it
            changed = [one for one in changed if citation_map.passages.keys() & one.labels]
        if not changed:
            return [], []
        part = "\n\n".join(
            one.text + "".join(f"[{n}]" for n in {*one.labels} - {*labels_in(one.text)}) for one in changed
        )
        return await self.check_part(text, part, {one.start for one in changed})


def _compared(draft: Utterance, text: str, citation_map: CitationMap) -> tuple[list[Sentence], dict[int, Claim]]:
    """The sentences to verify, and by their start, the claims of those that keep theirs."""
    is_label, claims = like(citation_map.passages), [*draft.get("claims", [])]
    before: dict[tuple[str, str, tuple[int, ...]], Claim | None] = {}
    by_text: dict[str, list[Claim]] = {}
    for claim in claims:
        by_text.setdefault(claim["text"], []).append(claim)
    for one in sentences_in(draft["text"], is_label, with_titles=True):
        before[one.context, one.text, (*one.labels,)] = by_text[one.text].pop(0) if by_text.get(one.text) else None
    # Under a new heading or table header, a confirmed sentence may say something else. One with no verdict needs none.
    unjudged = {key[1] for key, claim in before.items() if not claim}
    changed, kept = [], {}
    for one in sentences_in(text, is_label, with_titles=True):
        if (key := (one.context, one.text, (*one.labels,))) not in before and one.text not in unjudged:
            changed.append(one)
        elif found := before.get(key):
            kept[one.start] = found
    return changed, kept


def _with_kept_claims(draft: Utterance, done: AgentOutput, citation_map: CitationMap) -> list[Claim]:
    changed, claims = _compared(draft, done.text, citation_map)
    new = [*done.claims]
    for one in changed:
        if new and new[0]["text"] == one.text:
            claims[one.start] = new.pop(0)
    return [claims[start] for start in sorted(claims)]


def _without_new_labels(done: AgentOutput) -> AgentOutput:
    """A label would spoil the user's own text. Its claims still name their passages."""
    ours = {cited["n"] for cited in done.citations}

    def plain(text: str) -> str:
        return relabel(text, lambda n: None if n in ours else n, like(ours))

    return replace(done, text=plain(done.text), claims=[{**one, "text": plain(one["text"])} for one in done.claims])


def _outcome(done: AgentOutput, input: AgentInput, reasons: Sequence[str]) -> Check:
    """The `revised` check. It names the new figures that nothing confirms, which are easily missed in a long diff."""
    assert input.draft
    before, chinese = input.draft["text"], is_chinese(input.request)
    if done.text == before:
        return failed(NAME, " ".join(["未作任何修改。" if chinese else "Nothing was changed.", *reasons[:1]]))
    confirmed = [claim["text"] for claim in done.claims if claim["verdict"] == "supported"]
    given = [before, *input.users_words, *(said["text"] for said in input.inputs), *confirmed]
    given += demands_in(input.journal)
    known, old_lines = Stated(relabel("\n\n".join(given), lambda _: None)), {*before.split("\n")}
    added = relabel("\n".join(line for line in done.text.split("\n") if line not in old_lines), lambda _: None)
    if new := [*dict.fromkeys(figure.written for figure in figures_in(added) if figure not in known)][:FIGURES_SHOWN]:
        told = (
            "这些新数字不见于原文和要求，请核对：{}。"
            if chinese
            else "Check these new figures, which you did not give: {}."
        )
        return skipped(NAME, told.format(", ".join(new)))
    return passed(NAME, "只有替换之处有改动。" if chinese else "Only the replaced words have changed.")
