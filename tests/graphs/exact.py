"""Runs a graph on awkward values, and holds each element of each result to NumPy's."""

import numpy as np
from graphs.commands import THOROUGH, emit_kernel, header_arguments, some_targets
from graphs.hlo_interpreter import STORED
from graphs.small_graphs import hlo

NAMES = {np.dtype(stored): name for name, stored in STORED.items() if name != "bf16"}


def shape_of(array):
    return f"{NAMES[array.dtype]}[{','.join(map(str, array.shape))}]"


def any_integers(numbers, dtype, shape):
    """Of every length, with the type's ends among them."""
    limits = np.iinfo(dtype)
    values = numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values >>= numbers.integers(0, limits.bits, shape).astype(dtype)
    ends = numbers.choice(np.array([limits.min, limits.max, 0, 1, limits.max - 1], dtype), shape)
    return np.where(numbers.random(shape) < 0.15, ends, values)


def any_floats(numbers, shape):
    """Of every exponent, with both zeros, both infinities and NaN."""
    values = (2 ** numbers.uniform(-125, 127, shape) * numbers.choice([1, 1, -1], shape)).ravel()
    values[:40] = [0, -0.0, np.inf, -np.inf, np.nan, *numbers.normal(0, 3, 35)]
    return numbers.permutation(values).reshape(shape).astype(np.float32)


class Graph:
    """Its inputs are named by keyword. Each result is an instruction and what it must give."""

    def __init__(self, callees="", **inputs):
        self.callees, self.inputs, self.lines, self.wanted = callees, inputs, [], []

    def let(self, *lines):
        self.lines += lines

    def gives(self, instruction, wanted):
        self.let(f"r{len(self.wanted)} = {shape_of(np.asarray(wanted))} {instruction}")
        self.wanted.append((instruction, np.asarray(wanted)))

    def write(self, folder):
        shapes = ", ".join(shape_of(wanted) for _, wanted in self.wanted)
        names = ", ".join(f"r{i}" for i in range(len(self.wanted)))
        parameters = " ".join(f"{name}: {shape_of(x)}" for name, x in self.inputs.items())
        root = f"all = ({shapes}) tuple({names})"
        (folder / "graph").write_text(hlo(parameters, *self.lines, root, callees=self.callees))

    def run(self, trntune, program, inputs, *flags):
        given = []
        for number, values in enumerate(inputs):
            np.save(trntune.folder / f"in{number}.npy", values)
            given += ["--input", f"in{number}.npy"]
        trntune("run", program, *given, "-o", "values", *flags)
        return [np.load(trntune.folder / f"values/out{i}.npy") for i in range(len(self.wanted))]

    def check(self, trntune, *flags, rtol=0, atol=0):
        self.write(trntune.folder)
        self.compare(self.run(trntune, "graph", self.inputs.values(), *flags), rtol, atol)

    def check_designs(self, trntune, turn, **tolerances):
        """The baseline and a random design. The kernel of the first gives the same values."""
        for target in some_targets(turn):
            self.check(trntune, "--target", target, **tolerances)
            for seed in range(turn, turn + max(THOROUGH, 1)):
                self.check(trntune, "--target", target, "--random-design", seed, **tolerances)
            text, _ = emit_kernel(trntune, "graph", "--target", target)
            kernel, flags = "compiled/kernel.py::kernel", header_arguments(text)
            self.compare(self.run(trntune, kernel, self.inputs.values(), *flags), **tolerances)
            assert trntune.json("sim", "graph", "--target", target)["problems"] == []

    def compare(self, results, rtol=0, atol=0):
        for got, (instruction, wanted) in zip(results, self.wanted, strict=True):
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=instruction)
            else:
                np.testing.assert_array_equal(got, wanted, instruction)

    def check_kernel_of_pairs(self, trntune, *flags):
        """For a graph whose inputs and results are all 64-bit integers of any size."""
        self.write(trntune.folder)
        text, _ = emit_kernel(trntune, "graph", *flags)
        pairs = [x[..., None].view(f"{x.dtype.kind}4") for x in self.inputs.values()]
        results = self.run(trntune, "compiled/kernel.py::kernel", pairs, *header_arguments(text))
        for got, (instruction, wanted) in zip(results, self.wanted, strict=True):
            np.testing.assert_array_equal(got.view(wanted.dtype)[..., 0], wanted, instruction)
