"""What a kernel can ask about the chip, the launch grid and a buffer."""

from __future__ import annotations

from math import prod
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.recording.recorder import ACTIVE, recorder
from trntune.tracer.values import layout
from trntune.tracer.values.layout import PSUM, SBUF

_RESERVED_SBUF_BYTES = 16 * 1024  # of each partition, which the vendor's runtime keeps
_SMALLEST_SBUF_BYTES = 192 * 1024


class TileSize:
    pmax = gemm_stationary_fmax = layout.PARTITIONS
    psum_fmax = psum_bank_fmax = gemm_moving_fmax = layout.PSUM_BANK_FLOATS
    psum_bank_fmax_bytes = layout.PSUM_BANK_BYTES
    psum_num_banks = layout.PSUM_BANKS
    bn_stats_fmax = 512
    psum_min_align = 4
    sbuf_min_align = 1

    @property
    def _partition_bytes(self) -> int:
        active = ACTIVE.get()
        return _SMALLEST_SBUF_BYTES if active is None else active.chip.sbuf_partition_bytes

    @property
    def sbuf_size_bytes(self) -> int:
        return self._partition_bytes * layout.PARTITIONS

    @property
    def sbuf_fmax_bytes(self) -> int:
        return self._partition_bytes - _RESERVED_SBUF_BYTES

    total_available_sbuf_size = sbuf_fmax_bytes

    @property
    def sbuf_fmax(self) -> int:
        return self.sbuf_fmax_bytes // 4


def program_id(axis: int = 0) -> Any:
    ids = recorder().launch.program_ids or (0,)
    if axis >= len(ids):
        raise KernelError(f"the launch grid has no axis {axis}: give one with --grid")
    return ids[axis]


def num_programs(axes: Any = None) -> int:
    grid = recorder().launch.grid or (1,)
    chosen = range(len(grid)) if axes is None else [axes] if isinstance(axes, int) else axes
    return prod(grid[axis] for axis in chosen)


def program_ndim() -> int:
    return len(recorder().launch.grid)


def is_sbuf(buffer: object) -> bool:
    return buffer is SBUF


def is_psum(buffer: object) -> bool:
    return buffer is PSUM


def is_on_chip(buffer: object) -> bool:
    return buffer in (SBUF, PSUM)


def is_hbm(buffer: object) -> bool:
    return buffer in (layout.PRIVATE_HBM, layout.SHARED_HBM)
