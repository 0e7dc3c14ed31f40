"""Runs the simulation tests that come with nki-samples, unchanged, and says how many pass.

    python3 bench/kernels/sample_tests.py CHECKOUT [--kernels FOLDER] [PYTEST ARGUMENTS]

CHECKOUT is one of aws-neuron/nki-samples. Its tests import the package `nki_samples.reference`;
--kernels names the `src` of a checkout that has it, if this one does not. The tests need pytest,
SciPy and ml_dtypes.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
OUTCOMES = ("passed", "failed", "error", "skipped")


def run_pytest(tests: Path, kernels: Path, arguments: list[str]) -> list[ElementTree.Element]:
    """In a scratch folder, since the tests write files where they are run."""
    environment = {**os.environ, "PYTHONPATH": f"{ROOT / 'python'}{os.pathsep}{kernels}"}
    flags = "-p trntune.testing -p no:cacheprovider --simulation-only --junitxml=results.xml"
    command = [sys.executable, "-B", "-m", "pytest", *flags.split(), str(tests), *arguments]
    with tempfile.TemporaryDirectory() as folder:
        command.append("--continue-on-collection-errors")
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=False)
        return list(ElementTree.parse(Path(folder, "results.xml")).iter("testcase"))


def outcome_of(case: ElementTree.Element) -> tuple[str, str]:
    for tag, outcome in ("failure", "failed"), ("error", "error"), ("skipped", "skipped"):
        if (found := case.find(tag)) is not None:
            raised = [line[1:] for line in (found.text or "").splitlines() if line.startswith("E ")]
            return outcome, (raised[0] if raised else found.get("message", "")).strip()[:160]
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--kernels", type=Path)
    options, arguments = parser.parse_known_args()
    kernels = (options.kernels or options.checkout / "src").resolve()
    tally: Counter[str] = Counter()
    print("| Test | Outcome | Seconds | Cause |\n|---|---|---|---|")
    for case in run_pytest((options.checkout / "test/unit").resolve(), kernels, arguments):
        outcome, cause = outcome_of(case)
        tally[outcome] += 1
        print(f"| {case.get('name')} | {outcome} | {float(case.get('time', 0)):.1f} | {cause} |")
    print("\n" + ", ".join(f"{tally[outcome]} {outcome}" for outcome in OUTCOMES))


if __name__ == "__main__":
    main()
