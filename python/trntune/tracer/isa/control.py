"""Registers, and what the two cores of a logical core do together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.isa import constants
from trntune.tracer.isa.constants import GPSIMD, SCALAR, VECTOR, alu, engine_name
from trntune.tracer.isa.rules import require, require_in
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.branches import RunTimeLoop
from trntune.tracer.recording.compound import compound, stateful
from trntune.tracer.recording.instruction import Instruction, NkiInstruction, instruction
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import REGISTER, SBUF
from trntune.tracer.values.tile import Tile


def _comparison(op: str) -> Callable[[Any, Any], Any]:
    def method(register: VirtualRegister, other: Any) -> VirtualRegister:
        answer = VirtualRegister()
        _compare(answer, register, op, other)
        return answer

    return stateful(method)


class VirtualRegister(Tile):
    """`known` is its value, as long as only constants have been moved into it."""

    __slots__ = ("known",)

    def __init__(self) -> None:
        cell = new_tile((1, 1), dtypes.INT32, REGISTER)
        super().__init__(cell.layout, cell.storage, 0)
        self.known: int | None = None

    @stateful
    def __bool__(self) -> bool:
        """The tests of one `while` belong together, even if each has a new register."""
        active = recorder()
        place = active.sources.places[active.site]
        if self.known is None and place.is_if_statement():
            raise KernelError("trntune lacks `if` on a register; only loops can depend on one")
        loop = active.plans.pop(("while", place), None) or RunTimeLoop.enter()
        if loop.iterations == 0 and self.known is None:
            active.evidence.breaches["while_entry", active.site] = "this loop may not be entered"
        goes_on = branch_on(self, loop, self.known)
        if goes_on:
            active.plans["while", place] = loop
        return goes_on

    __lt__, __le__ = _comparison("less"), _comparison("less_equal")
    __gt__, __ge__ = _comparison("greater"), _comparison("greater_equal")


@instruction
def branch(*facts: int) -> Instruction:
    """The engines meet before they branch, so nothing overlaps across it.

    `facts` tell src/emit/prepare/run_time_loops.c what range an iteration belongs to.
    """
    return Instruction("AllEngineBarrier", [], engine="ALL", list=list(map(int, facts)))


@instruction
def _branch_assuming(register: Tile, op: str, value: int, entry: int) -> Instruction:
    return Instruction(
        "AllEngineBarrier", [], [register, value], op0=op, number=entry, engine="ALL"
    )


def branch_on(condition: Tile, loop: RunTimeLoop, known: int | None) -> bool:
    """Whether a `while` goes on."""
    goes_on = loop.goes_on() if known is None else known != 0
    if known is None:
        _branch_assuming(condition, "not_equal" if goes_on else "is_equal", 0, loop.entry)
    else:
        branch()
    loop.iterations += goes_on
    return goes_on


def branch_on_bound(bound: Tile, loop: RunTimeLoop, assumed: int) -> int:
    register = bound if isinstance(bound, VirtualRegister) else register_alloc(bound)
    _branch_assuming(register, "is_equal", assumed, loop.entry)
    return assumed


@instruction
def _move(opcode: str, dst: Tile, src: Any) -> Instruction:
    require(dst.size == 1 and getattr(src, "size", 1) == 1, "a register holds one element")
    return Instruction(opcode, [dst], [src], engine="SP")


@instruction
def _compare(dst: Tile, register: Tile, op: str, other: Any) -> Instruction:
    return Instruction("RegisterAlu", [dst], [register, other], op0=alu(op), engine="SP")


@compound
def register_alloc(x: Any = None) -> VirtualRegister:
    """RegisterMove, if it is given a value."""
    register = VirtualRegister()
    if isinstance(x, Tile) and not isinstance(x, VirtualRegister):
        register_load(register, x)
    elif x is not None:
        register_move(register, x)
    return register


@compound
def register_move(dst: VirtualRegister, src: Any = None, imm: Any = None) -> NkiInstruction:
    """RegisterMove."""
    src = imm if src is None else src
    dst.known = src.known if isinstance(src, VirtualRegister) else int(src)
    return _move("RegisterMove", dst, src)


@compound
def register_load(dst: VirtualRegister, src: Tile) -> NkiInstruction:
    """TensorLoad."""
    dst.known = None
    return _move("TensorLoad", dst, src)


@compound
def register_store(dst: Tile, src: VirtualRegister) -> NkiInstruction:
    """TensorSave."""
    return _move("TensorSave", dst, src)


def _require_two_cores(what: str) -> None:
    recorder().require_generation(3, what)
    if recorder().launch.cores != 2:
        raise KernelError(f"{what} needs two cores: launch the kernel with --grid 2")


@instruction
def core_barrier(data: Tile, cores: Any, engine: Any = 0) -> Instruction:
    """CoreBarrier."""
    _require_two_cores("core_barrier")
    require(tuple(cores) == (0, 1), f"cores must be (0, 1), not {cores}")
    chosen = engine_name(engine, GPSIMD, VECTOR, SCALAR, "PE", "SP") or GPSIMD
    return Instruction("CoreBarrier", [data], [data], engine=chosen)


@instruction
def sendrecv(
    src: Tile,
    dst: Tile,
    send_to_rank: int,
    recv_from_rank: int,
    pipe_id: int,
    dma_engine: Any = 1,
    use_gpsimd_dma: bool = False,
) -> Instruction:
    """CollectiveCompute between the cores."""
    _require_two_cores("sendrecv")
    require_in([SBUF], src=src, dst=dst)
    require(
        src.size == dst.size,
        f"src {src.shape} and dst {dst.shape} differ in size",
        "operand_shapes",
    )
    require(
        send_to_rank == recv_from_rank and send_to_rank in (0, 1),
        "both ranks must name one core, 0 or 1",
    )
    return Instruction(
        "CollectiveCompute",
        [dst],
        [src],
        collective="SendRecv",
        is_local=True,
        number=int(recv_from_rank),
    )


def get_nc_version() -> constants.nc_version:
    return constants.nc_version(recorder().chip.generation)


def get_nc_sub_version() -> int:
    return 0
