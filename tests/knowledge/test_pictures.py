"""Pictures, scans and sound are read by models, or by OCR, or are named as unread."""

import asyncio
import io
import json
import shutil
import sys
from base64 import b64decode, b64encode
from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path

import docx
import pytest
from fpdf import FPDF
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from PIL import Image, ImageDraw
from pptx import Presentation

import graphs
from graphs import read_only
from graphs.config.settings import load_settings
from graphs.team import build_graph
from knowledge import ingest
from knowledge.errors import UnreadableError
from knowledge.inventory import Inventory
from knowledge.passages import SEEN, Passage
from knowledge.readers import media, pictures
from knowledge.versions import outdated, versions_of
from teamwright import doctor

from helpers import ROOT, write
from scripted import LoopbackServer, QuietHandler, Say, Script, ScriptedModel, answer, plan, use

FARE = "The taxi fare is 47 euros"


def saved(thing, *form, **options):
    thing.save(buffer := io.BytesIO(), *form, **options)
    return buffer.getvalue()


def png(text="Fare 47 euros"):
    picture = Image.new("RGB", (600, 200), "white")
    ImageDraw.Draw(picture).text((30, 60), text, "black", font_size=60)
    return saved(picture, "PNG")


def scan(pages):
    document = FPDF()
    for page in range(pages):
        document.add_page()
        document.image(io.BytesIO(png(f"Sheet {page}")), w=180)
    return bytes(document.output())


def sent(endpoint):
    """The pictures that reached a model."""
    contents = [message["content"] for body in endpoint.bodies for message in body["messages"]]
    urls = [
        part["image_url"]["url"] for one in contents if isinstance(one, list) for part in one if "image_url" in part
    ]
    return [Image.open(io.BytesIO(b64decode(url.partition(",")[2]))) for url in urls]


def rendered(data, suffix=".png", number=1):
    return [Image.open(io.BytesIO(part)) for part in pictures.render(data, suffix, [number])[0]]


@pytest.fixture
def vision(endpoint, embedded, set_variables):
    set_variables(TEAMWRIGHT_MODEL_VISION="deepseek:eyes")
    endpoint.script.set(eyes=f"{FARE}.", supervisor=plan(a="research"), research=f"{FARE} [1].")
    return endpoint


@pytest.fixture
def no_ocr(monkeypatch):
    for module in (media, ingest):
        monkeypatch.setattr(module, "has_ocr", lambda: False)


@pytest.mark.slow
def test_a_picture_is_cited_as_a_models_reading_and_paid_for_once(cli, vision):
    run = cli("run", "The fare?", "--docs", write("a.png", png()), "--json")
    assert (run.json["citations"][0]["read_by"], run.json["usage"]["model_calls"]) == ("model", 3)
    assert "a.png, read by a model" in cli("run", "The fare?", "--docs", "a.png").out
    assert cli("kb", "add", write("copy.png", png()), "--json").json["usage"]["model_calls"] == 0
    assert cli("kb", "search", "fare", "--json").json["hits"][0]["read_by"] == "model"
    assert len(sent(vision)) == 1


@pytest.mark.slow
def test_a_removed_files_reading_is_forgotten(cli, vision):
    for command in ("add", "remove", "add"):
        cli("kb", command, write("a.png", png()))
    assert len(sent(vision)) == 2


@pytest.mark.slow
def test_a_long_scan_stops_at_the_limit_and_goes_on_when_it_is_added_again(cli, vision, set_variables):
    set_variables(TEAMWRIGHT_MEDIA_CALLS=6)
    run = cli("kb", "add", write("scan.pdf", scan(11)))
    assert (run.code, len(sent(vision))) == (3, 6) and "TEAMWRIGHT_MEDIA_CALLS" in run.err
    assert (cli("kb", "add", "scan.pdf").code, len(sent(vision))) == (0, 11)
    assert [one.page for one in graphs.open_retriever().libraries[0].passages_of(str(write("scan.pdf", b"")))] == [
        *range(1, 12)
    ]


@pytest.mark.slow
def test_a_later_turn_pays_for_no_more_pages_and_the_supervisor_knows_the_gap(cli, vision, set_variables):
    set_variables(TEAMWRIGHT_MEDIA_CALLS=1)
    cli("run", "The fare?", "--docs", write("scan.pdf", scan(3)), "--thread", "t")
    cli("run", "And now?", "--thread", "t")
    assert len(sent(vision)) == 1 and "scanned and unread" in vision.script.heard["supervisor"][-1]


