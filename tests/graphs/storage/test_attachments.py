from base64 import b64encode
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage

from agents.errors import UsageError
from graphs.config.settings import load_settings
from graphs.storage import attachments
from graphs.storage.attachments import attach_message, has_attachments, is_safe_name
from graphs.storage.libraries import thread_libraries
from graphs.storage.threads import Scope, Threads

pytestmark = pytest.mark.usefixtures("embedded")

TEXT = "门禁密码是 4471。"
DATA = b64encode(TEXT.encode()).decode()
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def file(name, text=TEXT):
    data = b64encode(text.encode()).decode()
    return {"type": "file", "base64": data, "mime_type": "text/plain", "extras": {"filename": name}}


def send(*blocks):
    settings = load_settings()
    message = HumanMessage([{"type": "text", "text": "看一下"}, *blocks], id="m1")
    return attach_message(settings, Threads(settings).open(Scope(), "t"), message)


def saved(thread):
    return {Path(path).name: Path(path).read_bytes() for path in thread.options["docs"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "block",
    [
        file("门.txt"),
        {"type": "file", "source_type": "base64", "data": DATA, "metadata": {"filename": "门.txt"}},
        {"type": "file", "source_type": "text", "text": TEXT, "filename": "门.txt"},
        {"type": "file", "mimeType": "text/plain", "data": f"{DATA[:8]}\r\n{DATA[8:]}", "metadata": {"name": "门"}},
        {"type": "text-plain", "text": TEXT, "mime_type": "text/plain", "title": "门"},
        {"type": "file", "file": {"file_data": f"data:text/plain;charset=utf-8;base64,{DATA}", "filename": "门.txt"}},
        {"type": "file", "file": {"file_data": DATA, "filename": "门.txt"}},
        {"type": "file", "url": "data:text/plain,门禁密码是%204471。", "filename": "门.txt"},
    ],
)
def test_a_file_in_any_form_is_saved_and_indexed(block):
    message, thread, notices = send(block)
    assert (message.id, message.content, notices) == ("m1", "看一下\n\n```\nAttached: 门.txt\n```", [])
    assert saved(thread) == {"门.txt": TEXT.encode()}
    (library,) = thread_libraries(load_settings(), thread)
    assert [passage.text for passage in library.passages_of(thread.options["docs"][0])] == [TEXT]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": PNG, "mime_type": "image/png"},
        {"type": "image", "source_type": "base64", "data": PNG, "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}", "detail": "low"}},
        {"type": "image_url", "image_url": f"data:image/png;base64,{PNG}"},
    ],
)
def test_a_picture_is_kept_for_programs_and_everyone_is_told(block):
    message, thread, (notice,) = send(block)
    (copy,) = load_settings().home.glob("workspaces/*/inputs/attachment.png")
    assert b64encode(copy.read_bytes()).decode() == PNG and saved(thread) == {copy.name: copy.read_bytes()}
    assert all("programs can open it as inputs/attachment.png" in text for text in (message.content, notice))


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"type": "file", "url": "notes.txt"}, "never opened"),
        ({"type": "file", "path": "notes.txt"}, "never opened"),
        ({"type": "file", "source_type": "id", "id": "file-1"}, "never opened"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "never opened"),
        ({"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}, "never opened"),
        ({"type": "file", "base64": 7}, "never opened"),
        ({"type": "file", "base64": "notes.txt"}, "not valid base64"),
        ({"type": "file", "base64": "门"}, "not valid base64"),
        (file("big.txt", "x" * 101), "big.txt cannot be used: it is over the limit"),
        (file("big.txt", "x" * 1000), "big.txt cannot be used: it is over the limit"),
    ],
)
def test_a_refused_block_saves_nothing(block, cause, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_BYTES", 100)
    Path("notes.txt").write_text("private")
    with pytest.raises(UsageError, match=cause):
        send(file("good.txt"), block)
    assert not (load_settings().home / "uploads").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../a.txt", "a.txt"),
        ("C:\\Users\\李\\a.txt", "a.txt"),
        ("CON.txt", "_CON.txt"),
        ("nul", "_nul.txt"),
        (".env", "_.env"),
        ("..", "attachment.txt"),
        ("", "attachment.txt"),
        ("a\n```b?.txt. ", "a ___b_.txt"),
        ("\ud800.txt", "_.txt"),
        ("长" * 200 + ".md", "长" * 73 + ".md"),
    ],
)
def test_a_name_stays_a_name(given, name):
    _, thread, _ = send(file(given))
    assert [*saved(thread)] == [name] and is_safe_name(name)
    assert Path(thread.options["docs"][0]).parent.parent == load_settings().home / "uploads"


@pytest.mark.slow
def test_namesakes_are_numbered_and_a_repeat_adds_nothing():
    blocks = [file("a.txt", "one"), file("A.txt", "two"), file("a.txt", "one")]
    first, again = send(*blocks), send(*blocks)
    assert first[0] == again[0] and saved(again[1]) == {"a.txt": b"one", "A (2).txt": b"two"}


def test_a_stop_between_indexing_and_saving_is_made_good(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        add_as = attachments.ingest.add_as
        patch.setattr(attachments.ingest, "add_as", lambda *given: stop(add_as(*given)))
        send(file("a.txt"))
    _, thread, notices = send(file("a.txt"))
    assert saved(thread) == {"a.txt": TEXT.encode()} and not notices


def test_text_alone_is_no_attachment():
    assert not has_attachments(HumanMessage("Hi")) and not has_attachments(
        HumanMessage(["Hi", {"type": "text", "text": "!"}])
    )
    assert has_attachments(HumanMessage([file("a.txt")]))
