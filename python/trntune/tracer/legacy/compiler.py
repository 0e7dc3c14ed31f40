"""`neuronxcc.nki.compiler`: placement by hand, and directives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from trntune.tracer.language import control
from trntune.tracer.recording.allocation import Placement
from trntune.tracer.values.layout import PSUM, PSUM_BANK_BYTES, SBUF, MemoryRegion

Block = tuple[int, ...]


def _slot(block: Block, counts: Sequence[int]) -> int:
    """Which of the physical tiles a block gets."""
    slot = 0
    for index, count in zip(block, counts, strict=False):
        slot = slot * count + index % count
    return slot


def _by_keyword(func: Callable[..., Any]) -> Callable[[Block, int, int], Any]:
    """The vendor passes a kernel's own function its arguments by name, so it may bind others."""
    if not {"idx", "pdim_size", "fdim_size"} <= inspect.signature(func).parameters.keys():
        return func
    return lambda block, partitions, size: func(idx=block, pdim_size=partitions, fdim_size=size)


def _psum(place: Callable[[Block, int, int], tuple[int, int, int]]) -> Placement:
    def in_bytes(block: Block, partitions: int, size: int) -> tuple[int, int]:
        bank, partition, byte = place(block, partitions, size)
        return partition, bank * PSUM_BANK_BYTES + byte

    return Placement(PSUM, in_bytes)


class sbuf:
    @staticmethod
    def auto_alloc() -> MemoryRegion:
        return SBUF

    @staticmethod
    def alloc(func: Callable[[Block, int, int], tuple[int, int]]) -> Placement:
        return Placement(SBUF, _by_keyword(func))

    @staticmethod
    def mod_alloc(
        *,
        base_addr: int,
        base_partition: int = 0,
        num_par_tiles: Block = (),
        num_free_tiles: Block = (),
    ) -> Placement:
        def place(block: Block, partitions: int, size: int) -> tuple[int, int]:
            return (
                base_partition + _slot(block, num_par_tiles) * partitions,
                base_addr + _slot(block, num_free_tiles) * size,
            )

        return Placement(SBUF, place)


class psum:
    @staticmethod
    def alloc(func: Callable[[Block, int, int], tuple[int, int, int]]) -> Placement:
        return _psum(_by_keyword(func))

    @staticmethod
    def auto_alloc() -> MemoryRegion:
        return PSUM

    @staticmethod
    def mod_alloc(
        *, base_bank: int, num_bank_tiles: Block = (), base_addr: int = 0, **within_bank: Any
    ) -> Placement:
        inner = sbuf.mod_alloc(base_addr=base_addr, **within_bank).place
        return _psum(
            lambda block, *sizes: (base_bank + _slot(block, num_bank_tiles), *inner(block, *sizes))
        )


class no_reorder:
    """A loop's directive, or a context."""

    keeps_order = True

    def __enter__(self) -> None:
        self._context = control.no_reorder()
        self._context.__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._context.__exit__(*exception)


def multi_buffer(factor: int = 2) -> AbstractContextManager[None]:
    """Accepted: the backend gives iterations as many buffers as fit."""
    return nullcontext()


def allocation_scope() -> AbstractContextManager[None]:
    return nullcontext()


def enable_stack_allocator(func: Any = None, log_level: int = 50) -> Any:
    return func or enable_stack_allocator


def _marking(flag: str) -> Callable[..., Any]:
    def decorator(func: Any = None) -> Any:
        if func is None:
            return decorator
        setattr(func, flag, True)
        return func

    return decorator


skip_middle_end_transformations = _marking("skips_middle_end")
force_auto_alloc = _marking("ignores_placement")
