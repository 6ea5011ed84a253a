"""How fast a library embeds and searches, and how much memory adding takes.

The text is made up, with word frequencies that follow Zipf's law. `search` and `memory` store made-up vectors, three
to a passage; a search still embeds its query with the real model.
"""

import argparse
import logging
import math
import statistics
import time
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from graphs.config.settings import load_settings
from knowledge.embeddings import PIECE_TOKENS, LocalEmbedder, Vectors, unit
from knowledge.ingest import add
from knowledge.library import Library
from knowledge.passages import Entry, Passage
from knowledge.retriever import Retriever

RANDOM = np.random.default_rng(0)
WORDS = np.array(["".join(letters) for letters in islice(product("bdfgklmnpt", "aiou", repeat=3), 50_000)])
SHARES = np.cumsum(1 / np.arange(1, len(WORDS) + 1))
# Real embeddings vary along far fewer directions than they have numbers.
DIRECTIONS = RANDOM.normal(size=(24, 384)).astype(np.float32)


def made_up(words: int) -> str:
    return " ".join(WORDS[np.searchsorted(SHARES, RANDOM.random(words) * SHARES[-1])])


class MadeUpEmbedder:
    name = LocalEmbedder.name

    def embed(self, texts: list[str]) -> list[Vectors]:
        return list(unit(RANDOM.normal(size=(len(texts), 3, 24)).astype(np.float32) @ DIRECTIONS))


def embedding(_: Path, pieces: int) -> None:
    embedder = LocalEmbedder(load_settings().hub)
    embedder.embed(["Loads the model."])
    started = time.perf_counter()
    made = sum(map(len, embedder.embed([" ".join(["the"] * PIECE_TOKENS)] * pieces)))
    print(f"{made / (time.perf_counter() - started):.0f} pieces of 128 tokens a second")


def search(scratch: Path, passages: int) -> None:
    library = Library(scratch / "library", MadeUpEmbedder())
    for number in range(math.ceil(passages / 1000)):
        batch = [Passage(f"{number}.txt", None, made_up(140)) for _ in range(1000)]
        library.put([(Entry(f"{number}.txt", "", tuple(passage.id for passage in batch)), batch)], lambda _: None)
    # The made-up files are not on disk. Other warnings, such as of a rebuild, must still show.
    logging.getLogger("teamwright").addFilter(lambda record: "is no longer there" not in record.getMessage())
    retriever = Retriever(libraries=[Library(library.folder, LocalEmbedder(load_settings().hub))])
    retriever.search("Loads the model.")
    times = []
    for _ in range(200):
        query, started = made_up(10), time.perf_counter()
        assert len(retriever.search(query)) == 5
        times.append(1000 * (time.perf_counter() - started))
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{passages} passages, 200 warm searches: median {median:.0f} ms, 95th percentile {slow:.0f} ms")


def memory(scratch: Path, files: int) -> None:
    (scratch / "files").mkdir()
    for number in range(files):
        (scratch / f"files/{number}.txt").write_text(made_up(140))
    samples = []

    class Watched(MadeUpEmbedder):
        def embed(self, texts: list[str]) -> list[Vectors]:
            samples.append(psutil.Process().memory_info().rss / 2**20)
            return super().embed(texts)

    add(Library(scratch / "library", Watched()), [scratch / "files"])
    for share in (0.1, 0.5, 1):
        print(f"after {share * files:.0f} files: {max(samples[: math.ceil(share * len(samples))]):.0f} MB")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (embedding, search, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("size", type=int, help="pieces, passages or files")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        measures[given.measure](Path(folder), given.size)
