"""The page in real Chromium: what belongs to a project, a thread, a turn or a decision stays with it."""

import zipfile
from uuid import uuid4

import pytest
from playwright.sync_api import expect
from test_page import CHART
from test_page_recovery import held

from browsing import IN_CHROMIUM, drop, opened, press, send
from helpers import eventually, write
from scripted import Endpoint, answer, echo, plan, together, use
from serving import serving

pytestmark = IN_CHROMIUM


def two_calls(page, server, project):
    notes = write("app/notes.txt", "old\n")
    calls = [use("write_file", path=name, content="new\n") for name in ("notes.txt", "other.txt")]
    server.script(assistant=[together(*calls), "Done."])
    assert server.cli("ask", "Edit.", "--project", project, "--workspace", notes.parent).returncode == 4
    page.locator("#threads a").click()
    expect(page.locator(".ask")).to_have_count(2)
    return notes


def test_a_button_from_before_a_restart_acts_in_sight_and_the_old_link_signs_nobody_out(browser, tmp_path, gate):
    with Endpoint() as endpoint, serving(tmp_path, endpoint) as first, opened(browser, first.link) as page:
        first.script(supervisor=plan(a="writer"), writer=gate.before("FINISHED"))
        page.check("#plan-first")
        send(page, "Do it.")
        expect(page.locator(".ask")).to_be_visible()
        first.process.terminate()
        first.process.wait(60)
        with serving(tmp_path, endpoint, first.origin.rpartition(":")[2]) as second:
            page.goto(second.link)
            press(page, "Approve")
            expect(page.locator(".node .state")).to_have_text("Working")
            bookmark = page.context.new_page()
            bookmark.goto(first.link)
            expect(bookmark.locator("#threads a")).to_contain_text("Do it.")
            gate.set()
            expect(page.locator(".result")).to_contain_text("FINISHED")
            assert page.evaluate("localStorage.token") == second.token


def test_a_whole_link_serves_as_the_token_and_a_wrong_one_is_told(browser, server):
    with opened(browser, server.origin) as page:
        page.fill("#token", "错的")
        press(page, "Enter")
        expect(page.locator("#sheet .banner")).to_contain_text("does not take this token")
        page.fill("#token", f" {server.link} ")
        with page.expect_navigation():
            press(page, "Enter")
        expect(page.locator("#threads li")).not_to_have_count(0)
        expect(page.locator("#token")).to_be_hidden()


def test_each_tab_has_its_own_draft_and_a_closed_one_leaves_it_to_the_next(page):
    page.fill("#task", "Mine")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#threads li")).to_be_visible()
    assert other.input_value("#task") == ""
    other.fill("#task", "Theirs")
    page.reload()
    expect(page.locator("#task")).to_have_value("Mine")
    other.goto("about:blank")
    third = page.context.new_page()
    third.goto(page.url)
    expect(third.locator("#task")).to_have_value("Theirs")


def test_a_decision_is_on_the_server_at_once_or_is_seen_not_to_be(page, server, project):
    notes = two_calls(page, server, project)
    press(page.locator(".ask").last, "Reject")
    expect(page.locator(".ask")).to_have_count(1)
    page.reload()
    expect(page.locator(".ask pre")).to_contain_text(["-old"])
    page.context.set_offline(True)
    press(page, "Approve")
    expect(page.locator("#problem")).to_contain_text("did not confirm")
    page.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    assert notes.read_text() == "old\n"
    press(page, "Approve")
    expect(page.locator(".result")).to_contain_text("Done.")
    assert notes.read_text() == "new\n" and not notes.with_name("other.txt").exists()


@pytest.mark.parametrize(("choice", "told"), [("Approve", "FINISHED"), ("Reject", "The new plan was rejected")])
def test_a_replacement_plan_waits_for_approval_too(page, server, choice, told):
    plans = [plan(a="research", b="math"), plan(c="writer a")]
    script = server.script(supervisor=plans, research="Nine.", math="", writer="FINISHED")
    page.check("#plan-first")
    send(page, "Do it.")
    press(page, "Approve")
    expect(page.locator(".ask h2")).to_contain_text("The plan has changed")
    assert "writer" not in script.calls
    press(page, choice)
    expect(page.locator(".result")).to_contain_text(told)
    assert ("Nine." in page.inner_text(".result")) == ("writer" not in script.calls) == (choice == "Reject")


