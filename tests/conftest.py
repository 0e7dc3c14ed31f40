"""Fixtures for the tests that run the built command and the Python package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TRNTUNE_BUILD", ROOT / "build")).resolve()
SHARED = Path(os.environ.get("TRNTUNE_SHARED", ROOT.parent / "shared"))

sys.path.insert(0, str(ROOT / "python"))


class Command:
    """Runs the built trntune in a scratch folder and checks its exit status."""

    path = BUILD / "trntune"

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, **keywords):
        keywords = {"cwd": self.folder, "timeout": 300, **keywords}
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            **keywords,
        )
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, command, *arguments, **keywords):
        return json.loads(self(command, "--json", *arguments, **keywords).stdout)

    def fails(self, *arguments, status=1, **keywords):
        """Returns the message of a command that must fail."""
        return self(*arguments, status=status, **keywords).stderr


@pytest.fixture
def trntune(tmp_path):
    return Command(tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data. Tests that need it are skipped where it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"no outside data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def framework_python():
    """A Python that has JAX, Flax, Optax, PyTorch and Transformers."""
    python = Path(os.environ.get("TRNTUNE_FRAMEWORK_PYTHON", ROOT / ".frameworks/bin/python"))
    if not python.exists():
        pytest.skip("no JAX and PyTorch: scripts/setup-frameworks installs them")
    return python


@pytest.fixture
def golden(request):
    """Compares text with golden/NAME beside the test, which TRNTUNE_UPDATE_GOLDEN=1 rewrites."""

    def compare(name, text):
        path = request.path.parent / "golden" / name
        if os.environ.get("TRNTUNE_UPDATE_GOLDEN"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        assert text == path.read_text(), f"{path} differs"

    return compare


def pytest_make_parametrize_id(val, argname):
    """Bytes make poor names: gzip's hold the time, so workers would disagree on them."""
    return argname if isinstance(val, bytes) else None
