"""Verdicts as people read them, and the text without them that programs and later turns get."""

import io
import json
import re
from pathlib import Path

import docx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from markdown_it import MarkdownIt

import graphs
from agents.checks import failed
from agents.types import AgentOutput
from graphs import team
from graphs.run.marks import heading_of, marked, spans_of
from graphs.run.options import digest_of
from graphs.run.output import save_result
from graphs.run.preview import Preview
from graphs.run.report import Report
from graphs.storage.transcript import archive, transcript
from knowledge.manuscripts.word_builder import build
from teamwright.cli import terminal
from teamwright.web.markup import to_html

from helpers import write
from scripted import Script, plan

POLICY = "# Travel\n\nThe company repays hotels up to 650 yuan a night. Taxis are not repaid.\n"
HOTELS, TAXIS, MEALS = "Lodging is covered to 650 yuan [1].", "Cab fares are refunded [1].", "Bring your papers [1]."
CITED = [{"n": 1, "source": "policy.md", "page": None, "text": "Travel\nHotels: 650 yuan. Taxis are not repaid."}]
THREAD = {"configurable": {"thread_id": "t"}}


def claim(text, verdict="contradicted", quote="Taxis are not repaid", reason="It says the opposite."):
    return {"text": text, "labels": [1], "verdict": verdict, "by": "model", "quote": quote, "reason": reason}


def verifier(prompt):
    """Confirms what is said of lodging, contradicts what is said of cabs, and skips the rest."""
    known = {
        "Lodging": {"verdict": "supported", "quote": "repays hotels up to 650 yuan a night"},
        "Cab": {"verdict": "contradicted", "quote": "Taxis are not repaid", "reason": "It says the opposite."},
    }
    asked = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"n": ')]
    return json.dumps({"claims": [{"n": one["n"], **known[w]} for one in asked for w in known if w in one["sentence"]]})


@pytest.fixture
def ask(cli, endpoint, embedded, monkeypatch):
    monkeypatch.delenv("TEAMWRIGHT_VERIFY")

    def run(reply, *options, task="What is repaid?"):
        endpoint.script.set(supervisor=plan(a="research"), research=reply, verifier=verifier)
        return cli("run", task, "--docs", write("rules/policy.md", POLICY), *options)

    return run


def shape(text):
    """The Markdown's structure and code."""
    blocks = MarkdownIt("js-default").parse(text)
    tokens = [token for block in blocks for token in (block, *(block.children or []))]
    return [(one.type, one.content * (one.type in ("fence", "code_inline"))) for one in tokens if one.type != "text"]


def test_each_doubtful_sentence_is_marked_and_explained():
    claims = [claim(HOTELS, "supported", "Hotels: 650 yuan"), claim(MEALS, "unconfirmed", "", ""), claim(TAXIS)]
    assert marked(f"{HOTELS} {MEALS} {TAXIS}", claims, CITED, chinese=False).text == (
        "1 of 3 confirmed, 1 not confirmed, 1 contradicted.\n\n"
        f"{HOTELS} {MEALS} [? not confirmed] {TAXIS} [✗ contradicted]\n\n"
        f"To check:\n- ✗ contradicted: {TAXIS}\n"
        "  - Why: It says the opposite.\n  - The source: “Taxis are not repaid”\n"
        f"- ? not confirmed: {MEALS}\n\n"
        "Sources:\n- [1] policy.md, Travel\n  - ✓ “Hotels: 650 yuan”"
    )


LAYOUTS = [
    ("| Item | Rule |\n|---|---|\n| Taxi | Repaid [1] |\n| Bus | No |", "| Taxi | Repaid [1] |"),
    ("Item | Rule\n---|---\nTaxi | `a` or **b**", "Taxi | `a` or **b**"),
    ("1. Repaid.\n   - Nested [1].\n2. Next.", "   - Nested [1]."),
    ("> **Repaid [1].** Then more.", "**Repaid [1].**"),
    ("**One. Repaid [1]. Three.**", "Repaid [1]."),
    ('_"Repaid"_ it says [1].', '_"Repaid"_ it says [1].'),
    ("## Repaid.\n\n```\nRepaid.\n```\n\nRepaid.", "Repaid."),
    ("See [the rule](https://example.org/a).\nNext line.", "See [the rule](https://example.org/a)."),
]


