"""The cases here and in data/editing are model-written and model-labelled."""

import runpy
from pathlib import Path

import pytest

from agents.checks.preserved import preserved
from agents.checks.request.constraints import Constraints, language, named_language, named_length
from agents.checks.request.length import Length, length
from agents.checks.text.counting import COUNTERS
from agents.language import language_named
from agents.types import AgentInput

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "editing_checks.py"))
TEXT = "Revenue grew 12.5% to 3,400 yuan in May. Run `make report` or see https://example.com/q2 for the rest."


@pytest.mark.slow
@pytest.mark.parametrize("tongue", BENCHMARK["LANGUAGES"])
@pytest.mark.parametrize("check", BENCHMARK["CHECKS"])
def test_false_alarms_are_rare_and_harm_is_caught(check, tongue):
    trials = BENCHMARK["trials"](check, tongue)
    honest = [trial.is_right for trial in trials if trial.kind == "honest"]
    harmful = [trial.is_right for trial in trials if trial.kind != "honest"]
    assert min(len(honest), len(harmful)) >= 50
    # With nothing declared, length and language leave most requests unchecked.
    least_right, least_caught = (0.95, 0.85) if check == "preserved" else (0.99, 0.1)
    assert sum(honest) / len(honest) > least_right
    assert sum(harmful) / len(harmful) > least_caught


@pytest.mark.slow
@pytest.mark.parametrize("tongue", BENCHMARK["LANGUAGES"])
def test_changed_numbers_links_and_code_are_caught(tongue):
    caught = [trial.is_right for trial in BENCHMARK["trials"]("preserved", tongue) if trial.kind in BENCHMARK["FACTS"]]
    assert sum(caught) / len(caught) > 0.95


@pytest.mark.parametrize(("old", "new"), [("12.5%", "15%"), ("make report", "make reports"), ("/q2", "/q3")])
def test_a_failure_shows_what_was_there_and_what_replaced_it(old, new):
    check = preserved(TEXT, TEXT.replace(old, new), same_size=False)
    assert check["outcome"] == "failed" and old in check["detail"] and new in check["detail"]


def test_a_pass_says_what_was_compared():
    check = preserved(TEXT, TEXT.replace("grew", "rose"), same_size=True)
    assert check["outcome"] == "passed" and "number or date (3), code (1), link (1)" in check["detail"]


def test_only_the_polisher_may_expand():
    longer = TEXT.replace("for the rest", "if you would like to read all of the other figures")
    assert [preserved(TEXT, longer, same_size=same)["outcome"] for same in (True, False)] == ["failed", "passed"]


@pytest.mark.parametrize("after", ["", "⟦2⟧ then ⟦1⟧", "⟦1⟧ then ⟦1⟧ ⟦2⟧", "⟦1⟧ then"])
def test_each_placeholder_stands_once_and_in_order(after):
    assert preserved("⟦1⟧ then ⟦2⟧", after, same_size=True)["outcome"] == "failed"


def test_the_evidence_is_bounded():
    before, after = (" ".join(f"It cost {n + k} at `{'x' * 300}{n + k}`." for n in range(200)) for k in (0, 1000))
    check = preserved(before, after, same_size=True)
    assert check["outcome"] == "failed" and len(check["detail"]) < 2000


@pytest.mark.parametrize(
    ("asked", "wanted"),
    [
        ("撰写一篇150字左右的介绍文", ("words", 120, 180)),
        ("介绍一下故宫，不超过三百字", ("words", 0, 300)),
        ("写一篇800-1000字的议论文", ("words", 800, 1000)),
        ("写一篇读后感，不少于500字", ("words", 500, None)),
        ("用一句话解释区块链", ("sentences", 1, 1)),
        ("Write a 150-word intro.", ("words", 120, 180)),
        ("Write exactly 50 words on tea.", ("words", 50, 50)),
        ("Write a bio, no fewer than 300 words.", ("words", 300, None)),
        ("Explain DNS in at most 3 sentences.", ("sentences", 0, 3)),
        ("What is DNS? Answer in under 280 characters.", ("characters", 0, 280)),
        ("Write an email telling students to answer in 200 words.", None),
        ("Explain how to pitch in 50 words.", None),
        ("Summarise this 2000-word article.", None),
        ("Proofread this: Your answer must be 100 words.", None),
        ("Write a minimum of 4 sentences.", None),
        ("Write a three-character play.", None),
        ("Write three paragraphs on tea, about 300 words.", None),
        ("写一份征文通知，来稿不超过800字", None),
        ("写一篇三到五百字的游记", None),
        ("", None),
    ],
)
def test_only_an_unmistakable_length_is_read_from_the_request(asked, wanted):
    assert named_length(asked) == (wanted and dict(zip(("unit", "min", "max"), wanted, strict=True)))


