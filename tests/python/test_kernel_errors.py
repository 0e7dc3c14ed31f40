"""A broken rule gives an error at the kernel's line, and the vendor's packages are left alone."""

import contextlib
import importlib.util
import itertools
import sys
import types

import pytest
from kernels import compute, legacy, nki, uniform
from numpy.testing import assert_array_equal
from trntune import tracer
from trntune.errors import Error
from trntune.tracer.recording import endless, pace, silence

nl, nisa = nki.language, nki.isa
old = legacy.language


def tile(*shape, buffer=nl.sbuf, dtype=nl.float32):
    return nl.zeros(shape, dtype, buffer)


def psum(*shape):
    return tile(*shape, buffer=nl.psum)


# One line each, so that the line of the error is known.
# fmt: off
MISTAKES = {
    "128 partitions": lambda x: nl.ndarray((129, 4), nl.float32),
    "SBUF has": lambda x: nl.ndarray((128, 60000), nl.float32),
    "PSUM has": lambda x: nl.ndarray((128, 512), nl.float32, nl.psum, address=(0, 15000)),
    "writes only to PSUM": lambda x: nisa.nc_matmul(tile(4, 4), tile(4, 4), tile(4, 4)),
    "the limit is 512": lambda x: nisa.nc_matmul(psum(4, 513), tile(4, 4), tile(4, 513)),
    "differ in their partitions": lambda x: nisa.nc_matmul(psum(4, 4), tile(8, 4), tile(4, 4)),
    "cannot both be in PSUM": lambda x: nisa.tensor_tensor(tile(4, 4), *[psum(4, 4)] * 2, nl.add),
    "cannot reach PSUM": lambda x: nisa.tensor_copy(tile(4, 4), psum(4, 4), nisa.engine.gpsimd),
    "a DMA cannot reach PSUM": lambda x: nisa.dma_copy(x, psum(8, 8)),
    "cannot copy the shape": lambda x: nisa.dma_copy(tile(8, 4), x),
    "must be a tile in SBUF or PSUM": lambda x: nisa.reciprocal(tile(8, 8), x),
    "partition axis cannot be reduced": lambda x: nl.sum(tile(8, 8), axis=0),
    "not an activation function": lambda x: nisa.activation(tile(4, 4), nl.add, tile(4, 4)),
    "index 8 is outside": lambda x: x[8],
    "reaches outside": lambda x: nl.load(x.ap([[8, 8], [1, 8]], offset=1)),
    "not contiguous": lambda x: x[:, :3].reshape((24,)),
    "needs trn3": lambda x: nisa.exponential(tile(4, 4), tile(4, 4)),
    "--grid 2": lambda x: nisa.core_barrier(x, (0, 1)),
    "--trip-count": lambda x: list(nl.dynamic_range(nisa.register_alloc())),
    "lacks tensor indirection": lambda x: tile(16, 8).indirect(tile(16, 1)),
    "lacks the tensor attribute 'T'": lambda x: x.T,
    "arange; it is part of neuronxcc.nki.language": lambda x: nl.arange(8),
    "8:9 selects nothing": lambda x: nl.load(x[8:9]),
    "4:4 selects nothing": lambda x: nisa.memset(tile(8, 8)[:, 4:4], 0),
    "branch on a tile's value": lambda x: 1 if nl.greater(tile(1, 1), 0) else 2,
    "lacks nki.isa.teleport": lambda x: nisa.teleport(x),
    "did you mean tensor_copy": lambda x: nisa.tensor_cpy(x),
    "it is part of nki.isa": lambda x: nl.nc_matmul(x),
    "ZeroDivisionError": lambda x: 1 // 0,
    "partition 8": lambda x: nl.store(x, nl.exp(tile(16, 8)[8:])),
    "lacks masks with !=": legacy.jit(lambda x: old.load(x, mask=old.arange(8)[:, None] != 3)),
    "lacks views of a masked": legacy.jit(lambda x: old.load(x)[old.mgrid[:8, :8].p < 3][:, :4]),
    "a masked tile: take": legacy.jit(lambda x: x[old.mgrid[:8, :8].p < 3].reshape((64,))),
    "index 15 is outside": legacy.jit(lambda x: [old.load(x[0:16, :]), old.load(x)]),
}
# fmt: on


@pytest.mark.parametrize("cause", MISTAKES)
def test_the_error_names_the_line(cause):
    kernel = MISTAKES[cause]
    with pytest.raises(Error, match=cause) as caught:
        tracer.trace(kernel, ["f32[8,8]"])
    line = tracer.unwrap(kernel).__code__.co_firstlineno
    assert f"test_kernel_errors.py:{line}" in str(caught.value).splitlines()[0]


def test_an_error_in_a_loop_traced_once_has_numbers_in_it():
    @legacy.jit
    def kernel(x):
        for i in old.affine_range(5):
            old.store(x[2 * i, :], old.load(x[0, :]))

    with pytest.raises(Error, match="index 8 is outside dimension 0"):
        tracer.trace(kernel, ["f32[8,8]"])


