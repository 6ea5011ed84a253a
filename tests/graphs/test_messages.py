"""Messages reach a reader in their language, whatever language they were stored in."""

import ast
import re
import sys
from functools import cache
from pathlib import Path

import pytest

from agents.checks.citations import Evidence, citations
from agents.checks.preserved import preserved
from agents.checks.request.length import length
from graphs.run.console import complain
from graphs.run.messages import KINDS, PARAMETER, PLURAL, catalogue, translated
from knowledge.passages import Passage

ROOT = Path(__file__).parents[2]
ENTRIES = [(table, key, chinese) for table, entries in catalogue().items() for key, chinese in entries.items()]
HAN = re.compile("[\u4e00-\u9fff]")
# By a call's name, the arguments that users read, and their table.
MESSAGES = dict.fromkeys(["passed", "failed", "skipped"], (slice(1, 2), "message")) | {
    "ModelFailure": (slice(2), "message"),
    "AgentError": (slice(1), "message"),
    "UnreadableError": (slice(1), "gap"),
    "leave_out": (slice(1), "gap"),
}
EXAMPLES = [
    (
        "The writer step a did not finish. m at api.example refused the key (Bad key. See the docs). Check A_API_KEY.",
        "写作（步骤 a）未完成。api.example 上的 m 拒绝了密钥（Bad key. See the docs）。请检查 A_API_KEY。",
    ),
    (
        "It cannot be read: it is encrypted; save a copy without the password.",
        "无法读取：文件已加密，请另存一份不带密码的副本。",
    ),
    (
        "pages 2, 3 are scanned and unread; a new cause; 2 pictures and 1 chart are unread",
        "第 2, 3 页是扫描件，未读取；a new cause; 有 2 个图片，1 个图表未读取",
    ),
    ("Since the last edit: `cd . && make` succeeded.", "最后一次修改之后：`cd . && make` 运行成功。"),
    ("It writes in /work/1. Drafts.", "将写入 /work/1. Drafts。"),
    ("a.pdf: it is empty", "a.pdf：文件为空"),
    ("Something new. The reply is empty. Note: unknown.", "Something new. 回复为空。Note: unknown."),
    (
        "`pytest -q` failed; `pytest` succeeded outside any sandbox.",
        "`pytest -q` 运行失败；`pytest` 运行成功（未使用沙箱）。",
    ),
    # Quoted words, a program's output and what is to be approved stay as they are.
    ('The reply says "Hi. The reply is empty. {claim} $&".', "回复称“Hi. The reply is empty. {claim} $&”。"),
    (
        "The program ended with exit status 1:\nThe reply is empty.\nit is empty",
        "程序以退出码 1 结束：\nThe reply is empty.\nit is empty",
    ),
    (
        "Waiting for approval, a1: run_command. It runs in /w.\necho 'The reply is empty.'\nit is empty",
        "等待批准，a1：run_command。将在 /w 中运行。\necho 'The reply is empty.'\nit is empty",
    ),
]


@cache
def modules():
    packages = ("agents", "graphs", "knowledge", "teamwright", "tools")
    paths = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def sample(key):
    """A message with this key."""
    values = {"#": "7", "where": "", "detail": "", "limit": "at least 7", "count": "7 links"}
    return PARAMETER.sub(lambda found: values.get(found[2], f"<{found[1]}>"), PLURAL.sub(r"\2", key))


def test_each_key_has_its_chinese_with_the_same_parameters():
    for _, key, chinese in ENTRIES:
        parameters = PARAMETER.findall(key)
        assert sorted(name for name, _ in parameters) == sorted(re.findall(r"\{(.*?)\}", chinese)), key
        assert HAN.search(chinese) or not re.search("[a-z]{3}", PARAMETER.sub("", key)), key
        assert {kind for _, kind in parameters} <= {"", *KINDS, *catalogue()}, key


@pytest.mark.slow
def test_no_key_hides_another():
    for table, key, chinese in ENTRIES:
        if re.search("[a-z]", PARAMETER.sub("", key)):
            said = translated(sample(key), "zh", table.replace("either", "message"))
            assert all(words in said for words in PARAMETER.split(chinese)[::3]), key
            assert table != "either" or translated(said, "en") == sample(key), key


def endings_of(words):
    return [tuple(words[start:]) for start in range(len(words))[-20:]]


