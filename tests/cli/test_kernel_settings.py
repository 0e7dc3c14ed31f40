"""`--param` reaches a module's constant or a class's field, and messages use the author's words."""

import json

import numpy as np
import pytest

SETTINGS = """
from dataclasses import dataclass

STEP = 1
DOUBLE = 2 * STEP
SHARED = 0

@dataclass(frozen=True)
class Config:
    gain: int = 1

USUAL = Config(gain=2)
"""
KERNEL = """
import nki
import nki.language as nl
import other
from settings import DOUBLE, USUAL, Config

BASE = 3

@nki.jit
def digits(x, config=Config(), first=BASE):
    value = 1000 * first + 100 * DOUBLE + 10 * USUAL.gain + config.gain
    nl.store(x, nl.add(nl.load(x), value))
"""


@pytest.fixture
def digits(trntune):
    for name, text in (("settings", SETTINGS), ("other", "SHARED = 0"), ("kernel", KERNEL)):
        (trntune.folder / f"{name}.py").write_text(text)
    np.save(trntune.folder / "x.npy", np.zeros((1, 1), np.float32))
    return "kernel.py::digits", "--arg", "f32[1,1]"


@pytest.mark.parametrize(
    ("param", "expected"),
    [
        ("first=4", 4221),
        ("BASE=5", 5221),
        ("STEP=4", 3821),
        ("settings.DOUBLE=7", 3721),
        ("USUAL.gain=6", 3261),
        ("config.gain=9", 3229),
        ("Config.gain=7", 3277),
        ("gain=8", 3288),
    ],
)
def test_a_param_is_set_where_its_name_is_defined(trntune, digits, param, expected):
    trntune.json("run", *digits, "--param", param, "--input", "x.npy", "-o", "out")
    assert np.load(trntune.folder / "out/out0.npy") == expected


@pytest.mark.parametrize(
    ("param", "cause"),
    [
        ("SHARED=1", "any of other.SHARED, settings.SHARED"),
        ("config.loss=1", "Config has no field 'loss'"),
        ("nothing.gain=1", "names no argument, constant or field"),
        ("MISSING=1", "unexpected keyword argument 'MISSING'"),
    ],
)
def test_a_param_that_names_no_one_thing_is_refused(trntune, digits, param, cause):
    assert cause in trntune.fails("sim", *digits, "--param", param)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("assert len(x) % size == 0", "failed with x = float32[8, 8] in shared_hbm, size = 3"),
        ("assert size == 4, f'{size} is odd'", "assert failed: 3 is odd"),
        ("from nki.isa import dma_cpy; dma_cpy(x)", "did you mean dma_copy?"),
        ("x.rehsape(64)", "did you mean reshape?"),
    ],
)
def test_a_failure_says_what_was_meant(trntune, line, cause):
    (trntune.folder / "k.py").write_text(f"def k(x, size=3):\n    {line}\n")
    assert cause in trntune.fails("sim", "k.py::k", "--arg", "f32[8,8]")


HELPERS = """
import nki.language as nl

def reserve(shape):
    tile = nl.ndarray(shape, nl.float32)
    return tile

def allocate(shape):
    return reserve(shape)

def kernel(x):
    near = reserve(x.shape)
    left = allocate(x.shape)
    right = allocate(x.shape)
    for one in (near, left, right):
        one[...] = nl.load(x)
    nl.store(x, near + left + right)
"""


def test_a_tile_from_a_helper_has_its_users_name(trntune):
    (trntune.folder / "k.py").write_text(HELPERS)
    trntune.json("compile", "k.py::kernel", "--arg", "f32[8,8]", "-o", "out")
    program = json.loads((trntune.folder / "out/bir.json").read_text())
    names = " ".join(one["name"] for one in program["functions"][0]["allocations"])
    assert all(name in names for name in ("near", "left", "right"))
