"""In Chromium: a source beside the answer, the model's set-up, memory, and pasted pictures."""

import io
from importlib.util import find_spec

import pytest
from fpdf import FPDF
from PIL import Image
from playwright.sync_api import expect
from test_page import HOTELS, POLICY, REASON, TAXIS, verifier

from browsing import IN_CHROMIUM, opened, press, send
from scripted import Say, answer, plan

pytestmark = IN_CHROMIUM

PASTE = """([bytes, text]) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png", { type: "image/png" }));
  for (const type of text ? ["text/plain", "text/html"] : []) clipboardData.setData(type, text);
  const event = new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true });
  return document.getElementById("task").dispatchEvent(event);
}"""


@pytest.fixture
def settings(server):
    """The server's folder file, which is put back afterwards. The user's file is removed."""
    path = server.root / "folder/.env"
    before = path.read_text()
    yield path
    path.write_text(before)
    for saved in server.root.glob("config/*/.env"):
        saved.unlink()


def attach(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.click("#attach")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})
    expect(page.get_by_label(f"Remove {name}")).to_be_visible()


def policy_pdf():
    pdf = FPDF(unit="pt")
    pdf.set_font("helvetica", size=12)
    pdf.add_page()
    pdf.add_page()
    pdf.text(60, 700, "The company repays hotels up to 650 yuan a night.")
    return bytes(pdf.output())


def paste(page, text=""):
    """Returns whether the browser was left to paste the text."""
    Image.new("RGB", (64, 48), "red").save(png := io.BytesIO(), "PNG")
    return page.evaluate(PASTE, [[*png.getvalue()], text])


def test_a_sentence_opens_its_pdf_page_with_the_quotation_marked(page, server):
    server.script(supervisor=plan(a="research"), research=HOTELS, verifier=verifier)
    attach(page, "policy.pdf", policy_pdf())
    send(page, "Are hotels repaid?")
    page.locator(".result [data-claim]").click(position={"x": 5, "y": 5})
    sheet = page.locator("#sheet")
    expect(sheet.locator(".above")).to_contain_text("✓ confirmed")
    expect(sheet.locator(".toolbar")).to_contain_text("Page 2 of 2")
    expect(sheet.locator(".paper mark")).to_be_in_viewport()
    mark, paper = (sheet.locator(one).bounding_box() for one in (".paper mark", ".paper img"))
    assert (mark["y"] - paper["y"]) / paper["height"] == pytest.approx(690 / 842, abs=0.01)
    assert page.locator(".result").bounding_box()["x"] + 300 < paper["x"]
    sheet.get_by_role("button", name="Previous").press("Enter")
    expect(sheet.locator(".toolbar")).to_contain_text("Page 1 of 2")
    expect(sheet.locator(".paper mark")).to_have_count(0)
    press(page, "Back to the citation")
    expect(sheet.locator(".paper mark")).to_be_in_viewport()


def test_each_sentence_opens_its_own_words_until_the_file_changes_or_goes(page, server):
    server.script(supervisor=plan(a="research"), research=f"{HOTELS} {TAXIS}", verifier=verifier)
    attach(page, "travel.md", f"{POLICY}\n| City | Cap |\n|---|---|\n| Suzhou |  |\n\nThe end.".encode())
    send(page, "What is repaid?")
    sheet, labels = page.locator("#sheet"), page.locator(".result").get_by_label("Source 1")
    labels.last.press("Enter")
    expect(sheet.locator(".above")).to_contain_text(REASON)
    expect(sheet.locator(".view mark")).to_have_text("Taxis are <b>not</b> repaid")
    expect(sheet.locator(".view td")).to_have_text(["City", "Cap", "Suzhou", ""])
    expect(sheet.locator(".view p").last).to_have_text("The end.")
    labels.first.click()
    expect(sheet.locator(".view mark")).to_have_text("repays hotels up to 650 yuan a night")
    page.locator(".result footer").get_by_role("button", name="travel.md").click()
    expect(sheet.locator(".view mark")).to_have_count(2)

    (path,) = server.root.glob("home/uploads/*/travel.md")
    for change, told in [(lambda: path.write_text("Other words."), "has changed"), (path.unlink, "is gone")]:
        change()
        labels.first.click()
        expect(sheet.get_by_role("status")).to_contain_text(told)
        expect(sheet.locator("blockquote mark")).to_be_visible()
        expect(sheet.locator(".view")).to_have_count(0)


