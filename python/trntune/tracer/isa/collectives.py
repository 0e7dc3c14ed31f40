"""`nki.collectives`: exchanges between devices. One trace stands for every rank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trntune.tracer.isa.constants import alu
from trntune.tracer.isa.control import VirtualRegister
from trntune.tracer.isa.rules import require
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.values.tile import Tile

Tiles = Sequence[Tile]

_RANK_OWN, _RANK_IN_RING = 1, 2  # of src/bir/ranks.h


@dataclass
class ReplicaGroup:
    value: Sequence[Sequence[int]]


def _groups(replica_group: Any) -> list[list[int]]:
    return [
        [int(rank) for rank in group] for group in getattr(replica_group, "value", replica_group)
    ]


def _listed(groups: list[list[int]]) -> list[int]:
    return [rank for group in groups for rank in (*group, -1)]


@instruction
def _collective(
    kind: str, groups: list[list[int]], op: Any, dim: int, dst: Tile, *srcs: Tile
) -> Instruction:
    ranks, size = len(groups[0]), srcs[0].size
    wanted = {"AllGather": size * ranks, "ReduceScatter": size / ranks}.get(kind, size)
    require(dst.size == wanted, f"with {ranks} ranks, {srcs[0]!r} cannot give {dst!r}")
    listed = _listed(groups)
    return Instruction(
        "CollectiveCompute", [dst], srcs, collective=kind, op0=alu(op), list=listed, number=int(dim)
    )


def _each(
    kind: str, srcs: Tiles, dsts: Tiles, replica_group: Any, op: Any = None, dim: int = 0
) -> None:
    require(len(srcs) == len(dsts), "srcs and dsts must be as many")
    for src, dst in zip(srcs, dsts, strict=True):
        _collective(kind, _groups(replica_group), op, dim, dst, src)


@compound
def all_reduce(srcs: Tiles, dsts: Tiles, replica_group: Any, op: Any, *_: Any, **__: Any) -> None:
    """CollectiveCompute."""
    _each("AllReduce", srcs, dsts, replica_group, op)


@compound
def all_gather(
    srcs: Tiles, dsts: Tiles, replica_group: Any, collective_dim: int, *_: Any, **__: Any
) -> None:
    """CollectiveCompute."""
    _each("AllGather", srcs, dsts, replica_group, dim=collective_dim)


@compound
def reduce_scatter(
    srcs: Tiles, dsts: Tiles, replica_group: Any, collective_dim: int, op: Any, *_: Any, **__: Any
) -> None:
    """CollectiveCompute."""
    _each("ReduceScatter", srcs, dsts, replica_group, op, collective_dim)


@compound
def all_to_all(
    srcs: Tiles, dsts: Tiles, replica_group: Any, collective_dim: int, *_: Any, **__: Any
) -> None:
    """CollectiveCompute."""
    _each("AllToAll", srcs, dsts, replica_group, dim=collective_dim)


def _in_slots(kind: str, srcs: Tiles, dsts: Tiles, replica_group: Any, metadata: Tile) -> None:
    require(len(srcs) == len(dsts) == 1, "srcs and dsts must each hold one tensor")
    groups = _groups(replica_group)
    ranks, src, dst = len(groups[0]), srcs[0].reshape(-1), dsts[0].reshape(-1)
    slots_sent = ranks if kind == "AllToAll" else 1
    slot = min(src.size // slots_sent, dst.size // ranks)
    _collective(kind, groups, None, 0, dst[: slot * ranks], src[: slot * slots_sent], metadata)


@compound
def all_gather_v(
    srcs: Tiles, dsts: Tiles, replica_group: Any, metadata_tensor: Tile, *_: Any, **__: Any
) -> None:
    """CollectiveCompute, timed as if the tensors were full. `run` refuses it."""
    _in_slots("AllGather", srcs, dsts, replica_group, metadata_tensor)


@compound
def all_to_all_v(
    srcs: Tiles, dsts: Tiles, replica_group: Any, metadata_tensor: Tile, *_: Any, **__: Any
) -> None:
    """CollectiveCompute, timed as if the tensors were full. `run` refuses it."""
    _in_slots("AllToAll", srcs, dsts, replica_group, metadata_tensor)


@compound
def collective_permute(
    srcs: Tiles, dsts: Tiles, source_target_pairs: Any, *_: Any, **__: Any
) -> None:
    """CollectiveCompute."""
    _each("Permute", srcs, dsts, source_target_pairs)


def _ring(channel_ids: Sequence[int], position: int) -> int:
    """As src/bir/ranks.h says."""
    return 1 + (channel_ids[position] if position < len(channel_ids) else position)


@instruction
def _move_rank(dst: Tile, rank: int, kind: int, *facts: int) -> Instruction:
    return Instruction("RegisterMove", [dst], [rank], engine="SP", number=kind, list=list(facts))


def _rank(rank: int, kind: int, *facts: int) -> VirtualRegister:
    register = VirtualRegister()
    _move_rank(register, rank, kind, *facts)
    return register


@compound
def collective_permute_implicit(
    srcs_by_channel: Sequence[Tiles],
    dsts_by_channel: Sequence[Tiles],
    replica_group: Any,
    channel_ids: Any = (0,),
    *_: Any,
    **__: Any,
) -> None:
    """CollectiveCompute."""
    for at, (srcs, dsts) in enumerate(zip(srcs_by_channel, dsts_by_channel, strict=True)):
        _each("Permute", srcs, dsts, replica_group, dim=_ring(channel_ids, at))


@compound
def collective_permute_implicit_reduce(
    srcs0_by_channel: Sequence[Tiles],
    srcs1_by_channel: Sequence[Tiles],
    dsts_by_channel: Sequence[Tiles],
    replica_group: Any,
    op: Any,
    channel_ids: Any = (0,),
    *_: Any,
    **__: Any,
) -> None:
    """CollectiveCompute."""
    channels = zip(dsts_by_channel, srcs0_by_channel, srcs1_by_channel, strict=True)
    for at, channel in enumerate(channels):
        for tiles in zip(*channel, strict=True):
            _collective("Permute", _groups(replica_group), op, _ring(channel_ids, at), *tiles)


@compound
def collective_permute_implicit_current_processing_rank_id(
    iteration_id: int, replica_group: Any, channel_id: int = 0, *_: Any, **__: Any
) -> VirtualRegister:
    """RegisterMove: the ring is taken to follow the order of the group."""
    groups = _groups(replica_group)
    rank = groups[0][-iteration_id % len(groups[0])]
    return _rank(rank, _RANK_IN_RING, iteration_id, channel_id, *_listed(groups))


@compound
def rank_id(name: object = None) -> VirtualRegister:
    """RegisterMove."""
    return _rank(0, _RANK_OWN)
