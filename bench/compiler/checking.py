"""How the verifier and the search for problems grow, on the graphs that are hardest for them.

    python3 bench/compiler/checking.py build/trntune

Each graph is compiled at two sizes. Growth is a pass's time for an instruction at the larger size,
over that at the smaller: 1 is linear. Share is its part of all the passes' time. The status is 1 if
a pass grows too fast.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PASSES = "verify", "find_problems"
SCALE, REPEATS, MOST_GROWTH = 4, 3, 2.0

SUM = """HloModule hard
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT s = f32[] add(a, b)
}
"""
SCATTER = """
  table = f32[{table},64] parameter(0)
  places = s32[{n},1] parameter(1)
  rows = f32[{n},64] parameter(2)
  ROOT y = f32[{table},64] scatter(table, places, rows), update_window_dims={{1}},
    inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=sum
"""
GATHER = """
  x = f32[{table},128] parameter(0)
  w = f32[128,128] parameter(1)
  places = s32[{n},1] parameter(2)
  table = f32[{table},128] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  ROOT y = f32[{n},128] gather(table, places), offset_dims={{1}}, collapsed_slice_dims={{0}},
    start_index_map={{0}}, index_vector_dim=1, slice_sizes={{1,128}}
"""
CONVOLUTION = """
  x = f32[{n},16,96,96] parameter(0)
  w = f32[24,16,3,3] parameter(1)
  ROOT y = f32[{n},24,96,96] convolution(x, w), window={{size=3x3 pad=1_1x1_1}},
    dim_labels=bf01_oi01->bf01
"""
MLP = """
  x = bf16[{n},4096] parameter(0)
  w = bf16[4096,4096] parameter(1)
  h = bf16[{n},4096] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  a = bf16[{n},4096] tanh(h)
  ROOT y = bf16[{n},4096] dot(a, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
"""
GRAPHS = {
    "Scatter": (SCATTER, 4096),
    "Gather": (GATHER, 131072),
    "Convolution": (CONVOLUTION, 64),
    "MLP": (MLP, 8192),
}


def measure(trntune: str, body: str, size: int) -> tuple[dict[str, float], int]:
    """The least milliseconds of each pass, and the instructions."""
    times: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.hlo")
        graph.write_text(f"{SUM}ENTRY main {{{body.format(n=size, table=4 * size)}}}\n")
        command = [trntune, "compile", str(graph), "--target=inf2", "--verbose", "-o", folder]
        for _ in range(REPEATS):
            log = subprocess.run(
                [*command, "--internal-autotune-subprocess"],
                capture_output=True,
                text=True,
                check=True,
            ).stderr
            passes = re.findall(r"^Pass (\w+) took ([\d.]+) ms and left (\d+)", log, re.M)
            for name, took, _ in passes:
                times[name] = min(float(took), times.get(name, float(took)))
    return times, int(passes[-1][2])


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| Graph | Instructions | Pass | Growth | Share |\n|---|---|---|---|---|")
    worst = 0.0
    for name, (body, size) in GRAPHS.items():
        small, few = measure(sys.argv[1], body, size)
        large, many = measure(sys.argv[1], body, SCALE * size)
        for step in PASSES:
            growth = large[step] / many / (max(small[step], 0.1) / few)
            share = large[step] / sum(large.values())
            print(f"| {name} | {many:,} | `{step}` | {growth:.2f} | {share:.0%} |", flush=True)
            worst = max(worst, growth)
    return worst > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
