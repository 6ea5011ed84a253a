"""What teamwright.cli relies on in Rich, beyond its documented interface."""

import io
import re
from unittest.mock import MagicMock

from rich import _wrap
from rich.console import Console
from rich.live import Live
from rich.text import Text


def test_lines_are_broken_by_one_pattern(monkeypatch):
    monkeypatch.setattr(_wrap, "re_word", re.compile(r"\s*\S\s*"))
    lines = Text("a bcd").wrap(Console(file=io.StringIO()), 4)
    assert [line.plain for line in lines] == ["a bc", "d"], "teamwright.cli.wrapping replaces it"


def test_a_frame_is_drawn_under_one_lock():
    live = Live("text", console=Console(file=io.StringIO()), auto_refresh=False)
    live._lock = lock = MagicMock()
    live.refresh()
    assert lock.__enter__.called, "teamwright.cli.progress replaces it"
