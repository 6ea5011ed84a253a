"""The cases here and in data/editing are model-written and model-labelled."""

import runpy
from pathlib import Path

import pytest

from agents.checks.language import language, wanted_language
from agents.checks.length import Length, length, wanted_length
from agents.checks.preserved import preserved

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "editing_checks.py"))
TEXT = "Revenue grew 12.5% to 3,400 yuan in May. Run `make report` or see https://example.com/q2 for the rest."


@pytest.mark.parametrize("tongue", BENCHMARK["LANGUAGES"])
@pytest.mark.parametrize("check", BENCHMARK["CHECKS"])
def test_false_alarms_are_rare_and_harm_is_caught(check, tongue):
    trials = BENCHMARK["trials"](check, tongue)
    honest = [trial.is_right for trial in trials if trial.kind == "honest"]
    harmful = [trial.is_right for trial in trials if trial.kind != "honest"]
    assert min(len(honest), len(harmful)) >= 50
    assert sum(honest) / len(honest) > 0.95
    assert sum(harmful) / len(harmful) > 0.85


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
        ("150字左右", Length("words", 120, 180)),
        ("不超过三百字", Length("words", most=300)),
        ("800-1000字", Length("words", 800, 1000)),
        ("不少于500字", Length("words", least=500)),
        ("把这篇3000字的文章缩写到300字", Length("words", 240, 360)),
        ("一句话", Length("sentences", 1, 1)),
        ("a 150-word intro", Length("words", 120, 180)),
        ("at most 3 sentences", Length("sentences", most=3)),
        ("three paragraphs", Length("paragraphs", 3, 3)),
        ("under 280 characters", Length("characters", most=280)),
        ("summarise this 2000-word article", None),
        ("each bullet under 10 words", None),
        ("标题不超过10字", None),
        ("cut 50 words", None),
        ("three paragraphs, about 300 words", None),
        ("", None),
    ],
)
def test_a_length_is_read_from_the_request(asked, wanted):
    assert wanted_length(asked) == wanted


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
    assert Length(measure).count(text) == count


def test_the_range_includes_both_its_ends():
    assert [Length("words", 4, 6).holds("go " * count) for count in (3, 4, 6, 7)] == [False, True, True, False]


def test_a_wrong_length_says_how_to_mend_it():
    assert "Cut about 50" in length("go " * 150, Length("words", 80, 120))["detail"]


@pytest.mark.parametrize(
    ("asked", "earlier", "wanted"),
    [
        ("介绍英语的历史", [], "Chinese"),
        ("再短一点", ["用英文写一封信"], "English"),
        ("Write it in Japanese.", ["请介绍长城"], "Japanese"),
        ("Écris une lettre pour les clients.", [], "French"),
        ("润色：Their going to the shop and it are closed.", [], None),
        ("Polish: their going to the shop.", [], None),
        ("主要英语国家有哪些？", [], "Chinese"),
        ("Write a bilingual sign.", [], None),
        ("", [], None),
    ],
)
def test_a_language_is_read_from_the_conversation(asked, earlier, wanted):
    assert wanted_language(asked, earlier) == wanted


@pytest.mark.parametrize(
    "text", ["42", "```python\nprint('the end of it')\n```", "Ofisi yetu mpya itafunguliwa kesho."]
)
def test_a_language_that_cannot_be_told_is_skipped(text):
    assert language(text, "English")["outcome"] == "skipped"


@pytest.mark.parametrize("filling", ["a", " ", "1,", "“", "one ", "in French ", "500字"])
def test_the_instruction_is_found_ahead_of_a_very_long_text(filling):
    request = "Summarise this in German, in at most 50 words:\n" + filling * (200_000 // len(filling))
    assert (wanted_language(request), wanted_length(request)) == ("German", Length("words", most=50))
