"""The researcher: answers from the user's documents, and cites them."""

import asyncio
from dataclasses import replace

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check, failed, failures
from agents.checks.citations import NAME as CITATIONS
from agents.checks.grounding import is_a_guess, made_up, with_labels
from agents.citing import CALCULATOR, check_citations, evidence_of, sums_over_some_rows, with_citations
from agents.labels import Ledger
from agents.language import is_chinese
from agents.library_tools import with_library_tools
from agents.loop.kit import Kit
from agents.models.caller import Caller
from agents.running import check_ran
from agents.sources import FINDERS, Labeller, show
from agents.specialist import consult
from agents.whole import reading_whole
from knowledge.passages import Passage


async def work(brief: Brief, bench: Bench) -> Work:
    model, kit = await asyncio.gather(bench.model("research"), bench.kit("research"))
    return await research("research", model, kit, brief, bench)


async def research(role: str, model: Caller, kit: Kit, brief: Brief, bench: Bench, system: str = "") -> Work:
    """Also how a specialist of the user's own works, with another prompt."""

    async def answer(brief: Brief) -> Work:
        labeller = Labeller(brief, model.profile, cites=True)
        material = "" if brief.reading else await labeller.first_passages(await bench.retriever())
        earlier = [said["text"] for said in (*brief.inputs, *brief.conversation)]
        told = " ".join([labeller.wanted, *brief.memories, *earlier])

        def copied_from() -> dict[int, Passage]:
            """What a small researcher's words must come from, unless a tool may have given them."""
            if system or brief.reading or not model.profile.small:
                return {}
            tools = {result["tool"] for result in brief.journal.results} - {*FINDERS}
            if tools == {CALCULATOR} and evidence_of(brief, labeller.ledger).guessed:
                tools.clear()
            return {} if tools else labeller.ledger.passages

        async def judge(reply: str) -> list[Check]:
            ran = await check_ran(reply, brief, bench, kit, must_run=False) if system else []
            reply = with_labels(reply, told, copied_from())
            if fault := made_up(reply, told, copied_from()):
                return [failed(CITATIONS, fault)]
            return [await check_citations(reply, brief, labeller.ledger), *ran]

        where = kit.whereabouts if kit.chose_the_workspace else ""
        opening = describe(brief, labeller.ledger, "\n\n".join(filter(None, [where, material])))
        examples = (
            _examples(has_documents=bool(material or brief.reading)) if model.profile.small and not system else []
        )
        equipped = await with_library_tools(kit, labeller, bench, few=model.profile.small)
        done = await consult(
            role, model, brief, opening, kit=equipped, labeller=labeller, examples=examples, judge=judge, system=system
        )
        done = replace(done, text=with_labels(done.text, told, copied_from()))
        if failures(done.checks) and is_a_guess(done.text, told, copied_from()):
            return _withheld(done, brief)
        done = with_citations(done, brief, labeller.ledger)
        return replace(done, checks=[*done.checks, *await sums_over_some_rows(done, labeller, bench)])

    return await reading_whole(model, brief, bench, answer)


def _withheld(guess: Work, brief: Brief) -> Work:
    """The user can still read it in the check, where it cannot pass for a finding."""
    text = "没有在文档中找到答案。" if is_chinese(brief.request) else "No answer was found in the documents."
    return Work(text, [failed(CITATIONS, f'No passage bears out the answer, so it was withheld: "{guess.text}"')])


def _examples(*, has_documents: bool) -> list[AnyMessage]:
    """A small model follows examples where it ignores instructions."""

    def asked(request: str, step: str, material: str = "") -> HumanMessage:
        return describe(Brief(request, step=step), material=material).message()

    call = ToolCall(name="get_current_time", args={"timezone": "Europe/Oslo"}, id="example")
    using_a_tool: list[AnyMessage] = [
        asked("What time is it in Oslo?", "Find the time in Oslo."),
        AIMessage("", tool_calls=[call]),
        ToolMessage("2020-03-02 09:15:00, Monday in Europe/Oslo (UTC+01:00)", tool_call_id="example"),
        AIMessage("It is 09:15 on Monday in Oslo."),
    ]
    if not has_documents:
        return [
            *using_a_tool,
            asked("Name Norway's capital.", "Find the capital."),
            AIMessage("The capital of Norway is Oslo."),
        ]
    passages = [
        Passage("shop.md", None, "The shop is closed on Sundays."),
        Passage("prices.md", None, "Delivery costs 5 dollars."),
    ]
    return [
        *using_a_tool,
        asked("Find the delivery price and the closing day.", "Find the delivery price.", show(passages, Ledger())),
        AIMessage("Delivery costs 5 dollars [2]."),
    ]
