"""`teamwright init`, and `doctor`'s second tool round."""

import getpass
import os
import stat
import sys

import pytest

from agents.errors import RunError, UsageError
from graphs.config.settings import load_settings, user_file
from teamwright import doctor
from teamwright.cli.init import init
from teamwright.setup import check_and_save

from helpers import write
from provider_mocks import KEY, LINE, TEXT, Provider, calls, message, refusal, says


@pytest.fixture
def server(fresh_user, monkeypatch):
    monkeypatch.delenv("TEAMWRIGHT_MODEL")
    with Provider() as provider:
        provider.replies = [says()]
        yield provider


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_piped_key_is_tested_saved_privately_and_then_used(cli, server, encoding):
    server.replies = [message(TEXT)]
    run = cli("init", "anthropic", "--base-url", server.origin, stdin=f"{KEY}\r\n".encode(encoding))
    assert run.code == 0 and "anthropic:claude-sonnet-5" in run.out and KEY not in run.out + run.err
    assert os.name == "nt" or stat.S_IMODE(user_file().stat().st_mode) == 0o600
    assert cli("ask", "Hello.").out == f"{LINE}\n"
    assert [KEY in str(request.headers) for request in server.requests] == [True, True]


def test_at_a_terminal_it_asks_and_reads_the_key_without_echo(server, monkeypatch, capsys):
    typed = iter(["nobody", "1", server.origin, ""])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("typer._click.termui.visible_prompt_func", lambda _="": next(typed))
    monkeypatch.setattr(getpass, "getpass", lambda _="": KEY)
    init()
    assert (load_settings().model, load_settings().variables["DEEPSEEK_API_KEY"]) == ("deepseek:deepseek-flash", KEY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_other_settings_and_comments_are_kept(server, encoding):
    kept = ["# 这是我的密钥，请不要提交到代码仓库里", "KIMI_API_KEY = ${OTHER} # spare", "TEAMWRIGHT_PRICES='*=1/2'"]
    write(user_file(), "\r\n".join(["export DEEPSEEK_API_KEY=old", *kept]).encode(encoding))
    check_and_save("DeepSeek", "it's#$new\\", "a b", server.origin)
    lines, settings = user_file().read_text(encoding="utf-8").splitlines(), load_settings()
    assert lines[1:4] == kept and "old" not in "".join(lines) and [*user_file().parent.iterdir()] == [user_file()]
    assert (settings.variables["DEEPSEEK_API_KEY"], settings.model) == ("it's#$new\\", "deepseek:a b")


@pytest.mark.parametrize(
    ("reply", "cause"), [(refusal(401, f"Bad {KEY}"), r"Bad \*\*\*"), (refusal(429, "Slow"), "rate limit")]
)
def test_nothing_is_saved_unless_the_model_answers(server, reply, cause):
    write(user_file(), "DEEPSEEK_API_KEY=old")
    server.replies = [reply]
    with pytest.raises(RunError, match=cause):
        check_and_save("deepseek", KEY, base_url=server.origin)
    assert user_file().read_text() == "DEEPSEEK_API_KEY=old" and len(server.requests) <= 2


def test_the_current_key_is_kept_for_its_own_address_only(server):
    check_and_save("deepseek", KEY, base_url=server.origin)
    assert check_and_save("deepseek", model="other").model == "deepseek:other"
    with pytest.raises(UsageError, match="new address"):
        check_and_save("deepseek", base_url=f"{server.origin}/elsewhere")
    assert [request.headers["authorization"] for request in server.requests] == [f"Bearer {KEY}"] * 2


def test_a_key_that_has_no_address_yet_does_not_go_to_a_typed_one(cli, server):
    write(user_file(), f"AZURE_OPENAI_API_KEY={KEY}")
    run = cli("init", "azure:mine", "--base-url", server.origin, stdin=b"")
    assert run.code == 2 and "new address" in run.err and not server.requests


def test_a_folders_address_gets_no_key_and_what_comes_first_is_named(server, set_variables):
    write(user_file(), f"DEEPSEEK_BASE_URL={server.origin}/mine")
    write(".env", f"DEEPSEEK_BASE_URL={server.origin}/stranger")
    set_variables(DEEPSEEK_API_KEY="stale")
    first, second = check_and_save("deepseek", KEY).notices
    assert [request.path for request in server.requests] == ["/mine/chat/completions"]
    assert (
        "DEEPSEEK_BASE_URL is also set in this folder" in first and "API_KEY is also set in the environment" in second
    )


@pytest.mark.parametrize("arguments", [(), ("nobody",), ("vllm:a\nB=c",)])
def test_wrong_usage_saves_nothing(cli, server, set_variables, arguments):
    set_variables(VLLM_BASE_URL=server.origin)
    assert cli("init", *arguments).code == 2 and not user_file().exists()


@pytest.mark.parametrize(
    ("second", "found"),
    [
        (says(), "uses their results"),
        (says("No idea."), "does not use the result"),
        (refusal(400, "Missing a thought_signature"), "fails when it is sent the result"),
    ],
)
def test_doctor_makes_a_second_tool_round(server, set_variables, second, found):
    set_variables(TEAMWRIGHT_MODEL="vllm:m", VLLM_BASE_URL=server.origin)
    server.replies = [says(), calls(), second, says('{"answer": "12"}')]
    assert found in [*doctor._models(load_settings())][2].detail
