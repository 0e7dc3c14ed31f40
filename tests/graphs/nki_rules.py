"""Runs a kernel.py against the rules in the NKI reference of Neuron 2.32, on shapes alone.

The tracer takes two generations of NKI and much that AWS's compiler lets pass. This takes only the
documented names, parameters, shapes, types and engines, and shares no code with the tracer.
"""

import math
import operator
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

BYTES = {"bool_": 1, "bfloat16": 2, "float16": 2, "float32": 4, "tfloat32": 4}
BYTES |= {f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32)}
BYTES |= {f"float8_{bits}": 1 for bits in ("e4m3", "e4m3fn", "e5m2")}
HLO_TYPES = {"bf16": "bfloat16", "pred": "bool_", "f8": "float8_", "f": "float", "s": "int"}

BITWISE = {"invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"}
LOGICAL = {"logical_and", "logical_or", "logical_xor"}
COMPARING = {"equal", "not_equal", "greater", "greater_equal", "less", "less_equal"}
FOLDING = {"add", "multiply", "maximum", "minimum"}
ARITHMETIC = FOLDING | LOGICAL | COMPARING | {"subtract", "abs_max", "abs_min"}
FUNCTIONS = {"copy", "square", "sigmoid", "relu", "gelu", "gelu_apprx_tanh", "silu", "tanh", "erf"}
FUNCTIONS |= {"exp", "log", "sin", "arctan", "sqrt", "rsqrt", "reciprocal", "sign", "abs"}
FUNCTIONS |= {"gelu_apprx_sigmoid", "softplus", "mish"}


def names(*words):
    return SimpleNamespace(**{word: word for word in words})


@dataclass(frozen=True)
class Tensor:
    shape: tuple
    dtype: str
    buffer: str = "shared_hbm"
    is_view: bool = False
    is_indirect: bool = False

    def __post_init__(self):
        assert self.dtype in BYTES and 0 < len(self.shape) <= 5 and min(self.shape) > 0, self
        assert not self.on_chip or (len(self.shape) >= 2 and self.shape[0] <= 128), self

    on_chip = property(lambda self: self.buffer in ("sbuf", "psum"))
    size = property(lambda self: math.prod(self.shape))
    extent = property(lambda self: (self.shape[0], math.prod(self.shape[1:])))

    def viewed(self, shape, **changes):
        return replace(self, shape=tuple(shape), is_view=True, **changes)

    def __getitem__(self, keys):
        shape, keys = [], keys if isinstance(keys, tuple) else (keys,)
        for d, (key, size) in enumerate(zip(keys, self.shape, strict=True)):
            part = key if isinstance(key, slice) else slice(key, key + 1)
            start, stop = part.start or 0, size if part.stop is None else part.stop
            assert 0 <= start < stop <= size, (self, keys)
            assert d or not self.on_chip or part.step is None, "partitions are consecutive"
            if part is key or (d == 0 and self.on_chip):
                shape.append(len(range(start, stop, part.step or 1)))
        return self.viewed(shape + [1] * (1 + self.on_chip - len(shape)))

    def reshape(self, shape):
        assert not self.is_view and math.prod(shape) == self.size
        assert not self.on_chip or shape[0] == self.shape[0]
        return replace(self, shape=shape)

    def permute(self, dims):
        assert sorted(dims) == list(range(len(self.shape))) and not (self.on_chip and dims[0])
        return self.viewed(self.shape[d] for d in dims)

    def expand_dim(self, dim):
        assert self.on_chip <= dim <= len(self.shape)
        return self.viewed((*self.shape[:dim], 1, *self.shape[dim:]))

    def broadcast(self, dim, size):
        assert self.on_chip <= dim and self.shape[dim] == 1
        return self.viewed((*self.shape[:dim], size, *self.shape[dim + 1 :]))

    def view(self, dtype):
        assert BYTES[dtype] == BYTES[self.dtype]
        return replace(self, dtype=dtype)

    def ap(self, pattern, offset=0, dtype=None, indirect_dim=0, **index):
        whole = self.size * BYTES[self.dtype] // BYTES[dtype or self.dtype]
        reaches = [step * (count - 1) for step, count in pattern[int("vector_offset" in index) :]]
        assert not self.is_view and offset + sum(min(reach, 0) for reach in reaches) >= 0
        assert offset + sum(max(reach, 0) for reach in reaches) < whole
        assert not self.on_chip or pattern[0][0] == whole // self.shape[0]
        for kind, tile in index.items():
            rows = {"scalar_offset": 1, "vector_offset": pattern[0][1]}[kind]
            assert len(index) == 1 and (tile.shape, tile.buffer) == ((rows, 1), "sbuf"), tile
            assert kind == "scalar_offset" or (indirect_dim == 0 and not self.on_chip)
        shape = (count for _, count in pattern)
        return self.viewed(shape, dtype=dtype or self.dtype, is_indirect=bool(index))


