"""Runs StableHLO's own test programs, which JAX dumped with their inputs and results.

    python3 bench/graphs/conformance.py TESTDATA [--only NAME]

TESTDATA is stablehlo/testdata in a checkout of https://github.com/openxla/stablehlo. Programs with
complex numbers are left out. Each input is made a parameter, so that the
values come from the compiled program and not from folded constants.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from conftest import Command
from graphs.commands import tolerance_for
from graphs.hlo_interpreter import STORED, from_stored, is_float, relative_error, to_stored

LEFT_OUT = re.compile(r"tensor<[^>]*complex")


def hlo_type(tensor: str) -> str:
    name = tensor.rpartition("x")[2]
    return "pred" if name == "i1" else name.replace("ui", "u").replace("i", "s")


def constant(text: str, tensor: str) -> np.ndarray:
    """As a .npy file holds it, from the insides of `dense<...> : tensor<...>`."""
    dtype, shape = hlo_type(tensor), [int(size) for size in tensor.split("x")[:-1]]
    stored, count = np.dtype(STORED[dtype]), int(np.prod(shape))

    def element(word: str) -> np.ndarray:
        if word.startswith("0x"):
            return np.frombuffer(int(word, 16).to_bytes(stored.itemsize, "little"), stored)[0]
        if dtype == "pred":
            return np.asarray(word == "true")
        return to_stored(float(word), dtype) if is_float(dtype) else np.asarray(int(word), stored)

    if not text.startswith('"0x'):
        values = np.array([element(word) for word in re.findall(r"[^][, ]+", text)], stored)
    elif dtype == "pred" and len(text) != 2 * count + 4:
        packed = np.frombuffer(bytes.fromhex(text[3:-1]), np.uint8)
        values = np.unpackbits(packed, count=count, bitorder="little").astype(bool)
    else:
        values = np.frombuffer(bytes.fromhex(text[3:-1]), stored)
    return np.broadcast_to(values, count).reshape(shape)


def function(name: str) -> re.Pattern:
    return re.compile(rf"(func.func private @{name})\(\)(.*?\n)(.*?)\n  }}", re.S)


def returned(program: str, name: str) -> list[tuple[str, str]]:
    """The constants that a function returns, each as its text and its type."""
    body = match[3] if (match := function(name).search(program)) else ""
    pattern = r"(%\S+) = stablehlo.constant dense<(.*)> : tensor<(\S+)>"
    constants = {value: (text, tensor) for value, text, tensor in re.findall(pattern, body)}
    return [constants[value] for value in re.findall(r"%\w+", body.rpartition("return")[2])]


def with_parameters(program: str, tensors: list[str]) -> str:
    names = ", ".join(f"%in{i}" for i in range(len(tensors)))
    types = ", ".join(f"tensor<{tensor}>" for tensor in tensors)
    both = ", ".join(f"%in{i}: tensor<{tensor}>" for i, tensor in enumerate(tensors))
    program = function("inputs").sub(rf"\1({both})\2    return {names} : {types}\n  }}", program)
    program = program.replace("@inputs() : ()", f"@inputs({names}) : ({types})")
    lines = program.replace("@main()", f"@main({both})").splitlines(keepends=True)
    return "".join(line for line in lines if "custom_call @check." not in line)


def outcome(program: str, folder: Path) -> tuple[str, str]:
    inputs, expected = returned(program, "inputs"), returned(program, "expected")
    (folder / "graph").write_text(with_parameters(program, [tensor for _, tensor in inputs]))
    command = [Command.path, "run", "graph", "-o", "values"]
    for number, given in enumerate(inputs):
        np.save(folder / f"in{number}.npy", constant(*given))
        command += ["--input", f"in{number}.npy"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        return "refused" if done.returncode == 1 else "crashed", done.stderr.partition("\n")[0]
    for number, (text, tensor) in enumerate(expected):
        dtype = hlo_type(tensor)
        got = from_stored(np.load(folder / f"values/out{number}.npy"), dtype)
        want = from_stored(constant(text, tensor), dtype)
        if not is_float(dtype) and not np.array_equal(got, want):
            return "wrong", f"result {number} differs"
        error = relative_error(got, want)
        types = [dtype, *(hlo_type(tensor) for _, tensor in inputs)]
        if error > tolerance_for(types):
            return "wrong", f"result {number} is off by {error:.2g}"
    return "right", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("testdata", type=Path)
    parser.add_argument("--only", default="", help="a part of the programs' names")
    arguments, counts = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(arguments.testdata.glob("*.mlir")):
            program = path.read_text() if arguments.only in path.name else ""
            if LEFT_OUT.search(program) or "@expected" not in program:
                continue
            kind, why = outcome(program, Path(folder))
            counts[kind] += 1
            if why:
                print(f"{kind}: {path.name}: {why}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))


if __name__ == "__main__":
    main()
