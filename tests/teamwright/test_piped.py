"""`--docs -`."""

import io
import sys

import docx
import pytest
from matplotlib.figure import Figure
from PIL import Image

import knowledge.readers
from agents.errors import UsageError
from graphs.config.settings import load_settings
from graphs.run.options import Options
from teamwright.cli.piped import DASH, with_piped

from helpers import write
from scripted import plan, use

LINE = "The disk filled up at noon."


def saved(save, **options):
    save(file := io.BytesIO(), **options)
    return file.getvalue()


def pdf():
    (figure := Figure()).text(0.1, 0.5, LINE)
    return saved(figure.savefig, format="pdf")


def word():
    (document := docx.Document()).add_paragraph(LINE)
    return saved(document.save)


@pytest.mark.slow
@pytest.mark.parametrize(("make", "suffix"), [(lambda: LINE.encode("utf-16"), "txt"), (pdf, "pdf"), (word, "docx")])
def test_a_piped_document_is_cited_and_stays_with_its_thread(cli, endpoint, embedded, make, suffix):
    endpoint.script.set(supervisor=plan(a="research"), research=f"{LINE[:-1]} [1].")
    first = cli("run", "When did the disk fill up?", "--docs", "-", "--thread", "t", "--json", stdin=make())
    for run in (first, cli("run", "The disk, again?", "--thread", "t", "--json")):
        assert run.json["citations"][0]["source"].endswith(f"stdin.{suffix}")
        assert run.json["claims"][0]["verdict"] == "supported"
    assert cli("threads", "delete", "t").code == 0
    assert not [*load_settings().home.glob("uploads/*/*")]


@pytest.mark.parametrize(
    ("data", "suffix"),
    [
        ("城市,2023,2024\r\n北京,1,2\r\n".encode("gbk"), "csv"),
        ("city\tsales\nLyon\t4\n".encode("utf-16"), "tsv"),
        (b"city;sales\n" + b"Lyon;4,5\n" * 20_000, "csv"),
        (b"Sales\nExported,Monday\n\ncity,year,sales\n  \nLyon,2024,4\n", "csv"),
        (b"2024-01-05 10:00:00,123 INFO up\n2024-01-05 10:00:01,456 ERROR down\n", "txt"),
        (b'city, year, sales\n"Lyon, Rhone", 2024, 4\nNice, 2025,\n', "csv"),
        (b"```python\nprint(1)\n```\n", "txt"),
        (b"Dear all, hello.\nThanks, and bye.\n", "txt"),
        (b"\n<!DOCTYPE html><p>Hi", "html"),
        (saved(Image.new("L", (9, 9)).save, format="JPEG"), "jpeg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_its_type_follows_from_its_bytes(monkeypatch, data, suffix):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert with_piped(Options(docs=[DASH]), is_taken=False).piped == (f"stdin.{suffix}", data)


def test_a_table_copied_from_a_chat_loses_its_fence(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"```csv\r\ncity,sales\r\nLyon,4\r\n```\r\n")))
    assert with_piped(Options(docs=[DASH]), is_taken=False).piped == ("stdin.csv", b"city,sales\r\nLyon,4\r\n")


@pytest.mark.parametrize(
    ("command", "data", "words"),
    [
        (("ask", "Explain."), b" \n", "is empty"),
        (("ask", "Explain."), b"a" * 101, "over the limit"),
        (("ask", "Explain."), bytes(99), "binary"),
        (("ask", "-"), b"Text.", "only once"),
        (("check", "-"), b"Text.", "only once"),
        (("chat",), b"Text.", "teamwright ask --docs -"),
    ],
)
def test_bad_input_is_refused_before_anything_is_paid_for(cli, endpoint, embedded, monkeypatch, command, data, words):
    monkeypatch.setattr(knowledge.readers, "MAX_BYTES", 100)
    run = cli(*command, "--docs", "-", stdin=data)
    assert (run.code, endpoint.bodies) == (2, []) and words in run.err


def test_a_terminal_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(UsageError, match="reads a pipe"):
        with_piped(Options(docs=[DASH]), is_taken=False)


@pytest.mark.slow
def test_the_pipe_never_answers_an_approval(cli, endpoint, embedded):
    endpoint.script.set(assistant=[use("write_file", path="a.txt", content="A"), "Done."])
    run = cli("ask", "Note it.", "--workspace", ".", "--docs", "-", stdin=b"y\ny\n")
    assert run.code == 4 and "teamwright resume --approve" in run.err
    assert cli("resume", "--approve").code == 0


def test_a_draft_is_checked_against_a_pipe(cli, endpoint, embedded):
    run = cli("check", write("draft.md", LINE), "--docs", "-", "--json", stdin=f"{LINE} It was emptied.".encode())
    assert [claim["verdict"] for claim in run.json["claims"]] == ["supported"]
