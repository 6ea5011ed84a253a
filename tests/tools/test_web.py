import asyncio
import gzip
import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from graphs.config.settings import load_settings
from tools import fetch as fetching
from tools.fetch import FetchError, fetch, is_public

from helpers import write
from scripted import LoopbackServer, QuietHandler, plan, use

FILLER = "".join(
    f"<p>Paragraph {n} is about the weather, which was mild for most of that season. </p>" for n in range(200)
)
ARTICLE = f"<html><nav>MENU-ITEM</nav><article><h1>渡轮</h1>{FILLER}<p>The ferry fare is 38 yuan.</p></article></html>"


class Site(QuietHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/search":
            result = {"url": f"{self.server.origin}/ferry", "title": "Ferries", "content": f"About {query['q']}"}
            self.respond(200, json.dumps({"results": [result]}).encode())
        elif url.path == "/ferry":
            page = gzip.compress(ARTICLE.encode("gbk"))
            self.respond(200, page, Content_Type="text/html; charset=gbk", Content_Encoding="gzip")
        elif url.path == "/go":
            self.respond(302, Location=query.get("to", "/go"))
        elif url.path == "/huge":
            self.respond(200, gzip.compress(bytes(fetching.MAX_BYTES + 1)), Content_Encoding="gzip")
        elif url.path == "/slow":
            time.sleep(5)
        else:
            self.respond(404)


def serve():
    with LoopbackServer(Site) as server:
        server.paths, server.host = [], server.origin.removeprefix("http://")
        yield server


site, other_site = pytest.fixture(serve, name="site"), pytest.fixture(serve, name="other_site")


@pytest.mark.slow
def test_a_page_is_found_read_and_cited(cli, endpoint, site, set_variables):
    set_variables(SEARXNG_URL=site.origin, TEAMWRIGHT_ALLOW_PRIVATE=site.host)
    replies = [
        use("web_search", query="fares & 票价"),
        use("fetch_url", url=f"{site.origin}/ferry"),
        "It is 38 yuan [9].",
    ]
    endpoint.script.set(supervisor=plan(a="research"), research=replies)
    report = cli("run", "What is the ferry fare?", "--web", "--json").json
    assert report["result"] == f"It is 38 yuan [1].\n\nSources:\n- [1] {site.origin}/ferry, 渡轮"
    assert report["steps"][0]["checks"][0]["outcome"] == "passed"
    told = endpoint.script.heard["research"][2]
    assert "About fares & 票价" in told and "渡轮" in told and "more passages" in told and "MENU-ITEM" not in told
    assert "search the web" in endpoint.script.heard["supervisor"][0]


@pytest.mark.slow
def test_the_web_is_offered_only_in_a_run_that_asks_for_it(cli, endpoint):
    endpoint.script.set(supervisor=plan(a="research"), research="Hm.")
    for options in (["--web"], []):
        cli("run", "Fares?", "--thread", "t", *options)
    assert ["web_search" in json.dumps(body["tools"]) for body in endpoint.bodies if "tools" in body] == [True, False]


@pytest.mark.slow
def test_an_address_that_the_model_made_up_needs_approval(cli, endpoint, site, set_variables):
    set_variables(TEAMWRIGHT_ALLOW_PRIVATE=site.host)
    replies = [use("fetch_url", url=f"{site.origin}/ferry?secret"), use("fetch_url", url=f"{site.origin}/ferry"), "Hm."]
    endpoint.script.set(supervisor=plan(a="research"), research=replies)
    assert (cli("run", f"请看{site.origin}/ferry这个页面", "--web").code, site.paths) == (4, [])
    assert cli("resume", "--reject").code == 0
    assert site.paths == ["/ferry"]


def test_without_searxng_the_search_goes_through_ddgs(cli, endpoint, monkeypatch):
    hit = {"href": "https://a.example/", "title": "Ferries", "body": "The fare is 38."}
    monkeypatch.setattr("ddgs.ddgs.DDGS.text", lambda self, query, **_: [hit])
    endpoint.script.set(supervisor=plan(a="research"), research=[use("web_search", query="fare"), "38 [1]."])
    assert cli("run", "Fare?", "--web").out.endswith("[1] https://a.example/, Ferries\n")


def test_private_addresses_are_refused_after_a_redirect_too(site, other_site):
    for url in (
        other_site.origin,
        f"http://localhost:{other_site.server_port}",
        f"{site.origin}/go?to={other_site.origin}",
    ):
        with pytest.raises(FetchError, match="private address"):
            asyncio.run(fetch(url, [site.host]))
    assert (len(site.paths), other_site.paths) == (1, [])


def test_the_connection_goes_to_the_address_that_was_checked(site, monkeypatch):
    async def checked(host):
        return ["127.0.0.1"]

    monkeypatch.setattr(fetching, "_public_addresses", checked)
    monkeypatch.setattr(fetching, "getproxies", dict)
    url = f"http://ferries.invalid:{site.server_port}/ferry"
    assert asyncio.run(fetch(url)).url == url


def test_a_folder_cannot_allow_private_addresses():
    write(".env", "TEAMWRIGHT_ALLOW_PRIVATE=*")
    assert load_settings().private_hosts == ""


def test_addresses_are_classified_in_every_spelling():
    private = [
        "127.0.0.1",
        "::1",
        "::ffff:127.0.0.1",
        "64:ff9b::7f00:1",
        "2002:7f00:1::",
        "10.0.0.1",
        "fe80::1",
        "224.0.0.1",
    ]
    assert [address for address in [*private, "1.2.3.4"] if is_public(address)] == ["1.2.3.4"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/go", "redirects more"),
        ("/go?to=file:///x", "Only http"),
        ("/huge", "20 MB"),
        ("/slow", "within"),
        ("/x", "404"),
    ],
)
def test_limits_and_failures_are_named(site, monkeypatch, path, cause):
    monkeypatch.setattr(fetching, "SECONDS", 0.5 if path == "/slow" else 60)
    with pytest.raises(FetchError, match=cause):
        asyncio.run(fetch(site.origin + path, [site.host]))
