"""Unrolls the loops of two tapes, to tell whether they are the same program."""

from __future__ import annotations

import json
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from trntune.tracer.recording.pace import check_length
from trntune.tracer.recording.tape import Definition, Tape


@dataclass
class _Loop:
    number: int
    count: int
    body: list[Any] = field(default_factory=list)
    instructions: int = 0  # of one iteration


class _Tensor(NamedTuple):
    number: int
    form: Hashable


class _Instruction(NamedTuple):
    number: int
    form: Hashable
    accesses: list[tuple[int, int]]  # a tensor and an offset


class _Unroller:
    """Its events count tensors by first use and instructions by place, as no tape does."""

    def __init__(self, tape: Tape, watched: Collection[int] = ()) -> None:
        self.repeating = 0  # of the watched loops, the last to go past its first iteration
        self._watched = watched
        self._sums: dict[int, dict[str, Any]] = {}
        self._indices: dict[int, int] = {}
        self._untouched: dict[int, Hashable] = {}
        self._tensors: dict[int, int] = {}
        self._instructions: dict[int, int] = {}
        self._count = 0
        self._program = self._parse(tape)
        check_length(self._program.instructions)

    def _parse(self, tape: Tape) -> _Loop:
        nest, forms = [_Loop(0, 1)], [("", b"")]
        tensors = instructions = 0
        for entry in tape.entries:
            if isinstance(entry, Definition):
                fields = json.loads(entry.text)
                for number_on_this_tape in ("source", "site"):
                    fields.pop(number_on_this_tape, None)
                self._define(len(forms), fields, nest)
                forms.append((json.dumps(fields), entry.data))
                continue
            words = iter(entry)
            for form in words:
                if form in tape.accesses:
                    accesses = [(next(words), next(words)) for _ in range(tape.accesses[form])]
                    instructions += 1
                    nest[-1].instructions += 1
                    nest[-1].body.append(_Instruction(instructions, forms[form], accesses))
                else:
                    tensors += 1
                    nest[-1].body.append(_Tensor(tensors, forms[form]))
        return nest[0]

    def _define(self, number: int, fields: dict[str, Any], nest: list[_Loop]) -> None:
        kind = next(iter(fields))
        if kind == "sum":
            self._sums[number] = fields
        elif kind == "loop":
            nest.append(_Loop(number, fields["count"]))
        elif kind == "end":
            loop = nest.pop()
            nest[-1].body.append(loop)
            nest[-1].instructions += loop.count * loop.instructions
        elif kind not in ("file", "tensor", "opcode"):
            nest[-1].body.append(fields)

    def _value(self, number: int) -> int:
        if number in self._indices:
            return self._indices[number]
        fields = self._sums[number]
        total: int = fields["plus"]
        for term, factor in fields["sum"]:
            total += factor * self._value(term)
        divisor: int = fields.get("modulo") or fields.get("divide", 1)
        return total % divisor if "modulo" in fields else total // divisor

    def _touch(self, tensor: int) -> Hashable:
        if tensor not in self._untouched:
            return self._tensors[tensor]
        self._count += 1
        self._tensors[tensor] = self._count
        return self._untouched.pop(tensor)

    def _action(self, fields: dict[str, Any]) -> dict[str, Any]:
        if "output" in fields:
            return fields | {"output": self._touch(fields["output"])}
        if "after" in fields:
            return {key: self._instructions.get(number) for key, number in fields.items()}
        return fields

    def events(self, loop: _Loop | None = None) -> Iterator[object]:
        loop = loop or self._program
        for index in range(loop.count):
            self._indices[loop.number] = index
            if index and loop.number in self._watched:
                self.repeating = loop.number
            for item in loop.body:
                if type(item) is _Instruction:
                    self._instructions[item.number] = self._count = self._count + 1
                    accesses = [
                        (self._touch(tensor), self._value(-offset) if offset < 0 else offset)
                        for tensor, offset in item.accesses
                    ]
                    yield item.form, accesses
                elif type(item) is _Tensor:
                    self._untouched[item.number] = item.form
                elif type(item) is _Loop:
                    yield from self.events(item)
                else:
                    yield self._action(item)


def differing_loops(reference: Tape, trial: Tape, loops: Collection[int]) -> Collection[int]:
    """None of the trial's `loops` if both tapes unroll alike; else those that may be to blame."""
    unroller = _Unroller(trial, loops)
    if all(a == b for a, b in zip_longest(_Unroller(reference).events(), unroller.events())):
        return ()
    return [unroller.repeating] if unroller.repeating else loops
