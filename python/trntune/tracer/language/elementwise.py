"""Arithmetic on tiles, mapped to the engines as the vendor's compiler maps it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from trntune.tracer.isa import constants, random, scalar, vector
from trntune.tracer.isa.rules import require
from trntune.tracer.language import creation, movement
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import like, require_tile, shares_storage
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PSUM, SBUF
from trntune.tracer.values.tile import Tile

Operation = Callable[..., Tile]

_WHOLE_FROM = 2.0**23  # a float32 of this size has no fraction
_HALF_TURN = 3.1415925  # the greatest float32 below pi


def _named(name: str, summary: str, function: Operation) -> Operation:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return compound(function)


def _common_shape(*tiles: Tile) -> tuple[int, ...]:
    rank = max(tile.ndim for tile in tiles)
    shapes = [(tile.shape[0], *[1] * (rank - tile.ndim), *tile.shape[1:]) for tile in tiles]
    return tuple(map(max, zip(*shapes, strict=True)))


def _apply(
    op: str, x: Any, y: Any, dtype: Any, mask: Any, natural: dtypes.DType | None = None
) -> Tile:
    """With a number or one element for each partition it is a tensor_scalar."""
    reverse = not isinstance(x, Tile) or (isinstance(y, Tile) and x.free_size == 1 < y.free_size)
    data, other = (y, x) if reverse else (x, y)
    require_tile(data)
    kind = data.dtype
    if isinstance(other, Tile):
        require_tile(other)
        shape = _common_shape(data, other)
        kind = dtypes.promote(kind, other.dtype)
        data = data.broadcast_to(shape)
        other = other.broadcast_to(
            shape if other.free_size > 1 or op == "power" else (shape[0], *other.shape[1:])
        )
    elif not kind.is_float and not hasattr(other, "__index__"):
        kind = dtypes.FLOAT32
    if op == "power" and not isinstance(other, Tile):
        other = creation.full((len(data), 1), other, dtypes.FLOAT32).broadcast_to(data.shape)

    def emit(dst: Tile, cut: Cut) -> None:
        if op == "power":  # only GpSimd has it
            operands = [cut.read_sbuf(tile) for tile in (data, other)]
            vector.tensor_tensor(dst, *(operands[::-1] if reverse else operands), op)
        elif isinstance(other, Tile) and other.free_size == data.free_size:
            vector.tensor_tensor(dst, *cut.read_pair(data, other), op)
        else:
            swapped = reverse and op not in ("add", "multiply", "maximum", "minimum")
            vector.tensor_scalar(dst, cut.read(data), op, cut.read(other), swapped)

    memories = [SBUF] if op == "power" else [SBUF, PSUM]
    return like(data, dtype, mask, emit, other, natural=natural or kind, memories=memories)


def _truth() -> dtypes.DType | None:
    """The type of a comparison's result. The current generation keeps that of its operands."""
    return dtypes.BOOL if recorder().legacy else None


def _binary(name: str, compares: bool = False) -> Operation:
    def operation(x: Any, y: Any, dtype: Any = None, mask: Any = None, **_: Any) -> Tile:
        return _apply(name, x, y, dtype, mask, _truth() if compares else None)

    return _named(name, "TensorTensor; with a number or a [P, 1] tile, TensorScalarPtr.", operation)


def _floating(x: Tile) -> dtypes.DType:
    require_tile(x)
    return x.dtype if x.dtype.is_float else dtypes.FLOAT32


def _activate(name: str, x: Tile, dtype: Any, mask: Any, bias: float | None = None) -> Tile:
    natural = x.dtype if name in ("abs", "sign", "square", "relu") else _floating(x)
    return like(
        x,
        dtype,
        mask,
        lambda dst, cut: scalar.activation(dst, name, cut.read(x), bias),
        natural=natural,
    )


