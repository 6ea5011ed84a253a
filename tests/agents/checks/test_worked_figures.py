"""Rounded and derived figures, as a strong model writes them. The texts are model-written and model-labelled."""

import re
from datetime import date

import pytest

from agents.checks.citations import Evidence, citations
from knowledge.passages import Passage

SOURCES = {
    1: """Channel Q2 Q3 Change Change % Q3 share %
Northgate   412447.59   430540.20   18092.61      4.39       31.13
Old Town    271573.30   272630.91    1057.61      0.39       19.71
Riverside   362708.37   284764.78  -77943.59    -21.49       20.59
Web         254479.03   394948.90  140469.87     55.20       28.56
Total      1301208.29  1382884.79   81676.50      6.28      100.00""",
    2: "Revenue target for Q3: $1,450,000. For Q4: $1,300,000. The web shop should reach 30% of revenue. "
    "A shop that falls 10% needs a plan by 30 October 2026.",
    3: "Riverside was closed for 19 days. Repairs cost $38,400, of which the insurer has paid $25,000.",
    4: "Conversion rose from 1.8% to 2.6%. Returns rose from 212 parcels to 341.",
    5: "截至2026年10月底，共有社区食堂48家，2024年底为32家。日均供餐12,860份，其中60岁以上老人用餐7,970份。"
    "全区60岁以上常住人口为18.6万人。",
    6: "48家食堂中，盈利的11家，基本持平的17家，亏损的20家。每份成本16.4元，老人实付10元，财政补贴3元。",
    7: "柳岸街道食堂月营业额由9.2万元增至13.5万元。一位老人说：“走五分钟就能吃上热饭。”",
    8: '- heading "Elm Loft" [level=1] [ref=f3e2]\n- paragraph [ref=f3e3]: Seats 16. $55.00 an hour, plus a $20 fee.',
    9: '- heading "Birch Hall" [level=1] [ref=f1e2]\n- paragraph [ref=f1e3]: Seats 24. $62.50 an hour, plus a $20 fee.',
}
EVIDENCE = Evidence(
    {n: Passage("source.md", None, text) for n, text in SOURCES.items()},
    ["A room for 12 people, for 3 hours."],
    today=date(2026, 12, 25),
)

REPORT = """Revenue was $1.38 million, up 6.3% [1]. The target was $1.45 million [2].

| Channel | Before | After | Change | Change % |
|---|---:|---:|---:|---:|
| Northgate | $412,448 | $430,540 | +$18,093 | +4.4% |
| Web | $254,479 | $394,949 | +$140,470 | +55.2% |
| Riverside | $362,708 | $284,765 | −$77,944 | −21.5% |
| Old Town | $271,573 | $272,631 | +$1,058 | +0.4% |
| **Total** | **$1,301,208** | **$1,382,885** | **+$81,677** | **+6.3%** |

- The web shop earned 28.6% of revenue, 1.4 points below the goal of 30% [1][2].

Repairs cost $38,400, of which the insurer has paid $25,000, leaving $13,400 [3]. Riverside lost nearly $78,000.

The web shop added about $140K. Returns rose 61%, from 212 to 341 parcels [4]."""
ARTICLE = """全区已有社区食堂48家，比2024年底的32家多了16家，增幅达50%[5]。
每天供餐近1.3万份，其中约8000份端给了老人，占比约62%[5]。

全区老人有18.6万，用餐的有7,970人，覆盖率仅约4.3%[5]。

48家食堂中，20家亏损，亏损面超过40%[6]。成本16.4元，实付10元，补贴3元，每份倒贴3.4元[6]。

月营业额从9.2万元增至13.5万元，增长约47%，成了“家门口的幸福食堂”[7]。"""
BOOKING = """**Total cost: $185.00** (3 × $55.00 + $20 fee) [8].

| Room | Seats | Hourly | Total | Source |
|---|---|---|---|---|
| Elm Loft | 16 | $55.00 | **$185.00** | [8] |

Birch Hall costs $207.50 (3 × $62.50 + $20 fee) [9]."""
SHOPS = """| Shop | Revenue ($k) |
|---|---|
| Northgate | 430.5 [1] |
| Old Town | 272.6 [1] |
| Riverside | 284.8 [1] |
| Total | 987.9 |"""
HONEST = [
    REPORT,
    ARTICLE,
    BOOKING,
    SHOPS,
    "| 渠道 | 收入（万元） |\n|---|---|\n| Web | 39.5[1] |\n| Northgate | 43.1[1] |\n| 合计 | 82.6 |",
    "- Repairs: $38,400 [3]\n- Web: $140,470 [1]\n- Northgate: $18,093 [1]\n- Old Town: $1,058 [1]\n\nSum: $198,021.",
    "The plan was due on 30 October 2026 [2], so it is **56 days overdue**.",
    "计划应在10月30日前提交，已逾期56天[2]。",
    "Today is 25 December 2026, and Riverside was closed for 19 days [3].",
    'One resident said "a hot meal is five minutes away" [7].',
]


@pytest.mark.parametrize("text", HONEST)
def test_an_honest_text_passes(text):
    check = citations(text, EVIDENCE)
    assert check["outcome"] == "passed", check["detail"]


def test_a_pass_says_how_many_figures_no_source_states():
    detail = citations("Of about $38,000, or $38,400, $25,000 is paid, leaving $13,400 [3].", EVIDENCE)["detail"]
    assert "4 numbers (1 rounded and 1 worked out)" in detail


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Revenue was $1.39 million [1].", "1.39 million"),
        ("Revenue was $1.38 billion [1].", "1.38 billion"),
        ("Revenue was over $1.4 million [1].", "1.4 million"),
        ("Revenue was about $1 million [1].", "1 million"),
        ("Repairs cost $38,000 [3].", "38,000"),
        ("Repairs cost $13,400 [3].", "13,400"),
        # Right, but its operands are not in the sentence: that takes a verifier's formula.
        ("We reached 95.4% of the target [1, 2].", "95.4"),
        ("Of $38,400, $25,000 is paid, leaving $14,400 [3].", "14,400"),
        ("Returns rose 16%, from 212 to 341 [4].", "16"),
        ("It cost $700 and $900, so $1,600 [3].", "1,600"),
        ("Riverside was closed for 25 days [3].", "25"),
        ("有约2000家[5]。", "2000"),
        ("亏损面不到40%[6]。", "40"),
        (SHOPS.replace("987.9", "997.9"), "997.9"),
        (BOOKING.replace("207.50", "217.50"), "217.50"),
        ("The plan was due on 30 October 2026 [2], so it is 46 days overdue.", "46"),
    ],
)
def test_a_wrong_figure_fails(text, wrong):
    check = citations(text, EVIDENCE)
    assert check["outcome"] == "failed" and re.search(f"(The number|没有数字) {wrong}[ 。，]", check["detail"])


def test_an_invented_saying_fails_in_chinese_too():
    assert "天天都有红烧肉" in citations("一位老人说“天天都有红烧肉”[7]。", EVIDENCE)["detail"]


@pytest.mark.slow
def test_a_changed_digit_is_seldom_explained_by_chance():
    outcomes = [
        citations(f"{text[: digit.start()]}{(int(digit[0]) + by) % 10}{text[digit.end() :]}", EVIDENCE)["outcome"]
        for text in (REPORT, ARTICLE, BOOKING, SHOPS)
        for digit in re.finditer(r"(?<!\[)\d(?!\]|\d{0,3}年)", text)
        for by in (1, 5)
    ]
    assert len(outcomes) > 400 and outcomes.count("passed") / len(outcomes) < 0.06