def test_the_composers_choices_outlast_a_reload(page):
    page.check("#plan-first")
    page.select_option("#graph", "pipeline")
    page.fill("#draft", "My draft.")
    page.reload()
    expect(page.locator("#draft")).to_have_value("My draft.")
    page.select_option("#graph", "team")
    expect(page.locator("#plan-first")).to_be_checked()


def test_a_new_task_drops_a_waiting_plan_only_if_the_user_says_so(page, server):
    script = server.script(supervisor=[answer("Hello."), plan(a="writer"), answer("Bye.")])
    send(page, "Hi.")
    expect(page.locator(".result")).to_contain_text("Hello.")
    behind = page.context.new_page()
    behind.goto(page.url)
    expect(behind.locator("#send")).to_be_enabled()
    page.check("#plan-first")
    send(page, "Do it.")
    expect(page.locator(".ask")).to_be_visible()
    send(behind, "Unaware.")
    expect(behind.locator("#problem")).to_contain_text("your task was not sent")
    expect(behind.locator("#task")).to_have_value("Unaware.")
    expect(behind.locator(".ask")).to_be_visible()

    page.once("dialog", lambda question: question.dismiss())
    send(page, "yes")
    expect(page.locator("#notices")).to_contain_text("Sending a new task drops it")
    assert page.input_value("#task") == "yes" and script.calls == {"supervisor": 2}
    page.once("dialog", lambda question: question.accept())
    send(page, "Never mind.")
    expect(page.locator("#latest")).to_contain_text("Bye.")


def test_slow_uploads_stay_with_their_project_and_thread(page, server, project):
    to_library, to_thread, other = held(page, "**/page/library?*"), held(page, "**/documents?*"), uuid4().hex
    drop(page, "attached.md", "One.")
    press(page, "Library")
    drop(page, "slow.md", "Two.")
    expect(page.locator("#library-files")).to_contain_text("Reading slow.md")
    page.goto(f"{server.origin}/#project={other}")
    press(page, "Library")
    expect(page.locator("#sheet-title")).to_contain_text(other)
    for release in (to_library, to_thread):
        with page.expect_response(lambda reply: reply.request.method == "GET" and f"project={project}" in reply.url):
            release()
    expect(page.locator("#threads")).to_have_text("No threads yet.")
    assert ".md" not in page.inner_text("body") and "thread=" not in page.url

    page.goto(f"{server.origin}/#project={project}")
    page.locator("#threads a").click()
    expect(page.get_by_label("Remove attached.md")).to_be_visible()
    press(page, "Library")
    asked = []
    page.once("dialog", lambda question: asked.append(question.message) or question.dismiss())
    press(page, "Remove slow.md")
    with server.client() as client:
        assert len(client.get("/page/library", params={"project": project}).json()) == 1 and project in asked[0]


def test_refusals_stay_until_they_are_dismissed(page):
    press(page, "Library")
    drop(page, "empty.md", "")
    page.keyboard.press("Escape")
    drop(page, ".first", "One.")
    expect(page.locator("#notices")).to_contain_text(".first")
    drop(page, "等等...终稿.txt", "Two.")
    expect(page.get_by_label("Remove 等等...终稿.txt")).to_be_visible()
    expect(page.locator("#notices .refused")).to_contain_text(["empty.md", ".first"])
    press(page.locator("#notices .refused").first, "Dismiss")
    expect(page.locator("#notices .refused")).to_contain_text([".first"])


