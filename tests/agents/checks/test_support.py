"""Verdicts that code gives or confirms. The sentences are model-written and model-labelled."""

import pytest

from agents.checks.citations import Evidence, citations, without_inventions
from agents.checks.support.by_code import is_copied, verify_by_code
from agents.checks.support.declared import confirm, states_no_fact
from agents.checks.support.sentences import sentences_in
from knowledge.passages import Passage

TEXTS = [
    "# Travel\n\nThe company repays hotels up to 650 yuan a night. Taxis are not repaid. The seller pays the buyer a\n"
    "fee of 5% if delivery is late. Meals are repaid up to 95 yuan a day. "
    "Staff must submit receipts within thirty days.",
    "甲方应当在验收后十日内向乙方支付货款。乙方不得将本合同转让给第三方。合同期限一年以上不满三年的，"
    "试用期不得超过二个月；三年以上的，试用期不得超过六个月。情节严重的，处五千万元以下罚款。",
    "In $ millions\n\n| Item | 2023 | 2024 |\n|---|---|---|\n| Revenue | 410 | 455 |\n| Net income | (12) | 31 |",
    "单位：元\n项目 期末余额 期初余额\n货币资金 31,862,331.62 38,275,761.77\n存货 12,097,633.35 11,533,044.52\n"
    "净利润 -4,648,986.52 -15,563,758.44",
]
PASSAGES = {n: Passage("a.md", None, text) for n, text in enumerate(TEXTS, 1)}
EVIDENCE = Evidence(PASSAGES, ["I stay 14 nights."])


def by_code(text, evidence=EVIDENCE):
    (claim,) = verify_by_code(text, evidence, "")
    return claim


def declare(text, verdict="supported", evidence=EVIDENCE, **entry):
    return confirm({"verdict": verdict, **entry}, sentences_in(text)[0], evidence, "")


def test_only_what_can_state_a_fact_is_a_sentence():
    text = (
        "Dear Ann,\r\n\r\n## Limits\r\nWhat is repaid? Dr. Li of the U.S. office pays 2.5%. [1] Taxis are not [2].\r\n"
        "The rules are [3]:\r\n1. Keep receipts\r\n\r\n```\r\nx = 1\r\n\r\ny = 2\r\n```\r\n单位：万元\r\n\r\n"
        "| Item | Sum |\r\n|---|---|\r\n| Rent. Water | 12 [4] |\r\n\r\n"
        "## Sales rose 35%\r\n![A chart of it all](a.png)\r\nBest wishes"
    )
    found = sentences_in(text)
    assert [(one.text, one.labels, one.context) for one in found] == [
        ("Dr. Li of the U.S. office pays 2.5%. [1]", [1], "Limits"),
        ("Taxis are not [2].", [2], "Limits"),
        ("Keep receipts", [3], "Limits\nThe rules are:"),
        ("| Rent. Water | 12 [4] |", [4], "Limits\n单位：万元\n| Item | Sum |"),
        ("Sales rose 35%", [], ""),
    ]
    assert all(text[one.start : one.end] == one.text for one in found)


@pytest.mark.parametrize(
    "text",
    [
        "Hotels are repaid up to 650 yuan a night [1].",
        "Taxis aren't repaid [1].",
        "Staff must submit receipts within 30 days [1].",
        "合同期限一年以上不满三年的，试用期不得超过 2 个月[2]。",
        "情节严重的，处5000万元以下罚款[2]。",
        "Revenue was $455 million in 2024 [3].",
        "Net income was -$12 million in 2023 [3].",
        "期末货币资金为 3,186.23 万元[4]。",
        "单位：万元\n\n| 项目 | 期初 | 期末 |\n|---|---|---|\n| 存货 [4] | 1,153.30 | 1,209.76 |",
    ],
)
def test_code_confirms_a_close_sentence(text):
    claim = by_code(text)
    assert claim["verdict"] == "supported" and claim["quote"] and claim["quote"] in TEXTS[claim["labels"][0] - 1]


