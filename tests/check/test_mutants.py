"""`check --against` catches every broken kernel whose values change, and passes right designs."""

import ast
import ctypes
import random
from collections import Counter

import numpy as np
import pytest
import trntune as api
from check.subjects import CHOICES, SOURCE, arguments
from graphs.commands import THOROUGH
from graphs.hlo_interpreter import from_stored, to_stored
from trntune import binding, tracer

pytestmark = pytest.mark.unsanitized
ROUNDS = max(THOROUGH, 1)


def check_against(program, other, seed):
    request = (ctypes.c_void_p * 4)(program.handle, other.handle)
    return binding.call_for_json("trn_check_program", request, binding.Options(seed=seed))


def called(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def nudged(node, by):
    return ast.BinOp(node, ast.Add(), ast.Constant(by))


def mutations(node, numbers):
    """Yields (kind, a function that breaks the node in that way)."""
    if called(node) == "range":
        yield "shortened loop", lambda: node.args.append(nudged(node.args.pop(), -1))
    if called(node) == "nl.ds":
        start, size = node.args
        for shifted in nudged(start, 1), ast.BinOp(start, ast.FloorDiv(), ast.Constant(2)):
            yield "shifted slice", lambda new=shifted: setattr(node, "args", [new, size])
        short = ast.parse(f"max({ast.unparse(start)} - {numbers.choice([1, 8])}, 0)", mode="eval")
        yield "shifted slice", lambda: setattr(node, "args", [short.body, size])
    if isinstance(node, ast.Expr) and called(node.value).startswith("nisa."):
        kind = "dropped memset" if called(node.value) == "nisa.memset" else "dropped instruction"
        yield kind, lambda: setattr(node, "value", ast.Constant(None))
    if called(node) in ("nisa.tensor_tensor", "nisa.nc_matmul"):
        first, second = node.keywords[1:3]
        yield "swapped operands", lambda: swap(first, second)


def swap(first, second):
    first.value, second.value = second.value, first.value


def mutant_of(name, index, numbers):
    """The source with the kernel's mutation number `index`, and its kind; None past the last."""
    tree = ast.parse(SOURCE)
    function = next(node for node in tree.body if getattr(node, "name", "") == name)
    found = [one for node in ast.walk(function) for one in mutations(node, numbers)]
    if index >= len(found):
        return None
    found[index][1]()
    return ast.unparse(ast.fix_missing_locations(tree)), found[index][0]


def write_inputs(texts, folder, seed):
    numbers, paths = np.random.default_rng(seed), []
    for text in texts:
        dtype, _, sizes = text.partition("[")
        shape = ast.literal_eval(f"[{sizes}")
        values = numbers.integers(0, 50, shape) if dtype == "s32" else numbers.normal(size=shape)
        paths.append(folder / f"in{len(paths)}.npy")
        np.save(paths[-1], to_stored(values, dtype))
    return (ctypes.c_char_p * len(paths))(*(bytes(path) for path in paths))


def values_of(program, inputs, folder):
    """None if `run` refuses it."""
    try:
        made = binding.call_for_json("trn_run", program, inputs, len(inputs), folder, None)
    except api.Error:
        return None
    dtype = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}[made["outputs"][0]["dtype"]]
    return from_stored(np.load(folder / "out0.npy"), dtype)


def random_design(name, numbers):
    return {keyword: numbers.choice(values) for keyword, values in CHOICES[name].items()}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_every_mutant_whose_values_change_is_caught(tmp_path, seed):
    numbers, caught, harmless = random.Random(seed), Counter(), 0
    (tmp_path / "k.py").write_text(SOURCE)
    for name in CHOICES:
        texts = arguments(name, numbers.choice(["f32", "bf16", "f16"]))
        design = random_design(name, numbers)
        original = tracer.trace(api.load(f"{tmp_path}/k.py::{name}"), texts, design)
        inputs = write_inputs(texts, tmp_path, seed)
        right = values_of(original, inputs, tmp_path)
        index = 0
        while mutant := mutant_of(name, index, numbers):
            index += 1
            file = tmp_path / f"{name}{index}.py"
            file.write_text(mutant[0])
            try:
                program = tracer.trace(api.load(f"{file}::{name}"), texts, design)
            except api.Error:
                continue
            got = values_of(program, inputs, tmp_path)
            verdict = check_against(program, original, seed)
            if got is None or not np.allclose(got, right, 0.02, 0.02 * np.abs(right).mean()):
                assert not verdict["ok"], mutant
                caught[mutant[1]] += 1
            elif np.array_equal(got, right):
                assert verdict["ok"], (verdict, mutant)
                harmless += 1
    assert len(caught) == 5 and caught.total() >= 40 and harmless >= 4, (caught, harmless)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_right_designs_pass(tmp_path, seed):
    numbers = random.Random(seed)
    (tmp_path / "k.py").write_text(SOURCE)
    kernels = {name: api.load(f"{tmp_path}/k.py::{name}") for name in CHOICES}
    for turn in range(100):
        name = numbers.choice(["product", *CHOICES])
        texts = arguments(name, numbers.choice(["f32", "bf16", "f16"]))
        designs = [random_design(name, numbers) for _ in range(2)]
        programs = [tracer.trace(kernels[name], texts, design) for design in designs]
        verdict = check_against(*programs, 100 * seed + turn)
        assert verdict["ok"], (name, texts, designs, verdict)
