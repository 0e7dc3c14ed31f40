"""The arguments of the legacy API's operations, where an instruction does not show them."""

from __future__ import annotations

from collections.abc import Callable

from trntune.tracer.isa.constants import ACTIVATION_FUNCTIONS, engine
from trntune.tracer.isa.tensor import VECTOR_TRANSPOSE_SIZE
from trntune.tracer.recording.allocation import Placement
from trntune.tracer.rules.calls import Arguments, Findings, allocation
from trntune.tracer.values import dtypes
from trntune.tracer.values.tile import Tile

# Functions of nki.language with the name of an activation, which the compiler does otherwise.
_NOT_ACTIVATIONS = ("copy", "reciprocal", "abs", "square")


def _pair(given: Arguments) -> Findings:
    first, second = given["data1"], given["data2"]
    if len(first) != len(second):
        yield "partition_count", f"data1 has {len(first)} partitions, and data2 has {len(second)}"


def _transpose(given: Arguments) -> Findings:
    if given["x"].ndim > 2:
        yield "operand_rank", f"nl.transpose cannot take {given['x']!r}"


def _transposing_load(given: Arguments) -> Findings:
    indirection = given["src"].layout.indirection
    if indirection and indirection.per_row:
        yield "indirect_access", f"{given.operation} cannot follow a tile of indices"


def _assignment(given: Arguments) -> Findings:
    value = given["value"]
    if isinstance(value, Tile) and value.layout.on_chip and value.is_indirect():
        yield "indirect_access", "an assignment cannot follow a run-time index into a tile"


def _invert(given: Arguments) -> Findings:
    if given["x"].dtype is dtypes.BOOL:
        yield "inverted_boolean", "nl.invert of booleans has given wrong values"


_JUDGES: dict[str, Callable[[Arguments], Findings]] = {
    **dict.fromkeys(("ndarray", "zeros", "ones", "full"), allocation),
    **dict.fromkeys(("load_transpose2d", "dma_transpose"), _transposing_load),
    "tensor_tensor": _pair,
    "invert": _invert,
    "transpose": _transpose,
    "_copy_all": _assignment,
}


def judge_call(given: Arguments) -> Findings:
    if given.operation in _JUDGES:
        yield from _JUDGES[given.operation](given)


def _transposes_by_matmul(given: Arguments) -> bool:
    if given.operation == "matmul":
        return not given["transpose_x"]
    if given.operation != "nc_transpose":
        return given.operation == "transpose"
    data = given["data"]
    is_large = max(len(data), data.free_size) > VECTOR_TRANSPOSE_SIZE
    return is_large or bool(given["engine"] != engine.vector)


def judge_allocated_call(given: Arguments) -> Findings:
    """In a kernel that places its own tiles, the compiler has no room for any of its own."""
    name = given.operation
    is_function = name in ACTIVATION_FUNCTIONS and name not in _NOT_ACTIVATIONS
    if (is_function and given.layer == "language") or (
        name in ("activation", "activation_reduce") and given["bias"] is None
    ):
        yield "allocated_bias", f"this {name} has no bias"
    if _transposes_by_matmul(given):
        yield "allocated_transpose", f"this {name} needs an identity matrix that has no place"
    is_filled = name in ("zeros", "ones", "full") and not given["lazy_initialization"]
    if is_filled and isinstance(given["buffer"], Placement):
        yield "allocated_fill", f"nl.{name} cannot make a tile that is placed by hand"
