"""What the tracer's tests share: both generations of NKI, and ways to look at a kernel."""

import ctypes
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from trntune import binding, tracer

with tracer.offered():
    import neuronxcc.nki as legacy
    import nki

__all__ = ["compute", "instructions", "legacy", "nki", "opcodes", "uniform"]


def uniform(*shape, seed=0, low=-1.0, high=1.0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


def compute(kernel, *args, kwargs=None, **options):
    """The result of the compiled kernel as `run` saves it, or a list of them."""
    program = tracer.trace(kernel, args, kwargs, **options)
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for array in (arg for arg in args if isinstance(arg, np.ndarray)):
            paths.append(f"{folder}/in{len(paths)}.npy".encode())
            np.save(paths[-1].decode(), array)
        inputs = (ctypes.c_char_p * len(paths))(*paths)
        made = binding.call_for_json("trn_run", program, inputs, len(paths), folder, None)
        results = [np.load(f"{folder}/out{i}.npy") for i in range(len(made["outputs"]))]
    return results[0] if len(results) == 1 else results


def instructions(kernel, *args, **options):
    """The instructions of the compiled kernel, as BIR JSON has them."""
    program = tracer.trace(kernel, args, **options)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        binding.call("trn_program_save", ctypes.c_bool, program, file.name)
        functions = json.loads(Path(file.name).read_text())["functions"]
    return [one for f in functions for block in f["blocks"] for one in block["instructions"]]


def opcodes(kernel, *args, **options):
    counts = Counter(one["opcode"] for one in instructions(kernel, *args, **options))
    del counts["LoadActFuncSet"]
    return counts
