"""Random kernels print, read back and give the same bits, however their loops are written."""

import os
import random

import pytest
from kernels import uniform
from printing.reading_back import CURRENT, LEGACY, Draft, body_of

HEAD = """
def fetch(x, row, rows, column, columns):
    tile = nl.ndarray((rows, columns), dtype=nl.float32, buffer=nl.sbuf)
    nisa.dma_copy(dst=tile, src=x[row : row + rows, column : column + columns])
    return tile

@nki.jit
def draft(x):
    result = nl.ndarray((2, 16, 96), dtype=nl.float32, buffer=nl.shared_hbm)
    core = nl.program_id(0) if nl.program_ndim() else 0
    total = fetch(x, 0, 16, core, 96)
    carried = fetch(x, 16, 16, 0, 8)
    ring = [fetch(x, 2 * turn, 16, 3, 8) for turn in range(3)]
    i = j = k = 0
"""
TAIL = """
    total[:, 0:8] = nl.add(total[:, 0:8], carried)
    for share in range(core, 2, nl.num_programs(0) if nl.program_ndim() else 1):
        nl.store(result[share], total)
    return result
"""
LOOPS = [
    *("for {i} in range({n}):", "for {i} in nl.affine_range({n}):", "for {i} in range({j} + 1):"),
    *("for {i} in nl.sequential_range({n}):", "for {i} in reversed(range({n})):"),
    *("for {i} in range({j}, {n}):", "for {i}, _ in enumerate('ab' * 2):", "for {i} in (3, 0, 5):"),
]
VALUES = [
    *("{i}", "{i} * 6 + {j}", "2 * {i} + {j} + core", "{i} // 2", "({i} + {j}) % 3", "7"),
    *("min({i} * 4, 9)", "max({i} - 2, 0)", "{i} * {j}", "{i} % 2 * 8 + {i} // 2", "9 - {i}"),
]
CONDITIONS = [
    *("{i} == 0", "{i} > 0", "{i} % 2", "{j} <= {i}", "{i} == 1 and {j} == 2", "core == 1"),
    *("{i} or {j}", "{i} in (1, 4)"),
]
SIZES = ["8", "8", "min(8, 45 - 8 * {i})", "{i} + 1", "8 - {i} % 2"]
WORK = [
    "total[:, {a} : {a} + {size}] = nl.add(total[:, {a} : {a} + {size}],"
    " fetch(x, {b}, 16, {a}, {size}))",
    "total[0 : {size}, 0:4] = nl.maximum(total[0 : {size}, 4:8], fetch(x, {a}, {size}, {b}, 4))",
    "carried = nl.multiply(nl.add(carried, ring[{a} % 3]), 0.5)",
    "ring[{a} % 3] = fetch(x, {b}, 16, {a}, 8)",
    "total[...] = nl.add(nl.multiply(total, 0.75), {a})",
    "carried[...] = nl.multiply(carried, 1 / ({a} + 2))",
]


def statements(generator, depth):
    for _ in range(generator.randint(1, 3)):
        names = {name: generator.choice("ijk"[: max(depth, 1)]) for name in "ij"}
        chance = generator.random()
        if depth < 3 and chance < (0.3 if depth else 0.9):
            names["i"] = "ijk"[depth]
            yield generator.choice(LOOPS).format(n=generator.randint(1, 6), **names)
            yield from (f"    {line}" for line in statements(generator, depth + 1))
            continue
        a, b = (f"({generator.choice(VALUES).format(**names)})" for _ in range(2))
        size = f"({generator.choice(SIZES).format(**names)})"
        line = generator.choice(WORK).format(a=a, b=b, size=size)
        if chance > 0.75:
            yield f"if {generator.choice(CONDITIONS).format(**names)}:"
            line = f"    {generator.choice([line, line, 'continue' if depth else line])}"
        yield line


@pytest.mark.parametrize("seed", range(400 if os.environ.get("TRNTUNE_THOROUGH") else 8))
def test_a_random_kernel_reads_back(trntune, seed):
    generator = random.Random(seed)
    source = HEAD + "".join(f"    {line}\n" for line in statements(generator, 0)) + TAIL
    imports, flags = generator.choice([(CURRENT, ()), (CURRENT, ["--grid=2"]), (LEGACY, ())])
    Draft(trntune, source, [uniform(64, 128)], *flags, imports=imports).reads_back()


@pytest.mark.parametrize(
    ("loops", "work", "expected"),
    [
        ("range(i + 1)", "fetch(x, i, 16, 8 * j, 8)", "for j in range(i + 1):"),
        ("range(8)", "fetch(x, j // 4 * 9, 16, j % 4 * 8, 8)", "(j // 4) * 9"),
        ("range(5)", "ring[(i + j) % 3]", "ring[(i + j) % 3]"),
    ],
)
def test_the_forms_of_an_index(trntune, loops, work, expected):
    nest = f"""\
    for i in range(6):
        for j in {loops}:
            total[:, 8:16] = nl.add(total[:, 8:16], {work})
"""
    body = body_of(Draft(trntune, HEAD + nest + TAIL, [uniform(64, 128)]).printed())
    assert expected in body
    assert body.count("tensor_tensor") == 2
