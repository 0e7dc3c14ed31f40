"""`@trntune.autotune`: a kernel that picks its own parameters, by simulation."""

from __future__ import annotations

import contextvars
import copy
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from trntune import binding, choice_cache, tracer
from trntune.errors import Error
from trntune.judge import FLAGS, Judge
from trntune.search import minimize
from trntune.tracer.loading.arguments import replace_tensors
from trntune.tracer.recording.recorder import ACTIVE

_ORACLE = ("target", "model", "ml_model_directory")
_SEARCH = ("search", "max_evals", "timeout", "seed")


def _shapes(value: Any) -> Any:
    return replace_tensors(value, "", lambda shape, _: shape)


class Autotuned:
    """A kernel that is called with its best parameters for the arguments' shapes.

    A parameter that the caller gives is left as given.
    """

    __wrapped__: Any

    def __init__(
        self, kernel: Any, params: Mapping[str, Iterable[Any]], settings: Mapping[str, Any]
    ) -> None:
        functools.update_wrapper(self, kernel, updated=())
        self._signature = inspect.signature(tracer.unwrap(kernel))
        self._params = {name: list(values) for name, values in params.items()}
        self._settings = dict(settings)
        self._choices = choice_cache.Choices()
        try:
            self._signature.bind_partial(**self._params)
        except TypeError as error:
            raise Error(f"cannot tune {tracer.unwrap(kernel).__name__}: {error}") from None
        for name, values in self._params.items():
            if not values:
                raise Error(f"the parameter {name} has no values to choose from")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        grid = self._settings.get("grid")
        kernel = self.__wrapped__ if grid is None else self.__wrapped__[grid]
        return kernel(*args, **kwargs, **self.best(*args, **kwargs))

    def __getitem__(self, grid: Any) -> Autotuned:
        return self._with(grid=grid)

    def _with(self, **settings: Any) -> Autotuned:
        other = copy.copy(self)
        other._settings = self._settings | {name: on for name, on in settings.items() if on}
        return other

    def best(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The parameters that this call would be given. The first call for a shape searches."""
        tracing = ACTIVE.get()
        if tracing is not None:  # the trace's chip decides, and the search traces on its own
            on_chip = self._with(target=tracing.chip.name)
            return contextvars.Context().run(on_chip.best, *_shapes(args), **_shapes(kwargs))
        given = {*kwargs, *list(self._signature.parameters)[: len(args)]}
        params = {name: values for name, values in self._params.items() if name not in given}
        if not params:
            return {}
        args, kwargs = _shapes(args), _shapes(kwargs)
        bundle = self._settings["ml_model_directory"]
        for_tracer = {
            name: on for name, on in self._settings.items() if name not in _SEARCH + FLAGS
        }

        def trace(choice: Mapping[str, Any]) -> binding.Program:
            return tracer.trace(self.__wrapped__, args, {**kwargs, **choice}, **for_tracer)

        def values(indices: Mapping[str, int]) -> dict[str, Any]:
            return {name: params[name][index] for name, index in indices.items()}

        def score(indices: Mapping[str, int]) -> float | None:
            try:
                return self._latency_ns(trace(values(indices)))
            except Error:
                return None

        problem = choice_cache.Problem(
            self.__wrapped__,
            call=choice_cache.describe([args, sorted(kwargs.items()), params, self._settings]),
            files=[
                *map(Path, self._settings["input"]),
                *sorted(Path(bundle).glob("*") if bundle else ()),
            ],
            counts={name: len(listed) for name, listed in params.items()},
            score=score,
            search=lambda: self._search(params, Judge(self._settings, trace)),
        )
        return values(self._choices.choose(problem))

    def _latency_ns(self, program: binding.Program) -> float:
        oracle = binding.Options(**{name: self._settings[name] for name in _ORACLE})
        return program.latency_ns(oracle)

    def _search(self, params: Mapping[str, list[Any]], judge: Judge) -> dict[str, int]:
        options = binding.Options(**{name: self._settings[name] for name in _SEARCH})
        return minimize(
            lambda choice: self._latency_ns(judge.screened(choice)), params, options, judge.vet
        )


def autotune(
    params: Mapping[str, Iterable[Any]],
    *,
    target: str | None = None,
    model: str | None = None,
    ml_model_directory: str | os.PathLike[str] | None = None,
    trip_count: int | None = None,
    search: str | None = None,
    max_evals: int | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    input: Sequence[str | os.PathLike[str]] = (),
    tolerance: float | None = None,
    allow_different_results: bool = False,
) -> Callable[[Any], Autotuned]:
    """Decorates a kernel, outside its `@nki.jit`. `params` lists each keyword's values.

    The first values are the baseline. A choice is passed over if it trips the kernel's own assert,
    does not fit the chip, or gives other results than the baseline. The other keywords are the
    flags of `trntune tune`.
    """
    if not isinstance(params, Mapping) or not all(
        isinstance(values, Iterable) and not isinstance(values, str) for values in params.values()
    ):
        raise Error('give each keyword a list of values, as in @autotune(params={"TILE": [1, 2]})')
    listed = {name: list(values) for name, values in params.items()}
    settings = {
        "target": target,
        "model": model,
        "ml_model_directory": ml_model_directory,
        "trip_count": trip_count,
        "search": search,
        "max_evals": max_evals,
        "timeout": timeout,
        "seed": seed,
        "input": [os.path.abspath(path) for path in input],
        "tolerance": tolerance,
        "allow_different_results": allow_different_results,
    }
    return lambda kernel: Autotuned(kernel, listed, settings)
