"""Judges a finished trace, and puts what it finds on the tape."""

from __future__ import annotations

import ast
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

from trntune.tracer.recording.evidence import Call
from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.rules import calls, collectives, legacy_calls, scopes, subset, syntax
from trntune.tracer.rules.syntax import Breach, Function
from trntune.tracer.values.layout import SHARED_HBM
from trntune.tracer.values.place import Place
from trntune.tracer.values.tile import Tile


def _made(call: Call) -> Tile | None:
    """The tensor in HBM that a call made, if it made one."""
    is_made = call.function.__name__ == "ndarray" and not call.result.layout.on_chip
    return call.result if is_made else None


class _Judge:
    """`function` is the one that was asked for. It may be the host's, and launch the kernels."""

    def __init__(self, active: Recorder, function: Callable[..., Any]) -> None:
        self.active, self.function = active, function
        self.arguments, self.results = active.evidence.arguments, active.evidence.results
        self.places = active.sources.places
        self.calls = list(active.evidence.calls.values())
        self.executed = set(self.places.values())
        code = function.__code__
        self.source = syntax.source_of(function)
        self.entry = Place(code.co_filename, code.co_firstlineno)
        if self.source:
            self.entry = self.source.at(self.source.tree)
        launched = [inspect.unwrap(kernel) for kernel, _ in active.evidence.launches]
        self.is_kernel = function in launched or not launched
        self.kernels = [function] if self.is_kernel else launched
        self.named = syntax.reachable(filter(inspect.isfunction, self.kernels))

    def functions(self) -> set[Function]:
        """With methods, and others that only the trace shows to be called."""
        found = set(self.named.values())
        for place in {self.places[call.site] for call in self.calls}:
            holders = syntax.around(place)
            if holders and found.isdisjoint(holders) and holders[-1] != self.source:
                found.add(holders[-1])
        return found

    def each_call(self, judge: Callable[[calls.Arguments], calls.Findings]) -> Iterator[Breach]:
        for call in self.calls:
            for rule, detail in judge(calls.Arguments(call, self.active.chip)):
                yield Breach(rule, self.places[call.site], detail)

    def place_of(self, tensor: Tile) -> Place:
        made = (call for call in self.calls if isinstance(call.result, Tile))
        sites = (call.site for call in made if call.result.storage is tensor.storage)
        return self.places.get(next(sites, 0), self.entry)


class _CurrentJudge(_Judge):
    def breaches(self) -> Iterator[Breach]:
        yield Breach("current_api", self.entry, "this release has no package nki")
        yield from self.each_call(calls.judge_call)
        yield from self.each_call(collectives.judge_call)
        for function in self.functions():
            yield from subset.judge_function(function, self.executed)
        for named, source in self.named.items():
            yield from subset.judge_closure(named, source)
            yield from subset.judge_decorators(source)
        if self.is_kernel:
            yield from self._boundary()

    def _boundary(self) -> Iterator[Breach]:
        defaults = inspect.signature(self.function).parameters
        for name, parameter in defaults.items():
            stands_in = "ReplicaGroup" in str(parameter.annotation)  # --arg cannot spell one
            if isinstance(self.arguments.get(name, parameter.default), list) and not stands_in:
                yield Breach("list_argument", self.entry, f"the argument `{name}` is a list")
        if not self.results:
            yield Breach("no_result", self.entry, "the kernel returns nothing")
        asked = {
            id(tensor.storage): calls.Arguments(call, self.active.chip)["buffer"]
            for call in self.calls
            if (tensor := _made(call)) is not None
        }
        for result in self.results:
            memory = str(asked.get(id(result.storage), result.buffer))
            if memory != str(SHARED_HBM):
                yield Breach("result_memory", self.place_of(result), f"a result is in {memory}")


