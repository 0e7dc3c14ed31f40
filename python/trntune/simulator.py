"""Stands in for AWS's packages and their simulator, so that host code's launches compute."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import Any

from trntune import tracer
from trntune.tracer.packages import launch

_CHIP_OF_GENERATION = {"gen2": "trn1", "gen3": "trn2", "gen4": "trn3"}


def _simulate(kernel: launch.Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from trntune.runner import run_call  # who only predicts does not wait for NumPy

    chosen = os.environ.get("NEURON_PLATFORM_TARGET_OVERRIDE") or None  # as AWS's simulator reads
    target = _CHIP_OF_GENERATION.get(chosen or "", chosen)
    return run_call(kernel, args, kwargs, in_place=True, target=target)


def offered() -> AbstractContextManager[None]:
    """Within, `import nki` and `import neuronxcc.nki` give trntune's; after, what they did.

    Their kernels compute when they are called on arrays, directly or through `nki.simulate`,
    `simulate_kernel` or `baremetal`.
    """
    launch.Kernel.simulate = _simulate
    return tracer.offered()


def load(reference: str) -> Any:
    """The kernel that "FILE.py::FUNCTION" names. The file is run as Python."""
    launch.Kernel.simulate = _simulate
    return tracer.load(reference)