def test_a_question_waits_for_the_files_that_are_being_read(page, server):
    script = server.script(supervisor=plan(a="research"), research="At nine [1].")
    release = held(page, "**/page/library?*")
    for name, text in (("empty.md", ""), ("hours.md", "The shop opens at nine.")):
        press(page, "Library")
        drop(page, name, text)
        page.keyboard.press("Escape")
        send(page, "When does the shop open?")
        expect(page.locator("#next")).to_contain_text(f"once these are read: {name}")
        assert not script.calls
        release()
        if not text:
            expect(page.locator("#problem")).to_contain_text("your task was not sent")
            expect(page.locator("#task")).to_have_value("When does the shop open?")
    expect(page.locator(".result footer")).to_contain_text("hours.md")


def test_a_dropped_folder_gives_its_files(page):
    folder = write("case/a/notes.md", "One.").parent.parent.resolve()
    for name in ("b/notes.md", "合同.txt", ".git/config"):
        write(folder / name, f"Text of {name}.")
    devtools, data = page.context.new_cdp_session(page), {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})
    expect(page.locator("#documents button")).to_have_count(3)
    names = {"case - a - notes.md✕", "case - b - notes.md✕", "合同.txt✕"}
    assert {*page.locator("#documents li").all_text_contents()} == names
    expect(page.locator("#offline")).to_be_hidden()


@pytest.mark.bubblewrap
def test_each_turn_keeps_its_own_chart(page, server):
    smaller = CHART.replace('"chart.png"', '"chart.png", dpi=50')
    server.script(supervisor=plan(a="code"), code=[CHART, smaller])
    for turns in (1, 2):
        send(page, "Draw it.")
        expect(page.locator(".result")).to_have_count(turns)
    page.reload()
    charts = []
    for result, width in zip((page.locator(".result").first, page.locator("#latest .result")), (640, 320), strict=True):
        expect(result.locator("img")).to_have_js_property("naturalWidth", width)
        files = {}
        for name in ("↓ chart.png", "Download Markdown", "Download Word"):
            with page.expect_download() as download:
                press(result, name)
            files[name] = download.value.path()
        charts.append(files["↓ chart.png"].read_bytes())
        assert zipfile.ZipFile(files["Download Markdown"]).read("result_files/chart.png") == charts[-1]
        assert zipfile.ZipFile(files["Download Word"]).read("word/media/image1.png") == charts[-1]
    assert charts[0] != charts[1]


def test_an_earlier_turn_keeps_its_pasted_draft_and_diffs(page, server):
    server.script(corrector=["The cat sleeps on the mat all day long.", echo], polisher=echo)
    page.select_option("#graph", "pipeline")
    for turns, draft in enumerate(("The cat sleep on the mat all day long.", "A dog barks at the door."), 1):
        page.fill("#draft", draft)
        press(page, "Send")
        expect(page.locator(".result")).to_have_count(turns)
    page.reload()
    earlier = page.locator(".earlier-plan")
    earlier.get_by_text("Steps").click()
    earlier.locator(".node").first.click()
    expect(earlier.locator(".step")).to_contain_text("The cat sleep on the mat")
    earlier.locator(".node").nth(1).click()
    expect(earlier.locator(".step :is(del, ins)")).to_have_text(["sleep", "sleeps"])


def test_a_step_that_was_set_aside_keeps_its_failed_check_and_its_sources(page, server, gate):
    research = "The shop opens at nine [1]. It has 77 doors [1]."
    plans = [plan(a="research", b="writer a"), answer("Hello.")]
    script = server.script(supervisor=plans, research=research, writer=gate.before("LATE"))
    drop(page, "hours.md", "The shop opens at nine.")
    send(page, "When does the shop open?")
    eventually(lambda: page.wait_for_timeout(10) or script.heard["writer"])
    expect(page.locator(".node .state")).to_have_text(["Failed a check", "Working"])
    press(page, "Stop")
    expect(page.locator(".ask")).to_be_visible()
    send(page, "Hi.")
    expect(page.locator("#latest")).to_contain_text("Hello.")
    aside = page.locator("#earlier .result")
    expect(aside.locator("footer")).to_contain_text("hours.md")
    expect(aside.locator(".check .failed").first).to_be_visible()
