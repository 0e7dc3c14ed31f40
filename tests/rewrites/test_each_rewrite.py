"""Each rewrite by itself: the kernel before and after it, and that the values are kept."""

import re
from pathlib import Path

import pytest

DRAFTS = Path(__file__).with_name("drafts.py")
TILE = "--arg=f32[128,256]"
TALL = "--arg=f32[512,64]"
MATRICES = "--arg=f32[256,256] --arg=f32[256,1024]"

# The step, the draft, and its flags.
CASES = [
    ("stage:1", "matmul", MATRICES),
    ("reorder:2/1", "matmul", MATRICES),
    ("widen:2", "columns", TILE),
    ("stack:128", "rows", "--arg=f32[256,64]"),
    ("cut:128/1", "gated", TILE),
    ("fuse", "two_loops", TILE),
    ("pull", "two_loops", TILE),
    ("stream", "held_weights", "--arg=f32[256,4096] --arg=f32[128,4096]"),
    ("keep/1", "through_hbm", TALL),
    ("cores", "blocks", TALL + " --grid=2"),
    ("forward", "copied", TILE),
    ("function", "silu", TILE),
    ("chain", "scaled", TILE),
    ("reduction", "summed", TILE),
    ("taps", "filtered", TILE + " --arg=f32[128,3]"),
    ("recurrence", "decayed", "--arg=f32[128,32] --arg=f32[128,32]"),
    ("engine", "on_vector", TILE),
    ("promote", "gated", TILE + " --target=trn1"),
    ("transpose", "turned", "--arg=f32[128,128]"),
    ("descriptors", "copied", TILE),
    ("buffers:2", "blocks", "--arg=f32[512,2048]"),
    ("narrow:3", "matmul", "--arg=f32[256,128] --arg=f32[256,512]"),
    ("split:2", "columns", TILE),
    ("merge", "matmul", MATRICES),
    ("distribute:1", "columns", TILE),
    ("interchange:1", "matmul", MATRICES),
    ("absorb", "two_loops", TILE),
    ("slice:64", "copied", TILE),
]
NAMES = [re.match(r"[a-z]+", step)[0] for step, _, _ in CASES]


def printed(trntune, call, plan, folder):
    trntune("compile", *call, f"--param=rewrite plan={plan}", "-o", folder)
    text = (trntune.folder / folder / "kernel.py").read_text()
    return re.sub(r"(?m)^ *#.*\n", "", text[text.index("def kernel") :])


@pytest.mark.parametrize(("step", "draft", "flags"), CASES, ids=NAMES)
def test_a_rewrite_changes_the_text_and_not_the_values(trntune, golden, step, draft, flags):
    original, flags = f"{DRAFTS}::{draft}", flags.split()
    before = printed(trntune, [original, *flags], "port", "before")
    after = printed(trntune, [original, *flags], f"port {step}", "after")
    assert after != before
    golden(re.match(r"[a-z]+", step)[0] + ".txt", f"{before}\n# After {step}\n\n{after}")
    trntune("check", "after/kernel.py::kernel", *flags, "--against", original, "--tolerance=2e-5")


@pytest.mark.parametrize(
    ("steps", "draft", "flags", "mark"),
    [
        ("chain chain", "updated", TILE + " --arg=f32[128,1]", "scalar_tensor_tensor"),
        ("transpose", "turned_on_chip", "--arg=f32[64,128]", "engine.vector"),
    ],
    ids=["update", "vector_transpose"],
)
def test_another_form_of_a_rewrite(trntune, steps, draft, flags, mark):
    original, flags = f"{DRAFTS}::{draft}", flags.split()
    assert mark in printed(trntune, [original, *flags], f"port {steps}", "after")
    trntune("check", "after/kernel.py::kernel", *flags, "--against", original)


def test_every_rewrite_has_a_case(root):
    listed = re.findall(
        r"^REWRITE\((\w+)\)", (root / "src/loop/rewrites/rewrites.def").read_text(), re.M
    )
    of_legacy_kernels = {"hoist", "coalesce", "vectorize"}  # in tests/unit/loop
    assert set(listed) - of_legacy_kernels == set(NAMES)
