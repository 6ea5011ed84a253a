"""The programmer."""

from agents.brief import Bench, Brief, Work, describe
from agents.checks import Check, failed
from agents.checks.blocks import program_in
from agents.inputs import Inputs
from agents.running import check_ran
from agents.specialist import consult


async def work(brief: Brief, bench: Bench) -> Work:
    async def judge(reply: str) -> list[Check]:
        checks = await check_ran(reply, brief, bench, kit, must_run=True)
        fault = (
            inputs.misread(program_in(reply))
            if brief.journal.last_block and not brief.journal.calls
            else inputs.misread_through_tools()
        )
        return [failed("ran", fault)] if fault else checks

    model, inputs = await bench.model("code"), await Inputs.of(brief, bench)
    kit = await bench.kit("code", full=True)
    has_things = (
        kit.in_users_folder or kit.offered_folder or brief.skills or any(kit.server_of(t.name) for t in kit.tools)
    )
    # With nothing of the user's to work on, a small model does better to write a block than to call tools.
    idle = model.profile.small and not has_things
    material = "\n\n".join(filter(None, ["" if idle else kit.whereabouts, inputs.told(model.profile, kit)]))
    done = await consult(
        "code", model, brief, describe(brief, material=material), kit=None if idle else kit, judge=judge
    )
    return inputs.with_evidence(done, shows_output=True)