class _LegacyJudge(_Judge):
    def breaches(self) -> Iterator[Breach]:
        yield Breach("legacy_api", self.entry, "this release has no package neuronxcc.nki")
        yield from self.each_call(legacy_calls.judge_call)
        if self.active.placements:
            yield from self.each_call(legacy_calls.judge_allocated_call)
            yield from self._scratch_tensors()
        for function in self.functions():
            blocks = scopes.Blocks(function, self.executed)
            yield from blocks.breaches
            yield from self._shared_tensors(function, blocks.scope_lines)
            yield from self._annotations(function)
        if self.is_kernel:
            yield from self._launches()
            yield from self._boundary()

    def _calls_in(self, function: Function, lines: range) -> Iterator[Call]:
        for call in self.calls:
            file, line = self.places[call.site]
            if file == function.file and line in lines:
                yield call

    def _scratch_tensors(self) -> Iterator[Breach]:
        returned = [result.storage for result in self.results]
        for call in self.calls:
            if (tensor := _made(call)) is not None and tensor.storage not in returned:
                yield Breach("allocated_hbm", self.places[call.site], "this tensor is no result")

    def _shared_tensors(self, function: Function, scoped: set[int]) -> Iterator[Breach]:
        is_method = [arg.arg for arg in function.tree.args.args[:1]] == ["self"]
        is_kernel = is_method or function in map(self.named.get, self.kernels)
        for call in self._calls_in(function, syntax.lines_of(function.tree)):
            place, tensor = self.places[call.site], _made(call)
            if tensor is None or tensor.buffer is not SHARED_HBM:
                continue
            if place.line in scoped or not is_kernel:
                where = "in a loop or under a condition" if is_kernel else "by a helper"
                yield Breach("shared_hbm_scope", place, f"this tensor is made {where}")

    def _annotations(self, function: Function) -> Iterator[Breach]:
        for node, sizes in scopes.annotated_shapes(function):
            for call in self._calls_in(function, syntax.lines_of(node)):
                if call.function.__name__ != syntax.callee(node) or call.result is None:
                    continue
                shape = list(call.result.shape)
                if [n for n in shape if n > 1] != [n for n in sizes if n > 1]:
                    detail = f"the shape is {shape}, and the annotation says {sizes}"
                    yield Breach("annotated_shape", function.at(node), detail)

    def _launches(self) -> Iterator[Breach]:
        for (function, site), grid in self.active.evidence.launches.items():
            if site and grid:
                detail = f"{function.__name__} is launched over a grid within a kernel"
                yield Breach("nested_grid", self.places[site], detail)

    def _mutable(self) -> set[str]:
        if self.source is None:
            return set(self.arguments)
        declared = (n for n in ast.walk(self.source.tree.args) if isinstance(n, ast.arg))
        return {n.arg for n in declared if n.annotation and "mutable" in ast.unparse(n.annotation)}

    def _boundary(self) -> Iterator[Breach]:
        for result in (result for result in self.results if result.layout.on_chip):
            yield Breach("tensor_results", self.place_of(result), f"a result is in {result.buffer}")
        if not self.results:  # in the oldest convention, the results are parameters
            return
        mutable, returned = self._mutable(), [result.storage for result in self.results]
        for name, value in self.arguments.items():
            if not isinstance(value, Tile):
                continue
            if name not in mutable:
                detail = f"the parameter `{name}` is written, and is not mutable"
                self.active.tape.define(
                    {
                        "rule": "immutable_parameter",
                        "detail": detail,
                        "if_written": value.storage.number,
                    }
                )
            elif self.source and value.storage not in returned:
                yield Breach("mutable_parameter", self.entry, f"`{name}` is not returned")


def judge(active: Recorder, function: Callable[..., Any]) -> None:
    places, noted = active.sources.places, active.evidence.breaches
    found = [Breach(rule, places[site], detail) for (rule, site), detail in noted.items()]
    found += (_LegacyJudge if active.legacy else _CurrentJudge)(active, function).breaches()
    if os.environ.get("NKI_COMPILER_FRONTEND") == "standard":  # as for AWS's compiler
        found = [breach for breach in found if breach.rule not in subset.PARSER_RULES]
    for rule, place, detail in sorted(set(found), key=lambda breach: (breach.place, breach)):
        source = active.sources.source_at(place, function.__name__)
        active.tape.define({"rule": rule, "source": source, "detail": detail})
