"""`trntune score`, as the command's child process. src/driver/score.c is the other side."""

from __future__ import annotations

import functools
import json
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TextIO, TypeVar

from trntune import tracer
from trntune.errors import Error, UsageError
from trntune.scoring.pool import score_all
from trntune.scoring.task import Task
from trntune.tracer.loading import reference
from trntune.tracer.loading.absent import stand_ins
from trntune.tracer.loading.arguments import parse_value
from trntune.tracer.loading.child import BAD_USAGE, FAILED

Number = TypeVar("Number", int, float)


class _Flags:
    """From words such as "--jobs=2"."""

    def __init__(self, words: Sequence[str]) -> None:
        self.all: defaultdict[str, list[str]] = defaultdict(list)
        for name, _, value in (word.removeprefix("--").partition("=") for word in words):
            self.all[name].append(value)

    def text(self, name: str) -> str | None:
        return next(iter(self.all[name]), None)

    def number(self, name: str, kind: type[Number]) -> Number | None:
        try:
            return kind(self.all[name][0]) if self.all[name] else None
        except ValueError:
            raise UsageError(f"--{name} takes a number, and not '{self.text(name)}'") from None


def _task_of(flags: _Flags) -> Task:
    passed_on = ("target", "model", "ml-model-directory", "grid", "nki")
    seconds, memory = flags.number("child-timeout", float), flags.number("child-memory", int)
    return Task(
        call_flags=[f"{name}={value}" for name in ("arg", "param") for value in flags.all[name]],
        function=flags.text("function") or Task.function,
        has_reference=bool(flags.all["reference"]),
        against=flags.text("against"),
        compile_flags={
            **{name.replace("-", "_"): flags.text(name) for name in passed_on},
            "trip_count": flags.number("trip-count", int),
            "disable_dge": bool(flags.all["disable-dge"]),
        },
        check_flags={name: flags.all[name] for name in ("input", "seed", "tolerance")},
        wants_findings=bool(flags.all["findings"]),
        seconds=Task.seconds if seconds is None else seconds,
        memory_mib=Task.memory_mib if memory is None else memory,
    )


def _reference_of(flags: _Flags) -> Callable[[Path], None] | None:
    name = flags.text("reference")
    if name is None:
        return None
    function = tracer.load(name)
    names = getattr(function, "__globals__", {})
    args = [parse_value(text, names=names) for text in flags.all["arg"]]
    pairs = (text.partition("=") for text in flags.all["param"])
    kwargs = {key.strip(): parse_value(text, True, names) for key, _, text in pairs}
    Task(kwargs=kwargs).checked()
    return functools.partial(
        reference.compute, function=function, kernel=function, args=args, kwargs=kwargs
    )


def _names(candidates: Sequence[str]) -> Iterator[str]:
    for candidate in candidates:
        if candidate != "-":
            yield candidate
            continue
        with open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as lines:
            yield from filter(None, map(str.strip, lines))


def _score(words: list[str], out: TextIO) -> None:
    end = words.index("--")
    flags = _Flags(words[:end])
    task, jobs = _task_of(flags).checked(), flags.number("jobs", int)
    with closing(score_all(_names(words[end + 1 :]), task, _reference_of(flags), jobs)) as scores:
        for score in scores:
            print(json.dumps(score), file=out, flush=True)


def main(answer: str, words: list[str]) -> int:
    """If it fails, it leaves a message in the file `answer`."""
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the reference may print
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with stand_ins(), suppress(BrokenPipeError):
            _score(words, out)
    except (Error, KeyboardInterrupt) as error:
        Path(answer).write_text(str(error) or "interrupted", encoding="utf-8", errors="replace")
        return BAD_USAGE if isinstance(error, UsageError) else FAILED
    sys.stdout.flush()
    return 0
