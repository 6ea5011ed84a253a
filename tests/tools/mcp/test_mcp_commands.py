"""`teamwright mcp`, run on the examples."""

import json
import os
import sys
from pathlib import Path

import pytest
from mcp_helpers import STDIO, closed_sessions, config, listening  # noqa: F401

from tools.closing import close_all

from helpers import ROOT, free_port, write

EXAMPLES = ROOT / "examples"
KEY = "made-up-key-0123456789"


def copied(name):
    """An example's folder is what its servers work in."""
    return write(name, (EXAMPLES / "configs" / name).read_bytes())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["call", "nobody__tool"], "None is configured"),
        (["call", "a__b", "[1]"], "JSON object"),
        (["read", "nobody", "a://b"], "no server nobody"),
        (["list", "--mcp", "absent.json"], "absent.json"),
        (["trust"], ".mcp.json"),
    ],
)
def test_wrong_usage_is_refused_in_a_line(cli, arguments, words):
    done = cli("mcp", *arguments)
    assert done.code == 2 and words in done.err and done.err.count("\n") == 1


def test_a_folders_servers_start_only_after_trust(cli):
    config(".mcp.json", brought={"command": "no-such-program"})
    before, trusting, after = cli("mcp", "list", "--json"), cli("mcp", "trust"), cli("mcp", "list")
    assert (before.code, before.json) == (0, []) and "teamwright mcp trust" in before.err
    assert trusting.out == "brought: runs no-such-program\n"
    assert after.code == 3 and "brought (stdio) is broken" in after.out
    assert cli("mcp", "call", "brought__anything").code == 1


@pytest.mark.slow
def test_a_server_of_ones_own(cli, set_variables):
    set_variables(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    given = "--mcp", EXAMPLES / "own_server" / "mcp.json"
    listed = cli("mcp", "list", *given).out
    assert "accounts__look_up_user [read-only]" in listed and "resource guide://accounts" in listed
    assert cli("mcp", "call", "accounts__look_up_user", '{"account_id": "demo-0002"}', *given).json["seats"] == 12
    assert "overdue account" in cli("mcp", "read", "accounts", "guide://accounts", *given).out
    unknown = cli("mcp", "call", "accounts__look_up_user", '{"account_id": "demo-9"}', *given)
    assert (unknown.code, unknown.out) == (1, "") and "no account demo-9" in unknown.err
    misspelt = cli("mcp", "call", "accounts__lookup_user", *given)
    assert misspelt.code == 2 and "Did you mean accounts__look_up_user" in misspelt.err


@pytest.mark.slow
def test_a_renamed_server_answers_to_its_own_name_and_gives_prompts(cli):
    given = "--mcp", config(**{"计数": STDIO})
    assert cli("mcp", "call", "计数__count", *given).out == "count=1\n"
    assert cli("mcp", "read", "计数", "greet", '{"whom": "all"}', *given).out == "user: Greet all 1 times.\n"


@pytest.mark.slow
def test_the_airline_pays_only_for_a_flight_that_exists(cli):
    given = "--mcp", config(air={"command": sys.executable, "args": [str(EXAMPLES / "flight/airline.py"), "bookings"]})
    [airline] = cli("mcp", "list", "--json", *given).json
    assert [(tool["name"], tool["read_only"]) for tool in airline["tools"]] == [
        ("air__search_flights", True),
        ("air__book_flight", False),
    ]
    route = json.dumps({"origin": "Oslo", "destination": "Rome", "date": "2030-05-01"})
    assert "XX205 on 2030-05-01" in cli("mcp", "call", "air__search_flights", route, *given).out
    bookings = [json.dumps({"flight": flight, "date": "2030-05-01"}) for flight in ("XX999", "XX205")]
    assert [cli("mcp", "call", "air__book_flight", booking, *given).code for booking in bookings] == [1, 0]
    assert json.loads(Path("bookings").read_text()) == {"flight": "XX205", "date": "2030-05-01", "paid": 140}


@pytest.mark.slow
@pytest.mark.usefixtures("npx")
def test_the_real_filesystem_server(cli):
    given = "--mcp", copied("filesystem.json")
    note = json.dumps({"path": str(Path.cwd() / "笔记.txt"), "content": "你好"})
    written = cli("mcp", "call", "filesystem__write_file", note, *given)
    assert (written.code, written.err) == (0, "") and Path("笔记.txt").read_text(encoding="utf-8") == "你好"
    assert cli("mcp", "call", "filesystem__read_text_file", '{"path": "笔记.txt"}', *given).out == "你好\n"
    assert "filesystem__read_text_file [read-only]" in cli("mcp", "list", *given).out
    outside = cli("mcp", "call", "filesystem__read_text_file", json.dumps({"path": str(write("../x", "x"))}), *given)
    assert outside.code == 1 and "denied" in outside.err


@pytest.mark.slow
@pytest.mark.usefixtures("npx")
def test_the_real_playwright_server_starts(cli):
    listed = cli("mcp", "list", "--mcp", copied("playwright.json"))
    assert listed.code == 0 and "playwright__browser_navigate" in listed.out


@pytest.mark.slow
def test_the_serena_config_reaches_a_server_over_sse(cli, set_variables):
    set_variables(SERENA_PORT=(port := free_port()))
    with listening("sse", port):
        assert cli("mcp", "call", "serena__count", "--mcp", copied("serena.json")).out == "count=1\n"


@pytest.mark.slow
def test_the_map_services_key_arrives_and_is_never_printed(cli, set_variables, tmp_path):
    given, port = ("--mcp", copied("maps.json")), free_port()
    set_variables(MAPS_URL=f"http://127.0.0.1:{port}")
    unset = cli("mcp", "list", *given)
    with listening("streamable-http", port, KEY):
        set_variables(MAPS_KEY="wrong-0123456789")
        refused = cli("--debug", "mcp", "list", *given)
        set_variables(MAPS_KEY=KEY)
        working = cli("--debug", "mcp", "call", "maps__echo", json.dumps({"text": KEY}), *given)
        close_all()
    down = cli("--debug", "mcp", "list", "--json", *given)
    assert [done.code for done in (unset, refused, working, down)] == [3, 3, 0, 3]
    assert "MAPS_KEY" in unset.out and "401" in refused.out and "cannot be reached" in down.json[0]["error"]
    kept = [path.read_text() for path in (tmp_path / "home").rglob("*.json")]
    assert kept and "0123456789" not in repr([refused, working, down, cli("mcp", "trust", given[1]), kept])
