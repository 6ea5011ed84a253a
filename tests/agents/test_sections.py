import asyncio
import json
import re
import threading
from pathlib import Path

import pytest

from graphs import failed, stream_answer
from graphs.team import build_graph

from helpers import write
from scripted import Say, Script, planned, use

LENGTH = {"unit": "words", "min": 1500, "max": 1800}
LONG = planned({"id": "a", "agent": "writer", "length": LENGTH})
TOWNS = ["Aston", "Bexley", "Crewe"]
OUTLINE = json.dumps(
    {"title": "Depots", "sections": [{"heading": town, "share": 1, "search": [town]} for town in TOWNS]}
)


def town_of(prompt):
    return re.search(r'Begin with the line "## (\w+)', prompt)[1]


def filler(words):
    return " ".join(["Is that not so?"] * (words // 4))


def writer(section):
    return lambda prompt: OUTLINE if "you outline a long text" in prompt else section(prompt)


def plain(prompt):
    return f"## {town_of(prompt)}\n\n{filler(540)}"


@pytest.mark.slow
def test_sections_are_written_side_by_side_and_streamed_in_order():
    all_begun, some_shown, texts = asyncio.Barrier(len(TOWNS)), threading.Event(), []

    async def section(prompt):
        await all_begun.wait()
        if town_of(prompt) == "Bexley":
            await asyncio.to_thread(some_shown.wait, 30)
        return plain(prompt).removeprefix("## Crewe\n\n")

    script = Script(supervisor=LONG, writer=writer(lambda prompt: asyncio.wait_for(section(prompt), 30)))
    for text in stream_answer(build_graph(models=script), {"task": "Write a report."}):
        texts.append(text)
        some_shown.set()
    *shown, result = texts
    assert re.findall("#+ (.*)", result) == ["Depots", *TOWNS] and script.calls["writer"] == 4
    assert shown and all(result.startswith(text) or text.startswith("## Aston") for text in shown)


@pytest.mark.slow
def test_each_section_searches_labels_agree_and_a_resume_repays_nothing(cli, endpoint, embedded):
    for n, town in enumerate(TOWNS):
        write(f"docs/{town}.md", f"The {town} depot has {41 + n} vans.")
    is_down = [True]

    def section(prompt):
        town = town_of(prompt)
        if "It has 1 pages" not in prompt:
            return use("read_document", source=f"{town}.md")
        if town == "Crewe" and is_down:
            return Say("No.", status=400)
        found = [re.search(rf"(\[\d+\]) \S*{name}\.md\n(.*)\.", prompt) for name in (town, "Aston")]
        return "\n\n".join([f"## {town}", *(f"{one[2]} {one[1]}." for one in found), filler(520)])

    endpoint.script.set(supervisor=LONG, writer=writer(section))
    assert cli("run", "Write a report on the depots.", "--docs", "docs").code == 1
    is_down.clear()
    calls = endpoint.script.calls["writer"]
    run = cli("resume", "--json").json
    assert endpoint.script.calls["writer"] == calls + 1
    sources = {one["n"]: Path(one["source"]).stem for one in run["citations"]}
    assert sources == dict(enumerate(TOWNS, 1)) and len(run["claims"]) == 6
    assert all(one["verdict"] == "supported" and sources[one["labels"][0]] in one["text"] for one in run["claims"])
    assert {check["name"]: check["outcome"] for check in run["steps"][0]["checks"]}["length"] == "passed"


@pytest.mark.slow
def test_only_the_whole_must_have_the_length_and_only_a_section_that_is_off_is_changed():
    def run(words):
        def section(prompt):
            if "The text to revise" in prompt:
                return json.dumps({"edits": [{"old": "## Crewe", "new": f"## Crewe\n\n{filler(400)}"}]})
            return f"## {town_of(prompt)}\n\n{filler(words[town_of(prompt)])}"

        script = Script(supervisor=LONG, writer=writer(section))
        (step,) = build_graph(models=script).invoke({"task": "Write a report."})["steps"]
        return [check["outcome"] for check in step["checks"] if check["name"] == "length"], script.calls["writer"]

    assert run({"Aston": 900, "Bexley": 540, "Crewe": 140}) == (["passed"], 4)
    assert run({"Aston": 540, "Bexley": 540, "Crewe": 140}) == (["passed"], 5)


@pytest.mark.slow
def test_a_callers_check_sees_the_whole_text():
    def signed(text, _):
        return None if "Signed" in text else failed("signed", "Sign it.")

    fix = json.dumps({"edits": [{"old": "# Depots", "new": "# Depots\n\nSigned"}]})
    script = Script(supervisor=LONG, writer=writer(lambda prompt: fix if "Sign it." in prompt else plain(prompt)))
    state = build_graph(models=script, checks={"writer": [signed]}).invoke({"task": "Write a report."})
    assert state["result"].startswith("# Depots\n\nSigned\n\n## Aston") and script.calls["writer"] == 5


def test_a_story_can_be_written_in_one_piece():
    script = Script(supervisor=LONG, writer=['{"sections": []}', filler(1600)])
    assert build_graph(models=script).invoke({"task": "Write a story."})["result"] == filler(1600)


def test_an_upper_limit_alone_costs_no_outline():
    limited = planned({"id": "a", "agent": "writer", "length": {"unit": "words", "max": 5000}})
    script = Script(supervisor=limited, writer="All is well.")
    assert build_graph(models=script).invoke({"task": "Write a note."})["result"] == "All is well."
    assert script.calls["writer"] == 1