def test_a_first_visit_tests_a_key_and_the_next_task_uses_it(browser, server, settings):
    settings.write_text(f"TEAMWRIGHT_HOME={server.root / 'home'}\n")
    server.script(supervisor=[Say("No such key", status=401), "Hello.", answer("READY")])
    with opened(browser, server.link) as page:
        expect(page.locator(".offer")).to_contain_text("No model is set yet")
        press(page, "Enter a key")
        page.get_by_label("Model name").fill("supervisor")
        page.get_by_label("Address").fill(server.endpoint.url)
        for key, told in [("sk-wrong", "Nothing was saved"), ("sk-typed-on-the-page", "uses deepseek:supervisor")]:
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#sheet").get_by_role("status")).to_contain_text(told)
        expect(page.get_by_label("API key")).to_have_value("")
        page.keyboard.press("Escape")
        expect(page.locator(".offer")).to_have_count(0)
        send(page, "Hello?")
        expect(page.locator(".result")).to_contain_text("READY")
    assert server.endpoint.keys[-1] == "Bearer sk-typed-on-the-page"


def test_the_local_models_download_is_stated_before_it_is_chosen(browser, server, settings):
    settings.write_text(f"TEAMWRIGHT_HOME={server.root / 'home'}\n")
    with opened(browser, server.link, locale="zh-CN") as page, server.client() as client:
        has_local = client.get("/page/model").json()["has_local"]
        expect(page.locator(".offer")).to_contain_text("已下载" if has_local else "2.5 GB")
        press(page, "使用本地模型")
        expect(page.locator("#sheet").get_by_role("status")).to_contain_text("已保存")
        assert client.get("/page/model").json()["model"] == "local"


def test_a_refused_key_leads_to_the_set_up(page, server):
    server.script(supervisor=Say("No such key", status=401))
    send(page, "Hello?")
    press(page, "Set up the model")
    expect(page.get_by_label("API key")).to_be_focused()


def test_memory_is_seen_and_erased(page, server, project):
    for fact in ("I like <b>tea</b>", "I live in Suzhou"):
        server.cli("memory", "add", fact, "--project", project)
    press(page, "Memory")
    expect(page.locator(".facts span")).to_have_text(["I like <b>tea</b>", "I live in Suzhou"])
    press(page, "Forget: I like <b>tea</b>")
    expect(page.locator(".facts span")).to_have_text(["I live in Suzhou"])
    page.on("dialog", lambda question: question.accept())
    press(page, "Forget everything")
    expect(page.locator("#sheet")).to_contain_text("Nothing is remembered.")


def test_pasted_pictures_are_attached_read_and_shown_as_sources(page, server, settings):
    settings.write_text(settings.read_text() + "TEAMWRIGHT_MODEL_VISION=deepseek:eyes\n")
    server.script(eyes="The sign says that hotels cost 650 yuan.", supervisor=plan(a="research"), research=HOTELS)
    server.endpoint.script.set(verifier=verifier)
    assert paste(page, text="Cells from a sheet") and not paste(page) and not paste(page)
    expect(page.get_by_label("Remove pasted-2.png")).to_be_visible()
    expect(page.locator("#documents li")).to_have_count(2)
    send(page, "What do hotels cost?")
    page.locator(".result").get_by_label("Source 1").click()
    expect(page.locator("#sheet .paper img")).to_have_js_property("naturalWidth", 64)
    expect(page.locator("#sheet blockquote")).to_contain_text("The sign says")


def test_a_pasted_picture_that_nothing_can_read_is_refused_with_the_cause(page, server):
    if find_spec("rapidocr"):
        page.route("**/page/model", lambda route: route.fulfill(json={"model": "m", "reads_pictures": False}))
    paste(page)
    expect(page.locator("#notices")).to_contain_text("nothing here can read pictures")
    expect(page.locator("#documents li")).to_have_count(0)
