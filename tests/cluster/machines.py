"""Real Postgres, Redis and Chroma on loopback, and workers that share them."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psycopg

from helpers import TEAMWRIGHT, eventually, free_port, is_a_setting, started

JOBS = 8
# Half of Aegra's wait for a silent worker.
LEASES = {"LEASE_DURATION_SECONDS": "15", "HEARTBEAT_INTERVAL_SECONDS": "2", "REAPER_INTERVAL_SECONDS": "1"}


def program(name):
    """Debian keeps Postgres's programs off the PATH."""
    places = [Path(sys.executable).parent, *os.get_exec_path(), *Path("/usr/lib/postgresql").glob("*/bin")]
    found = shutil.which(name, path=os.pathsep.join(map(str, places)))
    assert found, f"{name} is not installed. Debian has it in postgresql or redis-server."
    return found


@contextmanager
def postgres():
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which Postgres refuses
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = [
            program("initdb"),
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, **options)
        port = free_port()
        url = f"postgresql://test@127.0.0.1:{port}/postgres"

        def is_up():
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True

        with started([program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""], **options) as server:
            try:
                eventually(is_up)
                yield url
            finally:
                server.send_signal(signal.SIGQUIT)  # frees its shared memory, as killing it would not
                server.wait(60)


@dataclass
class Cluster:
    root: Path
    variables: dict
    stack: ExitStack
    tokens: dict = field(default_factory=dict)

    def start_workers(self, count):
        command = [*TEAMWRIGHT, "worker", "--port", 0, "--jobs", JOBS]
        options = {"cwd": self.root, "env": self.variables, "stdout": subprocess.PIPE, "text": True}
        workers = [self.stack.enter_context(started(command, **options)) for _ in range(count)]
        for worker in workers:
            worker.origin = worker.stdout.readline().strip()
            assert worker.origin.startswith("http://127.0.0.1:")
        return workers

    def client(self, worker, user):
        if user not in self.tokens:
            self.tokens[user] = self.cli("tokens", "add", user).strip()
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        return self.stack.enter_context(
            httpx.Client(base_url=worker.origin, headers=headers, timeout=120, trust_env=False)
        )

    def cli(self, *arguments):
        command = [*TEAMWRIGHT, *arguments]
        return subprocess.check_output(command, cwd=self.root, env=self.variables, text=True)

    def query(self, statement, *values):
        with psycopg.connect(self.variables["TEAMWRIGHT_DATABASE_URL"]) as connection:
            return connection.execute(statement, values).fetchall()


@contextmanager
def cluster_in(root, endpoint):
    redis_port, chroma_port = free_port(), free_port()
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", redis_port, "--save", ""]
    chroma = [program("chroma"), "run", "--path", "chroma", "--host", "127.0.0.1", "--port", chroma_port]
    with ExitStack() as stack:
        for command in (redis, chroma):
            stack.enter_context(started(command, cwd=root, stdout=subprocess.DEVNULL))
        variables = {name: value for name, value in os.environ.items() if not is_a_setting(name)}
        variables |= endpoint.variables() | LEASES | {"LOG_LEVEL": "ERROR"}
        variables |= {
            "TEAMWRIGHT_DATABASE_URL": stack.enter_context(postgres()),
            "TEAMWRIGHT_REDIS_URL": f"redis://127.0.0.1:{redis_port}",
            "CHROMA_URL": f"http://127.0.0.1:{chroma_port}",
            "TEAMWRIGHT_HOME": str(root / "home"),
            "TEAMWRIGHT_MODEL": "none-in-this-test",
            "XDG_CONFIG_HOME": str(root / "config"),
        }
        yield Cluster(root, variables, stack)
