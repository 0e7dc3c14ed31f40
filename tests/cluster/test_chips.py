"""NeuronBenchMetric and --confirm-top. ssh is real; neuron-bench and NKI are stand-ins."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

STAND_INS = Path(__file__).parent / "stand_ins"
HOSTILE = ["a b", "it's", 'say "x"', "$(touch {mark})", "`touch {mark}`", ";touch {mark}", "-n"]

KERNEL = """
import {package} as nki
import {package}.language as nl

@nki.jit
def scale(x, rows=1):
    out = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in range(nl.program_id(0), x.shape[0] // rows, nl.num_programs(0)):
        nl.store(out[i * rows : (i + 1) * rows, :], nl.load(x[i * rows : (i + 1) * rows, :]))
    return out
"""


class Bench:
    """A config for the stand-in, and what the stand-in saw."""

    def __init__(self, folder):
        self.folder = folder
        self.control = folder / "control"
        self.control.mkdir()

    def config(self, machines, sshd=None, flags=(), **settings):
        settings = {
            "remote_benchmark_machines": machines,
            "neuron_bench_command": [str(STAND_INS / "neuron-bench")],
            "neuron_bench_flags": [f"--control={self.control}", *flags],
            "cooldown_between_retries": 0.01,
            "max_retries": 1,
            **({"ssh_command": ["ssh", "-F", str(sshd / "ssh_config")]} if sshd else {}),
            **settings,
        }
        (self.folder / "config.json").write_text(json.dumps(settings))
        return ["--config", "config.json"]

    def search(self, latencies, output="out"):
        """The arguments of a search whose designs have these latencies."""
        (self.folder / "space.json").write_text(json.dumps({"params": {"US": latencies}}))
        return [
            *("--space", "space.json", f"--output={output}", "--search", "exhaustive"),
            *("--jobs", "4", "--metric", "NeuronBenchMetric", "--"),
            *("sh", "-c", 'printf "%s\\n" "$0" >file.neff', "{US}"),
        ]

    def calls(self, machine):
        path = self.control / f"{machine}.calls"
        return path.read_text().split() if path.exists() else []

    def arguments(self, machine):
        return (self.control / f"{machine}.arguments").read_text().split("\0")[:-1]

    def overlapped(self):
        return (self.control / "overlaps").exists()


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))  # "local" is a machine of its own
    return Bench(tmp_path)


def test_three_machines_of_which_one_is_flaky_and_one_dies(trntune, bench, sshd, root):
    (bench.control / "flaky.flaky").touch()
    stop = shlex.join([str(root / "scripts/test-sshd"), "stop", str(sshd), "mortal"])
    connection = "$(p=$$; until grep -q ^sshd /proc/$p/comm; do\n"
    connection += "p=$(awk '/^PPid/ {print $2}' /proc/$p/status); done; echo $p)"
    (bench.control / "mortal.dies").write_text(f"{stop}\nkill -9 {connection}\n")
    latencies = [50, *range(60, 72), "broken", 20, 45]
    config = bench.config(["steady", "flaky", "mortal"], sshd)
    done = trntune("tune", "--json", *config, *bench.search(latencies))

    result = json.loads(done.stdout)
    assert (result["baseline"], result["best"], result["unit"]) == (50000, 20000, "ns")
    assert result["measured"] and result["params"] == {"US": 20}
    assert (result["evaluations"], result["failed"]) == (len(latencies), 1)
    assert "the NEFF does not load" in result["failures"][0]["cause"]
    assert not bench.overlapped()
    assert [bench.calls(name)[0] for name in ("steady", "flaky", "mortal")] == ["50"] * 3
    assert len(bench.calls("mortal")) == 3
    assert "flaky failed to run neuron-bench. Retrying in 0.01 s" in done.stderr
    assert "mortal failed to run neuron-bench after 2 attempts. Giving up." in done.stderr
    assert "mortal is dropped" in done.stderr and "flaky is dropped" not in done.stderr
    assert "inconsistent" not in done.stderr
    assert not [*sshd.glob("steady/tmp/*"), *sshd.glob("flaky/tmp/*")]


def test_a_machine_whose_chip_breaks_fails_no_design(trntune, bench, sshd):
    (bench.control / "mortal.breaks").touch()
    config = bench.config(["mortal", "steady"], sshd)
    done = trntune("tune", "--json", *config, *bench.search(list(range(20, 12, -1))))
    assert json.loads(done.stdout)["failed"] == 0
    assert "mortal is dropped" in done.stderr


def test_machines_that_disagree_are_reported(trntune, bench, sshd):
    (bench.control / "flaky.slow").touch()
    done = trntune("tune", *bench.config(["steady", "flaky"], sshd), *bench.search([50]))
    assert (
        "WARNING: Baseline metrics are inconsistent between machines (differ by >= 50%). "
        "Autotuning results cannot be trusted. Metrics: [steady: 50000, flaky: 100000]"
    ) in done.stderr


def test_two_names_of_one_machine_take_turns(trntune, bench, sshd):
    config = bench.config(["mortal", "mortal-again"], sshd)
    assert trntune.json("tune", *config, *bench.search(list(range(20, 12, -1))))["failed"] == 0
    assert len(bench.calls("mortal")) == 9 and not bench.overlapped()


def test_names_stay_data(trntune, bench, sshd, tmp_path):
    mark = tmp_path / "harm"
    names = [name.format(mark=mark) for name in HOSTILE]
    machines = ["steady", f"-oProxyCommand=touch {mark}", *names]
    config = bench.config(machines, sshd, flags=names, max_retries=0)
    output = "-o " + "".join(HOSTILE).format(mark="harm")
    result = trntune.json("tune", *config, *bench.search([50, 40], output))
    assert result["best"] == 40000
    assert bench.arguments("steady")[-len(names) - 2 : -2] == names
    assert not list(tmp_path.rglob("harm"))


def test_an_unknown_host_key_is_not_accepted(trntune, bench, sshd):
    (sshd / "known_hosts").write_text("")
    config = bench.config(["steady"], sshd, max_retries=0)
    message = trntune.fails("tune", *config, *bench.search([50]))
    assert "no benchmark machine could run the baseline" in message
    assert "Host key verification failed" in message
    assert (sshd / "known_hosts").read_text() == "" and not bench.calls("steady")


@pytest.mark.parametrize("flag", ["--work=7", "-n7"])
def test_the_call_follows_the_users_flags(trntune, bench, flag):
    config = bench.config(["local", "local"], flags=[flag])
    trntune("tune", *config, *bench.search([50, 40, 30, 20]))
    assert bench.arguments("local") == [
        *("exec", "--warmup=20", "--fixed-nc-count=1", "--enable-only-latency"),
        *(f"--control={bench.control}", flag, "--output-directory=bench-output", "file.neff"),
    ]
    assert len(bench.calls("local")) == 4 and not bench.overlapped()


def test_a_benchmark_that_hangs_fails_its_design(trntune, bench):
    config = bench.config(["local"], benchmark_timeout=2, max_retries=0)
    result = trntune.json("tune", *config, *bench.search([50, "hangs", 40]))
    assert (result["best"], result["failed"]) == (40000, 1)
    assert "no result after 2.0 s" in result["failures"][0]["cause"]


def test_a_run_with_no_machine_left_ends_and_resumes(trntune, bench):
    (bench.control / "local.breaks").touch()
    arguments = [*bench.config(["local"]), *bench.search([50, 40, 30, 20])]
    assert "every benchmark machine is down" in trntune.fails("tune", *arguments)
    (bench.control / "local.breaks").unlink()
    (bench.control / "local.calls").unlink()
    result = trntune.json("tune", *arguments)
    assert (result["best"], result["failed"]) == (20000, 0)
    assert bench.calls("local")[0] == "50" and len(bench.calls("local")) == 5  # two are rechecks


def test_an_interrupt_ends_the_benchmark(trntune, bench, wait_until):
    words = [trntune.path, "tune", "--json", *bench.config(["local"]), *bench.search([50, "hangs"])]
    with subprocess.Popen(words, cwd=bench.folder, stdout=subprocess.PIPE) as tuner:
        wait_until(lambda: "hangs" in bench.calls("local"))
        tuner.send_signal(signal.SIGINT)
        result = json.loads(tuner.communicate(timeout=50)[0])
    assert (result["ended"], result["evaluations"]) == ("interrupted", 1)


@pytest.mark.parametrize("flags", [["--metric", "NeuronBenchMetric"], ["--confirm-top", "2"]])
def test_no_machines(trntune, root, flags):
    message = trntune.fails("tune", root / "examples/mlp.hlo.txt", "-o", "out", *flags)
    assert "the 'remote_benchmark_machines' setting was empty. Give --config" in message


def test_no_neff(trntune, bench):
    arguments = [*bench.config(["local"]), *bench.search([50])[:-4], "true", "{US}"]
    assert "left no file.neff to measure: have the compiler" in trntune.fails("tune", *arguments)


def test_confirm_top_keeps_the_measured_winner_and_feeds_fit(trntune, bench, root, tmp_path):
    graph = root / "examples/mlp.hlo.txt"
    search = ["--search", "random", "--max-evals", "12", "--jobs", "2"]
    predicted = trntune.json("tune", graph, "-o", "plain", *search)
    # This chip favours what the simulator finds slowest.
    build = (
        "grep -q '^def kernel' kernel.py && grep -q 'bf16.1024,4096.' launch.json && "
        "ns=$(sed -n 's/.*\"nc_latency\": *\\([0-9]*\\).*/\\1/p' global_metric_store.json) && "
        'echo "$((900000 - ns))e-3" >file.neff'
    )
    config = bench.config(["local"], neff_command=["sh", "-c", build])
    arguments = [graph, "-o", "out", *search, *config, "--confirm-top", "3"]
    result = trntune.json("tune", *arguments)

    assert not predicted["measured"] and result["measured"]
    assert result["history"] == predicted["history"]
    finalists = result["finalists"]
    others = sorted(value for value in result["history"][1:] if value)
    assert [row["predicted"] for row in finalists] == [predicted["baseline"], *others[:3]]
    for row in finalists:
        assert row["measured"] == pytest.approx(900000 - row["predicted"])
    winner = min(finalists, key=lambda row: row["measured"])
    assert (result["best"], result["design"]) == (winner["measured"], winner["design"])
    assert result["design"] != predicted["design"]
    assert trntune.json("sim", "out/bir.json")["latency_ns"] == winner["predicted"]
    assert len(bench.calls("local")) == 4

    text = trntune("tune", *arguments).stdout
    assert "predicted    measured" in text and "(measured on a chip)" in text
    assert len(bench.calls("local")) == 4
    assert trntune.json("fit", "out/measurements.json", "-o", "bundle")["kernels"]["samples"] == 4


def test_confirm_top_keeps_a_commands_scores_in_their_own_unit(trntune, bench, tmp_path):
    space = {"params": {"US": [50, 20]}, "value": "stdout", "unit": "cycles"}
    (tmp_path / "space.json").write_text(json.dumps(space))
    arguments = ["--space", "space.json", "-o", "out", *bench.config(["local"]), "--confirm-top=1"]
    arguments += ["--", "sh", "-c", 'echo "$0" >file.neff; echo "${0}00"', "{US}"]
    result = trntune.json("tune", *arguments)
    assert (result["best"], result["unit"], result["search_unit"]) == (20000, "ns", "cycles")
    head, baseline, *_ = trntune("tune", *arguments).stdout.splitlines()
    assert head.split() == ["score", "measured"]
    assert baseline.split()[:3] == ["baseline", "5000", "cycles"] and "%" not in baseline


def test_commands_may_name_files_in_the_current_folder(trntune, bench, root, tmp_path):
    shutil.copy(STAND_INS / "neuron-bench", tmp_path / "my-bench")
    (tmp_path / "build.sh").write_text('grep -q "^def kernel" "$1" && echo 7 >"$2"\n')
    for namesake in "kernel.py", "file.neff":
        (tmp_path / namesake).write_text("mine")
    build = ["sh", "build.sh", "./kernel.py", "file.neff"]
    config = bench.config(["local"], neff_command=build, neuron_bench_command=["./my-bench"])
    arguments = [root / "examples/mlp.hlo.txt", "-o", "out", "--max-evals=1", "--confirm-top=1"]
    assert trntune.json("tune", *arguments, *config)["baseline"] == 7000
    assert (tmp_path / "file.neff").read_text() == "mine"


def test_a_rewritten_kernel_must_win_on_the_chip_too(trntune, bench, root):
    build = "if grep -q nl.silu kernel.py; then echo 9; else echo 7; fi >file.neff"
    config = bench.config(["local"], neff_command=["sh", "-c", build])
    draft = [f"{root}/examples/kernels/swish_draft.py::swish", *["--arg=f32[128,1024]"] * 2]
    result = trntune.json("tune", *draft, "-o", "out", "--jobs=1", "--confirm-top=1", *config)
    assert [finalist["measured"] for finalist in result["finalists"]] == [7000, 9000]
    assert (result["kept"], result["changes"]) == ("baseline", [])


def test_a_failed_neff_build_keeps_the_search(trntune, bench, root):
    arguments = [root / "examples/mlp.hlo.txt", "-o", "out", "--max-evals", "3", "--confirm-top=1"]
    message = trntune.fails("tune", *arguments, *bench.config(["local"]))
    assert "has no module 'nki'. Set TRNTUNE_PYTHON" in message and "search is saved" in message
    message = trntune.fails("tune", *arguments, *bench.config(["local"], neff_command=["true"]))
    assert '"neff_command" must write it' in message


def install_sdk(folder, package, monkeypatch):
    """An environment that is not activated, so that its neuronx-cc is not on PATH."""
    installed = folder / "site" / package.replace(".", "/")
    installed.mkdir(parents=True)
    shutil.copy(STAND_INS / "nki_package.py", installed / "__init__.py")
    (installed / "language.py").touch()
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(sys.executable)
    (folder / "bin/neuronx-cc").touch(0o755)
    monkeypatch.setenv("TRNTUNE_PYTHON", str(folder / "bin/python"))
    monkeypatch.setenv("PYTHONPATH", f"site:{Path(numpy.__file__).parents[1]}")


@pytest.mark.parametrize(
    ("package", "launch", "grid"),
    [("nki", [], 1), ("nki", ["--grid=2"], 2), ("neuronxcc.nki", ["--grid=1"], [1])],
)
def test_the_default_build_calls_the_installed_nki(
    trntune, bench, tmp_path, monkeypatch, package, launch, grid
):
    install_sdk(tmp_path, package, monkeypatch)
    (tmp_path / "scale.py").write_text(KERNEL.format(package=package))
    result = trntune.json(
        *("tune", "scale.py::scale", "--arg", "f16[8,64]", "--param", "rows=2,4", *launch),
        *("-o", "out", "--target", "trn2", "--metric=NeuronBenchMetric", *bench.config(["local"])),
    )
    assert (result["baseline"], result["best"]) == (500000, 250000)
    assert json.loads((tmp_path / "out/runs/1/best/file.neff").read_text().split("\n")[1]) == {
        "package": package,
        "target": "trn2",
        "grid": grid,
        "args": [["float16", [8, 64]]],
        "params": {"rows": 4},
    }
    assert "--run-as-cc-neff" not in bench.arguments("local")


def test_collectives_run_as_such(trntune, bench, tmp_path):
    (tmp_path / "sum.hlo").write_text("""HloModule sum, replica_count=2
        add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
        ENTRY main {
          x = f32[128,64] parameter(0)
          ROOT y = f32[128,64] all-reduce(x), replica_groups={{0,1}}, to_apply=add
        }""")
    config = bench.config(["local"], neff_command=["sh", "-c", "echo 7 1 2 >file.neff"])
    arguments = ["sum.hlo", "-o", "out", "--max-evals=1", "--confirm-top=1", *config]
    assert trntune.json("tune", *arguments)["baseline"] == 7000
    assert "--fixed-nc-count=1" not in bench.arguments("local")
