"""Holds the compiler's designs, and the kernel.py of each, to `check` on all three chips.

    python3 bench/graphs/obey.py GRAPHS [--designs 1000] [--only PATTERN]

GRAPHS is as for read_back.py. Each of its graphs and each graph of odd sizes is compiled as it is
by default. The random designs are shared between the small ones of these, and random graphs. A
graph that comes without values is too large to run, and is only searched for problems.
"""

import argparse
import itertools
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from conftest import Command
from graphs.commands import TARGETS
from graphs.random_graph import RandomGraph
from rules.emitted import design_problems, odd_graphs, random_design_problems

Job = tuple[str, Path, str, int | None]  # a group, a graph, a chip and the first seed to try

SEEDS_OF_A_DESIGN = 50


def written(folder: Path, name: str, text: str) -> Path:
    (path := folder / name / "graph.hlo.txt").parent.mkdir()
    path.write_text(text)
    return path


def is_small(graph: Path) -> bool:
    return not (graph.parent / "meta.json").exists() or (graph.parent / "out0.npy").exists()


def jobs(graphs: Path, designs: int, folder: Path) -> Iterator[Job]:
    real = sorted(graphs.glob("*/graph.hlo.txt"))
    texts = [text for kind in ("bf16", "f16", "f32") for text in odd_graphs(kind)]
    odd = [written(folder, f"odd_{number}", text) for number, text in enumerate(texts)]
    for group, members in (("given graphs", real), ("odd sizes", odd)):
        yield from ((group, graph, target, None) for graph in members for target in TARGETS)
    small = itertools.cycle([*filter(is_small, real), *odd])
    for turn in range(-(-designs // len(TARGETS))):
        graph = (
            next(small) if turn % 2 else written(folder, f"random_{turn}", RandomGraph(turn).hlo)
        )
        for number, target in enumerate(TARGETS, turn * len(TARGETS)):
            yield "random designs", graph, target, number * SEEDS_OF_A_DESIGN


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("graphs", type=Path)
    parser.add_argument("--designs", type=int, default=1000)
    parser.add_argument("--only", type=re.compile, default="", help="a regex on 'GRAPH CHIP GROUP'")
    options = parser.parse_args()
    tried: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        trntune = Command(Path(scratch))
        for group, graph, target, seed in jobs(
            options.graphs.resolve(), options.designs, trntune.folder
        ):
            if not options.only.search(name := f"{graph.parent.name} {target} {group}"):
                continue
            if seed is None:
                found = design_problems(trntune, graph, target, runs=is_small(graph))
            else:
                seeds = range(seed, seed + SEEDS_OF_A_DESIGN)
                seed, found = random_design_problems(trntune, graph, target, seeds)
            tried[group] += 1
            failed[group] += bool(found)
            for problem in found[:3]:
                print(f"{name}, seed {seed}: {problem['where']}: {problem['message']}", flush=True)
    print("\n| Designs | Tried | With a problem |\n|---|---|---|")
    for group, count in tried.items():
        print(f"| {group} | {count} | {failed[group]} |")
    return any(failed.values())


if __name__ == "__main__":
    sys.exit(main())
