"""The page in real Chromium: formulas and their like, and the server's messages in the reader's language."""

import pytest
from playwright.sync_api import expect

from graphs.run.messages import PARAMETER, PLURAL, catalogue, translated

from browsing import IN_CHROMIUM, drop, opened, send
from scripted import Say, answer, plan

pytestmark = IN_CHROMIUM

RICH = r"""5*3=15，另有 2*4=8。**注意：**单价 $5，共 $10[^1]。

$$
\begin{aligned} 2x + 3 &= 11 \\ x &= \boxed{4} \end{aligned}
$$

| 式子 | 含义 |
|---|---|
| $|x|$ | 绝对值<br>非负 |

- [x] 化简
- [ ] 验算

[^1]: 含税。"""


@pytest.fixture
def chinese(browser, server, project):
    with opened(browser, server.link, locale="zh-CN") as page:
        page.goto(f"{server.origin}/#project={project}")
        expect(page.get_by_label("项目", exact=True)).to_have_value(project)
        yield page


def test_formulas_cells_tasks_and_footnotes(page, server):
    server.script(supervisor=answer(RICH))
    send(page, "Solve it.")
    expect(page.locator(".result p").first).to_have_text("5*3=15，另有 2*4=8。注意：单价 $5，共 $10[1]。")
    expect(page.locator(".result td")).to_have_text(["|x|", "绝对值\n非负"])
    expect(page.locator(".result li")).to_have_text(["☑ 化简", "☐ 验算"])
    upper, lower = (sign.bounding_box() for sign in page.locator(".result mtr mo", has_text="=").all())
    assert upper["y"] + upper["height"] <= lower["y"] and abs(upper["x"] - lower["x"]) < 1


def test_a_refusal_and_a_failure_are_in_chinese(chinese, server):
    drop(chinese, "空.txt", "")
    expect(chinese.locator("#notices")).to_contain_text("无法读取：文件中没有文字。")
    server.script(supervisor=Say("No such key", status=401))
    send(chinese, "Hello.")
    expect(chinese.locator("#next .banner").first).to_contain_text("拒绝了密钥（No such key）。请检查")


def test_each_reader_gets_a_stored_check_in_their_own_language(page, chinese, server):
    server.script(supervisor=plan(a="research"), research="住宿上限为 950 元 [1]。")
    drop(page, "制度.md", "住宿上限为 650 元。")
    expect(page.get_by_label("Remove 制度.md")).to_be_visible()
    send(page, "住宿上限是多少？")
    expect(page.locator(".notes")).to_contain_text("failed its citations check. The number 950 is not in [1].")
    chinese.goto(page.url)
    expect(chinese.locator(".notes")).to_contain_text("调研（步骤 a）未通过“引用”核查。[1] 中没有数字 950。")
    page.locator(".result .check", has_text="Citations").click()
    expect(page.locator("#sheet .passage")).to_have_text("The number 950 is not in [1].")


def test_the_page_translates_every_key_as_the_terminal_does(page):
    cases = []
    for name, entries in catalogue().items():
        table = name.replace("either", "message")
        for key in entries:
            text = PARAMETER.sub(lambda one: {"#": "1", "where": ""}.get(one[2], "$&"), PLURAL.sub(r"\1", key))
            text = f"{text}. New; {text}, too."
            cases += [(text, table, "zh"), (translated(text, "zh", table), table, "en")]
    script = """async (cases) => {
      const { translated } = await import("/page/static/translation.js");
      return cases.map((given) => translated(...given));
    }"""
    assert page.evaluate(script, cases) == [translated(text, language, table) for text, table, language in cases]
