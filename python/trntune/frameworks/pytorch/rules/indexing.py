"""Operators that read or write at places that a tensor gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from trntune.frameworks.hlo import Form, Number, Value, braces, concatenate
from trntune.frameworks.pytorch.rules.table import inverse, rule

_COMBINERS = {"sum": "add", "add": "add", "prod": "multiply", "multiply": "multiply"}
_COMBINERS |= {"amax": "maximum", "amin": "minimum"}


class _Places(NamedTuple):
    """An index for some dimensions of an array, all of one shape. The others are taken whole."""

    indices: Mapping[int, Value]
    whole_at: Sequence[int]  # where those others lie in what is read or written

    def vectors(self) -> Value:
        parts = [index.convert("s32").reshape((*index.shape, 1)) for index in self.indices.values()]
        return concatenate(parts, parts[0].rank - 1)

    def shape(self, x: Form) -> list[int]:
        shape = list(next(iter(self.indices.values())).shape)
        whole = (size for d, size in enumerate(x.shape) if d not in self.indices)
        for at, size in zip(self.whole_at, whole, strict=True):
            shape.insert(at, size)
        return shape

    def read(self, x: Value) -> Value:
        vectors = self.vectors()
        return x.like(self.shape(x)).of(
            "gather",
            x,
            vectors,
            offset_dims=braces(self.whole_at),
            collapsed_slice_dims=braces(self.indices),
            start_index_map=braces(self.indices),
            index_vector_dim=vectors.rank - 1,
            slice_sizes=braces(1 if d in self.indices else n for d, n in enumerate(x.shape)),
        )

    def write(self, x: Value, updates: Value | Number, combiner: str = "copy") -> Value:
        form = x.like(self.shape(x))
        if form.size == 0:
            return x
        updates, vectors = form.take(updates), self.vectors()
        if combiner == "copy" and vectors.size == len(self.indices):  # as in a step of decoding
            zero = vectors.scalar(0)
            starts = (
                zero.take(self.indices[d].reshape(())) if d in self.indices else zero
                for d in range(x.rank)
            )
            block = updates.reshape(1 if d in self.indices else n for d, n in enumerate(x.shape))
            return x.of("dynamic-update-slice", x, block, *starts)
        return x.of(
            "scatter",
            x,
            vectors,
            updates,
            update_window_dims=braces(self.whole_at),
            inserted_window_dims=braces(self.indices),
            scatter_dims_to_operand_dims=braces(self.indices),
            index_vector_dim=vectors.rank - 1,
            to_apply=x.module.combiner(
                "or" if x.type == "pred" and combiner == "add" else combiner, x.type
            ),
        )


def _subscripts(x: Form, indices: Mapping[int, Value]) -> _Places:
    """As in NumPy: the indices' dimensions go in place if they are adjacent, and else first."""
    shape = tuple(torch.broadcast_shapes(*(index.shape for index in indices.values())))
    dims = list(indices)
    before = dims[0] if dims[-1] - dims[0] + 1 == len(dims) else 0
    whole_at = [d if d < before else d + len(shape) for d in range(x.rank - len(dims))]
    return _Places({d: index.expand(shape) for d, index in indices.items()}, whole_at)


def _from_either_end(x: Form, indices: Sequence[Value | None]) -> _Places:
    wrapped = {}
    for d, given in enumerate(indices):
        if given is not None:
            index = given.convert("s32")
            is_plain = given.known is not None and bool((given.known >= 0).all())
            wrapped[d] = (
                index if is_plain else index.where(index.compare("GE", 0), index + x.shape[d])
            )
    return _subscripts(x, wrapped)


def _along(x: Form, dim: int, index: Value) -> _Places:
    """An index that was expanded along a dimension moves whole rows."""
    whole = [d for d in sorted(index.uniform) if d != dim and index.shape[d] == x.shape[d]]
    for d in whole:
        index = index.slice(d, 0, 1)
    dims = [d for d in range(x.rank) if d not in whole]
    index = index.convert("s32").reshape(index.shape[d] for d in dims)
    return _Places({d: index if d == dim else index.iota(i) for i, d in enumerate(dims)}, whole)


