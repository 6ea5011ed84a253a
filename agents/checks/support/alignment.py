"""Aligns a sentence with its passages, to find what shared words hide: a negation, a swapped word, another row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from agents.checks.support.figures import figure_doubts, mentions_of, scale_of
from agents.checks.support.sentences import NAMED_VALUE, YES_OR_NO, Sentence
from agents.checks.support.spans import (
    CLAUSE_BREAK,
    NEGATIONS,
    Reading,
    Span,
    is_character,
)
from agents.checks.text.numbers import CHINESE_UNIT, DIGITS, Figure
from agents.language import is_chinese
from knowledge.keywords import STOP_WORDS

# How many words or characters after it a negation governs.
NEGATION_REACH = 4
PRONOUN = re.compile(r"\b(?:its?|they|their|them|he|his|she|her|this|these|those|such)\b|[其该此这他她它]|上述", re.I)
FIGURE = re.compile(rf"{DIGITS.pattern}(?:{CHINESE_UNIT})?", re.IGNORECASE)
QUOTE_CHARACTERS = 400
# A figure that is found in its place says more than a word.
FIGURE_WEIGHT = 3
# Two clauses that share this much are one clause reworded, and a gap of this many tokens in them is one word.
CLOSE, WORD_TOKENS = 0.6, 2
# The share of new terms up to which a sentence is copied more than reworded.
FEW_NEW = 0.15


def coverage(sentence: Sentence, passages: Sequence[Reading]) -> float:
    """Returns the share of the sentence's terms that the passages hold. A figure counts however it is rounded."""
    span = Span(sentence.plain)
    own = Span(FIGURE.sub(" 0 ", span.normal)).terms - {"0"}
    held = {term for term in own if any(term in passage.whole.terms for passage in passages)}
    figures = sum(FIGURE_WEIGHT if mentions_of(one, scale_of(sentence), passages) else 1 for one in span.figures)
    return (len(held) + figures) / (len(own) + figures) if held else 0


