"""The built-in roles, by name."""

SPECIALISTS = ("research", "writer", "code", "math")
EDITING_ROLES = ("corrector", "polisher")
ROLES = ("supervisor", *SPECIALISTS, *EDITING_ROLES, "assistant", "summarizer")
