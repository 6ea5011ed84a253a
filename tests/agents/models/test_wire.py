"""What the model client sends and how it takes what comes back."""

import asyncio
import json
from dataclasses import replace

import pytest

from agents.errors import RunError
from agents.models.profiles import PROFILES
from graphs.assistant import build_graph
from graphs.run.streaming import stream_answer
from graphs.team import graph

from scripted import Say, answer, plan, use


def research(endpoint, *replies):
    endpoint.script.set(supervisor=plan(a="research"), research=list(replies))
    return graph.invoke({"task": "Work it out."})["result"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider", "sent", "returned"),
    [
        ("deepseek", {"reasoning_content": "hm"}, "hm"),
        ("deepseek", {}, ""),
        ("kimi", {}, " "),
        ("vllm", {"reasoning": "hm"}, "hm"),
        ("dashscope", {}, None),
    ],
)
def test_reasoning_goes_back_and_stays_out_of_the_result(endpoint, set_variables, provider, sent, returned):
    set_variables(**endpoint.variables(provider))
    call = replace(use("calculate", expression="6*7"), reasoning=sent)
    assert research(endpoint, call, Say("It is 42.", reasoning=sent)) == "It is 42."
    system, user, assistant, tool = endpoint.bodies[-1]["messages"]
    assert (system["role"], user["role"], assistant.get("reasoning_content")) == ("system", "user", returned)
    assert (tool["content"], tool["tool_call_id"]) == ("42", assistant["tool_calls"][0]["id"])
    assert not {"temperature", "tool_choice", "response_format"} & {name for body in endpoint.bodies for name in body}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "told"),
    [
        (use("calculate", expression="1/0"), "Division by zero"),
        (use("calculate", sum="1"), "expression"),
        (use("guess"), "calculate"),
        (Say(tool="calculate", arguments="1 + 1"), "not JSON"),
        (Say(tool="calculate", arguments='{"expression": "12', finish="length"), "cut off"),
    ],
)
def test_a_bad_tool_call_comes_back_to_the_agent(endpoint, call, told):
    assert research(endpoint, call, "Sorry.") == "Sorry."
    *_, assistant, tool = endpoint.bodies[-1]["messages"]
    assert told in tool["content"]
    assert isinstance(json.loads(assistant["tool_calls"][0]["function"]["arguments"]), dict)


@pytest.mark.slow
def test_a_model_without_tool_calls_uses_tools_through_a_schema(endpoint, set_variables, monkeypatch):
    monkeypatch.setitem(PROFILES, "llamacpp", replace(PROFILES["llamacpp"], native_tools=False, small=True))
    set_variables(**endpoint.variables("llamacpp"))
    call = json.dumps({"tool": "calculate", "arguments": {"expression": "6*7"}})
    assert research(endpoint, call, call, call, answer("It is 42.")) == "It is 42."
    planning, first, *_, last = endpoint.bodies
    assert list(planning["response_format"]["json_schema"]["schema"]["properties"]) == ["steps"]
    assert "tools" not in first and "calculate(expression)" in first["messages"][0]["content"]
    assert "42" in last["messages"][-1]["content"] and all(sent["role"] != "tool" for sent in last["messages"])
    assert [len(body["response_format"]["json_schema"]["schema"]["anyOf"]) for body in (first, last)] == [3, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Say("Key sk-test-secret is wrong", status=401), r"Key \*\*\* is wrong.*DEEPSEEK_API_KEY"),
        (Say("Insufficient Balance", status=402), "no balance"),
        (Say("No such model", status=404), "model's name"),
        (Say("This model's maximum context length is 9", status=400), "too long"),
        (Say("Busy\nnow", status=503), r"failed \(Busy now\)"),
        (Say(answer("Half"), finish=None), "broke off"),
    ],
)
def test_a_failure_names_its_cause(endpoint, reply, cause):
    endpoint.script.set(supervisor=reply)
    with pytest.raises(RunError, match=cause):
        graph.invoke({"task": "Hello."})


def test_a_tool_call_without_an_index_is_carried_out(endpoint):
    call = {"id": "1", "function": {"name": "calculate", "arguments": '{"expression": "6*7"}'}}
    assert research(endpoint, Say(reasoning={"tool_calls": [call]}), "It is 42.") == "It is 42."
    assert endpoint.bodies[-1]["messages"][-1]["content"] == "42"


def test_silence_runs_into_the_time_out(endpoint, set_variables):
    set_variables(TEAMWRIGHT_TIMEOUT=0.2)
    endpoint.script.set(supervisor=Say(answer("Late."), seconds=5))
    with pytest.raises(RunError, match="TEAMWRIGHT_TIMEOUT"):
        graph.invoke({"task": "Hello."})


def test_a_keyless_server_is_not_sent_another_providers_key_or_reached_by_proxy(endpoint, set_variables):
    set_variables(TEAMWRIGHT_MODEL_SUPERVISOR="vllm:supervisor", VLLM_BASE_URL=endpoint.url, OPENAI_API_KEY="mine")
    set_variables(HTTP_PROXY=f"socks5://127.0.0.1:{endpoint.server_port}", NO_PROXY="", no_proxy="")
    endpoint.script.set(supervisor=answer("Hi."))
    assert asyncio.run(graph.ainvoke({"task": "Hello."}))["result"] == "Hi."
    assert endpoint.keys == ["Bearer none"]


@pytest.mark.slow
def test_the_graph_can_be_called_from_one_loop_after_another(endpoint):
    for _ in range(2):
        endpoint.script.set(supervisor=plan(a="research"), research=[use("calculate", expression="1+1"), "Two."])
        assert asyncio.run(graph.ainvoke({"task": "Add."}))["result"] == "Two."


@pytest.mark.slow
def test_once_a_model_is_known_to_open_its_thinking_itself_none_of_it_is_streamed(endpoint, token_by_token):
    endpoint.script.set(assistant="Maybe the Rhine? No, that is far shorter.</think>It is the Volga, by a long way.")
    first, second = ([*stream_answer(build_graph(), {"task": "The longest river?"})] for _ in range(2))
    assert first[-1] == second[-1] == "It is the Volga, by a long way."
    assert len(second) > 1 and not any("Maybe" in text for text in second)


@pytest.mark.slow
def test_a_closing_tag_that_the_user_asks_about_stays_in_the_answer(cli, endpoint):
    endpoint.script.set(assistant="The tag </think> ends the reasoning.")
    assert cli("ask", "What does </think> mean?").out == "The tag </think> ends the reasoning.\n"
