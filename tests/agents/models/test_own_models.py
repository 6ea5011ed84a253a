"""LangChain chat models that a caller passes in."""

import asyncio
import json
from enum import Enum

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from agents.errors import RunError
from agents.models.budget import Budget, BudgetError
from agents.models.client import ModelClient
from agents.models.context import Prompt, UserPrompt, fitted
from agents.models.replies import finish_of, from_record, to_record
from graphs import assistant, team

from scripted import LoopbackServer, QuietHandler, Script, plan

THREAD = {"configurable": {"thread_id": "t"}}
THINKING = {"type": "thinking", "thinking": "PRIVATE 想\0", "signature": "c2ln"}
REDACTED = {"type": "reasoning_content", "redacted": b"\xff\x00"}
Reason = Enum("Reason", ["STOP", "MAX_TOKENS"])


class Fake(BaseChatModel):
    """It has no async methods. Gives its replies in turn, and then repeats the last."""

    replies: list
    requests: list = []  # noqa: RUF012 (Pydantic copies it)
    model: str = "fake-1"
    _llm_type = property(lambda self: "fake")

    def bind_tools(self, tools, **options):
        return self.bind(tools=list(tools), **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.requests.append((messages, options))
        reply = self.replies[min(len(self.requests), len(self.replies)) - 1]
        if isinstance(reply, Exception):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
        return ChatResult(generations=[ChatGeneration(message=message)])


@tool
def look(at: str) -> str:
    """Looks."""
    return at


def ask(model, tools=(), **options):
    return asyncio.run(ModelClient(model, **options).ask(Prompt("Be brief.", UserPrompt("Hello."), tools=tools)))


def calculating(**metadata):
    call = {"name": "calculate", "args": {"expression": "6*7"}, "id": "c1"}
    use = {"type": "tool_use", "id": "c1", "name": "calculate", "input": call["args"]}
    content = [THINKING, REDACTED, {"type": "text", "text": " Let me see. "}, use]
    return AIMessage(content, tool_calls=[call], additional_kwargs={"signs": {"c1": "x"}}, response_metadata=metadata)


def team_with(model, role, checkpointer=None):
    script = Script(supervisor=plan(a=role))
    return team.build_graph(checkpointer, models=lambda name: model if name == role else script(name))


CUT_OFF = [
    {"finish_reason": "length"},
    {"finish_reason": "MAX_TOKENS"},
    {"finish_reason": Reason.MAX_TOKENS},
    {"stop_reason": "max_tokens"},
    {"stop_reason": "model_context_window_exceeded"},
    {"stopReason": "max_tokens"},
    {"done_reason": "length"},
    {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    {"status": "INCOMPLETE"},
]
FINISHED = [{}, {"finish_reason": None}, {"finish_reason": Reason.STOP}, {"stop_reason": "end_turn"}]
FINISHED += [{"status": "completed", "incomplete_details": None}, {"finish_reason": "stop", "stop_reason": 128009}]


@pytest.mark.slow
@pytest.mark.parametrize("ending", CUT_OFF)
def test_a_cut_off_reply_is_continued_and_a_cut_off_call_is_not_made(ending):
    start = AIMessage([THINKING, {"type": "text", "text": "It is green. It wa"}], response_metadata=ending)
    model = Fake(replies=[start, "It was picked."])
    assert ask(model).text == "It is green. It was picked."
    assert model.requests[1][0][-2].content == [THINKING, {"type": "text", "text": "It is green. "}]

    model = Fake(replies=[calculating(**ending), "Sorry."])
    assistant.build_graph(models=lambda _: model).invoke({"task": "Work it out."})
    *_, sent, result = model.requests[1][0]
    assert "cut off" in result.text and "6*7" not in str(sent) and sent.content[0] == THINKING


@pytest.mark.slow
def test_a_reply_that_stays_cut_off_fails_its_check():
    model = Fake(replies=[AIMessage("Tea is green and", response_metadata={"stop_reason": "max_tokens"})])
    (step,) = team_with(model, "writer").invoke({"task": "Write."})["steps"]
    assert ("complete", "failed") in [(check["name"], check["outcome"]) for check in step["checks"]]


@pytest.mark.parametrize("ending", FINISHED)
def test_a_finished_reply_is_asked_for_once(ending):
    model = Fake(replies=[AIMessage("One. Two", response_metadata=ending)])
    assert (ask(model).text, len(model.requests)) == ("One. Two", 1)


@pytest.mark.parametrize(
    "ending",
    [
        {"stop_reason": "refusal"},
        {"finish_reason": "SAFETY"},
        {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
    ],
)
def test_a_filtered_reply_is_not_an_answer(ending):
    with pytest.raises(RunError, match="content filter of fake-1"):
        ask(Fake(replies=[AIMessage("Half", response_metadata=ending)]))


@pytest.mark.slow
@pytest.mark.parametrize("is_resumed", [False, True])
def test_thinking_goes_back_unchanged_and_is_not_the_answer(is_resumed):
    first, last = calculating(model_provider="other"), AIMessage([THINKING, {"type": "text", "text": "It is 42.\n"}])
    model = Fake(replies=[first, *[OSError("down")] * is_resumed, last])
    graph = team_with(model, "research", InMemorySaver())
    if is_resumed:
        with pytest.raises(RunError, match="down"):
            graph.invoke({"task": "Work it out."}, THREAD)
    state = graph.invoke({"resume": True} if is_resumed else {"task": "Work it out."}, THREAD)
    assert state["result"] == "It is 42." and "PRIVATE" not in str(state)
    *_, sent, result = model.requests[-1][0]
    assert result.text == "42" and len(model.requests) == 2 + is_resumed
    for field in ("content", "additional_kwargs", "response_metadata", "tool_calls"):
        assert getattr(sent, field) == getattr(first, field)


def test_a_record_is_json_and_the_released_form_is_still_read():
    reply = calculating(stop_reason="max_tokens")
    assert from_record(json.loads(json.dumps(to_record(reply)))) == reply
    old = from_record({"attempt": 0, "id": "1", "text": "Hi", "calls": [], "reasoning": "hm", "finish": "length"})
    assert (old.text, old.additional_kwargs, finish_of(old)) == ("Hi", {"reasoning_content": "hm"}, "length")


def test_fitting_leaves_thinking_whole_and_counts_it():
    rounds = [calculating(), ToolMessage("word " * 3000, tool_call_id="c1")] * 3
    short = fitted(Prompt("", UserPrompt("Go."), rounds), 2000)
    assert short.tokens <= 2000 and short.exchanges[::2] == rounds[::2]
    long = AIMessage([THINKING | {"thinking": "hm " * 9000}])
    assert fitted(Prompt("", UserPrompt("Go."), [long, *rounds]), 2000).exchanges[0] == rounds[0]


WRAPPERS = {
    "bind": lambda model: model,
    "retry": lambda model: model.with_retry(),
    "config": lambda model: model.with_config(tags=["mine"]),
    "fallback": lambda model: Fake(replies=[OSError()], profile={"max_input_tokens": 10**6}).with_fallbacks([model]),
    "all": lambda model: model.with_retry().with_fallbacks([Fake(replies=[]).with_retry()]).with_config(tags=["x"]),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapped_model_keeps_its_options_tools_and_context(wrap):
    model = Fake(replies=["Hi."], profile={"max_input_tokens": 200_000})
    wrapped = wrap(model.bind(temperature=0.3, tools=[{"type": "web_search"}]))
    assert ask(wrapped, [look]).text == "Hi." and ModelClient(wrapped).profile.context_tokens == 200_000
    assert model.requests[0][1] == {"temperature": 0.3, "tools": [{"type": "web_search"}, look]}


def test_a_wrapper_still_retries_when_tools_are_bound():
    assert ask(Fake(replies=[OSError(), "Hi."]).with_retry(wait_exponential_jitter=False), [look]).text == "Hi."


def test_the_prompt_is_fitted_to_the_profile_and_again_after_an_overflow():
    prompt = Prompt("", UserPrompt("Go."), [calculating(), ToolMessage("word " * 60_000, tool_call_id="c1")])
    sizes = []
    for limit, replies in [(10**6, ["Hi."]), (8000, ["Hi."]), (10**6, [ContextOverflowError("Too long"), "Hi."])]:
        model = Fake(replies=replies, profile={"max_input_tokens": limit})
        asyncio.run(ModelClient(model).ask(prompt))
        sizes.append(len(model.requests[-1][0][-1].text))
    assert sizes[0] == 300_000 and sizes[1] < 20_000 and sizes[2] < 200_000


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        GenericFakeChatModel(messages=iter(["Hi."])),
        GenericFakeChatModel(messages=iter(["Hi."])).with_retry(),
        Fake(replies=["Hi."], profile={"tool_calling": False}),
    ],
)
def test_a_model_that_cannot_call_tools_says_so_and_can_still_write(model):
    with pytest.raises(RunError, match=r"cannot call tools.*pass one"):
        assistant.build_graph(models=lambda _: model).invoke({"task": "Hello."})
    assert team_with(model, "writer").invoke({"task": "Write."})["result"] == "Hi."


def test_errors_name_the_model_and_the_cause():
    error = KeyError("no quota")
    with pytest.raises(RunError, match=r"fake-1 failed \(KeyError: 'no quota'\)") as raised:
        team.build_graph(models=lambda _: Fake(replies=[error])).invoke({"task": "Write."})
    assert raised.value.__cause__ is error
    with pytest.raises(RunError, match="not an AIMessage"):
        ask(Fake(replies=["Hi."]) | StrOutputParser())


@pytest.mark.parametrize(
    "reply",
    [
        AIMessage("Hi.", usage_metadata={"input_tokens": 900, "output_tokens": 200, "total_tokens": 1100}),
        AIMessage("Hi. " * 2000, usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}),
        AIMessage([THINKING | {"thinking": "hm " * 2000}, "Hi."]),
    ],
)
def test_usage_counts_against_the_budget(reply):
    model, budget = Fake(replies=[reply]), Budget(max_tokens=1000)
    ask(model, budget=budget)
    with pytest.raises(BudgetError):
        ask(model, budget=budget)
    assert len(model.requests) == 1


def serving(*replies):
    """Answers with each (status, JSON body) in turn, and keeps the requests in `.bodies`."""

    class Handler(QuietHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, body = replies[len(server.bodies) - 1]
            self.respond(status, json.dumps(body).encode(), Content_Type="application/json")

    server = LoopbackServer(Handler)
    server.bodies = []
    return server


def chat_openai(server, **options):
    return ChatOpenAI(model="gpt-5", base_url=server.origin, api_key="sk-own-secret", max_retries=0, **options)


@pytest.mark.slow
def test_chat_openai_on_the_wire():
    def completion(finish, **message):
        choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": None, **message}}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 7, "total_tokens": 77}}

    call = {"id": "c1", "type": "function", "function": {"name": "calculate", "arguments": '{"expression": "6*7"}'}}
    replies = [completion("tool_calls", tool_calls=[call]), completion("length", content="It is done. Th")]
    with serving(*replies, completion("stop", content="That is all.")) as server:
        model = chat_openai(server, use_responses_api=False).bind(seed=5).with_retry()
        assert (
            assistant.build_graph(models=lambda _: model).invoke({"task": "6*7?"})["result"]
            == "It is done. That is all."
        )
    assert server.bodies[1]["messages"][-1]["content"] == "42"
    assert all(body["seed"] == 5 and body["tools"] for body in server.bodies)


@pytest.mark.slow
def test_chat_openai_sends_reasoning_items_back_to_the_responses_api():
    def response(*output, **fields):
        return 200, {
            "id": "resp_1",
            "object": "response",
            "model": "gpt-5",
            "status": "completed",
            "output": output,
        } | fields

    def message(text):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {"type": "message", "id": f"msg_{len(text)}", "role": "assistant", "content": content}

    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEALED"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "calculate"}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    replies = [
        response(reasoning, call | {"arguments": '{"expression": "6*7"}'}),
        response(message("It is done. Th"), **cut),
    ]
    with serving(*replies, response(message("That is all."))) as server:
        graph = assistant.build_graph(models=lambda _: chat_openai(server, use_responses_api=True))
        assert graph.invoke({"task": "6*7?"})["result"] == "It is done. That is all."
    sent, called, result = server.bodies[1]["input"][-3:]
    assert (sent, called["id"], result["output"]) == (reasoning, "fc_1", "42")


def test_a_refused_key_is_not_shown():
    with serving((401, {"error": {"message": "Bad key sk-own-secret"}})) as server, pytest.raises(RunError) as raised:
        ask(chat_openai(server).with_config(tags=["x"]))
    assert "Bad key ***" in str(raised.value)
