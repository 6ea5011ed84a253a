"""The assistant: one agent with every tool."""

import json
from dataclasses import replace

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check, failed
from agents.citing import check_citations, sums_over_some_rows, with_citations
from agents.folder import folder_told
from agents.inputs import Inputs
from agents.labels import labels_in
from agents.library_tools import with_library_tools
from agents.memory import memory_tools
from agents.prompt import as_data
from agents.running import check_ran
from agents.skills import skill_tool
from agents.sources import Labeller
from agents.specialist import consult


async def work(brief: Brief, bench: Bench) -> Work:
    model, inputs = await bench.model("assistant"), await Inputs.of(brief, bench)
    labeller = Labeller(brief, model.profile, cites=True)
    kit, ledger = await with_library_tools(await bench.kit("assistant", full=True), labeller, bench), labeller.ledger
    kit = kit.plus(skill_tool(bench.skills.by_name))

    def said_or_approved() -> list[str]:
        """Of an approved call, only what the user was shown: a result could say anything."""
        made = [result for result in brief.journal.results if kit.server_of(result["tool"]) and not result["failed"]]
        calls = [
            f"{one['tool']} {json.dumps(one['arguments'], ensure_ascii=False)}" for one in made if kit.asks(one["tool"])
        ]
        return [*brief.users_words, *calls]

    if memory := bench.memory:
        kit = kit.plus(*memory_tools(memory, said_or_approved, can_forget=bool(brief.memories)))

    async def judge(reply: str) -> list[Check]:
        # A reply that cites nothing may well name an address of its own making, such as its dev server's.
        cited = [await check_citations(reply, brief, ledger)] if ledger.passages and labels_in(reply) else []
        if fault := inputs.misread_through_tools():
            return [*cited, failed("ran", fault)]
        figures = [] if cited or model.profile.small else await inputs.figures_checked(reply)
        return [*cited, *figures, *await check_ran(reply, brief, bench, kit, must_run=False)]

    documents = await bench.describe_documents(brief.request)
    at_hand = [
        f"Skills, to load before work that they cover:\n{bench.skills.catalogue(model.profile.context_tokens // 8)}",
        await folder_told(kit, brief, model.profile),
        documents and f"The user's documents:\n{as_data(documents)}",
        inputs.told(model.profile, kit),
    ]
    opening = describe(brief, ledger, "\n\n".join(filter(None, at_hand)))
    done = await consult("assistant", model, brief, opening, kit=kit, labeller=labeller, judge=judge)
    programs = " ".join(str(result["arguments"]) for result in brief.journal.results)
    done = with_citations(done, brief, ledger)
    return replace(
        done, checks=[*done.checks, *inputs.doubts(programs), *await sums_over_some_rows(done, labeller, bench)]
    )
