"""Shows trntune's time for whole models beside the vendor's, from models.tsv. It needs JAX.

The rows timed what the vendor's compiler made of a model, and trntune predicts its own untuned
compilation. So this compares two compilers, and nothing is ever fitted to it.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networks
import tables
from accuracy import ROOT
from rows import Row, read_rows
from runner import Runner

BERTS = {"bert-base-uncased": (768, 12), "bert-large-uncased": (1024, 24)}
RESNETS = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
LLAMAS = {"Llama-2-7b": (32, 11008, 32000), "Llama-3-8B": (8, 14336, 128256)}
MATMUL = re.compile(r"one matmul: f32\[(\d+),(\d+)\] transposed x f32\[\d+,(\d+)\]")
DEVICE_CORES = 2  # that a data-parallel row's throughput counts


class Case(NamedTuple):
    name: str
    chip: str
    network: networks.Network
    measured_ms: float
    ranks: int = 1


def data_parallel_case(row: Row) -> Iterator[Case]:
    """A latency above what the throughput gives includes waiting behind other requests."""
    model, batch = row["model"], int(row["batch"])
    network: networks.Network
    if model in BERTS:
        width, layers = BERTS[model]
        sizes = {"length": int(row["seq_len"]), "width": width, "layers": layers}
        network = partial(networks.bert, batch=batch, **sizes)
    elif model in RESNETS:
        blocks, is_deep = RESNETS[model]
        network = partial(networks.resnet, batch=batch, blocks=blocks, is_deep=is_deep)
    elif model == "google/vit-base-patch16-224":
        network = partial(networks.vit, batch=batch)
    else:
        return
    ms = min(float(row["latency_ms"]), 1000 * DEVICE_CORES * batch / float(row["throughput"]))
    yield Case(f"{model}, batch {batch}", row["chip"], network, ms)


def llama_cases(row: Row) -> Iterator[Case]:
    ranks, batch = int(row["tp"]), int(row["batch"])
    model = networks.Llama(*LLAMAS[row["model"]], ranks, is_quantised=row["weights"] == "int8")
    prompt, context = int(row["input_len"]), int(row["seq_len"])
    name = f"{row['model']} on {ranks} cores, batch {batch}"
    network = partial(networks.llama, model=model, batch=batch)
    first, later = float(row["ttft_ms"]), float(row["token_ms"])
    whole_prompt = partial(network, tokens=prompt, context=prompt)
    yield Case(f"{name}, prompt of {prompt}", row["chip"], whole_prompt, first, ranks)
    one_token = partial(network, tokens=1, context=context)
    yield Case(f"{name}, token among {context}", row["chip"], one_token, later, ranks)


def cases_of(row: Row) -> Iterator[Case]:
    if sizes := MATMUL.fullmatch(row["model"]):
        depth, rows, columns = map(int, sizes.groups())
        network = partial(networks.transposed_product, depth=depth, rows=rows, columns=columns)
        name = f"f32 matmul, {rows} x {depth} x {columns}"
        yield Case(name, row["chip"], network, float(row["latency_ms"]))
    elif row["parallelism"] == "Data Parallel":
        yield from data_parallel_case(row)
    elif row["model"] in LLAMAS:
        yield from llama_cases(row)


def fastest_cases(table: Path) -> list[Case]:
    """Of the rows that timed one case, under several releases, the fastest."""
    found = [case for row in read_rows(table) if row["grade"] in "AB" for case in cases_of(row)]
    slowest_first = sorted(found, key=lambda case: -case.measured_ms)
    fastest = {(case.name, case.chip): case for case in slowest_first}
    return [fastest[key] for key in sorted(fastest)]


def compare(runner: Runner, case: Case) -> list[str]:
    graph = runner.work / "graph.mlir"
    graph.write_text(networks.stablehlo(case.network, case.ranks), encoding="utf-8")
    result = runner.run(["sim", graph, "--target", case.chip], {})
    cells = [case.name, case.chip, f"{case.measured_ms:.2f}"]
    if "error" in result:
        return [*cells, result["error"].splitlines()[0], ""]
    ms = result["latency_ns"] / 1e6
    return [*cells, f"{ms:.2f}", f"{ms / case.measured_ms:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="models.tsv")
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    parser.add_argument("--only", metavar="REGEX", default="", help="of a case's name and chip")
    arguments = parser.parse_args()
    cases = fastest_cases(arguments.table)
    chosen = [case for case in cases if re.search(arguments.only, f"{case.name} {case.chip}")]
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(arguments.trntune.resolve(), Path(), Path(folder), jobs=1)
        lines = [compare(runner, case) for case in chosen]
    header = ["Model", "Chip", "Vendor's, measured ms", "Ours, predicted ms", "Ratio"]
    print(tables.table(header, lines))


if __name__ == "__main__":
    main()
