"""The page in real Chromium, against `teamwright serve`."""

import json
import zipfile

import docx
import pytest
from playwright.sync_api import expect

from browsing import IN_CHROMIUM, downloaded, drop, opened, press, send
from helpers import eventually, write
from scripted import Endpoint, LoopbackServer, QuietHandler, Say, answer, echo, plan, planned, together, use
from serving import serving

pytestmark = IN_CHROMIUM

CHART = """```python
import matplotlib.pyplot as plt
plt.bar(["a", "b"], [1, 2])
plt.savefig("chart.png")
assert sum([1, 2]) == 3
```"""


def test_a_team_cites_an_upload_and_shows_its_evidence(page, server):
    research = [use("get_current_time", timezone="UTC"), "It opens at nine [1]."]
    server.script(supervisor=plan(a="research", b="writer a"), research=research, writer="**Come** at nine [1].")
    drop(page, "hours.md", "The shop opens at nine.")
    expect(page.get_by_label("Remove hours.md")).to_be_visible()
    send(page, "When does the shop open?")
    expect(page.locator(".result strong")).to_have_text("Come")
    expect(page.locator(".node .state")).to_have_text(["Done", "Done"])
    expect(page.locator(".node").first).to_contain_text("220 tokens")
    page.locator(".node").first.click()
    expect(page.locator("#step .call")).to_contain_text("get_current_time")
    expect(page.locator("#step .prose")).to_contain_text("It opens at nine")

    page.locator(".result").get_by_label("Source 1").press("Enter")
    expect(page.locator("#sheet blockquote")).to_have_text("The shop opens at nine.")
    page.keyboard.press("Escape")
    press(page, "Research · Citations ✓ passed")
    expect(page.locator("#sheet blockquote")).not_to_be_empty()
    page.keyboard.press("Escape")
    saved = downloaded(page, "Download Markdown").read_text()
    assert "\n\n**Come** at nine [1]. [? not confirmed]\n" in saved and saved.endswith("\n\nSources:\n- [1] hours.md\n")
    assert docx.Document(str(downloaded(page, "Download Word"))).paragraphs[1].text.startswith("Come at nine. [?")

    page.on("dialog", lambda question: question.accept())
    expect(page.locator("#threads a")).to_contain_text("When does the shop open?")
    press(page, "Delete")
    expect(page.locator("#threads")).to_have_text("No threads yet.")
    assert not [*(server.root / "home/uploads").glob("thread-*/hours.md")]


def test_a_reload_rejoins_the_run(page, server, gate):
    research = [Say("Looking at the clock.", "get_current_time", {"timezone": "UTC"}), gate.before("Nine.")]
    script = server.script(supervisor=plan(a="math", b="research", c="writer a b"), math="Four.", research=research)
    script.set(writer="FINISHED")
    send(page, "Do it.")
    for _ in range(2):
        expect(page.locator(".node .state")).to_have_text(["Done", "Working", "Waiting"])
        expect(page.locator("#step .streamed")).to_have_text("Looking at the clock.")
        expect(page.locator("#step .call")).to_contain_text('get_current_time {"timezone": "UTC"}')
        page.reload()
    expect(page.locator(".request")).to_have_text("Do it.")
    gate.set()
    expect(page.locator(".result")).to_contain_text("FINISHED")
    assert script.calls["supervisor"] == script.calls["writer"] == 1


def test_a_stream_that_gives_nothing_leaves_polling(page, server, gate):
    server.script(supervisor=plan(a="writer"), writer=gate.before("FINISHED"))
    page.route("**/stream", lambda route: route.fulfill(body=""))
    send(page, "Do it.")
    expect(page.locator(".node")).to_contain_text("TASK-a.")
    gate.set()
    expect(page.locator(".result")).to_contain_text("FINISHED")


def test_a_stopped_run_and_a_failed_one_resume(page, server, gate):
    writer = [gate.before("LATE"), Say("No", status=402), "FINISHED"]
    script = server.script(supervisor=plan(a="research", b="writer a"), research="Nine.", writer=writer)
    send(page, "Do it.")
    eventually(lambda: script.heard["writer"])
    press(page, "Stop")
    press(page, "Resume")
    expect(page.locator(".node .state")).to_have_text(["Done", "Failed"])
    expect(page.locator(".result")).to_contain_text("no balance")
    press(page, "Resume")
    expect(page.locator(".result")).to_contain_text("FINISHED")
    assert script.calls == {"supervisor": 1, "research": 1, "writer": 3}


