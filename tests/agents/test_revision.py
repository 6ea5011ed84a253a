import asyncio
import json
import random
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from docx import Document
from langgraph.checkpoint.memory import InMemorySaver

from agents.errors import RunError
from agents.loop.edits import EditError, applied
from agents.loop.journal import Journal
from agents.revision import _passages_for
from graphs import pipeline, team
from graphs.nodes import turn
from knowledge.passages import Passage

from helpers import write
from scripted import Say, Script, answer, echo, plan, planned, use

THREAD = {"configurable": {"thread_id": "t"}}
GUIDE = "# Guide\n\nStaff have 15 days of leave.\n\n## Hours\n\nWork starts at nine. Be early.\n\n- Lunch is free."
SHORTER = GUIDE.replace(" Be early.", "")
FACTS = {
    "leave": "Staff have 15 days of annual leave.",
    "hotel": "The hotel limit is 600 euros a night.",
    "laptop": "Laptops are replaced after 36 months.",
}
REVISE = planned({"id": "a", "agent": "writer", "revise": True})


def edits(*pairs, **more):
    return json.dumps({"edits": [{"old": old, "new": new} for old, new in pairs], **more}, ensure_ascii=False)


def label(prompt, name):
    return re.search(rf"(\[\d+\]) .*{name}\.md", prompt)[1]


def reworded(prompt):
    """No sentence is copied, so each needs the verifier."""
    said = {
        "leave": "Everyone gets 15 days off",
        "hotel": "Rooms may cost 600 euros",
        "laptop": "Laptops last 36 months",
    }
    return "\n\n".join(f"{sentence} {label(prompt, name)}." for name, sentence in said.items())


def verdicts(prompt):
    lines = [json.loads(line) for line in prompt.split("\n") if line.startswith(('{"n": ', '{"passage"'))]
    quotes = {line["passage"]: line["text"] for line in lines if "passage" in line}
    claims = [
        {"n": line["n"], "verdict": "supported", "quote": [quotes[line["cites"][0]]]}
        for line in lines
        if "cites" in line
    ]
    return json.dumps({"claims": claims})


@pytest.fixture
def cited(cli, endpoint, embedded, monkeypatch):
    """A thread whose last result cites three files."""
    monkeypatch.delenv("TEAMWRIGHT_VERIFY")
    for name, fact in FACTS.items():
        write(f"docs/{name}.md", fact)
    endpoint.script.set(supervisor=[plan(a="research"), REVISE], research=reworded, verifier=verdicts)
    first = cli("run", "Sum up the rules on leave, hotels and laptops.", "--docs", "docs", "--json").json
    assert [claim["verdict"] for claim in first["claims"]] == ["supported"] * 3
    return first


@pytest.fixture
def guide(cli, endpoint):
    """A thread with three versions of a guide."""
    changes = [edits((" Be early.", "")), edits(("free", "cheap"))]
    endpoint.script.set(supervisor=[plan(a="writer"), REVISE], writer=[GUIDE, *changes])
    return [cli("run", task, "--thread", "t") for task in ("Write a guide.", "Shorten it.", "Lunch is cheap.")]


@pytest.mark.parametrize("seed", range(20))
def test_all_but_the_replaced_words_stays_byte_for_byte(seed):
    rng = random.Random(seed)
    pieces = [f"<{n}>" + "".join(rng.choices("ab 　\n\t文“\\$", k=rng.randrange(9))) for n in range(30)]
    new = {at: rng.choice(["x", "\n", " 新 ", r"\1", pieces[0]]) for at in rng.sample(range(30), 8)}
    reply = edits(*((pieces[at], text) for at, text in new.items()))
    assert applied("　 " + "".join(pieces), reply) == "　 " + "".join(new.get(at, one) for at, one in enumerate(pieces))


@pytest.mark.parametrize(
    ("old", "left"),
    [
        ("- b\n", "- a\n  - c\n\nEnd"),
        ("  - c\n", "- a\n- b\n\nEnd"),
        ("b", "- a\n  - c\n\nEnd"),
    ],
)
def test_a_deletion_leaves_its_neighbours_layout(old, left):
    assert applied("- a\n- b\n  - c\n\nEnd", edits((old, ""))) == left


def test_a_long_stretch_is_named_by_its_ends():
    reply = json.dumps({"edits": [{"old": "## Hours", "through": "early.", "new": "## Food"}]})
    assert applied(GUIDE, reply) == GUIDE.replace("Hours\n\nWork starts at nine. Be early.", "Food")


