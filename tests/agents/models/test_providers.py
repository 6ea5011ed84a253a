"""Each provider's own wire format, against a mock on loopback."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from agents.errors import RunError
from agents.models.budget import Budget
from agents.models.chat import connect
from agents.models.client import ModelClient
from agents.models.context import Prompt, UserPrompt
from agents.models.profiles import PROFILES
from agents.models.replies import BROKEN, from_record, is_cut_off, to_record
from graphs.config.models import endpoint_for, url_variable_of
from graphs.config.settings import load_settings

import provider_mocks as mock
from provider_mocks import KEY, LINE, PRODUCT, SUM, call, calls, chunk, message, refusal, response, says
from scripted import plan

SIGNED = {"google": {"thought_signature": "CiQB+SIGNED/w=="}}
CLAUDE, GPT6 = "anthropic:claude-sonnet-5", "azure:gpt-6-astra"


@tool
def calculate(expression: str) -> str:
    """Works out a math problem."""
    return PRODUCT


@pytest.fixture
def serve(set_variables):
    """Makes `model` the user's, at a mock that gives `replies`."""
    with mock.Provider() as server:

        def start(model, *replies, path=""):
            profile = PROFILES[model.partition(":")[0]]
            set_variables(TEAMWRIGHT_MODEL=model, **{url_variable_of(profile): server.origin + path})
            set_variables(**{profile.key_variables[0]: KEY})
            server.replies = [*replies]
            return server

        yield start


def ask(*exchanges, tools=(calculate,), role="research", budget=None):
    async def run():
        model = ModelClient(await connect(endpoint_for(role, load_settings())), budget or Budget())
        return await model.ask(Prompt("Be brief.", UserPrompt("Multiply."), exchanges, tools=tools))

    return asyncio.run(run())


def second_round(reply):
    """As after a resume: the reply has been through the journal."""
    stored = from_record(json.loads(json.dumps(to_record(reply))))
    return ask(stored, *(ToolMessage(PRODUCT, tool_call_id=one["id"]) for one in stored.tool_calls))


def sent_back(server):
    return next(one for one in server.requests[-1].body["messages"] if one["role"] == "assistant")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ids", "indexes"), [("ab", (None, None)), ("ab", (0, 0)), (("", ""), (None, None)), ("aa", (0, 1))]
)
def test_a_signature_goes_back_on_its_own_call(serve, ids, indexes):
    made = call(id=ids[0], index=indexes[0], extra_content=SIGNED), call({"expression": "2"}, ids[1], index=indexes[1])
    server = serve("gemini:g", [chunk(tool_calls=[made[0]]), chunk(tool_calls=[made[1]]), chunk("stop")], says())
    assert second_round(ask()).text == LINE
    back = [
        (json.loads(one["function"]["arguments"]), one.get("extra_content")) for one in sent_back(server)["tool_calls"]
    ]
    assert back == [(SUM, SIGNED), ({"expression": "2"}, None)]


@pytest.mark.slow
def test_fields_that_arrive_in_pieces_go_back_whole(serve):
    label = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in ("A==", "B==")]
    pieces = [[label | {"text": text}] for text in ("Hm", "\n", "\n", "so.")] + [[label | {"signature": "S=="}], sealed]
    thinking = [chunk(reasoning_details=piece, channel="analysis") for piece in pieces]
    server = serve("openrouter:m", [*thinking, *calls(encrypted_content="E==")], says())
    second_round(ask())
    back = sent_back(server)
    assert back["reasoning_details"] == [label | {"text": "Hm\n\nso.", "signature": "S=="}, *sealed]
    assert (back["channel"], back["encrypted_content"]) == ("analysis", "E==")


def test_a_field_that_its_own_server_refuses_is_left_out(serve):
    server = serve("vllm:m", calls(channel="a"), refusal(400, "property 'channel' is unsupported"), says())
    assert second_round(ask()).text == LINE and "channel" not in sent_back(server)
    assert "tools" in server.requests[-1].body