def test_a_failure_of_the_supervisor_is_told(page, server):
    server.script(supervisor=[Say("No", status=402), answer("Hello.")])
    send(page, "Hi.")
    expect(page.locator("#next .banner")).to_contain_text("no balance")
    page.reload()
    expect(page.locator("#next .banner")).to_contain_text("no balance")
    press(page, "Resume")
    expect(page.locator(".result .prose")).to_have_text("Hello.")


def test_a_task_that_cannot_begin_comes_back(page, server):
    settings = server.root / "folder/.env"
    sound = settings.read_text()
    settings.write_text(f"{sound}TEAMWRIGHT_MODEL_SUPERVISOR=nobody:x\n")
    try:
        send(page, "Hi.")
        expect(page.locator("#next .banner")).to_contain_text("TEAMWRIGHT_MODEL_SUPERVISOR")
        expect(page.locator("#task")).to_have_value("Hi.")
    finally:
        settings.write_text(sound)


def test_a_plan_is_amended_and_approved_and_a_question_answered(page, server):
    step = {"id": "b", "agent": "writer", "task": "TASK-b.", "language": "es", "length": {"unit": "words", "max": 9}}
    plans = [json.dumps({"question": "For whom?"}), plan(a="math"), json.dumps({"steps": [step]})]
    script = server.script(supervisor=plans, writer="FINISHED")
    page.check("#plan-first")
    send(page, "Do it.")
    expect(page.locator(".result")).to_contain_text("For whom?")
    send(page, "For children.")
    page.get_by_label("how the plan should change").fill("No sums.")
    press(page, "Change the plan")
    expect(page.locator(".node")).to_contain_text("TASK-b.")
    expect(page.locator(".node")).to_contain_text("≤ 9 words · Spanish")
    assert "writer" not in script.calls
    press(page, "Approve")
    expect(page.locator("#latest")).to_contain_text("FINISHED")
    assert "No sums." in script.heard["writer"][0]


def test_calls_on_the_clis_thread_are_approved_one_by_one(page, server, project):
    notes = write("app/notes.txt", "old\n")
    calls = [use("write_file", path=name, content="new\n") for name in ("notes.txt", "other.txt")]
    calls[0].text = "<b>Both</b> are stale."
    script = server.script(assistant=[together(*calls), "Done."])
    script.set(supervisor=answer("Hello."))
    send(page, "Hi.")
    expect(page.locator(".result")).to_contain_text("Hello.")
    press(page, "New thread")
    assert server.cli("ask", "Edit.", "--continue", "--project", project, "--workspace", notes.parent).returncode == 4
    page.locator("#threads a").click()
    expect(page.locator(".ask del", has_text="-old")).to_be_visible()
    first, second = page.locator(".ask").all()
    expect(first.locator(".said")).to_have_text("The agent says: <b>Both</b> are stale.")
    second.get_by_role("textbox").fill("Not that.")
    press(first, "Approve")
    expect(page.locator(".ask")).to_have_count(1)
    press(page, "Reject")
    assert downloaded(page, "↓ notes.txt").read_text() == "new\n"
    assert not notes.with_name("other.txt").exists() and "Not that." in script.heard["assistant"][-1]


def test_the_pipelines_edits_show_as_a_diff(page, server):
    server.script(corrector="The cat sleeps on the mat all day long.", polisher=echo)
    page.select_option("#graph", "pipeline")
    page.fill("#draft", "The cat sleep on the mat all day long.")
    press(page, "Send")
    expect(page.locator(".result")).to_contain_text("The cat sleeps")
    page.locator(".node").nth(1).click()
    expect(page.locator("#step :is(del, ins)")).to_have_text(["sleep", "sleeps"])