def alike(*tiles, buffer=None):
    assert all(x.on_chip and x.extent == tiles[0].extent for x in tiles), tiles
    assert all(x.buffer == buffer for x in tiles if buffer), tiles


def per_row(operand, data, dtype="float32"):
    """A number, or a tile with one for each partition."""
    if isinstance(operand, Tensor):
        assert operand.on_chip and operand.shape == (data.shape[0], 1), (operand, data)
        assert dtype in (None, operand.dtype), operand


def not_both_in_psum(x, y):
    assert (x.buffer, y.buffer) != ("psum", "psum")


def integers(*tiles):
    assert all("float" not in x.dtype for x in tiles), tiles


class Isa:
    """Each function has the parameters of the reference that a graph's kernel has use for."""

    engine = names("tensor", "vector", "scalar", "gpsimd")
    reduce_cmd = names("reset", "reduce", "reset_reduce", "load_reduce")
    oob_mode = names("skip")

    def __init__(self, core):
        self.core = core

    def dma_copy(self, dst, src, oob_mode=None):
        assert dst.size == src.size and "psum" not in (dst.buffer, src.buffer), (dst, src)
        assert not (dst.is_indirect and src.is_indirect)

    def dma_transpose(self, dst, src):
        axes = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}[len(src.shape)]
        assert dst.shape == tuple(src.shape[d] for d in axes), (dst, src)
        assert (dst.buffer, dst.dtype) == ("sbuf", src.dtype) and not src.is_indirect

    def nc_matmul(self, dst, stationary, moving, accumulate=None, **hints):
        assert set(hints) <= {"is_stationary_onezero", "is_moving_onezero"}
        (k, m), (moving_k, n) = stationary.extent, moving.extent
        assert k == moving_k and dst.extent == (m, n) and n <= (4096 if self.core > 3 else 512)
        assert (dst.buffer, stationary.buffer, moving.buffer) == ("psum", "sbuf", "sbuf")
        assert dst.dtype == "float32" or (dst.dtype == "bfloat16" and self.core > 3)
        types = {stationary.dtype, moving.dtype}
        assert all("float" in x for x in types) and len({"32" in x for x in types}) == 1, types
        assert types != {"float8_e4m3", "float8_e4m3fn"}

    def nc_transpose(self, dst, data, engine):
        written = "float32" if engine == "tensor" and self.core == 2 else data.dtype
        assert dst.extent == data.extent[::-1] and dst.dtype == written, (dst, data)
        assert max(data.extent) <= {"tensor": 128, "vector": 32}[engine]
        assert engine == "vector" or (data.buffer, dst.buffer) == ("sbuf", "psum")

    def tensor_copy(self, dst, src, engine=None):
        alike(dst, src, buffer="sbuf" if engine == "gpsimd" else None)
        assert engine != "scalar" or self.core > 2

    def memset(self, dst, value, engine=None):
        assert dst.on_chip and engine in (None, "vector", "gpsimd")
        assert isinstance(value, int | float)

    def reciprocal(self, dst, data):
        alike(dst, data)

    def activation(
        self, dst, op, data, bias=None, scale=1.0, reduce_op=None, reduce_res=None, reduce_cmd=None
    ):
        alike(dst, data)
        assert op in FUNCTIONS and reduce_op in (None, "add") and reduce_cmd != "load_reduce"
        assert self.core > 2 or bias is None or (isinstance(bias, Tensor) and op != "reciprocal")
        per_row(bias, data, None)
        per_row(scale, data)
        per_row(reduce_res, data, None)

    def exponential(self, dst, src, max_value=0.0, reduce_res=None, reduce_cmd=None):
        alike(dst, src)
        assert self.core > 3
        per_row(max_value, src)
        per_row(reduce_res, src, None)

    def tensor_tensor(self, dst, data1, data2, op, engine=None):
        alike(dst, data1, data2, buffer="sbuf" if engine == "gpsimd" else None)
        not_both_in_psum(data1, data2)
        assert op in ARITHMETIC | BITWISE - {"invert"} or (op, engine) == ("power", "gpsimd"), op
        assert engine in (None, "vector", "gpsimd")
        if op in BITWISE:
            integers(dst, data1, data2)

    def tensor_scalar(
        self, dst, data, op0, operand0, op1=None, operand1=None, engine=None, **reversals
    ):
        alike(dst, data)
        assert set(reversals) <= {"reverse0", "reverse1"} and (op1 is None) == (operand1 is None)
        assert engine in (None, "vector") or (op0, engine) == ("rsqrt", "gpsimd")
        assert {op0, op1 or op0} <= (BITWISE if op0 in BITWISE else ARITHMETIC | {"abs", "rsqrt"})
        if op0 in BITWISE:
            integers(dst, data)
        for operand in operand0, operand1:
            per_row(operand, data, None if op0 in BITWISE else "float32")

    def scalar_tensor_tensor(self, dst, data, op0, operand0, op1, operand1, **reversals):
        alike(dst, data, operand1)
        not_both_in_psum(data, operand1)
        assert {op0, op1} <= ARITHMETIC and set(reversals) <= {"reverse0", "reverse1"}
        per_row(operand0, data, None)

    def tensor_scalar_reduce(
        self, dst, data, op0, operand0, reduce_op, reduce_res=None, reduce_cmd=None
    ):
        alike(dst, data)
        assert op0 in ARITHMETIC and reduce_op in FOLDING and reduce_cmd != "reset"
        per_row(operand0, data)
        per_row(reduce_res, data, None)

    def tensor_tensor_scan(self, dst, data0, data1, initial, op0, op1):
        alike(dst, data0, data1)
        not_both_in_psum(data0, data1)
        assert {op0, op1} <= ARITHMETIC, (op0, op1)
        per_row(initial, data0, None)

    def tensor_reduce(self, dst, op, data, axis, negate=False):
        axes, rank = list(np.atleast_1d(axis)), len(data.shape)
        assert axes == list(range(axes[0], rank)) and axes[0] > 0, (axis, data)
        alike(dst, data.viewed((*data.shape[: axes[0]], 1)))
        assert op in FOLDING | LOGICAL | {"subtract", "bitwise_and", "bitwise_or", "bitwise_xor"}

    def tensor_partition_reduce(self, dst, op, data):
        alike(dst, data.viewed((1, data.extent[1])), buffer="sbuf")
        assert op in ("add", "maximum", "bitwise_or", "bitwise_and"), op

    def tensor_copy_predicated(self, dst, src, predicate, reverse_pred=False):
        alike(dst, predicate)
        assert predicate.dtype in ("uint8", "uint16", "uint32"), predicate
        if isinstance(src, Tensor):
            alike(dst, src)
            not_both_in_psum(src, predicate)
            assert src.dtype == dst.dtype

    def iota(self, dst, pattern, offset=0, channel_multiplier=0):
        assert len(pattern) <= 4 and math.prod(count for _, count in pattern) == dst.extent[1]
        assert dst.buffer == "sbuf" and abs(operator.index(offset)) < 2**31

    def affine_select(
        self, dst, pattern, channel_multiplier, on_true_tile, on_false_value, cmp_op, offset=0
    ):
        self.iota(dst, pattern, offset, channel_multiplier)
        alike(dst, on_true_tile, buffer="sbuf")
        assert cmp_op in COMPARING and isinstance(on_false_value, float), on_false_value

    def nc_n_gather(self, dst, data, indices):
        alike(dst, indices, buffer="sbuf")
        assert (data.buffer, data.dtype, data.shape[0]) == ("sbuf", dst.dtype, dst.shape[0])
        assert indices.dtype == "uint32"

    def max8(self, dst, src):
        assert dst.shape == (src.shape[0], 8) and len(src.shape) <= 3, (dst, src)
        assert 8 <= src.extent[1] <= 16384

    def nc_find_index8(self, dst, data, vals):
        self.max8(dst, data)
        alike(dst, vals)
        assert dst.dtype in ("uint16", "uint32")

    def nc_match_replace8(self, dst, data, vals, imm, dst_idx=None):
        alike(dst, data)
        assert vals.extent == (data.shape[0], 8) and isinstance(imm, float)


