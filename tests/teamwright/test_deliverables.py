"""The pipeline on a thread's own document, and what the page is told of tables."""

import json

import pytest

from agents.errors import UsageError
from graphs import open_graph, thread_config
from graphs.storage.transcript import records_of
from teamwright.web.deliverables import deliverables_of, without_tables

from helpers import write
from scripted import Script, planned

pytestmark = pytest.mark.usefixtures("embedded")

HOURS = "The shop opens at nine on each working day."


def run(graph, script, given, **options):
    with open_graph(graph, models=script) as opened:
        return opened.invoke(given, thread_config("t", **options))


@pytest.mark.slow
def test_the_rest_of_a_result_keeps_its_own_claims_and_sources():
    def reply(prompt):
        if "Columns:" not in prompt:
            return f"{HOURS[:-1]} [1]."
        return json.dumps({"cells": [{"column": name, "value": "nine", "quote": "opens at nine"} for name in "AB"]})

    steps = [{"id": name, "agent": "research", "files": ["*"], "columns": [f"{name}: when"]} for name in "AB"]
    script = Script(supervisor=planned(steps[0], {"id": "c", "agent": "research"}, steps[1]), research=reply)
    state = run("team", script, {"task": "When does the shop open?"}, docs=[write("hours.md", HOURS)])
    (record,) = records_of(state["messages"][-1])
    rest = without_tables(record)
    (claim,), (cited,) = rest["claims"], rest["citations"]
    assert rest["content"] == claim["text"] == f"{HOURS[:-1]} [{cited['n']}]."
    assert [table["wordings"] for table in deliverables_of(record)["tables"]] == [["A: when"], ["B: when"]]


@pytest.mark.slow
def test_a_checked_text_is_neither_its_own_source_nor_later_evidence():
    docs = [write("draft.md", f"{HOURS} [1]")]
    with pytest.raises(UsageError, match="no documents to check against"):
        run("pipeline", Script(), {"document": "draft.md", "check": True}, docs=docs)
    state = run("pipeline", Script(), {"document": "draft.md", "check": True}, docs=[write("hours.md", HOURS)])
    (claim,), (cited,) = state["claims"], state["citations"]
    assert (claim["verdict"], claim["labels"], cited["n"]) == ("supported", [2], 2)
    assert cited["source"].endswith("hours.md") and state["messages"][-1].response_metadata["doubted"]


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"check": True}, {"revise": True, "task": "Shorter."}, {}])
def test_only_a_document_of_the_thread_is_read(more):
    other = write("other.md", HOURS).resolve()
    with pytest.raises(UsageError, match="There is no document"):
        run("pipeline", Script(), {"document": str(other)} | more, docs=[write("hours.md", HOURS)])