def test_every_edit_that_does_not_fit_is_named_at_once():
    text = "The buyer’s deposit is due. The seller pays. The seller signs."
    with pytest.raises(EditError) as refused:
        applied(text, edits(("The buyer's deposit", ""), ("seller", ""), ("is due", "x"), ("due.", "y")))
    assert re.search("not in the text.*buyer’s.*more than once.*overlap", str(refused.value))


@pytest.mark.slow
def test_a_whole_new_text_goes_back_and_the_user_sees_the_change(cli, endpoint):
    rewritten = GUIDE.replace("15", "10")
    endpoint.script.set(supervisor=[plan(a="writer"), REVISE], writer=[GUIDE, rewritten, edits((" Be early.", ""))])
    cli("run", "Write a guide.")
    run = cli("run", "Shorten the part on hours.", "--continue")
    assert run.out == f"{SHORTER}\n" and "[- Be early.-]" in run.err and "teamwright revert" in run.err
    asked = endpoint.script.heard["writer"]
    assert asked[1].count("Staff have 15 days") == 1 and "No edit was applied" in asked[2]
    assert ['"revise"' in prompt for prompt in endpoint.script.heard["supervisor"]] == [False, True]


@pytest.mark.slow
def test_labels_and_verdicts_stay_and_only_changes_are_verified(cli, endpoint, cited):
    endpoint.script.set(writer=edits(("Everyone gets 15 days off [1].\n\n", ""), ("may cost", "can cost")))
    run = cli("run", "Drop the leave, and say can.", "--continue", "--json").json
    assert run["result"].startswith("Rooms can cost 600 euros [2].\n\nLaptops last 36 months [3].\n\nSources:\n- [2]")
    assert run["claims"][1] == cited["claims"][2] and run["claims"][0]["quote"] == FACTS["hotel"]
    assert re.findall(r'"sentence": "(\w+)', endpoint.script.heard["verifier"][-1]) == ["Rooms"]
    assert "-Everyone gets" in run["revisions"][0]["diff"] and run["revisions"][0]["version"] == 2


@pytest.mark.slow
def test_a_changed_figure_goes_back_with_the_source(cli, endpoint, cited):
    endpoint.script.set(writer=[edits(("gets 15", "has 10")), edits(("gets", "has"))])
    assert cli("run", "Say has.", "--continue").out.startswith("Everyone has 15 days off [1].")
    assert "The number 10 is not in [1]" in endpoint.script.heard["writer"][1]


@pytest.mark.slow
def test_a_sentence_that_was_already_wrong_stays_marked_and_costs_no_retry(cli, endpoint, cited):
    endpoint.script.set(writer=edits(("gets 15", "gets 10")))
    cli("run", "Make it longer.", "--continue")
    endpoint.script.set(writer=edits(("may cost", "can cost")))
    calls = endpoint.script.calls["writer"]
    run = cli("run", "Say can.", "--continue", "--json", "--strict")
    assert [claim["verdict"] for claim in run.json["claims"]] == ["unsupported", "supported", "supported"]
    assert (run.code, endpoint.script.calls["writer"]) == (3, calls + 1)


@pytest.mark.slow
def test_the_writer_can_search_for_a_new_fact(cli, endpoint, cited):
    write("parking.md", "Parking costs 40 euros a month.")

    def add(prompt):
        return edits(("months [3].", f"months [3]. Parking costs 40 euros a month {label(prompt, 'parking')}."))

    endpoint.script.set(writer=[use("search_knowledge", query="parking"), add])
    run = cli("run", "Add parking.", "--continue", "--docs", "parking.md", "--json").json
    assert [Path(one["source"]).stem for one in run["citations"]] == [*FACTS, "parking"]
    assert [claim["verdict"] for claim in run["claims"]] == ["supported"] * 4


@pytest.mark.slow
def test_a_verdict_does_not_outlive_its_source(cli, endpoint, cited):
    write("docs/leave.md", "Staff have 25 days of annual leave.")
    endpoint.script.set(writer=edits(("may cost", "can cost")))
    run = cli("run", "Say can.", "--continue", "--json").json
    assert run["result"].startswith("Everyone gets 15 days off.\n")
    assert [claim["verdict"] for claim in run["claims"]] == ["unconfirmed", "supported", "supported"]
    assert cli("revert", "--json").json["claims"][0]["verdict"] == "unconfirmed"


