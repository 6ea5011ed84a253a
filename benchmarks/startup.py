"""How soon `teamwright --help` ends, and how soon the first model request of `teamwright run` leaves.

The yardstick is a Python that only imports LangGraph and its OpenAI client. All are run in turns, so that they meet
the same load on the machine.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from scripted import Endpoint, answer

# It leaves at once, since a request does not wait for Python's shutdown either.
IMPORTS = "import os, langgraph.graph, langchain_openai; os._exit(0)"
# Neither the user's settings, nor a ban on caching bytecode.
INHERITED = ("PATH", "LANG", "SYSTEMROOT", "TMPDIR", "TEMP")


def one_round(endpoint: Endpoint, folder: str) -> tuple[float, float, float]:
    """Seconds for the help, for the imports, and up to the first request."""
    teamwright = shutil.which("teamwright", path=Path(sys.executable).parent) or sys.exit(
        "Teamwright is not installed."
    )
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    variables |= {"HOME": folder, "TEAMWRIGHT_HOME": str(Path(folder, "home"))} | endpoint.variables()
    arrivals = []

    def note_arrival(_: str) -> str:
        arrivals.append(time.perf_counter())
        return answer("Hello.")

    def timed(command: Sequence[str]) -> float:
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    endpoint.script.set(supervisor=note_arrival)
    for_help, for_imports = timed([teamwright, "--help"]), timed([sys.executable, "-c", IMPORTS])
    started = time.perf_counter()
    timed([teamwright, "run", "Hello."])
    return for_help, for_imports, arrivals[0] - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    count = parser.parse_args().rounds
    with Endpoint() as endpoint, TemporaryDirectory() as folder:
        # The first one compiles the bytecode and makes the home.
        _, *rounds = [one_round(endpoint, folder) for _ in range(1 + count)]
    for name, times in zip(("--help", "the imports", "first request"), zip(*rounds, strict=True), strict=True):
        print(f"{name}: median {statistics.median(times):.2f} s, from {min(times):.2f} to {max(times):.2f}")
    ratios = [request / imports for _, imports, request in rounds]
    print(
        f"first request ÷ imports: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
