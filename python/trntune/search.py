"""Minimises a Python function with the C library's search, through ask and tell."""

from __future__ import annotations

import ctypes
import json
import math
import time
from collections.abc import Callable, Mapping
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_size_t, c_uint64, c_void_p
from typing import Any

from trntune import binding
from trntune.errors import Error

_ASK_CANDIDATE, _ASK_ERROR = 0, 3

# Vetting each new leader keeps the search from being drawn to wrong choices, while that is quick.
_EARLY_VETTING_SECONDS = 1.5


class Unsearchable(Error):
    """Ends a search, where any other Error fails one choice."""


class _Candidate(ctypes.Structure):
    _fields_ = (("number", c_uint64), ("count", c_size_t), ("values", POINTER(c_char_p)))


def _labels(values: list[Any]) -> list[Any]:
    """Distinct whole numbers stand for themselves, which tells the search what lies near what."""
    if all(type(value) is int and abs(value) < 2**53 for value in values):
        return values
    return [f"choice{index}" for index in range(len(values))]


def _ask(search: c_void_p) -> _Candidate | None:
    candidate, failure = _Candidate(), binding.Failure()
    answer = binding.library()["trn_search_ask"](search, byref(candidate), byref(failure))
    if answer == _ASK_ERROR:
        raise Error(failure.message.decode(errors="replace"))
    return candidate if answer == _ASK_CANDIDATE else None


def minimize(
    score: Callable[[Mapping[str, Any]], float],
    params: Mapping[str, list[Any]],
    options: binding.Options,
    vet: Callable[[Mapping[str, Any]], None],
) -> dict[str, int]:
    """The index of each parameter's best value.

    A choice has failed if its score raises Error, or if `vet` does. That is slower, and is asked
    only of would-be winners.
    """
    labels = {name: _labels(values) for name, values in params.items()}
    space = json.dumps({"params": {name: list(dict.fromkeys(labels[name])) for name in labels}})
    search = c_void_p(binding.call("trn_search_new", c_void_p, space, options))
    scored: list[tuple[float, dict[str, int]]] = []
    vetted: list[dict[str, int]] = []
    failures: list[Error] = []
    patience = _EARLY_VETTING_SECONDS

    def choice_of(indices: dict[str, int]) -> dict[str, Any]:
        return {name: params[name][index] for name, index in indices.items()}

    try:
        while candidate := _ask(search):
            indices = {
                name: list(map(str, labels[name])).index(candidate.values[place].decode())
                for place, name in enumerate(params)
            }
            try:
                value = score(choice_of(indices))
                if patience > 0 and all(value < other for other, _ in scored):
                    started = time.monotonic()
                    vet(choice_of(indices))
                    vetted.append(indices)
                    patience -= time.monotonic() - started
                scored.append((value, indices))
            except Unsearchable:
                raise
            except Error as failure:
                value = math.inf
                failures.append(failure)
            number = c_uint64(candidate.number)
            binding.call("trn_search_tell", c_bool, search, number, c_double(value))
    finally:
        binding.library()["trn_search_free"](search)
    for _, indices in sorted(scored, key=lambda entry: entry[0]):
        try:
            if indices not in vetted:
                vet(choice_of(indices))
            return indices
        except Error as failure:
            failures.append(failure)
    raise Error(f"every choice of parameters failed; the first: {failures[0]}")
