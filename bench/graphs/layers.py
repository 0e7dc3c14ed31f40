"""What a model's depth costs: loops against unrolled layers, CPU time, memory and kernel.py.

    python3 bench/graphs/layers.py build/trntune MODELS [--only PART ...]

MODELS has NAME.mlir.gz for each model that is named here, and NAME.json with its `input_bytes`.
Latencies are predictions for trn2. Costs are CPU seconds, which other work disturbs little.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = tuple[str, str, str, bool]  # what is measured, the figure, its goal, and whether it is met

HBM_BYTES_PER_NS = 368
DECODE, PREFILL = "llama_decode_b16_scan", "llama_prefill2048_scan"
FEW_DESIGNS, MORE_DESIGNS = 2, 32


@dataclass
class Run:
    result: dict[str, Any]
    cpu_s: float
    megabytes: float

    @property
    def ms(self) -> float:
        return float(self.result["latency_ns"]) / 1e6


@dataclass
class Bench:
    trntune: Path
    models: Path

    def run(self, command: str, model: str, *flags: object) -> Run:
        words = [self.trntune, command, self.models / f"{model}.mlir.gz", "--json", *flags]
        with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE) as child:
            assert child.stdout
            text = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{command} failed on {model}")
        return Run(json.loads(text), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def quickest_sim(self, model: str) -> Run:
        return min((self.run("sim", model) for _ in range(3)), key=lambda run: run.cpu_s)


def agreement(what: str, one: Run, other: Run, most: float) -> Row:
    apart = abs(one.ms / other.ms - 1)
    return what, f"{one.ms:.4g} and {other.ms:.4g} ms, {apart:.2%}", f"{most:.0%}", apart <= most


def scans(bench: Bench) -> Iterator[Row]:
    for model in ("llama_decode_b1", "llama_decode_b16", "llama_prefill2048"):
        scanned, unrolled = (bench.run("sim", f"{model}_{form}") for form in ("scan", "unrolled"))
        yield agreement(f"`{model}`, scanned and unrolled", scanned, unrolled, 0.03)
    input_bytes = json.loads((bench.models / f"{DECODE}.json").read_text())["input_bytes"]
    share = input_bytes / HBM_BYTES_PER_NS / bench.run("sim", DECODE).result["latency_ns"]
    yield f"`{DECODE}`: its inputs read once, over its time", f"{share:.0%}", "85%", share >= 0.85


def costs(bench: Bench) -> Iterator[Row]:
    one = bench.quickest_sim("llama_prefill2048_1layer")
    for model in (PREFILL, "llama_prefill2048_unrolled"):
        run = bench.quickest_sim(model)
        times = run.cpu_s / one.cpu_s
        yield (
            f"`sim` of `{model}`, against one layer",
            f"{times:.1f} times ({run.cpu_s:.2f} s), {run.megabytes:.0f} MB",
            "3 times, 200 MB",
            times <= 3 and run.megabytes <= 200,
        )
    run = bench.run("sim", "llama_prefill8192_scan")
    yield (
        "`sim` of `llama_prefill8192_scan`",
        f"{run.cpu_s:.1f} s, {run.megabytes:.0f} MB",
        "5 s, 500 MB",
        run.cpu_s <= 5 and run.megabytes <= 500,
    )


def tuning(bench: Bench) -> Iterator[Row]:
    """The difference of two searches leaves out what both pay at the start and at the end."""

    def cpu_s(model: str, designs: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            flags = "--max-evals", designs, "--jobs", 2
            return bench.run("tune", model, "-o", Path(folder, "run"), *flags).cpu_s

    for model in (DECODE, PREFILL):
        spent_s = cpu_s(model, MORE_DESIGNS) - cpu_s(model, FEW_DESIGNS)
        rate = 2 * 60 * (MORE_DESIGNS - FEW_DESIGNS) / spent_s
        yield f"Designs of `{model}` in a minute of two CPUs", f"{rate:.0f}", "200", rate >= 200


def kernels(bench: Bench) -> Iterator[Row]:
    for model in (DECODE, "llama_decode_b16_unrolled"):
        with tempfile.TemporaryDirectory() as folder:
            bench.run("compile", model, "-o", folder)
            lines = Path(folder, "kernel.py").read_text().count("\n")
        yield f"Lines in the `kernel.py` of `{model}`", f"{lines:,}", "1,500", lines <= 1500


def repeats(bench: Bench) -> Iterator[Row]:
    for model in (DECODE, "llama_decode_b1_tp8", PREFILL, "gpt2s_train"):
        once, every = bench.run("sim", model), bench.run("sim", model, "--every-repeat")
        yield agreement(f"`{model}`, without and with `--every-repeat`", once, every, 0.01)


PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    part.__name__: part for part in (scans, costs, tuning, kernels, repeats)
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("trntune", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    bench, missed = Bench(options.trntune, options.models), False
    print("| | Measured | Goal |\n|---|---|---|")
    for part in options.only:
        for what, figure, goal, is_met in PARTS[part](bench):
            print(f"| {what} | {figure} | {goal}{'' if is_met else ': missed'} |", flush=True)
            missed |= not is_met
    return missed


if __name__ == "__main__":
    sys.exit(main())
