"""`teamwright studio`, driven through the routes that Studio uses."""

import json

import pytest

from teamwright.web.local import STUDIO

from helpers import ROOT, eventually, write
from scripted import Endpoint, Say, answer
from serving import serving

pytestmark = pytest.mark.slow

COMMAND = ("studio", "--no-browser")
LAWYER = "---\nname: lawyer\ndescription: Reviews contracts\n---\nYou review contracts.\n"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    root = tmp_path_factory.mktemp("studio")
    write(root / "folder/.teamwright/agents/lawyer.md", LAWYER)
    with Endpoint() as endpoint, serving(root, endpoint, command=COMMAND) as served:
        yield served


def say(client, thread, text, **options):
    given = {"messages": [{"type": "human", "content": text}]}
    return client.post(f"/threads/{thread}/runs/wait", json={"assistant_id": "team", "input": given} | options).json()


def texts(values):
    return [message["content"] for message in values.get("messages", [])]


def checkpoint_before(client, thread, text):
    """As Studio finds it: the parent of the first state that holds the message."""
    history = client.post(f"/threads/{thread}/history", json={"limit": 100}).json()
    return next(state for state in reversed(history) if text in texts(state["values"]))["parent_checkpoint"]


def test_it_serves_what_langgraph_json_does():
    def module_of(path):
        return path.removeprefix("./").replace(".py:", ":").replace("/", ".")

    declared = json.loads((ROOT / "langgraph.json").read_text())
    assert STUDIO["graphs"] == {name: module_of(path) for name, path in declared["graphs"].items()}
    assert STUDIO["http"] == {"app": module_of(declared["http"]["app"])}
    for name in ("checkpointer", "store"):
        assert STUDIO[name]["path"] == module_of(declared[name]["path"]).replace(":", ".")


@pytest.mark.parametrize("edited", [1, 2, 3])
def test_editing_a_message_forks_the_conversation(studio, edited):
    studio.script(supervisor=answer("Yes."))
    with studio.client() as client:
        thread = client.post("/threads", json={}).json()["thread_id"]
        for turn in (1, 2, 3):
            say(client, thread, f"Turn {turn}.")
        forked = say(client, thread, "Edited.", checkpoint=checkpoint_before(client, thread, f"Turn {edited}."))
        expected = [*["Turn 1.", "Yes.", "Turn 2.", "Yes."][: 2 * edited - 2], "Edited.", "Yes."]
        assert texts(forked) == texts(client.get(f"/threads/{thread}").json()["values"]) == expected
        assert texts(say(client, thread, "More.")) == [*expected, "More.", "Yes."]
        assert checkpoint_before(client, thread, "Edited.") == checkpoint_before(client, thread, f"Turn {edited}.")


def test_a_pruned_checkpoint_is_refused_with_the_cause(studio):
    studio.script(supervisor=answer("Yes."))
    with studio.client() as client:
        thread = client.post("/threads", json={}).json()["thread_id"]
        say(client, thread, "One.")
        pruned = client.get(f"/threads/{thread}/state").json()["parent_checkpoint"]
        say(client, thread, "Two.")
        assert "only the last one is kept" in str(say(client, thread, "Three.", checkpoint=pruned))
        assert texts(client.get(f"/threads/{thread}/state").json()["values"])[::2] == ["One.", "Two."]


def test_only_studio_may_call_it_from_a_browser(studio):
    assert studio.link == f"https://smith.langchain.com/studio/?baseUrl={studio.origin}"
    with studio.client() as client:
        asking = {"Origin": "https://smith.langchain.com", "Access-Control-Request-Method": "POST"}
        assert client.options("/threads", headers=asking).headers["access-control-allow-origin"]
        senders = [{"Origin": asking["Origin"]}, {"Origin": "http://elsewhere.test"}, {"Host": "elsewhere.test"}]
        assert [client.post("/threads", json={}, headers=one).status_code for one in senders] == [200, 403, 403]


def test_the_folders_specialist_is_offered_and_ended_runs_leave_memory(studio):
    # Its events are more than those that are kept of ended runs.
    studio.script(supervisor=answer("Sign it."), assistant=Say("The tide turns, so. " * 5000, apart=True))
    with studio.client() as client:
        thread = client.post("/threads", json={}).json()["thread_id"]
        assert say(client, thread, "Review it.")["result"] == "Sign it."
        assert "Reviews contracts" in studio.endpoint.script.heard["supervisor"][0]
        job = {"assistant_id": "assistant", "input": {"task": "Go on."}, "stream_resumable": True}
        job |= {"stream_mode": ["custom", "messages-tuple"], "stream_subgraphs": True}
        run = f"/threads/{thread}/runs/{client.post(f'/threads/{thread}/runs', json=job).json()['run_id']}"
        assert "tide" in studio.replay(client, run)
        eventually(lambda: "tide" not in studio.replay(client, run))


def test_threads_outlast_the_server_and_the_folder_stays_clean(tmp_path, endpoint):
    endpoint.script.set(supervisor=answer("Yes."))
    with serving(tmp_path, endpoint, command=COMMAND) as served, served.client() as client:
        thread = client.post("/threads", json={}).json()["thread_id"]
        say(client, thread, "One.")
    with serving(tmp_path, endpoint, command=COMMAND) as served, served.client() as client:
        assert [one["thread_id"] for one in client.post("/threads/search", json={}).json()] == [thread]
        assert texts(client.get(f"/threads/{thread}/state").json()["values"]) == ["One.", "Yes."]
    assert [path.name for path in (tmp_path / "folder").iterdir()] == [".env"]