FIRST_ROUNDS = {
    "gemini:g": calls(call(index=0, extra_content=SIGNED), reasoning_details=[{"data": "SEALED"}]),
    CLAUDE: message(mock.THOUGHT, mock.REDACTED, mock.TOOL_USE, stop="tool_use"),
    GPT6: response(mock.REASONING, mock.FUNCTION_CALL),
}
ANSWERS = {"gemini:g": says(), CLAUDE: message(mock.TEXT), GPT6: response(mock.OUTPUT)}


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), [(a, b) for a in ANSWERS for b in ANSWERS if a != b])
def test_another_model_gets_the_call_without_the_signatures(serve, first, second):
    serve(first, FIRST_ROUNDS[first])
    reply = ask()
    server = serve(second, ANSWERS[second])
    assert second_round(reply).text == LINE
    sent = json.dumps(server.requests[-1].body)
    assert "SIGNED" not in sent and "SEALED" not in sent and "1234 * 5678" in sent
    assert ("skip_thought_signature_validator" in sent) == (second == "gemini:g")


@pytest.mark.slow
@pytest.mark.parametrize("model", ANSWERS)
def test_a_resumed_run_sends_the_signatures_back(cli, serve, model):
    server = serve(model, FIRST_ROUNDS[model], refusal(402, "Pay first"), ANSWERS[model])
    assert cli("ask", "Multiply.").code == 1
    assert cli("resume").out == f"{LINE}\n" and len(server.requests) == 3
    assert all("SEALED" in json.dumps(request.body) for request in server.requests[1:])


@pytest.mark.slow
def test_anthropic_gets_its_thinking_back_and_is_asked_to_cache(serve, set_variables):
    set_variables(ANTHROPIC_AUTH_TOKEN="another-secret", TEAMWRIGHT_REASONING_EFFORT="low")
    server = serve(CLAUDE, FIRST_ROUNDS[CLAUDE], message(mock.THOUGHT, mock.TEXT), path="/v1/")
    assert second_round(ask()).text == LINE
    last = server.requests[-1]
    assert sent_back(server)["content"] == [mock.THOUGHT, mock.REDACTED, mock.TOOL_USE]
    assert last.path == "/v1/messages" and KEY in str(last.headers) and "another-secret" not in str(last.headers)
    assert last.body["cache_control"] and last.body["output_config"] == {"effort": "low"}
    assert ask(tools=()).text == LINE
    assert "cache_control" not in server.requests[-1].body and server.requests[-1].body["system"][0]["cache_control"]


@pytest.mark.slow
def test_thinking_whose_signature_no_longer_holds_is_left_out(serve):
    invalid = 400, anthropic_error("invalid_request_error", "messages.1: Invalid `signature` in `thinking` block")
    server = serve(CLAUDE, FIRST_ROUNDS[CLAUDE], invalid, ANSWERS[CLAUDE])
    assert second_round(ask()).text == LINE and sent_back(server)["content"] == [mock.TOOL_USE]


@pytest.mark.slow
def test_a_responses_model_gets_its_reasoning_back_and_nothing_is_stored(serve, set_variables):
    set_variables(TEAMWRIGHT_OUTPUT_TOKENS=500, TEAMWRIGHT_REASONING_EFFORT="high")
    server = serve(GPT6, FIRST_ROUNDS[GPT6], ANSWERS[GPT6])
    assert second_round(ask()).text == LINE
    body = server.requests[-1].body
    assert {request.path for request in server.requests} == {"/openai/v1/responses"}
    assert mock.REASONING in body["input"] and body["input"][-1]["output"] == PRODUCT
    assert (body["store"], body["max_output_tokens"], body["reasoning"]) == (False, 500, {"effort": "high"})


USE_RESPONSES = refusal(400, "Function tools with reasoning_effort are not supported. Use /v1/responses or 'none'.")


def test_a_model_that_asks_for_responses_is_moved_there(serve):
    server = serve("openai:new", USE_RESPONSES, response(mock.OUTPUT))
    assert [ask().text, ask().text] == [LINE, LINE]
    assert [request.path for request in server.requests] == ["/chat/completions", "/responses", "/responses"]


