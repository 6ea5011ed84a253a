"""A request holds only what applies, and starts with what a provider has cached."""

import json
from os.path import commonprefix

import pytest

from helpers import write
from scripted import answer, plan, planned, use

NOTES = "Tea is grown on hills and picked by hand. " * 30


def sent_to(endpoint, role):
    return [body for body in endpoint.bodies if body["model"] == role]


def start_shared_by_the_last_two(endpoint, role):
    sent = [json.dumps([body.get("tools"), body["messages"]]) for body in sent_to(endpoint, role)]
    return commonprefix(sent[-2:])  # noqa: RUF071 (no paths)


def tool_names(body):
    return {tool["function"]["name"] for tool in body["tools"]}


@pytest.mark.slow
@pytest.mark.parametrize("field", ["forget", "files", "queries", "columns", "revise"])
def test_the_supervisor_is_told_of_a_field_only_once_it_applies(cli, endpoint, embedded, field):
    endpoint.script.set(supervisor=answer("Hi."))
    cli("run", "Hello.")
    cli("memory", "add", "I live in Oslo.")
    cli("run", "Hello.", "--docs", write("a.md", "One."), "--docs", write("b.md", "Two."))
    assert [f'"{field}"' in told for told in endpoint.script.heard["supervisor"]] == [False, True]


@pytest.mark.slow
def test_a_document_that_is_read_whole_is_in_the_cached_part_of_a_follow_up(cli, endpoint, embedded):
    step = {"id": "a", "agent": "research", "task": "Read it.", "files": ["tea.md"]}
    endpoint.script.set(supervisor=planned(step), research="Tea is grown on hills and picked by hand [1].")
    cli("run", "Where is tea grown?", "--docs", write("tea.md", NOTES + "The end."))
    cli("run", "How is it picked?", "--continue")
    assert "The end." in start_shared_by_the_last_two(endpoint, "research")
    assert "tea.md" in start_shared_by_the_last_two(endpoint, "supervisor")


@pytest.mark.slow
def test_an_earlier_turns_output_comes_before_the_conversation_and_a_new_one_after_it(cli, endpoint):
    plans = [plan(a="research", b="writer a"), plan(c="writer t1-a"), plan(a="research", b="writer a")]
    endpoint.script.set(supervisor=plans, research=[NOTES + "The end.", "Coffee is roasted."], writer="A text.")
    cli("run", "Write about tea.")
    cli("run", "Now for children.", "--continue")
    assert "The end." in start_shared_by_the_last_two(endpoint, "writer")
    cli("run", "Now about coffee.", "--continue")
    told = endpoint.script.heard["writer"][2]
    assert told.index("Now for children.") < told.index("Coffee is roasted.")


@pytest.mark.slow
def test_the_assistants_skills_and_folder_are_in_the_cached_part_of_a_follow_up(cli, endpoint):
    endpoint.script.set(assistant="Hi.")
    cli("ask", "Hello.", "--workspace", write("shop/prices.py", "price = 1\n").parent)
    cli("ask", "Hello again.", "--continue")
    assert "prices.py" in start_shared_by_the_last_two(endpoint, "assistant")


@pytest.mark.slow
def test_tools_for_existing_files_are_offered_once_there_can_be_any(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="code"), code=[use("write_file", path="a.txt", content="x"), *["Done."] * 9])
    cli("run", "Make a file.")
    first, second, *_ = map(tool_names, sent_to(endpoint, "code"))
    assert second - first == {"read_file", "list_directory", "search_files", "edit_file"}
    for where in (["--continue"], ["--workspace", write("shop/a.py", "").parent]):
        endpoint.bodies.clear()
        cli("run", "Change it.", *where)
        assert second <= tool_names(sent_to(endpoint, "code")[0])


@pytest.mark.slow
def test_research_is_told_how_to_cite_only_if_it_can_get_passages(cli, endpoint, embedded):
    endpoint.script.set(supervisor=plan(a="research"), research="Nothing is known.")
    for number, source in enumerate([[], ["--web"], ["--docs", write("tea.md", NOTES)]]):
        endpoint.bodies.clear()
        cli("run", "Where is tea grown?", "--project", f"p{number}", *source)
        assert ("such as [2]" in sent_to(endpoint, "research")[0]["messages"][0]["content"]) == bool(source)


def test_a_specialist_that_lists_the_second_clock_tool_still_has_it(cli, endpoint):
    fields = "description: Tells times\nmodel: deepseek:clock\ntools: [get_timezone_offset]"
    write(".teamwright/agents/clock.md", f"---\n{fields}\n---\nBe exact.\n")
    endpoint.script.set(supervisor=plan(a="clock"), clock="It is late.")
    cli("run", "What is the offset?")
    assert tool_names(endpoint.bodies[1]) == {"get_timezone_offset"}
