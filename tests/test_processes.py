"""The product as a process: in a terminal, interrupted, and under `langgraph dev`."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from helpers import ROOT, TEAMWRIGHT, eventually, free_port, started, write
from scripted import Say, answer, plan, use

pytestmark = pytest.mark.slow


def output_of(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def test_the_graph_modules_run_from_the_command_line(endpoint):
    endpoint.script.set(supervisor=plan(a="math"), math="四", writer="a", corrector="b", polisher="c")
    assert output_of(sys.executable, "-m", "graphs.team", "Add.") == "四\n"
    assert output_of(sys.executable, "-m", "graphs.pipeline", "Write.") == "c\n"


def test_help_and_imports_load_nothing_heavy():
    probe = "import sys, {}; print(*sorted({{'langgraph', 'chromadb', 'mcp', 'onnxruntime'}} & sys.modules.keys()))"
    assert output_of(sys.executable, "-c", probe.format("teamwright.cli")) == "\n"
    assert output_of(sys.executable, "-c", probe.format("graphs.team")) == "langgraph\n"
    assert not Path(os.environ["TEAMWRIGHT_HOME"]).exists()


def test_real_search_crosses_languages_beside_a_utf16_env_file(endpoint):
    write(".env", "TEAMWRIGHT_TIMEOUT=60\r\n".encode("utf-16"))
    write("docs/birds.md", "Penguins huddle together on the ice.")
    write("docs/rocks.md", "Volcanoes throw out hot lava.")
    endpoint.script.set(
        supervisor='{"steps": [{"id": "a", "agent": "research", "task": "火山"}]}', research="岩浆 [1]。"
    )
    assert output_of(*TEAMWRIGHT, "run", "火山喷出什么？", "--docs", "docs").endswith("rocks.md\n")


def test_a_terminal_shows_the_plan_the_text_and_the_cost(endpoint, set_variables):
    pty = pytest.importorskip("pty")
    set_variables(TERM="xterm", COLUMNS=100)
    endpoint.script.set(supervisor=plan(a="math", b="writer a"), math="Sum", writer="**Bold** text")
    ours, theirs = pty.openpty()
    screen = b""
    with started([*TEAMWRIGHT, "run", "Do it."], stdin=theirs, stdout=theirs, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while part := os.read(ours, 4096):
            screen += part
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", screen.decode())
    assert re.search(r"✓ b writer +TASK-b\. \(after a\)", text) and "\nBold text" in text
    assert "3 model calls · 300 tokens in, 30 out" in text


def test_ctrl_c_stops_a_run_and_the_thread_goes_on(endpoint, cli):
    endpoint.script.set(supervisor=[plan(a="writer"), answer("Hi.")], writer=Say("Late.", seconds=300))
    with started([*TEAMWRIGHT, "run", "Write.", "--thread", "t"], stderr=subprocess.PIPE) as process:
        eventually(lambda: endpoint.script.heard["writer"])
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"Stopped.\n")
    assert cli("run", "Hello.", "--thread", "t").out == "Hi.\n"


def test_langgraph_dev_shares_threads_and_refuses_strangers(endpoint, cli, set_variables):
    set_variables(LANGGRAPH_NO_VERSION_CHECK="true", LANGGRAPH_CLI_NO_ANALYTICS=1)
    endpoint.script.set(supervisor=[answer("FROM-CLI"), plan(a="research", b="writer a")], corrector="b", polisher="c")
    endpoint.script.set(research=[use("get_current_time", timezone="UTC"), "Nine [1]."], writer="At nine [1].")
    document = write("hours.md", "The shop opens at nine.")
    cli("run", "Hello.", "--thread", "t", "--docs", document)
    thread, port = cli("threads", "list", "--json").json[0]["id"], free_port()
    # The server keeps files of its own in its current folder.
    write("langgraph.json", (ROOT / "langgraph.json").read_text().replace('"./', f'"{ROOT.as_posix()}/'))
    command = [Path(sys.executable).parent / "langgraph", "dev", "--no-browser", "--no-reload", "--port", port]

    def is_up():
        with suppress(httpx.TransportError):
            return client.get("/ok").is_success

    with started(command), httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
        eventually(is_up)
        client.post("/threads", json={"thread_id": thread, "if_exists": "do_nothing"})
        job = {"assistant_id": "team", "input": {"messages": [{"role": "user", "content": "When?"}]}}
        assert client.post(f"/threads/{thread}/runs/wait", json=job).json()["result"].endswith(f"[1] {document}")
        assert "FROM-CLI" in endpoint.script.heard["supervisor"][1]
        assert "At nine [1]." in cli("threads", "show", "t").out
        writing = {"assistant_id": "pipeline", "input": {"task": "Write."}}
        assert client.post("/runs/wait", json=writing).json()["polished"] == "c"
        assert [thread["name"] for thread in cli("threads", "list", "--json").json] == ["t"]

        for assistant in client.post("/assistants/search", json={}).json():
            path = f"/assistants/{assistant['assistant_id']}"
            assert "messages" in client.get(f"{path}/schemas").json()["input_schema"]["properties"]
            assert any("writer" in node["id"] for node in client.get(f"{path}/graph").json()["nodes"])

        calls = len(endpoint.bodies)
        for headers in ({"Origin": "https://stranger.example"}, {"Origin": "null"}, {"Host": "stranger.example"}):
            assert client.post("/runs/wait", json=job, headers=headers).status_code == 403
        assert len(endpoint.bodies) == calls
        studio = client.get("/ok", headers={"Origin": "https://smith.langchain.com"})
        assert studio.is_success and "access-control-allow-origin" in studio.headers
