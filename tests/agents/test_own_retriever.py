"""A caller's own LangChain retriever, searched beside the library."""

import asyncio
from pathlib import PurePosixPath
from typing import Any

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from agents.errors import RunError
from graphs import assistant, open_retriever, team
from knowledge.retriever import EXCERPT_CHARACTERS, Retriever

from helpers import write
from scripted import Script, plan, use

HOTELS = Document("Hotels are repaid up to 650 yuan.", metadata={"source": "wiki/travel", "page": 3})
ANSWER = "Hotels are repaid up to 650 yuan [1]."
QUESTION = {"task": "What is the hotel limit?"}


class Wiki(BaseRetriever):
    find: Any = lambda query: [HOTELS]

    def _get_relevant_documents(self, query, *, run_manager):
        raise NotImplementedError

    async def _aget_relevant_documents(self, query, *, run_manager):
        return self.find(query)


def found(*documents, query="hotel", libraries=(), k=8):
    retriever = Retriever(libraries=[*libraries], external=Wiki(find=lambda _: [*documents]))
    return asyncio.run(retriever.passages([query], k))


def test_an_async_only_retriever_is_cited_and_traced():
    class Tracer(BaseCallbackHandler):
        def on_retriever_start(self, serialized, query, **_):
            queries.append(query)

    queries, script = (
        [],
        Script(supervisor=plan(a="research"), research=[use("search_knowledge", query="inns"), ANSWER]),
    )
    state = team.build_graph(models=script, retriever=Wiki()).invoke(QUESTION, {"callbacks": [Tracer()]})
    assert [(cited["source"], cited["page"]) for cited in state["citations"]] == [("wiki/travel", 3)]
    assert "wiki/travel" in state["result"] and {*queries} == {"TASK-a.", QUESTION["task"], "inns"}


def test_the_assistant_can_search_it_with_an_empty_library():
    script = Script(assistant=[use("search_knowledge", query="hotel"), ANSWER])
    state = assistant.build_graph(models=script, retriever=Wiki()).invoke(QUESTION)
    assert state["citations"][0]["text"] == HOTELS.page_content


@pytest.mark.slow
def test_a_small_model_can_search_it_with_an_empty_library(endpoint, set_variables):
    set_variables(**endpoint.variables("ollama"))
    endpoint.script.set(supervisor=plan(a="research"), research=[use("search_knowledge", query="inns"), ANSWER])
    wiki = Wiki(find=lambda query: [HOTELS] * (query == "inns"))
    assert team.build_graph(retriever=wiki).invoke(QUESTION)["citations"][0]["source"] == "wiki/travel"


@pytest.mark.slow
def test_results_alternate_with_the_librarys(cli, embedded):
    cli("kb", "add", *(write(f"{n}.md", f"Hotel rule {n}.") for n in range(3)))
    theirs = [Document(f"Wiki page {n}.") for n in range(9)]
    texts = [passage.text for passage in found(*theirs, libraries=open_retriever().libraries)]
    assert [text[0] for text in texts] == [*"HWHWHWWW"]
    assert [text for text in texts if text[0] == "W"] == [one.page_content for one in theirs[:5]]


@pytest.mark.slow
@pytest.mark.parametrize(("source", "shown", "hidden"), [("wiki/travel", "650", "Trains"), ("trains", "Trains", "650")])
def test_a_search_keeps_to_one_source_of_either_kind(cli, embedded, source, shown, hidden):
    cli("kb", "add", write("trains.md", "Trains are free."))
    script = Script(assistant=[use("search_knowledge", query="rules", source=source), "Done."])
    assistant.build_graph(models=script, retriever=Wiki()).invoke(QUESTION)
    assert shown in script.heard["assistant"][1] and hidden not in script.heard["assistant"][1]


@pytest.mark.slow
def test_an_emptied_library_needs_no_embedding_model(cli, embedded):
    path = write("old.md", "Old rules.")
    assert cli("kb", "add", path).code == cli("kb", "remove", path).code == 0
    embedded.clear()
    assert len(found(HOTELS, libraries=open_retriever().libraries)) == 1 and not embedded


@pytest.mark.parametrize(
    ("metadata", "page"),
    [
        *[({"page": given}, 3) for given in (3, "3", 3.0)],
        *[({"page": given}, None) for given in (None, -1, "iv", True, 2.5, float("nan"), [3])],
        ({}, None),
        ({"page": 0}, 1),
        ({"page": 2, "total_pages": 9}, 3),
    ],
)
def test_pages_are_counted_from_one(metadata, page):
    assert found(Document("Text.", metadata=metadata))[0].page == page


@pytest.mark.parametrize(
    ("source", "id_", "cited"),
    [
        (PurePosixPath("a/差旅.md"), None, "a/差旅.md"),
        (0, None, "0"),
        ("two\nlines\0", None, "two lines"),
        (" ", "doc-7", "doc-7"),
        (None, None, "retriever"),
    ],
)
def test_every_document_gets_a_source(source, id_, cited):
    assert found(Document("Text.", id=id_, metadata={"source": source}))[0].source == cited


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("Nothing is said here. ", "Hotels cost 650 yuan. ", "hotels"),
        ("这里没有内容。", "住宿上限为650元。", "住宿上限"),
    ],
)
def test_a_long_document_is_cut_to_the_parts_that_match(filler, fact, query):
    (passage,) = found(Document(filler * 5000 + fact + filler * 5000), Document("  "), query=query)
    assert fact.strip() in passage.text and len(passage.text) < 1.01 * EXCERPT_CHARACTERS


@pytest.mark.parametrize("fails_on", ["TASK-a.", "inns"])
def test_its_failure_fails_the_step_with_the_cause(fails_on):
    def find(query):
        if query == fails_on:
            raise ConnectionError("the index is down")
        return []

    script = Script(supervisor=plan(a="research"), research=[use("search_knowledge", query="inns"), "Nothing."])
    with pytest.raises(RunError, match=r"^The retriever Wiki failed \(ConnectionError: the index is down\)"):
        team.build_graph(models=script, retriever=Wiki(find=find)).invoke(QUESTION)


def test_a_result_that_is_no_documents_is_named():
    script = Script(supervisor=plan(a="research"))
    with pytest.raises(RunError, match="must return a list of LangChain Documents"):
        team.build_graph(models=script, retriever=Wiki(find=lambda _: ["text"])).invoke(QUESTION)
