"""The enumerations of `nki.isa`, and the names that BIR gives them and NKI's operators."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import Any

from trntune.errors import broken


class engine(IntEnum):
    unknown = 0
    tensor = 1
    scalar = 2
    gpsimd = 3
    dma = 4
    vector = 5
    sync = 6


class reduce_cmd(IntEnum):
    idle = 0
    reset = 1
    reduce = 2
    reset_reduce = 3
    load_reduce = 4


class dge_mode(IntEnum):
    unknown = 0
    swdge = 1
    hwdge = 2
    none = 3


class oob_mode(IntEnum):
    error = 0
    skip = 1


class matmul_perf_mode(Enum):
    none = "none"
    double_row = "double_row"


class nc_version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


class dma_engine(IntEnum):
    dma = 1
    gpsimd_dma = 2


VECTOR, SCALAR, GPSIMD = "DVE", "Activation", "Pool"
FLOAT32_MIN = -3.4028234663852886e38

_ENGINES = (None, "PE", SCALAR, GPSIMD, "DMA", VECTOR, "SP")
_ACCUMULATOR_MODES = (None, "Zero", "Accumulate", "ZeroAccumulate", "LoadAccumulate")

# The tables are by `__name__`, which serves nki.language's functions and NumPy's alike.
ALU_OPERATORS = {
    "add": "add",
    "sum": "add",
    "subtract": "subtract",
    "multiply": "mult",
    "prod": "mult",
    "divide": "divide",
    "true_divide": "divide",
    "maximum": "max",
    "max": "max",
    "amax": "max",
    "minimum": "min",
    "min": "min",
    "amin": "min",
    "power": "pow",
    "fmod": "mod",
    "mod": "mod",
    "abs": "abs",
    "absolute": "abs",
    "abs_max": "abs_max",
    "abs_min": "abs_min",
    "rsqrt": "rsqrt",
    "equal": "is_equal",
    "not_equal": "not_equal",
    "greater": "is_gt",
    "greater_equal": "is_ge",
    "less": "is_lt",
    "less_equal": "is_le",
    "logical_and": "logical_and",
    "logical_or": "logical_or",
    "logical_xor": "logical_xor",
    "bitwise_and": "bitwise_and",
    "bitwise_or": "bitwise_or",
    "bitwise_xor": "bitwise_xor",
    "invert": "bitwise_not",
    "left_shift": "logical_shift_left",
    "right_shift": "logical_shift_right",
    "average": "average",
    "bypass": "bypass",
}

# In BIR these take a constant: the operator, the constant, and whether that comes first.
UNARY_OPERATORS = {
    "square": ("pow", 2, False),
    "relu": ("max", 0, False),
    "reciprocal": ("divide", 1, True),
    "logical_not": ("is_equal", 0, False),
}

ACTIVATION_FUNCTIONS = {
    "copy": "Copy",
    "bypass": "Identity",
    "relu": "Relu",
    "prelu": "Prelu",
    "exp": "Exp",
    "log": "Ln",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "silu": "Silu",
    "silu_dx": "Derivative_silu",
    "gelu": "Gelu",
    "gelu_dx": "Derivative_Gelu",
    "gelu_apprx_tanh": "Gelu_apprx_tanh",
    "gelu_apprx_sigmoid": "Gelu_apprx_sigmoid",
    "gelu_apprx_sigmoid_dx": "Derivative_Gelu_apprx_sigmoid",
    "erf": "Erf",
    "erf_dx": "Derivative_Erf",
    "softplus": "Softplus",
    "mish": "Mish",
    "square": "Square",
    "sqrt": "Sqrt",
    "rsqrt": "Rsqrt",
    "reciprocal": "Reciprocal",
    "sin": "Sin",
    "arctan": "Arctan",
    "abs": "Abs",
    "absolute": "Abs",
    "sign": "Sign",
}


def name_of(op: Any) -> str:
    return str(getattr(op, "__name__", op))


def alu(op: Any) -> str | None:
    if op is not None and name_of(op) not in ALU_OPERATORS:
        raise broken("argument_values", f"{name_of(op)} is not an operator of the chip's ALUs")
    return None if op is None else ALU_OPERATORS[name_of(op)]


def scalar_step(op: Any, operand: Any, reverse: bool) -> tuple[str | None, Any, bool]:
    """One of the two steps of a tensor_scalar, in BIR's terms."""
    unary = UNARY_OPERATORS.get(name_of(op))
    return unary or (alu(op), 0 if operand is None else operand, bool(reverse))


def activation_function(op: Any) -> str:
    if name_of(op) not in ACTIVATION_FUNCTIONS:
        raise broken("argument_values", f"{name_of(op)} is not an activation function of the chip")
    return ACTIVATION_FUNCTIONS[name_of(op)]


def engine_name(choice: Any, *allowed: str) -> str | None:
    """None leaves the choice to the backend."""
    name = _ENGINES[engine(choice or 0)]
    if name is not None and name not in allowed:
        raise broken(
            "engine_operation", f"the {engine(choice).name} engine cannot run this operation"
        )
    return name


def reduction(command: Any, op: Any, result: object) -> dict[str, str | None]:
    """The fields of an instruction that also reduces into its engine's registers."""
    mode = _ACCUMULATOR_MODES[reduce_cmd(command or 0)]
    if mode is None and result is None:
        return {}
    return {"acc": mode, "reduce_op": alu(op) or (mode and "add")}
