"""OAuth sign-in, against a server made of the SDK's own parts."""

import sys
import webbrowser
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from mcp.shared.auth import OAuthClientInformationFull
from mcp_helpers import closed_sessions, config  # noqa: F401
from oauth_server import protected_server

from tools.mcp import login
from tools.mcp.connection import CallError
from tools.mcp.oauth import TokenFile, require_https

from helpers import free_port
from scripted import use

GIVEN = "--mcp", "servers.json"
LOGIN, CALL = ("mcp", "login", "crm", *GIVEN), ("mcp", "call", "crm__whoami", *GIVEN)


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses that the browser was given. A stray request reaches the port before it does."""
    urls = []

    def browse(url):
        urls.append(url)
        httpx.get(httpx.URL(url).params["redirect_uri"], params={"code": "x", "state": "x"}, trust_env=False)
        httpx.get(url, follow_redirects=True, trust_env=False)

    monkeypatch.setattr(webbrowser, "open", browse)
    return urls


@pytest.fixture
def service():
    with protected_server() as service:
        config(crm={"url": service.url})
        yield service


def token_files(tmp_path):
    return [*(tmp_path / "home/mcp/sign-ins").glob("*.json")]


@pytest.mark.slow
def test_a_run_says_how_to_sign_in_and_then_keeps_the_tokens_to_itself(cli, service, endpoint, opened, tmp_path):
    endpoint.script.set(assistant=["Hello.", use("crm__whoami"), "Done."])
    before = cli("ask", "Who am I?", *GIVEN)
    assert before.code == 0 and "Sign in with `teamwright mcp login crm" in before.err and not opened
    runs = [cli("--debug", *LOGIN), cli("--debug", "ask", "Who am I?", *GIVEN)]
    assert [run.code for run in runs] == [0, 0] and "You hold ***." in str(endpoint.bodies[-1])
    [kept] = token_files(tmp_path)
    others = [path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file() and path != kept]
    assert not [token for token in service.issued if token in repr([runs, endpoint.bodies, others])]
    assert sys.platform == "win32" or (kept.stat().st_mode & 0o777, kept.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )


@pytest.mark.slow
def test_tokens_belong_to_one_user_and_one_address_until_logout(cli, service, tmp_path):
    assert (cli(*LOGIN).code, cli(*CALL, "--project", "another").code) == (0, 0)
    stranger = cli(*CALL, "--user", "bob")
    assert stranger.code == 1 and "--user=bob`" in stranger.err
    moved = cli("mcp", "list", "--mcp", config("moved.json", crm={"url": service.url.replace("/mcp", "/other")}))
    assert moved.code == 3 and "401" in moved.out
    assert cli("mcp", "logout", "crm", *GIVEN).err == 'Signed out of "crm".\n'
    assert not service.access and not token_files(tmp_path) and "mcp login" in cli(*CALL).err
    assert "not signed in" in cli("mcp", "logout", "crm", *GIVEN).err


@pytest.mark.slow
def test_a_refused_token_is_refreshed_and_an_outage_does_not_sign_out(cli, service, opened):
    cli(*LOGIN)
    service.access.clear()
    service.is_down = True
    assert "Try again later" in cli(*CALL).err
    service.is_down = False
    assert (cli(*CALL).out, service.refreshes) == ("You hold ***.\n", 1)
    service.access.clear()
    service.refresh.clear()
    assert "Sign in with" in cli(*CALL).err and len(opened) == 1


def test_those_who_share_an_expired_token_refresh_it_once(cli, service, tmp_path):
    service.life = 0
    cli(*LOGIN)
    service.life, service.refreshes = 3600, 0
    with ThreadPoolExecutor(4) as pool:
        tokens = set(pool.map(lambda path: TokenFile(path).access_token(), token_files(tmp_path) * 4))
    assert (tokens, service.refreshes) == ({service.issued[-2]}, 1)


@pytest.mark.slow
def test_a_sign_in_that_is_refused_or_abandoned_leaves_the_earlier_one(cli, service, monkeypatch):
    cli(*LOGIN)
    service.agrees = False
    refused = cli(*LOGIN)
    monkeypatch.setattr(login, "WAIT_SECONDS", 0.01)
    abandoned = cli(*LOGIN, "--no-browser")
    assert (refused.code, abandoned.code, cli(*CALL).code) == (1, 1, 0)
    assert "access_denied" in refused.err and "/authorize?" in abandoned.err and "did not come back" in abandoned.err


@pytest.mark.slow
def test_a_service_without_registration_takes_the_users_own_app(cli, monkeypatch):
    monkeypatch.setattr("typer.prompt", lambda *_, **__: "the-apps-secret")
    with protected_server(registers=False) as service:
        config(crm={"url": service.url})
        service.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="the-apps-secret",
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[f"http://127.0.0.1:{(port := free_port())}/callback"],
        )
        assert "--client-id" in cli(*LOGIN).err
        own = *LOGIN, "--client-id", "mine", "--port", port
        assert "Token exchange failed" in cli(*own).err
        assert cli(*own, "--client-secret").code == 0
        service.access.clear()
        assert cli(*CALL).code == 0


@pytest.mark.parametrize(
    ("entry", "words"),
    [({"command": "x"}, "a program"), ({"url": "http://127.0.0.1", "headers": {"authorization": "x"}}, "header")],
)
def test_an_entry_without_a_sign_in_is_refused(cli, entry, words):
    config(crm=entry)
    done = cli(*LOGIN)
    assert done.code == 2 and words in done.err


def test_a_sign_in_needs_https_beyond_this_computer():
    require_https(httpx.URL("https://crm.example"))
    with pytest.raises(CallError, match="https"):
        require_https(httpx.URL("http://crm.example"))
