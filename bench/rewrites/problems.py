"""First drafts, each with the published versions of the same kernel."""

import ast
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "accuracy"))

import rows

Call = tuple[str, ...]  # the input and flags of `trntune sim`

# What each task's `transform_to_nki_inputs` gives.
NKIBENCH = {
    "adamw": "f32[10944,2048] " * 4,
    "add_rmsnorm_matmul": "f32[4096,1024] f32[1024,2048] 1e-5 f32[4096,1024] f32[1024]",
    "bmm": "f32[16,4096,64] f32[16,64,4096]",
    "bmm_softmax": "f32[16,4096,64] f32[16,64,4096]",
    "gqa_full": "f32[32,128,16,128] f32[1,8,4,128,8,128] f32[1,32,128,1024]",
    "lora": "f32[8,4,128,40,128] f32[40,128,12288] f32[40,128,128] f32[128,12288]",
    "mamba": "f32[256,7168] f32[256,7168] f32[256,16] f32[16,7168] f32[16,7168]",
    "matmul": "f32[32,128,40,128] f32[40,128,12288]",
    "matmul_add_rmsnorm": "f32[4096,2048] f32[2048,2048] 1e-5 f32[4096,2048] f32[2048]",
    "rmsnorm_matmul": "f32[32,128,1024] f32[8,128,2048]",
    "rope_single_freq_apply": "f32[128,262144] f32[64,262144] f32[64,262144]",
    "silu": "f32[128,32,7168]",
    "swiglu": "f32[8,4,128,8,128] f32[8,128,3072] f32[24,128,1024] f32[8,128,3072]",
    "transpose_matmul": "f32[128,16,4096] f32[128,16,10944]",
}

# Not kernels, or plain bfloat16 that only served to calibrate.
NO_VARIANTS = ("offline_", "_layout_", "probe_bf16")

# Of kernels.tsv. The other sizes of the Mamba tutorial lack its first version.
FAMILIES = (
    "docs_matmul_bf16_trn1",
    "docs_matmul_f32_trn2",
    "docs_mamba_c256_s512_trn1",
    "docs_mamba_c4096_s512_trn1",
    "autocomp_gemm_trn1",
    "autocomp_mamba_trn1",
    "autocomp_sd_attention_trn1",
    "autocomp_conv1d_trn1",
)


@dataclass(frozen=True)
class Problem:
    name: str
    draft: Call
    peers: dict[str, Call]  # that keep the draft's precision
    narrower_peers: dict[str, Call]


def narrow_types(file: Path) -> set[str]:
    tree = ast.parse(file.read_text(encoding="utf-8"))
    names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return names & {"bfloat16", "float16", "tfloat32"}


def file_of(call: Call) -> Path:
    return Path(call[0].partition("::")[0])


def problem(name: str, draft: Call, versions: dict[str, Call]) -> Problem:
    own = narrow_types(file_of(draft))
    narrower = {v: call for v, call in versions.items() if narrow_types(file_of(call)) - own}
    return Problem(name, draft, {v: c for v, c in versions.items() if v not in narrower}, narrower)


def nkibench(sources: Path, chip: str) -> Iterator[Problem]:
    kernels = next(sources.glob("zhang677+AccelOpt@*/NKIBench/kernels"))
    workspaces = next(sources.glob("Jerry2423+kda-for-trainium@*/workspaces"))
    for name, arguments in NKIBENCH.items():
        flags = (f"--target={chip}", "--disable-dge", *(f"--arg={a}" for a in arguments.split()))
        draft = next(kernels.glob(f"{name}_[BM][0-9]*.py"))
        versions: dict[str, Call] = {
            file.stem: (f"{file}::kernel", *flags)
            for file in sorted(workspaces.glob(f"{name}/runs/*.py"))
            if not any(word in file.stem for word in NO_VARIANTS)
        }
        yield problem(name, (f"{draft}::kernel", *flags), versions)


def families(table: Path, sources: Path, scratch: Path) -> Iterator[Problem]:
    """The first row of a family is its first version."""
    for name, members in itertools.groupby(rows.read_rows(table), lambda row: row["family"]):
        if name in FAMILIES:
            calls = {
                r["variant"]: tuple(rows.prepare(r, sources, scratch).flags()) for r in members
            }
            yield problem(name, next(iter(calls.values())), calls)
