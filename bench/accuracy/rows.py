"""Turns a row of kernels.tsv into a kernel file and the flags that trace it.

The sources are other people's checkouts, in folders named OWNER+REPO@COMMIT. Most
rows name a function that runs as it stands. The others hold their kernel in a string
literal or a manual page, or set a constant inside it: those are copied to a scratch
folder first.

Run as a script, it prints one `trntune sim` command per row.
"""

import argparse
import ast
import csv
import json
import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LEGACY_IMPORTS = """\
import math
import numpy as np
import neuronxcc.nki as nki
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import neuronxcc.nki.typing as nt
from neuronxcc.nki.language import par_dim
"""
CURRENT_IMPORTS = "import nki\nimport nki.isa as nisa\nimport nki.language as nl\n"

# nki-autotune published loop orders and tiles per block, but not where the loads sit.
# Each operand is loaded inside both of its loops, as a blocked matmul usually does.
# The package's own __init__ and `tabulate` serve its test harness only.
META_GEMM = """\
import sys, types
sys.path.insert(0, {root!r})
sys.modules.setdefault("tabulate", types.ModuleType("tabulate"))
sys.modules["autotune.gemm"] = types.ModuleType("autotune.gemm")
sys.modules["autotune.gemm"].__path__ = [{root!r} + "/autotune/gemm"]
import neuronxcc.nki as nki
from autotune.gemm.config import GEMMConfig
from autotune.gemm.kernels import MetaGEMM

def axis(size, tile, per_block):
    tiles = -(-size // tile)
    return dict(size=size, tile_size=tile, num_blocks=tiles // per_block,
                tiles_per_block=per_block, block_size=per_block * tile, total_tiles=tiles)

@nki.jit
def {function}(lhs, rhs, loop_order, k_tiles, m_tiles, n_tiles):
    k, n = rhs.shape
    m = lhs.shape[1 if {transposed} else 0]
    config = GEMMConfig(axis(m, 128, m_tiles), axis(n, 512, n_tiles),
                        axis(k, 128, k_tiles), 2, 2, loop_order)
    return MetaGEMM({transposed}, config)(lhs, rhs)
"""

# Other sources timed AWS's tutorial kernels too, or started from them.
SAME_KERNEL = {
    "autocomp_mamba": "docs_mamba",
    "nkibench_mamba": "docs_mamba",
    "autocomp_gemm": "docs_matmul",
    "labs_matmul": "docs_matmul",
    "ubenchx_dma_store": "ubenchx_dma_load",
    "ubenchx_psum_dual": "ubenchx_psum_copy",
}

# The kernels that neither this model nor an earlier one was shaped on: all that were new when its
# form last changed, but for those whose misses had already been studied. No fit sees them either.
SET_ASIDE = {"cs149_transpose", "kiln_delta_rule", "kiln_topk_mask", "ubenchx_psum_copy"}


class MissingSourceError(Exception):
    """The folder of sources lacks what a row needs."""


@dataclass(frozen=True)
class Row:
    """One published measurement."""

    fields: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.fields[column]

    @property
    def measured_ns(self) -> float:
        return float(self["latency_us"]) * 1000

    @property
    def is_profiled(self) -> bool:
        """Whether the time is a profile's total, which is longer than a benchmark's."""
        return bool(re.search("profil|explorer", self["method"]))

    @property
    def kernel(self) -> str:
        """What is left out of a fit together: a family at every size and on every chip."""
        words = self["family"].split("_")[:-1]
        name = "_".join(w for w in words if not re.fullmatch(r"[a-z]?\d+|bf16|f32|fp8", w))
        return SAME_KERNEL.get(name, name)

    @property
    def is_set_aside(self) -> bool:
        return self.kernel in SET_ASIDE


