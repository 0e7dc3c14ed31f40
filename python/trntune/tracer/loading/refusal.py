"""Hands a rule's refusal to the builder, whose table has the way to mend it."""

from __future__ import annotations

from typing import Any

from trntune.errors import KernelError
from trntune.tracer.loading.tracing import record
from trntune.tracer.recording.tape import Tape


def tape_of(kernel: Any, *args: Any, **kwargs: Any) -> Tape:
    """What `record` makes; of a kernel that a rule refuses, only that rule."""
    try:
        return record(kernel, *args, **kwargs).tape
    except KernelError as error:
        if not (error.rule and error.line):
            raise
        tape = Tape()
        source = tape.define({"file": error.file, "line": error.line})
        tape.define({"rule": error.rule, "source": source, "detail": error.message})
        return tape