def _at_least_1d(x: Value) -> Value:
    return x.reshape(x.shape or (1,))


@rule("embedding")
def _embedding(_: Form, table: Value, index: Value, *__: Any) -> Value:
    return _subscripts(table, {0: index}).read(table)


@rule("index_select.default")
def _index_select(out: Form, x: Value, dim: int, index: Value) -> Value:
    x = _at_least_1d(x)
    return _subscripts(x, {dim % x.rank: index}).read(x).reshape(out.shape)


@rule("index.Tensor _unsafe_index")
def _index(_: Form, x: Value, indices: Sequence[Value | None]) -> Value:
    return _from_either_end(x, indices).read(x)


@rule("index_put _unsafe_index_put")
def _index_put(_: Form, x: Value, indices: Sequence[Value | None], new: Value, adds: bool) -> Any:
    given = {d: index for d, index in enumerate(indices) if index is not None}
    if all(index.type not in ("pred", "u8") for index in given.values()):
        return _from_either_end(x, indices).write(x, new, "add" if adds else "copy")
    [(first, mask), *others] = given.items()
    if others or new.size > 1:
        return NotImplemented
    mask = mask.convert("pred").broadcast(x.shape, range(first, first + mask.rank))
    new = x.take(new.reshape(()))
    return (x + new if adds else new).where(mask, x)


@rule("index_copy.default")
def _index_copy(out: Form, x: Value, dim: int, index: Value, new: Value) -> Value:
    x = _at_least_1d(x)
    places = _subscripts(x, {dim % x.rank: _at_least_1d(index)})
    return places.write(x, new).reshape(out.shape)


@rule("gather.default")
def _gather(out: Form, x: Value, dim: int, index: Value, _: bool) -> Value:
    x = _at_least_1d(x)
    return _along(x, dim % x.rank, _at_least_1d(index)).read(x).reshape(out.shape)


def _scatter(x: Value, dim: int, index: Value, new: Value | Number, combiner: str) -> Value:
    array, index = _at_least_1d(x), _at_least_1d(index)
    if index.size == 0:
        return x
    if isinstance(new, Value):
        new = _at_least_1d(new)
        for d, size in enumerate(index.shape):
            new = new.slice(d, 0, size)
    return _along(array, dim % array.rank, index).write(array, new, combiner).reshape(x.shape)


@rule("scatter.src scatter.value scatter.reduce scatter.value_reduce")
def _overwrite(_: Form, x: Value, dim: int, index: Value, new: Any, how: str = "") -> Value:
    return _scatter(x, dim, index, new, _COMBINERS.get(how, "copy"))


@rule("scatter_add.default")
def _scatter_add(_: Form, x: Value, dim: int, index: Value, new: Value) -> Value:
    return _scatter(x, dim, index, new, "add")


@rule("scatter_reduce.two")
def _scatter_reduce(
    _: Form, x: Value, dim: int, index: Value, new: Value, how: str, includes_self: bool
) -> Any:
    if how == "mean" and not x.is_float:
        return NotImplemented
    combiner = _COMBINERS.get(how, "add")
    if not includes_self:
        x = _scatter(x, dim, index, new.take(x.identity(combiner)), "copy")
    total = _scatter(x, dim, index, new, combiner)
    if how != "mean":
        return total
    return total / _scatter(x.full(includes_self), dim, index, 1, "add").apply("maximum", 1)


def _strided(out: Form, strides: Sequence[int], offset: int) -> _Places:
    places = out.like(type="s32").full(offset)
    for d, stride in enumerate(strides):
        places += places.iota(d) * stride
    return _Places({0: places}, [])


@rule("as_strided")
def _as_strided(out: Form, memory: Value, _: Any, strides: Sequence[int], offset: int) -> Value:
    return _strided(out, strides, offset).read(memory)


@inverse("as_strided")
def _put_strided(memory: Value, x: Value, _: Any, strides: Sequence[int], offset: int) -> Value:
    return _strided(x, strides, offset).write(memory, x)
