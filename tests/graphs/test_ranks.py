"""Programs of several devices: `run` and `check` compute every rank."""

import os

import numpy as np
import pytest
from graphs.commands import Case

RANKS = 4

CHAIN = """HloModule chain, num_partitions=4
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[4,6] parameter(0)
  rank = u32[] partition-id()
  number = f32[] convert(rank)
  numbers = f32[4,6] broadcast(number), dimensions={}
  own = f32[4,6] add(x, numbers)
  part = f32[4,3] reduce-scatter(own), replica_groups={{0,2},{3,1}}, dimensions={1}, to_apply=add
  squared = f32[4,3] multiply(part, part)
  passed = f32[4,3] collective-permute(squared), source_target_pairs={{0,1},{1,2},{2,0}}
  swapped = f32[4,3] all-to-all(passed), replica_groups={{0,1,2,3}}, dimensions={0}
  joined = f32[4,6] all-gather(swapped), replica_groups={{1,0},{2,3}}, dimensions={1}
  total = f32[4,3] all-reduce(passed), replica_groups={}, to_apply=add
  ROOT both = (f32[4,6], f32[4,3]) tuple(joined, total)
}"""


def chain(x):
    """`x` and the results have an array for each rank."""
    own = x + np.arange(RANKS)[:, None, None]
    even, odd = own[0] + own[2], own[1] + own[3]
    squared = np.stack([even[:, :3], odd[:, 3:], even[:, 3:], odd[:, :3]]) ** 2
    passed = np.stack([squared[2], squared[0], squared[1], 0 * squared[3]])
    swapped = passed.transpose(1, 0, 2)
    first, second = np.hstack([swapped[1], swapped[0]]), np.hstack([swapped[2], swapped[3]])
    return np.stack([first, first, second, second]), np.stack([passed.sum(0)] * RANKS)


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("grid", [1, 2])
def test_each_rank_gets_its_own_input_and_number(trntune, tmp_path, grid):
    x = normal(RANKS, 4, 6)
    case = Case.write(tmp_path, CHAIN, [("f32", x)], [("f32", y) for y in chain(x)])
    case.check(trntune, "--grid", grid)
    case.check_kernel(trntune, "--grid", grid)
    assert trntune.json("sim", case.graph)["devices"] == RANKS
    assert trntune.json("check", case.graph, "--grid", grid)["ok"]


def test_one_input_is_for_all_ranks_and_gives_the_results_of_the_first(trntune, tmp_path):
    x = normal(4, 6)
    expected = [("f32", y[0]) for y in chain(np.stack([x] * RANKS))]
    Case.write(tmp_path, CHAIN, [("f32", x)], expected).check(trntune)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("{{0,2},{3,1}}", "{{0,2},{3,2}}", "rank 2 is named twice"),
        ("{{0,2},{3,1}}", "{{0,2},{3},{1}}", "differ in size"),
        ("{1,2},{2,0}", "{1,2},{2,1}", "rank 1 is named twice"),
    ],
)
def test_groups_that_make_no_sense_are_refused(trntune, right, wrong, message):
    (trntune.folder / "graph.hlo").write_text(CHAIN.replace(right, wrong))
    assert message in trntune.fails("sim", "graph.hlo")


RING = """
import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl

@nki.jit
def ring(x, table):
    group = ncc.ReplicaGroup([[0, 2, 1]])
    sent, received, rows = (nl.ndarray((2, 8), x.dtype, buffer=nl.shared_hbm) for _ in range(3))
    nisa.dma_copy(dst=sent, src=x)
    ncc.collective_permute_implicit([[sent]], [[received]], group)
    sender = ncc.collective_permute_implicit_current_processing_rank_id(1, group)
    for row, rank in enumerate((ncc.rank_id(), sender)):
        tile = nl.ndarray((1, 8), x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=tile, src=table.ap([[8, 1], [1, 8]], scalar_offset=rank, indirect_dim=0))
        nisa.dma_copy(dst=rows[row : row + 1], src=tile)
    return received, rows
"""


def test_a_kernel_knows_its_rank_and_its_neighbour_in_a_ring(trntune, tmp_path):
    (tmp_path / "ring.py").write_text(RING)
    x, table, senders = normal(3, 2, 8), normal(3, 8), [1, 2, 0]
    expected = [("f32", x[senders]), ("f32", np.stack([table, table[senders]], 1))]
    case = Case.write(tmp_path, "", [("f32", x), ("f32", table)], expected)
    assert case.error(trntune, "ring.py::ring", "--arg", "f32[2,8]", "--arg", "f32[3,8]") == 0


