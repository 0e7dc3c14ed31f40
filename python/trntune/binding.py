"""The C library through ctypes: options, the builder and programs."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import json
import os
import re
import warnings
import weakref
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from trntune.errors import Error, KernelError, UsageError

__all__ = ["Builder", "Error", "Failure", "Options", "Program", "call", "call_for_json", "library"]


class Failure(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 2044))
    BAD_USAGE, BROKEN_RULE = 2, 3

    def exception(self) -> Error:
        message = self.message.decode(errors="replace") or "out of memory"
        parts = re.fullmatch(r"(.*?):(\d+): (.* \[(\w+)\](?:\n.*)*)", message)
        if self.status != self.BROKEN_RULE or parts is None:
            return (UsageError if self.status == self.BAD_USAGE else Error)(message)
        error = KernelError(parts[3], parts[1], int(parts[2]))
        error.rule = parts[4]
        return error


def _library_path() -> str:
    if os.environ.get("TRNTUNE_LIBRARY"):
        return os.environ["TRNTUNE_LIBRARY"]
    package = Path(__file__).resolve().parent
    prefix = package / "../../../.."  # of <prefix>/share/trntune/python/trntune
    build = Path(os.environ.get("TRNTUNE_BUILD") or package / "../../build")
    for folder in (
        package,
        build,
        prefix / "lib",
        prefix / "lib64",
        *sorted(prefix.glob("lib/*-*")),
    ):
        for name in ("libtrntune.so", "libtrntune.so.0"):
            if (folder / name).is_file():
                return str(folder / name)
    return ctypes.util.find_library("trntune") or "libtrntune.so"


@functools.cache
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_library_path())
    except OSError as error:
        raise Error(f"cannot load trntune's C library ({error}); set TRNTUNE_LIBRARY") from None


def _to_c(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, _Handle):
        return value.handle
    return c_size_t(value) if isinstance(value, int) else value


def call(name: str, result_type: Any, *arguments: Any) -> Any:
    """Calls a function whose last parameter is a trn_error. Raises if it gives false or NULL."""
    function = library()[name]
    function.restype = result_type
    failure = Failure()
    result = function(*map(_to_c, arguments), ctypes.byref(failure))
    if not result:
        raise failure.exception()
    return result


def call_for_json(name: str, *arguments: Any) -> Any:
    """The same, for a function that returns JSON text for the caller to free."""
    text = c_void_p(call(name, c_void_p, *arguments))
    try:
        return json.loads(ctypes.string_at(text))
    finally:
        ctypes.CDLL(None).free(text)


class _Handle:
    """Owns a C object."""

    def __init__(self, address: int, release: str) -> None:
        self.handle = c_void_p(address)
        self._release = weakref.finalize(self, library()[release], self.handle)


_Log = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, c_char_p)
_WARNING, _DUMP = 2, 4  # of trn_log_level


class Options(_Handle):
    """The command's flags, with `_` for `-`. True turns a switch on, and a list repeats a flag."""

    def __init__(self, **flags: Any) -> None:
        super().__init__(call("trn_options_new", c_void_p), "trn_options_free")
        for name, value in flags.items():
            for item in value if isinstance(value, list) else [value]:
                if item is not None and item is not False:
                    text = None if item is True else str(item)
                    call("trn_options_set", c_bool, self, name.replace("_", "-"), text)

    @contextmanager
    def relaying_messages(self) -> Iterator[None]:
        """Afterwards, prints what the kernel printed, and raises Python's warnings for the rest."""
        messages: list[tuple[int, bytes]] = []
        log = _Log(lambda _, level, text: messages.append((level, text)))
        library().trn_options_set_log(self.handle, log, None)
        try:
            yield
        finally:
            library().trn_options_set_log(self.handle, None, None)
            for level, text in messages:
                if level == _DUMP:
                    print(text.decode(errors="replace"), end="")
                elif level == _WARNING:
                    warnings.warn(text.decode(errors="replace"), stacklevel=1)


_Retrace = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, ctypes.POINTER(Failure))
_Reference = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p, ctypes.POINTER(Failure))


class _CheckRequest(ctypes.Structure):
    _fields_ = (
        ("program", c_void_p),
        ("against", c_void_p),
        ("reference", _Reference),
        ("context", c_void_p),
    )


class Program(_Handle):
    """A compiled trn_program."""

    source_folder: object = None  # keeps a temporary file that the library may read again

    def __init__(self, address: int) -> None:
        super().__init__(address, "trn_program_free")

    def on_retrace(self, retrace: Callable[[bytes], Program]) -> None:
        """See `trn_program_on_retrace`."""

        def answer(_: int, observations: bytes, failure: Any) -> int | None:
            try:
                program = retrace(observations)
            except BaseException as error:  # nothing can be raised through C
                message = (str(error) or type(error).__name__).encode(errors="replace")
                failure[0] = Failure(1, message[: Failure.message.size - 1])
                return None
            program._release.detach()
            return program.handle.value

        self._retrace = _Retrace(answer)
        library().trn_program_on_retrace(self.handle, self._retrace, None)

    def latency_ns(self, options: Options) -> int:
        latency = ctypes.c_uint64()
        call("trn_predict_latency", c_bool, self, options, ctypes.byref(latency))
        return latency.value

    def check(
        self,
        options: Options,
        against: Program | None = None,
        reference: Callable[[Path], None] | None = None,
    ) -> Any:
        """See `trn_check_program`. What `reference` raises is raised from here."""
        raised: list[BaseException] = []

        def compute(_: int, folder: bytes, failure: Any) -> bool:
            assert reference is not None
            try:
                reference(Path(os.fsdecode(folder)))
            except BaseException as error:  # nothing can be raised through C
                raised.append(error)
                failure[0] = Failure(1, b"the reference failed")
            return not raised

        callback = _Reference(compute) if reference else _Reference()
        request = _CheckRequest(self.handle, against.handle if against else None, callback)
        try:
            return call_for_json("trn_check_program", ctypes.byref(request), options)
        except Error:
            if not raised:
                raise
        raise raised[0]


class Builder(_Handle):
    """See include/trntune/builder.h."""

    def __init__(self, name: str, options: Options) -> None:
        super().__init__(call("trn_builder_new", c_void_p, name, options), "trn_builder_free")

    def target(self) -> Any:
        function = library()["trn_builder_target"]
        function.restype = c_char_p
        return json.loads(function(self.handle))

    def define(self, text: str, data: bytes = b"") -> None:
        call("trn_builder_define", c_bool, self, text, data, len(data))

    def append(self, words: array[int]) -> None:
        address, count = words.buffer_info()
        call("trn_builder_append", c_bool, self, c_void_p(address), count)

    def finish(self, options: Options) -> Program:
        return Program(call("trn_builder_finish", c_void_p, self, options))