@pytest.mark.slow
def test_going_back_calls_no_model_and_loses_nothing(cli, endpoint, guide, monkeypatch):
    calls = endpoint.script.calls
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert [cli("revert").out for _ in range(2)] == [f"{SHORTER}\n", f"{GUIDE}\n"]
    assert (cli("revert").code, cli("revert", "9").code) == (2, 2)
    assert cli("revert", "3", "--output", "guide.md").code == 0 and Path("guide.md").read_text() == guide[2].out
    listed = cli("versions", "--json").json
    assert [one["restores"] for one in listed] == [None, None, None, 2, 1, 3] and listed[0]["text"] == GUIDE
    assert "{+cheap+}" in cli("versions", "--diff").out and endpoint.script.calls == calls


@pytest.mark.slow
def test_the_next_revision_starts_from_the_version_gone_back_to(cli, endpoint, guide):
    endpoint.script.set(supervisor=[answer("Hello."), REVISE], writer=edits(("nine", "ten")))
    run = cli("chat", "--thread", "t", "--json", stdin=b"/revert 1\nHi.\nStart at ten.\n")
    assert json.loads(run.out.splitlines()[-1])["result"] == GUIDE.replace("nine", "ten")


@pytest.mark.slow
def test_later_turns_pay_for_the_present_version_only(cli, endpoint, guide):
    endpoint.script.set(supervisor=answer("Hello."))
    cli("run", "Hi.", "--continue")
    assert re.findall(r"- Lunch is (\w+)", endpoint.script.heard["supervisor"][-1]) == ["cheap"]


@pytest.mark.slow
def test_a_text_from_the_pipeline_can_be_revised_by_the_team(cli, endpoint):
    endpoint.script.set(supervisor=REVISE, writer=[GUIDE, edits((" Be early.", ""))], corrector=echo, polisher=echo)
    cli("write", "Write a guide.")
    assert cli("run", "Shorten it.", "--continue").out == f"{SHORTER}\n"


@pytest.mark.slow
def test_versions_outlast_the_summary_of_their_turns(cli, endpoint, guide, monkeypatch):
    monkeypatch.setattr(turn, "MOST_MESSAGES", 2)
    endpoint.script.set(supervisor=answer("Hello."), summarizer="A guide was written.")
    for _ in range(2):
        cli("run", "Hi.", "--continue")
    assert endpoint.script.calls["summarizer"] and cli("revert", "1").out == f"{GUIDE}\n"


@pytest.mark.slow
def test_an_older_text_is_revised_as_it_now_stands(cli, endpoint, guide):
    older = planned({"id": "a", "agent": "writer", "revise": True, "needs": ["t1-a"]})
    endpoint.script.set(
        supervisor=[plan(a="writer"), older], writer=["Rain falls on the roof.", edits(("nine", "ten"))]
    )
    cli("run", "Write a line on rain.", "--continue")
    assert cli("run", "In the guide, start at ten.", "--continue").out == guide[2].out.replace("nine", "ten")


def test_with_nothing_to_revise_the_writer_writes():
    script = Script(supervisor=REVISE, writer=GUIDE)
    assert team.build_graph(models=script).invoke({"task": "Write a guide."})["result"] == GUIDE


@pytest.mark.slow
def test_a_text_file_keeps_its_bytes_and_its_own_references(cli, endpoint):
    text = "　　第一条 乙方应当在30日内交付[1]。\r\n\r\n　　第二条 甲方应于15日内付款[2]。\r\n"
    source = write("合同.txt", text.encode("gb18030"))
    endpoint.script.set(writer=edits(("15日", "45日")))
    run = cli("edit", source, "--instruction", "付款期限改为45日", "--encoding", "gb18030", "-o", "新.txt", "--strict")
    assert run.code == 0 and endpoint.script.calls == {"writer": 1}
    assert Path("新.txt").read_bytes() == text.replace("15", "45").encode("gb18030")
    assert cli("revert", "--output", source).code == 2 and source.read_bytes() == text.encode("gb18030")


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [("Four", "4"), ("Two", "2\n2")])
def test_mixed_line_ends_stay(cli, endpoint, old, new):
    endpoint.script.set(writer=edits((old, new)))
    text = "One\r\nTwo\r\n\nThree\r\nFour\n"
    cli("edit", write("a.txt", text), "--instruction", "Use digits.", "--overwrite")
    assert Path("a.txt").read_bytes() == text.replace(old, new.replace("\n", "\r\n")).encode()


