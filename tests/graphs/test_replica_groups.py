"""A kernel exchanges with the ranks that its graph names."""

import re

import pytest
from graphs.commands import emit_kernel
from graphs.small_graphs import hlo

COLUMNS = "[[0,2],[1,3]]"
SPELLINGS = {
    "{{0,2},{1,3}}": COLUMNS,
    "[2,2]<=[4]": "[[0,1],[2,3]]",
    "[2,2]<=[2,2]T(1,0)": COLUMNS,
    "mesh['x'=2,'y'=2] {'x'}": COLUMNS,
    "mesh['x'=4] {'x':(1)2}": COLUMNS,
    "mesh['x'=2,'y'=2], device_ids=(3,1,2,0) {'y'}": "[[3,1],[2,0]]",
    "{}": "[[0,1,2,3]]",
}


def kernel_of(trntune, *lines):
    text = hlo("x: f32[8,8]", *lines).replace("HloModule m", "HloModule m, replica_count=4")
    (trntune.folder / "graph").write_text(text)
    return re.sub(r"\s", "", emit_kernel(trntune, "graph")[0])


@pytest.mark.parametrize("groups", SPELLINGS)
def test_each_spelling_of_groups(trntune, groups):
    line = f"y = f32[8,8] all-reduce(x), replica_groups={groups}, to_apply=add"
    assert f"ReplicaGroup({SPELLINGS[groups]})" in kernel_of(trntune, line)


def test_permutes_with_other_pairs_stay_apart(trntune):
    kernel = kernel_of(
        trntune,
        "a = f32[8,8] collective-permute(x), source_target_pairs={{0,3},{3,0}}",
        "b = f32[8,8] collective-permute(x), source_target_pairs={{0,1},{1,2},{2,0}}",
        "y = f32[8,8] subtract(a, b)",
    )
    assert "pairs=[(0,3),(3,0)]" in kernel and "pairs=[(0,1),(1,2),(2,0)]" in kernel
