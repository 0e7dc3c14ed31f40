"""What a piece of tracing added to the record, kept to be added again for other tiles."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.recording.tape import WORDS_HELD
from trntune.tracer.values.tile import Tile
from trntune.tracer.values.view import Storage


class _Slot(int):
    """A tensor's number, which remembers which of a call's tiles it came from."""

    position: int


def stand_in(tile: Tile, position: int) -> Tile:
    number = _Slot(tile.storage.number)
    number.position = position
    twin = copy.copy(tile)
    twin.storage = Storage(number)
    return twin


class Recipe(NamedTuple):
    words: list[Any]
    given: list[tuple[int, int, int]]  # an access's word, its tile, and its offset from that tile's
    made: list[tuple[int, int]]  # an access's word, and which of the new tensors it names
    tensors: int
    instructions: int

    def follow(self, active: Recorder, tiles: Sequence[Tile]) -> None:
        words = active.tape.words
        start = len(words)
        words += self.words
        for at, position, shift in self.given:
            tile = tiles[position]
            words[start + at] = tile.storage.number
            words[start + at + 1] = tile.offset + shift
        for at, nth in self.made:
            words[start + at] = active.tape.tensors + nth
        active.tape.tensors += self.tensors
        active.tape.instructions += self.instructions
        if len(words) > WORDS_HELD:
            active.end_words()


def watch(active: Recorder, tiles: Sequence[Tile], work: Callable[[], object]) -> Recipe | None:
    """Does `work`, which uses the stand-ins of `tiles`. None if it did more than add words."""
    words, start, tensors = active.tape.words, len(active.tape.words), active.tape.tensors
    state, instructions = (active.tape.definitions, len(active.constants)), active.tape.instructions
    work()
    if active.tape.words is not words or (active.tape.definitions, len(active.constants)) != state:
        return None
    recipe = Recipe(
        words[start:],
        [],
        [],
        active.tape.tensors - tensors,
        active.tape.instructions - instructions,
    )
    at = 0
    while at < len(recipe.words):
        end = at + 1 + 2 * active.tape.accesses.get(recipe.words[at], 0)
        for access in range(at + 1, end, 2):
            number, offset = recipe.words[access : access + 2]
            if isinstance(number, _Slot):
                offset -= tiles[number.position].offset
                recipe.given.append((access, number.position, offset))
            elif number > tensors:
                recipe.made.append((access, number - tensors))
            if not isinstance(offset, int):
                return None
        at = end
    return recipe