@pytest.mark.parametrize(
    "text",
    [
        "Taxis are repaid [1].",
        "The company does not repay hotels [1].",
        "The company repays hotels up to $650 a night [1].",
        "The company repays hotels up to 650 yuan a week [1].",
        "The company repays hotels at least 650 yuan a night [1].",
        "The company repays hotels up to 95 yuan a night [1].",
        "The buyer pays the seller a fee of 5% if delivery is late [1].",
        "Staff may submit receipts within thirty days [1].",
        "Staff must submit receipts within sixty days [1].",
        "Lodging is covered by the employer [1].",
        "乙方应当在验收后十日内向甲方支付货款[2]。",
        "甲方不得将本合同转让给第三方[2]。",
        "乙方可以将本合同转让给第三方[2]。",
        "三年以上的，试用期不得超过二个月[2]。",
        "情节严重的，罚款至少五千万元[2]。",
        "Revenue was $410 million in 2024 [3].",
        "Revenue was $455 in 2024 [3].",
        "Revenue fell from $410 million in 2023 to $455 million in 2024 [3].",
        "Net income was $12 million in 2023 [3].",
        "Net income was $455 million in 2024 [3].",
        "期末货币资金为 3,186.23 万美元[4]。",
        "净利润为 464.90 万元[4]。",
        "单位：万元\n\n| 项目 | 期末 | 期初 |\n|---|---|---|\n| 存货 [4] | 1,153.30 | 1,209.76 |",
    ],
)
def test_code_neither_confirms_nor_rejects_what_may_differ(text):
    assert by_code(text)["verdict"] == "unconfirmed"


def test_a_sentence_with_no_label_is_held_to_all_the_passages():
    right, invented, users = "Meals are repaid up to 95 yuan a day.", "Sales were 8.2 million.", "You stay 14 nights."
    assert (by_code(right)["verdict"], by_code(right)["labels"]) == ("supported", [1])
    assert [by_code(text)["verdict"] for text in (invented, users)] == ["unsupported", "unconfirmed"]
    assert [citations(text, EVIDENCE)["outcome"] for text in (right, invented)] == ["skipped", "failed"]


@pytest.mark.parametrize(
    "label", ["[ID:1]", "[Source 1]", "[citation:1]", "【1†L1-L3】", "[来源1]", "[doc1]", "[Ref. 1]"]
)
def test_labels_of_other_styles_are_read(label):
    text = f"Taxis are not repaid.{label} Meals are repaid up to 410 yuan a day {label}."
    assert EVIDENCE.restyled(text) == text.replace(label, "[1]")
    claims = verify_by_code(text, EVIDENCE, "")
    assert [(one["labels"], one["verdict"]) for one in claims] == [([1], "supported"), ([1], "unsupported")]
    assert claims[0]["text"] == f"Taxis are not repaid.{label}"
    assert without_inventions(f"Taxis go {label.replace('1', '9', 1)}.", EVIDENCE) == "Taxis go."


@pytest.mark.parametrize(
    "text",
    [
        "see [Table 1]",
        "见[图1]和【附件2】",
        "Dear [Employee 1],",
        "[Verse 1]\nLa la",
        "See [Table 2] [1].",
        "In [Q3] or [May 2024].",
        "Use `[ID:1]`.",
        "A [page 2](a.md).",
    ],
)
def test_other_brackets_are_left_alone(text):
    assert EVIDENCE.restyled(text) == text


def verdicts(text, *passages, given=()):
    evidence = Evidence({n: Passage("a.md", None, one) for n, one in enumerate(passages, 1)}, given)
    return [claim["verdict"] for claim in verify_by_code(text, evidence, "")]


HOTELS, MEALS = "The company repays hotels up to 650 yuan a night. Taxis are not repaid.", "Meals cost 120 yuan a day."
FIRMS = "Acme had a good year. Its revenue rose 12%. Beta had a bad year. Its revenue fell 8%."
ROWS = "| Item | Repaid |\n|---|---|\n| Taxi | No |\n| Hotel | Yes |"


def test_styles_of_label_may_be_mixed():
    text = "Taxis are not repaid [1]. Meals cost 650 yuan a day [Source 2]."
    assert verdicts(text, HOTELS, MEALS) == ["supported", "unsupported"]


