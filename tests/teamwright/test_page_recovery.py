"""The page in real Chromium, when it is behind the server or something comes in between."""

import json

from playwright.sync_api import expect

from browsing import IN_CHROMIUM, drop, opened, press, send
from helpers import eventually
from scripted import Endpoint, answer, plan
from serving import serving

pytestmark = IN_CHROMIUM


def held(page, pattern):
    """Holds the uploads to `pattern` back. The function that is returned lets the only one go."""
    routes = []
    page.route(pattern, lambda route: routes.append(route) if route.request.method == "PUT" else route.continue_())

    def release():
        eventually(lambda: page.wait_for_timeout(10) or routes)
        assert len(routes) == 1
        routes.pop().continue_()

    return release


def test_an_approval_holds_only_for_what_was_shown(page, server):
    script = server.script(supervisor=[plan(a="math"), plan(b="writer")], writer="UNSEEN")
    page.check("#plan-first")
    send(page, "Do it.")
    expect(page.locator(".ask")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_label("how the plan should change").fill("No sums.")
    press(other, "Change the plan")
    expect(other.locator(".ask")).to_be_visible()
    expect(other.locator(".node")).to_contain_text("TASK-b.")
    press(page, "Approve")
    expect(page.locator("#problem")).to_contain_text("your answer was not sent")
    expect(page.locator(".node")).to_contain_text("TASK-b.")
    expect(page.locator(".ask, .result")).to_be_visible()
    assert "writer" not in script.calls
    press(page, "Approve")
    expect(page.locator(".result")).to_contain_text("UNSEEN")


def test_a_file_that_is_dropped_while_another_is_read_waits_its_turn(page):
    release = held(page, "**/documents?*")
    drop(page, "first.md", "One.")
    drop(page, "second.md", "Two.")
    expect(page.locator("#documents .busy")).to_have_count(2)
    release()
    release()
    assert page.locator("#problem").text_content() == ""
    expect(page.locator("#documents li")).to_have_text(["first.md✕", "second.md✕"])


def test_a_project_that_has_only_a_library_stays_in_the_list(server, project):
    with server.client() as client:
        assert client.put("/page/library", params={"project": project, "name": "a.md"}, content="One.").is_success
        assert project in client.get("/page/threads").json()["projects"]
        assert client.get("/page/threads", params={"project": project}).json()["threads"] == []


def test_plan_first_outlasts_a_question_and_a_reload(page, server):
    script = server.script(supervisor=[json.dumps({"question": "For whom?"}), plan(a="writer")], writer="UNSEEN")
    page.check("#plan-first")
    send(page, "Do it.")
    expect(page.locator(".result")).to_contain_text("For whom?")
    page.reload()
    expect(page.locator(".result")).to_contain_text("For whom?")
    send(page, "For children.")
    expect(page.locator(".node")).to_be_visible()
    expect(page.locator(".ask, #latest .result")).to_be_visible()
    assert "writer" not in script.calls


def test_one_failed_request_does_not_end_the_following_of_a_run(page, server, gate):
    server.script(supervisor=plan(a="writer"), writer=gate.before("FINISHED"))
    send(page, "Do it.")
    expect(page.locator(".node .state")).to_have_text("Working")
    page.route("**/state", lambda route: route.fulfill(status=500), times=1)
    expect(page.locator("#problem")).to_have_text("HTTP 500")
    gate.set()
    expect(page.locator(".result")).to_contain_text("FINISHED")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_task_whose_receipt_is_lost_does_not_come_back_to_be_sent_again(page, server):
    server.script(supervisor=answer("Hello."))
    page.route("**/runs", lambda route: route.fetch() and route.abort(), times=1)
    send(page, "Hi.")
    expect(page.locator(".result")).to_contain_text("Hello.")
    assert page.input_value("#task") == ""


def test_a_task_that_has_not_begun_outlasts_a_reload_and_a_restart(browser, tmp_path):
    def queue(route):
        route.continue_(post_data=route.request.post_data_json | {"after_seconds": 600})

    with Endpoint() as endpoint, serving(tmp_path, endpoint) as first, opened(browser, first.link) as page:
        page.route("**/runs", queue)
        send(page, "A long brief.")
        expect(page.locator("#stop")).to_be_visible()
        page.reload()
        expect(page.locator("#stop")).to_be_visible()
        assert page.locator(".request").all_text_contents() == ["A long brief."]
        first.process.terminate()
        first.process.wait(60)
        with serving(tmp_path, endpoint, first.origin.rpartition(":")[2]) as second:
            page.goto(second.link)
            expect(page.locator("#task")).to_have_value("A long brief.")