@pytest.mark.bubblewrap
def test_a_chart_shows_in_place(page, server):
    server.script(supervisor=plan(a="code"), code=CHART)
    send(page, "Draw it.")
    expect(page.locator(".result img")).to_have_js_property("naturalWidth", 640)
    assert "result_files/chart.png" in zipfile.ZipFile(downloaded(page, "Download Markdown")).namelist()


def test_text_stays_text_and_nothing_is_fetched(page, server):
    class Pictures(QuietHandler):
        def do_GET(self):
            fetched.append(self.path)

    fetched, script = [], "<script>window.ran = 1</script><img src=x onerror=window.ran=1>"
    with LoopbackServer(Pictures) as elsewhere:
        text = f"{script} ![far]({elsewhere.origin}/a.png) [go](javascript:window.ran=1) $x^2$"
        server.script(supervisor=planned({"id": "a", "agent": "research", "task": script}), research=f"{text} [1]")
        drop(page, "page.txt", script)
        expect(page.get_by_label("Remove page.txt")).to_be_visible()
        send(page, text)
        page.locator(".result").get_by_label("Source 1").click()
        for place in (".result", ".request", ".node", "#sheet", "#title", "#threads"):
            expect(page.locator(place)).to_contain_text(script)
        expect(page.locator(".result math msup")).to_have_count(1)
        assert page.locator("main img, body script, a[href^=javascript]").count() == 0
        assert (page.evaluate("window.ran"), fetched) == (None, [])


def test_the_library_takes_a_file_and_refuses_a_bad_name(page, server, project):
    press(page, "Library")
    with page.expect_file_chooser() as chooser:
        press(page, "Add files")
    chooser.value.set_files([write("企鹅.md", "企鹅住在南极。"), write(".a.md", "Text.")])
    expect(page.locator("#sheet .banner")).to_contain_text(".a.md: The name")
    expect(page.get_by_label("Remove 企鹅.md")).to_be_visible()
    assert "企鹅.md" in server.cli("kb", "list", "--project", project).stdout
    page.on("dialog", lambda question: question.accept())
    press(page, "Remove 企鹅.md")
    expect(page.locator("#library-files li")).to_have_count(0)


def test_a_phone_in_chinese_asks_for_the_token_and_fits(browser, server):
    server.script(supervisor=answer("| 很长的表头 " * 12 + "|\n" + "|-" * 12 + "|\n\n**注意：**请看表。"))
    with opened(browser, server.origin, locale="zh-CN", viewport={"width": 360, "height": 700}) as page:
        page.locator("#token").fill(server.token)
        with page.expect_navigation():
            press(page, "进入")
        send(page, "你好")
        expect(page.locator(".result strong")).to_have_text("注意：")
        assert page.evaluate("[document.body.scrollWidth, document.getElementById('scroll').scrollWidth]") == [360] * 2
        press(page, "对话列表")
        press(page, "English")
        expect(page.locator("#send")).to_have_text("Send")


def test_both_languages_have_the_same_words(page):
    names = """async (language) => Object.entries((await import(`/page/static/${language}.js`)).default)
        .flatMap(([name, words]) => typeof words === "object" ? Object.keys(words).map((key) => name + key) : name)"""
    assert page.evaluate(names, "zh") == page.evaluate(names, "en") != []


def test_a_server_that_goes_away_loses_neither_the_run_nor_what_was_typed(browser, tmp_path, gate):
    with Endpoint() as endpoint, serving(tmp_path, endpoint) as first, opened(browser, first.link) as page:
        script = first.script(supervisor=plan(a="writer"), writer=[gate.before("LATE"), "FINISHED"])
        send(page, "Do it.")
        eventually(lambda: script.heard["writer"])
        page.fill("#task", "Half a thought")
        first.process.terminate()
        assert first.process.wait(60) == 0
        expect(page.locator("#offline")).to_be_visible()
        assert [path.name for path in (tmp_path / "folder").iterdir()] == [".env"]
        with serving(tmp_path, endpoint, first.origin.rpartition(":")[2]) as second:
            expect(page.locator("#token")).to_be_visible()
            page.goto(second.link)
            press(page, "Resume")
            expect(page.locator(".result")).to_contain_text("FINISHED")
            expect(page.locator("#task")).to_have_value("Half a thought")
            assert "token" not in page.url and script.calls["supervisor"] == 1


