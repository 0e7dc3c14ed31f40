"""What every candidate is held to, and the messages between the processes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trntune import operands
from trntune.errors import Error, UsageError

# A candidate's process sends JSON: {WANTS_REFERENCE: folder}, and at last its score. The answer to
# the first is empty once the folder holds the reference's results.
WANTS_REFERENCE = "wants_reference"

Score = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """A kernel's arguments are values, with a `Shape` for each tensor, or the command's text."""

    args: Sequence[Any] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    call_flags: Sequence[str] | None = None  # "arg=VALUE" and "param=NAME=VALUE"
    function: str = "kernel"  # of a candidate that names only a file
    has_reference: bool = False
    against: str | None = None
    compile_flags: dict[str, Any] = field(default_factory=dict)
    check_flags: dict[str, Any] = field(default_factory=dict)
    wants_findings: bool = False
    seconds: float = 120
    memory_mib: int = 4096

    def checked(self) -> Task:
        """Raises what would otherwise be blamed on every candidate."""
        if not self.seconds > 0 or self.memory_mib < 1:
            raise UsageError("a candidate's limits on time and memory must be above 0")
        if self.has_reference and self.against is not None:
            raise UsageError("give a reference or a kernel to hold them against, and not both")
        for name, value in self.kwargs.items():
            if operands.tensors_in(value):
                raise UsageError(f"give the tensor {name} by position, since candidates differ")
        for file in self.check_flags.get("input", ()):
            if not os.path.isfile(file):
                raise Error(f"{file}: there is no such file")
        return self


def failed(message: str, where: str = "") -> Score:
    return {"error": {"message": message, "where": where}}


def completed(candidate: str, score: Score, printed: str, seconds: float) -> Score:
    """Every line has the same keys, in the same order."""
    errors = [output["relative_l2"] for output in score.get("outputs", ())]
    blank: Score = {"latency_ns": None, "problems": [], "outputs": [], "error": None}
    return {
        "candidate": candidate,
        "ok": not score.get("error") and not score.get("problems"),
        **blank,
        "relative_l2": None if None in errors else max(errors, default=None),
        **score,
        "printed": printed,
        "seconds": round(seconds, 4),
    }
