"""XLA's SPMD partitioner, through jaxlib's compiler for the CPU.

jaxlib cannot run one pass alone. So a compile is started with dumps before and after that pass, and
is left unfinished once they are there. This must be a process of its own, which then ends.
"""

from __future__ import annotations

import os
import re
import threading
from pathlib import Path
from typing import Any

from trntune.errors import Error

_POLL_SECONDS = 0.02
_ENTRY = re.compile(r"^ENTRY .*?^}$", re.MULTILINE | re.DOTALL)
_ROOT = re.compile(r"^ *ROOT .*$", re.MULTILINE)
_LEAF = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_SHARDING = re.compile(rf", sharding=(\{{(?:[^{{}}]|{_LEAF})*\}})")
_ARRAY = re.compile(r"\w+\[([\d,]*)\]")


def _compile(module: bytes, form: str, devices: int, folder: Path) -> None:
    from jaxlib import _jax, xla_client

    is_shardy = b"sdy." in module
    source: Any = module.decode() if form == "stablehlo" else module
    if form == "text":
        source = _jax.hlo_module_from_text(module.decode()).as_serialized_hlo_module_proto()
    if form != "stablehlo":
        source = _jax.mlir.hlo_to_stablehlo(source)

    options = _jax.CompileOptions()
    options.num_partitions = devices
    build = options.executable_build_options
    build.use_spmd_partitioning = True
    build.use_shardy_partitioner = is_shardy
    build.allow_spmd_sharding_propagation_to_parameters = [True]
    build.allow_spmd_sharding_propagation_to_output = [True]
    build.debug_options.xla_dump_to = str(folder)
    build.debug_options.xla_dump_hlo_as_text = True
    build.debug_options.xla_dump_hlo_pass_re = "spmd-partitioning"
    client = xla_client.make_cpu_client(num_devices=devices)
    client.compile_and_load(source, xla_client.DeviceList(tuple(client.devices())), options)


def _dump(folder: Path, when: str) -> str | None:
    """None until it is whole."""
    texts = (
        path.read_text(errors="replace") for path in folder.glob(f"*.{when}_spmd-partitioning*")
    )
    return next((text for text in texts if _ENTRY.search(text)), None)


def _entry(text: str) -> str:
    return str(_ENTRY.findall(text)[0])


def _check_even(line: str) -> None:
    """The partitioner would pad the array, and its own size would be lost."""
    if not (sharding := _SHARDING.search(line)):
        return
    shapes = _ARRAY.findall(line.partition(" = ")[2])
    for shape, leaf in zip(
        shapes, re.findall(_LEAF, sharding[1][1:-1]) or [sharding[1]], strict=False
    ):
        tiles = re.match(r"\{devices=\[([\d,]+)\]", leaf)
        pairs = zip(shape.split(","), tiles[1].split(","), strict=False) if tiles and shape else ()
        if any(int(size) % int(count) for size, count in pairs):
            raise Error(f"a parameter or result of shape [{shape}] is not split evenly by {leaf}")


def _with_result_shardings(before: str, after: str) -> str:
    """The partitioned program has only those of its parameters."""
    old_root, root = (_ROOT.findall(_entry(text))[0] for text in (before, after))
    for line in [
        old_root,
        *(line for line in _entry(before).splitlines() if " parameter(" in line),
    ]:
        _check_even(line)
    stated = _SHARDING.search(old_root)
    count = len(_ARRAY.findall(re.split(r" [a-z][\w-]*\(", old_root.partition(" = ")[2])[0]))
    sharding = stated[1] if stated else "{" + ", ".join(["{replicated}"] * count) + "}"
    head, _, tail = after.rpartition(root)
    return f"{head}{_SHARDING.sub('', root)}, sharding={sharding}{tail}"


def partition(path: str, form: str, devices: str) -> str:
    """HLO text for one device. `form` is "stablehlo", "text" or "protobuf"."""
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="2", XLA_FLAGS="--xla_dump_large_constants=true")
    import jaxlib  # noqa: F401  (its absence is no failure of the compile)

    folder, failures = Path(path).parent / "dumps", []

    def attempt() -> None:
        try:
            _compile(Path(path).read_bytes(), form, int(devices), folder)
        except Exception as error:  # jaxlib has several classes of its own
            failures.append(str(error).strip()[:600])

    compiling = threading.Thread(target=attempt, daemon=True)
    compiling.start()
    while compiling.is_alive() and not _dump(folder, "after"):
        compiling.join(_POLL_SECONDS)
    before, after = _dump(folder, "before"), _dump(folder, "after")
    if not before or not after:
        raise Error(f"XLA cannot partition it: {failures[0] if failures else 'it left no dump'}")
    return _with_result_shardings(before, after)