@pytest.mark.slow
@pytest.mark.parametrize("docs", [["trips"], ["trips/1.png", "trips/2.png", "trips/3.png"]])
def test_a_later_turn_pays_for_no_more_pictures_until_they_are_attached_again(cli, vision, set_variables, docs):
    set_variables(TEAMWRIGHT_MEDIA_CALLS=2)
    for n in (1, 2, 3):
        Image.new("RGB", (200 + n, 100), "grey").save(write(f"trips/{n}.png", b""))
    flags = [flag for path in docs for flag in ("--docs", path)]
    cli("run", "The fare?", *flags, "--thread", "t")
    cli("run", "And now?", "--thread", "t")
    assert len(sent(vision)) == 2 and "could not be read" in vision.script.heard["supervisor"][-1]
    cli("run", "And the rest?", *flags, "--thread", "t")
    assert len(sent(vision)) == 3 and "could not be read" not in vision.script.heard["supervisor"][-1]


@pytest.mark.slow
def test_the_budget_covers_pictures_and_a_resume_pays_only_for_the_rest(cli, vision):
    run = cli("run", "The fare?", "--docs", write("scan.pdf", scan(3)), "--max-calls", 2, "--thread", "t")
    assert (run.code, len(vision.bodies)) == (1, 2) and "--max-calls 2" in run.err
    assert (cli("resume", "t", "--max-calls", 9).code, len(sent(vision))) == (0, 3)


@pytest.mark.slow
def test_without_a_reader_the_user_and_the_supervisor_are_told(cli, endpoint, embedded, no_ocr):
    endpoint.script.set(supervisor=answer("I cannot see it."))
    run = cli("run", "The fare?", "--docs", write("a.png", png()), "--docs", write("b.md", "Trips."))
    assert "a.png: it is a picture, and unread; set TEAMWRIGHT_MODEL_VISION" in run.err
    assert "a.png is attached, but could not be read" in endpoint.script.heard["supervisor"][0]


@pytest.mark.slow
def test_a_model_that_fails_is_named_and_is_asked_again_next_time(cli, vision, no_ocr):
    vision.script.set(eyes=[Say("No pictures here", status=400), FARE])
    run = cli("kb", "add", write("a.png", png()), write("b.md", "Trips."), "--json")
    assert len(run.json["added"]) == 1 and "the vision model failed" in run.err and "No pictures here" in run.err
    assert cli("kb", "add", "a.png").code == 0


@pytest.mark.slow
def test_ocr_reads_a_picture_until_a_model_can_and_no_page_is_lost(cli, vision, set_variables):
    set_variables(TEAMWRIGHT_MODEL_VISION="none", TEAMWRIGHT_MEDIA_CALLS=1)
    cli("kb", "add", write("a.png", png()), path := write("scan.pdf", scan(2)))
    assert "47" in cli("kb", "search", "Fare euros", "--json").json["hits"][0]["text"] and not vision.bodies
    set_variables(TEAMWRIGHT_MODEL_VISION="deepseek:eyes")
    cli("kb", "add", "scan.pdf")
    texts = [one.text for one in graphs.open_retriever().libraries[0].passages_of(str(path))]
    assert sorted((SEEN in text, "Sheet" in text) for text in texts) == [(False, True), (True, False)]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "calls"), [("gpt-5.4", 1), ("Qwen/Qwen3-VL-8B", 1), ("qwen-plus", 0)])
def test_the_main_model_reads_pictures_if_it_takes_them(cli, endpoint, embedded, no_ocr, set_variables, model, calls):
    set_variables(TEAMWRIGHT_MODEL=f"deepseek:{model}")
    endpoint.script.set(**{model: FARE})
    cli("kb", "add", write("a.png", png()))
    assert len(sent(endpoint)) == calls


@pytest.mark.slow
def test_a_programs_own_model_reads_a_picture_in_a_message(embedded):
    script = Script(supervisor=plan(a="research"), research=[f"{FARE}.", f"{FARE} [1]."])
    graph = build_graph(models=lambda role: ScriptedModel(script=script, role=role, profile={"image_inputs": True}))
    block = {"type": "image", "base64": b64encode(png()).decode(), "mime_type": "image/png"}
    state = asyncio.run(graph.ainvoke({"messages": [HumanMessage([{"type": "text", "text": "The fare?"}, block])]}))
    assert (state["citations"][0]["read_by"], state["usage"]["model_calls"]) == ("model", 3)


