"""The page in real Chromium: its lists of projects and threads, and whether things can be seen and reached."""

import json
import re
from datetime import datetime

from playwright.sync_api import expect

from browsing import IN_CHROMIUM, drop, opened, press, send
from helpers import write
from scripted import Say, answer, plan

pytestmark = IN_CHROMIUM

PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}


def talk(server, project, *tasks):
    """Gives the assistant the tasks on one new thread, and returns the thread's address."""
    with server.client() as client:
        thread = client.post("/page/threads", params={"project": project}).json()["id"]
        client.post("/threads", json={"thread_id": thread})
        for task in tasks:
            client.post(f"/threads/{thread}/runs/wait", json={"assistant_id": "assistant", "input": {"task": task}})
    return f"{server.origin}/#project={project}&thread={thread}"


def test_tapping_beside_a_phones_menu_only_closes_it(browser, server):
    with opened(browser, server.link, **PHONE) as page:
        page.fill("#task", "Not yet.")
        box = page.locator("#send").bounding_box()
        press(page, "Threads")
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("#sidebar")).to_be_hidden()
        assert (page.input_value("#task"), page.locator(".request").count()) == ("Not yet.", 0)


def test_a_project_needs_no_thread_and_is_renamed_and_deleted(page, server, project):
    page.on("dialog", lambda question: question.accept())
    assert server.cli("kb", "add", write("a.md", "Penguins."), "--project", f"{project}-files").returncode == 0
    server.script(assistant="Hello.")
    page.goto(talk(server, project, "Hi."))
    press(page, "Library")
    drop(page, "b.md", "Seals.")
    expect(page.get_by_label("Remove b.md")).to_be_visible()
    page.keyboard.press("Escape")
    press(page, "Delete")
    expect(page.locator("#threads")).to_have_text("No threads yet.")
    page.select_option("#project", f"{project}-files")
    page.reload()
    page.select_option("#project", project)
    page.goto(talk(server, project, "Again."))

    press(page, "Rename or delete the project")
    for name in (f"{project}-files", "南极 <b>"):
        page.get_by_label("Name", exact=True).fill(name)
        page.keyboard.press("Enter")
        if name.isascii():
            expect(page.locator("#sheet .banner")).to_contain_text("Another project has this name")
    expect(page.locator("#project option:checked")).to_have_text("南极 <b>")
    press(page, "Library")
    expect(page.get_by_label("Remove b.md")).to_be_visible()
    page.keyboard.press("Escape")

    press(page, "Rename or delete the project")
    press(page, "Delete the project")
    expect(page.locator("#project")).to_have_value("default")
    expect(page.locator(f"#project option[value='{project}']")).to_have_count(0)
    with server.client() as client:
        assert client.get("/page/threads", params={"project": project}).json()["threads"] == []
        assert client.get("/page/library", params={"project": project}).json() == []
        assert len(client.get("/page/library", params={"project": f"{project}-files"}).json()) == 1
    assert not [*(server.root / "home/uploads").glob("*/b.md")]


def test_threads_are_searched_renamed_and_dated_and_the_task_box_is_near(page, server, project):
    server.script(assistant=["企鹅住在南极。", "Seals swim."])
    addresses = [talk(server, project, task) for task in ("First.", "Second.")]
    page.goto(addresses[0])
    page.reload()
    expect(page.locator("#threads small")).to_contain_text([str(datetime.now().year)] * 2)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#task")).to_be_focused()
    page.press("#search", "Tab")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#threads a").first).to_be_focused()
    assert page.locator("#threads a[tabindex='0']").count() == 1

    press(page, "Rename")
    page.get_by_label("Name", exact=True).fill("Birds")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("Birds")
    for words, found in (("南极", ["Birds"]), ("ＳＥＡＬＳ second", ["Second."]), ("birds", ["Birds"]), ("%", [])):
        page.fill("#search", words)
        expect(page.locator("#threads a > span")).to_have_text(found)


