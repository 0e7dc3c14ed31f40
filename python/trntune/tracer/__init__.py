"""Traces NKI kernels of both generations into programs, on shapes alone.

The folders are layers, and each imports only those before it:

    values     types, integers, index expressions and tiles
    recording  the recorder, whose tape is replayed into the C library's builder
    isa        `nki.isa`: one instruction for each call
    language   `nki.language`: operations that return their result
    legacy     `neuronxcc.nki`: masks, and loops that are traced once
    packages   those three as the modules that a kernel imports, and `@nki.jit`
    rules      what only the Python shows of the rules in src/check/rules/table.def
    loading    loads a kernel and runs it, in this process or as the command's child
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from trntune.tracer.loading.loader import load
from trntune.tracer.loading.refusal import tape_of
from trntune.tracer.loading.tracing import unwrap
from trntune.tracer.packages.launch import parse_grid
from trntune.tracer.packages.modules import offered
from trntune.tracer.recording.branches import read_observations
from trntune.tracer.recording.settings import Chip, Observations, Settings
from trntune.tracer.recording.tape import Definition

if TYPE_CHECKING:
    from trntune.binding import Program

__all__ = ["Traced", "compile_call", "load", "offered", "trace", "unwrap"]


class Traced(NamedTuple):
    program: Program
    returned: Any  # what the kernel returned, with a `Shape` for each tensor; None if it has none


def trace(
    kernel: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None, **options: Any
) -> Program:
    """The program of `compile_call`."""
    return compile_call(kernel, args, kwargs or {}, **options).program


def compile_call(
    kernel: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    grid: Any = None,
    trip_count: int | None = None,
    disable_dge: bool = False,
    watched_lines: Sequence[str] = (),
    returns_written: bool = False,
    in_place: bool = False,
    **options: Any,
) -> Traced:
    """Compiles a kernel. `options` are the command's, such as `target`, `model` and `design`.

    A tensor argument is anything with `shape` and `dtype`, or text such as "bf16[128,512]". With
    `returns_written`, the arguments that it writes are results too, as builder.h says.
    """
    from trntune import binding
    from trntune.tracer.loading.adoption import adopted

    grid = parse_grid(grid) if isinstance(grid, str) else grid
    settings = binding.Options(**options)

    def build(observations: Observations | None) -> Traced:
        with adopted(kernel) as ours:
            builder = binding.Builder(unwrap(ours).__name__, settings)
            made_for = Settings(
                Chip(**builder.target()),
                trip_count,
                disable_dge,
                observations,
                watched_lines=watched_lines,
            )
            tape = tape_of(ours, args, kwargs, made_for, grid)
        if returns_written:
            tape.define({"written_parameters": True, "in_place": in_place})
        for entry in tape.entries:
            if isinstance(entry, Definition):
                builder.define(*entry)
            else:
                builder.append(entry)
        return Traced(builder.finish(settings), tape.returned)

    traced = build(None)
    traced.program.on_retrace(lambda text: build(read_observations(text)).program)
    return traced