@pytest.mark.slow
def test_a_mails_pictures_are_read_and_a_bad_one_is_named(cli, vision):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "a@example.com", "Trip"
    mail.set_content("See the receipt.")
    mail.add_attachment(png(), "image", "png", filename="receipt.png")
    mail.add_attachment(b"%PDF-1.4 torn", "application", "pdf", filename="torn.pdf")
    assert "its attachment torn.pdf: it is damaged" in cli("kb", "add", write("trip.eml", bytes(mail))).err
    hit = cli("kb", "search", "taxi fare", "--json").json["hits"][0]
    assert hit["read_by"] == "model" and "receipt.png" in hit["text"]


@pytest.mark.slow
def test_an_agent_looks_at_a_figure_and_cites_it(cli, vision):
    document = docx.Document()
    document.add_paragraph("The fares are in the figure.")
    document.add_picture(io.BytesIO(png()))
    looks = [use("view_page", source="a.docx", page=page, question="Which fare?") for page in (2, 1)]
    vision.script.set(research=[*looks, f"{FARE} [2]."])
    run = cli("run", "The fare?", "--docs", write("a.docx", saved(document)), "--json", "--strict")
    assert (run.code, run.json["citations"][0]["place"], run.json["citations"][0]["read_by"]) == (
        0,
        "picture 1",
        "model",
    )
    assert "it has 1 pictures" in vision.script.heard["research"][1] and "Which fare?" in vision.script.heard["eyes"][0]


@pytest.mark.slow
def test_a_tools_picture_is_read(vision):
    @tool
    def camera() -> list:
        """Takes a photo."""
        return [{"type": "image", "base64": b64encode(png()).decode(), "mime_type": "image/png"}]

    vision.script.set(research=[use("camera"), f"{FARE} [1]."])
    state = build_graph(tools=[read_only(camera)]).invoke({"task": "The fare?"})
    assert state["citations"][0]["read_by"] == "model" and len(sent(vision)) == 1


@pytest.mark.slow
def test_a_browsers_screenshot_is_read(cli, vision):
    program = f"""
from mcp.server.fastmcp import FastMCP, Image
server = FastMCP("browser")
@server.tool(annotations={{"readOnlyHint": True}})
def screenshot():
    return Image({str(write("page.png", png()))!r})
server.run()
"""
    servers = {"mcpServers": {"browser": {"command": sys.executable, "args": [str(write("server.py", program))]}}}
    vision.script.set(research=[use("browser__screenshot"), f"{FARE} [1]."])
    run = cli("run", "The fare?", "--mcp", write("servers.json", json.dumps(servers)), "--json", "--strict")
    assert (run.code, run.json["citations"][0]["read_by"], sent(vision)[0].size) == (0, "model", (600, 200))


@pytest.mark.slow
def test_sound_is_transcribed_once(cli, embedded, set_variables):
    requests = []

    class Transcriptions(QuietHandler):
        def do_POST(self):
            requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.respond(200, json.dumps({"text": "会议改到周五。"}).encode(), Content_Type="application/json")

    assert "set TEAMWRIGHT_MODEL_TRANSCRIBE" in cli("kb", "add", write("会议.m4a", b"SOUND")).err
    with LoopbackServer(Transcriptions) as server:
        set_variables(VLLM_BASE_URL=f"{server.origin}/v1", TEAMWRIGHT_MODEL_TRANSCRIBE="vllm:whisper")
        assert cli("kb", "add", "会议.m4a", write("copy.m4a", b"SOUND"), "--json").json["usage"]["model_calls"] == 1
    ((path, body),) = requests
    assert path == "/v1/audio/transcriptions" and b"SOUND" in body and b"whisper" in body
    hit = cli("kb", "search", "周五", "--json").json["hits"][0]
    assert hit["read_by"] == "model" and hit["text"].endswith("会议改到周五。")


@pytest.mark.slow
def test_a_specialist_may_still_be_called_vision(vision):
    vision.script.set(supervisor=plan(a="vision"), eyes="Our vision is clear.")
    state = build_graph(roles=[graphs.Role("vision", "States our vision")]).invoke({"task": "State it."})
    assert state["result"] == "Our vision is clear."


@pytest.mark.slow
def test_a_photo_is_turned_upright_and_scaled():
    photo, exif = Image.new("RGB", (6000, 3000), "white"), Image.Exif()
    photo.paste("black", (0, 0, 600, 3000))
    exif[0x112] = 6
    (seen,) = rendered(saved(photo, "JPEG", exif=exif))
    assert seen.size == (1000, 2000) and max(seen.getpixel((500, 50))) < 20 and not seen.getexif()


@pytest.mark.slow
def test_a_long_screenshot_is_cut_up_and_keeps_its_width():
    assert [part.size for part in rendered(saved(Image.new("L", (1080, 5000)), "PNG"))] == [
        *[(1080, 2000)] * 2,
        (1080, 1160),
    ]


