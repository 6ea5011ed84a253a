"""Chroma works without the packages in excludes.txt, although it requires them."""

import subprocess
import sys

import pytest

from helpers import ROOT

PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))  # importing one now fails
import chromadb, chromadb.api.fastapi

client = chromadb.PersistentClient("index", chromadb.Settings(anonymized_telemetry=False))
vectors = client.create_collection("vectors", embedding_function=None)
vectors.add(["near", "far"], [[1, 0], [0, 1]])
print(vectors.query([[1, 0.1]], n_results=1)["ids"])
"""


@pytest.mark.slow
def test_the_embedded_store_and_the_client_need_no_excluded_package():
    lines = (ROOT / "excludes.txt").read_text("utf-8").splitlines()
    excluded = [line for line in lines if line and not line.startswith("#")]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *excluded], capture_output=True, encoding="utf-8")
    assert excluded and done.stdout.strip() == "[['near']]", done.stderr
