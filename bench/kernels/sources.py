"""Finds the public kernels in a folder of checkouts, each with its arguments and its reference."""

from __future__ import annotations

import functools
import json
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from cases import BF16, LIBRARY, MEASURED, TUTORIALS, Case
from references import Array

ROOT = Path(__file__).resolve().parents[2]
KERNEL = re.compile(
    r"^@nki[._](?:jit|baremetal|benchmark|profile).*?^def (\w+)|^def (nki_\w+)", re.M | re.S
)
TENSOR = re.compile(r"(\w+)\[([\d,]+)\]")
INTEGERS = {"u8": np.uint8, "u32": np.uint32, "s32": np.int32}


@dataclass
class Entry:
    group: str
    name: str
    flags: list[str] | None  # the input and its flags; None if no arguments are known for it
    values: Callable[[], tuple[list[Array], list[Array]]] | None = None  # inputs, and results
    tolerance: float = 1e-4
    environment: dict[str, str] = field(default_factory=dict)
    family: str = ""  # of a measured row
    value_flags: list[str] | None = None  # in place of `flags`, for a reduced size


def as_floats(x: Array) -> Array:
    """bf16 travels as uint16."""
    return (x.astype(np.uint32) << 16).view(np.float32) if x.dtype == np.uint16 else x


def as_list(results: Any) -> list[Array]:
    return list(results) if isinstance(results, tuple | list) else [results]


def random_values(case: Case) -> tuple[list[Array], list[Array]]:
    generator, inputs = np.random.default_rng(0), []
    for dtype, sizes in TENSOR.findall(case.args):
        shape = [int(size) for size in sizes.split(",")]
        x = generator.random(shape, np.float32) * 2 - 1
        if dtype in INTEGERS:
            x = generator.integers(0, 256, shape).astype(INTEGERS[dtype])
        inputs.append((x.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bf16" else x)
    inputs = list(case.prepare(inputs))
    assert case.reference is not None
    return inputs, as_list(case.reference(*map(as_floats, inputs)))


def look_up(table: dict[str, Any], name: str) -> Any:
    return next((value for pattern, value in table.items() if fnmatchcase(name, pattern)), None)


def entry_of(group: str, name: str, reference: str, case: Case | None) -> Entry:
    if case is None:
        return Entry(group, name, None)
    flags = [reference, *(f"--arg={arg}" for arg in case.args.split()), *case.flags.split()]
    values = None if case.reference is None else lambda: random_values(case)
    return Entry(group, name, flags, values, case.tolerance)


def tutorials(folder: Path) -> Iterator[Entry]:
    places = ("*/nki/examples", "*/src/nki_samples/tutorials", "*/contributed")
    for top in sorted(top for place in places for top in folder.glob(place)):
        for file in sorted(top.rglob("*.py")):
            for found in KERNEL.finditer(file.read_text()):
                function = found[1] or found[2]
                group, name = (
                    top.relative_to(folder).parts[0],
                    f"{file.relative_to(top)}::{function}",
                )
                case = look_up(TUTORIALS, f"{file.name}::{function}")
                yield entry_of(group, name, f"{file}::{function}", case)


def library(folder: Path) -> Iterator[Entry]:
    for top in sorted(folder.glob("*/src/nkilib_src/nkilib"))[:1]:
        decorated = {
            f"{file.relative_to(top)}::{found[1]}"
            for file in top.rglob("*.py")
            for found in KERNEL.finditer(file.read_text())
            if found[1] and not found[1].startswith("_")
        }
        for name in sorted(decorated | LIBRARY.keys()):
            yield entry_of("nki-library", name, f"{top}/{name}", LIBRARY.get(name))


def nkibench_files(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Each problem's kernel, and the file of its inputs and reference."""
    return {
        name: (summary.parent / files["kernel"], summary.parent / files["task"])
        for summary in sorted(folder.glob("*/NKIBench/summary.json"))[:1]
        for name, problem in json.loads(summary.read_text()).items()
        for case in problem["cases"].values()
        for files in case["impls"]
    }


@functools.lru_cache(maxsize=1)
def nkibench_inputs(task: Path) -> tuple[list[Any], list[Any]]:
    """For the reference, and for the kernel."""
    module = runpy.run_path(str(task))
    np.random.seed(0)
    inputs = module["get_inputs"]()
    return inputs, module["transform_to_nki_inputs"](inputs)


@functools.lru_cache(maxsize=1)
def nkibench_values(task: Path) -> tuple[list[Array], list[Array]]:
    inputs, given = nkibench_inputs(task)
    return [x for x in given if np.ndim(x)], as_list(runpy.run_path(str(task))["forward"](*inputs))


def nkibench(folder: Path, wanted: re.Pattern[str]) -> Iterator[Entry]:
    for kernel, task in nkibench_files(folder).values():
        if wanted.search(f"NKIBench {kernel.name}"):  # its inputs are slow to make
            flags = [f"{kernel}::kernel", "--target=trn1", "--disable-dge"]
            for x in nkibench_inputs(task)[1]:
                flags += ["--arg", f"{x.dtype}{list(x.shape)}" if np.ndim(x) else repr(float(x))]
            yield Entry("NKIBench", kernel.name, flags, functools.partial(nkibench_values, task))


def measured(table: Path, folder: Path, scratch: Path) -> Iterator[Entry]:
    sys.path.insert(0, str(ROOT / "bench/accuracy"))
    import rows

    problems = nkibench_files(folder)
    for row in rows.read_rows(table):
        try:
            launch = rows.prepare(row, folder, scratch)
        except rows.MissingSourceError:
            yield Entry("measured", row["id"], None, family=row["family"])
            continue
        entry = Entry("measured", row["id"], launch.flags(), family=row["family"])
        entry.environment = launch.environment()
        problem = re.fullmatch(r"nkibench_(\w+)_trn\d", entry.family)
        if problem and problem[1] in problems:
            entry.values = functools.partial(nkibench_values, problems[problem[1]][1])
            entry.tolerance = BF16 if "bf16" in row["id"] else entry.tolerance
        elif case := look_up(MEASURED, f"{entry.family}::{launch.function}"):
            case = replace(case, args=case.args or " ".join(launch.args))
            entry.values, entry.tolerance = functools.partial(random_values, case), case.tolerance
            entry.value_flags = replace(launch, args=case.args.split()).flags()
        yield entry
