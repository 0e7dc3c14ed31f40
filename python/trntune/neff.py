"""The default `neff_command`: compiles the call in launch.json to file.neff with the installed NKI.

It follows AWS's documentation for both generations of NKI, and has not met either. Both compile a
kernel by calling it on NumPy arrays, and save the NEFF before they try to run it.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

NEFF = Path("file.neff")


def _load(path: Path, function: str) -> Any:
    sys.path.insert(0, str(path.resolve().parent))
    spec = importlib.util.spec_from_file_location(f"measured_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function)


def _value(text: str, package: str) -> Any:
    import numpy

    from trntune.tracer.loading.arguments import Shape, parse_value
    from trntune.tracer.values.dtypes import DType

    value = parse_value(text, or_string=True)
    if isinstance(value, DType):
        name = "bool_" if value.name == "bool" else value.name
        return getattr(importlib.import_module(f"{package}.language"), name)
    if isinstance(value, Shape):
        name = value.dtype.name
        is_builtin = not name.startswith(("bfloat", "float8"))
        dtype = name if is_builtin else getattr(importlib.import_module("ml_dtypes"), name)
        return numpy.zeros(value.shape, dtype)
    return value


def _legacy_grid(text: str) -> Any:
    from trntune.tracer.packages.launch import parse_grid

    language = importlib.import_module("neuronxcc.nki.language")

    def spell(axis: Any) -> Any:
        if axis.cores == 1:
            return axis.programs
        order = (axis.programs, language.nc(axis.cores))
        return language.spmd_dim(*(order if axis.interleaved else reversed(order)))

    return tuple(map(spell, parse_grid(text)))


def _call(launch: dict[str, Any]) -> None:
    kernel = _load(Path(launch["file"]), launch["function"])
    is_legacy = type(kernel).__module__.startswith("neuronxcc") or "nki" not in sys.modules
    package = "neuronxcc.nki" if is_legacy else "nki"
    nki = importlib.import_module(package)
    if is_legacy:
        flag = f"--logical-nc-config={launch['lnc']}"
        kernel = nki.baremetal(save_neff_name=str(NEFF), additional_compile_opt=flag)(kernel)
        if "grid" in launch:
            kernel = kernel[_legacy_grid(launch["grid"])]
    else:
        kernel = (kernel if hasattr(kernel, "__getitem__") else nki.jit(kernel))[launch["lnc"]]
    kernel(
        *(_value(text, package) for text in launch["args"]),
        **{name: _value(text, package) for name, text in launch["params"].items()},
    )


def build() -> None:
    launch = json.loads(Path("launch.json").read_bytes())
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        artifacts = Path(scratch, "artifacts").resolve()
        # NKI reads these when it is imported.
        os.environ["NKI_ARTIFACTS_DIR"] = str(artifacts)
        os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"] = launch["target"]
        os.environ["NEURON_LOGICAL_NC_CONFIG"] = str(launch["lnc"])
        # NKI starts the neuronx-cc on PATH, and this Python's environment may not be activated.
        os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        try:
            _call(launch)
        except ModuleNotFoundError as error:
            sys.exit(
                f"error: {sys.executable} has no module '{error.name}'. Set TRNTUNE_PYTHON to a "
                'Python with the Neuron SDK, or set "neff_command"'
            )
        except Exception:
            # A machine with no chip fails to run the kernel, after it has compiled.
            if not NEFF.exists() and not any(artifacts.rglob("*.neff")):
                raise
        for built in sorted(artifacts.rglob("*.neff"))[:1]:
            shutil.move(built, NEFF)


if __name__ == "__main__":
    # Python put this file's folder first. Its parent goes last, so that it hides no package.
    sys.path.append(os.path.dirname(os.path.realpath(sys.path.pop(0))))
    build()