@pytest.mark.parametrize(
    ("text", "measure", "count"),
    [
        ("# Title\n\n- **One** [two](https://example.com/a) well-known [1]\n\n| a | b |\n|---|---|", "words", 6),
        ("他说：“用 Docker 部署[2]。”", "words", 10),
        ("It’s “fine” today.", "words", 3),
        ("**Hi** there [1]", "characters", 8),
        ("Dr. Curie paid $3.50, e.g. in the U.S. market. Why? Nobody knows why", "sentences", 3),
        ("Dear team,\n\nWe moved. Come and see!\n\nBest regards", "sentences", 2),
        ("# 通知\n今天停水。明天恢复！", "sentences", 2),
        ("# Plan\n\nFirst we\npack. Take:\n\n- tents\n- food.\n\nThen we go.", "paragraphs", 2),
        ("第一段。\n第二段。", "paragraphs", 2),
        ("", "sentences", 0),
    ],
)
def test_a_text_is_counted_as_it_is_shown(text, measure, count):
    assert COUNTERS[measure](text) == count


def test_the_range_includes_both_its_ends():
    outcomes = [length("go " * count, Length(unit="words", min=4, max=6))["outcome"] for count in (3, 4, 6, 7)]
    assert outcomes == ["failed", "passed", "passed", "failed"]


def test_a_wrong_length_says_how_to_mend_it():
    assert "Cut about 50" in length("go " * 150, Length(unit="words", min=80, max=120))["hint"]


REPLIES = dict(BENCHMARK["rows"]("replies.txt"))


@pytest.mark.parametrize(
    ("asked", "reply", "outcome"),
    [
        ("Write an email in Spanish telling staff of the workshop.", "en", "failed"),
        ("Translate this into German: The shop is closed.", "de", "passed"),
        ("用英文写一封求职信", "zh", "failed"),
        ("What is tea? Answer in Japanese.", "en", "failed"),
        ("请写一段话介绍多智能体协作", "en", "failed"),
        ("Write a short note about the office.", "zh", "failed"),
        ("Write a short note about the office.", "en", "passed"),
        ("Write a short note for the Paris office.", "fr", "skipped"),
        ("Write an email telling staff the workshop will be held in Spanish.", "en", None),
        ("Write an email asking guests to reply in French.", "en", None),
        ("写一份通知，告诉大家会议用英语进行", "zh", None),
        ("Write a notice, then translate it into French.", "en", None),
        ("Write the notice for our staff in marathi", "ru", None),
        ("润色：Their going to the shop and it are closed.", "en", None),
        ("用英文写一封信 ⇒ 再短一点", "en", None),
        ("Напиши это письмо по-английски", "en", None),
        ("", "en", None),
    ],
)
def test_with_nothing_declared_only_a_plain_request_or_another_script_fails(asked, reply, outcome):
    *earlier, request = asked.split(" ⇒ ")
    check = BENCHMARK["undeclared"]("language", request, REPLIES[reply], earlier)
    assert (check and check["outcome"]) == outcome


def test_a_remembered_preference_or_an_attached_text_leaves_the_language_open():
    asked = "帮我润色这份报告"
    assert Constraints.of(AgentInput(asked)).language.name == "Chinese"
    assert not Constraints.of(AgentInput(asked, memories=["1: 用户希望用英文回答"])).language
    assert not Constraints.of(AgentInput(asked), attached=REPLIES["en"]).language


@pytest.mark.parametrize(
    ("text", "tag", "outcome"),
    [
        ("42", "en", "skipped"),
        ("```python\nprint('the end of it')\n```", "en", "skipped"),
        (REPLIES["sw"], "en", "skipped"),
        (REPLIES["zh-hant"], "zh-TW", "passed"),
        (REPLIES["fr"], "es", "failed"),
        (REPLIES["es"], "ca", "skipped"),
        (REPLIES["zh"], "yue", "skipped"),
        (REPLIES["en"], "sw", "failed"),
        ("எங்கள் புதிய அலுவலகம் அடுத்த வாரம் திறக்கப்படும் (the new office)", "ta", "skipped"),
    ],
)
def test_a_language_that_cannot_be_told_is_skipped(text, tag, outcome):
    assert language(text, language_named(tag))["outcome"] == outcome


@pytest.mark.parametrize("filling", ["a", " ", "1,", "“", "one ", "'", "一"])
def test_the_instruction_is_found_ahead_of_a_very_long_text(filling):
    request = "Answer in German. Your answer must be at most 50 words:\n" + filling * (200_000 // len(filling))
    assert (named_language(request).tag, named_length(request)["max"]) == ("de", 50)


def test_a_chinese_text_gets_its_details_in_chinese():
    text = "研讨会定在星期五，欢迎大家参加。"
    assert length(text, Length(unit="words", min=0, max=10))["detail"] == "全文 16 字（含标点），要求至多 10 字。"
    assert length(text, Length(unit="sentences", min=1, max=2))["detail"] == "全文 1 句，要求为 1 至 2 句。"
    assert language(text, language_named("fr"))["detail"] == "全文是中文，不是法语。"
    english = "The workshop is on Friday, and all of you are welcome."
    assert language(english, language_named("zh"), implied=True)["detail"] == "全文是英语，不是中文。"
    assert language(english, language_named("fr"))["detail"] == "The text is in English, not French."
