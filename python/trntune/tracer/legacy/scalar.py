"""The legacy `nki.isa`: operations of the scalar engine."""

from __future__ import annotations

from typing import Any

from trntune.tracer.isa import constants, scalar
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import like
from trntune.tracer.legacy.operands import rows_of
from trntune.tracer.recording.compound import compound
from trntune.tracer.values.tile import Tile


@compound
def activation(
    op: Any,
    data: Tile,
    *,
    bias: Any = None,
    scale: Any = 1.0,
    reduce_op: Any = None,
    reduce_res: Tile | None = None,
    reduce_cmd: Any = 0,
    mask: Any = None,
    dtype: Any = None,
    **_: Any,
) -> Tile:
    """Activation."""

    def emit(dst: Tile, cut: Cut) -> None:
        scalars = [rows_of(cut, data, operand) for operand in (bias, scale)]
        scalar.activation(
            dst, op, cut.read(data), *scalars, reduce_op, cut.part(reduce_res, [0]), reduce_cmd
        )

    return like(data, dtype, mask, emit)


@compound
def activation_reduce(
    op: Any, data: Tile, *, reduce_op: Any, reduce_res: Tile, **options: Any
) -> Tile:
    """Activation."""
    command = constants.reduce_cmd.reset_reduce
    return activation(
        op, data, reduce_op=reduce_op, reduce_res=reduce_res, reduce_cmd=command, **options
    )
