"""Operations of the scalar engine."""

from __future__ import annotations

from typing import Any

from trntune.errors import KernelError
from trntune.tracer.isa import constants
from trntune.tracer.isa.constants import activation_function, alu, reduction
from trntune.tracer.isa.rules import require, require_alike, require_rows
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.tile import Tile


def _activation(
    dst: Tile, op: Any, data: Tile, bias: Any, scale: Any, reduce_res: Tile | None, **fields: Any
) -> Instruction:
    require_alike(dst=dst, data=data)
    require_rows(data, 1, bias=bias, scale=scale, reduce_res=reduce_res)
    if not isinstance(scale, Tile) and scale in (1, None):
        scale = None
    elif bias is None:
        bias = 0.0
    return Instruction(
        "Activation", [dst, reduce_res], [data, bias, scale], func=activation_function(op), **fields
    )


def _slope(relu_param: Any) -> float:
    if isinstance(relu_param, Tile):
        raise KernelError("trntune lacks a relu_param that is a tile")
    return float(relu_param)


@instruction
def activation(
    dst: Tile,
    op: Any,
    data: Tile,
    bias: Any = None,
    scale: Any = 1.0,
    reduce_op: Any = None,
    reduce_res: Tile | None = None,
    reduce_cmd: Any = 0,
    relu_param: Any = 0.0,
) -> Instruction:
    """Activation."""
    fields = reduction(reduce_cmd, reduce_op, reduce_res)
    return _activation(dst, op, data, bias, scale, reduce_res, alpha=_slope(relu_param), **fields)


@instruction
def activation_reduce(
    dst: Tile,
    op: Any,
    data: Tile,
    reduce_op: Any,
    reduce_res: Tile | None,
    bias: Any = None,
    scale: Any = 1.0,
) -> Instruction:
    """Activation."""
    fields = reduction(constants.reduce_cmd.reset_reduce, reduce_op, reduce_res)
    return _activation(dst, op, data, bias, scale, reduce_res, **fields)


@instruction
def activate2(
    dst: Tile,
    op: Any,
    data: Tile,
    imm0: Any,
    imm1: Any,
    op0: Any,
    op1: Any,
    relu_param: Any = 0.0,
    reverse0: bool = False,
    reverse1: bool = False,
    reduce_op: Any = None,
    reduce_res: Tile | None = None,
    reduce_cmd: Any = 0,
) -> Instruction:
    """Activation."""
    recorder().require_generation(4, "activate2")
    scale, bias, bias_op, reverse = imm0, imm1, alu(op1) or "bypass", reverse1
    if alu(op0) != "mult":
        require(bias_op == "bypass", "op1 of activate2 can follow only nl.multiply")
        scale, bias, bias_op, reverse = None, imm0, alu(op0) or "bypass", reverse0
    require(bias_op in ("add", "subtract", "bypass"), f"activate2 cannot apply {bias_op}")
    fields: dict[str, Any] = {"alpha": _slope(relu_param)}
    if bias_op == "subtract":
        fields |= {"op1": bias_op, "reverse1": bool(reverse)}
    fields |= reduction(reduce_cmd, reduce_op, reduce_res)
    return _activation(
        dst, op, data, None if bias_op == "bypass" else bias, scale, reduce_res, **fields
    )
