"""Which models count as small."""

import pytest

from agents.errors import RunError
from graphs import assistant, team
from graphs.config.models import named_endpoint
from graphs.config.settings import load_settings

from scripted import Script, answer, plan, use


def is_small(name):
    return named_endpoint("X", name, load_settings()).profile.small


@pytest.mark.parametrize(
    ("name", "small"),
    [
        ("local", True),
        ("ollama:llama3.3:70b", False),
        ("ollama:llama3.1:8b-instruct-q4_K_M", True),
        ("ollama:qwen3:0.6b", True),
        ("ollama:qwen3:30b-a3b", False),
        ("ollama:mixtral:8x7b", False),
        ("ollama:gemma3n:e4b", True),
        ("ollama:kimi-k2:1t-cloud", False),
        ("ollama:hf.co/team70b/Tiny-GGUF:Q8_0", True),
        ("ollama:mistral", True),
        ("llamacpp:Qwen2.5-7B-Instruct-1M.gguf", True),
        ("llamacpp:gemma-3-270m", True),
        ("llamacpp:Meta-Llama-3.1-70B-4bit", False),
        ("llamacpp:Hunyuan-A13B-Instruct", False),
        ("llamacpp:SmolLM2", True),
        ("llamacpp:default", False),
        ("vllm:Qwen3-4B", False),
    ],
)
def test_the_default_goes_by_provider_and_size(name, small):
    assert is_small(name) is small


@pytest.mark.parametrize(
    ("value", "small"),
    [
        ("None", []),
        ("qwen3*", ["local", "ollama:qwen3:8b", "vllm:Qwen3-4B"]),
        ("VLLM： qwen* ，llama3.3:70b,", ["local", "ollama:llama3.3:70b", "vllm:Qwen3-4B"]),
        ("ollama", ["local", "ollama:qwen3:8b", "ollama:llama3.3:70b"]),
        ("openai:mine", ["local", "openai:mine"]),
    ],
)
def test_the_setting_replaces_the_default(set_variables, value, small):
    set_variables(TEAMWRIGHT_SMALL_MODELS=value, OPENAI_BASE_URL="http://127.0.0.1:1/v1")
    names = ["local", "ollama:qwen3:8b", "ollama:llama3.3:70b", "vllm:Qwen3-4B", "openai:mine"]
    assert [*filter(is_small, names)] == small


def test_none_beside_a_pattern_is_refused(set_variables):
    set_variables(TEAMWRIGHT_SMALL_MODELS="none,qwen*")
    with pytest.raises(RunError, match="one or the other"):
        is_small("local")


def test_a_callers_own_model_is_marked_by_its_name(set_variables):
    script = Script(supervisor=answer("Hello."))
    graph = team.build_graph(models=lambda role: script(role).model_copy(update={"name": "tiny-1"}).with_retry())
    for value in ("", "other", "Tiny*"):
        set_variables(TEAMWRIGHT_SMALL_MODELS=value)
        graph.invoke({"task": "Hello."})
    unset, unmatched, matched = script.heard["supervisor"]
    assert unset == unmatched != matched


@pytest.mark.slow
def test_a_large_model_works_within_ollamas_default_context(endpoint, set_variables):
    set_variables(**endpoint.variables("ollama"), TEAMWRIGHT_SMALL_MODELS="none")
    replies = [use("calculate", expression="6*7"), "Done."]
    steps = plan(a="research", b="code a", c="math b", d="writer c")
    endpoint.script.set(
        supervisor=steps, research=replies, code="Done.", math="Done.", writer="Tea.", assistant=replies
    )
    assert {step["status"] for step in team.graph.invoke({"task": "Do it."})["steps"]} == {"done"}
    assert assistant.graph.invoke({"task": "Do it."})["result"] == "Done."


@pytest.mark.slow
def test_doctor_says_which_models_are_small(cli, endpoint, set_variables):
    set_variables(**endpoint.variables("vllm"), TEAMWRIGHT_SMALL_MODELS="writer")
    endpoint.script.set(**dict.fromkeys(["supervisor", "research", "writer", "corrector", "polisher"], "Hi."))
    endpoint.script.set(**dict.fromkeys(["code", "math", "assistant", "summarizer"], "Hi."))
    said = " ".join(cli("doctor").out.split())
    assert said.count("as a small model") == 1 and "Used for writer, as a small model" in said
