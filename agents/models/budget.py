"""What a run has spent, and what it may spend."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agents.errors import RunError


class BudgetError(RunError):
    """The run has spent what the user allowed."""


@dataclass
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Budget:
    usage: Usage = field(default_factory=Usage)
    max_calls: int | None = None
    max_tokens: int | None = None
    _in_flight: int = 0

    @contextmanager
    def one_call(self) -> Iterator[None]:
        """Counts a call if it is answered. Calls in flight count too, so that steps side by side cannot overspend."""
        if self.max_calls and self.usage.model_calls + self._in_flight >= self.max_calls:
            raise BudgetError(f"The budget of --max-calls {self.max_calls} is spent. Resuming grants it again.")
        if self.max_tokens and self.usage.input_tokens + self.usage.output_tokens >= self.max_tokens:
            raise BudgetError(f"The budget of --max-tokens {self.max_tokens} is spent. Resuming grants it again.")
        self._in_flight += 1
        try:
            yield
            self.usage.model_calls += 1
        finally:
            self._in_flight -= 1
