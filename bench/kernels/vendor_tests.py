"""Runs AWS's own tests of each NKI instruction, with trntune computing what their kernels return.

    python3 bench/kernels/vendor_tests.py FOLDER [--only PATTERN]

FOLDER holds checkouts of aws-neuron/aws-neuron-sdk. Their nki/test files are run as Python.
Tests of bfloat16 and float8 need ml_dtypes.
"""

from __future__ import annotations

import argparse
import inspect
import re
import sys
import unittest
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from types import ModuleType

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))

from trntune import Error, offered  # noqa: E402
from trntune.tracer.loading import absent  # noqa: E402


def cases_in(file: Path) -> Iterator[unittest.TestCase]:
    module = sys.modules[file.stem] = ModuleType(file.stem)
    with suppress(Error):  # a file may end by running its own test, which is run again below
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
        yield from suite


def outcome_of(case: unittest.TestCase) -> tuple[str, str]:
    try:
        with redirect_stdout(None), np.errstate(all="ignore"):
            case.debug()
    except unittest.SkipTest as skip:
        return "skipped", str(skip)
    except Error as error:
        expects_refusal = "assertRaises" in inspect.getsource(
            getattr(case, case.id().split(".")[-1])
        )
        return "refused, as expected" if expects_refusal else "STOPPED", str(error)
    except AssertionError as error:
        return "DIFFERS", str(error)
    except Exception as error:
        return "STOPPED", f"{type(error).__name__}: {error}"
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", type=re.compile, default="", help="a regex on the file's path")
    options = parser.parse_args()
    tally: Counter[tuple[str, str]] = Counter()
    print("| Source | Test | Outcome | Cause |\n|---|---|---|---|")
    with offered(), absent.stand_ins():
        for file in sorted(options.folder.glob("*/nki/test/test_*.py")):
            source = file.relative_to(options.folder).parts[0]
            for case in cases_in(file) if options.only.search(str(file)) else ():
                outcome, cause = outcome_of(case)
                tally[source, outcome] += 1
                if outcome != "passed":
                    cause = re.sub(r"/\S*/", "", cause.strip().partition("\n")[0])
                    print(f"| {source} | {case.id()} | {outcome} | {cause} |", flush=True)
    print("\n| Source | Outcome | Tests |\n|---|---|---|")
    for (source, outcome), count in sorted(tally.items()):
        print(f"| {source} | {outcome} | {count} |")


if __name__ == "__main__":
    main()
