"""What a program's own checks demand of a step's text. It counts as given, like the user's words."""

import re
from collections.abc import Iterable

from agents.checks import Check, for_agent
from agents.checks.text.claims import links_in
from agents.checks.text.numbers import Stated, figures_in
from agents.loop.journal import Journal
from knowledge.fingerprints import fingerprint

ENTRY = "demand-"
QUOTED = re.compile(r"""(?<![A-Za-z])(?:"[^"]+"|'.+?'(?![A-Za-z]))|“[^”]+”|‘[^’]+’|「[^」]+」|`[^`]+`""")
SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[。！？；\n]")
LABEL = re.compile(r" ?\[\d+\]")
EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# A shorter sentence, such as "Yes", may be in a check's words by chance.
SHORTEST_SENTENCE = 8


async def record_demands(failed: Iterable[Check], text: str, journal: Journal) -> None:
    """Journals what the checks said of `text`. A resumed step does not run them on it again."""
    for check in failed:
        demand = without_echoes(for_agent(check), text)
        await journal.put(ENTRY + fingerprint(demand), demand)


def demands_in(journal: Journal) -> list[str]:
    """Those of the whole step, since a check of the whole text may send back one of its parts."""
    entries = journal.entries.copy()  # another part may add one meanwhile
    return sorted({said for name, said in entries.items() if name.rpartition("/")[2].startswith(ENTRY)})


def without_echoes(said: str, text: str) -> str:
    """Leaves out what a check repeats of the text, or a model's invention would come back as given."""
    plain, stated = LABEL.sub("", text), Stated(text)
    sentences = [one for part in SENTENCE_END.split(plain) if len(one := part.strip()) >= SHORTEST_SENTENCE]
    said = LABEL.sub("", said)
    quoted = [one for one in QUOTED.findall(said) if one[1:-1].casefold() in plain.casefold()]
    for echo in sorted({*quoted, *sentences, *links_in(text), *EMAIL.findall(text)}, key=lambda one: (-len(one), one)):
        said = re.sub(re.escape(echo), "…", said, flags=re.IGNORECASE)
    for figure in [*figures_in(said)]:
        if figure in stated:
            said = re.sub(rf"(?<![\d.,]){re.escape(figure.written)}(?![.,]?\d)", "…", said)
    return said
