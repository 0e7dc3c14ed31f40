"""The tracer as the command's child process. src/kernel/trace.c is the other side."""

from __future__ import annotations

import gc
import json
import struct
import sys
import zlib
from contextlib import suppress
from typing import Any, BinaryIO

from trntune.errors import KernelError
from trntune.tracer.loading import helpers, loader
from trntune.tracer.loading.absent import stand_ins
from trntune.tracer.loading.arguments import parse_value
from trntune.tracer.loading.tracing import record, unwrap
from trntune.tracer.packages.launch import parse_grid
from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.recording.settings import Chip, Settings
from trntune.tracer.recording.tape import Definition

FAILED, BAD_USAGE = 3, 4


def _write(file: BinaryIO, recorded: Recorder) -> None:
    for entry in recorded.tape.entries:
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


def _parse(chip: Chip, options: list[str], names: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `record`, from the command's options as NAME=VALUE."""
    args, kwargs, others = [], {}, {}
    for name, _, value in (option.partition("=") for option in options):
        if name == "arg":
            args.append(parse_value(value, names=names))
        elif name == "param":
            keyword, equals, text = value.partition("=")
            if not equals or not keyword.strip().isidentifier():
                raise KernelError(f"--param takes NAME=VALUE, not '{value}'")
            kwargs[keyword.strip()] = parse_value(text, or_string=True, names=names)
        else:
            others[name] = value
    trip_count = int(others["trip-count"]) if "trip-count" in others else None
    return {
        "args": args,
        "kwargs": kwargs,
        "settings": Settings(chip, trip_count, "disable-dge" in others),
        "grid": parse_grid(others["grid"]) if "grid" in others else None,
    }


def main(arguments: list[str]) -> int:
    """Leaves the record in the file named first, or else a message."""
    path, target, reference, *options = arguments
    gc.disable()  # a trace makes many objects and hardly any cycles
    status = FAILED
    with open(path, "wb") as file:
        try:
            sys.argv = [reference.rpartition("::")[0]]
            with stand_ins():
                kernel = loader.load(reference)
                names, status = unwrap(kernel).__globals__, BAD_USAGE
                request, status = _parse(Chip(**json.loads(target)), options, names), FAILED
                _write(file, record(kernel, **request))
            for name, _, value in (option.partition("=") for option in options):
                if name == "internal-imports-digest":
                    _write_imports_digest(value)
        except KernelError as error:
            place = f"{reference}: " if error.file is None and status == FAILED else ""
            file.write(f"{place}{error}".encode(errors="replace"))
            return status
    return 0
