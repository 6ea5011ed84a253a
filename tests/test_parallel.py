"""How many workers the tests get, and in which order the files are handed out."""

from types import SimpleNamespace

import pytest

import parallel
from helpers import write


@pytest.mark.parametrize(
    ("cores", "arguments", "options", "workers"),
    [
        (2, ["tests"], {}, 3),
        (2, ["tests"], {"markexpr": "not slow"}, 2),
        (64, ["tests"], {}, parallel.MOST_WORKERS),
        (8, ["tests/a.py", "tests/b.py"], {}, 2),
        (8, ["tests/a.py::one", "tests/a.py::two"], {}, 0),
        (8, ["tests"], {"capture": "no"}, 0),
    ],
)
def test_the_workers_fit_the_cores_and_the_files(cores, arguments, options, workers):
    write("tests/a.py", "")
    write("tests/b.py", "")
    counting = parallel.pytest_xdist_auto_num_workers(SimpleNamespace(args=arguments, getoption=options.get))
    next(counting)
    with pytest.raises(StopIteration) as ended:
        counting.send(cores)
    assert ended.value.value == workers


def test_files_of_slow_tests_come_first_and_each_keeps_its_order(monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    items = [
        SimpleNamespace(name=name, path=name[0], get_closest_marker={"slow": name.endswith("!")}.get)
        for name in ("a1", "a2", "b1", "b2!", "c1!", "c2!")
    ]
    parallel.pytest_collection_modifyitems(items)
    assert [item.name for item in items] == ["c1!", "c2!", "b1", "b2!", "a1", "a2"]
