"""A fork server. Each candidate gets a fresh copy of this process, where trntune is imported."""

from __future__ import annotations

import gc
import json
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import NoReturn

from trntune import binding
from trntune.errors import Error, UsageError
from trntune.scoring import candidate
from trntune.scoring.task import WANTS_REFERENCE, Score, Task, completed, failed
from trntune.tracer.loading import helpers
from trntune.tracer.loading.absent import stand_ins

_PRINTED_BYTES_KEPT = 2000
_LONGEST_MESSAGE = 1 << 22


def _limit_memory(mib: int) -> None:
    """On top of what the server holds. A crash leaves no core file."""
    held = re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())
    most = (int(held[1]) << 10 if held else 0) + (mib << 20)
    allowed = resource.getrlimit(resource.RLIMIT_DATA)[1]
    most = most if allowed == resource.RLIM_INFINITY else min(most, allowed)
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _describe_end(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"it ended its process, with exit status {code}"
    return f"it crashed: {signal.strsignal(-code)}"


class _Trial:
    """One candidate's process, as the server sees it."""

    def __init__(self, task: Task, against: binding.Program | None, pool: Connection) -> None:
        self._task, self._against, self._pool = task, against, pool
        self._printed = b""

    def _be_candidate(self, name: str, server: Connection, output: int, scratch: str) -> NoReturn:
        def fetch_reference(folder: Path) -> None:
            server.send_bytes(json.dumps({WANTS_REFERENCE: str(folder)}).encode())
            server.recv_bytes()

        try:
            os.setpgid(0, 0)
            self._pool.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
            sys.argv = [name.partition("::")[0]]
            _limit_memory(self._task.memory_mib)
            try:
                score = candidate.score(self._task, name, self._against, fetch_reference)
            except BaseException as error:
                score = failed(f"{type(error).__name__}: {error}")
            server.send_bytes(json.dumps(score).encode())
        finally:
            os._exit(1)

    def _read_printed(self, output: int) -> bool:
        """False if there is no more for now."""
        with suppress(BlockingIOError):
            text = os.read(output, 1 << 16)
            self._printed = (self._printed + text)[-_PRINTED_BYTES_KEPT:]
            return bool(text)
        return False

    def _watch(self, pid: int, child: Connection, output: int) -> Score | None:
        """None if the process ends without a score. Waiting for the reference takes no time."""
        deadline = time.monotonic() + self._task.seconds
        sources: list[Connection | int] = [child, output, self._pool]
        while (left := deadline - time.monotonic()) > 0:
            ready = wait(sources, min(left, 0.1))
            if self._pool in ready:
                raise EOFError  # the pool sends nothing now, so it has gone
            if output in ready and not self._read_printed(output):
                sources.remove(output)
            if child in ready:
                try:
                    message = json.loads(child.recv_bytes(_LONGEST_MESSAGE))
                    if WANTS_REFERENCE not in message:
                        return dict(message)
                except (EOFError, OSError, ValueError, TypeError):
                    sources.remove(child)
                    continue
                asked = time.monotonic()
                self._pool.send(message)
                self._pool.recv()
                deadline += time.monotonic() - asked
                with suppress(OSError):
                    child.send_bytes(b"")
            elif os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) and not (
                child in sources and child.poll()
            ):
                return None
        return failed(f"it took over {self._task.seconds:g} s, which is the limit")

    def run(self, name: str) -> Score:
        started, scratch = time.monotonic(), tempfile.mkdtemp(prefix="trntune-")
        (child, server), (output, childs_output) = Pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            child.close()
            self._be_candidate(name, server, childs_output, scratch)
        server.close()
        os.close(childs_output)
        os.set_blocking(output, False)
        try:
            score = self._watch(pid, child, output)
        finally:
            os.kill(pid, signal.SIGKILL)
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
            self._read_printed(output)
            os.close(output)
            child.close()
            shutil.rmtree(scratch, ignore_errors=True)
        printed = self._printed.decode(errors="replace")
        score = failed(_describe_end(status)) if score is None else score
        return completed(name, score, printed, time.monotonic() - started)


def _prepare(task: Task) -> binding.Program | None:
    """Does once what each fork would, and compiles the kernel that they are held to."""
    candidate.rehearse(task)
    if task.against is None:
        return None
    with stand_ins():
        against = candidate.compile_kernel(task, task.against)
    helpers.forget()
    return against


def main(descriptor: int) -> int:
    """Is sent a module path and a task, answers with an error or None, and is then sent names."""
    pool = Connection(descriptor)
    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        sys.path[:] = pool.recv()
        try:
            task = pool.recv()
            against = _prepare(task)
        except (Error, ImportError, AttributeError) as error:
            pool.send((UsageError if isinstance(error, UsageError) else Error)(str(error)))
            return 0
        gc.freeze()  # or a fork's collector would touch, and so copy, every page
        pool.send(None)
        while True:
            pool.send(_Trial(task, against, pool).run(pool.recv()))
    return 0