class Collectives:
    ReplicaGroup = tuple

    @staticmethod
    def sizes(srcs, dsts, collective_dim=0, op="add"):
        """Those of the source and the result, which must differ in the first dimension alone."""
        (src,), (dst,) = srcs, dsts
        assert not src.on_chip and not dst.on_chip and collective_dim == 0
        assert (src.shape[1:], src.dtype) == (dst.shape[1:], dst.dtype), (src, dst)
        assert op in ("add", "minimum", "maximum")
        return src.shape[0], dst.shape[0]

    def all_reduce(self, srcs, dsts, replica_group, op):
        assert operator.eq(*self.sizes(srcs, dsts, op=op))

    def all_gather(self, srcs, dsts, replica_group, collective_dim):
        part, whole = self.sizes(srcs, dsts, collective_dim)
        assert whole == part * len(replica_group[0])

    def reduce_scatter(self, srcs, dsts, replica_group, collective_dim, op):
        whole, part = self.sizes(srcs, dsts, collective_dim, op)
        assert whole == part * len(replica_group[0])

    def all_to_all(self, srcs, dsts, replica_group, collective_dim):
        assert operator.eq(*self.sizes(srcs, dsts, collective_dim))

    def collective_permute(self, srcs, dsts, source_target_pairs):
        assert operator.eq(*self.sizes(srcs, dsts))