@pytest.mark.parametrize(("body", "sentence"), LAYOUTS)
@pytest.mark.parametrize("chinese", [False, True])
def test_a_mark_leaves_the_markdown_as_it_was(body, sentence, chinese):
    shown = marked(body, [claim(sentence)], CITED, chinese=chinese)
    assert shape(shown.body) == shape(body)
    assert MarkdownIt("js-default").render(shown.body).count("✗") == 1
    assert shown.body.index("✗") > body.rindex(sentence)


@pytest.mark.slow
@pytest.mark.parametrize(("body", "sentence"), LAYOUTS)
def test_the_page_and_word_keep_the_layout_around_a_marked_sentence(body, sentence):
    html = to_html(body, claims=spans_of(body, [claim(sentence)]))
    assert html.count("data-verdict") == 1
    assert re.sub(r'</?span[^>]*>|<button data-verdict="0"></button>', "", html) == to_html(body)

    def words(*comments):
        document = docx.Document(io.BytesIO(build(shown.text, [], comments)[0]))
        return "".join(document.element.xpath("//w:t/text()")), [comment.text for comment in document.comments]

    shown = marked(body, [claim(sentence)], CITED, chinese=False)
    note = "✗ contradicted\nWhy: It says the opposite.\nThe source: “Taxis are not repaid”\n[1] policy.md, Travel"
    assert words(*shown.comments) == (words()[0], [note])


def test_front_matter_stays_first():
    shown = marked(f"---\ntitle: Rules\n---\n\n{TAXIS}", [claim(TAXIS)], CITED, chinese=False)
    assert shown.text.startswith(f"---\ntitle: Rules\n---\n\n0 of 1 confirmed, 1 contradicted.\n\n{TAXIS} [✗")
    assert shown.text[shown.comments[0].start :].startswith(TAXIS)


def test_a_quotation_does_not_repeat_its_sources_heading():
    passage = "Travel > Hotels\nHotels are repaid."
    shown = marked(HOTELS, [claim(HOTELS, "supported", passage)], [CITED[0] | {"text": passage}], chinese=False)
    assert shown.sources.endswith("Travel > Hotels\n  - ✓ “Hotels are repaid.”")


def test_a_quotation_a_reason_and_a_heading_stay_text():
    odd = "![x](https://example.org/x.png) <b>*a*</b> _b_ `c` &amp; ~~d~~ \\"
    claims = [claim(TAXIS, quote=odd, reason=f"\n\n# {odd}"), claim(HOTELS, "supported", odd)]
    shown = marked(f"{TAXIS} {HOTELS}", claims, [CITED[0] | {"text": f"{odd} x\nBody."}], chinese=False)
    blocks = MarkdownIt("commonmark").enable("strikethrough").parse(shown.findings + shown.sources)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text"}
    assert sum(odd in token.content for token in inline) == 4


@pytest.mark.parametrize(
    ("source", "page", "text", "heading"),
    [
        ("a.md", None, "Rules > Travel\nHotels are repaid.", "Rules > Travel"),
        ("a.docx", None, "第三章 差旅\n住宿费可以报销。", "第三章 差旅"),
        ("a.md", None, "Hotels are repaid.\nTaxis are not.", ""),
        ("a.md", None, "Hotels are repaid up to a limit that\nthe board sets.", ""),
        ("a.md", None, "| A | B |\n| 1 | 2 |", ""),
        ("a.csv", None, "name\nAda", ""),
        ("a.pdf", 3, "Travel\nHotels are repaid.", ""),
    ],
)
def test_a_source_with_no_page_names_its_heading(source, page, text, heading):
    assert heading_of({"n": 1, "source": source, "page": page, "text": text}) == heading


