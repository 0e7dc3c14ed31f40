"""Writes HLO text, an instruction at a time. The methods are named for XLA's operations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

Number = bool | int | float


class Origin(NamedTuple):
    """Where an instruction comes from in the user's model."""

    scope: str = ""
    file: str = ""
    line: int = 0


def braces(numbers: Iterable[object]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def _quoted(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(escaped) + '"'


def _identifier(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"layer_{name}"


@dataclass(frozen=True, eq=False)
class Form:
    """The type and shape of an array in a module."""

    module: Module
    type: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.type}[{','.join(map(str, self.shape))}]"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.type[0] in "fb"

    def like(self, shape: Iterable[int] | None = None, type: str | None = None) -> Form:
        return Form(self.module, type or self.type, self.shape if shape is None else tuple(shape))

    def resized(self, dimension: int, size: int) -> Form:
        return self.like((*self.shape[:dimension], size, *self.shape[dimension + 1 :]))

    def of(self, opcode: str, *operands: Value, **attributes: object) -> Value:
        """A new instruction with this form."""
        name = self.module.add(str(self), opcode, _names(operands), attributes)
        return Value(self.module, self.type, self.shape, name)

    def _element(self, number: Number) -> str:
        if self.type == "pred":
            return "true" if number else "false"
        if self.is_float:
            return repr(float(number))
        span = 1 << int(self.type[1:])
        least = -span // 2 if self.type[0] == "s" else 0
        return str((int(number) - least) % span + least)

    def _literal(self, elements: Any) -> str:
        if isinstance(elements, list):
            return braces(map(self._literal, elements))
        return self._element(elements)

    def constant(self, elements: Any) -> Value:
        """From a number, or lists that are nested as the shape is."""
        name = self.module.add(str(self), "constant", self._literal(elements), {})
        return Value(self.module, self.type, self.shape, name)

    def scalar(self, number: Number) -> Value:
        return self.like(()).constant(number)

    def full(self, number: Number) -> Value:
        return self.scalar(number).broadcast(self.shape, ())

    def iota(self, dimension: int) -> Value:
        return self.of("iota", iota_dimension=dimension)

    def take(self, x: Value | Number) -> Value:
        """`x` with this type and shape, by NumPy's rules."""
        return x.convert(self.type).expand(self.shape) if isinstance(x, Value) else self.full(x)


@dataclass(frozen=True, eq=False)
class Value(Form):
    """The result of an instruction."""

    name: str
    uniform: frozenset[int] = frozenset()  # dimensions along which it was broadcast
    known: Any = None  # its elements, if no input affects them and they have been worked out

    def apply(self, opcode: str, *others: Value | Number) -> Value:
        return self.of(opcode, self, *map(self.take, others))

    def __add__(self, other: Value | Number) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Value | Number) -> Value:
        return self.apply("subtract", other)

    def __mul__(self, other: Value | Number) -> Value:
        return self.apply("multiply", other)

    def __truediv__(self, other: Value | Number) -> Value:
        return self.apply("divide", other)

    def compare(self, direction: str, other: Value | Number) -> Value:
        return self.like(type="pred").of("compare", self, self.take(other), direction=direction)

    def where(self, condition: Value, otherwise: Value | Number) -> Value:
        return self.of("select", condition.expand(self.shape), self, self.take(otherwise))

    def convert(self, type: str) -> Value:
        if type == self.type:
            return self
        return replace(self.like(type=type).of("convert", self), uniform=self.uniform)

    def widened(self) -> Value:
        """In the type that PyTorch does its arithmetic in."""
        return self.convert("f32") if self.is_float and self.type != "f64" else self

    def reshape(self, shape: Iterable[int]) -> Value:
        form = self.like(shape)
        return self if form.shape == self.shape else form.of("reshape", self)

    def broadcast(self, shape: Iterable[int], dimensions: Sequence[int]) -> Value:
        form = self.like(shape)
        if form.shape == self.shape:
            return self
        spread = form.of("broadcast", self, dimensions=braces(dimensions))
        return replace(spread, uniform=frozenset(range(form.rank)) - set(dimensions))

    def expand(self, shape: Sequence[int]) -> Value:
        if tuple(shape) == self.shape:
            return self
        added = len(shape) - self.rank
        kept = [d for d, size in enumerate(self.shape, added) if d >= 0 and size == shape[d]]
        return self.reshape(shape[d] for d in kept).broadcast(shape, kept)

    def transpose(self, order: Sequence[int]) -> Value:
        form = self.like(self.shape[d] for d in order)
        return form.of("transpose", self, dimensions=braces(order))

    def move(self, source: int, destination: int) -> Value:
        order = [d for d in range(self.rank) if d != source]
        order.insert(destination, source)
        return self if source == destination else self.transpose(order)

    def reverse(self, dimensions: Iterable[int]) -> Value:
        return self.of("reverse", self, dimensions=braces(dimensions))

    def slice(self, dimension: int, start: int, count: int, step: int = 1) -> Value:
        if count == self.shape[dimension]:
            return self
        ranges = [f"[0:{size}]" for size in self.shape]
        ranges[dimension] = f"[{start}:{start + max((count - 1) * step + 1, 0)}:{step}]"
        return self.resized(dimension, count).of("slice", self, slice=braces(ranges))

    def pad(self, fill: Number, padding: Mapping[int, tuple[int, int, int]]) -> Value:
        """`padding` has the low, high and interior amounts of some dimensions."""
        amounts = [padding.get(d, (0, 0, 0)) for d in range(self.rank)]
        form = self.like(
            low + high + size + interior * max(size - 1, 0)
            for size, (low, high, interior) in zip(self.shape, amounts, strict=True)
        )
        text = "x".join("_".join(map(str, amount)) for amount in amounts)
        return form.of("pad", self, self.scalar(fill), padding=text)

    def identity(self, combiner: str) -> Value:
        """The scalar that `combiner` leaves others unchanged with."""
        if combiner in ("maximum", "minimum") and self.type != "pred":
            bits = int(re.sub(r"\D", "", self.type))
            least = -math.inf if self.is_float else -(1 << bits - 1) * (self.type[0] == "s")
            most = math.inf if self.is_float else least + (1 << bits) - 1
            return self.scalar(least if combiner == "maximum" else most)
        return self.scalar(combiner in ("multiply", "and", "minimum"))

    def reduce(self, combiner: str, dimensions: Sequence[int]) -> Value:
        form = self.like(size for d, size in enumerate(self.shape) if d not in dimensions)
        return form.of(
            "reduce",
            self,
            self.identity(combiner),
            dimensions=braces(dimensions),
            to_apply=self.module.combiner(combiner, self.type),
        )

    def reduce_in_place(self, combiner: str, dimensions: Sequence[int]) -> Value:
        others = [d for d in range(self.rank) if d not in dimensions]
        return self.reduce(combiner, dimensions).broadcast(self.shape, others)


def _names(values: Iterable[Value]) -> str:
    return ", ".join(value.name for value in values)


def _tuple_type(forms: Iterable[Form]) -> str:
    return f"({', '.join(map(str, forms))})"


def concatenate(parts: Sequence[Value], dimension: int) -> Value:
    form = parts[0].resized(dimension, sum(part.shape[dimension] for part in parts))
    return form.of("concatenate", *parts, dimensions=braces([dimension]))


def several(forms: Sequence[Form], opcode: str, *operands: Value, **attributes: Any) -> list[Value]:
    """The elements of an instruction whose result is a tuple."""
    module = forms[0].module
    whole = Value(
        module, "", (), module.add(_tuple_type(forms), opcode, _names(operands), attributes)
    )
    return [form.of("get-tuple-element", whole, index=i) for i, form in enumerate(forms)]


class Module:
    """The instructions so far. New ones get `origin`."""

    def __init__(self, name: str) -> None:
        self.name = _identifier(name)
        self.origin = Origin()
        self._lines: list[str] = []
        self._callees: dict[str, str] = {}
        self._parameters: dict[Value, str] = {}

    def add(self, type: str, opcode: str, operands: str, attributes: Mapping[str, object]) -> str:
        name = f"{opcode}.{len(self._lines)}"
        scope, file, line = self.origin
        place = f" source_file={_quoted(file)} source_line={line}" if file else ""
        fields = "".join(f", {key}={value}" for key, value in attributes.items())
        metadata = f", metadata={{op_name={_quoted(scope)}{place}}}" if scope else ""
        self._lines.append(f"  {name} = {type} {opcode}({operands}){fields}{metadata}")
        return name

    def parameter(self, name: str, form: Form, sharding: str = "") -> Value:
        value = Value(self, form.type, form.shape, f"{_identifier(name)}.p{len(self._parameters)}")
        named = f"sharding={sharding}, metadata={{op_name={_quoted(_identifier(name))}}}"
        self._parameters[value] = f", {named}" if sharding else ""
        return value

    def callee(self, name: str, types: Sequence[str], *body: str) -> str:
        """A computation on scalars of `types`, which `body` knows as p0, p1, and so on."""
        name = f"{name}_{'_'.join(types)}"
        parameters = [f"p{i} = {type}[] parameter({i})" for i, type in enumerate(types)]
        lines = [*parameters, *body[:-1], f"ROOT {body[-1]}"]
        self._callees[name] = f"{name} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
        return name

    def combiner(self, opcode: str, type: str) -> str:
        """The opcode "copy" keeps the second of the two."""
        operands = "p1" if opcode == "copy" else "p0, p1"
        return self.callee(opcode, [type, type], f"result = {type}[] {opcode}({operands})")

    def text(
        self,
        parameters: Sequence[Value],
        results: Sequence[Value],
        donations: Mapping[int, Value],
        devices: int = 1,
    ) -> str:
        """`donations` has, for some results, the parameter whose buffer each takes over."""
        aliases = ", ".join(
            f"{{{result}}}: ({parameters.index(given)}, {{}}, may-alias)"
            for result, given in donations.items()
        )
        header = f"HloModule {self.name}"
        header += f", input_output_alias={{ {aliases} }}" if aliases else ""
        header += f", num_partitions={devices}" if devices > 1 else ""
        declared = [
            f"  {given.name} = {given} parameter({number}){self._parameters[given]}"
            for number, given in enumerate(parameters)
        ]
        root = f"  ROOT results = {_tuple_type(results)} tuple({_names(results)})"
        entry = ["ENTRY main {", *declared, *self._lines, root, "}", ""]
        return "\n".join([header, "", *self._callees.values(), *entry])
