"""Run as a script by the command: imports this copy of trntune, installed or not, and traces.

Its folder's parent is kept off `sys.path`, since that may hold packages of another interpreter.
"""

import os
import sys


def start() -> int:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("trntune needs Python 3.10 or later")
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    import importlib.util

    source = os.path.join(os.path.dirname(here), "__init__.py")
    spec = importlib.util.spec_from_file_location("trntune", source)
    assert spec is not None and spec.loader is not None
    sys.modules["trntune"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["trntune"])

    if sys.argv[1] in ("pytorch", "weights", "partition"):
        from trntune.frameworks import child

        return child.main(sys.argv[1:])

    if sys.argv[1] == "score":
        from trntune.scoring import command

        return command.main(sys.argv[2], sys.argv[3:])
    if sys.argv[1] == "serve":
        from trntune.scoring import server

        return server.main(int(sys.argv[2]))

    from trntune.tracer.loading.child import main
    from trntune.tracer.loading.dependencies import reported

    with reported():
        return main(sys.argv[1:])


if __name__ == "__main__":
    status = start()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # freeing a large trace object by object takes as long as some traces do