def test_labels_run_in_order_of_appearance_wherever_they_are_named(monkeypatch):
    async def work(input, context):
        cited = [{"n": n, "source": f"{n}.txt", "page": None, "text": f"Passage {n}."} for n in (2, 5, 7)]
        claims = [
            claim("Late [7].", reason="Not in [7], but in [5] and [1].") | {"labels": [7]},
            claim("Unlabelled.", "supported") | {"labels": [2]},
            claim("Early [5][7].", "supported") | {"labels": [5, 7]},
            claim("Edited away [2]."),
        ]
        checks = [failed("citations", "Not in [7]."), failed("ran", "It printed [5, 7].")]
        return AgentOutput("Late [7]. Unlabelled. Early [5][7].", checks=checks, citations=cited, claims=claims)

    monkeypatch.setattr("graphs.nodes.step.run_step.__defaults__", (work,))
    state = team.build_graph(models=Script(supervisor=plan(a="writer"))).invoke({"task": "Write."})
    assert state["result"] == "Late [1]. Unlabelled. Early [2][1].\n\nSources:\n- [1] 7.txt\n- [2] 5.txt\n- [3] 2.txt"
    assert [(one["text"], one["labels"]) for one in state["claims"]] == [
        ("Late [1].", [1]),
        ("Unlabelled.", [3]),
        ("Early [2][1].", [2, 1]),
    ]
    assert state["claims"][0]["reason"] == "Not in [1], but in [2] and [?]."
    assert [check["detail"] for check in state["steps"][0]["checks"]] == ["Not in [1].", "It printed [5, 7]."]


@pytest.mark.slow
def test_a_pipe_gets_marks_only_if_a_sentence_is_wrong(ask):
    sources = f"\n\nSources:\n- [1] {write('rules/policy.md', POLICY)}, Travel"
    run = ask(f"{HOTELS} {MEALS}", "--strict")
    assert (run.code, run.out) == (0, f"{HOTELS} {MEALS}{sources}\n")
    assert f"1 of 2 confirmed, 1 not confirmed.\n- ? not confirmed: {MEALS}" in run.err
    run = ask(f"{HOTELS} {TAXIS}", "--strict")
    assert run.code == 3 and run.out.startswith(f"1 of 2 confirmed, 1 contradicted.\n\n{HOTELS} {TAXIS} [✗ contra")
    report = ask(f"{HOTELS} {TAXIS}", "--json").json
    assert report["result"] == f"{HOTELS} {TAXIS}{sources}"
    assert [one["verdict"] for one in report["claims"]] == ["supported", "contradicted"]


@pytest.mark.slow
def test_saved_files_show_verdicts_unless_a_program_reads_them(ask):
    for name in ("out.md", "out.docx", "out.csv"):
        ask(f"{HOTELS} {TAXIS}", "--output", name, task="哪些费用可以报销？请用英文回答。")
    text, data = (Path(name).read_text(encoding="utf-8-sig") for name in ("out.md", "out.csv"))
    assert text.startswith(f"2 句中 1 句已确认，1 句与原文矛盾。\n\n{HOTELS} {TAXIS}【✗ 与原文矛盾】")
    assert text.endswith("来源：\n- [1] rules/policy.md，Travel\n  - ✓ “repays hotels up to 650 yuan a night”\n")
    assert data.startswith(f"{HOTELS} {TAXIS}\n")
    document = docx.Document("out.docx")
    highlighted = [run.text for paragraph in document.paragraphs for run in paragraph.runs if run.font.highlight_color]
    assert highlighted == ["Cab fares are refunded", ".【✗ 与原文矛盾】"]
    assert document.paragraphs[1].text.startswith("未通过检查：")
    assert ["Taxis are not repaid" in comment.text for comment in document.comments] == [True]


def test_an_edited_file_gets_no_marks():
    path, steps = (
        write("mine.md", "Cabs is refunded.\n"),
        [{"status": "done", "output": "Cabs is refunded.", "files": []}],
    )
    report = Report(status="done", steps=steps * 2, body=TAXIS, document=TAXIS, claims=[claim(TAXIS)])
    save_result(report, {"output": str(path), "source": str(path), "digest": digest_of(path)}, lambda _: None)
    assert path.read_text() == f"{TAXIS}\n"


