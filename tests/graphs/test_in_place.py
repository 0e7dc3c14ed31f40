"""Updates touch only what they change, and never what something has yet to read."""

import random

import pytest
from graphs.commands import THOROUGH, Case, emit_kernel, normal_form
from graphs.small_graphs import hlo

CACHE, ROW = "f32[8,512,64]", "f32[8,1,64]"
CACHE_BYTES, ROW_BYTES = 8 * 512 * 64 * 4, 8 * 64 * 4
APPEND = (
    f"cache: {CACHE} row: {ROW} at: s32[]",
    "first = s32[] constant(0)",
    f"new = {CACHE} dynamic-update-slice(cache, row, first, at, first)",
)


def with_header(text, attribute):
    first, rest = text.split("\n", 1)
    return f"{first}, {attribute}\n{rest}"


@pytest.mark.parametrize(
    "donation", ["input_output_alias={ {}: (0, {}, may-alias) }", "buffer_donor={ (0, {}) }"]
)
def test_a_donated_cache_is_not_copied(trntune, tmp_path, donation):
    case = Case.of_text(tmp_path, hlo(*APPEND))
    assert trntune.json("sim", case.graph)["hbm_bytes"] > 2 * CACHE_BYTES
    case.graph.write_text(with_header(hlo(*APPEND), donation))
    assert trntune.json("sim", case.graph)["hbm_bytes"] < 3 * ROW_BYTES
    case.check(trntune)
    case.check_kernel(trntune)
    assert emit_kernel(trntune, case.graph)[0].endswith("return cache\n")


def test_a_donation_survives_the_normal_form(trntune, tmp_path):
    (tmp_path / "graph").write_text(with_header(hlo(*APPEND), "buffer_donor={ (0, {}) }"))
    assert "input_output_alias={ {0}: (0, {}, may-alias) }" in normal_form(trntune, "graph")


def test_a_donation_of_nothing_is_refused(trntune, tmp_path):
    (tmp_path / "graph").write_text(with_header(hlo(*APPEND), "buffer_donor={ (3, {}) }"))
    assert "parameter 3 is donated, but there are 3" in trntune.fails("sim", "graph")


WHOLE, SLAB = "f32[4,6,8]", "f32[1,6,8]"


def random_updates(seed):
    """Arrays and slabs of them, updated, read and returned in any order, with donations."""
    dice = random.Random(seed)
    wholes, slabs = ["a", "b", "c"], ["s"]
    lines = [f"at{i} = s32[] constant({i})" for i in range(4)]
    lines += ["half = f32[] constant(0.5)", f"blank = {WHOLE} broadcast(half), dimensions={{}}"]

    def whole():
        return dice.choice(wholes[-2:] * 2 + wholes + ["blank"])

    def slab():
        return dice.choice(slabs[-2:] + slabs)

    def add(names, shape, operation):
        names.append(f"v{len(lines)}")
        lines.append(f"{names[-1]} = {shape} {operation}")

    def update(base, start):
        add(wholes, WHOLE, f"dynamic-update-slice({base}, {slab()}, {start}, at0, at0)")

    def stack():
        for step, i in enumerate(dice.choice([(0, 1, 2, 3), (3, 2, 1, 0), (0, 1, 3)])):
            add(slabs, SLAB, f"add({slab()}, {slab()})")
            update(wholes[-1] if step else whole(), f"at{i}")

    def cut():
        i = dice.randrange(4)
        add(slabs, SLAB, f"slice({whole()}), slice={{[{i}:{i + 1}], [0:6], [0:8]}}")

    moves = [
        stack,
        cut,
        cut,
        lambda: update(whole(), dice.choice(["at", "at1", "at3"])),
        lambda: add(slabs, SLAB, f"dynamic-update-slice({slab()}, row, at0, at, at0)"),
        lambda: add(wholes, WHOLE, f"subtract({whole()}, {whole()})"),
        lambda: add(wholes, WHOLE, f"reverse({whole()}), dimensions={{{dice.randrange(3)}}}"),
        lambda: add(wholes, WHOLE, f"opt-barrier({whole()})"),
        lambda: add(
            wholes,
            WHOLE,
            f"concatenate({slab()}, {slab()}, {slab()}, {slab()}), dimensions={{0}}",
        ),
    ]
    for _ in range(dice.randint(3, 12)):
        dice.choice(moves)()
    results = [wholes[-1], whole(), whole(), slab()]
    lines.append(f"all = ({WHOLE}, {WHOLE}, {WHOLE}, {SLAB}) tuple({', '.join(results)})")
    parameters = f"a: {WHOLE} b: {WHOLE} c: {WHOLE} s: {SLAB} row: f32[1,1,8] at: s32[]"
    pairs = [pair for pair in enumerate([*dice.sample(range(3), 3), 3]) if dice.random() < 0.7]
    aliases = ", ".join(f"{{{result}}}: ({donor}, {{}}, may-alias)" for result, donor in pairs)
    return hlo(parameters, *lines), f"input_output_alias={{ {aliases} }}"


@pytest.mark.parametrize("seed", range(40 * max(THOROUGH, 1)))
def test_random_updates(trntune, tmp_path, seed):
    text, aliases = random_updates(seed)
    case = Case.of_text(tmp_path, text.replace("opt-barrier", "copy"))
    case.graph.write_text(with_header(text, aliases))
    design = ("--random-design", seed) if seed % 2 else ()
    case.check(trntune, *design, "--grid", 2 if seed % 4 == 3 else 1)