def argument(text):
    """From "bf16[128,512]"."""
    dtype, sizes = text.rstrip("]").split("[")
    short = next((short for short in HLO_TYPES if dtype.startswith(short)), None)
    dtype = dtype.replace(short, HLO_TYPES[short], 1) if short else dtype.replace("u", "uint")
    return Tensor(tuple(map(int, sizes.split(","))), dtype)


def check_rules(source, target, arguments):
    """Raises at the first line of the kernel that breaks a rule."""
    memories = "sbuf", "psum", "private_hbm", "shared_hbm"
    language = names(*BYTES, *memories, *ARITHMETIC, *BITWISE, *FUNCTIONS, "power")
    language.ndarray, language.ds = Tensor, lambda start, size: slice(start, start + size)
    language.shared_constant = lambda constant: Tensor(constant.shape, constant.dtype.name)
    isa = Isa({"trn1": 2, "inf2": 2, "trn2": 3, "trn3": 4}[target])
    assert isa.core > 3 or "e4m3fn" not in source or "This chip lacks float8_e4m3fn" in source
    nki = SimpleNamespace(jit=lambda f: f, language=language, isa=isa, collectives=Collectives())
    allowed = {"float": float, "max": max, "min": min, "range": range}
    allowed["__import__"] = lambda name, *_: np if name == "numpy" else nki
    scope = {"__builtins__": allowed}
    exec(compile(source, "kernel.py", "exec"), scope)
    results = scope["kernel"](*map(argument, arguments))
    for result in results if isinstance(results, tuple) else [results]:
        assert result.buffer == "shared_hbm"
