"""One library of documents: Chroma and the keyword index, kept in step."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from knowledge.embeddings import Embedder, Vectors
from knowledge.errors import KnowledgeError
from knowledge.keywords import KeywordIndex
from knowledge.passages import Entry, Hit, Passage
from knowledge.store import Catalogue, Pieces, batches

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

PASSAGES_A_WRITE = 128
CANDIDATES = 40
MEANING_WEIGHT = 0.5


@dataclass(frozen=True)
class _Open:
    catalogue: Catalogue
    pieces: Pieces
    keywords: KeywordIndex


@dataclass(frozen=True)
class Library:
    """`folder` holds what is local, and its name is the library's name on a Chroma server."""

    folder: Path
    embedder: Embedder
    server: str | None = None
    reindex_command: str = "teamwright kb reindex"

    def exists(self) -> bool:
        if not self.server:
            return (self.folder / "chroma").exists()
        with self._client() as client:
            return Catalogue.find(client, self.folder.name) is not None

    def sources(self) -> list[str]:
        """The files' paths. An embedded library answers without loading Chroma."""
        if not self.exists():
            return []
        if not self.server:
            with KeywordIndex.open(self._index_path) as keywords:
                if keywords.revision:
                    return list(keywords.versions())
        with self._open() as library:
            return list(library.keywords.versions())

    def entries(self, sources: Sequence[str] | None = None) -> list[Entry]:
        if not self.exists():
            return []
        with self._open() as library:
            return sorted(library.catalogue.entries(sources), key=lambda entry: entry.source)

    def search(self, query: str, vector: Vectors, limit: int) -> list[Hit]:
        """Half meaning, half keywords, over the best candidates of each."""
        with self._open() as library:
            self._require_embedder(library)
            closeness = library.pieces.nearest(vector, 2 * max(limit, CANDIDATES))
            matches = library.keywords.search(query, max(limit, CANDIDATES), also=closeness)
            unmeasured = {match.passage.id: match.pieces for match in matches if match.passage.id not in closeness}
            closeness |= library.pieces.closeness(vector, unmeasured)
        hits = [
            Hit(match.passage, MEANING_WEIGHT * closeness.get(match.passage.id, 0) + (1 - MEANING_WEIGHT) * match.score)
            for match in matches
        ]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def one_writer(self) -> FileLock:
        """Held around a series of changes, so that no writer sweeps away what another has yet to list."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "writer.lock")

    def check_embedder(self) -> None:
        if self.exists():
            with self._open() as library:
                self._require_embedder(library)

    def put(self, files: Sequence[tuple[Entry, Sequence[Passage]]], advance: Callable[[int], object]) -> None:
        """Adds or replaces files. `advance` is told how many more passages are stored."""
        entries = [entry for entry, _ in files]
        self._embed_missing([passage for _, passages in files for passage in passages], advance)
        with self._changing() as library:
            library.catalogue.put(entries)
            kept = [passage_id for entry in entries for passage_id in entry.passage_ids]
            library.pieces.sweep([entry.source for entry in entries], kept)
            _index(library, entries)

    def remove(self, sources: Sequence[str]) -> None:
        with self._changing() as library:
            library.catalogue.remove(sources)
            library.pieces.sweep(sources)
            for source in sources:
                library.keywords.remove(source)

    def reindex(self, advance: Callable[[int], object]) -> None:
        """Moves to this library's embedder and rebuilds the keyword index, from the stored passages."""
        with self.one_writer():
            for leftover in self.folder.glob(f"{self._index_path.name}*"):
                leftover.unlink()
            ids = [passage_id for entry in self.entries() for passage_id in entry.passage_ids]
            for batch in batches(ids):
                with self._open() as library:
                    passages = [passage for passage, _ in library.pieces.passages(batch)]
                self._embed_missing(passages, advance)
            with self._open(writing=True) as library:
                if library.catalogue.embedder != self.embedder.name:
                    library.catalogue.revise(embedder=self.embedder.name)
                    library.pieces.drop()
                    library.keywords.clear()

    def destroy(self) -> None:
        if self.server and self.exists():
            with self._client() as client:
                for collection in client.list_collections():
                    if collection.name.startswith(self.folder.name):
                        client.delete_collection(collection.name)
        elif self.exists():
            from knowledge.chroma import close_folder

            close_folder(self.folder / "chroma")
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _embed_missing(self, passages: Sequence[Passage], advance: Callable[[int], object]) -> None:
        for batch in batches(passages, PASSAGES_A_WRITE):
            wanted = {passage.id: passage for passage in batch}
            with self._client() as client:
                present = Pieces(client, self.folder.name, self.embedder.name).present(list(wanted))
            if missing := [passage for passage_id, passage in wanted.items() if passage_id not in present]:
                # Embedding is the slow part, and searches go on meanwhile.
                vectors = self.embedder.embed([passage.text for passage in missing])
                with self._client(writing=True) as client:
                    Pieces(client, self.folder.name, self.embedder.name).put(missing, vectors)
            advance(len(batch))

    def _require_embedder(self, library: _Open) -> None:
        if library.catalogue.embedder != self.embedder.name:
            raise KnowledgeError(
                f"The library was embedded with {library.catalogue.embedder}, and the settings name "
                f"{self.embedder.name}. Run `{self.reindex_command}`, or set TEAMWRIGHT_EMBEDDINGS back."
            )

    @property
    def _index_path(self) -> Path:
        return self.folder / "keywords-1.sqlite"

    def _client(self, *, writing: bool = False) -> AbstractContextManager["ClientAPI"]:
        from knowledge.chroma import folder_client, server_client

        return server_client(self.server) if self.server else folder_client(self.folder / "chroma", writing=writing)

    @contextmanager
    def _open(self, *, writing: bool = False) -> Iterator[_Open]:
        name = self.folder.name
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._client(writing=writing) as client, KeywordIndex.open(self._index_path) as keywords:
            catalogue = Catalogue.ensure(client, name, self.embedder.name)
            library = _Open(catalogue, Pieces(client, name, catalogue.embedder), keywords)
            if keywords.revision != catalogue.revision:
                _catch_up(library)
            yield library

    @contextmanager
    def _changing(self) -> Iterator[_Open]:
        with self._open(writing=True) as library:
            # Before, in case this process dies; after, in case another machine looked in between.
            library.catalogue.revise()
            yield library
            library.catalogue.revise()
            if not self.server:  # on a server, others may have written meanwhile
                library.keywords.revision = library.catalogue.revision


def _catch_up(library: _Open) -> None:
    indexed = library.keywords.versions()
    _index(library, [entry for entry in library.catalogue.entries() if indexed.pop(entry.source, "") != entry.version])
    for source in indexed:
        library.keywords.remove(source)
    library.keywords.revision = library.catalogue.revision


def _index(library: _Open, entries: Sequence[Entry]) -> None:
    for entry in entries:
        library.keywords.put(entry.source, entry.version, library.pieces.passages(entry.passage_ids))
