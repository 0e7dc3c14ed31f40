"""Holds each choice of a kernel's parameters to the first that compiles."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from ctypes import c_bool, c_void_p
from typing import Any

from trntune import binding
from trntune.errors import Error
from trntune.search import Unsearchable

FLAGS = ("input", "tolerance", "allow_different_results")


class Judge:
    def __init__(
        self, settings: Mapping[str, Any], trace: Callable[[Mapping[str, Any]], binding.Program]
    ) -> None:
        self._options = binding.Options(**{name: settings[name] for name in FLAGS})
        self._trace = trace
        self._baseline: binding.Program | None = None
        self._programs: list[tuple[Mapping[str, Any], binding.Program]] = []  # first and last

    def _compiled(self, choice: Mapping[str, Any]) -> binding.Program:
        for known, program in self._programs:
            if all(known[name] is choice[name] for name in choice):
                return program
        program = self._trace(choice)
        self._programs[1:] = [(choice, program)]
        return program

    def screened(self, choice: Mapping[str, Any]) -> binding.Program:
        """Raises Error if it has a problem that the baseline lacks, or does less."""
        program = self._compiled(choice)
        if self._baseline is None:
            try:
                binding.call("trn_check_baseline", c_bool, program, self._options)
            except Error as error:
                raise Unsearchable(f"the baseline, {dict(choice)}: {error}") from None
            self._baseline = program
        binding.call("trn_check_candidate", c_bool, program, self._baseline, self._options)
        return program

    def vet(self, choice: Mapping[str, Any]) -> None:
        """Raises Error if its values are not the baseline's."""
        program = self._compiled(choice)
        if program is not self._baseline:
            how = binding.call("trn_check_winner", c_void_p, program, self._baseline, self._options)
            ctypes.CDLL(None).free(c_void_p(how))
