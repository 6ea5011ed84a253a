"""How the tests are shared among pytest-xdist's workers. conftest.py loads it as a plugin."""

import os
from collections import defaultdict
from pathlib import Path

import pytest

# Each imports every library, and may run a browser and a server.
MOST_WORKERS = 8


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """One for each core, but no more than there are files to run. With -s none, since workers cannot print."""
    spare = config.getoption("markexpr") != "not slow"  # slow tests also wait
    workers = min((yield) + spare, MOST_WORKERS)
    paths = {Path(argument.partition("::")[0]) for argument in config.args}
    if paths and all(path.is_file() for path in paths):
        workers = min(workers, len(paths))
    return workers if workers > 1 and config.getoption("capture") != "no" else 0


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Puts the files of slow tests first, so that the workers end together."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        are_slow = defaultdict(list)
        for item in items:
            are_slow[item.path].append(bool(item.get_closest_marker("slow")))
        shares = {path: sum(marks) / len(marks) for path, marks in are_slow.items()}
        items.sort(key=lambda item: -shares[item.path])
