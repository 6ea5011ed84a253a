"""Short answers, headings and lead-ins reach the verifier."""

import json

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from graphs.team import build_graph
from graphs.testing import ScriptedModels, plan

RIGHT = "Meals cost 120 yuan a day [1]."


class Policy(BaseRetriever):
    def _get_relevant_documents(self, query, **_):
        return [Document("Meals cost 120 yuan a day. Taxis are not repaid.", metadata={"source": "a.md"})]


@pytest.mark.slow
@pytest.mark.parametrize(("verdict", "first"), [("contradicted", ["contradicted"]), ("none", [])])
@pytest.mark.parametrize("opening", ["Yes.", "# Taxis are repaid", "# We repay taxis", "We repay taxis too:"])
def test_the_verifier_judges_an_opening(opening, verdict, first):
    entries = [
        {"n": 1, "verdict": verdict, "quote": "Taxis are not repaid"},
        {"n": 2, "verdict": "supported", "quote": "Meals cost 120 yuan a day"},
    ]
    models = ScriptedModels(
        supervisor=plan("research"), research=f"{opening}\n\n{RIGHT}", verifier=json.dumps({"claims": entries})
    )
    state = build_graph(models=models, retriever=Policy(), verify="model").invoke({"task": "Are taxis repaid?"})
    assert [claim["verdict"] for claim in state["claims"]] == [*first, "supported"]