def test_a_gateway_without_responses_gets_tools_without_reasoning(serve):
    server = serve("openai:new", USE_RESPONSES, refusal(404, "No route"), says(), USE_RESPONSES)
    assert ask().text == LINE and server.requests[-1].body["reasoning_effort"] == "none"
    with pytest.raises(RunError, match="are not supported"):
        ask()
    assert len(server.requests) <= 5


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("vllm:m", [chunk(tool_calls=[call(index=0)]), chunk("length"), chunk("stop")]),
        ("vllm:m", calls(call('{"expression": "12', index=0))),
        (CLAUDE, message(mock.TOOL_USE, stop="max_tokens")),
        (GPT6, response(mock.FUNCTION_CALL, status="incomplete", incomplete_details={"reason": "max_output_tokens"})),
    ],
)
def test_a_cut_off_call_is_marked_broken(serve, model, reply):
    serve(model, reply)
    assert [one["args"] for one in ask().tool_calls] == [BROKEN]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "reply", "cause"),
    [
        ("zhipu", says("Half", "network_error"), r"middle of its reply \(network_error\)"),
        ("zhipu", says("Half", "never_seen_before"), "never_seen_before"),
        ("zhipu", says("Half", "sensitive"), "content filter"),
        ("openai:m", [chunk(refusal="I cannot."), chunk("stop")], "content filter"),
        (CLAUDE, message(mock.TEXT)[:-2], "broke off"),
        (CLAUDE, message(mock.TEXT, stop="refusal"), "content filter"),
        (GPT6, response(mock.OUTPUT)[:-1], "broke off"),
    ],
)
def test_an_ending_that_is_not_a_known_good_one_is_never_an_answer(serve, model, reply, cause):
    serve(model, reply)
    with pytest.raises(RunError, match=cause):
        ask()


@pytest.mark.parametrize(("reason", "is_whole"), [("stopstop", True), ("lengthlength", False), ("OTHER", False)])
def test_the_same_holds_for_a_callers_own_model(reason, is_whole):
    assert is_cut_off(AIMessage("Hi.", response_metadata={"finish_reason": reason})) != is_whole


def used(**fields):
    return says(usage={"prompt_tokens": 1000, "completion_tokens": 15, "total_tokens": 1015} | fields)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai:m", used(prompt_tokens_details={"cached_tokens": 900})),
        ("deepseek", used(prompt_cache_hit_tokens=900)),
        ("gemini", used(cached_tokens=900, completion_tokens=5)),
        (CLAUDE, ANSWERS[CLAUDE]),
        (GPT6, ANSWERS[GPT6]),
    ],
)
def test_cached_tokens_are_counted_and_priced(cli, serve, set_variables, model, reply):
    set_variables(TEAMWRIGHT_PRICES="*=$1000/2000/100")
    serve(model, reply)
    usage = cli("ask", "Hello.", "--json").json["usage"]
    assert [usage[name] for name in ("input_tokens", "cached_tokens", "output_tokens")] == [1000, 900, 15]
    assert usage["cost"] == pytest.approx(0.1 + 0.09 + 0.03)


def anthropic_error(kind, text):
    return {"type": "error", "error": {"type": kind, "message": text}}


@pytest.mark.parametrize(
    ("model", "reply", "cause", "requests"),
    [
        ("gemini", (400, [{"error": {"message": "API key not valid."}}]), r"key \(API key not valid\).*GEMINI_API", 1),
        ("openrouter", refusal(400, "Provider returned error", metadata={"raw": "Bad image"}), "Bad image", 1),
        ("openrouter", [{"error": {"code": 402, "message": "Add credits"}}], r"no balance left \(Add credits", 1),
        ("zhipu", refusal(429, "余额不足或无可用资源包,请充值。", code="1113"), "no balance", 1),
        ("siliconflow", (403, {"code": 30001, "message": "Your account balance is insufficient"}), "no balance", 1),
        ("vllm:m", (400, {"error": "Plain words"}), r"\(Plain words\)", 1),
        (CLAUDE, (401, anthropic_error("authentication_error", f"Bad {KEY}")), r"\(Bad \*\*\*\).*ANTHROPIC_API", 1),
        (CLAUDE, (400, anthropic_error("invalid_request_error", "Your credit balance is too low")), "no balance", 1),
        (CLAUDE, [anthropic_error("overloaded_error", "Overloaded")], r"failed \(Overloaded\)", 5),
        (CLAUDE, (429, anthropic_error("rate_limit_error", "Slow down")), r"rate limit \(Slow down\)", 8),
        (CLAUDE, (400, anthropic_error("invalid_request_error", "prompt is too long: 9 tokens > 3000")), "too long", 1),
    ],
)
def test_an_error_keeps_its_cause(serve, model, reply, cause, requests):
    server = serve(model, reply)
    with pytest.raises(RunError, match=cause):
        ask()
    assert len(server.requests) == requests


def test_a_failed_connection_keeps_its_cause(serve, set_variables):
    set_variables(VLLM_BASE_URL=serve("vllm:m", says()).origin.replace("http", "https"))
    with pytest.raises(RunError, match=r"Cannot reach .*SSL"):
        ask()


