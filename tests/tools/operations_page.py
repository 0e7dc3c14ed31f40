"""Prints docs/operations.md from the tracer's own tables and docstrings."""

import inspect
import sys
import textwrap
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

from trntune.tracer.isa import constants
from trntune.tracer.packages import surface
from trntune.tracer.values import dtypes
from trntune.tracer.values.tile import Tile

HEAD = """\
# NKI operations

What each operation of NKI becomes when trntune [traces a kernel](kernels.md). Capitalised names
are [BIR opcodes](bir.md). Calling anything else is an error that names it.
`python3 tests/tools/operations_page.py` prints this page from the code.
"""

TABLES = {
    "nki.isa": "Where the kernel names no engine, the backend chooses one.",
    "nki.language": "Python's operators on tiles stand for these functions. A result that is "
    "assigned to a tile, or added to one in PSUM, is written there with no copy.",
    "nki.collectives": "One trace stands for every rank.",
    "nki.compiler": "`sbuf` and `psum` also have `alloc`, `mod_alloc` and `auto_alloc`.",
}
GENERATIONS = {"current": "", "legacy": "neuronxcc."}


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def paragraph(text):
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"


def table(module):
    """One row for the functions that the same generations have, and that become the same."""
    users, others = {}, set()
    for generation, prefix in GENERATIONS.items():
        for name, value in surface.contents().get(prefix + module, {}).items():
            if inspect.isroutine(value) and value.__doc__:
                summary = " ".join(value.__doc__.split("\n\n")[0].split())
                users.setdefault((name, summary), []).append(generation)
            elif not isinstance(value, dtypes.DType):
                others.add(name)
    rows = {}
    for (name, summary), generations in sorted(users.items()):
        rows.setdefault(("both" if generations[1:] else generations[0], summary), []).append(name)
    yield "| Operation | Generation | Becomes |\n|---|---|---|"
    for (generations, summary), names in rows.items():
        yield f"| {listed(names)} | {generations} | {summary.removesuffix('.')} |"
    yield ""
    yield paragraph(f"Also {listed(sorted(others - {name for name, _ in users}))}.")


def sections():
    yield HEAD
    for module, note in TABLES.items():
        yield from (f"## `{module}`\n", paragraph(note), *table(module))
    yield "## Tensors\n"
    members = set(dir(Tile)) - {"layout", "storage", "seen_as", "indexed", "free_size", "indirect"}
    yield paragraph(f"Members: {listed(sorted(name for name in members if name[0] != '_'))}.")
    yield paragraph(f"Types: {listed(dtype.name for dtype in dtypes.ALL)}.")
    yield "## Operators\n"
    yield paragraph("These may come from `nki.language` or from NumPy.")
    yield paragraph(f"For `op` and `reduce_op`: {listed(constants.ALU_OPERATORS)}.")
    yield paragraph(f"For `tensor_scalar`, also: {listed(constants.UNARY_OPERATORS)}.")
    yield paragraph(f"For `activation`: {listed(constants.ACTIVATION_FUNCTIONS)}.")
    yield "## Not supported\n"
    for module, names in surface.LACKING.items():
        yield f"- `{module}`: {listed(names)}"
    yield "- `NkiTensor.indirect`, and a `relu_param` that is a tile (both trn3)"
    yield "- `if` on a register, and a legacy `nl.all_reduce` between programs that share a core"
    yield "- a legacy mask that compares two axes or uses `!=`"
    yield "- `//` or `%` of an `nl.arange`, where the access then moves in uneven steps"
    yield "- a slice or other view of `tile[mask]`"
    yield "- the vendor's built-in kernels in `neuronxcc.nki.kernels`"


if __name__ == "__main__":
    print("\n".join(sections()))
