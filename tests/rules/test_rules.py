"""Each rule faults a kernel that breaks it, at its line, and passes one that keeps it."""

import re
import subprocess

import pytest
from rules import current_cases, legacy_cases
from rules.judging import Case

CASES = current_cases.CASES + legacy_cases.CASES


@pytest.fixture(scope="module")
def tables(build):
    return subprocess.run(
        [build / "tool_rules_page"], capture_output=True, text=True, check=True
    ).stdout


@pytest.fixture(scope="module")
def effects(tables):
    return dict(re.findall(r"^\| `(\w+)` \|.*\| (refused|problem|warning) \|", tables, re.M))


@pytest.mark.unsanitized
@pytest.mark.parametrize(("rule", "case"), CASES, ids=[rule for rule, _ in CASES])
def test_a_rule(tmp_path, effects, rule, case):
    assert case.judge(tmp_path / "breaks.py", True) == {(effects[rule], rule, case.line())}
    assert case.judge(tmp_path / "keeps.py", False) == set()


def test_every_rule_has_a_case(effects):
    assert {rule for rule, _ in CASES} | {"long_kernel"} == set(effects)


def test_the_page_ends_with_the_table(root, tables):
    """To mend it, put the output of build/tool_rules_page after the page's last `##` heading."""
    assert (root / "docs/rules.md").read_text().endswith(tables)


def sim(trntune, body, *flags, status=0):
    (trntune.folder / "k.py").write_text(Case(body).text())
    return trntune("sim", "k.py::kernel", "--arg=f32[32,32]", *flags, status=status)


def test_a_kernel_with_a_problem_is_timed_and_told_the_way_out(trntune):
    shown = sim(trntune, "nisa.tensor_tensor(b, a, a, nl.divide)").stdout
    assert "no operator divide. Multiply by" in " ".join(shown.split())


def test_the_tracers_refusal_has_the_way_out_and_the_kernels_text(trntune):
    message = sim(trntune, "nisa.reciprocal(b, x)", status=1).stderr
    assert re.search(r"k.py:\d+: .*Move the data.*\[operand_memory\]\n +nisa.reciprocal", message)


@pytest.mark.parametrize("body", ["nisa.reciprocal(b, x)", "nisa.dma_copy(b, p)", "b = a + b"])
def test_check_fails_with_a_rule_even_where_sim_is_refused(trntune, body):
    case = Case(body + "  # here")
    (trntune.folder / "k.py").write_text(case.text())
    result = trntune.json("check", "k.py::kernel", "--arg=f32[32,32]", status=1)
    assert not result["ok"]
    assert [(p["kind"], p["where"]) for p in result["problems"]] == [
        ("rule", f"k.py:{case.line()}")
    ]
    assert re.fullmatch(r".* \[\w+\]", result["problems"][0]["message"])


def test_the_tracer_front_end_takes_all_of_python_but_no_more_of_the_chip(tmp_path, monkeypatch):
    monkeypatch.setenv("NKI_COMPILER_FRONTEND", "standard")
    case = Case("[nisa.tensor_tensor(b, a, a, op) for op in (nl.add, nl.divide)]  # here")
    assert case.judge(tmp_path / "k.py", True) == {("problem", "missing_operator", case.line())}


def test_the_release_reaches_a_tuners_candidates(trntune):
    head = "@nki.jit\ndef kernel(x, PASSES=8):"
    body = "for _ in range(PASSES):\n    nisa.reciprocal(b, a)\n"
    body += "if PASSES == 0:\n    nisa.tensor_copy(b, a, 5)"
    (trntune.folder / "k.py").write_text(Case(body, head).text())
    search = "tune", "k.py::kernel", "--arg=f32[32,32]", "--param=PASSES=8,0"
    assert trntune.json(*search, "-o", "new")["failed"] == 1
    assert trntune.json(*search, "-o", "old", "--nki=0.2")["failed"] == 0


@pytest.mark.parametrize("version", ["0", "0.0", "0.8", "2.19", "2.34", "1.0", "0.3x"])
def test_an_unknown_release_is_refused(trntune, version):
    assert "--nki takes" in sim(trntune, "pass", f"--nki={version}", status=2).stderr


@pytest.mark.parametrize(("count", "warns"), [(500_001, True), (1000, False)])
def test_a_long_kernel_gets_a_warning(trntune, count, warns):
    (trntune.folder / "k.py").write_text(
        "import neuronxcc.nki.language as nl\n"
        "def kernel(x):\n"
        "    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)\n"
        "    a = nl.load(x)\n"
        f"    for _ in nl.sequential_range({count}):\n"
        "        a[...] = nl.exp(a)\n"
        "    nl.store(out, a)\n"
        "    return out\n"
    )
    said = trntune("sim", "k.py::kernel", "--arg=f32[1,1]").stderr
    assert bool(re.search(r"k.py:6: .*many minutes.*1374.*\[long_kernel\]", said)) == warns
