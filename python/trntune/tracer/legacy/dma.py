"""The legacy `nki.isa`: transfers by the DMA engines."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from trntune.tracer.isa import constants, dma
from trntune.tracer.language import movement
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import masked, produce
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.layout import SBUF
from trntune.tracer.values.tile import Tile


class dge_mode(IntEnum):
    none = 0
    swdge = 1
    hwdge = 2
    unknown = 3


def _dge(mode: Any) -> constants.dge_mode:
    return constants.dge_mode[dge_mode(mode).name]


@compound
def dma_copy(
    *,
    dst: Tile,
    src: Tile,
    mask: Any = None,
    dst_rmw_op: Any = None,
    oob_mode: Any = 0,
    dge_mode: Any = dge_mode.unknown,
    **_: Any,
) -> None:
    """Load, Save or DMACopy."""
    cut = Cut(mask, dst.shape, [dst, src])
    if dst_rmw_op is not None:
        movement.atomic_rmw(dst, src, dst_rmw_op, mask=mask)
    elif not cut.is_empty:
        dma.dma_copy(cut.part(dst), cut.read_sbuf(src), oob_mode=oob_mode, dge_mode=_dge(dge_mode))


@compound
def dma_transpose(
    src: Tile,
    *,
    axes: Any = None,
    mask: Any = None,
    dtype: Any = None,
    dge_mode: Any = dge_mode.unknown,
    **_: Any,
) -> Tile:
    """DMACopy, transposing; before trn2, as `nl.load_transpose2d`."""
    if recorder().chip.generation < 3 and src.ndim == 2:
        return (movement.transpose if src.layout.on_chip else movement.load_transpose2d)(
            src, dtype, mask=mask
        )
    order = (src.ndim - 1, *range(1, src.ndim - 1), 0)

    def emit(dst: Tile, cut: Cut) -> None:
        dma.dma_transpose(dst, cut.read_sbuf(src), axes, dge_mode=_dge(dge_mode))

    shape = [src.shape[axis] for axis in order]
    return produce(
        shape,
        dtype,
        src.dtype,
        masked(emit, Cut(mask, src.shape, [src]), order),
        [SBUF],
        any_dtype=False,
    )