MAPPED = """module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["a"=2, "b"=2], device_ids=[3, 1, 2, 0]>
  func.func public @main(%x: tensor<4x8xf32>, %w: tensor<8x6xf32>) -> (tensor<4x6xf32> RESULT) {
    %y = sdy.manual_computation(%x, %w)
        in_shardings=[<@mesh, [{"a"}, {"b"}]>, <@mesh, [{"b"}, {}]>]
        out_shardings=[<@mesh, [{"a"}, {}]>] manual_axes={"a", "b"}
        (%p: tensor<2x4xf32>, %q: tensor<4x6xf32>) {
      %part = stablehlo.dot_general %p, %q, contracting_dims = [1] x [0]
          : (tensor<2x4xf32>, tensor<4x6xf32>) -> tensor<2x6xf32>
      %sum = "stablehlo.all_reduce"(%part)
          <{replica_groups = dense<[[3, 1], [2, 0]]> : tensor<2x2xi64>}> ({
      ^bb0(%s: tensor<f32>, %t: tensor<f32>):
        %u = stablehlo.add %s, %t : tensor<f32>
        stablehlo.return %u : tensor<f32>
      }) : (tensor<2x6xf32>) -> tensor<2x6xf32>
      sdy.return %sum : tensor<2x6xf32>
    } : (tensor<4x8xf32>, tensor<8x6xf32>) -> tensor<4x6xf32>
    return %y : tensor<4x6xf32>
  }
}"""


@pytest.fixture
def without_jaxlib(tmp_path):
    (tmp_path / "jaxlib.py").write_text("raise ImportError('no jaxlib')")
    return {**os.environ, "PYTHONPATH": str(tmp_path)}


def test_a_shard_map_takes_and_gives_whole_arrays(trntune, tmp_path, without_jaxlib):
    x, w = normal(4, 8), normal(8, 6)
    text = MAPPED.replace("RESULT", "")
    case = Case.write(tmp_path, text, [("f32", x), ("f32", w)], [("f32", x @ w)])
    case.check(trntune)
    result = trntune.json("sim", case.graph, env=without_jaxlib)
    assert (result["devices"], result["flops"]) == (RANKS, 2 * 2 * 4 * 6)
    (tmp_path / "reference.py").write_text(
        "right = lambda x, w: x @ w\nwrong = lambda x, w: x[::-1] @ w"
    )
    trntune("check", case.graph, "--reference", "reference.py::right")
    trntune("check", case.graph, "--reference", "reference.py::wrong", status=1)
    np.save(tmp_path / "block.npy", x[:2, :4])
    given = "--input", "block.npy", "--input", case.inputs[1]
    assert "[4,8]" in trntune.fails("run", case.graph, *given, "-o", "values")


@pytest.mark.parametrize(
    "text",
    [
        MAPPED.replace("RESULT", "{sdy.sharding = #sdy.sharding<@mesh, [{}, {}]>}"),
        "ENTRY e { x = f32[8] parameter(0), sharding={devices=[2]<=[2]}  y = f32[8] negate(x) }",
    ],
    ids=["resharded", "annotated"],
)
def test_what_needs_the_partitioner_is_refused_without_it(trntune, without_jaxlib, text):
    (trntune.folder / "graph").write_text(text)
    assert "pip install jaxlib" in trntune.fails("sim", "graph", env=without_jaxlib)


OVERLAP = """
add { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT c = bf16[] add(a, b) }
ENTRY main {
  gradient = bf16[2048,2048] parameter(0)
  x = bf16[1024,2048] parameter(1)
  w = bf16[2048,2048] parameter(2)
  doubled = bf16[2048,2048] add(gradient, gradient)
  sum = bf16[2048,2048] all-reduce(doubled), replica_groups={{0,1,2,3}}, to_apply=add
  step = bf16[2048,2048] subtract(w, sum)
  y = bf16[1024,2048] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT results = RESULTS
}"""


def test_a_collective_overlaps_the_work_that_does_not_need_it(trntune):
    def latency(results):
        (trntune.folder / "graph.hlo").write_text(OVERLAP.replace("RESULTS", results))
        return trntune.json("sim", "graph.hlo")["latency_ns"]

    update, matmul = latency("bf16[2048,2048] copy(step)"), latency("bf16[1024,2048] copy(y)")
    for order in (
        "(bf16[2048,2048], bf16[1024,2048]) tuple(step, y)",
        "(bf16[1024,2048], bf16[2048,2048]) tuple(y, step)",
    ):
        assert latency(order) < update + 0.4 * matmul
