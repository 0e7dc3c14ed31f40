"""Each way to install gives a trntune that works away from its checkout.

The wheel and the git URL compile everything again, so they are tested only if
TRNTUNE_WHEEL_PYTHON names a Python that has pip, NumPy and scikit-build-core.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import pytest

CONSUMER = Path(__file__).parent / "consumer"
WHEEL_PYTHON = os.environ.get("TRNTUNE_WHEEL_PYTHON")
CLEAN = {key: value for key, value in os.environ.items() if not key.startswith("TRNTUNE_")}
CLEAN.pop("PYTHONPATH", None)


def run(*command, cwd=None, **settings):
    env = CLEAN | {name: str(value) for name, value in settings.items()}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def check_command(prefix, examples, folder):
    """Tunes the example graph, and traces a kernel with the installed tracer."""
    command = prefix / "bin/trntune"
    tune = ["tune", examples / "mlp.hlo.txt", "-o", "out", "--max-evals", 3, "--jobs", 1, "--json"]
    result = json.loads(run(command, *tune, cwd=folder))
    assert (result["evaluations"], result["failed"]) == (3, 0)
    assert (folder / "out/report.html").is_file()

    witness = "import sys\nopen('tracer', 'w').write(sys.modules['trntune'].__file__)\n"
    (folder / "k.py").write_text((examples / "kernels/matmul.py").read_text() + witness)
    sim = ["sim", "k.py::matmul", *["--arg", "bf16[512,512]"] * 2, "--json"]
    assert json.loads(run(command, *sim, cwd=folder))["flops"] == 2 * 512**3
    assert (folder / (folder / "tracer").read_text()).resolve().is_relative_to(prefix.resolve())


def check_package(python, prefix, graph, **settings):
    script = "import sys, trntune; print(trntune.predict(sys.argv[1]).latency_ns)"
    script += "; print(open('/proc/self/maps').read())"
    latency, maps = run(python, "-c", script, graph, cwd=prefix, **settings).split("\n", 1)
    assert float(latency) == latency_of(prefix / "bin/trntune", "sim", graph, "--json")
    assert re.search(rf"{re.escape(str(prefix.resolve()))}/\S*libtrntune", maps)


def check_readme(prefix, folder):
    """Each example runs as it is written, in a folder that starts empty."""
    folder.mkdir()
    settings = {"PATH": f"{prefix}/bin:{CLEAN['PATH']}", "TRNTUNE_CACHE": str(folder / "cache")}
    place = (folder, CLEAN | settings)
    manual.run_script("".join(manual.blocks(manual.README, "sh")), *place)
    for block in manual.blocks(manual.README, "console"):
        manual.check_console(block, *place)
    manual.run_python(manual.README, *place)


def latency_of(*command, **settings):
    return json.loads(run(*command, **settings))["latency_ns"]


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """An installed tree, moved after it was installed."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libtrntune.a")).parent


@pytest.fixture(scope="module")
def graph(prefix):
    return prefix / "share/trntune/examples/mlp.hlo.txt"


@pytest.fixture(scope="module")
def latency(prefix, graph):
    return latency_of(prefix / "bin/trntune", "sim", graph, "--json")


def test_the_installed_command_and_package(prefix, graph, tmp_path):
    check_command(prefix, graph.parent, tmp_path)
    check_package(sys.executable, prefix, graph, PYTHONPATH=prefix / "share/trntune/python")


