import asyncio
import json
import signal
import subprocess
from importlib import import_module

import httpx
import psutil
import pytest
from langchain_core.messages import HumanMessage

from agents.errors import RunError
from agents.models.chat import connect
from agents.models.embedded import local, weights
from agents.plan import Choices, parse_plan
from agents.small.plans import plan_schema
from graphs.config.models import endpoint_for
from graphs.config.settings import load_settings
from knowledge.errors import DownloadError
from knowledge.hub import Hub

from helpers import TEAMWRIGHT, eventually, has_ended, started, write
from scripted import LoopbackServer, QuietHandler

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


class HubHandler(QuietHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.respond(self.server.status, b"GGUF", ETag='"1"', X_Repo_Commit=weights.DEFAULT_REVISION)

    do_HEAD = do_GET


@pytest.fixture
def mirror(tmp_path, set_variables):
    # Its first import keeps HF_ENDPOINT for the life of the process, and later tests need the real hub.
    import_module("huggingface_hub.constants")
    with LoopbackServer(HubHandler) as server:
        server.paths, server.status = [], 200
        set_variables(HF_ENDPOINT=server.origin, XDG_CACHE_HOME=tmp_path / "cache")
        server.hub = load_settings().hub
        yield server


@pytest.mark.slow
def test_the_default_comes_from_the_mirror_once(mirror):
    assert weights.default_model(mirror.hub) == weights.DEFAULT
    assert set(mirror.paths) == {f"/{weights.DEFAULT}/resolve/{weights.DEFAULT_REVISION}/{weights.DEFAULT_FILE}"}
    mirror.paths.clear()
    assert weights.find_weights(weights.DEFAULT, mirror.hub).read_bytes() == b"GGUF" and mirror.paths == []


@pytest.mark.slow
def test_a_refusal_is_told_and_the_fallback_used(mirror, caplog):
    mirror.status = 403
    assert weights.default_model(mirror.hub) == weights.FALLBACK
    assert f"refused {weights.DEFAULT} (HTTP 403)" in caplog.text


@pytest.mark.slow
def test_a_broken_hub_is_no_refusal(mirror):
    mirror.status = 400
    with pytest.raises(DownloadError, match="HF_ENDPOINT"):
        weights.default_model(mirror.hub)


def test_a_build_that_fails_leaves_no_model(mirror, tmp_path):
    hub = Hub(tmp_path, mirror.origin)
    with pytest.raises(ZeroDivisionError):
        hub.prepare("m", "a/b", ["file"], lambda downloads, target: 1 / 0)
    assert not hub.folder("m").exists()


@pytest.mark.parametrize(
    ("kind", "chosen"),
    [(None, ["m-Q4_K_M.gguf"]), ("q8_0", ["x/m-Q8_0-00001-of-00002.gguf", "x/m-Q8_0-00002-of-00002.gguf"])],
)
def test_a_repositorys_file_is_chosen(kind, chosen):
    files = ["README.md", "mmproj-Q8_0.gguf", "m-Q4_K_M.gguf", *(f"x/m-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2))]
    assert weights.choose_files("a/b", files, kind) == chosen
    with pytest.raises(RunError, match="Q4_K_M, Q8_0"):
        weights.choose_files("a/b", files, "Q2")


@pytest.mark.slow
class TestTheRealRuntime:
    @pytest.fixture(autouse=True)
    def tiny(self, fresh_user, set_variables):
        set_variables(TEAMWRIGHT_MODEL=f"local:{TINY}", TEAMWRIGHT_CONTEXT_TOKENS=2048)
        yield
        local.stop_all()

    def test_the_converted_model_speaks_and_keeps_to_the_schema(self):
        settings = load_settings()
        endpoint = local.serve(endpoint_for("writer", settings), settings.hub)

        async def ask(question, **options):
            return (await (await connect(endpoint)).ainvoke([HumanMessage(question)], **options)).text

        assert "Paris" in asyncio.run(ask("What is the capital of France?"))
        choices = Choices(skills=["tides"])
        reply = asyncio.run(ask("Plan a poem, in JSON.", reply_schema=plan_schema(choices)))
        assert parse_plan(reply, choices).steps
        assert not endpoint.profile.native_tools
        assert httpx.post(f"{endpoint.base_url}/chat/completions", json={}, trust_env=False).status_code == 401

    def test_the_team_runs(self):
        run = subprocess.run([*TEAMWRIGHT, "run", "What is the capital of France?", "--json"], capture_output=True)
        report = json.loads(run.stdout)
        assert (run.returncode, report["status"]) == (0, "done")
        assert report["result"] and report["usage"]["output_tokens"] > 0

    def test_a_file_that_is_no_model_is_named(self, cli, set_variables):
        set_variables(TEAMWRIGHT_MODEL=f"local:{write('torn.gguf', 'GGUF')}")
        run = cli("write", "Hello.")
        assert (run.code, run.err.count("\n")) == (1, 1) and "whole GGUF file" in run.err

    @pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
    def test_the_server_ends_with_its_parent(self, ending):
        with started([*TEAMWRIGHT, "chat"], stdin=subprocess.PIPE) as parent:
            parent.stdin.write(b"Write a long story.\n")
            parent.stdin.flush()
            (server,) = eventually(
                lambda: [c for c in psutil.Process(parent.pid).children() if c.net_connections()], 400
            )
            parent.send_signal(getattr(signal, ending))
            assert parent.wait(60) in (130, -9)
            assert eventually(lambda: has_ended(server), 30)
