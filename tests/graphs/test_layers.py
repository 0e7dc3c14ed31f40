"""Recurrences, experts and quantised layers give JAX's values, and get the instructions meant."""

import re
import subprocess
from pathlib import Path

import pytest
from graphs.commands import THOROUGH, Case, emit_kernel, some_targets

SCRIPT = Path(__file__).with_name("jax_layers.py")
NAMES = re.findall(r"^def (\w+)", SCRIPT.read_text().partition("return register")[2], re.M)[:-1]


@pytest.fixture(scope="session")
def layers(framework_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    subprocess.run([framework_python, SCRIPT, folder], check=True)
    return lambda name: Case.of_dump(folder / name / "graph.mlir")


@pytest.mark.parametrize("name", NAMES)
def test_values(trntune, layers, name):
    case = layers(name)
    for target in some_targets(NAMES.index(name)):
        case.check(trntune, "--target", target)
        for flags in case.random_designs(trntune, target, max(THOROUGH, 1)):
            case.check(trntune, *flags)
        assert trntune.json("check", case.graph, "--target", target)["ok"]


@pytest.mark.parametrize(
    ("name", "target", "call", "count"),
    [
        ("scan_selective", "trn1", "tensor_tensor_scan", 1),
        ("scan_gradient", "trn2", "tensor_tensor_scan", 2),
        ("scan_chained", "trn3", "tensor_tensor_scan", 2),
        ("loop_not_linear", "trn2", "tensor_tensor_scan", 0),
        ("fp8_on_both_sides", "trn1", "double_row", 0),
        ("fp8_on_both_sides", "trn2", "double_row", 1),
        ("microscaled", "trn2", "nc_matmul_mx", 0),
        ("microscaled", "trn3", "nc_matmul_mx", 1),
        ("experts_with_capacity", "trn2", "oob_mode.skip", 1),
        ("ragged_with_gradients", "trn2", "nc_matmul(", 3),
    ],
)
def test_kernels(trntune, layers, name, target, call, count):
    case = layers(name)
    case.check_kernel(trntune, "--target", target)
    found = emit_kernel(trntune, case.graph, "--target", target)[0].count(call)
    assert found >= count and bool(found) == bool(count)
