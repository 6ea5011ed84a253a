"""The `language` check: a text is in the language that its request calls for."""

import re
from collections.abc import Sequence

from agents.checks import Check, failed, passed, skipped
from agents.checks.instruction import REWRITES, Request, parted
from agents.checks.named_language import named_languages
from agents.language import language_in_script, language_of, script_of, words_by_script

NAME = "language"
FEWEST_WORDS = 3
# A text may quote, teach or gloss another language at length, so only a small share counts as the wrong language.
SMALLEST_SHARE = 0.2
FOLLOW_UP_WORDS = 16
TURNS_READ = 20
REWRITE = re.compile(REWRITES, re.IGNORECASE)
TRANSLATION = re.compile(r"\btranslate\b|翻译(?![的是史家学理软行腔])|[翻译][成为]", re.IGNORECASE)
# Only these put pasted text into the user's own language. Anything else may be meant to keep its language.
READING = re.compile(r"\b(?:summar|sum up|explain|analy[sz]e|what|why)|总结|概括|解释|分析|什么|归纳", re.IGNORECASE)
FOLLOW_UP = re.compile(
    r"\b(?:shorter|longer|simpler|warmer|friendlier|too \w+|(?:make|keep|cut) (?:it|that|them)|again|instead|go on"
    r"|also)\b"
    r"|^\W*(?:(?:please|thanks|now|ok|and|can you|a bit|a little)\W+)*(?:more|less|add|remove|drop|change|mention"
    r"|another)\b"
    r"|^\W*(?:请|好的?，)?(?:再|更|太|别|不要|继续|换|加|删|去掉|改|补充|重新|把(?!这|下))|[一点]点|一些\W*$|[短长]些"
    r"|顺便",
    re.IGNORECASE,
)
FROM_NOW_ON = re.compile(
    r"\b(?:from (?:now|here) on|always|going forward)\b|以后|今后|全程|接下来|从现在|始终|一律", re.IGNORECASE
)


def wanted_language(request: str, earlier: Sequence[str] = ()) -> str | None:
    """None where more than one language would be a fair answer. `earlier` is the user's messages, oldest first."""
    wanted = standing = None
    was_named = False
    for turn, message in enumerate([*earlier[-TURNS_READ:], request]):
        asked = parted(message)
        if named := named_languages(asked.instruction):
            wanted, was_named = next(iter(named)) if len(named) == 1 else None, True
            standing = wanted if FROM_NOW_ON.search(asked.instruction) else standing
        elif not (turn and _is_follow_up(asked)):
            implied = _implied(asked)
            # A language that was named may hold for the next request too, or may not.
            is_open = was_named and implied != wanted
            wanted, was_named = standing if standing and implied else None if is_open else implied, False
    return wanted


def _has_material(asked: Request) -> bool:
    return sum(words_by_script(asked.material).values()) > FEWEST_WORDS


def _is_follow_up(asked: Request) -> bool:
    words = sum(words_by_script(asked.instruction).values())
    if words > FOLLOW_UP_WORDS or _has_material(asked):
        return False
    return words < 2 or bool(FOLLOW_UP.search(asked.instruction) or REWRITE.search(asked.instruction))


def _implied(asked: Request) -> str | None:
    own, pasted = language_of(asked.instruction), language_of(asked.material)
    if TRANSLATION.search(asked.instruction):
        return own if pasted and pasted != own else None
    if REWRITE.search(asked.instruction) or (pasted and _has_material(asked) and not READING.search(asked.instruction)):
        return own if pasted == own else None
    return own


def language(text: str, wanted: str) -> Check:
    counts, script = words_by_script(text), script_of(wanted)
    total = sum(counts.values())
    if total < FEWEST_WORDS:
        return skipped(NAME, "The text has too few words to tell its language.")
    share = counts.get(script, 0) / total
    if SMALLEST_SHARE <= share < 0.5:
        return skipped(NAME, f"The text mixes languages, so it was not judged against {wanted}.")
    main_script = max(counts, key=counts.__getitem__)
    found = language_in_script(text, main_script)
    if found == wanted:
        return passed(NAME, f"Most of the text is in {wanted}, judged by its script and common words.")
    if not found and main_script == script:
        return skipped(NAME, f"The script suits {wanted}, but the words do not tell which language it is.")
    state = f"is in {found}, not {wanted}" if found else f"is not in {wanted}"
    return failed(NAME, f"The text {state}. Write all of it in {wanted}, leaving names, code and links as they are.")
