"""Turns what a provider's client raises into one line with the cause and the fix."""

import re

import openai

from agents.errors import AgentError, RunError
from agents.models.profiles import Endpoint

NO_BALANCE = re.compile(r"Insufficient Balance|Arrearage|exceeded_current_quota_error", re.IGNORECASE)
OVERFLOW = re.compile(
    r"maximum context length|Range of input length|exceeded model token limit|context_length_exceeded"
    r"|exceeds the available context size|exceed the configured limit"
)


def explain(error: Exception, endpoint: Endpoint) -> RunError:
    where = f"{endpoint.model} at {endpoint.address}"
    said = _providers_words(error, endpoint.key)
    status = getattr(error, "status_code", None)
    check_address = f"check {endpoint.url_variable}" if endpoint.url_variable else "check that memory suffices for it"
    if isinstance(error, openai.APITimeoutError | TimeoutError):
        return RunError(
            f"{where} sent nothing for {endpoint.profile.timeout:g} s. Try again, or raise TEAMWRIGHT_TIMEOUT."
        )
    if isinstance(error, openai.APIConnectionError):
        return RunError(f"Cannot reach {where}. See that it is running and that you are online, and {check_address}.")
    if status == 402 or NO_BALANCE.search(str(error)):
        return RunError(f"The account for {where} has no balance left. Top it up, or choose another model.")
    if status in (401, 403):
        return RunError(f"{where} refused the key ({said}). Check {endpoint.key_variable}.")
    if status == 404:
        return RunError(f"{where} was not found ({said}). Check the model's name, and {check_address}.")
    if OVERFLOW.search(str(error)):
        return AgentError(f"The input is too long for {where} ({said}). Shorten it, or choose a larger model.")
    return RunError(f"{where} failed ({said}). Try again, or choose another model.")


def _providers_words(error: Exception, key: str) -> str:
    body = getattr(error, "body", None)
    words = str(body.get("message", body) if isinstance(body, dict) else error) or type(error).__name__
    # Some providers quote the key that they refuse.
    return " ".join((words.replace(key, "***") if key else words).split())[:300].rstrip(".")
