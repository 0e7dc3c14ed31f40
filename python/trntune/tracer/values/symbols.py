"""Integers that depend on the index of a loop whose body is traced only once.

A symbol supports what an offset in a loop program can hold: sums, multiples, `//` and `%` by a
constant. Anything else needs its value. That raises `Retrace`, and the kernel is traced again with
the loops concerned run iteration by iteration.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias


class Retrace(BaseException):
    """Asks for a new trace without the shortcuts at `sites`. No kernel catches it by accident."""

    def __init__(self, sites: Iterable[Hashable]) -> None:
        super().__init__()
        self.sites = frozenset(sites)


class Unproven(NamedTuple):
    """Among the sites of a `Retrace`: only running this loop can show what it does."""

    site: Hashable


@dataclass(eq=False)
class Loop:
    """A loop's index, which runs from 0 to `high`."""

    site: Hashable
    number: int
    high: int
    low: int = 0
    is_open: bool = True
    is_on_trial: bool = False  # its trace will be compared with one that ran it in full

    def loops(self) -> set[Loop]:
        return {self}


@dataclass(frozen=True)
class Division:
    """The quotient or the remainder of a sum by a positive constant."""

    terms: frozenset[tuple[Atom, int]]
    constant: int
    divisor: int
    is_remainder: bool
    low: int
    high: int

    def numerator(self) -> Symbol:
        return Symbol(dict(self.terms), self.constant)

    def loops(self) -> set[Loop]:
        return self.numerator().loops()


Atom: TypeAlias = Loop | Division


def _needs_value(self: Symbol, *_: object) -> Any:
    return operator.index(self)


class Symbol:
    """`constant` plus the sum of `coefficient * atom`. It has at least one term."""

    __slots__ = ("constant", "terms")
    __array_ufunc__ = None  # NumPy scalars then leave arithmetic to us

    def __init__(self, terms: dict[Atom, int], constant: int) -> None:
        self.terms = terms
        self.constant = constant

    def loops(self) -> set[Loop]:
        return {loop for atom in self.terms for loop in atom.loops()}

    def __repr__(self) -> str:
        """Text with the index in it may be only a name, or may be a key."""
        unproven = [Unproven(loop.site) for loop in self.loops() if not loop.is_on_trial]
        if unproven:
            raise Retrace(unproven)
        return "<loop index>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __index__(self) -> NoReturn:
        raise Retrace(loop.site for loop in self.loops())

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Symbol):
            terms = dict(self.terms)
            for atom, coefficient in other.terms.items():
                terms[atom] = terms.get(atom, 0) + coefficient
            return _sum(terms, self.constant + other.constant)
        if not self._is_integer(other):
            return NotImplemented
        return Symbol(self.terms, self.constant + int(other))

    def __mul__(self, other: Any) -> Any:
        if not self._is_integer(other):
            return NotImplemented
        factor = int(other)
        return _sum({atom: c * factor for atom, c in self.terms.items()}, self.constant * factor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return (
            self + other * -1
            if isinstance(other, Symbol) or self._is_integer(other)
            else NotImplemented
        )

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Any:
        return divmod(self, other)[0]

    def __mod__(self, other: Any) -> Any:
        return divmod(self, other)[1]

    def __divmod__(self, other: Any) -> Any:
        if not self._is_integer(other) or other <= 0:
            operator.index(self)
        divisor = int(other)
        whole = _sum({a: c // divisor for a, c in self.terms.items() if c % divisor == 0}, 0)
        rest = _sum({a: c for a, c in self.terms.items() if c % divisor}, self.constant)
        low, high = (bound // divisor for bound in bounds(rest))
        if isinstance(rest, int) or low == high:
            return whole + low, rest - low * divisor
        if bounds(rest)[0] < 0:  # a loop program divides only what is not negative
            operator.index(rest)
        terms = frozenset(rest.terms.items())
        quotient = Division(terms, rest.constant, divisor, False, low, high)
        remainder = Division(terms, rest.constant, divisor, True, 0, divisor - 1)
        return whole + Symbol({quotient: 1}, 0), Symbol({remainder: 1}, 0)

    def _is_integer(self, other: object) -> bool:
        if hasattr(other, "__index__"):
            return True
        if hasattr(other, "__float__"):
            operator.index(self)
        return False

    def _compare(self, other: Any, test: Callable[[int, int], bool]) -> Any:
        """Answers if the answer is the same in every iteration."""
        if not isinstance(other, Symbol) and not self._is_integer(other):
            return NotImplemented
        difference = self - other
        low, high = bounds(difference)
        answers = {test(value, 0) for value in (low, high, min(max(0, low), high))}
        return answers.pop() if len(answers) == 1 else operator.index(difference)

    def __lt__(self, other: Any) -> Any:
        return self._compare(other, operator.lt)

    def __le__(self, other: Any) -> Any:
        return self._compare(other, operator.le)

    def __gt__(self, other: Any) -> Any:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Any) -> Any:
        return self._compare(other, operator.ge)

    def __eq__(self, other: Any) -> Any:
        return self._compare(other, operator.eq)

    def __ne__(self, other: Any) -> Any:
        return self._compare(other, operator.ne)

    def __bool__(self) -> bool:
        return bool(self != 0)

    __array__ = __pos__ = __trunc__ = __rdivmod__ = _needs_value
    __hash__ = __float__ = __abs__ = __invert__ = __rfloordiv__ = __rmod__ = _needs_value
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __round__ = _needs_value
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _needs_value
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _needs_value


Integer: TypeAlias = int | Symbol


def _sum(terms: dict[Atom, int], constant: int) -> Integer:
    terms = {atom: coefficient for atom, coefficient in terms.items() if coefficient}
    return Symbol(terms, constant) if terms else constant


def integer(value: Any) -> Integer:
    """An index as a plain integer or a symbol."""
    return value if isinstance(value, Symbol) else operator.index(value)


def bounds(value: Integer) -> tuple[int, int]:
    """The least and the greatest that `value` can be."""
    if isinstance(value, int):
        return value, value
    low = high = value.constant
    for atom, coefficient in value.terms.items():
        ends = (coefficient * atom.low, coefficient * atom.high)
        low += min(ends)
        high += max(ends)
    return low, high
