"""Elementwise operators, with PyTorch's broadcasting and promotion of types."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from trntune.frameworks.hlo import Form, Number, Value
from trntune.frameworks.pytorch.rules.table import RULES, rule
from trntune.frameworks.pytorch.types import holds, promoted

Operand = Value | Number

_SAME_NAME = "abs acos acosh asin asinh atan atanh atan2 cosh erf erfc log maximum minimum"
_OPCODES = {
    **{name: name for name in f"{_SAME_NAME} rsqrt sinh sqrt tan tanh".split()},
    "__lshift__": "shift-left",
    "bitwise_and": "and",
    "bitwise_left_shift": "shift-left",
    "bitwise_not": "not",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "cos": "cosine",
    "erfinv": "erf-inv",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "fmod": "remainder",
    "log1p": "log-plus-one",
    "mul": "multiply",
    "neg": "negate",
    "pow": "power",
    "sigmoid": "logistic",
    "sin": "sine",
}
_ROUNDINGS = {"ceil": "ceil", "floor": "floor", "round.default": "round-nearest-even"}
ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


def arithmetic(opcode: str, out: Form, *operands: Operand) -> Value:
    """PyTorch does not round a number or a float32 scalar to a narrower tensor's type."""
    is_exact = out.type not in ("bf16", "f16") or all(
        x.type != "f32" if isinstance(x, Value) else holds(out.type, x) for x in operands
    )
    form = out if is_exact else out.like(type="f32")
    opcode = ON_BOOLEANS.get(opcode, opcode) if out.type == "pred" else opcode
    return form.of(opcode, *map(form.take, operands)).convert(out.type)


def _rounded(opcode: str, out: Form, x: Value) -> Value:
    return x.apply(opcode) if out.is_float else x


def _compare(direction: str, out: Form, x: Operand, y: Operand) -> Value:
    return out.like(type=promoted(x, y)).take(x).compare(direction, y)


def _sum(opcode: str, out: Form, x: Operand, y: Operand, alpha: Number) -> Value:
    return arithmetic(opcode, out, x, y if alpha == 1 else arithmetic("multiply", out, y, alpha))


RULES.update({name: partial(arithmetic, opcode) for name, opcode in _OPCODES.items()})
RULES.update({name: partial(_rounded, opcode) for name, opcode in _ROUNDINGS.items()})
RULES.update(
    {name: partial(_compare, name.upper()) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}
)
RULES.update(add=partial(_sum, "add"), sub=partial(_sum, "subtract"))


@rule("_to_copy clone lift_fresh_copy prims.convert_element_type")
def _convert(out: Form, x: Value, *_: Any) -> Value:
    return x.convert(out.type)


@rule("where.self")
def _where(out: Form, condition: Value, x: Operand, y: Operand) -> Value:
    return out.take(x).where(condition.convert("pred"), y)


@rule("masked_fill")
def _masked_fill(out: Form, x: Value, mask: Value, fill: Operand) -> Value:
    return _where(out, mask, fill, x)


@rule("trunc")
def _trunc(out: Form, x: Value) -> Value:
    return x.apply("ceil").where(x.compare("LT", 0), x.apply("floor")) if out.is_float else x


@rule("sign")
def _sign(out: Form, x: Value) -> Value:
    if out.is_float:  # 0 for a NaN
        return x.apply("sign").where(x.compare("EQ", x), 0)
    return x if out.type == "pred" else x.apply("sign")


@rule("signbit")
def _signbit(_: Form, x: Value) -> Value:
    bits = x.like(type="s32").of("bitcast-convert", x.convert("f32")) if x.is_float else x
    return bits.compare("LT", 0)


@rule("bitwise_right_shift __rshift__")
def _shift_right(out: Form, x: Operand, y: Operand) -> Value:
    return arithmetic(f"shift-right-{'arithmetic' if out.type[0] == 's' else 'logical'}", out, x, y)


def _remainder_and_carry(x: Value, y: Value) -> tuple[Value, Value]:
    """C's remainder, and where Python's differs from it."""
    rest = x.apply("remainder", y)
    signs_differ = rest.compare("LT", 0).compare("NE", y.compare("LT", 0))
    return rest, signs_differ.apply("and", rest.compare("NE", 0))


@rule("remainder")
def _remainder(out: Form, x: Operand, y: Operand) -> Value:
    rest, carries = _remainder_and_carry(out.take(x), out.take(y))
    return (rest + y).where(carries, rest)


@rule("floor_divide")
def _floor_divide(out: Form, x: Operand, y: Operand) -> Value:
    dividend, divisor = out.take(x).widened(), out.take(y).widened()
    rest, carries = _remainder_and_carry(dividend, divisor)
    quotient = dividend / divisor
    if out.is_float:
        whole = ((dividend - rest) / divisor).apply("round-nearest-even")
        quotient = whole.where(divisor.compare("NE", 0), quotient)
    return (quotient - carries).convert(out.type)


@rule("div")
def _divide(out: Form, x: Operand, y: Operand, rounding: str | None = None) -> Value:
    if rounding == "floor":
        return _floor_divide(out, x, y)
    quotient = arithmetic("divide", out, x, y)
    return _trunc(out, quotient) if rounding else quotient


@rule("reciprocal")
def _reciprocal(out: Form, x: Value) -> Value:
    return arithmetic("divide", out, 1, x)


@rule("exp2")
def _exp2(out: Form, x: Value) -> Value:
    return (out.take(x).widened() * math.log(2)).apply("exponential").convert(out.type)


def _logarithm(base: int, out: Form, x: Value) -> Value:
    return (out.take(x).widened().apply("log") * (1 / math.log(base))).convert(out.type)


RULES.update(log2=partial(_logarithm, 2), log10=partial(_logarithm, 10))


@rule("clamp hardtanh clamp_min")
def _clamp(out: Form, x: Value, low: Operand | None, high: Operand | None = None) -> Value:
    x = out.take(x)
    x = x if low is None else x.apply("maximum", low)
    return x if high is None else x.apply("minimum", high)


@rule("clamp_max")
def _at_most(out: Form, x: Value, high: Operand) -> Value:
    return _clamp(out, x, None, high)


@rule("relu")
def _relu(out: Form, x: Value) -> Value:
    return _clamp(out, x, 0)
