"""The jobs that the command starts Python for. src/kernel/framework.c is the other side."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from trntune.errors import Error

FAILED = 3


def _translate(path: str) -> str:
    from trntune.frameworks.pytorch import archive, graph

    return graph.translate(archive.read(path)).text


def _partition(*arguments: str) -> str:
    from trntune.frameworks.partitioner import partition

    return partition(*arguments)


# Each with what to say if its framework is not installed.
JOBS: dict[str, tuple[Callable[..., str], str]] = {
    "pytorch": (_translate, "a .pt2 file needs PyTorch (`pip install torch`)"),
    "partition": (_partition, "partitioning a sharded graph needs jaxlib (`pip install jaxlib`)"),
}


def main(arguments: list[str]) -> int:
    """Takes a job and a file, in which it leaves HLO text or else a message."""
    name, answer, *rest = arguments
    job, needs = JOBS[name]
    try:
        Path(answer).write_text(job(*rest), encoding="utf-8")
        return 0
    except ImportError as error:
        message = f"{needs}, or TRNTUNE_PYTHON set to a Python that has it: {error}"
    except Error as error:
        message = str(error)
    Path(answer).write_text(message, encoding="utf-8", errors="replace")
    return FAILED
