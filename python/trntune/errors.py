"""The exceptions that trntune raises."""

from __future__ import annotations


class Error(Exception):
    """Bad input, or work that failed."""


class UsageError(Error):
    """An unknown flag, or a value that a flag does not take."""


class KernelError(Error):
    """A kernel cannot be loaded or traced. `file` and `line` are its place, where known."""

    rule: str | None = None  # the id of the one in docs/rules.md that the kernel breaks

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    @property
    def where(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part is not None)

    def __str__(self) -> str:
        return self.message if self.file is None else f"{self.where}: {self.message}"


class NeedsChip(Error):
    """Host code asks for a measurement, which only a chip can give."""


def broken(rule: str, message: str) -> KernelError:
    """For a rule whose breach leaves no instruction to trace."""
    error = KernelError(message)
    error.rule = rule
    return error
