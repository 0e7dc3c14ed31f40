"""Predict and tune AWS Trainium kernels and graphs without a chip.

Only the names here are public. They load on first use, because the command imports this package
for every kernel that it traces.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from trntune.errors import Error, KernelError

if TYPE_CHECKING:
    from trntune.checker import check
    from trntune.prediction import Finding, Prediction, Problem
    from trntune.predictor import predict
    from trntune.runner import run, tiles
    from trntune.scoring.call import score
    from trntune.simulator import load, offered
    from trntune.tuning import Autotuned, autotune
    from trntune.verdict import CheckError, Verdict

__all__ = [
    "Autotuned",
    "CheckError",
    "Error",
    "Finding",
    "KernelError",
    "Prediction",
    "Problem",
    "Verdict",
    "autotune",
    "check",
    "load",
    "offered",
    "predict",
    "run",
    "score",
    "tiles",
]

_MODULE_OF = {
    "Autotuned": "tuning",
    "CheckError": "verdict",
    "Finding": "prediction",
    "Prediction": "prediction",
    "Problem": "prediction",
    "Verdict": "verdict",
    "autotune": "tuning",
    "check": "checker",
    "load": "simulator",
    "offered": "simulator",
    "predict": "predictor",
    "run": "runner",
    "score": "scoring.call",
    "tiles": "runner",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'trntune' has no attribute '{name}'")
    return getattr(importlib.import_module(f"trntune.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