@pytest.mark.slow
def test_an_overwritten_file_can_be_put_back(cli, endpoint):
    source = write("guide.md", GUIDE + "\n\n")
    endpoint.script.set(writer=edits((" Be early.", "")))
    cli("edit", source, "--instruction", "Shorten it.", "--overwrite")
    assert source.read_text() == SHORTER + "\n\n"
    assert cli("revert", "--output", source, "--overwrite").code == 0 and source.read_text() == GUIDE + "\n\n"


@pytest.mark.slow
def test_edits_that_never_fit_save_nothing_and_can_be_resumed(cli, endpoint):
    endpoint.script.set(writer=edits(("Be late.", "")))
    run = cli("edit", write("guide.md", GUIDE), "--instruction", "Shorten it.", "-o", "new.md")
    assert run.code == 1 and '"Be late." is not in the text' in run.err and not Path("new.md").exists()
    endpoint.script.set(writer=edits((" Be early.", "")))
    assert cli("resume").code == 0 and Path("new.md").read_text() == SHORTER
    assert endpoint.script.calls == {"writer": 4}


@pytest.mark.parametrize(
    ("reply", "outcome", "detail"),
    [
        (edits(reason="It has no penalty clause."), "failed", "Nothing was changed. It has no penalty clause."),
        (edits(("15", "10")), "skipped", "Check these new figures, which you did not give: 10."),
        (edits(("15", "20")), "passed", "Only the replaced words have changed."),
    ],
)
def test_the_user_is_told_of_no_change_and_of_figures_from_nowhere(reply, outcome, detail):
    state = pipeline.build_graph(models=Script(writer=reply)).invoke({"draft": GUIDE, "task": "20.", "revise": True})
    assert state["steps"][0]["checks"] == [{"name": "revised", "outcome": outcome, "detail": detail}]


@pytest.mark.slow
def test_a_file_too_long_for_one_call_is_revised_in_parts(cli, endpoint, set_variables):
    set_variables(TEAMWRIGHT_CONTEXT_TOKENS=16_000)
    text = "".join(f"## Clause {n}\n\nAcme pays fee {n}. {'It is due at once. ' * 60}\n\n" for n in range(40))

    def rename(prompt):
        return edits(*((old, old.replace("Acme", "Zenith")) for old in re.findall(r"Acme pays fee [13]?7\.", prompt)))

    endpoint.script.set(writer=rename)
    assert cli("edit", write("long.md", text), "--instruction", "Rename.", "-o", "new.md").code == 0
    assert Path("new.md").read_text() == re.sub(r"Acme(?= pays fee [13]?7\.)", "Zenith", text)
    assert endpoint.script.calls["writer"] > 2


@pytest.mark.slow
def test_a_plan_revises_an_attached_word_file_with_tracked_changes(cli, endpoint, embedded):
    document = Document()
    for clause in ("The buyer pays within 15 days.", "The seller delivers in May."):
        document.add_paragraph(clause)
    document.save("deal.docx")
    of_file = planned({"id": "a", "agent": "writer", "revise": True, "files": ["deal.docx"]})
    endpoint.script.set(supervisor=[of_file, REVISE], writer=[edits(("15", "30")), edits(("May", "June"))])

    def deleted(path):
        body = zipfile.ZipFile(path).read("word/document.xml").decode()
        return "".join(re.findall(r"<w:delText[^>]*>([^<]*)", body))

    (made,) = cli("run", "Allow 30 days.", "--docs", "deal.docx", "--json").json["files"]
    assert deleted(made) == "15"
    assert cli("run", "And deliver in June.", "--continue", "-o", "new.docx").code == 0
    assert (deleted("new.docx"), deleted("deal.docx")) == ("15May", "")


@pytest.mark.slow
def test_a_file_that_cannot_be_revised_is_named(cli, endpoint, embedded):
    from openpyxl import Workbook

    workbook = Workbook()
    workbook.active.append(["price", 5])
    workbook.save("prices.xlsx")
    endpoint.script.set(supervisor=planned({"id": "a", "agent": "writer", "revise": True, "files": ["prices.xlsx"]}))
    run = cli("run", "Raise the price.", "--docs", "prices.xlsx")
    assert run.code == 1 and "Cannot revise prices.xlsx: only Markdown, text and DOCX" in run.err


