"""The result of `trntune.check`, and the exception that carries a bad one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trntune.errors import Error, KernelError
from trntune.prediction import Problem


@dataclass(frozen=True)
class Distance:
    """How far one result is from the reference's. An error that is not finite is None."""

    relative_l2: float | None
    max_error: float | None
    tolerance: float


@dataclass(frozen=True)
class Verdict:
    """The fields are the keys of `trntune check --json`."""

    target: str
    problems: list[Problem]
    outputs: list[Distance]
    checked: str | None

    @property
    def ok(self) -> bool:
        return not self.problems

    @classmethod
    def _from_json(cls, answer: Mapping[str, Any]) -> Verdict:
        return cls(
            answer["target"],
            [Problem(**problem) for problem in answer["problems"]],
            [Distance(**output) for output in answer["outputs"]],
            answer["checked"],
        )


def problem_of_refusal(error: KernelError) -> Problem:
    """A kernel that a rule refuses has no program, and this one problem."""
    return Problem("rule", error.where, error.message.partition("\n")[0])


class CheckError(Error, AssertionError):
    """A kernel or graph is not fit to take to a chip."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict
        self.problems = verdict.problems

    def __str__(self) -> str:
        parts = ((problem.where, problem.kind, problem.message) for problem in self.problems)
        return "\n".join(": ".join(filter(None, line)) for line in parts)
