"""What was sent to the model: how much, and how much of it a provider's prefix cache would have held."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Any

Request = dict[str, Any]

BYTES_A_TOKEN = 4


def _sent(request: Request) -> bytes:
    """Tools come first, as they do in providers' templates."""
    return json.dumps([request.get("tools", []), request["messages"]], ensure_ascii=False).encode()


def tokens(requests: Iterable[Request]) -> int:
    return sum(len(_sent(request)) for request in requests) // BYTES_A_TOKEN


class PrefixCache:
    """It has no least length and never forgets, so a provider's hits can only be fewer."""

    def __init__(self) -> None:
        self._held: dict[str, list[bytes]] = defaultdict(list)

    def hits(self, requests: Sequence[Request]) -> int:
        """The tokens of `requests` that start an earlier request to the same model too."""
        found = 0
        for request in requests:
            sent, held = _sent(request), self._held[request["model"]]
            found += max((len(commonprefix([sent, earlier])) for earlier in held), default=0)  # noqa: RUF071 (no paths)
            held.append(sent)
        return found // BYTES_A_TOKEN