@pytest.mark.parametrize("as_edits", [True, False])
def test_the_pipeline_follows_an_instruction_given_with_a_draft(as_edits):
    short = "公司第三季度收入增长12%。"
    rest = "其中华东地区贡献了340万元，华南地区贡献了280万元，各部门都付出了很大的努力，值得表扬。"
    script = Script(writer=edits((rest, "")) if as_edits else short, corrector=echo, polisher=echo)
    state = pipeline.build_graph(models=script).invoke({"draft": short + rest, "task": "缩短到50字以内"})
    assert state["result"] == state["polished"] == short
    assert script.calls == {"writer": 1, "corrector": 1, "polisher": 1}


def test_a_draft_with_a_plain_task_starts_at_the_corrector():
    script = Script(corrector=echo, polisher=echo)
    state = pipeline.build_graph(models=script).invoke({"draft": GUIDE, "task": "请校对。"})
    assert state["draft"] == state["result"] == GUIDE and script.calls == {"corrector": 1, "polisher": 1}


@pytest.mark.slow
def test_the_corrector_hands_over_what_it_may_not_do_and_a_resume_goes_on_there():
    script = Script(corrector=["HAND OVER", echo], writer=[RunError("Down."), edits(("15", "20"))], polisher=echo)
    graph = pipeline.build_graph(InMemorySaver(), models=script)
    with pytest.raises(RunError, match="Down"):
        graph.invoke({"draft": GUIDE, "task": "Add a week of leave."}, THREAD)
    state = graph.invoke({"resume": True}, THREAD)
    assert state["draft"] == state["result"] == GUIDE.replace("15", "20")
    assert ["HAND OVER" in prompt for prompt in script.heard["corrector"]] == [True, False]


@pytest.mark.slow
def test_the_pipeline_revises_its_last_text_when_only_a_part_is_to_change():
    script = Script(writer=[GUIDE, "HAND OVER", edits((" Be early.", "")), "A poem."], corrector=echo, polisher=echo)
    graph = pipeline.build_graph(InMemorySaver(), models=script)
    graph.invoke({"task": "Write a guide."}, THREAD)
    assert graph.invoke({"task": "Shorten section 2."}, THREAD)["result"] == SHORTER
    assert script.calls == {"writer": 3, "corrector": 1, "polisher": 1} and "HAND OVER" not in script.heard["writer"][0]
    assert graph.invoke({"restore": 0}, THREAD)["result"] == GUIDE
    assert graph.invoke({"task": "Now a poem."}, THREAD)["polished"] == "A poem."


@pytest.mark.slow
def test_the_length_that_the_writer_declares_is_checked():
    script = Script(writer=[edits((" Be early.", ""), length={"unit": "words", "max": 12}), edits((GUIDE, "Be kind."))])
    graph = pipeline.build_graph(InMemorySaver(), models=script)
    assert graph.invoke({"draft": GUIDE, "task": "Twelve words, tops.", "revise": True}, THREAD)["result"] == "Be kind."
    assert graph.invoke({"restore": 0}, THREAD)["result"] == GUIDE
    script.set(writer=edits((" Be early.", "")))
    assert graph.invoke({"task": "Shorter.", "revise": True}, THREAD)["result"] == SHORTER


def test_edits_that_were_cut_off_are_never_half_applied():
    script = Script(writer=[Say(edits(("15", "20"), ("nine", "ten"))[:-20], finish="stop"), edits(("nine", "ten"))])
    state = pipeline.build_graph(models=script).invoke({"draft": GUIDE, "task": "Ten.", "revise": True})
    assert state["result"] == GUIDE.replace("nine", "ten")


@pytest.mark.parametrize(("count", "shown"), [(10, 10), (20, 8)])
def test_a_reviser_sees_a_short_texts_passages_and_what_a_long_one_lacks(count, shown):
    own = [Passage(f"{n}.md", None, f"Castle {n} was built.") for n in range(count)]
    kenya = Passage("kenya.md", None, "Kenya has schools.")
    tracker = SimpleNamespace(
        citation_map=SimpleNamespace(passages=dict(enumerate(own))),
        input=SimpleNamespace(step="Add Kenya", journal=Journal()),
        **{"wanted": "Add Kenya", "count": 8, "excerpt_characters": 500},
    )
    library = SimpleNamespace(passages=AsyncMock(return_value=[kenya, Passage("x.md", None, "Unrelated words.")]))
    found = asyncio.run(_passages_for("Castles.", tracker, SimpleNamespace(retriever=AsyncMock(return_value=library))))
    assert found == (own if count == shown else [kenya, *own[: shown - 1]])
