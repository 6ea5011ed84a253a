"""Checks a draft: finds each sentence's passages, has it verified against them, and saves the findings."""

import json
import logging
import re
import time
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from agents.checks.citations import Evidence
from agents.checks.support import Claim, is_wrong
from agents.checks.support.by_code import verify_by_code
from agents.checks.text.claims import letters_of, links_in, without_links
from agents.errors import RunError, UsageError
from agents.evidence.labels import Citation, CitationMap, labels_in, relabel, restyled
from agents.models.budget import Budget, Usage
from graphs.config.settings import load_settings
from graphs.factcheck.draft import TEXT, Draft, findings, is_marked_copy, marked_copy, open_draft, read_bytes
from graphs.factcheck.verifying import Case, cases_in, verifier_for, verify_cases
from graphs.run.marks import spans_of, summary_line
from graphs.run.options import Options, output_record
from graphs.run.report import FAILED, PARTIAL, USAGE_FIELDS
from graphs.run.runner import one_line
from graphs.storage.libraries import existing, known_encoding, project_library
from graphs.storage.threads import Scope
from knowledge.errors import UnreadableError
from knowledge.manuscripts.writing import write_whole
from knowledge.passages import Passage
from knowledge.readers.running_text import closed_up
from knowledge.text import decode_as

log = logging.getLogger("teamwright")

# Code confirms by shared words, and more passages hold the words of too many wrong sentences.
CONFIRMING_PASSAGES = 2
SCATTERED = ("Its words are found only across several passages.", "它的用词分散在多个段落中，无法确认。")
BEST_FIRST = ("supported", "unconfirmed", "unsupported", "contradicted")
LABELS = re.compile(r"\[\d+\](?:(?:[,、 ]|and|or|和|或)*\[\d+\])*")


@dataclass
class Result:
    claims: list[Claim] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    chinese: bool = False
    output: str | None = None
    error: str | None = None
    seconds: float = 0.0

    @property
    def exit_code(self) -> int:
        return FAILED if self.error else PARTIAL if any(map(is_wrong, self.claims)) else 0

    def to_text(self) -> str:
        above = summary_line(self.claims, chinese=self.chinese)
        return "\n".join([above, "", *findings(self.claims, self.citations, chinese=self.chinese)]).rstrip()

    def to_json(self) -> str:
        usage = {name: vars(self.usage)[name] for name in USAGE_FIELDS[: None if self.usage.is_priced else 3]}
        fields = {name: vars(self)[name] for name in ("claims", "citations", "output", "error")}
        return json.dumps(fields | {"usage": usage}, ensure_ascii=False)


def check_cases(file: Path, options: Options, deliver: Callable[[list[Claim]], None]) -> None:
    try:
        cases = cases_in(decode_as(read_bytes(file), known_encoding(options.encoding))[0])
    except UnreadableError as error:
        raise UsageError(f"Cannot read --cases {file}: {error}.") from None
    verify_cases(cases, verifier_for(options.settings or load_settings(), options, Usage()), deliver)


def check_file(file: Path, options: Options) -> Result:
    """Whatever can be refused is refused before a document is read. A failure to save still returns the claims."""
    from graphs.config.media import ConfiguredMedia
    from graphs.factcheck.search import passages_for

    started = time.monotonic()
    docs, draft = existing(options.docs), open_draft(file, options.encoding)
    settings, result = options.settings or load_settings(), Result(chinese=draft.chinese)
    project = project_library(settings, Scope(options.user, options.project))
    target = _target(draft, options, [*docs, *map(Path, project.sources() if options.output else ())])
    model = verifier_for(settings, options, result.usage)
    budget = model.budget if model else Budget(result.usage, options.max_calls, options.max_tokens)
    found = passages_for(draft, project, docs, known_encoding(options.encoding), ConfiguredMedia(settings, budget))
    claims = list[Claim]()
    verify_cases([case_of(draft, found)], model, claims.extend)
    result.claims, result.citations = in_place(draft, found, claims)
    if target:
        _save(draft, result, target, options.encoding)
    result.seconds = time.monotonic() - started
    return result


def case_of(draft: Draft, found: Sequence[Sequence[Passage]]) -> Case:
    """What is to be verified, given the passages that were found for each sentence."""
    labels, passages = _numbered(found)
    return Case(_labelled(draft, labels)[0], Evidence(passages), is_cited=False)


