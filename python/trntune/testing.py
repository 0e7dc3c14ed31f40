"""A pytest plugin that runs a project's tests of NKI kernels without AWS's packages or a chip.

pytest -p trntune.testing
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

from trntune.errors import NeedsChip
from trntune.simulator import offered


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    session = ExitStack()
    session.enter_context(offered())
    early_config.add_cleanup(session.close)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """A test that measures on a chip is reported as skipped."""
    report = (yield).get_result()
    if call.excinfo is not None and call.excinfo.errisinstance(NeedsChip):
        file, line = item.reportinfo()[:2]
        report.outcome = "skipped"
        report.longrepr = (str(file), (line or 0) + 1, f"Skipped: {call.excinfo.value}")
