"""What agents.models relies on in LangChain's integrations, and that the official SDKs accept our mock providers."""

import inspect

import anthropic
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from agents.models.sizes import shipped_size

import provider_mocks as mock


def test_the_table_of_context_sizes_is_the_one_that_the_integrations_use():
    for kind, name in ((ChatOpenAI, "gpt-5.4"), (ChatAnthropic, "claude-sonnet-5")):
        stated = kind(model=name, api_key="k", base_url="http://127.0.0.1").profile["max_input_tokens"]
        assert shipped_size(name) == stated, "agents.models.sizes reads data/_profiles.py"


def test_anthropics_events_pass_through_one_method():
    parameters = inspect.signature(ChatAnthropic._make_message_chunk_from_anthropic_event).parameters
    assert parameters["coerce_content_to_string"].kind is inspect.Parameter.KEYWORD_ONLY, "agents.models.claude sets it"


@pytest.mark.slow
def test_anthropics_sdk_reads_the_mock():
    blocks = [mock.THOUGHT, mock.REDACTED, mock.TEXT, mock.TOOL_USE]
    events = mock.message(*blocks, stop="tool_use")
    TypeAdapter(list[anthropic.types.RawMessageStreamEvent]).validate_python(events)
    with mock.Provider() as server, anthropic.DefaultHttpxClient(trust_env=False) as direct:
        server.replies = [events]
        client = anthropic.Anthropic(base_url=server.origin, api_key="k", http_client=direct)
        with client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
            final = stream.get_final_message()
    assert [block.model_dump(exclude_none=True) for block in final.content] == blocks
    assert (final.usage.input_tokens, final.usage.output_tokens) == (100, 15)


@pytest.mark.slow
def test_openais_sdk_reads_the_mock():
    events = mock.response(mock.REASONING, mock.FUNCTION_CALL, mock.OUTPUT)
    TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    TypeAdapter(list[ChatCompletionChunk]).validate_python(mock.calls() + mock.says())
    with mock.Provider() as server, openai.DefaultHttpxClient(trust_env=False) as direct:
        server.replies = [events]
        client = openai.OpenAI(base_url=server.origin, api_key="k", http_client=direct)
        with client.responses.stream(model="m", input="") as stream:
            assert stream.get_final_response().output_text == mock.LINE