POLICY = "# Travel\n\nThe company repays hotels up to\n650 yuan a night. Taxis are <b>not</b> repaid.\n"
HOTELS, TAXIS, PAPERS = "Lodging is covered to 650 yuan [1].", "**Cab fares** are refunded [1].", "Bring papers [1]."
REASON = "<img src=x> It says the opposite."
VERDICTS = {
    "Lodging": {"verdict": "supported", "quote": "repays hotels up to 650 yuan a night"},
    "Cab": {"verdict": "contradicted", "quote": "Taxis are <b>not</b> repaid", "reason": REASON},
}


def verifier(prompt):
    asked = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"n": ')]
    entries = [{"n": one["n"], **VERDICTS[word]} for one in asked for word in VERDICTS if word in one["sentence"]]
    return json.dumps({"claims": entries})


def test_a_sentence_shows_its_verdict_in_any_turn_and_language(page, server, browser):
    research = f"{HOTELS} {PAPERS}\n\n| Cost | Rule |\n|---|---|\n| Travel | {TAXIS} |"
    server.script(supervisor=plan(a="research"), research=research, verifier=verifier)
    drop(page, "policy.md", POLICY)
    expect(page.get_by_label("Remove policy.md")).to_be_visible()
    send(page, "What is repaid?")
    result = page.locator(".result").first
    card, marks = result.locator(".verdict-card"), result.locator("[data-verdict]")
    expect(result.locator(".verdicts")).to_have_text("1 of 3 confirmed, 1 not confirmed, 1 contradicted")
    expect(marks).to_have_text(["✓", "? not confirmed", "✕ contradicted"])
    expect(result.locator("td")).to_have_count(2)

    assert "are refunded [1]. [✗ contradicted] |" in downloaded(page, "Download Markdown").read_text()
    comments = docx.Document(str(downloaded(page, "Download Word"))).comments
    assert [comment.text.split("\n")[0] for comment in comments] == ["? not confirmed", "✗ contradicted"]

    server.script(supervisor=plan(a="research"), research=HOTELS, verifier=verifier)
    send(page, "And hotels?")
    expect(page.locator(".verdicts").nth(1)).to_have_text("1 of 1 confirmed")
    marks.nth(2).focus()
    expect(card).to_contain_text(REASON)
    expect(card.locator("mark")).to_have_text("Taxis are <b>not</b> repaid")
    expect(card).to_contain_text("[1] policy.md · Travel")
    page.keyboard.press("Escape")
    expect(card).to_be_hidden()
    result.get_by_label("Source 1").first.press("Tab")
    expect(card.locator("b")).to_have_text("✓ confirmed")
    expect(card.locator("mark")).to_have_text("repays hotels up to 650 yuan a night")
    page.locator("#task").click()
    expect(card).to_be_hidden()

    with opened(browser, server.link, locale="zh-CN") as chinese:
        chinese.goto(page.url)
        expect(chinese.locator(".verdicts").first).to_have_text("3 句中 1 句已确认，1 句未确认，1 句与原文矛盾")
        chinese.locator("[data-verdict]").nth(1).click()
        expect(chinese.locator("#sheet .above b")).to_have_text("? 未确认")


def test_the_preview_reads_blocks_and_keeps_its_text_while_edits_arrive(page):
    edits = '```json\n{"edits": [{"old": "Wrong", "new": "Right"}]}\n```'
    chunks = [("a", [{"type": "thinking", "thinking": "Hm."}]), ("a", [{"type": "text", "text": "Wrong"}, " text."])]
    chunks += [*(("b", sign) for sign in edits), ("c", "New.")]
    follow = """async (chunks) => {
      const live = new (await import("/page/static/live.js")).Live();
      live.note({ kind: "custom", data: { type: "started", id: "s" } });
      return chunks.map(([id, content]) => {
        live.note({ kind: "messages", data: [{ id, content }, { step: "s" }] });
        return live.steps([{ id: "s" }])[0].progress.text;
      });
    }"""
    assert page.evaluate(follow, chunks) == ["", *["Wrong text."] * (1 + len(edits)), "New."]
