"""Tensors as a kernel sees them: views, with the methods and operators that NKI gives them."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

from trntune.errors import KernelError, broken
from trntune.tracer.values import dtypes, indexing, patterns
from trntune.tracer.values.indices import Index, Mask
from trntune.tracer.values.layout import (
    Indirection,
    Layout,
    reshaped_strides,
)
from trntune.tracer.values.place import is_ours
from trntune.tracer.values.symbols import integer
from trntune.tracer.values.view import Storage, View


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        context = operands[0].layout.context
        if not context.legacy:
            context.note("tile_operator", f"a tile has no operator for {name}")
        elif isinstance(operands[-1], Tile) and operands[-1].shape[0] != operands[0].shape[0]:
            context.note("operator_broadcast", "this operator broadcasts across partitions")
        operation = context.operators.named(name)
        return operation(*(operands[::-1] if reflected else operands))

    return method


def _equality(name: str) -> Callable[[Any, Any], Any]:
    """Element by element in the legacy API. The current one uses `==` in place of `is`."""

    def method(self: Tile, other: Any) -> Any:
        is_operand = isinstance(other, Tile | int | float)
        if not (is_operand and self.layout.on_chip and self.layout.context.legacy):
            return NotImplemented
        return _operator(name)(self, other)

    return method


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def method(self: Tile, other: Any) -> Tile:
        self.layout.context.operators.update(self, name, other)
        return self

    return method


class Tile(View):
    __slots__ = ()
    __array_ufunc__ = None

    def __class_getitem__(cls, shape: object) -> type[Tile]:
        return cls  # for annotations such as tensor[128, 512]

    def __bool__(self) -> bool:
        """True, as for `if bias:`, unless the kernel plainly asks for the tile's value."""
        context = self.layout.context
        is_condition = self.layout.on_chip and (self.size == 1 or self.dtype is dtypes.BOOL)
        if context.holds_back(self) or (context.legacy and is_condition):
            raise broken("branch_on_tile", "a kernel cannot branch on a tile's value")
        if context.legacy and self.size > 1 and not is_ours(sys._getframe(1)):
            context.note("tensor_truth", f"{self!r} has no one truth value")
        return True

    def __iter__(self) -> Iterator[Tile]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Tile:
        """Most of a trace is spent here, so a subscript like an earlier one takes a shortcut."""
        if type(key) is not tuple:
            key = () if key is Ellipsis else tuple(key) if isinstance(key, tuple) else (key,)
        usual = indexing.usual_part(self, key)
        if usual is None:
            return self._unusual_part(key)
        layout, storage, offset, has_group = usual
        if has_group:
            return AnnotatedTile(layout, storage, offset, None, (self, key))
        return Tile(layout, storage, offset)

    def _unusual_part(self, key: tuple[Any, ...]) -> Tile:
        annotated = self if isinstance(self, AnnotatedTile) else None
        index = None if annotated is None else annotated.index
        if len(key) == 1 and isinstance(key[0], Mask | bool):
            made_by = None if annotated is None else annotated.made_by
            mask = (
                key[0] if annotated is None or annotated.mask is None else annotated.mask & key[0]
            )
            return AnnotatedTile(self.layout, self.storage, self.offset, index, made_by, mask=mask)
        part = indexing.part(self, key)
        where = (part.layout, part.storage, part.offset)
        if part.runtime is not None:
            value, step = part.runtime
            return Tile(*where).indexed(value, step, per_row=value.size > 1)
        if index is not None or part.overrun or part.has_group:
            return AnnotatedTile(*where, index, (self, key), part.overrun)
        return Tile(*where)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.layout.context.operators.assign(self[key], value)

    def seen_as(self, layout: Layout, offset: Any = None) -> Tile:
        return Tile(layout, self.storage, self.offset if offset is None else offset)

    def _with_dimensions(self, shape: Sequence[int], strides: Sequence[int]) -> Tile:
        return self.seen_as(self.layout.with_dimensions(shape, strides))

    def _spliced(self, start: int, stop: int, shape: Sequence[int], strides: Sequence[int]) -> Tile:
        """The view with dimensions `start` to `stop` replaced."""
        if start == 0 and self.layout.on_chip and tuple(shape[:1]) != self.shape[:1]:
            raise KernelError("a view cannot change the partition dimension of a tile")
        return self._with_dimensions(
            (*self.shape[:start], *shape, *self.shape[stop:]),
            (*self.strides[:start], *strides, *self.strides[stop:]),
        )

    def _reshaped(self, start: int, stop: int, shape: Sequence[int]) -> Tile:
        key = ("reshape", start, stop, *shape)
        if key not in self.layout.views:
            old = self.shape[start:stop]
            wanted = [operator.index(size) for size in shape]
            wanted = [prod(old) // -prod(wanted) if size == -1 else size for size in wanted]
            strides = reshaped_strides(old, self.strides[start:stop], wanted)
            self.layout.views[key] = self._spliced(start, stop, wanted, strides).layout
        return self.seen_as(self.layout.views[key])

    def assert_shape(self, shape: Sequence[int]) -> Tile:
        if tuple(shape) != self.shape:
            raise KernelError(f"the shape is {self.shape}, not {tuple(shape)}")
        return self

    def reshape(self, shape: Any, *more: int) -> Tile:
        shape = tuple(shape) if isinstance(shape, Sequence) else (shape, *more)
        kept = self.layout.blocks + 1
        if not self.layout.on_chip:
            return self._reshaped(0, self.ndim, shape)
        if shape[:kept] != self.shape[:kept]:
            raise KernelError(
                f"cannot reshape {self.shape} to {shape}: a tile keeps its partitions"
            )
        return self._reshaped(kept, self.ndim, shape[kept:] or (1,))

    def reshape_dim(self, dim: int, shape: Sequence[int]) -> Tile:
        dim = range(self.ndim)[dim]
        return self._reshaped(dim, dim + 1, shape)

    def flatten_dims(self, start_dim: int, end_dim: int) -> Tile:
        return self._reshaped(start_dim, range(self.ndim)[end_dim] + 1, (-1,))

    def expand_dim(self, dim: int) -> Tile:
        dim = range(self.ndim + 1)[dim]
        return self._spliced(dim, dim, (1,), (1,))

    def expand_dims(self, axis: int | Sequence[int]) -> Tile:
        return functools.reduce(
            Tile.expand_dim, axis if isinstance(axis, Sequence) else [axis], self
        )

    def squeeze_dim(self, dim: int) -> Tile:
        dim = range(self.ndim)[dim]
        return self._reshaped(dim, dim + 1, ())

    def permute(self, dims: Sequence[int]) -> Tile:
        if sorted(dims) != list(range(self.ndim)) or (self.layout.on_chip and dims[0] != 0):
            raise KernelError(f"cannot permute {self!r} by {tuple(dims)}")
        return self._with_dimensions([self.shape[d] for d in dims], [self.strides[d] for d in dims])

    def broadcast(self, dim: int, size: int) -> Tile:
        dim = range(self.ndim)[dim]
        if self.shape[dim] != 1:
            raise KernelError(f"cannot broadcast dimension {dim} of {self!r}: its size is not 1")
        return self._spliced(dim, dim + 1, (size,), (0,))

    def broadcast_to(self, shape: Sequence[int]) -> Tile:
        """A view with steps of 0. Across partitions, whatever reads it makes the copies."""
        view = self
        while view.ndim < len(shape):
            view = view.expand_dim(int(self.layout.on_chip))
        if view.ndim > len(shape) or any(
            old not in (1, new) for old, new in zip(view.shape, shape, strict=True)
        ):
            raise broken("broadcast_shapes", f"cannot broadcast {self.shape} to {tuple(shape)}")
        if view.shape == tuple(shape):
            return view
        rows = zip(view.shape, shape, view.strides, strict=True)
        return view._with_dimensions(shape, [step if old == new else 0 for old, new, step in rows])

    def rearrange(
        self,
        src_pattern: Sequence[Any],
        dst_pattern: Sequence[Any],
        fixed_sizes: dict[str, int] | None = None,
    ) -> Tile:
        source, target = (
            [(g,) if isinstance(g, str) else g for g in p] for p in (src_pattern, dst_pattern)
        )
        view = self
        for dim, group in reversed(list(enumerate(source))):
            view = view.reshape_dim(dim, [(fixed_sizes or {}).get(name, -1) for name in group])
        names = [name for group in source for name in group]
        view = view.permute([names.index(name) for group in target for name in group])
        for dim, group in enumerate(target):
            view = view.flatten_dims(dim, dim + len(group) - 1)
        return view

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> Tile:
        if not 0 <= start < end <= self.shape[dim] or step < 1:
            raise KernelError(f"{start}:{end}:{step} is outside dimension {dim} of {self!r}")
        return self[(*[slice(None)] * range(self.ndim)[dim], slice(start, end, step))]

    def select(self, dim: int, index: Any) -> Tile:
        dim = range(self.ndim)[dim]
        if not hasattr(index, "layout"):
            return self[(*[slice(None)] * dim, index)]
        return self._spliced(dim, dim + 1, (), ()).indexed(index, self.strides[dim], per_row=False)

    def vector_select(self, dim: int, vector_offset: Tile) -> Tile:
        if dim != 0 or self.layout.on_chip:
            raise KernelError("vector_select works on dimension 0 of a tensor in HBM")
        rows = self._spliced(0, 1, vector_offset.shape[:1], (0,))
        return rows.indexed(vector_offset, self.strides[0], per_row=True)

    def indirect(self, index: Tile, num_elem: int | None = None) -> Tile:
        raise KernelError("trntune lacks tensor indirection (NkiTensor.indirect)")

    def indexed(self, index: Tile, step: int, per_row: bool) -> Tile:
        """The view moved by `step` elements times a value that is known only on the chip."""
        if self.is_indirect():
            raise KernelError("a view can have only one run-time index")
        if index.dtype.is_float:
            raise KernelError(f"a run-time index must be an integer, not {index!r}")
        layout = self.layout
        if per_row:
            rows = layout.shape[0]
            if index.size < rows:
                raise KernelError(f"{rows} rows need as many indices, not {index!r}")
            if index.shape[0] >= rows:
                index = index[(slice(rows), *[0] * (index.ndim - 1))]
            layout = layout.replace(strides=(0, *layout.strides[1:]))
        elif index.size > 1:
            index = index[(0,) * index.ndim]
        layout = layout.replace(indirection=Indirection(index.layout, step, per_row))
        return AnnotatedTile(layout, self.storage, self.offset, index=index)

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: Any = None,
        scalar_offset: Any = None,
        vector_offset: Tile | None = None,
        indirect_dim: int | None = 0,
        dtype: object = None,
    ) -> Tile:
        if self.layout.on_chip and pattern and pattern[0][0] != self.layout.pitch:
            pattern, offset = patterns.over_storage(self, pattern, offset or 0, dtype)
        layout, reach = patterns.laid_over(self.layout, pattern, dtype)
        old, new = self.layout.dtype.itemsize, layout.dtype.itemsize
        start = self.offset * old // new + (0 if offset is None else integer(offset))
        if scalar_offset is not None and vector_offset is not None:
            self.layout.context.note("runtime_address", "a view cannot have both kinds of offset")
        if scalar_offset is not None or vector_offset is not None:
            step = self.strides[indirect_dim or 0] * old // new
            if not hasattr(scalar_offset, "__index__"):
                index = scalar_offset if vector_offset is None else vector_offset
                return Tile(layout, self.storage, start).indexed(
                    index, step, index is vector_offset
                )
            start += scalar_offset * step
        if overrun := patterns.overrun(layout, reach, start):
            return AnnotatedTile(layout, self.storage, start, overrun=overrun)
        return Tile(layout, self.storage, start)

    def view(self, dtype: object) -> Tile:
        new_type = dtypes.resolve(dtype)
        old, new = self.itemsize, new_type.itemsize
        if old == new:
            return self.seen_as(self.layout.replace(dtype=new_type))
        sizes = [size * old for size in (*self.strides[:-1], self.shape[-1], self.offset)]
        if self.is_indirect() or self.strides[-1] != 1 or any(size % new for size in sizes):
            raise KernelError(
                f"cannot view {self!r} as {new_type}: its last dimension does not divide"
            )
        *strides, count, offset = (size // new for size in sizes)
        shape = (*self.shape[:-1], count)
        return self.seen_as(
            self.layout.with_dimensions(shape, (*strides, 1), dtype=new_type), offset
        )

    reinterpret_cast = view

    def astype(self, dtype: object) -> Any:
        return _operator("cast")(self, dtype)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Index):
            return indexing.RuntimeIndex(self, other)
        return _operator("add")(self, other)

    __radd__ = __add__
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__ = __rmul__ = _operator("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __mod__, __neg__ = _operator("power"), _operator("mod"), _operator("negative")
    __rpow__, __abs__ = _operator("power", True), _operator("abs")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __xor__, __invert__ = _operator("bitwise_xor"), _operator("invert")
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __hash__ = object.__hash__
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")


class AnnotatedTile(Tile):
    """A view with what few views have: a run-time index, or what a legacy mask needs to know."""

    __slots__ = ("index", "made_by", "mask", "overrun")

    def __init__(
        self,
        layout: Layout,
        storage: Storage,
        offset: Any,
        index: Tile | None = None,
        made_by: tuple[Tile, Any] | None = None,
        overrun: str | None = None,
        mask: Any = None,
    ) -> None:
        self.layout = layout
        self.storage = storage
        self.offset = offset
        self.index = index
        self.made_by = made_by  # a view, and the subscript that gave this one
        self.overrun = overrun  # the error to give on use, unless a mask cuts the view down
        self.mask = mask

    @property
    def origins(self) -> tuple[object, ...]:
        """The `arange` of each dimension."""
        return () if self.made_by is None else indexing.origins(*self.made_by)

    def _refuse_to_lose_mask(self) -> None:
        if self.mask is not None and not self.layout.context.site:  # an operation has applied it
            raise KernelError("trntune lacks views of a masked tile: take the view, then mask it")

    def __getitem__(self, key: Any) -> Tile:
        if not isinstance(key, Mask | bool):
            self._refuse_to_lose_mask()
        return Tile.__getitem__(self, key)

    def seen_as(self, layout: Layout, offset: Any = None) -> Tile:
        self._refuse_to_lose_mask()
        start = self.offset if offset is None else offset
        return AnnotatedTile(layout, self.storage, start, self.index, overrun=self.overrun)
