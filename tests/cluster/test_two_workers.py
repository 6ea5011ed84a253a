"""Two workers on real servers. `tests/cluster/run` installs what they need."""

import json
import re
import shutil
import time
from collections import Counter
from importlib.util import find_spec

import pytest

if not find_spec("aegra_api"):
    pytest.skip("run these with tests/cluster/run", allow_module_level=True)

from machines import JOBS, cluster_in
from owners import CHECKS, HELLO
from playwright.sync_api import expect, sync_playwright

from helpers import eventually
from scripted import Endpoint, LoopbackServer, QuietHandler, Script, answer, plan, use

pytestmark = pytest.mark.slow
RUNS = 50


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, endpoint):
    with cluster_in(tmp_path_factory.mktemp("cluster"), endpoint) as cluster:
        cluster.workers = cluster.start_workers(2)
        yield cluster


@pytest.fixture
def north(cluster):
    return cluster.client(cluster.workers[0], "north")


@pytest.fixture
def south(cluster):
    return cluster.client(cluster.workers[1], "south")


def new_thread(client):
    return client.post("/threads", json={}).json()["thread_id"]


@pytest.mark.parametrize("check", CHECKS)
def test_users_are_kept_apart(north, south, endpoint, check):
    check(north, south, endpoint)


def test_a_thread_has_one_run_at_a_time(cluster, north, endpoint, gate):
    endpoint.script = Script(supervisor=gate.before(answer("Hi.")))
    elsewhere, thread = cluster.client(cluster.workers[1], "north"), new_thread(north)
    run = north.post(f"/threads/{thread}/runs", json=HELLO).json()["run_id"]
    eventually(lambda: endpoint.script.calls)
    refused = elsewhere.post(f"/threads/{thread}/runs", json=HELLO)
    assert refused.status_code == 409 and "Another run" in refused.text
    # This route asks for the lock itself, as a run that won a race with the refusal above would.
    for client in (north, elsewhere):
        assert "Another run" in client.delete(f"/page/threads/{thread}").text
    gate.set()
    assert elsewhere.get(f"/threads/{thread}/runs/{run}/join").json()["result"] == "Hi."
    assert endpoint.script.calls == {"supervisor": 1}


def test_a_chat_apps_chat_goes_on_through_any_worker(cluster, endpoint):
    endpoint.script = Script(supervisor=[json.dumps({"question": "Which city?"}), plan(a="writer")], writer="A poem.")
    messages = []
    for worker, text in zip(cluster.workers, ("Write about my city.", "Lyon."), strict=True):
        messages.append({"role": "user", "content": text})
        reply = cluster.client(worker, "east").post(
            "/v1/chat/completions", json={"model": "team", "messages": messages}
        )
        messages.append(reply.json()["choices"][0]["message"])
    assert [message["content"] for message in messages[1::2]] == ["Which city?", "A poem."]
    assert cluster.query('SELECT count(*) FROM threads WHERE "user" = %s', "east") == [(1,)]


def test_a_thread_stays_small_and_is_deleted_whole(cluster, north, endpoint):
    endpoint.script, thread = Script(supervisor=answer("Hi.")), new_thread(north)
    tables = ["checkpoints", "checkpoint_writes", "checkpoint_blobs", "runs"]

    def rows():
        return [cluster.query(f"SELECT count(*) FROM {table} WHERE thread_id = %s", thread)[0][0] for table in tables]

    sizes = []
    for _ in range(3):
        north.post(f"/threads/{thread}/runs/wait", json=HELLO)
        sizes.append(rows()[:3])
    # One more checkpoint for each turn, and no more writes.
    assert sizes[2][:2] == [sizes[1][0] + 1, sizes[1][1]]
    exported = json.loads(cluster.cli("threads", "export", thread, "--user", "north", "--json"))
    assert (exported["title"], exported["graph"], len(exported["messages"])) == ("Hello.", "team", 6)
    cluster.cli("threads", "delete", thread, "--user", "north")
    assert rows() == [0] * 4 and north.get(f"/page/threads/{thread}").status_code == 404


