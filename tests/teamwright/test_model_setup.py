"""Setting the model from the page: who may, and where a key goes."""

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from graphs.config.settings import load_settings, save_for_user, user_file
from teamwright.tokens import Tokens
from teamwright.web.app import routes

from helpers import write
from provider_mocks import KEY, Provider, refusal, says


@pytest.fixture
def client(fresh_user, monkeypatch):
    monkeypatch.delenv("TEAMWRIGHT_MODEL")
    monkeypatch.setenv("TEAMWRIGHT_TOKEN", "printed")
    return TestClient(Starlette(routes=routes), headers={"Authorization": "Bearer printed"})


@pytest.fixture
def provider():
    with Provider() as server:
        server.replies = [says()]
        yield server


def save(client, address, provider="deepseek", key=""):
    return client.put("/page/model", json={"provider": provider, "key": key, "model": "m", "address": address})


@pytest.mark.slow
def test_a_saved_key_is_used_again_and_never_sent_back(client, provider):
    assert client.get("/page/model").json()["model"] == ""
    replies = [save(client, f"{provider.origin}/{KEY}/v1", key=KEY), save(client, ""), client.get("/page/model")]
    assert [reply.json()["model"] for reply in replies] == ["deepseek:m"] * 3
    provider.replies = [refusal(401, f"Bad key {KEY}")]
    replies.append(save(client, ""))
    assert replies[-1].status_code == 409 and not any(KEY in reply.text for reply in replies)
    assert [request.headers["Authorization"] for request in provider.requests] == [f"Bearer {KEY}"] * 3


@pytest.mark.parametrize(("name", "variable"), [("deepseek", "DEEPSEEK_API_KEY"), ("azure", "AZURE_OPENAI_API_KEY")])
def test_a_saved_key_does_not_go_to_a_typed_address(client, provider, name, variable):
    save_for_user({variable: KEY})
    assert save(client, provider.origin, name).json()["code"] == "key_needed" and not provider.requests


@pytest.mark.parametrize("place", ["environment", "folder"])
def test_no_address_is_saved_that_a_key_from_elsewhere_would_go_to_later(client, provider, monkeypatch, place):
    if place == "folder":
        write(".env", f"DEEPSEEK_API_KEY={KEY}")
    else:
        monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    assert save(client, provider.origin, key="another").json()["code"] == "key_elsewhere"
    assert not provider.requests and not user_file().exists()


@pytest.mark.parametrize("who", ["ann", "default", "a worker's client"])
def test_only_the_operator_sets_the_model(client, provider, monkeypatch, who):
    if who == "a worker's client":
        monkeypatch.setenv("TEAMWRIGHT_REDIS_URL", "redis://127.0.0.1")
    else:
        client.headers["Authorization"] = f"Bearer {Tokens(load_settings()).make(who)}"
    assert save(client, provider.origin, key=KEY).status_code == 403
    shown = client.get("/page/model").json()
    assert not (shown["may_set"] or shown["providers"] or provider.requests or user_file().exists())


@pytest.mark.slow
def test_the_page_is_told_whether_anything_reads_pictures(client, provider, monkeypatch):
    monkeypatch.setattr("teamwright.web.models.has_ocr", lambda: False)
    save(client, provider.origin, key=KEY)
    assert not client.get("/page/model").json()["reads_pictures"]
    monkeypatch.setenv("TEAMWRIGHT_MODEL_VISION", "deepseek:eyes")
    assert client.get("/page/model").json()["reads_pictures"]
