"""The length and the language that a text must have."""

from dataclasses import dataclass

from agents.brief import Brief
from agents.checks import Check, failures
from agents.checks.language import language, wanted_language
from agents.checks.length import Length, length, wanted_length


@dataclass(frozen=True)
class Wishes:
    length: Length | None = None
    language: str | None = None

    @classmethod
    def of(cls, brief: Brief) -> "Wishes":
        """The request binds a plan's only writer. Where there are several, each has its own part of it."""
        wanted = wanted_language(brief.request, brief.users_words[1:])
        if brief.sole_writer:
            return cls(wanted_length(brief.request), wanted)
        return cls(wanted_length(brief.step), wanted if wanted == wanted_language(brief.step) else None)

    def check(self, text: str) -> list[Check]:
        checks = [length(text, self.length)] if self.length else []
        return [*checks, language(text, self.language)] if self.language else checks

    def met_by(self, text: str) -> "Wishes":
        """An editor must not spoil what was right, and is not to blame for what was not."""
        unmet = {check["name"] for check in failures(self.check(text))}
        return Wishes(None if "length" in unmet else self.length, None if "language" in unmet else self.language)
