"""The verifier's comparison of edits, and the claims of an edited text."""

import json

import pytest

from agents.meaning import carried_claims
from graphs.pipeline import build_graph

from helpers import write
from scripted import Script, echo

TEXT = "The office opens at nine. Sales rose in teh spring."
REVERSED = TEXT.replace("rose", "fell")
SOURCE = {"n": 1, "source": "a.md", "page": None, "text": "Hotels are repaid up to 650 yuan. Taxis are not repaid."}


def verdict(kind, *quote):
    return json.dumps({"claims": [{"n": 1, "verdict": kind, "quote": quote, "reason": "It differs."}]})


def edit(draft, **replies):
    script = Script(polisher=echo, **replies)
    state = build_graph(models=script, verify="model").invoke({"draft": draft})
    return state["result"], state["steps"][1]["checks"][0], script


def test_a_changed_meaning_goes_back_and_only_changed_sentences_are_sent():
    fixed = TEXT.replace("teh", "the")
    replies = [verdict("contradicted", "rose", "fell"), verdict("supported")]
    result, check, script = edit(TEXT, corrector=[REVERSED, fixed], verifier=replies)
    assert (result, check["outcome"], script.calls["verifier"]) == (fixed, "passed", 2)
    assert "office" not in script.heard["verifier"][0] and '"fell"' in script.heard["corrector"][1]


def test_an_edit_that_stays_wrong_is_dropped_and_paid_for_once():
    result, check, script = edit(TEXT, corrector=REVERSED, verifier=verdict("contradicted", "fell"))
    assert (result, check["outcome"], script.calls["verifier"]) == (TEXT, "failed", 1)


def test_punctuation_and_case_cost_no_call():
    assert "verifier" not in edit("it opens at nine , daily", corrector="It opens at nine, daily.")[2].calls


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply", [verdict("contradicted", "plunged"), verdict("contradicted", "Sales"), verdict("contradicted"), "Fine!"]
)
def test_a_finding_that_code_cannot_confirm_leaves_codes_verdict(reply):
    assert edit(TEXT, corrector=TEXT.replace("teh", "the"), verifier=reply)[1]["outcome"] == "passed"
    assert edit("乙方不得转让。", corrector="乙方可以转让。", verifier=reply)[0] == "乙方不得转让。"


def test_a_failed_call_leaves_codes_verdict():
    assert edit("乙方不得转让。", corrector="乙方可以转让。", verifier=ConnectionError("down"))[0] == "乙方不得转让。"


def carried(claims, after, findings=None):
    listed = [
        {"text": text, "labels": [1], "verdict": kind, "by": "model", "quote": "q", "reason": ""}
        for text, kind in claims.items()
    ]
    before = {"by": "writer", "text": " ".join(claims), "citations": [SOURCE], "doubted": False, "claims": listed}
    found = carried_claims(before, after, findings or {}, "")
    assert all(claim["text"] in after for claim in found)
    return [claim["verdict"] for claim in found]


def test_a_reworded_sentence_keeps_its_verdict_only_if_its_meaning_was_compared():
    claims = {"Staff may claim for lodging [1].": "supported", "Cabs come out of your pocket [1].": "supported"}
    after = "Staff may claim for lodging [1]. You pay for cabs yourself [1]."
    assert carried(claims, after) == ["supported", "unconfirmed"]
    same = {("Cabs come out of your pocket.", "You pay for cabs yourself."): ""}
    assert carried(claims, after, same) == ["supported", "supported"]


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("Staff may claim for lodging [1]. Taxis are fully repaid [1].", ["supported", "contradicted"]),
        ("Taxis are fully repaid [1]. Staff may claim for lodging [1].", ["contradicted", "supported"]),
        ("Staff may claim for lodging, and taxis are repaid [1].", ["contradicted"]),
    ],
)
def test_a_wrong_sentence_stays_wrong_wherever_it_goes(after, expected):
    claims = {"Staff may claim for lodging [1].": "supported", "Taxis are repaid [1].": "contradicted"}
    assert carried(claims, after) == expected


@pytest.mark.slow
def test_the_pipeline_delivers_verdicts_on_the_polished_text(cli, endpoint, embedded):
    endpoint.script.set(
        writer="Hotels are repaid up to 650 yuan [1]. Meals are repaid up to 95 yuan [1].",
        corrector=echo,
        polisher=lambda prompt: echo(prompt).replace("Meals are", "Meals too are"),
    )
    run = cli("write", "Sum it up.", "--docs", write("a.md", SOURCE["text"]), "--json")
    assert [claim["verdict"] for claim in run.json["claims"]] == ["supported", "unsupported"]
    assert "Meals too" in run.json["claims"][1]["text"] and run.json["steps"][-1]["checks"][-1]["name"] == "support"