def in_place(
    draft: Draft, found: Sequence[Sequence[Passage]], judged: Sequence[Claim]
) -> tuple[list[Claim], list[Citation]]:
    """Turns the claims of that case into those of the draft's own sentences."""
    labels, passages = _numbered(found)
    best = [own[:CONFIRMING_PASSAGES] for own in labels]
    claims = _by_position(draft, labels, judged)
    narrow = _by_position(draft, best, verify_by_code(_labelled(draft, best)[0], Evidence(passages), ""))
    for at, claim in claims.items():
        if (
            claim["by"] == "code"
            and claim["verdict"] == "supported"
            and narrow.get(at, claim)["verdict"] != "supported"
        ):
            claims[at] = {**claim, "verdict": "unconfirmed", "reason": SCATTERED[draft.chinese]}
    return _in_the_draft(draft, claims, passages)


def _numbered(found: Sequence[Sequence[Passage]]) -> tuple[list[list[int]], dict[int, Passage]]:
    shown = CitationMap()
    return [[*map(shown.label, passages)] for passages in found], shown.passages


def _target(draft: Draft, options: Options, sources: Sequence[Path]) -> Path | None:
    if options.output and is_marked_copy(options.output.expanduser()):
        sources = []  # it is none of them, even in their folder
    name = output_record(options.output, draft.path, sources, overwrite=options.overwrite).get("output")
    if name and (suffix := Path(name).suffix.lower()) not in (*TEXT, ".docx"):
        raise UsageError(f"--output writes Markdown, text or DOCX, not {suffix}. Use .md or .docx.")
    return Path(name) if name else None


def _by_position(draft: Draft, labels: Sequence[Sequence[int]], claims: Sequence[Claim]) -> dict[int, Claim]:
    """Returns the claims by their sentences' positions in the draft."""
    text, starts = _labelled(draft, labels)
    # Should a sentence have split in two, its worse half counts.
    placed = sorted(
        zip(claims, spans_of(text, claims), strict=True), key=lambda one: BEST_FIRST.index(one[0]["verdict"])
    )
    return {max(0, bisect_right(starts, start) - 1): claim for claim, (start, _) in placed}


def _labelled(draft: Draft, labels: Sequence[Sequence[int]]) -> tuple[str, list[int]]:
    """The draft as if each sentence cited its passages, and where each sentence begins in that."""
    text, starts, done = "", [], 0
    for sentence, own in zip(draft.sentences, labels, strict=True):
        text += _without_references(draft.prose[done : sentence.start])
        starts.append(len(text))
        words, done = _without_references(sentence.text), sentence.end
        inside = words.removesuffix("|")
        text += f"{inside.rstrip()} {''.join(f'[{n}]' for n in own)} {words[len(inside) :]}"
    return text, starts


def _without_references(text: str) -> str:
    """A draft's own [1] marks and links lead to its author's sources, which need not be among ours."""
    return closed_up(relabel(restyled(without_links(text, links_in(text))), lambda n: None))


def _in_the_draft(
    draft: Draft, claims: Mapping[int, Claim], passages: Mapping[int, Passage]
) -> tuple[list[Claim], list[Citation]]:
    """Gives each claim the draft's own words, and only the labels of the passages that it quotes."""
    cited = CitationMap()

    def names(labels: re.Match[str]) -> str:
        sources = [passages[n].source for n in labels_in(labels[0]) if n in passages]
        files = dict.fromkeys(PurePath(source).name for source in sources)
        named = f"检索到的段落（{'、'.join(files)}）" if draft.chinese else f"the passages found ({', '.join(files)})"
        return named if files else labels[0]

    def restored(at: int, claim: Claim) -> Claim:
        sentence, searched = draft.sentences[at], [passages[n] for n in claim["labels"] if n in passages]
        quotes = filter(None, map(letters_of, re.split(r"…|\.{3}", claim["quote"])))
        holders = [next((one for one in searched if quote in letters_of(one.text)), None) for quote in quotes]
        quoted = [*filter(None, holders)] or searched[: bool(holders)]
        labels, reason = [*dict.fromkeys(map(cited.label, quoted))], LABELS.sub(names, claim["reason"])
        reason = reason.replace("） ", "）")  # the space was a label's
        return {**claim, "text": draft.text[sentence.start : sentence.end], "labels": labels, "reason": reason}

    return [restored(*pair) for pair in sorted(claims.items())], cited.citations(cited.passages)


def _save(draft: Draft, result: Result, target: Path, encoding: str) -> None:
    try:
        if target == draft.path and target.read_bytes() != draft.data:
            raise RunError("It has changed since it was read. Check it again.")
        data, notices = marked_copy(draft, result.claims, result.citations, target, known_encoding(encoding))
        write_whole(target, data)
    except (OSError, RunError, UnreadableError) as error:
        result.error = f"{target} was not written. {one_line(error)}"
        return
    result.output = str(target)
    for notice in [*notices, f"Saved {target}"]:
        log.warning("%s", notice)
