"""The routes that show a cited source, and the memory."""

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from graphs.config.settings import load_settings
from graphs.storage.libraries import project_library
from graphs.storage.threads import Scope
from teamwright.tokens import Tokens
from teamwright.web.app import routes
from teamwright.web.source_ids import source_id

from helpers import write

RULES = "# Rules\n\n" + " ".join(f"Rule {n} says that room {n} is cleaned on day {n}." for n in range(400))


def client_of(user):
    token = Tokens(load_settings()).make(user)
    return TestClient(Starlette(routes=routes), headers={"Authorization": f"Bearer {token}"})


def show(client, path, text="", project="default", thread=None, **fields):
    thread = thread or client.post("/page/threads", params={"project": project}).json()["id"]
    body = {"page": 0, "text": text, "quotations": [], "derived": False, "part": 0} | fields
    return client.post(f"/page/threads/{thread}/sources/{source_id(str(path))}", json=body)


@pytest.fixture
def rules(cli, embedded):
    """A file in Ann's library, and its last passage."""
    path = write("rules.md", RULES).resolve()
    assert cli("kb", "add", path, "--user", "ann").code == 0
    return path, project_library(load_settings(), Scope("ann")).passages_of(str(path))[-1].text


@pytest.mark.slow
def test_a_text_opens_at_its_quotation_and_its_parts_give_each_sentence_once(rules):
    ann = client_of("ann")
    shown = show(ann, *rules, quotations=["room 399 is cleaned"]).json()
    assert (shown["part"], shown["parts"], shown["runs"][1::2]) == (2, 2, ["room 399 is cleaned"])
    (first,) = show(ann, *rules, quotations=["room 3 is cleaned"], part=1).json()["runs"]
    assert first.count("Rules") == 1 and " ".join(first.split()[1:]) in " ".join(RULES.split())
    assert show(ann, *rules, part=3).status_code == 422
    assert show(ann, *rules, quotations=[1]).status_code == 400


@pytest.mark.slow
def test_only_a_file_of_the_users_own_thread_or_project_is_shown(rules):
    ann, bob = client_of("ann"), client_of("bob")
    anns_thread = ann.post("/page/threads").json()["id"]
    refused = [
        show(bob, *rules),
        show(bob, *rules, thread=anns_thread),
        show(ann, *rules, project="other"),
        show(ann, write("never-added.md", RULES).resolve()),
    ]
    assert [reply.status_code for reply in refused] == [404] * 4
    assert show(ann, *rules, thread=anns_thread).json()["state"] == "same"


@pytest.mark.slow
def test_a_file_that_changed_or_went_is_told_and_not_shown(rules, cli):
    ann, (path, _) = client_of("ann"), rules
    path.write_text(RULES.replace("day 399", "no day"), encoding="utf-8")
    assert show(ann, *rules).json() == {"state": "changed"}
    cli("kb", "add", path, "--user", "ann")
    assert show(ann, *rules).json() == {"state": "changed"}
    assert show(ann, path, "SELECT count(*)\n400", derived=True).json()["state"] == "same"
    path.unlink()
    assert show(ann, *rules).json() == {"state": "gone"}


def test_memory_is_listed_and_erased_for_one_user_and_project(cli):
    for user, project, fact in [("ann", "a", "Tea"), ("ann", "a", "Rice"), ("ann", "b", "Figs"), ("bob", "a", "Jam")]:
        cli("memory", "add", fact, "--user", user, "--project", project)
    ann, bob = client_of("ann"), client_of("bob")

    def facts(client, project):
        return {fact["text"]: fact["id"] for fact in client.get(f"/page/memory?project={project}").json()}

    tea = f"/page/memory/{facts(ann, 'a')['Tea']}?project=a"
    assert [client.delete(tea).status_code for client in (bob, ann, ann)] == [404, 200, 404]
    assert [*facts(ann, "a")] == ["Rice"]
    ann.delete("/page/memory?project=a")
    assert [[*facts(ann, "a")], [*facts(ann, "b")], [*facts(bob, "a")]] == [[], ["Figs"], ["Jam"]]
