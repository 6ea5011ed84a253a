"""Where a quotation is marked, in a text and on a PDF's page."""

import io

import pypdfium2 as pdfium
import pytest
from fpdf import FPDF
from PIL import Image

from knowledge.errors import UnreadableError
from knowledge.highlights import highlights
from knowledge.readers.pdf.display import show_page


def marked(text, *quotations, passage=""):
    for start, end in reversed(highlights(text, quotations, passage)):
        text = f"{text[:start]}<{text[start:end]}>{text[end:]}"
    return text


@pytest.mark.parametrize(
    ("quotation", "wanted"),
    [
        ("the office is repaid", "So <The ofﬁce\nis re-\npaid>."),
        ("住宿费(含税)650元", "😀 <住宿 费（含税）６５０ 元>。"),
        ("| Wages | 700 | 45 |", "45 rent 3. <Wages> (note 2) $ <700> (a) <45>"),
        ("Sales rose … costs fell", "<Sales rose>, and <costs fell>."),
        ("12 days", "2012 days, 1.12 days, 3,012 days or <12 days>"),
        ("rate is 1.5", "The rate is 15, the rate is 1.55."),
        ("Taxis, which nobody here has ever been repaid for", "Taxis are repaid."),
        ("| — |", "A dash — alone."),
    ],
)
def test_a_quotation_is_marked_however_it_is_set_and_other_words_are_not(quotation, wanted):
    assert marked(wanted.replace("<", "").replace(">", ""), quotation) == wanted


def test_of_repeated_words_those_in_the_cited_passage_are_marked():
    text = "Hotels: up to 650. Flights: up to 650. Trains: up to 650."
    assert marked(text, "up to 650", passage="Flights: up to 650.") == text.replace("ts: up to 650", "ts: <up to 650>")


def test_quotations_that_overlap_give_one_mark():
    assert marked("one two three", "two three", "one two") == "<one two three>"


def paper(rotation, crop):
    """The quoted words, over two lines, are the only red ones."""
    pdf = FPDF(unit="pt")
    pdf.add_page()
    pdf.set_font("helvetica", size=14)
    for x, y, text, red in [(60, 100, "Note:", 0), (120, 100, "hotels are", 255), (60, 120, "repaid in full", 255)]:
        pdf.set_text_color(red, 0, 0)
        pdf.text(x, y, text)
    document = pdfium.PdfDocument(bytes(pdf.output()))
    document[0].set_rotation(rotation)
    if crop:
        document[0].set_cropbox(40, 500, 400, 800)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(("rotation", "crop"), [(0, False), (90, False), (0, True), (270, True)])
def test_the_boxes_cover_the_quoted_words_alone_on_a_turned_or_cropped_page(rotation, crop):
    shown = show_page(paper(rotation, crop), 1, ["Hotels are repaid in full."], "")
    picture = Image.open(io.BytesIO(shown.jpeg))

    def colours():
        return {(red > 200, green < 60) for _, (red, green, _) in picture.getcolors(2**24) if not 60 < red <= 200}

    assert len(shown.boxes) == 2 and {(True, True), (False, True)} <= colours()
    for box in shown.boxes:
        picture.paste("white", [round(share * side) for share, side in zip(box, picture.size * 2, strict=True)])
    assert (True, True) not in colours() and (False, True) in colours()


def test_a_page_that_is_not_there_is_refused():
    with pytest.raises(UnreadableError, match="it has 1 pages"):
        show_page(paper(0, False), 2, [], "")
