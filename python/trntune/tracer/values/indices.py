"""Legacy index expressions: `nl.arange`, `nl.mgrid`, and the masks made by comparing them."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from trntune.errors import KernelError, broken
from trntune.tracer.values.symbols import Integer, Symbol, bounds, integer


class Axis(NamedTuple):
    """One dimension of an index. `origin` tells which `arange` it came from."""

    size: int
    step: int
    origin: object = None


UNIT = Axis(1, 0)


def broadcast(first: Sequence[Axis], second: Sequence[Axis]) -> tuple[Axis, ...]:
    """The axes of the sum of two indices, by NumPy's rule."""
    rank = max(len(first), len(second))
    padded = ([UNIT] * (rank - len(axes)) + list(axes) for axes in (first, second))
    result = []
    for a, b in zip(*padded, strict=True):
        if a.size == b.size:
            result.append(Axis(a.size, a.step + b.step, a.origin or b.origin))
        elif 1 in (a.size, b.size):
            result.append(b if a.size == 1 else a)
        else:
            raise KernelError(
                f"indices of {a.size} and {b.size} elements do not broadcast together"
            )
    return tuple(result)


class Form(NamedTuple):
    """What a subscript's layout depends on, and how far it goes from its base."""

    sizes_and_steps: tuple[tuple[int, int], ...]
    back: int
    forward: int


@functools.lru_cache(maxsize=4096)
def _form(pairs: tuple[tuple[int, int], ...]) -> Form:
    ends = [step * (size - 1) for size, step in pairs]
    return Form(pairs, sum(end for end in ends if end < 0), sum(end for end in ends if end > 0))


