"""Text on the standard streams where the locale is GBK. `.ci/gbk` runs other tests under that locale too."""

import io
import sys

import pytest

from graphs.run.console import emit, use_utf8
from teamwright.cli.chat import _messages, _read_piped


@pytest.mark.parametrize(
    ("is_terminal", "written"), [(False, "✓ 对 ✗ 错 🙂\n".encode()), (True, "√ 对 × 错 ?\n".encode("gbk"))]
)
def test_a_pipe_gets_utf8_and_a_terminal_its_own_encoding(monkeypatch, is_terminal, written):
    class Device(io.BytesIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(device := Device(), "gbk", newline="\n"))
    use_utf8()
    emit("✓ 对 ✗ 错 🙂")
    assert device.getvalue() == written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
def test_a_piped_chat_may_be_utf8_or_the_locales_encoding(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("你好\r\n写一首诗。".encode(encoding)), "gbk"))
    assert [*_messages(_read_piped)] == ["你好", "写一首诗。"]