@dataclass(frozen=True)
class Launch:
    """How to trace a row."""

    file: Path
    function: str
    target: str
    args: list[str]
    params: dict[str, Any]
    grid: int | None
    disable_dge: bool
    python_path: list[Path]

    def flags(self) -> list[str]:
        """The input and flags of `trntune sim` or `trntune compile`."""
        flags = [f"{self.file}::{self.function}", "--target", self.target]
        for arg in self.args:
            flags += ["--arg", arg]
        for name, value in self.params.items():
            flags += ["--param", f"{name}={value!r}"]
        if self.grid:
            flags += ["--grid", str(self.grid)]
        if self.disable_dge:
            flags.append("--disable-dge")
        return flags

    def environment(self) -> dict[str, str]:
        paths = ":".join(map(str, self.python_path))
        return {"PYTHONPATH": paths} if paths else {}


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return [Row(r) for r in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def _string_literal(text: str, first: int, last: int) -> str:
    literal = "\n".join(text.split("\n")[first - 1 : last])
    code: str = ast.literal_eval(literal[literal.index("=") + 1 :].rstrip().rstrip(","))
    return LEGACY_IMPORTS + code


def _code_block(text: str, line: int) -> str:
    """The indented reStructuredText block around a line."""
    lines = text.split("\n")
    first = last = line - 1
    while not lines[first - 1][:1].strip():
        first -= 1
    while last < len(lines) and not lines[last][:1].strip():
        last += 1
    return CURRENT_IMPORTS + textwrap.dedent("\n".join(lines[first:last]))


def _set_constants(text: str, constants: dict[str, Any]) -> str:
    for name, value in constants.items():
        text = re.sub(rf"(?m)^(\s*{name} = ).*$", rf"\g<1>{value!r}", text)
    return text


def prepare(row: Row, sources: Path, scratch: Path) -> Launch:
    """Finds the row's kernel under `sources`, writing it to `scratch` if it needs editing."""
    root = (sources / f"{row['repo'].replace('/', '+')}@{row['commit']}").resolve()
    file = root / row["path"]
    if not file.is_file():
        raise MissingSourceError(f"{file} does not exist")
    text = file.read_text(encoding="utf-8")
    params = json.loads(row["params"] or "{}")
    grid = params.pop("grid", None)

    edited = None
    if span := re.search(r"string literal on lines (\d+)-(\d+)", row["notes"]):
        edited = _string_literal(text, int(span[1]), int(span[2]))
    elif line := re.search(r"code block with its def on line (\d+)", row["notes"]):
        edited = _code_block(text, int(line[1]))
    elif "params are constants" in row["notes"]:
        edited, params = _set_constants(text, params), {}
    elif row["function"].endswith("_meta_gemm"):
        transposed = row["function"].startswith("lhsT")
        edited = META_GEMM.format(root=str(root), function=row["function"], transposed=transposed)
    if edited is not None:
        scratch.mkdir(parents=True, exist_ok=True)
        file = scratch / (row["id"].replace("/", "__") + ".py")
        file.write_text(edited, encoding="utf-8")

    library = sorted(sources.resolve().glob("aws-neuron+nki-library@*/src/nkilib_src"))
    return Launch(
        file=file,
        function=row["function"],
        target=row["chip"],
        args=row["args"].split(";"),
        params=params,
        grid=grid,
        disable_dge="--disable-dge" in row["flags"],
        python_path=library[-1:] if "nkilib" in text else [],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the command that predicts each row.")
    parser.add_argument("table", type=Path, help="kernels.tsv")
    parser.add_argument("sources", type=Path, help="folder of OWNER+REPO@COMMIT checkouts")
    parser.add_argument("scratch", type=Path, help="folder for extracted kernels")
    arguments = parser.parse_args()
    for row in read_rows(arguments.table):
        launch = prepare(row, arguments.sources, arguments.scratch)
        settings = [f"{name}={value}" for name, value in launch.environment().items()]
        print(shlex.join(["env", *settings, "trntune", "sim", *launch.flags()]), "#", row["id"])


if __name__ == "__main__":
    main()
