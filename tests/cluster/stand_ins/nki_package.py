"""Stands in for both generations of NKI on a machine with no chip: a call compiles, then fails.

The NEFF holds 1000 / the call's `rows` as its latency, its LNC, and then a record of the call.
"""

import json
import os
import re
import shutil
from pathlib import Path

# As in the real package, the settings are read on import.
ARTIFACTS = os.environ["NKI_ARTIFACTS_DIR"]
TARGET = os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"]
DEFAULT_LNC = 1 if TARGET in ("trn1", "inf2") else 2
RUNTIME_LNC = int(os.environ.get("NEURON_LOGICAL_NC_CONFIG", DEFAULT_LNC))


class Kernel:
    def __init__(self, neff, lnc, grid=None):
        self.neff, self.lnc, self.grid = neff, lnc, grid

    def __getitem__(self, grid):
        return Kernel(self.neff, grid if __name__ == "nki" else self.lnc, grid)

    def __call__(self, *args, **kwargs):
        if not shutil.which("neuronx-cc"):
            raise FileNotFoundError("neuronx-cc")
        if self.lnc != RUNTIME_LNC:
            raise RuntimeError(f"LNC {self.lnc} does not match NEURON_LOGICAL_NC_CONFIG")
        call = {
            "package": __name__,
            "target": TARGET,
            "grid": self.grid,
            "args": [[str(array.dtype), array.shape] for array in args],
            "params": kwargs,
        }
        self.neff.parent.mkdir(exist_ok=True)
        self.neff.write_text(f"{1000 // kwargs.get('rows', 1)} {self.lnc}\n{json.dumps(call)}")
        raise RuntimeError("there is no Neuron device")


def jit(function):
    return Kernel(Path(ARTIFACTS, "kernel.neff" if __name__ == "nki" else "unsaved"), 1)


def baremetal(save_neff_name, additional_compile_opt=""):
    given = re.search(r"--(?:lnc|logical-nc-config)[= ](\d)", additional_compile_opt)
    return lambda kernel: Kernel(Path(save_neff_name), int(given[1]) if given else DEFAULT_LNC)
