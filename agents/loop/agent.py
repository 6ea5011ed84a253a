"""The agent loop: ask the model, run its tool calls, validate its answer, and retry if a check fails."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langgraph.graph.message import push_message
from pydantic import TypeAdapter, ValidationError

from agents.checks import Check, failed, failures, for_agent, for_user
from agents.checks.request.constraints import Constraints
from agents.checks.support import is_wrong
from agents.checks.text.blocks import prose_in
from agents.errors import AgentError, HandOver, RunError
from agents.evidence.demands import record_demands
from agents.evidence.sources import SourceTracker
from agents.evidence.verification import Verification
from agents.loop.edits import EditError, UnappliedEditsError, revised, takes_edits
from agents.loop.executor import ToolExecutor
from agents.loop.journal import Journal
from agents.loop.toolset import Toolset
from agents.models.budget import BudgetError, as_step, running_step
from agents.models.client import ModelClient, Unfinished
from agents.models.context import Prompt, UserPrompt
from agents.models.replies import from_record, is_cut_off, to_record
from agents.prompt import joined, render
from agents.skills import skill_tool
from agents.types import AgentInput, AgentOutput

MAX_CORRECTIONS = 2
OF_SOURCES = ("citations", "support")
# An agent is stopped when a cycle of up to LONGEST_CYCLE rounds has come this often, with the same results.
REPEATS = 4
LONGEST_CYCLE = 3
MAY_DECLINE = 'If your step is impossible, reply only "CANNOT: " and why.'
HANDED_OVER = re.compile(r'[\s*`"]*HAND OVER[*`"]*(?:[.。:：].*)?\s*')
DECLINED = re.compile(r"\**CANNOT\**[:：]\**\s*(.*)", re.DOTALL)

Validate = Callable[[str], Awaitable[list[Check]]]


async def run_agent(
    role: str,
    model: ModelClient,
    input: AgentInput,
    user_prompt: UserPrompt,
    *,
    toolset: Toolset | None = None,
    tracker: SourceTracker | None = None,
    examples: Sequence[AnyMessage] = (),
    validate: Validate | None = None,
    verification: Verification | None = None,
    system: str = "",
    constraints: Constraints | None = None,
    apply_edits: Callable[[str], str] | None = None,
    stream: bool = True,
) -> AgentOutput:
    """Runs an agent until it has an answer. A failed check goes back to it, and what still fails is reported.

    The answer is checked by `validate`, by `constraints` (by default, those of its step), by the role's own checks and
    by `verification`. With that, only wrong sentences go back, and the agent may reply with edits to them.
    With `apply_edits`, every reply is a list of edits, and the answer is what that function makes of it.
    A resumed step starts here again, and gets its earlier replies, results and verdicts from the journal.
    """
    journal, limits = input.journal, constraints or Constraints(input.length, input.language)

    async def verdict_on(text: str) -> dict[str, Any]:
        # These two must show a program, which is no part of the length.
        measured = await asyncio.to_thread(lambda: limits.check(prose_in(text) if role in ("code", "math") else text))
        checks = [*(await validate(text) if validate else []), *measured, *await run_role_checks(text, input)]
        # A step that will be sent back has a claim on the budget, like any other that is unfinished.
        with as_step("" if failures(checks) else running_step.get()):
            of_sources, claims = await verification.check(text) if verification else ([], [])
        return {"checks": [*of_sources, *checks], "claims": claims, "block": journal.last_block}

    # A small model would take the way out for any step.
    may_decline = input.may_decline and not model.profile.small
    hand_over = [f"If {input.hand_over}, reply only HAND OVER."] * bool(input.hand_over and not model.profile.small)
    system = "\n".join([system or input.system_prompt(role), *[MAY_DECLINE] * may_decline, *hand_over])
    prompt, replies = Prompt(system, user_prompt, (), examples), _Replies(role, model, journal, input.max_calls)
    if toolset and any(skill.other_files for skill in input.skills):
        toolset = toolset.plus(skill_tool({skill.name: skill for skill in input.skills}))
    toolset = toolset and toolset.narrowed()
    tools = toolset and ToolExecutor(toolset, tracker or SourceTracker(input, model.profile), model.profile)
    if notes := toolset and toolset.server_instructions(model.profile.context_tokens):
        background = joined([notes, user_prompt.background])
        prompt = replace(prompt, user_prompt=replace(user_prompt, background=background))

    messages: list[AnyMessage] = []
    done, corrections, asks_for_edits = AgentOutput(""), 0, False
    stream, refusals = stream and not apply_edits, 0
    while True:
        if tools and (note := await tools.resume_note(replies.count)) and messages:
            messages[-1] = messages[-1].model_copy(update={"content": f"{messages[-1].text}\n\n{note}"})
        asked = replace(prompt, exchanges=[*messages], tools=tools.search.shown(messages) if tools else ())
        try:
            # Edits are not the answer, so they stay out of the stream.
            reply = await replies.next(asked, stream=stream and not asks_for_edits, is_optional=_can_stand(done))
        except BudgetError:
            if _can_stand(done):
                return done
            raise
        if tools and reply.tool_calls:
            messages += [reply, *await tools.run(replies.count, reply, [user_prompt.message(), *messages])]
            continue

        messages.append(reply)
        text = str(reply.text)
        if hand_over and HANDED_OVER.fullmatch(text):
            raise HandOver
        if input.may_decline and (declined := DECLINED.match(text)):
            if replies.last_is_of_this_attempt:
                raise AgentError(f"The {role} agent cannot do its part: {declined[1]}")
            messages.append(HumanMessage("The user has resumed the run. Try again."))
            continue
        try:
            if apply_edits:
                text = await asyncio.to_thread(apply_edits, text)
            elif verification:
                text = verification.restyled(revised(done.text, text) if corrections else text)
        except EditError as error:
            if corrections == MAX_CORRECTIONS:
                return done
            # With no answer yet there is nothing to deliver, and a resume gets new tries.
            refusals += not done.text and replies.last_is_of_this_attempt
            if refusals > MAX_CORRECTIONS:
                raise UnappliedEditsError(f"The {role}'s edits did not fit, so nothing was changed. {error}") from None
            corrections, asks_for_edits = corrections + bool(done.text), True
            messages.append(HumanMessage(f"No edit was applied. {error} Send them all again."))
            continue
        # Journalled, because on a resume the evidence would include what happened after this reply.
        verdict = await journal.once(f"verdict-{replies.count}", partial(verdict_on, text))
        checks, journal.last_block = verdict["checks"], verdict["block"]
        previous, done = done.text, AgentOutput(text, [*map(for_user, checks)], claims=verdict.get("claims", []))
        if is_cut_off(reply):
            cut = failed("complete", "The model stopped before the end of its reply.")
            return replace(done, checks=[*done.checks, cut])
        if not failures(checks) or corrections == MAX_CORRECTIONS or text == previous:
            return done
        corrections += 1
        asks_for_edits = _fails_only_on_sources(done) and takes_edits(text) and not model.profile.small
        evidence = "\n".join(map(for_agent, failures(checks)))
        feedback = "revision_failed" if apply_edits else "edits" if asks_for_edits else "correction"
        messages.append(HumanMessage(render(feedback, evidence=evidence)))


def _fails_only_on_sources(done: AgentOutput) -> bool:
    return any(map(is_wrong, done.claims)) and all(check["name"] in OF_SOURCES for check in failures(done.checks))


def _can_stand(done: AgentOutput) -> bool:
    """Whether to deliver a text with its wrong sentences marked, if the budget has no retry to spare.

    It must not fail for want of a call that the verifier took, or that only the verifier asks for.
    """
    return _fails_only_on_sources(done) and any(claim["by"] == "model" for claim in done.claims)


async def run_role_checks(text: str, input: AgentInput) -> list[Check]:
    """Runs the caller's own checks on an answer. A broken one is a RunError, since no other plan would avoid it."""
    checks = []
    for check in input.role.checks:
        which = f"The check {getattr(check, '__name__', type(check).__name__)} of the {input.role.name} role"
        try:
            outcome = await asyncio.to_thread(check, text, input)
            outcome = await outcome if inspect.isawaitable(outcome) else outcome
        except Exception as error:
            raise RunError(f"{which} raised {type(error).__name__}: {error}. Fix the check, and resume.") from error
        try:
            checks += [] if outcome is None else [TypeAdapter(Check).validate_python(outcome)]
        except ValidationError:
            raise RunError(
                f"{which} returned {outcome!r:.80}. It must return passed(name, detail), failed(name, detail) or None."
            ) from None
    await record_demands(failures(checks), text, input.journal)
    return checks


