"""Adds tensors to the tape, if they fit the chip."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from math import prod
from typing import Any

from trntune.errors import KernelError, broken
from trntune.tracer.recording.settings import Chip
from trntune.tracer.recording.sources import Sources
from trntune.tracer.recording.tape import Tape
from trntune.tracer.values import layout
from trntune.tracer.values.layout import PRIVATE_HBM, PSUM, REGISTER, SBUF, SHARED_HBM, Layout

_SPACES = {SBUF: "SB", PSUM: "PSUM", REGISTER: "REG", PRIVATE_HBM: "DRAM", SHARED_HBM: "DRAM"}

# The library judges what fits HBM. This only spares a long trace of what no chip could hold.
_MOST_TENSOR_GIB = 1024


def _check_fits(chip: Chip, whole: Layout, address: tuple[int, int]) -> None:
    partitions, size = whole.extent
    room = (
        chip.sbuf_partition_bytes
        if whole.memory is SBUF
        else layout.PSUM_BANKS * layout.PSUM_BANK_BYTES
    )
    what = f"a tile of shape {whole.shape[whole.blocks :]}"
    if any(address):
        what += f" at partition {address[0]}, byte {address[1]}"
    if address[0] + partitions > layout.PARTITIONS or min(address) < 0:
        raise broken(
            "tile_capacity", f"{what} does not fit in the chip's {layout.PARTITIONS} partitions"
        )
    if address[1] + size > room:
        memory = str(whole.memory).upper()
        raise broken(
            "tile_capacity", f"{what} needs {size} bytes in each partition, and {memory} has {room}"
        )


class Tensors:
    def __init__(self, chip: Chip, tape: Tape, sources: Sources) -> None:
        self._chip = chip
        self._tape = tape
        self._sources = sources
        self._forms: dict[Hashable, int] = {}

    def define(
        self, whole: Layout, site: int, address: Any = None, data: bytes = b"", **extras: Any
    ) -> int:
        description = {
            "tensor": self._sources.variables.get(site, "tile"),
            "space": _SPACES[whole.memory],
            "dtype": whole.dtype.bir,
            "shape": whole.shape[whole.blocks :],
            "blocks": prod(whole.shape[: whole.blocks]),
            "shared": whole.memory is SHARED_HBM,
            "source": site,
            "site": self._sources.originals.get(site, site),
            **extras,
        }
        if address is not None:
            description["address"] = address = tuple(map(operator.index, address))
        if whole.on_chip:
            _check_fits(self._chip, whole, address or (0, 0))
        elif whole.extent[1] > _MOST_TENSOR_GIB << 30:
            raise KernelError(
                f"a tensor of shape {whole.shape} is past the limit of {_MOST_TENSOR_GIB} GiB, "
                f"and {self._chip.name} has {self._chip.hbm_bytes >> 30} GiB of HBM"
            )
        return self._tape.define(description, data)

    def form(self, whole: Layout, site: int, address: Any = None) -> int:
        key = (whole, site, address)
        if key not in self._forms:
            self._forms[key] = self.define(whole, site, address)
        return self._forms[key]

    def add(self, whole: Layout, site: int, address: Any = None) -> int:
        """The number of a new tensor."""
        return self._tape.add_tensor(self.form(whole, site, address))
