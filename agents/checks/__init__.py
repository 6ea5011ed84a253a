"""Checks on an agent's work. Each is a pure function from evidence to an outcome."""

from typing import Literal

from typing_extensions import TypedDict


class Check(TypedDict):
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str


def passed(name: str, detail: str) -> Check:
    return Check(name=name, outcome="passed", detail=detail)


def failed(name: str, detail: str) -> Check:
    return Check(name=name, outcome="failed", detail=detail)


def skipped(name: str, detail: str) -> Check:
    return Check(name=name, outcome="skipped", detail=detail)


def failures(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check["outcome"] == "failed"]