def test_only_the_quoted_passage_confirms_a_figure():
    text = "The company repays hotels up to 900 yuan a night [1]."
    assert verdicts(text, HOTELS, given=["Is the hotel limit 900 yuan?"]) == ["unconfirmed"]
    assert verdicts("Meals cost 650 yuan a day.", HOTELS, MEALS) == ["unconfirmed"]


@pytest.mark.parametrize(
    "opening",
    [
        "Yes.",
        "**Yes**",
        "是的",
        "**可以报销**",
        "# Taxis are repaid",
        "Taxis: yes",
        "Taxis are also fully repaid by the company:",
    ],
)
def test_a_short_answer_or_a_clause_is_a_claim(opening):
    assert verdicts(f"{opening}\n\nMeals cost 120 yuan a day [2].", HOTELS, MEALS) == ["unconfirmed", "supported"]


@pytest.mark.parametrize(
    "opening",
    [
        "Summary",
        "## What is repaid",
        "The main points are:",
        "Here are the rules:",
        "要点如下：",
        "Re\u0301sume\u0301 de\u0301taille\u0301",
    ],
)
def test_a_title_is_no_claim(opening):
    assert verdicts(f"{opening}\n\n- Meals cost 120 yuan a day [1].", MEALS) == ["supported"]


def test_a_verifier_is_also_shown_titles():
    found = sentences_in("# Summary\n## Revenue fell sharply\nIt was bad.", with_titles=True)
    assert [(one.text, one.is_title) for one in found] == [("Revenue fell sharply", True), ("It was bad.", False)]


@pytest.mark.parametrize(
    ("passage", "right", "wrong"),
    [
        (ROWS, "| Item | Repaid |\n|---|---|\n| Taxi | No [1] |", "| Item | Repaid |\n|---|---|\n| Taxi | Yes [1] |"),
        (ROWS, "Hotel: yes [1]", "Taxi: yes [1]"),
        (
            "Revenue fell 12% in 2023, mainly because of weak demand.",
            "Revenue fell by 12% in 2023 [1].",
            "In 2023 revenue grew by 12% [1].",
        ),
        (
            HOTELS,
            "These are repaid:\n- Hotels up to 650 yuan a night [1]",
            "These are not repaid:\n- Hotels up to 650 yuan a night [1]",
        ),
        (HOTELS, "Not repaid:\n- Taxis [1]", "Repaid:\n- Taxis [1]"),
        ("Not repaid:\n- Night taxis", "Not repaid:\n- Night taxis [1]", "Not taxed:\n- Night taxis [1]"),
        (
            FIRMS,
            "Beta had a bad year [1]. Its revenue fell 8% [1].",
            "Acme had a good year [1]. Its revenue fell 8% [1].",
        ),
    ],
)
def test_code_does_not_confirm_the_opposite(passage, right, wrong):
    assert [verdicts(text, passage)[-1] for text in (right, wrong)] == ["supported", "unconfirmed"]


@pytest.mark.parametrize("subject", ["Its revenue", "Revenue"])
@pytest.mark.parametrize(
    ("before", "copied"),
    [
        ("Beta had a bad year [1]. ", True),
        ("# Beta\n", True),
        ("Acme had a good year [1]. ", False),
        ("# Acme\n", False),
        ("", False),
    ],
)
def test_a_copy_that_leans_on_what_precedes_it_needs_that_too(subject, before, copied):
    evidence = Evidence({1: Passage("a.md", None, FIRMS.replace("Its revenue", subject))})
    assert bool(is_copied(sentences_in(f"{before}{subject} fell 8% [1].")[-1], evidence)) is copied


def test_an_earlier_text_confirms_nothing():
    evidence = Evidence(PASSAGES, earlier=["Trains are repaid up to 777 yuan [1].", "Meals are repaid up to 88 yuan."])
    assert by_code("Trains are repaid up to 777 yuan [1].", evidence)["verdict"] == "unsupported"
    assert by_code("Trains are repaid up to 777 yuan.", evidence)["verdict"] == "unsupported"
    assert by_code("Meals are repaid up to 88 yuan.", evidence)["verdict"] == "unconfirmed"
    assert (
        declare("Trains are free [1].", evidence=evidence, quote="Trains are repaid up to")["verdict"] == "unconfirmed"
    )