class Index:
    """An array of integers: `base` plus, for each axis, its step times the position along it."""

    __slots__ = ("axes", "base", "form")
    __array_ufunc__ = None

    def __init__(self, base: Integer, axes: tuple[Axis, ...], form: Form | None = None) -> None:
        self.base = base
        self.axes = axes
        self.form = form or _form(tuple([axis[:2] for axis in axes]))

    def __repr__(self) -> str:
        return "an nl.arange index (nisa.iota makes a tile of one)"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def bounds(self) -> tuple[int, int]:
        low, high = bounds(self.base)
        return low + self.form.back, high + self.form.forward

    def __getitem__(self, key: Any) -> Index:
        base, left, axes = self.base, list(self.axes), []
        for item in key if isinstance(key, tuple) else (key,):
            if item is None:
                axes.append(UNIT)
            elif item is Ellipsis:
                axes += left
                left = []
            elif isinstance(item, slice):
                axis = left.pop(0)
                span = range(axis.size)[item]
                base += span.start * axis.step
                axes.append(Axis(len(span), axis.step * span.step, axis.origin))
            else:
                axis, position = left.pop(0), integer(item)
                base += (position + axis.size if position < 0 else position) * axis.step
        return Index(base, (*axes, *left))

    def __add__(self, other: Any) -> Any:
        if type(other) is int:
            return Index(self.base + other, self.axes, self.form)
        if isinstance(other, Index):
            return Index(self.base + other.base, broadcast(self.axes, other.axes))
        if not hasattr(other, "__index__"):
            return NotImplemented
        return Index(self.base + integer(other), self.axes)

    def __mul__(self, other: Any) -> Index:
        if not hasattr(other, "__index__"):
            raise KernelError("an index can be multiplied only by an integer")
        factor = operator.index(other)
        return Index(
            self.base * factor, tuple(Axis(n, step * factor, o) for n, step, o in self.axes)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Index | DividedIndex:
        return self.__divmod__(other)[0]

    def __mod__(self, other: Any) -> Index | DividedIndex:
        return self.__divmod__(other)[1]

    def __divmod__(self, other: Any) -> tuple[Index | DividedIndex, Index | DividedIndex]:
        if not hasattr(other, "__index__") or other <= 0:
            raise KernelError("an index can be divided only by a positive integer")
        divisor = operator.index(other)
        axes = (Axis(n, 0 if step % divisor else step // divisor, o) for n, step, o in self.axes)
        whole = Index(0, tuple(axes))
        rest = self - whole * divisor
        low, high = (bound // divisor for bound in rest.bounds())
        if low == high:
            return whole + low, rest - low * divisor
        base = rest.base
        exact = (frozenset(base.terms.items()), base.constant) if isinstance(base, Symbol) else base
        quotient = (exact, rest.form.sizes_and_steps, divisor)
        least, most = whole.bounds()
        return (
            DividedIndex(whole, {quotient: 1}, (least + low, most + high)),
            DividedIndex(rest, {quotient: -divisor}, (0, divisor - 1)),
        )

    def __ge__(self, other: Any) -> Mask:
        return _at_least_zero(self - other)

    def __gt__(self, other: Any) -> Mask:
        return _at_least_zero(self - other - 1)

    def __le__(self, other: Any) -> Mask:
        return _at_least_zero(other - self)

    def __lt__(self, other: Any) -> Mask:
        return _at_least_zero(other - self - 1)

    def __eq__(self, other: Any) -> Any:
        return Mask((self >= other).conditions + (self <= other).conditions, "equal")

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __bool__(self) -> bool:
        _refuse_truth_value()

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise broken("index_assignment", "an index cannot be assigned to")

    __hash__ = object.__hash__


def refuse_uneven_steps(*_: object) -> NoReturn:
    raise KernelError(
        "this `//` or `%` of nl.arange does not move in even steps, as an access or a mask must: "
        "give the quotient and the remainder an axis each, with nl.mgrid"
    )


@dataclass(frozen=True, eq=False, repr=False)
class DividedIndex:
    """`affine` plus multiples of quotients. A remainder is `x - n * (x // n)`.

    It has no even steps of its own, but the quotients cancel in `matrix[i // width, i % width]`.
    """

    affine: Index
    quotients: dict[Hashable, int]
    ends: tuple[int, int]  # the least and the greatest that it can be

    __array_ufunc__ = None

    def __repr__(self) -> str:
        return "an nl.arange index with uneven steps"

    def __add__(self, other: Any) -> Index | DividedIndex:
        if not isinstance(other, DividedIndex):
            index = other if isinstance(other, Index) else Index(integer(other), ())
            other = DividedIndex(index, {}, index.bounds())
        totals = Counter(self.quotients)
        totals.update(other.quotients)
        left = {quotient: factor for quotient, factor in totals.items() if factor}
        affine: Index = self.affine + other.affine
        ends = (self.ends[0] + other.ends[0], self.ends[1] + other.ends[1])
        return DividedIndex(affine, left, ends) if left else affine

    def __mul__(self, other: Any) -> DividedIndex:
        affine, factor = self.affine * other, operator.index(other)
        low, high = sorted(end * factor for end in self.ends)
        return DividedIndex(affine, {q: n * factor for q, n in self.quotients.items()}, (low, high))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> DividedIndex:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    __floordiv__ = __mod__ = __bool__ = refuse_uneven_steps
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = refuse_uneven_steps


def _refuse_truth_value(*_: object) -> NoReturn:
    raise broken(
        "branch_on_index",
        "a kernel cannot branch on nl.arange, as `if`, `and`, `or`, `not` and `0 < i < 9` all do",
    )


@dataclass(frozen=True, eq=False)
class Mask:
    """True where every one of `conditions` is at least zero; for "not_equal", everywhere else."""

    conditions: tuple[Index, ...]
    comparison: str = "greater_equal"  # of the first condition with zero

    def __repr__(self) -> str:
        return "a mask (nisa.affine_select selects by one)"

    def bounding(self) -> tuple[Index, ...]:
        """The conditions, for use as a mask, which must leave one range of each axis."""
        if self.comparison == "not_equal":
            raise KernelError("trntune lacks masks with !=; nisa.affine_select can do that")
        return self.conditions

    def __or__(self, other: Any) -> NoReturn:
        raise KernelError("masks can be joined only by &")

    def __and__(self, other: Any) -> Mask | bool:
        if isinstance(other, Mask):
            return Mask(self.bounding() + other.bounding())
        return self if other is None or other else False

    __rand__ = __and__

    def __bool__(self) -> bool:
        """Only a mask that keeps everything or nothing has a truth value."""
        cuts = limits([self])
        if cuts:
            _refuse_truth_value()
        return cuts is not None

    def __invert__(self) -> Mask:
        if self.comparison != "greater_equal":
            return Mask(self.conditions, "not_equal" if self.comparison == "equal" else "equal")
        if len(self.conditions) != 1:
            raise KernelError("only a single comparison can be negated in a mask")
        return Mask((-self.conditions[0] - 1,))


def _at_least_zero(difference: Index | DividedIndex) -> Mask:
    if isinstance(difference, DividedIndex):
        refuse_uneven_steps()
    return Mask((difference,))


def arange(*limits: Any) -> Index:
    start, stop, step = (0, limits[0], 1) if len(limits) == 1 else (*limits, 1)[:3]
    size = len(range(0, stop - start, step))
    return Index(integer(start), (Axis(size, operator.index(step), object()),))


class Grid(tuple[Index, ...]):
    """What `nl.mgrid` gives: one index for each dimension, also by name."""

    p = property(operator.itemgetter(0))
    x = property(operator.itemgetter(1))
    y = property(operator.itemgetter(2))
    z = property(operator.itemgetter(3))


class GridOrigin:
    """The origin of an axis of `nl.mgrid`."""


class GridMaker:
    """`nl.mgrid`."""

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Grid | Index:
        if isinstance(key, slice):
            return arange(key.start or 0, key.stop, key.step or 1)
        indices = []
        for position, item in enumerate(key):
            line = arange(item.start or 0, item.stop, item.step or 1)
            after = (UNIT,) * (len(key) - position - 1)
            axis = line.axes[0]._replace(origin=GridOrigin())
            indices.append(Index(line.base, (*(UNIT,) * position, axis, *after)))
        return Grid(indices)


@dataclass(frozen=True)
class RuntimeSlice:
    """`nl.ds` from a register or a tile."""

    start: Any
    size: int


def ds(start: Any, size: Any) -> slice | RuntimeSlice:
    if type(start) is not int and hasattr(start, "layout"):
        return RuntimeSlice(start, size)
    return slice(start, start + size)


class Limit(NamedTuple):
    """A mask's effect on one axis: it keeps positions `start` to `stop`."""

    position: int
    rank: int
    axis: Axis
    start: int
    stop: int


def limits(masks: Iterable[Any]) -> list[Limit] | None:
    """What the masks cut from each axis; None if they leave nothing."""
    found = []
    for mask in masks:
        if not isinstance(mask, Mask):
            if mask is None or mask:
                continue
            return None
        for condition in mask.bounding():
            low, high = condition.bounds()
            if high < 0:
                return None
            if low < 0:
                found.append(_limit(condition))
    return found


def _limit(condition: Index) -> Limit:
    base = operator.index(condition.base) if isinstance(condition.base, Symbol) else condition.base
    varying = [i for i, axis in enumerate(condition.axes) if axis.step and axis.size > 1]
    if len(varying) != 1:
        raise KernelError(
            "trntune lacks masks that compare two axes; nisa.affine_select can do that"
        )
    axis = condition.axes[varying[0]]
    span = (-(base // axis.step), axis.size) if axis.step > 0 else (0, base // -axis.step + 1)
    return Limit(varying[0], len(condition.axes), axis, *span)