def test_the_examples_are_copied_past_the_users_own(prefix, tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/mlp_graph.py").write_text("edited")
    package = prefix / "share/trntune/python"
    run(sys.executable, "-m", "trntune.examples", cwd=tmp_path, PYTHONPATH=package)
    assert (tmp_path / "examples/kernels/matmul.py").is_file()
    assert (tmp_path / "examples/mlp_graph.py").read_text() == "edited"


@pytest.mark.parametrize("static", [False, True])
def test_a_program_builds_with_pkg_config(libraries, graph, latency, tmp_path, static):
    query = ["pkg-config", "--cflags", "--libs", *["--static"] * static, "trntune"]
    flags = run(*query, PKG_CONFIG_PATH=libraries / "pkgconfig").split()
    if static:
        flags[flags.index("-ltrntune")] = "-l:libtrntune.a"
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("cc", *strict, CONSUMER / "predict.c", "-o", tmp_path / "predict", *flags)
    settings = {} if static else {"LD_LIBRARY_PATH": libraries}
    assert latency_of(tmp_path / "predict", graph, **settings) == latency


def test_a_program_builds_with_find_package(prefix, graph, latency, tmp_path):
    run("cmake", "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    for program in ("with_shared", "with_static"):
        assert latency_of(tmp_path / program, graph) == latency


@needs("c++")
def test_each_header_stands_alone_in_cpp(prefix):
    headers = sorted((prefix / "include/trntune").glob("*.h"))
    run("c++", "-fsyntax-only", "-Wall", "-Werror", "-I", prefix / "include", "-xc++", *headers)


@pytest.mark.parametrize(("library", "flag"), [("libtrntune.so", "-D"), ("libtrntune.a", "-g")])
def test_the_symbols_are_those_of_the_headers(prefix, libraries, library, flag):
    headers = "".join(path.read_text() for path in (prefix / "include/trntune").glob("*.h"))
    declared = set(re.findall(r"^TRN_API [^(;]*?(\w+)\(", headers, re.MULTILINE))
    listing = run("nm", flag, "--defined-only", libraries / library)
    assert set(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE)) == declared
    assert all(name.startswith("trn_") for name in declared)


def flags_by_command(prefix):
    command = prefix / "bin/trntune"
    names = re.findall(r"^  (\w+)  ", run(command, "--help"), re.MULTILINE)
    assert {"sim", "tune"} < set(names)
    return {
        name: set(
            re.findall(r"^  (?:-\w, )?(--[\w-]+)", run(command, name, "--help"), re.MULTILINE)
        )
        for name in names
    }


def test_the_man_page_lists_every_flag(prefix):
    page = (prefix / "share/man/man1/trntune.1").read_text()
    sections = {text.split()[0]: text for text in re.sub(r"\\&|\\", "", page).split(".SS ")}
    for name, flags in flags_by_command(prefix).items():
        assert flags <= set(re.findall(r"--[a-z-]+(?=fR)", sections[name]))


@needs("groff")
def test_the_man_page_is_valid_roff(prefix):
    page = prefix / "share/man/man1/trntune.1"
    assert run("sh", "-c", 'groff -man -ww -z "$0" 2>&1', page) == ""


def test_bash_completes_commands_flags_and_choices(prefix):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _trntune trntune "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """

    def complete(*words):
        completion = prefix / "share/bash-completion/completions/trntune"
        return set(run("bash", "-c", script, completion, "trntune", *words).split())

    assert complete("tu") == {"tune"}
    assert complete("sim", "--target", "trn") == {"trn1", "trn2", "trn3"}
    assert complete("sim", "") == set()  # left to bash, which offers files
    for name, flags in flags_by_command(prefix).items():
        assert complete(name, "--") == flags | {"--help"}


@needs("dpkg-shlibdeps", "file")
def test_the_debian_package(build, tmp_path):
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("trntune_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libjansson", "libsqlite3", "python3-numpy"))
    run("dpkg-deb", "--extract", package, tmp_path)
    check_command(tmp_path / "usr", tmp_path / "usr/share/trntune/examples", tmp_path)
    python_path = (tmp_path / "usr/lib/python3/dist-packages/trntune.pth").read_text()
    assert (tmp_path / python_path.strip("/\n") / "trntune/__init__.py").is_file()


@pytest.mark.skipif(not WHEEL_PYTHON, reason="slow; set TRNTUNE_WHEEL_PYTHON")
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip_install(root, tmp_path, route):
    checkout, environment = tmp_path / "checkout", tmp_path / "environment"
    run("git", "clone", "--quiet", root, checkout)
    run(WHEEL_PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", environment)
    python = environment / "bin/python"
    offline = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir"]
    source = f"git+{checkout.as_uri()}"
    if route == "wheel":
        run(python, "-m", "pip", "wheel", *offline, "-w", tmp_path, checkout)
        (source,) = tmp_path.glob("trntune-*.whl")
    run(python, "-m", "pip", "install", *offline, source)
    examples = (checkout / "examples").rename(tmp_path / "examples")
    shutil.rmtree(checkout)
    check_command(environment, examples, tmp_path)
    check_package(python, environment, examples / "mlp.hlo.txt")
    if route == "wheel":
        check_readme(environment, tmp_path / "elsewhere")
