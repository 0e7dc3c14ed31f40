"""The places in a kernel's source that its instructions and tensors come from."""

from __future__ import annotations

from collections.abc import Hashable
from types import FrameType

from trntune.tracer.recording.names import variable_for
from trntune.tracer.recording.tape import Tape
from trntune.tracer.values.place import Place, is_ours


class Sources:
    def __init__(self, tape: Tape) -> None:
        self.places: dict[int, Place] = {}
        self.variables: dict[int, str] = {}  # the name for a tensor that is made there
        self.originals: dict[int, int] = {}  # of the sources that differ only in that name
        self._named_further_up: set[int] = set()
        self._tape = tape
        self._sources: dict[Hashable, int] = {}
        self._code: list[object] = []  # keeps the ids in `_sources` unique

    def locate(self, frame: FrameType, declares: bool = False) -> int:
        """The source of the call that `frame` is making."""
        back = frame.f_back or frame
        key = (id(frame.f_code), frame.f_lasti, id(back.f_code), back.f_lasti)
        source = self._sources.get(key)
        if source is None:
            if is_ours(frame) and back is not frame:
                return self.locate(back, declares)
            self._code += (frame.f_code, back.f_code)
            caller = 0 if is_ours(back) else self._source(back, 0)
            source = self._source(frame, caller)
            variable, depth = variable_for(frame)
            if declares and self.variables.get(source, variable) != variable:
                # As in `a, b = tile(), tile()`.
                original = source
                source = self._define(self.places[original], frame.f_code.co_name, caller)
                self.originals[source] = original
            self._sources[key], self.variables[source] = source, variable
            if depth > 2:
                self._named_further_up.add(source)
        return source

    def locate_declaration(self, frame: FrameType) -> int:
        """As `locate`, with callers up to the one that keeps what helpers have handed on."""
        source = self.locate(frame, declares=True)
        if source not in self._named_further_up or frame.f_back is None:
            return source
        source = self._source(frame, self.locate_declaration(frame.f_back))
        if source not in self.variables:
            self.variables[source] = variable_for(frame)[0]
        return source

    def _source(self, frame: FrameType, caller: int) -> int:
        code = frame.f_code
        return self.source_at(Place(code.co_filename, frame.f_lineno), code.co_name, caller)

    def source_at(self, place: Place, function: str, caller: int = 0) -> int:
        key = (place, caller)
        if key not in self._sources:
            self._sources[key] = self._define(place, function, caller)
        return self._sources[key]

    def _define(self, place: Place, function: str, caller: int) -> int:
        source = self._tape.define(
            {"file": place.file, "line": place.line, "function": function, "caller": caller}
        )
        self.places[source] = place
        return source