@pytest.mark.parametrize(
    ("text", "copied"),
    [
        ("Taxis are **not** repaid [1].", True),
        ("The seller pays the buyer a fee of 5% if delivery is late.", True),
        ("乙方不得将本合同转让给第三方 [2]。", True),
        ("Taxis are not repaid [2].", False),
        ("The seller pays the buyer a fee of 5% [1].", False),
        ("试用期不得超过六个月[2]。", False),
        ("These are myths:\n- Taxis are not repaid [1].", False),
        ("| Item | 2024 | 2023 |\n|---|---|---|\n| Revenue | 410 | 455 |", False),
    ],
)
def test_only_a_whole_sentence_is_a_copy(text, copied):
    assert bool(is_copied(sentences_in(text)[-1], EVIDENCE)) is copied


@pytest.mark.parametrize(
    ("quote", "verdict"),
    [
        ("repays hotels up to 650 yuan", "supported"),
        (["“The company repays hotels … ６５０ yuan a night.”", "the buyer a fee of 5%"], "supported"),
        (["repays hotels up to 650 yuan", "breakfast is always included"], "unconfirmed"),
        ("50 yuan a night", "unconfirmed"),
        ("乙方不得将本合同转让给第三方", "unconfirmed"),
        ("I stay 14 nights", "unconfirmed"),
        *((trivial, "unconfirmed") for trivial in ("", "…", "the company", None, {"a": 1}, [7])),
    ],
)
def test_a_quotation_must_be_in_a_cited_passage(quote, verdict):
    assert declare("Lodging is capped at 650 yuan [1].", quote=quote)["verdict"] == verdict


def test_a_quotation_gives_an_uncited_sentence_its_label():
    assert declare("合同不可转让。", quote="乙方不得将本合同 转让给第三方")["labels"] == [2]


def test_only_a_contradiction_needs_a_quotation():
    assert declare("Taxis are free [1].", "contradicted", quote="Taxis are not repaid")["verdict"] == "contradicted"
    assert declare("Taxis are free [1].", "contradicted", quote="Taxis cost money")["verdict"] == "unconfirmed"
    assert declare("Taxis are free [1].", "unsupported")["verdict"] == "unsupported"


@pytest.mark.parametrize(
    ("figure", "formula", "verdict"),
    [
        ("641.34 万元", "3827.58 - 3186.23", "unsupported"),
        ("641.35 万元", "3827.58万元 - 3186.23万元", "supported"),
        ("641.34 万元", "38,275,761.77 − 31,862,331.62 = 6413430.15", "supported"),
        ("约 53.4 万元", "(38275761.77 - 31862331.62) / 12 / 10000", "supported"),
        ("16.8%", "1 - 31862331.62 / 38275761.77", "supported"),
        ("16.8%", "(31862331.62 - 38275761.77) ÷ 38275761.77 × 100%", "supported"),
        ("641.34 万元，即 16.8%", ["38275761.77 - 31862331.62", "6413430.15 / 38275761.77"], "supported"),
        ("641.34 万元，即 19.9%", "38275761.77 - 31862331.62", "unsupported"),
        ("641.34 亿元", "38275761.77 - 31862331.62", "unsupported"),
        ("700 万元", "38275761.77 - 31275761.77", "unsupported"),
        ("35%", "5 * 7", "unsupported"),
        ("35%", "38275761.77 * 0 + 5 * 7", "unsupported"),
        ("35%", "9 ** 9 ** 9 ** 9", "unsupported"),
        ("35%", "open('a').read(1 + 1)", "unsupported"),
        ("35%", "38275761.77 / (12 - 12)", "unsupported"),
        ("至 3,186.23 万元", "38275761.77 / 12", "unconfirmed"),
    ],
)
def test_a_formula_must_give_the_figure_from_the_source(figure, formula, verdict):
    claim = declare(f"货币资金减少{figure} [4]。", quote="货币资金 31,862,331.62 38,275,761.77", formula=formula)
    assert claim["verdict"] == verdict


def test_a_figure_in_a_supported_claim_is_no_fault():
    text = "Your stay costs at most 9,100 yuan [1]."
    claim = declare(text, quote="up to 650 yuan a night", formula="14 * 650")
    assert citations(text, EVIDENCE)["outcome"] == "failed"
    assert citations(text, EVIDENCE, [claim])["outcome"] == "passed"
    assert citations(f"{text} Meals are 777 [1].", EVIDENCE, [claim])["detail"] == "The number 777 is not in [1]."