def test_a_long_thread_opens_on_its_latest_turns(page, server, project):
    server.script(assistant="Yes.")
    tasks = [f"Task {n}." for n in range(5)]
    page.goto(talk(server, project, *tasks))
    expect(page.locator(".request")).to_have_text(tasks[2:])
    press(page, "Show earlier turns")
    expect(page.locator(".request")).to_have_text(tasks)
    expect(page.locator("#older")).to_be_hidden()


def test_a_retry_a_run_and_a_question_each_look_like_what_they_are(page, server, gate):
    server.script(supervisor=[Say("Overloaded", status=503), gate.before(json.dumps({"question": "For whom?"}))])
    send(page, "Do it.")
    expect(page.locator("#next")).to_contain_text("Try 2 follows")
    press(page, "New thread")
    expect(page.locator("#threads .mark")).to_have_text("Working")
    gate.set()
    expect(page.locator("#threads .mark")).to_have_text("Waits for you")
    page.locator("#threads a").click()
    expect(page.locator(".question")).to_have_text(re.compile(r"^A question for you\s*For whom\?\s*$"))
    expect(page.locator("#task")).to_have_attribute("placeholder", "Your answer")


def test_a_refused_key_says_where_to_set_it(page, server):
    server.script(supervisor=Say("No", status=401))
    send(page, "Hi.")
    expect(page.locator("#next")).to_contain_text(re.compile(r"DEEPSEEK_API_KEY.* \.env"))
    expect(page.locator("#threads .mark")).to_have_text("Unfinished")


def test_a_clicked_step_opens_in_sight(page, server):
    page.set_viewport_size({"width": 1000, "height": 560})
    server.script(supervisor=plan(**dict.fromkeys("abcdef", "research")), research="Nine.")
    send(page, "Do it.")
    expect(page.locator(".result")).to_be_visible()
    page.locator(".node").first.click()
    expect(page.locator("#step .prose")).to_be_in_viewport(ratio=1)


def test_the_live_text_of_sections_side_by_side_stays_with_one(page):
    follow = """async (chunks) => {
      const live = new (await import("/page/static/live.js")).Live();
      live.note({ kind: "custom", data: { type: "started", id: "s" } });
      return chunks.map(([id, content]) => {
        live.note({ kind: "messages", data: [{ id, content }, { step: "s" }] });
        return live.steps([{ id: "s" }])[0].progress.text;
      });
    }"""
    chunks = [("a", "One"), ("b", "Two"), ("a", " more"), ("b", " too"), ("a", " still")]
    assert page.evaluate(follow, chunks) == ["One", "Two", "Two", "Two too", "Two too"]


def test_axe_finds_nothing_serious_in_either_theme(page, server, check_accessibility):
    plans = [json.dumps({"question": "For whom?"}), plan(a="research"), answer("Hello.")]
    server.script(supervisor=plans, research="It opens at nine [1]. It has 77 doors [1].")
    page.check("#plan-first")
    drop(page, "hours.md", "It opens at nine.")
    expect(page.get_by_label("Remove hours.md")).to_be_visible()
    drop(page, ".hidden", "No.")
    expect(page.locator(".refused")).to_be_visible()
    send(page, "When does it open?")
    expect(page.locator(".question")).to_be_visible()
    send(page, "For children.")
    expect(page.locator(".ask")).to_be_visible()
    page.fill("#task", "More")
    check_accessibility()
    press(page, "Approve")
    expect(page.locator("#latest .result")).to_be_visible()
    page.locator(".node").click()
    expect(page.locator("#step .prose")).to_be_visible()
    check_accessibility()
    for panel in ("Library", "Rename or delete the project"):
        press(page, panel)
        check_accessibility()
        page.keyboard.press("Escape")


def test_new_thread_works_again_after_it_was_pressed_on_an_empty_page(browser, server):
    server.script(supervisor=answer("Hello."))
    with opened(browser, server.link) as page:
        press(page, "New thread")
        send(page, "Hi.")
        expect(page.locator(".result")).to_contain_text("Hello.")
        assert "thread=" in page.url
        press(page, "New thread")
        expect(page.locator("#welcome")).to_be_visible()
