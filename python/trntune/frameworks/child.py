"""The jobs that the command starts Python for. src/kernel/framework.c is the other side."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from trntune.errors import Error

FAILED = 3
_NEEDS_PYTORCH = "a .pt2 file needs PyTorch (`pip install torch`)"


def _translate(path: str) -> str:
    from trntune.frameworks.pytorch import archive, graph

    return graph.translate(archive.read(path)).text


def _save_weights(path: str, folder: str) -> str:
    """As 0.npy, 1.npy and so on: the parameters that come before the inputs. Answers how many."""
    import numpy as np

    from trntune import arrays
    from trntune.frameworks.pytorch import archive, graph

    program, state = archive.read(path), archive.read_state(path)
    inputs = (program.inputs[number] for number in graph.parameters_of(program))
    names = [given.name for given in inputs if given.is_state]
    for number, name in enumerate(names):
        if name not in state or state[name].is_meta:
            raise Error(f"the file has no values for {name}; give --input for every parameter")
        np.save(Path(folder, f"{number}.npy"), arrays.stored(state[name]))
    return str(len(names))


def _partition(*arguments: str) -> str:
    from trntune.frameworks.partitioner import partition

    return partition(*arguments)


# Each with what to say if its framework is not installed.
JOBS: dict[str, tuple[Callable[..., str], str]] = {
    "pytorch": (_translate, _NEEDS_PYTORCH),
    "weights": (_save_weights, _NEEDS_PYTORCH),
    "partition": (_partition, "partitioning a sharded graph needs jaxlib (`pip install jaxlib`)"),
}


def main(arguments: list[str]) -> int:
    """Takes a job and a file, in which it leaves its answer or else a message."""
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
