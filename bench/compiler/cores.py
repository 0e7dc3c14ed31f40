"""Prints how much faster each graph is predicted to be on two cores than on one.

python3 bench/compiler/cores.py build/trntune GRAPH...
"""

import json
import subprocess
import sys
from pathlib import Path


def latency_ms(trntune: str, graph: str, grid: int) -> float:
    command = [trntune, "sim", graph, "--grid", str(grid), "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if result["problems"]:
        sys.exit(f"{graph}: {result['problems'][0]['message']}")
    return float(result["latency_ns"]) / 1e6


def main(trntune: str, *graphs: str) -> None:
    print("| Graph | One core | Two cores | Ratio |\n|---|---|---|---|")
    for graph in graphs:
        one, two = (latency_ms(trntune, graph, grid) for grid in (1, 2))
        name = "/".join(Path(graph).parts[-2:])
        print(f"| {name} | {one:.4g} ms | {two:.4g} ms | {one / two:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
