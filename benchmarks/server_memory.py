"""Does the memory of `teamwright serve` stay flat? Each run has a new thread, and is streamed as the page does it."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from scripted import Endpoint, Say
from serving import serving

AT_ONCE = 4
READINGS = 10
SWEPT_SECONDS = 4


def main(runs: int, kilobytes: int) -> None:
    with TemporaryDirectory() as folder, Endpoint() as endpoint, serving(Path(folder), endpoint) as served:
        served.script(assistant=Say("The tide turns, so. " * 50 * kilobytes, apart=True))
        sizes, batch = [], runs // READINGS
        with served.client() as client, ThreadPoolExecutor(AT_ONCE) as pool:

            def one(_: int) -> None:
                assert "tide" in served.replay(client, served.start(client, "Tell me about the sea."))

            for done in range(batch, runs + 1, batch):
                list(pool.map(one, range(batch)))
                time.sleep(SWEPT_SECONDS)
                sizes.append(psutil.Process(served.process.pid).memory_info().rss / 1e6)
                print(f"{done:5} runs: {sizes[-1]:.0f} MB", flush=True)
    each = 1000 * (sizes[-1] - sizes[1]) / (batch * (READINGS - 2))
    print(f"{sizes[-1] / sizes[1]:.2f} times the memory after {2 * batch} runs: {each:.0f} kB a run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int)
    parser.add_argument("--kilobytes", type=int, default=2, help="of each reply, which comes nine characters at a time")
    main(**vars(parser.parse_args()))
