"""Prints a kernel with `compile`, and runs both it and its printed form."""

import re
import shlex

import numpy as np

CURRENT = "import nki\nimport nki.isa as nisa\nimport nki.language as nl\n"
LEGACY = CURRENT.replace("import nki\n", "from neuronxcc import nki\n").replace(
    "import nki.", "import neuronxcc.nki."
)


def header_command(text):
    """What a shell makes of the command in the header, less its first word."""
    found = re.search(r'^ +trntune (sim .*?)\n"""', text, re.M | re.S)
    return shlex.split(found[1].replace("\\\n", " "))


class Draft:
    """A function `draft`, and an array for each of its tensors."""

    def __init__(self, trntune, source, arrays, *flags, imports=CURRENT):
        self.trntune, self.folder = trntune, trntune.folder
        (self.folder / "draft.py").write_text(imports + source)
        shapes = [f"--arg={array.dtype}{list(array.shape)}" for array in arrays]
        self.arrays, self.call = arrays, ["draft.py::draft", *shapes, *flags]

    def printed(self):
        self.compiled = self.trntune("compile", *self.call, "-o", ".", "--verbose")
        assert "no kernel.py" not in self.compiled.stderr, self.compiled.stderr
        return (self.folder / "kernel.py").read_text()

    def results(self, call=None, arrays=None):
        inputs = []
        for number, array in enumerate(arrays or self.arrays):
            np.save(self.folder / f"in{number}.npy", array)
            inputs += ["--input", f"in{number}.npy"]
        made = self.trntune.json("run", *(call or self.call), *inputs, "-o", "values")
        return [np.load(self.folder / f"values/out{i}.npy") for i in range(len(made["outputs"]))]

    def reads_back(self, *others):
        """Gives the printed text, which computes the very same bits, also on `others`."""
        text = self.printed()
        for arrays in (self.arrays, *others):
            ours = self.results(header_command(text)[1:], arrays)
            for got, wanted in zip(ours, self.results(arrays=arrays), strict=True):
                np.testing.assert_array_equal(got, wanted, err_msg=text)
        return text

    def problems(self, text):
        return self.trntune.json(*header_command(text))["problems"]


def body_of(text):
    return text.partition("def kernel")[2]