def _activation(name: str) -> Operation:
    def operation(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
        require_tile(x)
        return _activate(name, x, dtype, mask)

    return _named(name, "Activation.", operation)


def _operator_only(name: str) -> Operation:
    def operation(*_: Any, **__: Any) -> Any:
        require(False, f"nl.{name} can only be passed as the operator of an nki.isa call")

    return _named(name, "Only as the operator of an `nki.isa` call.", operation)


add, subtract, multiply, power = map(_binary, ("add", "subtract", "multiply", "power"))
maximum, minimum, abs_max, abs_min = map(_binary, ("maximum", "minimum", "abs_max", "abs_min"))
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
left_shift, right_shift, fmod = map(_binary, ("left_shift", "right_shift", "fmod"))
equal, not_equal, less, less_equal, greater, greater_equal, logical_and, logical_or, logical_xor = (
    _binary(name, compares=True)
    for name in (
        "equal",
        "not_equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "logical_and",
        "logical_or",
        "logical_xor",
    )
)
abs, sign, square, sqrt = map(_activation, ("abs", "sign", "square", "sqrt"))
exp, log, arctan, tanh = map(_activation, ("exp", "log", "arctan", "tanh"))
relu, sigmoid, silu, silu_dx = map(_activation, ("relu", "sigmoid", "silu", "silu_dx"))
softplus, mish, erf, erf_dx = map(_activation, ("softplus", "mish", "erf", "erf_dx"))
gelu, gelu_dx, gelu_apprx_tanh = map(_activation, ("gelu", "gelu_dx", "gelu_apprx_tanh"))
gelu_apprx_sigmoid = _activation("gelu_apprx_sigmoid")
gelu_apprx_sigmoid_dx = _activation("gelu_apprx_sigmoid_dx")
prelu, bypass, average = map(_operator_only, ("prelu", "bypass", "average"))
cast = movement.copy


@compound
def rsqrt(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """TensorScalarPtr on GpSimd; from PSUM or in the legacy API, Activation."""
    require_tile(x)
    if recorder().legacy or x.buffer is PSUM:
        return _activate("rsqrt", x, dtype, mask)

    def emit(dst: Tile, cut: Cut) -> None:
        vector.tensor_scalar(dst, cut.read(x), "rsqrt", engine=constants.engine.gpsimd)

    return like(x, dtype, mask, emit, natural=_floating(x), memories=[SBUF])


@compound
def reciprocal(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Reciprocal."""
    return like(
        x, dtype, mask, lambda dst, cut: vector.reciprocal(dst, cut.read(x)), natural=_floating(x)
    )


@compound
def divide(x: Any, y: Any, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Reciprocal, then as `multiply`: the chip cannot divide."""
    if not isinstance(y, Tile):
        return _apply("multiply", x, 1 / y, dtype, mask)
    if not isinstance(x, Tile) and x == 1:
        return reciprocal(y, dtype, mask=mask)
    natural = dtypes.promote(_floating(y), x.dtype) if isinstance(x, Tile) else _floating(y)
    whole = not isinstance(x, Tile) or x.shape == y.shape
    inverse = reciprocal(y, dtypes.FLOAT32, mask=mask if whole else None)
    return _apply("multiply", x, inverse, dtype, mask, natural)


@compound
def negative(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """TensorScalarPtr."""
    return _apply("multiply", x, -1, dtype, mask)


@compound
def invert(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """TensorScalarPtr."""
    return _apply("equal" if x.dtype is dtypes.BOOL else "invert", x, 0, dtype, mask)


@compound
def logical_not(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """TensorScalarPtr."""
    return _apply("equal", x, 0, dtype, mask, _truth())


def _sine(x: Tile, phase: float | None, dtype: Any, mask: Any) -> Tile:
    """The activation holds for one turn. Only the current API is documented to reduce to it."""
    require_tile(x)
    if recorder().legacy:
        return _activate("sin", x, dtype, mask, phase)
    shift = phase or 0.0

    def emit(dst: Tile, cut: Cut) -> None:
        data = cut.read(x)
        turns, rest = (new_tile(data.shape, kind, SBUF) for kind in (dtypes.INT32, dtypes.FLOAT32))
        vector.tensor_scalar(turns, data, "multiply", 1 / math.tau, False, "add", shift / math.tau)
        vector.scalar_tensor_tensor(rest, turns, "multiply", -math.tau, "add", data)
        low, high = -_HALF_TURN - shift, _HALF_TURN - shift
        vector.tensor_scalar(rest, rest, "maximum", low, False, "minimum", high)
        scalar.activation(dst, "sin", rest, phase)

    return like(x, dtype, mask, emit, natural=_floating(x))


@compound
def sin(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Activation; in the current API, after three TensorScalarPtr that reduce the range."""
    return _sine(x, None, dtype, mask)


@compound
def cos(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """As `sin`, a quarter turn on."""
    return _sine(x, math.pi / 2, dtype, mask)


@compound
def tan(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """`sin`, `cos` and `divide`."""
    sine, cosine = (function(x, dtypes.FLOAT32, mask=mask) for function in (sin, cos))
    return divide(sine, cosine, dtypes.resolve(dtype, _floating(x)), mask=mask)


def _rounded(x: Tile, wrong_side: str, correction: str, dtype: Any, mask: Any) -> Tile:
    require_tile(x)
    if not x.dtype.is_float:
        return cast(x, dtype, mask=mask)
    near = cast(cast(x, dtypes.INT32, mask=mask), dtypes.FLOAT32, mask=mask)
    off_by_one = _apply(wrong_side, near, x, dtypes.FLOAT32, mask)
    rounded = _apply(correction, near, off_by_one, None, mask)
    fits = less(abs(x, mask=mask), _WHOLE_FROM, dtypes.UINT8, mask)
    return where(fits, rounded, x, dtypes.resolve(dtype, x.dtype), mask=mask)


@compound
def floor(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Two TensorCopy through int32, two TensorTensor, and a `where` for what int32 cannot hold."""
    return _rounded(x, "greater", "subtract", dtype, mask)


@compound
def ceil(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Two TensorCopy through int32, two TensorTensor, and a `where` for what int32 cannot hold."""
    return _rounded(x, "less", "add", dtype, mask)


@compound
def trunc(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """`sign` times `floor` of `abs`."""
    return multiply(sign(x, mask=mask), floor(abs(x, mask=mask), mask=mask), dtype, mask=mask)


@compound
def mod(x: Any, y: Any, dtype: Any = None, mask: Any = None, **_: Any) -> Tile:
    """`fmod`, `add` and `fmod`."""
    return fmod(add(fmod(x, y, mask=mask), y, mask=mask), y, dtype, mask=mask)


@compound
def where(
    condition: Tile, x: Any, y: Any, dtype: Any = None, *, mask: Any = None, **_: Any
) -> Tile:
    """TensorCopy or Memset, then CopyPredicated."""
    require_tile(condition)
    tiles = [value for value in (x, y) if isinstance(value, Tile)]
    shape = _common_shape(condition, *tiles)
    natural = dtypes.promote(tiles[0].dtype, tiles[-1].dtype) if tiles else dtypes.FLOAT32
    condition, x, y = (
        v.broadcast_to(shape) if isinstance(v, Tile) else v for v in (condition, x, y)
    )

    def emit(dst: Tile, cut: Cut) -> None:
        # If the result replaces an operand, that one must not be overwritten before it is read.
        keeps_x, keeps_y, keeps_condition = (shares_storage(dst, v) for v in (x, y, condition))
        if keeps_condition or (keeps_x and keeps_y):
            apart = new_tile(dst.shape, dst.dtype)
            emit(apart, cut)
            vector.tensor_copy(dst, apart)
            return
        base, chosen = (x, y) if keeps_x else (y, x)
        if isinstance(base, Tile):
            vector.tensor_copy(dst, cut.read(base))
        else:
            vector.memset(dst, base)
        vector.tensor_copy_predicated(dst, *cut.read_pair(chosen, condition), keeps_x)

    return like(condition, dtype, mask, emit, *tiles, natural=natural)


@compound
def dropout(x: Tile, rate: Any, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Dropout."""
    return like(x, dtype, mask, lambda dst, cut: random.dropout(dst, cut.read(x), cut.read(rate)))
