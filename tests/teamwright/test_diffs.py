import random

import pytest

from knowledge.manuscripts.changes import changes
from teamwright.cli.diffs import as_rich, as_text

WORDS = ["the ", "cat ", "sat", ". ", "12.5", "\n", "\n\n", "团", "队", "。", "é", "🙂", "\t", "don't "]


def sides(pieces):
    return tuple("".join(text for kind, text in pieces if kind != other) for other in ("added", "removed"))


def changed(pieces):
    return sum(len(text) for kind, text in pieces if kind != "same")


@pytest.mark.parametrize("seed", range(40))
def test_the_pieces_add_up_to_both_texts(seed):
    rng = random.Random(seed)
    words = rng.choices(WORDS, k=rng.choice([0, 3, 50, 1500]))
    rate = rng.choice([0.02, 0.3, 1])
    edited = ["".join(rng.choices(WORDS, k=rng.randrange(3))) if rng.random() < rate else word for word in words]
    pieces = changes("".join(words), "".join(edited))
    assert sides(pieces) == ("".join(words), "".join(edited))
    assert all(text for _, text in pieces)


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("Sales grew 12.5% in May.", "Sales rose 12.6% in May.", "Sales [-grew 12.5-]{+rose 12.6+}% in May."),
        ("我们以经完成了GPT4测试。", "我们已经完成了GPT5测试。", "我们[-以-]{+已+}经完成了[-GPT4-]{+GPT5+}测试。"),
        ("One. Two.", "One.\nTwo.", "One.[- -]{+↵\n+}Two."),
        ("", "New", "{+New+}"),
        ("Same {text}.", "Same {text}.", ""),
    ],
)
def test_changes_are_shown_by_word_and_by_character(before, after, shown):
    assert as_text(before, after) == shown


def test_only_the_changed_paragraphs_are_shown():
    before = "Frist one.\n\nUntouched.\n\n" + "Long words go on. " * 20 + "It end here.\n\nUntouched."
    shown = as_text(before, before.replace("Frist", "First").replace("end", "ends"))
    assert shown == "[-Frist-]{+First+} one.\n\n… Long words go on. Long words go on. It [-end-]{+ends+} here."


def test_colour_marks_the_changes_and_a_text_cannot_command_the_terminal():
    shown = as_rich("a [b]cat", "a [b]dog\x1b")
    assert [(shown.plain[s.start : s.end], s.style) for s in shown.spans] == [
        ("[-cat-]", "red"),
        ("{+dog\ufffd+}", "green"),
    ]


def test_a_change_can_be_read_without_its_colour():
    assert as_rich("Pay within 15 days.", "Pay within 30 days.").plain == "Pay within [-15-]{+30+} days."


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["varied", "repeated", "one paragraph"])
def test_a_long_text_changed_throughout_keeps_a_fine_diff(kind):
    rng = random.Random(0)
    lines = ["".join(chr(0x4E00 + rng.randrange(500)) for _ in range(99)) + "错" for _ in range(2000)]
    before = ("" if kind == "one paragraph" else "\n").join([lines[0]] * 300 if kind == "repeated" else lines)
    pieces = changes(before, before.replace("错", "龘"))
    assert changed(pieces) == 2 * before.count("错")
