"""Shows each tile that a chosen source line writes, by a DevicePrint after it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from trntune.errors import KernelError
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.values.place import Place
from trntune.tracer.values.tile import Tile

_BY_SAVING = 1  # as in src/bir/shown.h


@instruction
def _show(tile: Tile) -> Instruction:
    return Instruction("DevicePrint", [], [tile], engine="SP", number=_BY_SAVING, list=tile.shape)


def _parse(text: str, own_file: str) -> Place:
    file, _, line = text.rpartition(":")
    if not line.strip().isdecimal():
        raise KernelError(f"name a line as 12 or as FILE.py:12, not as '{text}'")
    return Place(file or own_file, int(line))


def _names(wanted: Place, place: Place) -> bool:
    """A file may be given by the end of its path."""
    file = os.path.realpath(place.file)
    return wanted.line == place.line and (
        file == os.path.realpath(wanted.file) or file.endswith(os.sep + wanted.file)
    )


class Watcher:
    def __init__(self, active: Recorder, lines: Sequence[str], own_file: str) -> None:
        self._active = active
        self._unseen = {_parse(line, own_file) for line in lines}
        self._wanted = frozenset(self._unseen)
        self._wanted_at: dict[int, set[Place]] = {}

    def watches(self, site: int) -> bool:
        if site not in self._wanted_at:
            place = self._active.sources.places[site]
            self._wanted_at[site] = {one for one in self._wanted if _names(one, place)}
        return bool(self._wanted_at[site])

    def show(self, site: int, tile: Tile) -> None:
        if tile.is_indirect() or tile.layout.blocks or getattr(tile, "overrun", None):
            return  # no one access reads it back
        outer, self._active.site = self._active.site, site
        _show(tile)
        self._active.site = outer
        self._unseen -= self._wanted_at[site]

    def require_all_seen(self) -> None:
        if self._unseen:
            raise KernelError(
                "this line writes no tile; name one that calls an operation of NKI",
                *min(self._unseen),
            )
