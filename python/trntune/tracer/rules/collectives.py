"""The arguments of `nki.collectives`, which its instructions show one tensor at a time."""

from __future__ import annotations

from trntune.tracer.rules.calls import Arguments, Findings

_VARIABLE_GATHER_RANKS = 4


def _memories(given: Arguments) -> Findings:
    tensors = [*(given["srcs"] or ()), *(given["dsts"] or ())]
    if not any(tensor.layout.on_chip for tensor in tensors):
        return
    if given.operation == "collective_permute":
        yield "collective_memory", "collective_permute cannot take a tile in SBUF"
    elif len(given["srcs"]) > 1:
        yield "collective_memory", f"{given.operation} cannot take several tiles in SBUF"


def _permute(given: Arguments) -> Findings:
    channels = given["dsts_by_channel"] or [given["dsts"]]
    if any(len(tensors) != 1 for tensors in channels):
        yield "collective_form", "a permute takes one tensor on each channel"
    ids = list(given["channel_ids"] or ())
    if ids != list(range(len(ids))):
        yield "collective_form", f"the channels cannot be {ids}"


def judge_call(given: Arguments) -> Findings:
    if given.module != "collectives":
        return
    yield from _memories(given)
    if given["collective_dim"]:
        gathers_tiles = given.operation == "all_gather" and given["srcs"][0].layout.on_chip
        if given["collective_dim"] != 1 or not gathers_tiles:
            yield "collective_form", f"collective_dim cannot be {given['collective_dim']} here"
    if "permute" in given.operation and (given["dsts"] or given["dsts_by_channel"]):
        yield from _permute(given)
    if given.operation == "all_gather_v":
        groups = getattr(given["replica_group"], "value", given["replica_group"])
        if any(len(group) != _VARIABLE_GATHER_RANKS for group in groups):
            yield "collective_form", "all_gather_v takes groups of four ranks"