@pytest.mark.parametrize(
    ("text", "dropped"), [("I hope that this helps.", True), ("Trains are free [1].", False), ("It rose 35%.", False)]
)
def test_a_verifier_cannot_wave_a_fact_through(text, dropped):
    assert states_no_fact({"verdict": "none"}, sentences_in(text)[0], EVIDENCE) is dropped


LIMIT = "The company repays hotels up to 650 yuan a night"
ASKED = "Is the hotel limit 900 yuan?"


@pytest.mark.parametrize(
    ("text", "entry", "verdict"),
    [
        ("The company repays hotels up to 900 yuan a night [1].", {"quote": LIMIT}, "unconfirmed"),
        ("The hotel limit is 900 yuan [1].", {"quote": [LIMIT, ASKED]}, "unconfirmed"),
        ("The hotel limit is 900 yuan [1].", {"quote": LIMIT, "formula": "900 * 1"}, "unconfirmed"),
        ("The hotel limit is 900 yuan.", {"quote": ASKED}, "unconfirmed"),
        ("There is a hotel limit.", {"quote": ASKED}, "unconfirmed"),
        ("Your 900 yuan is over the limit of 650 [1].", {"quote": [LIMIT, ASKED]}, "supported"),
        ("Your 900 yuan is 250 yuan too much [1].", {"quote": LIMIT, "formula": "900 - 650"}, "supported"),
    ],
)
def test_the_question_proves_nothing(text, entry, verdict):
    claim = declare(text, evidence=Evidence(PASSAGES, [ASKED], asked=[ASKED]), **entry)
    assert claim["verdict"] == verdict
    assert "900" not in claim["quote"]


@pytest.mark.parametrize(("figure", "verdict"), [(900, "unconfirmed"), (650, "supported")])
def test_code_confirms_no_figure_from_the_question_alone(figure, verdict):
    question = f"Is the hotel limit {figure} yuan?"
    text = f"The company repays hotels up to {figure} yuan a night [1]."
    assert verify_by_code(text, Evidence(PASSAGES, [question]), question)[0]["verdict"] == verdict


def test_a_source_may_have_an_ellipsis_of_its_own():
    words = "The new ferry is quick, clean and... cheap"
    evidence = Evidence({1: Passage("a.md", None, f"{words}!")})
    assert declare("The new boat costs little [1].", evidence=evidence, quote=words)["verdict"] == "supported"


def test_scraps_between_ellipses_are_no_quotation():
    claim = declare("Taxis are repaid up to 650 yuan [1].", quote="Taxis are … repaid … up to 650 yuan a night")
    assert (claim["verdict"], claim["quote"]) == ("unconfirmed", "")


@pytest.mark.parametrize("join", [" … ".join, list])
@pytest.mark.parametrize(
    ("source", "runs"),
    [
        (
            "Late taxi rides are not repaid by the travel office.",
            ["Late taxi rides are", "repaid by the travel office"],
        ),
        ("深夜的出租车费不可以由公司报销。", ["深夜的出租车费", "可以由公司报销"]),
    ],
)
def test_words_left_out_of_a_sentence_are_shown(source, runs, join):
    evidence = Evidence({1: Passage("a.md", None, f"Trains are free. {source} Buses are free.")})
    assert declare("Night cabs are paid for [1].", evidence=evidence, quote=join(runs))["quote"] == source


@pytest.mark.parametrize(
    ("source", "sentence", "verdict"),
    [
        ("Alcohol is not repaid, even at a dinner with clients.", "Wine at a client dinner is repaid", "unconfirmed"),
        ("酒水不予报销，即使是与客户共进晚餐。", "与客户共进晚餐的酒予报销", "unconfirmed"),
        ("Taxis are not repaid, but trains to clients are repaid.", "Trains to clients are repaid", "supported"),
    ],
)
def test_a_denial_counts_in_whichever_clause_of_the_source_it_stands(source, sentence, verdict):
    assert by_code(f"{sentence} [1].", Evidence({1: Passage("a.md", None, source)}))["verdict"] == verdict
