"""`python3 -m trntune.examples` copies the manual's examples into the current folder."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_PLACES = (_PACKAGE / "share/examples", _PACKAGE / "../../examples")  # a wheel's; any other's


def _copy_if_absent(source: str, copy: str) -> None:
    if not Path(copy).exists():
        shutil.copyfile(source, copy)


def main() -> None:
    source = next(filter(Path.is_dir, _PLACES), None)
    if source is None:
        sys.exit("trntune: error: the examples were not installed")
    try:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            source, "examples", copy_function=_copy_if_absent, ignore=ignored, dirs_exist_ok=True
        )
    except OSError as error:
        sys.exit(f"trntune: error: cannot write examples/: {error}")
    print("The examples are in examples/. A file that was there already is kept.")


if __name__ == "__main__":
    main()
