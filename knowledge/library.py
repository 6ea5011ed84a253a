"""One library of documents: Chroma and the keyword index, kept in step."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from knowledge.embeddings import Embedder, Vectors
from knowledge.errors import KnowledgeError
from knowledge.fingerprints import fingerprint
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
        if not self.exists():
            return []
        with self._keywords() as keywords:
            return list(keywords.versions())

    def passages_of(self, source: str) -> list[Passage]:
        """In the file's order."""
        with self._keywords() as keywords:
            return keywords.passages_of(source)

    def size_of(self, source: str) -> tuple[int, int]:
        """The last page with text, or 0, and the characters of all passages."""
        with self._keywords() as keywords:
            return keywords.size_of(source)

    def entries(self, sources: Sequence[str] | None = None) -> list[Entry]:
        if not self.exists():
            return []
        with self._open() as library:
            return sorted(library.catalogue.entries(sources), key=lambda entry: entry.source)

    def search(self, query: str, vector: Vectors, limit: int, source: str = "") -> list[Hit]:
        """Half meaning, half keywords, over the best candidates of each."""
        with self._open() as library:
            if not library.keywords.count:
                return []
            self._require_embedder(library)
            closeness = library.pieces.nearest(vector, 2 * max(limit, CANDIDATES), source)
            matches = library.keywords.search(query, max(limit, CANDIDATES), also=closeness, source=source)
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
        if self.sources():
            with self._open() as library:
                self._require_embedder(library)
        elif self.exists():  # an empty library has nothing to re-index
            self._switch_embedder()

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
        if not sources:
            return
        with self._changing() as library:
            library.catalogue.remove(sources)
            library.pieces.sweep(sources)
            for source in sources:
                library.keywords.remove(source)

    def discard_keywords(self) -> None:
        """The index is rebuilt when it is next needed."""
        for ending in ("", "-wal", "-shm"):
            Path(f"{self._index_path}{ending}").unlink(missing_ok=True)

    def reindex(self, advance: Callable[[int], object]) -> None:
        """Moves to this library's embedder, from the stored passages. The old vectors serve until it is done."""
        if not self.exists():
            return
        for batch in batches([passage_id for entry in self.entries() for passage_id in entry.passage_ids]):
            with self._open() as library:
                passages = [passage for passage, _ in library.pieces.passages(batch)]
            self._embed_missing(passages, advance)
        self._switch_embedder()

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
                pieces = Pieces(client, self.folder.name, self.embedder.name)
                present = pieces.present(list(wanted))
                missing = [passage for passage_id, passage in wanted.items() if passage_id not in present]
                vectors = pieces.vectors_of([passage.text for passage in missing])
            # Embedding is the slow part, and searches go on meanwhile.
            if texts := list(dict.fromkeys(passage.text for passage in missing if passage.text not in vectors)):
                vectors |= dict(zip(texts, self.embedder.embed(texts), strict=True))
            if missing:
                with self._client(writing=True) as client:
                    Pieces(client, self.folder.name, self.embedder.name).put(missing, vectors)
            advance(len(batch))

    def _switch_embedder(self) -> None:
        with self._open(writing=True) as library:
            if library.catalogue.embedder != self.embedder.name:
                library.catalogue.revise(embedder=self.embedder.name)
                library.pieces.drop()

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
    def _keywords(self) -> Iterator[KeywordIndex]:
        """An embedded library answers without loading Chroma."""
        if not self.server:
            with KeywordIndex.open(self._index_path) as keywords:
                if keywords.revision:
                    yield keywords
                    return
        with self._open() as library:
            yield library.keywords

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
    entries = library.catalogue.entries()
    _index(library, (entry for entry in entries if indexed.pop(entry.source, "") != _version(library, entry)))
    for source in indexed:
        library.keywords.remove(source)
    library.keywords.revision = library.catalogue.revision


def _index(library: _Open, entries: Iterable[Entry]) -> None:
    for entry in entries:
        library.keywords.put(entry.source, _version(library, entry), library.pieces.passages(entry.passage_ids))


def _version(library: _Open, entry: Entry) -> str:
    return fingerprint(library.catalogue.embedder, entry.passage_ids)