@dataclass
class _Replies:
    """An agent's replies in order: from the journal where the step has been here before, or else from the model."""

    role: str
    model: ModelClient
    journal: Journal
    max_calls: int
    count: int = 0
    # The replies of this attempt. Only they count against its limits.
    _counted: list[int] = field(default_factory=list)

    @property
    def last_is_of_this_attempt(self) -> bool:
        return self.count - 1 in self._counted

    async def next(self, prompt: Prompt, *, stream: bool, is_optional: bool) -> AIMessage:
        name = f"reply-{self.count}"
        is_replayed = self.journal.has(name)
        if is_optional and not is_replayed:
            self.model.budget.require_spare(prompt.tokens)
        entry = await self.journal.once(name, partial(self._ask, prompt, stream))
        if entry["attempt"] == self.journal.attempt:
            self._counted.append(self.count)
        self.count += 1
        reply = from_record(entry)
        # This run's stream has not seen calls that come from the journal, or that were parsed from text.
        is_last = not self.journal.has(f"reply-{self.count}")
        if reply.tool_calls and is_last and (is_replayed or not stream or not self.model.profile.native_tools):
            push_message(AIMessage("", tool_calls=reply.tool_calls, id=uuid4().hex), state_key=None)
        return reply

    async def _ask(self, prompt: Prompt, stream: bool) -> dict[str, Any]:
        self._stop_if_stuck(prompt.exchanges)
        name = f"unfinished-{self.count}"
        unfinished = Unfinished(self.journal.entries.get(self.journal.prefix + name, ""))
        try:
            reply = await self.model.ask(prompt, unfinished=unfinished, stream=stream)
        except RunError:
            if unfinished.text:
                await self.journal.put(name, unfinished.text)
            raise
        return {"attempt": self.journal.attempt, **to_record(reply)}

    def _stop_if_stuck(self, messages: Sequence[AnyMessage]) -> None:
        if len(self._counted) >= self.max_calls:
            raise AgentError(f"The {self.role} agent had no result after {self.max_calls} model calls.")
        rounds: list[list[object]] = []
        for message in messages:
            if isinstance(message, AIMessage):
                rounds.append([(call["name"], call["args"]) for call in message.tool_calls])
            elif isinstance(message, ToolMessage):
                rounds[-1].append(message.text)
        recent = rounds[len(rounds) - len(self._counted) :]
        for length in range(1, LONGEST_CYCLE + 1):
            if recent and recent[-length:] * REPEATS == recent[-length * REPEATS :]:
                raise AgentError(f"The {self.role} agent kept making the same calls, with the same results.")
