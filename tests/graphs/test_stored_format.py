"""A home of each released format opens whole. The fixtures are never made again."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from graphs import open_graph, thread_config
from graphs.config.settings import load_settings
from graphs.storage.libraries import project_library
from graphs.storage.threads import Scope
from knowledge import ingest
from teamwright.web.app import routes

from helpers import ROOT, write
from scripted import Script, answer


@pytest.fixture(autouse=True)
def home(embedded):
    shutil.unpack_archive(ROOT / "tests/fixtures/home-1.zip", load_settings().home)
    return load_settings().home


def test_a_long_thread_and_the_memory_are_whole_and_go_on(cli, endpoint):
    endpoint.script.set(supervisor=answer("Hi."), summarizer="THE-SUMMARY")
    assert cli("run", "TURN-12.", "--thread", "long").out == "Hi.\n"
    assert all(part in endpoint.script.heard["supervisor"][0] for part in ("THE-SUMMARY", "TURN-11", "我住在成都。"))
    messages = cli("threads", "export", "long", "--json").json["messages"]
    assert [message["content"].partition(".")[0] for message in messages[::2]] == [f"TURN-{n}" for n in range(13)]


@pytest.mark.slow
def test_the_library_can_be_searched(cli):
    assert cli("kb", "search", "ferry", "--json").json["hits"][0]["text"] == "The ferry costs 38 euros."


@pytest.mark.slow
def test_a_failed_run_resumes_with_its_passages(cli, endpoint):
    endpoint.script.set(writer="Come at 9 [1].")
    run = cli("resume", "失败", "--project", "shop", "--json", "--strict")
    assert (run.code, run.json["citations"][0]["text"], len(endpoint.bodies)) == (0, "The shop opens at 9.", 1)


@pytest.mark.slow
@pytest.mark.bubblewrap
def test_a_waiting_call_can_be_approved(cli, endpoint):
    endpoint.script.set(assistant="Shown.")
    assert cli("resume", "waiting", "--approve").code == 0
    assert endpoint.script.heard["assistant"][0].strip().endswith("KEPT")


@pytest.fixture
def page(set_variables):
    set_variables(TEAMWRIGHT_TOKEN="printed")
    return TestClient(Starlette(routes=routes), headers={"Authorization": "Bearer printed"})


def threads_on(page, project):
    return {one["name"]: one for one in page.get("/page/threads", params={"project": project}).json()["threads"]}


@pytest.mark.slow
def test_the_page_opens_every_thread_and_the_memory(page):
    assert page.get("/page/projects").json() == {"default": "", "shop": ""}
    threads = threads_on(page, "default") | threads_on(page, "shop")
    marks = {name: one["status"] for name, one in threads.items()}
    assert marks == {"long": "", "waiting": "waiting", "失败": "unfinished"}
    said = {name: page.get(f"/page/threads/{one['id']}").json()["messages"] for name, one in threads.items()}
    assert [one["text"].partition(".")[0] for one in said["long"][::2]] == [f"TURN-{n}" for n in range(12)]
    assert all(one["html"] for one in said["long"][1::2]) and said["waiting"] and said["失败"]
    assert [fact["text"] for fact in page.get("/page/memory").json()] == ["我住在成都。"]


@pytest.mark.slow
def test_a_project_with_only_files_and_no_record_is_listed_once_it_is_named(page):
    ingest.add(project_library(load_settings(), Scope(project="old")), [write("a.md", "Old notes.").resolve()])
    assert "old" not in page.get("/page/projects").json()
    assert page.post("/page/projects", json={"title": "old"}).json() in page.get("/page/projects").json()
    assert [one["name"] for one in page.get("/page/library?project=old").json()] == ["a.md"]


@pytest.mark.slow
@pytest.mark.parametrize("whole_project", [False, True])
def test_what_a_turn_keeps_is_deleted_with_its_thread_or_project(page, home, whole_project):
    page.patch("/page/projects?project=shop", json={"title": "Shop"}).raise_for_status()
    with open_graph("pipeline", models=Script()) as graph:
        graph.invoke({"draft": "It opens at 10 each day.", "check": True}, thread_config("失败", project="shop"))
    assert [path.name for path in home.glob("results/*/*/*")] == ["text-checked.docx"]
    thread = threads_on(page, "shop")["失败"]["id"]
    page.delete("/page/projects?project=shop" if whole_project else f"/page/threads/{thread}").raise_for_status()
    assert not [*home.glob("results/*")] and ("shop" in page.get("/page/projects").json()) != whole_project


def test_a_later_format_is_refused(cli, home):
    with closing(sqlite3.connect(home / "teamwright.sqlite")) as database:
        database.execute("PRAGMA user_version=99")
    assert "Upgrade Teamwright" in cli("threads", "list").err
