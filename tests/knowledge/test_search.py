"""What a search ranks first, and what it embeds to do so."""

import asyncio
import json
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import graphs
from agents.errors import RunError
from agents.plan import Choices, parse_plan, plan_schema
from graphs.config.settings import load_settings
from knowledge.chroma import close_folder
from knowledge.embeddings import LocalEmbedder, condense
from knowledge.errors import KnowledgeError
from knowledge.keywords import VERSION, KeywordIndex
from knowledge.passages import Entry, Passage
from knowledge.retriever import Retriever
from knowledge.terms import search_terms
from knowledge.vectorizer import FIGURES_SAMPLE, worth_embedding

from helpers import ROOT, write

pytestmark = pytest.mark.usefixtures("embedded")

ROOMS = [f"Meeting room {n} has a whiteboard." for n in range(150)]
DOGS = "Employees may bring their dogs on Fridays."


def holding(files, *, lazy=False, titles=None):
    """A retriever over files, each a list of texts or of (page, text)."""
    library = replace(graphs.open_retriever().libraries[0], lazy=lazy)
    for name, texts in files.items():
        source = str(write(name, "x"))
        passages = [Passage(source, *(text if isinstance(text, tuple) else (None, text))) for text in texts]
        entry = Entry(source, "", tuple(one.id for one in passages), title=(titles or {}).get(name, ""))
        library.put([(entry, passages)], lambda _: None)
    return Retriever(libraries=[library])


def best(retriever, query):
    passage = retriever.search(query)[0].passage
    return Path(passage.source).name, passage.text


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("鳳凰灣項目", "凤凰湾项目"),
        ("GB/T5678—2019", "GB/T 5678-2019"),
        ("ＩＳＯ９００１", "iso 9001"),
        ("FY2023Q2", "Q2 2023"),
    ],
)
def test_two_spellings_share_their_terms(one, other):
    assert {*search_terms(other)} <= {*search_terms(one)}


@pytest.mark.slow
def test_a_question_keeps_to_the_company_and_year_that_it_names():
    def report(company):
        return [f"{company} annual report", *(f"{company} opened shop {n}." for n in range(25)), "Net sales rose."]

    files = {"BLUEFERRY_2022.pdf": report("Blue Ferry"), "BLUEFERRY_2023.pdf": report("Blue Ferry")}
    files |= {"scan7.pdf": report("The group"), "sales.md": ["Sales in 2023", "Net sales, net sales in 2022."]}
    retriever = holding(files, titles={"scan7.pdf": "Redwood Mills"})
    for query, name in [
        ("Blue Ferry's net sales in FY2022", "BLUEFERRY_2022.pdf"),
        ("Blue Ferry's net sales in FY2023", "BLUEFERRY_2023.pdf"),
        ("net sales of Redwood Mills", "scan7.pdf"),
    ]:
        assert best(retriever, query) == (name, "Net sales rose.")


@pytest.mark.slow
def test_a_common_word_in_a_files_name_does_not_hide_other_files():
    lease = ["The security deposit is 900.", "The security deposit is repaid.", "Security lights stay on."]
    retriever = holding({"security.md": ["Security matters.", *ROOMS[:30]], "lease.md": lease})
    assert {hit.passage.text for hit in retriever.search("security deposit", 2)} == {*lease[:2]}


@pytest.mark.slow
def test_hits_are_spread_over_pages():
    pages = [(1, "Ferry fare one."), (1, "Ferry fare two."), (1, "Ferry fare six."), (2, "Ferry fare for a dog.")]
    assert [hit.passage.page for hit in holding({"a.pdf": pages}).search("ferry fare", 4)] == [1, 2, 1, 1]


@pytest.mark.slow
def test_a_heading_that_a_wordy_question_names_comes_first():
    pages = [(1, "Balance sheet\nLand and ships are worth ninety."), (2, "Notes\nThe sheet lists a balance.")]
    assert holding({"a.pdf": pages}).search("Please be so kind as to open the balance sheet")[0].passage.page == 1