@pytest.mark.slow
def test_each_key_is_in_the_source():
    """A message that is reworded needs its key reworded too. The source may build it from pieces."""
    nodes = (node for tree in modules().values() for node in ast.walk(tree))
    source = "\0".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))

    endings = {ending for text in re.split(r"[\0%]", source) for ending in endings_of(text.strip(" .,:;(").split())}

    def is_built(words):
        if " ".join(words) in source:
            return True
        return any(tuple(words[:end]) in endings and is_built(words[end:]) for end in range(1, len(words)))

    stale = [
        key
        for table, key, _ in ENTRIES
        for piece in re.split(r"[.,:;()`\"]", PLURAL.sub(".", PARAMETER.sub(".", key)))
        if table != "language" and len(piece.split()) > 2 and not is_built(piece.split())
    ]
    assert not stale, "\n".join(stale)


def written_in(node):
    """The message, with a figure for each value in it. None if the source builds it elsewhere."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    if isinstance(parts[0], ast.Constant) and isinstance(parts[0].value, str):
        return "".join(part.value if isinstance(part, ast.Constant) else "7" for part in parts)
    return None


@pytest.mark.slow
def test_checks_model_failures_and_unread_files_have_keys():
    untranslated = []
    for path, tree in modules().items():
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            arguments, table = MESSAGES.get(ast.unparse(call.func).rpartition(".")[2], (slice(0), ""))
            for text in filter(None, map(written_in, call.args[arguments])):
                # A value may stand for words, so it is enough that one key has the message's longest run of them.
                words = max(re.split(r"7|\. |; ", text), key=len).strip(' .,:"()\n')
                is_known = any(words in PLURAL.sub(form, key) for _, key, _ in ENTRIES for form in (r"\1", r"\2"))
                is_whole = not re.search("[a-z]{2,} [a-z]+ [a-z]{2,}", translated(text, "zh", table))
                if not (is_whole or ("7" in text and is_known)):
                    untranslated.append(f"{path}: {text}")
    assert not untranslated, "\n".join(untranslated)


@pytest.mark.parametrize(("stored", "chinese"), EXAMPLES)
def test_a_stored_message(stored, chinese):
    assert (translated(stored, "zh"), translated(stored, "en")) == (chinese, stored)


def test_a_text_that_nests_without_end_is_kept():
    assert translated("a: " * 1000, "zh") == "a: " * 1000


def test_places():
    places = ["sheet Q1, row 2, rows 2–9", "table 2 on page 5, row 3", "Supplier, Price"]
    assert [translated(place, "zh", "place") for place in places] == [
        "工作表 Q1, row 2，第 2–9 行",
        "第 5 页的表 2，第 3 行",
        "Supplier, Price",
    ]


@pytest.mark.parametrize("text", ["It is 650 [1].", "It is 7 [1]. It is 650 [2]. See [9].", "It is so."])
def test_the_readers_language_decides_and_not_the_writers(text):
    evidence = Evidence({1: Passage("a.md", None, "It is 650."), 2: Passage("b.md", None, "Nothing.")})
    english, chinese = (citations(text, evidence, chinese=one)["detail"] for one in (False, True))
    assert (translated(english, "zh"), translated(chinese, "en")) == (chinese.replace("、", "，"), english)
    assert translated(chinese, "zh") == chinese


def test_details_that_are_built_from_pieces():
    assert translated(length("一二三", {"unit": "words", "min": 5, "max": 9})["detail"], "en") == (
        "Length in words: 3. It must have 5 to 9 words."
    )
    for after in ("We pay 20 yuan a day.", "We pay 30 yuan a day.", "We do not pay 20 yuan a day."):
        said = translated(preserved("We pay 20 yuan a day.", after, same_size=True)["detail"], "zh")
        assert not re.search("[a-z]", re.sub("“.*?”", "", said)), said


@pytest.mark.parametrize(
    ("language", "is_terminal", "shown"),
    [
        ("zh_CN.UTF-8", True, "回复为空。"),
        ("zh_CN.UTF-8", False, "The reply is empty."),
        ("en_GB", True, "The reply is empty."),
    ],
)
def test_a_terminal_follows_its_locale_and_a_pipe_stays_english(language, is_terminal, shown, capsys, monkeypatch):
    monkeypatch.setenv("LANGUAGE", language)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    complain("The reply is empty.")
    assert capsys.readouterr().err == f"{shown}\n"