@pytest.mark.parametrize(
    ("condition", "cause"),
    [(nisa.register_alloc, "`if` on a register"), (lambda x: old.arange(8) < 4, "on nl.arange")],
)
def test_a_branch_is_not_guessed(condition, cause):
    def kernel(x):
        if condition(x):
            nl.store(x, 0)

    with pytest.raises(Error, match=cause):
        tracer.trace(kernel, ["s32[1,1]"], trip_count=2)


def endless_range(cell):
    for _ in nl.affine_range(1000):
        for _column in range(0, 2 * len(cell) * 10**6, 2):
            nisa.memset(cell, 0)


def endless_trips(cell):
    nl.fori_loop(0, nisa.register_alloc(), lambda _: nisa.memset(cell, 0))


def endless_while(cell):
    while nisa.register_alloc():
        nisa.memset(cell, 0)


@pytest.mark.parametrize("loop", [endless_range, endless_trips, endless_while])
def test_a_kernel_past_the_limit_is_refused_long_before_it_gets_there(loop):
    with pytest.raises(Error, match=r"test_kernel_errors.py:\d+: .* limit of 50 M instructions"):
        tracer.trace(lambda: loop(tile(1, 1)), trip_count=50_000_000)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(pace, "_INTERVAL_SECONDS", 0.005)
    monkeypatch.setattr(endless, "ITERATION_LIMIT", 100_000)


def forgotten_counter(cell, limit=5):
    done = made = 0
    while done < min(limit, cell.shape[0]):
        nisa.memset(cell, 0)
        made += 1


def wrong_direction(cell):
    at = 0
    while True:
        nisa.memset(cell, 0)
        at -= 1
        if at > 8:
            break


def step_of_nothing(cell, step=0):
    at = 0
    while at < 4:
        at += step


def list_never_emptied(cell):
    waiting = [1]
    while len(waiting) > 0:
        nisa.memset(cell, 0)


@pytest.mark.parametrize(
    "loop", [forgotten_counter, wrong_direction, step_of_nothing, list_never_emptied]
)
def test_an_endless_while_is_refused_at_its_line(loop, impatient):
    with pytest.raises(Error, match="`while` loop does not end") as caught:
        tracer.trace(lambda: loop(tile(1, 1)))
    assert caught.value.line == loop.__code__.co_firstlineno + 2


def waits_on_a_call(cell):
    state = {"ready": False}
    while not state.get("ready"):
        for _ in range(3):
            cell.reshape((1, 1))


def swallows_errors(cell):
    answers = itertools.repeat(0)
    for answer in answers:
        with contextlib.suppress(Exception):
            return sum(range(1000)) // answer


@pytest.mark.parametrize("loop", [waits_on_a_call, swallows_errors])
def test_a_loop_that_makes_no_instruction_is_stopped_at_its_line(loop, impatient, monkeypatch):
    monkeypatch.setattr(silence, "LIMIT_SECONDS", 0.3)
    with pytest.raises(Error, match="made no instruction") as caught:
        tracer.trace(lambda: loop(tile(1, 1)))
    assert caught.value.line == loop.__code__.co_firstlineno + 2


def test_long_while_loops_that_end_are_not_refused(impatient):
    def kernel(x):
        cell, low, high, left = nl.load(x), 0, 40_000, list(range(20_000))
        while low != high:
            low += 1
            nisa.memset(cell, 1)
            high -= 1
        take = left.pop
        while left:
            nisa.memset(cell, take() * 0)
        with contextlib.suppress(IndexError):
            left += range(20_000)
            while True:
                nisa.memset(cell, take() * 0 + 2)
        nl.store(x, cell)

    assert compute(kernel, uniform(1, 1)) == 2


def test_a_long_loop_that_can_end_early_is_not_refused():
    def kernel(x):
        cell = nl.load(x)
        for step in range(10**12):
            nisa.memset(cell, 1)
            if step == 300_000:
                break
        nl.store(x, cell)

    assert compute(kernel, uniform(1, 1)) == 1


def test_nki_exists_only_while_it_is_offered():
    with tracer.offered():
        assert sys.modules["nki.isa"] is nisa
    assert not isinstance(sys.modules.get("nki"), type(nki))


def test_a_kernel_imported_with_the_vendors_package_is_traced(tmp_path, monkeypatch):
    class Compiled:
        __module__ = "nki.compile"

        def __init__(self, func):
            self.func = func

    vendor = types.ModuleType("nki")
    vendor.jit, vendor.language = Compiled, types.ModuleType("nki.language")
    monkeypatch.setitem(sys.modules, "nki", vendor)
    monkeypatch.setitem(sys.modules, "nki.language", vendor.language)
    (tmp_path / "mine.py").write_text(
        "import nki, nki.language as nl\n"
        "@nki.jit\n"
        "def double(tile): return nl.add(tile, tile)\n"
        "@nki.jit\n"
        "def kernel(x): return double(nl.load(x))\n"
        "def make(language): return lambda x: kernel(x) + language.load(x)\n"
    )
    spec = importlib.util.spec_from_file_location("mine", tmp_path / "mine.py")
    mine = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(mine)

    x = uniform(8, 8)
    assert_array_equal(compute(mine.kernel, x), 2 * x)
    assert_array_equal(compute(mine.make(vendor.language), x), 3 * x)
    assert mine.nl is vendor.language and sys.modules["nki"] is vendor
