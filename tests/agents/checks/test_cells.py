from datetime import date
from decimal import Decimal

import pytest

from agents.checks.support.cells import confirm_cell
from agents.checks.text.values import typed
from knowledge.passages import Passage


def cell(value, text, quote=None, column="Term", formula=""):
    pages = [Passage("a.pdf", page, one) for page, one in enumerate(text.split("\f"), 1)]
    return confirm_cell(column, {"value": value, "quote": [quote or text], "formula": formula}, pages)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Acme Ltd", "The supplier is ACME Ltd."),
        ("5000 EUR", "The price is €5,000."),
        ("5000 EUR", "The price is 5000 euros."),
        ("1200.50 EUR", "Der Preis beträgt 1.200,50 EUR."),
        ("1500000 USD", "The fee is $1.5 million."),
        ("1280000 CNY", "合同总价为人民币128万元。"),
        ("1280000 CNY", "合同总价为人民币壹佰贰拾捌万元整。"),
        ("128万元", "合同总价为人民币1,280,000元。"),
        ("56000 元", "货款共计 5.6 万元（含税）。"),
        ("56000 元", "货款共计人民币 5.6 万。"),
        ("120000000 美元", "总价为1.2亿美元(不含税)。"),
        ("3000 欧元", "押金为 3 千欧元（可退）。"),
        ("30 天", "质保期为 30 天（含节假日）。"),
        ("30 days", "Payment is due within thirty (30) days."),
        ("6 months", "Notice is six months."),
        ("15个工作日", "甲方应于验收后十五个工作日内付款。"),
        ("5%", "违约金为合同总价的百分之五。"),
        ("2025-03-01", "Made this 1st day of March, 2025, between us."),
        ("2025-03-01", "Under clause 4 March 1, 2025 is the start."),
        ("2025-03-21", "本合同于二〇二五年三月二十一日签订。"),
        ("2025-03-01", "签订日期：2025 年 3 月 1 日"),
        ("2025-03-21", "Signed on 21/03/2025."),
        ("无锡明远科技有限公司", "乙方：无锡明远科技有限公司"),
        ("不得转让", "乙方不得转让本合同。"),
        ("England and Wales", "It is governed by the laws of England and Wales."),
        ("Acme Ltd; Beta Ltd", "Between Beta Ltd (the Buyer) and Acme Ltd."),
        ("1150 EUR per month", "The rent is €1,150 per month."),
        ("(5)", "See clause (5)."),
        ("HT-2024-007", "合同编号：HT-2024-007"),
    ],
)
def test_a_value_that_follows_from_its_quotation_is_confirmed(value, text):
    assert cell(value, text)["verdict"] == "supported"


@pytest.mark.parametrize(
    ("value", "text", "verdict"),
    [
        ("500 EUR", "The price is 5000 euros.", "unsupported"),
        ("128", "合同总价为人民币128万元。", "unsupported"),
        ("10000 元", "货款共计 5.6 万元。", "unsupported"),
        ("1000000 EUR", "The price is EUR 1.2 million.", "unsupported"),
        ("56000 元", "货款共计 5.6 万美元（含税）。", "unconfirmed"),
        ("56000 美元", "货款共计人民币 5.6 万。", "unconfirmed"),
        ("2025-01-03", "Signed on 1 March 2025.", "unsupported"),
        ("5000 USD", "The price is 5000 euros.", "unconfirmed"),
        ("5000 USD", "The price is HK$5,000.", "unconfirmed"),
        ("5000 CNY", "价格为5000港元。", "unconfirmed"),
        ("30 months", "Payment is due within 30 business days.", "unconfirmed"),
        ("30 months", "It lasts 12 months, and payment is due in 30 days.", "unconfirmed"),
        ("15天", "甲方应于15个工作日内付款。", "unconfirmed"),
        ("-200 EUR", "The result was 200 euros.", "unconfirmed"),
        ("1.200 EUR", "Der Preis beträgt 1.200 EUR.", "unconfirmed"),
        ("2025-03-04", "Signed on 03/04/2025.", "unconfirmed"),
        ("2025-03-01", "Signé le 1 mars 2025.", "unconfirmed"),
        ("Beta Ltd", "The supplier is Acme Ltd.", "unconfirmed"),
        ("European Parliament", "The European Union has a say in the Scottish Parliament.", "unconfirmed"),
        ("```", "It is in code.", "unconfirmed"),
        ("exclusive", "The licence is non-exclusive.", "unconfirmed"),
        ("not transferable", "The licence is transferable.", "unconfirmed"),
        ("可以转让", "乙方不得转让本合同。", "unconfirmed"),
        ("Yes", "The contract renews each year.", "unconfirmed"),
        ("—", "The contract renews each year.", "unconfirmed"),
    ],
)
def test_a_value_that_does_not_follow_is_not(value, text, verdict):
    found = cell(value, text)
    assert found["verdict"] == verdict and found["reason"] and found["quote"]


def test_a_quotation_cannot_stop_short_of_a_negation_or_a_scale():
    assert cell("assign it", "The buyer may not assign it.", "assign it")["verdict"] == "unconfirmed"
    assert cell("128", "合同总价为128万元。", "合同总价为128")["verdict"] == "unconfirmed"


def test_an_invented_quotation_is_never_shown():
    invented, misquoted = (cell(value, "It costs 50 euros.", f"The price is {value}") for value in ("99", "50"))
    assert (invented["verdict"], misquoted["verdict"]) == ("unsupported", "unconfirmed")
    assert invented["quote"] == misquoted["quote"] == ""


def test_the_page_is_that_of_the_value_and_a_quotation_may_cross_pages():
    text = "Cover.\fThe fee is fixed.\fIt is 70 euros, payable on\fdelivery."
    assert cell("70 euros", text, "The fee is fixed … It is 70 euros")["page"] == 3
    assert cell("on delivery", text, "payable on delivery")["verdict"] == "supported"


def test_the_scale_may_be_in_the_column_or_above_the_sources_table():
    assert cell("128", "合同总价为1,280,000元。", column="金额（万元）")["verdict"] == "supported"
    assert cell("1280000", "合同总价为1,280,000元。", column="金额（万元）")["verdict"] == "unconfirmed"
    assert cell("1280000", "单位：万元\n| 项目 | 金额 |\n| 总价 | 128 |", "| 总价 | 128 |")["verdict"] == "supported"


def test_a_formula_is_worked_out():
    text = "The rent is 1,150 euros a month."
    assert cell("13800 EUR", text, formula="1150 * 12")["verdict"] == "supported"
    assert cell("14800 EUR", text, formula="1150 * 12")["verdict"] == "unconfirmed"


def test_values_are_typed_only_where_nothing_is_lost():
    assert typed("1,200.50 euros") == (Decimal("1200.50"), "€") and typed("128万元") == (1_280_000, "¥")
    assert typed("15个工作日") == (15, "个工作日") and typed("5%") == (Decimal("0.05"), "%")
    assert typed("2025年3月1日") == date(2025, 3, 1)
    texts = [
        "007",
        "+8613800138000",
        "6222020200112233445",
        "03/04/2025",
        "1.200 EUR",
        "Firm 3 Ltd",
        "=1+1",
        "12E3",
        "3M Company",
    ]
    assert [text for text in texts if typed(text)] == []
