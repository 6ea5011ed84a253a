"""Plain-text output and a clean exit, for every command."""

import atexit
import codecs
import gc
import io
import locale
import os
import re
import sys
import unicodedata
from contextlib import suppress
from typing import NoReturn

from agents.checks.support import is_wrong
from graphs.run.report import INTERRUPTED, Report

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
OBJECTS_BETWEEN_COLLECTIONS = 100_000
# In gettext's order. Windows sets none, and has a locale such as "Chinese (Simplified)_China.936".
LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
# GBK and Big5 have only the latter.
PLAIN_MARKS = {"✓": "√", "✗": "×"}


def printable(text: str) -> str:
    """Text from a model or a document must not be able to command the terminal."""
    return CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def visible(text: str) -> str:
    """`printable`, with invisible characters marked too. They could make one command look like another."""
    return "".join("\ufffd" if unicodedata.category(one) == "Cf" else one for one in printable(text))


def use_utf8() -> None:
    """Windows gives a pipe a code page that cannot hold every result. A terminal keeps its own encoding."""
    codecs.register_error("plain_marks", _plain_marks)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="plain_marks")


def _plain_marks(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    marks = PLAIN_MARKS if error.encoding.startswith(("gb", "big5")) else {}
    return "".join(marks.get(character, "?") for character in error.object[error.start : error.end]), error.end


def piped_line(line: bytes) -> str:
    """Decodes a line of standard input. A saved file is mostly UTF-8, but `echo` writes in the locale's encoding."""
    try:
        return line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        return line.decode(sys.stdin.encoding, "replace").rstrip("\r\n")


def collect_garbage_rarely() -> None:
    """At Python's default, the collector walks the libraries' objects again and again while they are imported."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # and several times more at shutdown


def emit(text: str) -> None:
    print(printable(text) if sys.stdout.isatty() else text, flush=True)


def for_reader(message: str, table: str = "message") -> str:
    """In Chinese on a terminal whose locale is. Programs read pipes, which get a message as it was written."""
    named = next(filter(None, map(os.environ.get, LOCALE_VARIABLES)), None) or locale.setlocale(locale.LC_CTYPE)
    if not (sys.stderr.isatty() and named.lower().startswith(("zh", "chinese"))):
        return message
    from graphs.run.messages import translated

    return translated(message, "zh", table)


def for_screen(message: str, table: str = "message") -> str:
    """`for_reader`, for a line of standard output, which may be piped while standard error is not."""
    return for_reader(message, table) if sys.stdout.isatty() else message


def complain(line: str) -> None:
    print(printable(for_reader(line)), file=sys.stderr, flush=True)


def print_report(report: Report, *, as_json: bool) -> None:
    """Programs read standard output, so that has marks only if a sentence is wrong."""
    if as_json:
        emit(report.to_json())
    elif report.result and any(map(is_wrong, report.claims)):
        emit(report.marked_result())
    elif report.result:
        emit(report.result)
        if report.claims:
            from graphs.run.marks import findings, summary_line

            complain(summary_line(report.claims, chinese=report.chinese))
            for line in findings(report.claims, chinese=report.chinese):
                complain(line)
    for line in report.complaints():
        complain(line)


def leave(code: int, *, at_once: bool = False) -> NoReturn:
    if code != INTERRUPTED and not at_once:
        sys.exit(code)
    import psutil

    from tools.closing import close_all

    close_all()
    # An ordinary exit would wait for worker threads, which may be in the middle of a long download.
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    sys.stdout.flush()
    os._exit(code)