@pytest.mark.slow
def test_a_note_under_a_table_brings_the_table():
    pages = [(1, "Fares\n| Port | Fare |\n| Oslo | 9 |"), (1, "Fares\nSee the notes."), (1, "Dogs\nThey are free.")]
    retriever = holding({"a.pdf": pages})
    table, note, other = retriever.libraries[0].passages_of(*retriever.sources())
    assert retriever.with_whole_tables([other, note], 1000) == [other, table, note]


@pytest.mark.slow
def test_a_table_is_handed_over_whole_if_there_is_room():
    table = [(page, f"Fares\n| Port | Fare |\n| {port} | 9 |") for page, port in enumerate(["Oslo", "Kiel", "Riga"], 1)]
    retriever = holding({"a.pdf": [(1, "Fares\nThey rose."), *table, (3, "Fares\n| Car | Fee |\n| Van | 5 |")]})
    found = [retriever.search("Kiel")[0].passage]
    assert [(one.page, one.text) for one in retriever.with_whole_tables(found, 1000)] == table
    assert retriever.with_whole_tables(found, 10) == found


@pytest.mark.slow
def test_a_lazy_library_embeds_only_candidates_until_keywords_find_little(embedded):
    retriever = holding({"a.md": [*ROOMS, DOGS]}, lazy=True)
    assert embedded == []
    assert best(retriever, "dogs on Fridays")[1] == DOGS and embedded == ["dogs on Fridays", DOGS]
    retriever.search("pets at work")
    retriever.search("animals")
    assert sorted(embedded) == sorted([*ROOMS, DOGS, "dogs on Fridays", "pets at work", "animals"])


@pytest.mark.slow
def test_a_file_in_another_script_is_embedded_though_another_file_has_the_words(embedded):
    retriever = holding({"a.md": ROOMS, "b.md": [f"第{n}条规定" for n in range(30)] + ["员工可以带狗"]}, lazy=True)
    retriever.search("员工可以带狗")
    assert {*ROOMS} <= {*embedded} and "第7条规定" not in embedded


@pytest.mark.slow
def test_a_passage_that_the_embedder_refuses_is_still_found_by_its_words(monkeypatch):
    def embed(self, texts, working=LocalEmbedder.embed):
        if DOGS in texts:
            raise RunError("The provider refused the input.")
        return working(self, texts)

    monkeypatch.setattr(LocalEmbedder, "embed", embed)
    assert best(holding({"a.md": [*ROOMS[:5], DOGS]}, lazy=True), "dogs")[1] == DOGS


@pytest.mark.slow
def test_a_cancelled_search_stops_embedding(embedded, monkeypatch):
    retriever, began, cancelled = holding({"a.md": ROOMS}, lazy=True), threading.Event(), threading.Event()

    def embed(self, texts, working=LocalEmbedder.embed):
        began.set()
        cancelled.wait(60)
        return working(self, texts)

    async def cancel():
        search = asyncio.create_task(retriever.passages(["pets"], 5))
        await asyncio.to_thread(began.wait, 60)
        search.cancel()
        await asyncio.wait([search])
        cancelled.set()

    monkeypatch.setattr(LocalEmbedder, "embed", embed)
    asyncio.run(cancel())
    assert 0 < len(embedded) < len(ROOMS)


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["chroma", "keywords-1.sqlite"])
def test_passages_without_vectors_survive_the_loss_of_either_index(embedded, lost):
    retriever = holding({"a.md": [*ROOMS, DOGS]}, lazy=True)
    (library,) = retriever.libraries
    close_folder(library.folder / "chroma")
    (library.folder / lost).rename(library.folder / "lost")
    assert best(retriever, "dogs")[1] == DOGS and (library.passage_count(), len(embedded)) == (151, 2)
    library.remove(library.sources())
    with library._storage.open() as indexes:
        assert [rows.count() for rows in indexes.pieces._collections()] == [0, 0]


