"""The record of a trace: the calls to make on a `trn_builder` (see include/trntune/builder.h).

Definitions are JSON and are made once. Each instruction then adds only a few integers to `words`.
"""

from __future__ import annotations

import json
from array import array
from collections.abc import Hashable
from typing import Any, NamedTuple

from trntune.tracer.values.symbols import Atom, Loop, Retrace, Symbol

WORDS_HELD = 1 << 18  # keeps the list of Python integers short

_is_number = int.__instancecheck__


class Definition(NamedTuple):
    text: str
    data: bytes


class Tape:
    def __init__(self) -> None:
        self.entries: list[Definition | array[int]] = []
        self.words: list[Any] = []  # not yet among the entries
        self.definitions = 0
        self.tensors = 0
        self.instructions = 0
        self.accesses: dict[int, int] = {}  # of each instruction's definition
        self.returned: Any = None  # by the kernel, with shapes for its tensors
        self._expressions: dict[Hashable, int] = {}

    def define(self, description: dict[str, Any], data: bytes = b"") -> int:
        self.entries.append(Definition(json.dumps(description), data))
        self.definitions += 1
        return self.definitions

    def add_tensor(self, form: int) -> int:
        """Adds a tensor of a defined form, and gives its number."""
        self.words.append(form)
        self.tensors += 1
        return self.tensors

    def end_words(self) -> None:
        if not self.words:
            return
        if not all(map(_is_number, self.words)):
            self.words = [word if _is_number(word) else self._encode(word) for word in self.words]
        self.entries.append(array("q", self.words))
        self.words = []

    def _encode(self, word: Symbol | Retrace) -> int:
        if isinstance(word, Retrace):  # it stands for a tile that a shortcut left without storage
            raise word
        ended = [loop.site for loop in word.loops() if not loop.is_open]
        if ended:
            raise Retrace(ended)
        return -self._expression(word, {})

    def _expression(self, symbol: Symbol, last_step: dict[str, int]) -> int:
        terms = tuple((self._atom(atom), factor) for atom, factor in symbol.terms.items())
        key = (terms, symbol.constant, *last_step.items())
        if key not in self._expressions:
            self._expressions[key] = self.define(
                {"sum": terms, "plus": symbol.constant, **last_step}
            )
        return self._expressions[key]

    def _atom(self, atom: Atom) -> int:
        if isinstance(atom, Loop):
            return atom.number
        return self._expression(
            atom.numerator(), {"modulo" if atom.is_remainder else "divide": atom.divisor}
        )
