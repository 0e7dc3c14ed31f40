"""How near whole models come to trn2's bound: training, encoders, convolutions, experts and more.

    python bench/compiler/models.py build/trntune MODELS [--timeout 60] [--only NAME ...]

MODELS has NAME.mlir.gz for each model of GOALS, and NAME.json with its `bound_ms`. With a timeout
of 0 nothing is tuned. Latencies are predictions.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Goal:
    """The least share of the bound to reach, or else the most milliseconds to take."""

    share: float = 0
    ms: float = 0

    def __str__(self) -> str:
        return f"{self.share:.0%}" if self.share else f"{self.ms:g} ms"

    def is_met(self, latency_ms: float, bound_ms: float) -> bool:
        return latency_ms <= (bound_ms / self.share if self.share else self.ms)


GOALS = {
    "gpt2s_train": Goal(0.45),
    "gpt2m_train_remat": Goal(0.45),
    "llama_block_train": Goal(0.65),
    "vit_b16": Goal(0.65),
    "bert_base": Goal(0.65),
    "whisper_encoder_block": Goal(0.65),
    "resnet50_b8": Goal(0.50),
    "convnext_block": Goal(ms=0.415),
    "mobilenet_block": Goal(ms=0.17),
    "mixtral_capacity": Goal(0.75),
    "qwen3moe_capacity": Goal(0.40),
    "mamba_scan": Goal(ms=5),
    "mlp_int8w_decode": Goal(0.75),
    "mlp_int8w_groups_decode": Goal(0.60),
    "mlp_int4w_decode": Goal(0.45),
    "mlp_fp8_w8a8_prefill": Goal(ms=5.5),
}


def report(arguments: argparse.Namespace, name: str) -> bool:
    """Prints a row. Returns whether it meets its goal."""

    def trntune(command: str, *flags: object) -> dict:
        words = [command, arguments.models / f"{name}.mlir.gz", "--json", *flags]
        words += ["--finite-math"] * arguments.finite_math
        return json.loads(subprocess.check_output([arguments.trntune, *map(str, words)]))

    def cell(latency_ms: float) -> str:
        return f"{latency_ms:.4g} ms, {bound_ms / latency_ms:.0%}"

    bound_ms = json.loads((arguments.models / f"{name}.json").read_text())["bound_ms"]
    baseline = trntune("sim")
    best_ms = baseline_ms = baseline["latency_ns"] / 1e6
    busy_ns, engine = max((use["busy_ns"], unit) for unit, use in baseline["engines"].items())
    tuning = ["", ""]
    if arguments.timeout:
        with tempfile.TemporaryDirectory() as folder:
            flags = "--timeout", arguments.timeout, "--jobs", arguments.jobs
            tuned = trntune("tune", "-o", Path(folder, "run"), *flags)
        best_ms = tuned["best"] / 1e6
        tuning = [cell(best_ms), str(tuned["evaluations"])]
    busiest = f"{engine}, {busy_ns / baseline['latency_ns']:.0%}"
    row = f"`{name}`", f"{bound_ms:.4g} ms", cell(baseline_ms), busiest, *tuning, str(GOALS[name])
    print("|", " | ".join(row), "|", flush=True)
    return GOALS[name].is_met(best_ms, bound_ms)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trntune")
    parser.add_argument("--finite-math", action="store_true", help="pass it on to trntune")
    parser.add_argument("models", type=Path)
    parser.add_argument("--timeout", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=GOALS, default=list(GOALS), metavar="NAME")
    arguments = parser.parse_args()
    print("| Model | Bound | Baseline | Busiest | Tuned | Designs scored | Goal |")
    print("|---" * 7 + "|")
    missed = [name for name in arguments.only if not report(arguments, name)]
    for name in missed:
        print(f"{name} misses its goal", file=sys.stderr)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
