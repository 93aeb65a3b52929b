"""The process in which long jobs and NetworKit's measures are computed.

NetworKit and torch change each other's thread settings, and their two OpenMP runtimes can abort on macOS, so
NetworKit never enters the caller's process. A worker is kept for the next call, and ends when its parent does.
"""

import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from joblib.externals.loky.backend.process import LokyProcess

from acgl.errors import AcglError
from acgl.pipeline.plan import Report, Request
from acgl.runtime.compiling import line_for_workers
from acgl.runtime.processes import start_worker

# joblib's threads are the only parallelism, so that `jobs` caps the cores.
SINGLE_THREADED = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Arrow's own allocator holds on to tens of megabytes for every thread that has written a file.
LEAN_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
# NetworKit imports these if it can, for plots and conversions, and they take longer than all the rest.
UNUSED_PACKAGES = ("matplotlib", "networkx", "pandas", "seaborn", "sklearn")
PATIENCE_SECONDS = 4

_idle: list[tuple[int, "Worker"]] = []
# Two threads that each set a value and put it back could leave the other's in place.
_READING_UMASK = threading.Lock()


class Worker:
    """A started process that computes one request at a time."""

    def __init__(self) -> None:
        self.connection, far_end = multiprocessing.Pipe()
        arguments = (far_end, os.getpid(), line_for_workers())
        self.process = LokyProcess(target=_serve, args=arguments, daemon=True, env=SINGLE_THREADED | LEAN_ALLOCATOR)
        # A pool's processes may have no children lest they leave orphans, and this one cannot become an orphan.
        caller = multiprocessing.current_process()
        was_daemon, caller.daemon = caller.daemon, False
        try:
            self.process.start()
        finally:
            caller.daemon = was_daemon
            far_end.close()

    def compute(self, request: Request) -> Iterator[Report]:
        """Send a request, wait until its routines are loaded, and return its reports as they come."""
        line_for_workers()  # a kept worker's compiling is now announced to this caller
        with _READING_UMASK:
            umask = os.umask(0o077)  # the only way to read it; the caller may have changed it since the worker started
            os.umask(umask)
        with self._noticing_death():
            self.connection.send((request, umask))
        self.receive()
        return iter(self.receive, None)

    def receive(self) -> Any:
        """Return the next report, or None when a request begins or ends."""
        with self._noticing_death():
            message = self.connection.recv()
        if isinstance(message, Exception):
            raise message
        return message

    def stop(self) -> None:
        self.process.terminate()
        self.process.join()
        self.connection.close()

    @contextmanager
    def _noticing_death(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self.process.join(PATIENCE_SECONDS)
            raise AcglError(
                f"The process computing centralities ended with code {self.process.exitcode}, perhaps for lack of "
                "memory. Finished graphs are in the cache: run again, with fewer --jobs if it recurs."
            ) from None


@contextmanager
def ready_worker() -> Iterator[Worker]:
    """Lend a worker to this thread alone. An error or Ctrl-C in the block stops it."""
    worker = _take_idle() or Worker()
    try:
        yield worker
    except BaseException:
        worker.stop()
        raise
    _idle.append((os.getpid(), worker))


def _take_idle() -> Worker | None:
    with suppress(IndexError):
        while True:
            owner, worker = _idle.pop()
            if owner == os.getpid() and worker.process.is_alive():  # a fork inherits its parent's list
                return worker
    return None


def _serve(connection: Connection, parent: int, line: Connection) -> None:
    start_worker(parent, line)
    for package in UNUSED_PACKAGES:
        sys.modules.setdefault(package, None)  # type: ignore[arg-type]
    sending = threading.Lock()

    def send(message: Report | Exception | None) -> None:
        with sending:
            connection.send(message)

    try:
        from acgl.pipeline.compute import compute, load_routines

        while True:
            request, umask = connection.recv()
            os.umask(umask)
            load_routines(request)
            send(None)
            for report in compute(request, send):
                send(report)
            send(None)
    except Exception as error:
        if not isinstance(error, AcglError):
            error.add_note(f"In the worker:\n{traceback.format_exc()}")
        with suppress(OSError):  # the parent may be gone
            send(error)
    os._exit(0)  # without waiting for the threads' queued tasks
