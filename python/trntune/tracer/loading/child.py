"""The tracer as the command's child process. src/kernel/child.c is the other side."""

from __future__ import annotations

import gc
import inspect
import json
import struct
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from trntune.errors import KernelError, UsageError
from trntune.tracer.loading import helpers, loader, overrides
from trntune.tracer.loading.absent import stand_ins
from trntune.tracer.loading.arguments import parse_value, with_fields
from trntune.tracer.loading.refusal import tape_of
from trntune.tracer.loading.tracing import unwrap
from trntune.tracer.packages.launch import parse_grid
from trntune.tracer.recording.branches import read_observations
from trntune.tracer.recording.settings import Chip, Settings
from trntune.tracer.recording.tape import Definition, Tape

FAILED, BAD_USAGE = 3, 4


class _Call(NamedTuple):
    args: list[Any]
    kwargs: dict[str, Any]
    others: dict[str, Any]


def _write(file: BinaryIO, tape: Tape) -> None:
    for entry in tape.entries:
        if isinstance(entry, Definition):
            text, data = entry.text.encode() + b"\0", entry.data
        else:
            text, data = b"", entry.tobytes()
        file.writelines((struct.pack("=QQ", len(text), len(data)), text, data))


def _write_imports_digest(path: str) -> None:
    """A checksum of each of the user's modules that is loaded."""
    with open(path, "w", encoding="utf-8") as digest:
        for name, file in sorted(helpers.loaded().items()):
            with suppress(OSError), open(file, "rb") as source:
                print(name, zlib.crc32(source.read()), file=digest)


def _load(name: str, options: Sequence[str]) -> overrides.Loaded:
    given = (option.split("=", 2) for option in options if option.startswith("param="))
    return overrides.load(name, {parts[1].strip(): parts[2] for parts in given if parts[2:]})


def _parse(options: Sequence[str], loaded: overrides.Loaded) -> _Call:
    """From the command's options, as NAME=VALUE."""
    function = unwrap(loaded.kernel)
    call, names = _Call([], {}, {}), function.__globals__
    taken = inspect.signature(function).parameters
    for name, _, value in (option.partition("=") for option in options):
        keyword, equals, text = value.partition("=")
        try:
            if name == "arg":
                call.args.append(parse_value(value, names=names))
            elif name == "param" or (name == "internal-offered-param" and keyword.strip() in taken):
                if not equals or not all(map(str.isidentifier, keyword.strip().split("."))):
                    raise KernelError(f"--param takes NAME=VALUE, not '{value}'")
                if name == "param" or keyword.strip() not in call.kwargs:
                    call.kwargs[keyword.strip()] = parse_value(text, or_string=True, names=names)
            else:
                call.others[name] = parse_grid(value) if name == "grid" else value
        except KernelError as error:
            raise UsageError(str(error)) from None
    kwargs = {key: value for key, value in call.kwargs.items() if key not in loaded.names}
    return _Call(*with_fields(function, call.args, kwargs), call.others)


def load_call(name: str, options: Sequence[str]) -> tuple[Any, list[Any], dict[str, Any]]:
    """The kernel and its arguments. Its modules stay as each --param has edited them."""
    loaded = _load(name, options)
    return loaded.kernel, *_parse(options, loaded)[:2]


def _trace(answer: BinaryIO, target: str, name: str, *options: str) -> None:
    sys.argv = [name.rpartition("::")[0]]
    try:
        loaded = _load(name, options)
        kernel, (args, kwargs, others) = loaded.kernel, _parse(options, loaded)
        trip_count = int(others["trip-count"]) if "trip-count" in others else None
        path = others.get("internal-observations")
        observations = read_observations(Path(path).read_bytes()) if path else None
        chip = Chip(**json.loads(target))
        marks_loops = "marks-loops" in others
        if marks_loops and trip_count is not None:
            trip_count = max(trip_count, 2)  # or a run-time loop would not show as a loop
        watched = [one.partition("=")[2] for one in options if one.startswith("save-tile=")]
        disables_dge = "disable-dge" in others
        settings = Settings(chip, trip_count, disables_dge, observations, marks_loops, watched)
        _write(answer, tape_of(kernel, args, kwargs, settings, others.get("grid")))
    except KernelError as error:
        raise (error if error.file else KernelError(f"{name}: {error}")) from None
    if "internal-imports-digest" in others:
        _write_imports_digest(others["internal-imports-digest"])


def _reference(answer: BinaryIO, function: str, kernel: str, *options: str) -> None:
    """The arrays lie beside the answer."""
    from trntune.tracer.loading import reference  # a trace does not wait for NumPy

    sys.argv = [function.rpartition("::")[0]]
    folder = Path(answer.name).parent
    if not kernel:
        return reference.compute(folder, loader.load(function))
    loaded = _load(kernel, options)
    args, kwargs, _ = _parse(options, loaded)
    expected = loader.load_edited(function, loaded.edit)
    return reference.compute(folder, expected, unwrap(loaded.kernel), args, kwargs)


def main(arguments: list[str]) -> int:
    """Takes a job and a file, in which it leaves the job's answer or else a message."""
    job, path, *rest = arguments
    gc.disable()  # a trace makes many objects and hardly any cycles
    with open(path, "wb") as answer:
        try:
            with stand_ins():
                (_trace if job == "trace" else _reference)(answer, *rest)
        except (KernelError, UsageError) as error:
            answer.write(str(error).encode(errors="replace"))
            return BAD_USAGE if isinstance(error, UsageError) else FAILED
    return 0