@pytest.mark.parametrize(("mode", "colour", "grey"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32768, 128)])
def test_transparent_and_16_bit_pictures_look_as_in_a_viewer(mode, colour, grey):
    assert rendered(saved(Image.new(mode, (99, 99), colour), "PNG"))[0].getpixel((9, 9)) == (grey,) * 3


def test_each_page_of_a_tiff_and_a_slides_pictures_are_found():
    fax = saved(Image.new("1", (99, 99)), "TIFF", save_all=True, append_images=[Image.new("1", (50, 60))])
    assert pictures.read(fax, ".tif").scanned == [1, 2] and rendered(fax, ".tif", 2)[0].size == (50, 60)
    deck = Presentation()
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(io.BytesIO(png()), 0, 0)
    assert rendered(saved(deck), ".pptx")[0].size == (600, 200)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: png()[:900], "damaged"),
        (lambda: b"<html>Not found</html>", "no picture"),
        (lambda: b"\0\0\0\x18ftypheic" + bytes(99), "HEIC"),
        (lambda: saved(Image.new("1", (20_000, 7000)), "PNG"), "over the limit of 120 million"),
    ],
)
def test_a_bad_picture_names_its_cause(make, cause):
    with pytest.raises(UnreadableError, match=cause):
        rendered(make())


@pytest.mark.slow
def test_an_older_readers_files_are_read_again_and_their_citations_stay_current(cli, vision, monkeypatch):
    read, path = ingest.read, write("fares.md", f"{FARE}.")
    with monkeypatch.context() as older:
        older.setattr(ingest, "VERSION", 1)
        older.setattr(ingest, "read", lambda *given: replace(read(*given), parts=[(None, f"OLD {FARE}.")]))
        cli("kb", "add", path)
    assert "kb reindex" in cli("kb", "search", "fare").err
    assert "Files read again: 1." in cli("kb", "reindex").out
    found = cli("kb", "search", "fare")
    assert "OLD" not in found.out and not found.err
    versions = versions_of(Inventory([], graphs.open_retriever().libraries), [str(path)])
    assert outdated([Passage(str(path), None, f"OLD {FARE}.")], {}, versions) == []
    assert outdated([Passage(str(path), None, "Never there.")], {}, versions) == [str(path)]


@pytest.mark.slow
def test_a_format_1_library_is_read_again_where_its_files_are_and_kept_where_they_are_gone(cli, embedded, tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/home-1.zip", tmp_path / "home")
    library = graphs.open_retriever().libraries[0]
    (entry,) = library.entries()
    assert "read again" not in cli("kb", "reindex").out and library.entries() == [entry] and entry.reader == 1
    # The fixture's own path cannot be written on every system, so its entry is given another.
    path = write("fares.md", "The ferry costs 38 euros.")
    passages = [replace(one, source=str(path)) for one in library.passages_of(entry.source)]
    moved = replace(entry, source=str(path), digest=ingest.digest_on_disk(path), passage_ids=(passages[0].id,))
    library.put([(moved, passages)], lambda _: None)
    assert cli("kb", "add", path, "--json").json["reread"] == [str(path)]
    assert cli("kb", "add", path, "--json").json["unchanged"] == [str(path)] and len(library.sources()) == 2


@pytest.mark.parametrize(("reply", "outcome"), [("4827", "ok"), ("I cannot see pictures.", "failed")])
def test_doctor_has_the_model_read_a_number(vision, reply, outcome):
    vision.script.set(eyes=reply)
    assert [finding.outcome for finding in doctor._media(load_settings())] == [outcome]


@pytest.mark.slow
def test_a_review_tables_cell_from_a_picture_is_marked(cli, vision):
    vision.script.set(research=json.dumps({"cells": [{"column": "Fare", "value": "47 euros", "quote": FARE}]}))
    run = cli("table", "--docs", write("a.png", png()), "--column", "Fare", "--json")
    cell = run.json["table"]["rows"][0]["cells"]["Fare"]
    assert (cell["verdict"], cell["read_by"], run.json["citations"][0]["read_by"]) == ("supported", "model", "model")


@pytest.mark.slow
def test_a_draft_is_checked_against_a_picture_which_is_paid_for_once(cli, vision):
    for _ in range(2):
        cli(
            "check",
            write("draft.md", "The taxi fare is 74 euros."),
            "--docs",
            write("a.png", png()),
            "--output",
            "b.md",
            "--overwrite",
        )
    assert "a.png, read by a model" in Path("b.md").read_text() and len(sent(vision)) == 1