@pytest.mark.slow
def test_a_large_table_embeds_a_sample_and_every_row_is_found(cli, embedded):
    cli("kb", "add", write("sales.csv", "item,price\n" + "".join(f"part{n},{n % 90}\n" for n in range(4000))))
    assert len(embedded) <= FIGURES_SAMPLE and embedded[0].startswith("| item | price |")
    assert "part3987 " in best(graphs.open_retriever(), "price of part3987")[1]


@pytest.mark.parametrize("cell", ["The parcel came late and the box was torn", "包裹到得很晚而且盒子已经破了"])
def test_a_table_of_sentences_is_embedded_like_text(cell):
    passages = [Passage("reviews.csv", None, f"| id | review |\n| {n} | {cell} |") for n in range(200)]
    assert worth_embedding(passages) == passages


def test_condensed_text_keeps_each_word_that_has_a_meaning():
    assert condense("| Net sales of R&D | $ 1,577 |\n| Net cost | 净利润 (12) |") == "Net sales R&D cost 净利润"
    assert condense("| 12 |") == "| 12 |"


@pytest.mark.slow
def test_a_plans_queries_are_searched_and_spare_the_wait(cli, endpoint, embedded):
    step = {"id": "a", "agent": "research", "task": "查找规定。", "queries": ["dogs Fridays"]}
    endpoint.script.set(supervisor=json.dumps({"steps": [step]}), research="Hm.")
    book = write("book.md", "".join(f"# Part {n}\n\n{text}\n\n" for n, text in enumerate([*ROOMS, DOGS])))
    assert cli("run", "可以带狗吗？", "--docs", book).code == 0
    assert DOGS in endpoint.script.heard["research"][0] and len(embedded) < 30


@pytest.mark.parametrize(("given", "kept"), [("a", ["a"]), ([" a", "a", "", 3, {}], ["a"]), ([*"abcde"], [*"abcd"])])
def test_malformed_queries_cost_no_second_plan(given, kept):
    reply = json.dumps({"steps": [{"id": "a", "agent": "research", "task": "Find.", "queries": given}]})
    assert parse_plan(reply, Choices()).steps[0].queries == kept
    assert "queries" not in json.dumps(plan_schema(Choices()))


@pytest.mark.slow
def test_a_keyword_index_of_format_1_gets_the_new_terms():
    shutil.unpack_archive(ROOT / "tests/fixtures/home-1.zip", load_settings().home)
    path = graphs.open_retriever().libraries[0].folder / "keywords-1.sqlite"
    with closing(sqlite3.connect(path)) as old, old:
        assert old.execute("PRAGMA user_version").fetchone() == (1,)
        old.execute("UPDATE passages SET text = text || ' 鳳凰 T5678'")
        before = old.execute("SELECT revision, passages FROM totals").fetchone()
    with KeywordIndex.open(path) as keywords:
        assert (keywords.revision, keywords.count) == before
        assert keywords.spread("凤凰") == keywords.spread("5678") == keywords.count
        keywords.db.execute(f"PRAGMA user_version={VERSION + 1}")
    with pytest.raises(KnowledgeError, match="Upgrade"):
        graphs.open_retriever().search("ferry")


def test_a_library_of_format_2_opens_with_its_waiting_passages(caplog):
    shutil.unpack_archive(ROOT / "tests/fixtures/library-2.zip", load_settings().home)
    retriever = graphs.open_retriever()
    assert best(retriever, "ferry") == ("fares.md", "The ferry costs 38 euros.")
    assert best(retriever, "凤凰湾") == ("waiting.md", "鳳凰灣項目")
    assert [*retriever.titles(retriever.sources()).values()] == ["Fares of 2025"] and "Rebuilding" not in caplog.text