DEPLOYMENT = "/openai/deployments/my-gpt/chat/completions?api-version=2025-01-01"


@pytest.mark.parametrize(
    ("model", "path", "reached"),
    [
        ("azure:my-gpt", "/", "/openai/v1/chat/completions"),
        ("azure:my-gpt", "/openai/v1/", "/openai/v1/chat/completions"),
        ("azure", DEPLOYMENT, "/openai/v1/chat/completions"),
        ("openai", DEPLOYMENT, DEPLOYMENT),
    ],
)
def test_azure_is_reached_by_any_address_that_its_portal_shows(serve, model, path, reached):
    server = serve(model, says(), path=path)
    assert ask().text == LINE
    (request,) = server.requests
    assert (request.path, request.body["model"]) == (reached, "my-gpt")
    assert request.headers["api-key"] == (KEY if reached == DEPLOYMENT else None)


@pytest.mark.slow
def test_each_role_has_its_temperature_and_effort(cli, endpoint, set_variables):
    set_variables(TEAMWRIGHT_TEMPERATURE="0", TEAMWRIGHT_TEMPERATURE_WRITER="1.2")
    set_variables(TEAMWRIGHT_REASONING_EFFORT="Low", TEAMWRIGHT_REASONING_EFFORT_WRITER="default")
    endpoint.script.set(supervisor=plan(a="writer"), writer="Text.")
    assert cli("run", "Write.").code == 0
    assert [(body["temperature"], body.get("reasoning_effort")) for body in endpoint.bodies] == [
        (0, "low"),
        (1.2, None),
    ]


@pytest.mark.parametrize(
    ("model", "replies"),
    [
        ("kimi", [refusal(400, "invalid temperature: only 1 is allowed for this model"), says()]),
        ("anthropic:claude-fable-5", [message(mock.TEXT)]),
    ],
)
def test_a_refused_temperature_is_dropped_with_a_notice(serve, set_variables, caplog, model, replies):
    set_variables(TEAMWRIGHT_TEMPERATURE=0.2)
    server = serve(model, *replies)
    assert ask().text == LINE and "temperature" not in server.requests[-1].body
    assert "without TEAMWRIGHT_TEMPERATURE" in caplog.text


@pytest.mark.parametrize(
    ("model", "listed", "size", "listings"),
    [
        ("vllm:m", [{"id": "other", "max_model_len": 9000}, {"id": "m", "max_model_len": 131_072}], 131_072, 1),
        ("llamacpp:any", [{"id": "m.gguf", "meta": {"n_ctx": 16_384, "n_ctx_train": 262_144}}], 16_384, 1),
        ("openrouter:a/b", [{"id": "a/b", "context_length": 400_000}], 400_000, 1),
        ("openai:m", [{"id": "m", "context_length": "large"}], 32_000, 1),
        ("openai:m", "nonsense", 32_000, 1),
        ("openrouter:anthropic/claude-haiku-4.5", [], 200_000, 0),
        ("ollama:m", [{"id": "m", "context_length": 400_000}], 4096, 0),
    ],
)
def test_the_context_size_comes_from_langchain_or_the_server(serve, set_variables, model, listed, size, listings):
    server = serve(model)
    server.listed = {"data": listed}

    async def sizes():
        models = await asyncio.gather(*(connect(endpoint_for("writer", load_settings())) for _ in range(3)))
        return {model.current_profile.context_tokens for model in models}

    assert (asyncio.run(sizes()), server.listings) == ({size}, listings)
    set_variables(TEAMWRIGHT_CONTEXT_TOKENS=5000)
    assert (asyncio.run(sizes()), server.listings) == ({5000}, listings)


@pytest.mark.parametrize(("words", "is_told"), [(1000, False), (20_000, True)])
def test_the_user_is_told_when_a_file_that_was_read_is_cut(serve, caplog, words, is_told):
    serve("openai:m", says())
    reading = [AIMessage("", tool_calls=[{"name": "read_file", "args": {}, "id": id}]) for id in "ab"]
    results = [ToolMessage("word " * words, tool_call_id=id) for id in "ab"]
    ask(reading[0], results[0], reading[1], results[1])
    assert ("taken as 32,000 tokens. If the model takes more, set TEAMWRIGHT_CONTEXT_TOKENS" in caplog.text) == is_told