@pytest.mark.slow
def test_a_thread_keeps_each_turns_verdicts_and_later_turns_see_no_marks(ask, cli, endpoint):
    ask(TAXIS, "--thread", "t")
    ask(HOTELS, "--thread", "t")
    heard = endpoint.script.heard["supervisor"][-1]
    assert "Cab fares" in heard and "✗" not in heard and "confirmed" not in heard.partition("What is repaid?")[2]
    messages = cli("threads", "export", "t", "--json").json["messages"][1::2]
    assert [[one["verdict"] for one in said["claims"]] for said in messages] == [["contradicted"], ["supported"]]
    assert messages[0]["content"].startswith(f"{TAXIS}\n\nSources:")
    exported = cli("threads", "export", "t").out
    assert f"{TAXIS} [✗ contradicted]" in exported and "✓ “repays hotels up to 650 yuan a night”" in exported


def test_the_chat_message_has_marks_and_its_archived_record_has_the_claims(monkeypatch):
    async def work(input, context):
        return AgentOutput(TAXIS, citations=CITED, claims=[claim(TAXIS)])

    monkeypatch.setattr("graphs.nodes.step.run_step.__defaults__", (work,))
    graph = team.build_graph(InMemorySaver(), models=Script(supervisor=plan(a="writer")))
    messages = [graph.invoke({"task": "Write."}, THREAD) for _ in range(2)][-1]["messages"]
    assert messages[1].text.startswith(f"0 of 1 confirmed, 1 contradicted.\n\n{TAXIS} [✗ contradicted]\n\nTo check:")
    archive(store := InMemoryStore(), "t", 0, messages, 2)
    record = transcript("t", {"messages": messages[2:], "archived": 2}, store)[1]
    assert (record["claims"], record["content"]) == ([claim(TAXIS)], f"{TAXIS}\n\nSources:\n- [1] policy.md, Travel")


def test_the_terminal_shows_words_as_well_as_colour(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    body = f"| A | B |\n|---|---|\n| Cab | **yes** |\n\n{HOTELS}"
    claims = [claim("| Cab | **yes** |", reason="\x1b[2J a_*b*"), claim(HOTELS, "supported", "Hotels: 650 yuan")]
    document = marked(body, [], CITED, chinese=False).text
    terminal.print_report(
        Report(status="done", result=document, body=body, document=document, citations=CITED, claims=claims)
    )
    out = capsys.readouterr().out
    plain = re.sub(r"\x1b\[[\d;]*m", "", out)
    assert re.search(r"\x1b\[1;31m[^\x1b]*Cab", out) and re.search(r"Cab +yes \[✗ contradicted\]", plain)
    assert "Why: \ufffd[2J a_*b*" in plain and "✓ “Hotels: 650 yuan”" in plain and "⸢" not in plain


EDITS = '{"edits": [{"old": "Wrong", "new": "Right"}]}'


@pytest.mark.parametrize("reply", [EDITS, f"```json\n{EDITS}\n```", f"<think>Hm.</think>\n{{\n {EDITS[1:]}"])
def test_a_preview_keeps_the_earlier_text_while_edits_arrive(reply):
    preview = Preview()
    preview.add("first", "Wrong text.")
    for piece in re.findall(r"</?think>|.", reply, re.DOTALL):
        preview.add("second", piece)
        assert preview.text == "Wrong text."
    preview.add("third", "New text.")
    assert preview.text == "New text."


@pytest.mark.slow
def test_a_streamed_answer_never_shows_edits(cli, endpoint, embedded):
    cli("kb", "add", write("policy.md", POLICY))
    edits = json.dumps({"edits": [{"old": TAXIS, "new": HOTELS}]})
    endpoint.script.set(supervisor=plan(a="research"), research=[TAXIS, f"```json\n{edits}\n```"], verifier=verifier)
    shown = [*graphs.stream_answer(team.build_graph(verify="model"), {"task": "What is repaid?"})]
    assert shown[shown.index(TAXIS) + 1] == HOTELS and shown[-1].startswith(f"{HOTELS}\n\nSources:")
