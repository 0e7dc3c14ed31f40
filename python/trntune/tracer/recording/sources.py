"""The places in a kernel's source that its instructions and tensors come from."""

from __future__ import annotations

from collections.abc import Hashable
from types import FrameType

from trntune.tracer.recording.tape import Tape
from trntune.tracer.values.place import Place, is_ours


class Sources:
    def __init__(self, tape: Tape) -> None:
        self.places: dict[int, Place] = {}
        self._tape = tape
        self._sources: dict[Hashable, int] = {}
        self._code: list[object] = []  # keeps the ids in `_sources` unique

    def locate(self, frame: FrameType) -> int:
        """The source of the call that `frame` is making."""
        back = frame.f_back or frame
        key = (id(frame.f_code), frame.f_lasti, id(back.f_code), back.f_lasti)
        source = self._sources.get(key)
        if source is None:
            if is_ours(frame) and back is not frame:
                return self.locate(back)
            self._code += (frame.f_code, back.f_code)
            caller = 0 if is_ours(back) else self._source(back, 0)
            source = self._sources[key] = self._source(frame, caller)
        return source

    def _source(self, frame: FrameType, caller: int) -> int:
        code = frame.f_code
        return self.source_at(Place(code.co_filename, frame.f_lineno), code.co_name, caller)

    def source_at(self, place: Place, function: str, caller: int = 0) -> int:
        key = (place, caller)
        if key not in self._sources:
            source = {
                "file": place.file,
                "line": place.line,
                "function": function,
                "caller": caller,
            }
            self._sources[key] = self._tape.define(source)
            self.places[self._sources[key]] = place
        return self._sources[key]