def best_quote(sentence: Sentence, passages: Sequence[Reading]) -> str:
    """Returns the sentence or row that shares most with it, or "" if none shares anything."""
    span = Span(sentence.plain)
    holders = Counter(
        one.spans[0] for figure in span.figures for one in mentions_of(figure, scale_of(sentence), passages)
    )
    scores = {
        one: len(span.terms & one.terms) + 4 * min(holders[one], 2)
        for one in _sentences(passages)
        if len(one.terms) > 1
    }
    best = max(scores, key=scores.__getitem__, default=None)
    if not best or not scores[best]:
        return ""
    starts = range(0, max(1, len(best.text) - QUOTE_CHARACTERS // 2), QUOTE_CHARACTERS // 2)
    windows = [best.text[at : at + QUOTE_CHARACTERS] for at in starts]
    return max(windows, key=lambda window: len(span.terms & Span(window).terms)).strip()


def mismatch(sentence: Sentence, passages: Sequence[Reading]) -> str:
    """Names the first way in which the sentence may differ from its passages, or returns ""."""
    span = Span(sentence.plain)
    theirs = [clause for one in _sentences(passages) for clause in one.clauses if clause.terms & span.terms]
    if any(_differs_by_negation(clause, theirs) for clause in span.clauses):
        return "negation"
    if _drops_a_denial(span, _closest(span, passages)) or _differs_in_context(sentence, span, theirs, passages):
        return "negation"
    if _mixes_rows(span, passages):
        return "cells"
    if _has_other_antecedent(sentence, span, passages):
        return "antecedent"
    if doubt := next(filter(None, figure_doubts(sentence, span, passages)), ""):
        return doubt
    if any(_tells_a_trend(clause, scale_of(sentence), passages) for clause in span.clauses):
        return "trend"
    is_replaced = any(_has_replaced_word(one, span, theirs, passages) for one in span.clauses)
    return "replaced" if is_replaced or _has_other_word_at_figure(span, passages) else ""


def _closest(span: Span, passages: Sequence[Reading]) -> Span:
    return max(_sentences(passages), key=lambda one: len(span.terms & one.terms), default=span)


def _drops_a_denial(span: Span, closest: Span) -> bool:
    """Whether it affirms a word that its source sentence has only under a negation, in whichever clause."""
    if not NEGATIONS.isdisjoint(span.tokens):
        return False
    holders = {term: [one for one in closest.clauses if term in one.terms] for term in span.terms & closest.terms}
    return any(clauses and all(_negates(one, {term}) for one in clauses) for term, clauses in holders.items())


def _differs_in_context(sentence: Sentence, span: Span, theirs: Sequence[Span], passages: Sequence[Reading]) -> bool:
    """Whether its heading or lead-in denies what the passage affirms, or the reverse."""
    if not sentence.context:
        return False
    lines, closest = [*map(Span, sentence.context.split("\n"))], _closest(span, passages)
    denials = [one for line in lines for one in line.clauses if _negates(one, one.terms)]
    if denials and NEGATIONS.isdisjoint(closest.tokens):
        # The passage may have a list under the same denial.
        above = [one for passage in passages for one in _leading_to(closest, passage)]
        return not all(any(_negates(one, denial.terms) for one in above) for denial in denials)
    # An item that is no sentence of its own completes its lead-in.
    whole = Span(f"{lines[-1].normal} {span.normal}")
    return not denials and NEGATIONS.isdisjoint(span.tokens) and _differs_by_negation(whole, theirs)


def _leading_to(sentence: Span, passage: Reading) -> list[Span]:
    """Returns the nearest heading or lead-in above a sentence of the passage, if any."""
    above = passage.sentences[: passage.sentences.index(sentence)] if sentence in passage.sentences else []
    return [one for one in above if one.text.startswith("#") or one.normal.endswith(":")][-1:]


def _mixes_rows(span: Span, passages: Sequence[Reading]) -> bool:
    """Whether the words of a row, or of "Taxis: yes", are not those of one row or sentence of a passage."""
    closest = _closest(span, passages)
    if not span.text.startswith("|") and not (NAMED_VALUE.fullmatch(span.text) and _answers(span)):
        # Prose that passes over a row's "No".
        is_denied = "|" in closest.text and any(NEGATIONS & {*one} for one in _answers(closest))
        return is_denied and NEGATIONS.isdisjoint(span.tokens)
    cells = [cell for cell in span.clauses if not cell.figures]
    held = {term for cell in cells for term in cell.terms if any(term in one.whole.terms for one in passages)}
    rows = [one for one in _sentences(passages) if "|" in one.text]
    if answers := _answers(span):
        return not any(held <= one.terms and answers == _answers(one) for one in _sentences(passages))
    held = {term for term in held if any(term in row.terms for row in rows)}
    return bool(held) and not span.figures and not any(held <= row.terms for row in rows)


def _answers(span: Span) -> list[list[str]]:
    return [cell.tokens for cell in span.clauses if YES_OR_NO.fullmatch(cell.text)]


def _has_other_antecedent(sentence: Sentence, span: Span, passages: Sequence[Reading]) -> bool:
    """Whether it opens with a pronoun, as its source does, but follows another sentence than the source does."""
    closest, before = _closest(span, passages), Span(sentence.previous or sentence.context)
    if not (PRONOUN.match(span.normal) and PRONOUN.match(closest.normal) and before.terms):
        return False
    theirs = [*_sentences(passages)]
    at = theirs.index(closest)
    start = next((n for n in reversed(range(at)) if not PRONOUN.match(theirs[n].normal)), 0)
    return _closest(before, passages) not in theirs[start : at + 1]


def _has_other_word_at_figure(span: Span, passages: Sequence[Reading]) -> bool:
    """Whether its one new word stands before a figure, in place of the passage's, as "grew 12%" for "fell 12%"."""
    new = {token for token in _content(span) if not any(token in passage.whole.keys for passage in passages)}
    for figure in span.figures:
        own, mentions = _word_before(figure), mentions_of(figure, 0, passages)
        is_alone = new <= {*own} or all(one.amount.is_percent for one in mentions)
        theirs = [_word_before(one.figure) for one in mentions]
        if own and {*own} <= new and theirs and is_alone and all(one and not {*one} & span.keys for one in theirs):
            return True
    return False


def _word_before(figure: Figure) -> list[str]:
    tokens = _content(Span(CLAUSE_BREAK.split(figure.before)[-1]))
    return tokens[-WORD_TOKENS:] if tokens and is_character(tokens[-1]) else tokens[-1:]


def stands_as_in(sentence: Sentence, copy: Span, passage: Reading) -> bool:
    """Whether a copied sentence is said of the same thing as in its passage.

    It leans on what comes before it if it has a pronoun, or if another sentence of the passage begins as it does.
    """
    at, context = passage.sentences.index(copy), Span(sentence.context)
    before = passage.sentences[max(0, at - 1) : at]
    near = {term for one in (*_leading_to(copy, passage), *before, copy) for term in one.terms}
    if not context.terms <= near:
        return False
    opening = _content(copy)[: WORD_TOKENS if is_chinese(copy.text) else 1]
    has_twin = any(one.tokens != copy.tokens and _content(one)[: len(opening)] == opening for one in passage.sentences)
    if not (has_twin or PRONOUN.search(copy.normal)):
        return True
    if sentence.previous:
        return [one.tokens for one in before] == [Span(sentence.previous).tokens]
    return not before or bool(context.terms - copy.terms)


def _tells_a_trend(clause: Span, scale: int, passages: Sequence[Reading]) -> bool:
    """Whether it links two cells of a row with words of its own, which may be "rose" or "fell"."""
    rows = Counter(
        row
        for figure in clause.figures
        for row in {one.spans[0] for one in mentions_of(figure, scale, passages) if one.spans[0] in one.passage.places}
    )
    words = Span(FIGURE.sub(" ", clause.normal)).keys
    new = {word for word in words if not any(word in passage.whole.keys for passage in passages)}
    return max(rows.values(), default=0) > 1 and any(len(word) == 1 or word.isascii() for word in new)


def _differs_by_negation(clause: Span, theirs: Sequence[Span]) -> bool:
    """Whether one of the clause and its best match negates words that they share, and the other does not."""
    most = max((len(clause.terms & other.terms) for other in theirs), default=0)
    best = [other for other in theirs if len(clause.terms & other.terms) == most]
    return bool(most) and all(
        _negates(clause, shared := clause.terms & other.terms) != _negates(other, shared)
        and 2 * most >= min(len(clause.terms), len(other.terms))
        for other in best
    )


def _negates(clause: Span, shared: set[str]) -> bool:
    reaches = (
        clause.tokens[at + 1 : at + 1 + NEGATION_REACH] for at, token in enumerate(clause.tokens) if token in NEGATIONS
    )
    return any(shared & {*reach, *map("".join, pairwise(reach))} for reach in reaches)


def _has_replaced_word(clause: Span, sentence: Span, theirs: Sequence[Span], passages: Sequence[Reading]) -> bool:
    """Whether the clause follows one of a passage but for a word, which code cannot tell from its opposite.

    Rewording brings many new words. A sign of a mistake is a single new word, or one that the passage uses elsewhere.
    """
    own = _content(clause)
    nearest = sorted(theirs, key=lambda other: -len(clause.terms & other.terms))[:3]
    matchers = [SequenceMatcher(None, own, _content(other), autojunk=False) for other in nearest]
    if not (best := max(matchers, key=SequenceMatcher.ratio, default=None)):
        return False
    other = _content(nearest[matchers.index(best)])
    if own != other and sorted(own) == sorted(other):  # who does what to whom
        return True
    new = {term for term in sentence.terms if not any(term in passage.whole.terms for passage in passages)}
    for tag, start, end, other_start, other_end in best.get_opcodes() if best.ratio() >= CLOSE else ():
        word, replaced = own[start:end], other[other_start:other_end]
        if tag != "replace" or max(len(word), len(replaced)) > WORD_TOKENS or (word[0] + replaced[0]).isdigit():
            continue
        touching = {*word, *map("".join, pairwise(own[max(0, start - 1) : end + 1]))} & sentence.terms
        # Moved within the clause, and not in exchange for the other.
        if {*word} <= {*other} and not {*replaced} <= {*own}:
            continue
        is_used = any(_is_used(word, own[end : end + 1], passage) for passage in passages)
        if new <= touching or (is_used and len(word) == len(replaced) and len(new) <= FEW_NEW * len(sentence.terms)):
            return True
    return False


def _is_used(word: list[str], following: list[str], passage: Reading) -> bool:
    """A single character is a word only with the next, as in 甲方."""
    return "".join(word + following if is_character("".join(word)) else word) in passage.whole.terms


def _content(span: Span) -> list[str]:
    return [token for token in span.tokens if token not in STOP_WORDS]


def _sentences(passages: Sequence[Reading]) -> Iterator[Span]:
    return (sentence for passage in passages for sentence in passage.sentences)
