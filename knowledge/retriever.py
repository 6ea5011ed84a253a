"""Search over several libraries, as a LangChain retriever."""

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import SkipValidation

from knowledge.embeddings import unit
from knowledge.library import Library
from knowledge.passages import Hit

QUERY_CHARACTERS = 2000


class Retriever(BaseRetriever):
    """The libraries share one embedder. Each document's metadata has `source`, `page` and `score`."""

    libraries: SkipValidation[list[Library]]
    k: int = 5

    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for library in self.libraries for source in library.sources()))

    def search(self, query: str, k: int | None = None, source: str = "") -> list[Hit]:
        """`source` keeps the search to one file."""
        limit = k or self.k
        query = query.strip()[:QUERY_CHARACTERS].encode(errors="replace").decode()
        libraries = [library for library in self.libraries if library.exists()]
        if not libraries or not query:
            return []
        vector = unit(libraries[0].embedder.embed([query])[0].mean(axis=0))
        hits = sorted(
            (hit for library in libraries for hit in library.search(query, vector, limit, source)), key=_best_first
        )
        distinct: dict[str, Hit] = {}
        for hit in hits:
            distinct.setdefault(hit.passage.id, hit)
        return list(distinct.values())[:limit]

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        return [
            Document(
                hit.passage.text,
                id=hit.passage.id,
                metadata={"source": hit.passage.source, "page": hit.passage.page, "score": hit.score},
            )
            for hit in self.search(query)
        ]


def _best_first(hit: Hit) -> float:
    return -hit.score
