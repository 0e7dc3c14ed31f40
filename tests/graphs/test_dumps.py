"""Real dumps against XLA's values: those in dumps/, the outside corpus, and TRNTUNE_GRAPHS."""

import os
import re
from pathlib import Path

import pytest
from conftest import SHARED
from graphs.commands import THOROUGH, Case, checked_kernel, emit_kernel, fingerprint, some_targets
from graphs.small_graphs import hlo

ROOTS = [Path(__file__).parent / "dumps", SHARED / "data/graphs"]
ROOTS += filter(None, os.environ.get("TRNTUNE_GRAPHS", "").split(":"))
FOLDERS = [meta.parent for root in ROOTS for meta in sorted(Path(root).glob("*/meta.json"))]
WITH_VALUES = [folder for folder in FOLDERS if (folder / "out0.npy").exists()]
FORMATS = ["graph.hlo.txt", "graph.hlo.pb", "graph.stablehlo.mlir"]


def check_design(trntune, folder, *flags):
    for name in FORMATS if THOROUGH and not has_inverse_functions(folder) else FORMATS[:1]:
        Case.of_dump(folder / name).check(trntune, *flags)


def has_inverse_functions(folder):
    return re.search(r"chlo\.(a|erf_inv)", (folder / "graph.stablehlo.mlir").read_text())


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=[folder.name for folder in folders])


@each(FOLDERS)
def test_every_format_gives_the_same_graph(trntune, folder):
    if has_inverse_functions(folder):
        pytest.skip("XLA has its own formulas for the inverse functions")
    files = [path for pattern in ("*.hlo.*", "*.mlir") for path in folder.glob(pattern)]
    found = {
        path.name: fingerprint(trntune, path) for path in files if "optimised" not in path.name
    }
    assert len(found) >= 3
    assert len(set(found.values())) == 1, found


@each(WITH_VALUES)
@pytest.mark.parametrize("turn, name", enumerate(FORMATS))
def test_baseline(trntune, folder, turn, name):
    for target in some_targets(FOLDERS.index(folder) + turn):
        Case.of_dump(folder / name).check(trntune, "--target", target)


@each([folder for folder in WITH_VALUES if (folder / "optimised.hlo.txt").exists()])
def test_optimised(trntune, folder):
    Case.of_dump(folder / "optimised.hlo.txt").check(trntune)


@each(WITH_VALUES)
def test_random_designs(trntune, folder):
    case = Case.of_dump(folder / "graph.hlo.txt")
    for target in some_targets(FOLDERS.index(folder)):
        for flags in case.random_designs(trntune, target, 2 * max(THOROUGH, 1)):
            check_design(trntune, folder, *flags)


@each(WITH_VALUES)
def test_tuned_design_and_its_kernel(trntune, folder):
    case = Case.of_dump(folder / "graph.hlo.txt")
    for target in some_targets(FOLDERS.index(folder) + 1):
        evaluations = 6 * max(THOROUGH, 1)
        flags = "--target", target
        trntune("tune", case.graph, "-o", target, "--max-evals", evaluations, "--jobs", 1, *flags)
        flags += "--design", f"{target}/autotune_result_design.json"
        check_design(trntune, folder, *flags)
        case.check_kernel(trntune, *flags)


@each([folder for folder in FOLDERS if folder not in WITH_VALUES and THOROUGH])
def test_kernel_of_a_production_size(trntune, folder):
    checked_kernel(trntune, folder / "graph.hlo.txt")


@pytest.mark.parametrize("name", ["located.hlo.txt", "located.stablehlo.mlir", "graph.hlo.pb"])
def test_operators_keep_the_users_names_and_lines(trntune, name):
    text, _ = emit_kernel(trntune, ROOTS[0] / "medley" / name)
    assert re.search(r"# jit\(medley\)/conv_general_dilated \(jax_models.py:\d+\)", text)


def test_matmuls_of_one_name_are_told_apart(trntune, tmp_path):
    dot = 'lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="f/dot"}'
    lines = f"up = f32[8,8] dot(x, x), {dot}", f"down = f32[8,8] dot(up, x), {dot}"
    (tmp_path / "graph").write_text(hlo("x: f32[8,8]", *lines))
    explanation = trntune("sim", "graph", "--json").stdout
    assert "f/dot [up]" in explanation
    assert "f/dot [down]" in explanation


@pytest.mark.parametrize("name", ["weight_layout_trn3/graph.hlo", "moe_trn3/hlo_module.textproto"])
def test_modules_from_the_vendors_compiles(trntune, shared, name):
    checked_kernel(trntune, shared / "data/artefacts" / name, "--target", "trn3")


def test_a_call_of_an_absent_kernel_is_refused(trntune, shared):
    message = trntune.fails("sim", shared / "data/artefacts/nki_call/model.hlo_module.pb")
    assert "AwsNeuronCustomNativeKernel" in message and "--kernel" in message
    assert "FILE.py::FUNCTION" in message
