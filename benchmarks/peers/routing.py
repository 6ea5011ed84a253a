"""What the endpoint answers: the same work from every specialist, and faultless routing from every supervisor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from job import FOLLOW_UPS, NEEDS

from scripted import Say, planned, together, use

Replies = Mapping[str, str]


def script(replies: Replies, seconds: float) -> dict[str, Callable[[str], Say]]:
    """By the name of the model that is asked for."""
    plan = planned(*({"id": name, "agent": name, "task": _task(name), "needs": NEEDS[name]} for name in NEEDS))

    def saying(text: str, _: str) -> Say:
        return Say(text)

    def slowly(decide: Callable[[str], Say], prompt: str) -> Say:
        return replace(decide(prompt), seconds=seconds)

    fixed = {name: partial(saying, text) for name, text in {**replies, "supervisor": plan}.items()}
    leads = {"delegating": _delegate, "handing-off": _hand_off, "stepwise": _name_next}
    deciders = fixed | {name: partial(lead, replies) for name, lead in leads.items()}
    return {name: partial(slowly, decide) for name, decide in deciders.items()}


def _task(name: str) -> str:
    return f"Do the {name} part of the request."


def _ready(replies: Replies, prompt: str) -> list[str]:
    """The specialists that have not answered in this turn, and whose inputs are there."""
    turn = prompt[max(0, *map(prompt.rfind, FOLLOW_UPS)) :]
    done = {name for name, reply in replies.items() if reply.strip() in turn}
    return [name for name, needs in NEEDS.items() if name not in done and done.issuperset(needs)]


def _retell(replies: Replies) -> Say:
    return Say("\n\n".join(replies[name] for name in ("writer", "code", "math")))


def _delegate(replies: Replies, prompt: str) -> Say:
    """A sub-agent sees only its description, so that holds its inputs."""
    calls = [
        use("task", subagent_type=name, description="\n".join([_task(name), *(replies[need] for need in NEEDS[name])]))
        for name in _ready(replies, prompt)
    ]
    return together(*calls) if calls else _retell(replies)


def _hand_off(replies: Replies, prompt: str) -> Say:
    calls = [use(f"transfer_to_{name}") for name in _ready(replies, prompt)]
    return together(*calls) if calls else _retell(replies)


def _name_next(replies: Replies, prompt: str) -> Say:
    return Say(next(iter(_ready(replies, prompt)), "FINISH"))
