"""How an operation of NKI becomes instructions.

An `@instruction` function checks its arguments and describes one instruction. It sees only the
layouts of its tiles, so it runs once for each place and set of layouts; later calls just append
their tensors and offsets.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from trntune.errors import KernelError, broken
from trntune.tracer.recording.recorder import ACTIVE, Recorder, recorder
from trntune.tracer.recording.tape import WORDS_HELD
from trntune.tracer.values.tile import AnnotatedTile, Tile
from trntune.tracer.values.view import Storage


class Instruction:
    """An operand is a tile or a number. `attributes` are keys of a builder's instruction."""

    def __init__(
        self, opcode: str, outs: Sequence[Any], ins: Sequence[Any] = (), **attributes: Any
    ) -> None:
        self.opcode = opcode
        self.outs = [operand for operand in outs if operand is not None]
        self.ins = [operand for operand in ins if operand is not None]
        self.attributes = {key: value for key, value in attributes.items() if value}


class Plan(NamedTuple):
    """A form of the builder, and for each of its accesses, which of the call's tiles it is."""

    form: int
    slots: tuple[int, ...]
    writes: bool  # the first is a result


class NkiInstruction(int):
    """What an `nki.isa` call returns: the instruction's number."""

    def depends_on(self, *producers: NkiInstruction) -> NkiInstruction:
        for producer in producers:
            if producer >= self:
                raise KernelError("an instruction can depend only on earlier ones")
            recorder().act({"instruction": int(self), "after": int(producer)})
        return self


def _number(value: Any) -> float | str:
    if not hasattr(value, "__float__"):
        raise KernelError(f"expected a number or a tile, not {value!r}")
    number = float(value)
    return number if math.isfinite(number) else str(number)


def _describe(operand: Any, slots: list[int], indices: list[Tile]) -> Any:
    if not isinstance(operand, Tile):
        return _number(operand)
    layout = operand.layout
    if layout.blocks:
        raise broken("block_dimension", f"{operand!r} is several tiles")
    slots.append(operand.storage.number)
    access: dict[str, Any] = {"dtype": layout.dtype.bir, "ap": layout.pattern()}
    if layout.indirection is not None:
        index, step, per_row = layout.indirection
        access |= {"index": len(indices), "index_step": step, "per_row": per_row}
        indices.append(Tile(index, Storage(operand.storage.number + 1), 0))
    return access


def _plan(
    active: Recorder,
    describe: Callable[..., Instruction],
    site: int,
    args: Any,
    kwargs: Any,
    is_expansion: bool,
) -> Plan:
    """Calls `describe` on stand-ins, whose storage numbers are their places among the tiles."""
    count = 0

    def stand_in(value: Any) -> Any:
        nonlocal count
        if not isinstance(value, Tile):
            return value
        tile = Tile(value.layout, Storage(count), 0)
        count += 1 + value.is_indirect()
        return tile

    args = [stand_in(value) for value in args]
    made = describe(*args, **{key: stand_in(value) for key, value in kwargs.items()})
    slots: list[int] = []
    indices: list[Tile] = []
    form = {"opcode": made.opcode, "source": site, **made.attributes}
    for key, operands in (("outs", made.outs), ("ins", made.ins), ("indices", indices)):
        form[key] = [_describe(operand, slots, indices) for operand in operands]
    if active.keep_order:
        form["keep_order"] = True
    if is_expansion:
        form["is_expansion"] = True
    plan = Plan(active.tape.define(form), tuple(slots), bool(made.outs))
    active.tape.accesses[plan.form] = len(slots)
    return plan


def _gather_unusual(value: Any, key: list[Any], tiles: list[Tile]) -> None:
    if not isinstance(value, Tile):
        key.append(repr(value))
        return
    tiles.append(value)
    key.append(value.layout)
    if isinstance(value, AnnotatedTile):
        if value.overrun:
            raise broken("out_of_bounds", value.overrun)
        if value.index is not None:
            tiles.append(value.index)


def instruction(describe: Callable[..., Instruction]) -> Callable[..., NkiInstruction]:
    get_frame, get_active = sys._getframe, ACTIVE.get
    unusual = (Tile, list, tuple)

    # The type of `dst` decides. NKI 0.2 still took a `dtype`.
    @functools.wraps(describe)
    def call(*args: Any, name: Any = None, dtype: Any = None, **kwargs: Any) -> NkiInstruction:
        active = get_active() or recorder()
        if active.pending is not None:
            active.flush()
        site = active.site or active.sources.locate(get_frame(1))
        key: list[Any] = [describe, site, active.keep_order, *kwargs]
        tiles = []
        for value in (*args, *kwargs.values()):
            if type(value) is Tile:
                tiles.append(value)
                key.append(value.layout)
            elif isinstance(value, unusual):
                _gather_unusual(value, key, tiles)
            else:
                key.append(value)
        plan = active.plans.get(tuple(key))
        if plan is None:
            caller = get_frame(1).f_globals.get("__name__", "")
            is_expansion = caller.startswith("trntune.tracer.language")
            plan = _plan(active, describe, site, args, kwargs, is_expansion)
            active.plans[tuple(key)] = plan
            if not active.site:
                named = kwargs if dtype is None else {**kwargs, "dtype": dtype}
                active.witness(plan, site, describe, args, named)
        tape = active.tape
        words = tape.words
        words.append(plan[0])
        for slot in plan[1]:
            tile = tiles[slot]
            words += (tile.storage.number, tile.offset)
        tape.instructions = number = tape.instructions + 1
        if len(words) > WORDS_HELD:
            active.end_words()
        watcher = active.watcher
        if watcher is not None and plan.writes and not active.site and watcher.watches(site):
            watcher.show(site, tiles[plan.slots[0]])
        return NkiInstruction(number)

    return call