def test_an_approved_command_has_no_network(north, endpoint):
    reached = []

    class Listener(QuietHandler):
        def do_GET(self):
            reached.append(self.path)
            self.respond(200)

    with LoopbackServer(Listener) as server:
        command = f"python -c \"import urllib.request as u; u.urlopen('{server.origin}')\""
        endpoint.script = Script(assistant=[use("run_command", command=command, network=True), "Done."])
        path = f"/threads/{new_thread(north)}/runs/wait"
        north.post(path, json=HELLO | {"assistant_id": "assistant"})
        approval = {"assistant_id": "assistant", "command": {"resume": {"decisions": [{"type": "approve"}]}}}
        assert north.post(path, json=approval).json()["status"] == "done"
    assert "URLError" in endpoint.script.heard["assistant"][1] and not reached


@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium is installed")
def test_the_page_runs_a_job_on_its_users_library(cluster, north, south, endpoint, gate):
    north.put("/page/library?name=hours.md", content="The shop opens at nine.").raise_for_status()
    assert south.get("/page/library").json() == []
    endpoint.script = Script(
        supervisor=plan(a="research", b="writer a"), research="Nine [1].", writer=gate.before("It opens at nine [1].")
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(locale="en")
        page.goto(f"{cluster.workers[1].origin}/#token={cluster.tokens['north']}")
        expect(page.locator("#send")).to_be_enabled(timeout=60_000)
        page.fill("#task", "When does the shop open?")
        page.press("#task", "Enter")
        page.get_by_text("TASK-b.").first.wait_for()
        eventually(lambda: endpoint.script.heard["writer"])
        page.reload()
        page.get_by_text("TASK-b.").first.wait_for()
        page.get_by_role("button", name="Stop", exact=True).click()
        page.get_by_role("button", name="Resume", exact=True).click()
        gate.set()
        expect(page.get_by_role("article")).to_contain_text("It opens at nine", timeout=60_000)
        expect(page.get_by_role("button", name="hours.md")).to_be_visible()
    assert endpoint.script.calls["research"] == 1
    assert "The shop opens at nine." in endpoint.script.heard["research"][0]


def test_killing_a_worker_loses_no_run_and_repeats_no_finished_step(cluster, north, south, endpoint, gate):
    """It comes last, since it leaves one worker."""
    endpoint.script = script = Script(supervisor=plan(a="math", b="writer a"), math="Sum", writer=gate.before("Text."))
    began, threads = time.monotonic(), []
    for number, client in enumerate([north, south] * (RUNS // 2)):
        threads.append(new_thread(client))
        job = HELLO | {"input": {"task": f"JOB-{number}."}}
        client.post(f"/threads/{threads[-1]}/runs", json=job).raise_for_status()
    eventually(lambda: len(script.heard["writer"]) == 2 * JOBS)
    shares = cluster.query("SELECT count(*) FROM runs WHERE status = 'running' GROUP BY claimed_by")
    assert shares == [(JOBS,), (JOBS,)]
    cluster.workers[1].kill()
    cluster.workers[1].wait()
    killed = time.monotonic()
    gate.set()

    def outcomes():
        time.sleep(0.2)
        found = Counter(
            cluster.query("SELECT status, output ->> 'result' FROM runs WHERE thread_id = ANY(%s)", threads)
        )
        return not any(status in ("pending", "running") for status, _ in found) and found

    assert eventually(outcomes) == {("success", "Text."): RUNS}
    # Only the calls that were cut short are made again.
    assert script.calls == {"supervisor": RUNS, "math": RUNS, "writer": RUNS + JOBS}
    assert len({re.search(r"JOB-\d+", prompt)[0] for prompt in script.heard["math"]}) == RUNS
    assert all(len(north.get(f"/page/threads/{thread}").json()["messages"]) == 2 for thread in threads[::2])
    now = time.monotonic()
    print(f"\n{RUNS} runs in {now - began:.0f} s, {now - killed:.0f} s of them after the kill; calls: {script.calls}")
