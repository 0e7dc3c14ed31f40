"""Element types, under the names that NKI, NumPy, HLO and BIR give them."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from trntune.errors import KernelError


class DType:
    """An element type. It equals its name and its NumPy type, as kernels expect."""

    __slots__ = ("aliases", "bir", "is_float", "itemsize", "name")

    def __init__(self, name: str, bir: str, itemsize: int, aliases: str = "") -> None:
        self.name = name
        self.bir = bir
        self.itemsize = itemsize
        self.aliases = aliases.split()
        self.is_float = "float" in name

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return find(other) is self

    def __contains__(self, text: str) -> bool:
        return text in self.name  # the current generation's types are strings

    def __call__(self, value: Any) -> float | int:
        return float(value) if self.is_float else int(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve, (self.name,)  # there is one of each, also after a copy or a pickle

    @property
    def type(self) -> DType:
        return self

    @property
    def dtype(self) -> Any:
        """What `numpy.dtype(self)` gives. Without ml_dtypes, a type of the same size stands in."""
        import numpy

        with suppress(ImportError):
            importlib.import_module("ml_dtypes")
        try:
            return numpy.dtype(self.name)
        except TypeError:
            kind = "f" if self in (BFLOAT16, TFLOAT32) else "u"
            return numpy.dtype(f"{kind}{self.itemsize}", metadata={"stands_for": self})


BOOL = DType("bool", "uint8", 1, "bool_ pred")
INT8 = DType("int8", "int8", 1, "s8 i8")
INT32 = DType("int32", "int32", 4, "s32 i32 int")
UINT8 = DType("uint8", "uint8", 1, "u8")
UINT16 = DType("uint16", "uint16", 2, "u16")
UINT32 = DType("uint32", "uint32", 4, "u32")
BFLOAT16 = DType("bfloat16", "bfloat16", 2, "bf16")
FLOAT32 = DType("float32", "float32", 4, "f32 fp32 float")
TFLOAT32 = DType("tfloat32", "float32r", 4, "tf32")

ALL = (
    BOOL,
    INT8,
    DType("int16", "int16", 2, "s16 i16"),
    INT32,
    DType("int64", "int64", 8, "s64 i64"),
    UINT8,
    UINT16,
    UINT32,
    DType("uint64", "uint64", 8, "u64"),
    DType("float16", "float16", 2, "f16 fp16 half"),
    BFLOAT16,
    FLOAT32,
    TFLOAT32,
    DType("float8_e3m4", "float8e3", 1, "f8e3m4"),
    DType("float8_e4m3", "float8e4", 1, "f8e4m3 fp8 f8"),
    DType("float8_e4m3fn", "float8_e4m3fn", 1, "f8e4m3fn"),
    DType("float8_e5m2", "float8e5", 1, "f8e5m2"),
    DType("float8_e8m0fnu", "float8_e8m0fnu", 1, "f8e8m0fnu"),
    DType("float8_e4m3fn_x4", "float8_e4m3fn_x4", 4),
    DType("float8_e5m2_x4", "float8_e5m2_x4", 4),
    DType("float4_e2m1fn_x4", "float4_e2m1fn_x4", 2),
)

_BY_NAME = {name: dtype for dtype in ALL for name in (dtype.bir, dtype.name, *dtype.aliases)}


def find(value: object) -> DType | None:
    """The type that a name, or a NumPy, PyTorch or JAX type, stands for."""
    if isinstance(value, DType):
        return value
    metadata = getattr(value, "metadata", None)
    if isinstance(metadata, Mapping) and "stands_for" in metadata:
        return find(metadata["stands_for"])
    name = value.__name__ if isinstance(value, type) else str(value)
    return _BY_NAME.get(name.rpartition(".")[2].lower())


def resolve(value: object, default: DType | None = None) -> DType:
    dtype = default if value is None else find(value)
    if dtype is None:
        raise KernelError(f"{value!r} is not a data type that Trainium has")
    return dtype


def promote(first: DType, second: DType) -> DType:
    """A type that holds the values of both; of a float and an integer, the float."""
    narrow, wide = sorted(
        (first, second), key=lambda one: (one.is_float, one.itemsize, one.name.startswith("u"))
    )
    if narrow is wide or BOOL in (narrow, wide):
        return narrow if wide is BOOL else wide
    if narrow.is_float and narrow.itemsize == wide.itemsize:
        return BFLOAT16 if wide.itemsize == 1 else FLOAT32
    if narrow.name.startswith("int") and wide.name.startswith("uint"):
        return resolve(f"int{16 * wide.itemsize}") if wide.itemsize < 4 else FLOAT32
    return wide


def sizeinbytes(dtype: object) -> int:
    return resolve(dtype).itemsize


def static_cast(input_data: Any, dtype: object) -> Any:
    """No instruction: it converts a number or an array on the host."""
    import numpy

    if hasattr(input_data, "layout"):
        raise KernelError("static_cast is for the host's arrays; nl.copy converts a tile")
    wanted = resolve(dtype)
    if wanted.is_float and wanted.dtype.kind == "u":
        raise KernelError(f"static_cast to {wanted} needs the package ml_dtypes")
    return numpy.asarray(input_data).astype(wanted.dtype)[()]
