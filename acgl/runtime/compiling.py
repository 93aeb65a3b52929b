"""Telling the user, once, that kernels are being compiled, whether here or in a worker process."""

import threading
from contextvars import Context, copy_context
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from acgl.runtime.console import note

_LOCK = threading.Lock()
_announced = False
_to_parent: Connection | None = None
_for_workers: Connection | None = None
# That of the thread that last started workers, since it may be inside `quiet`.
_workers_context = Context()


def announce() -> None:
    """Say that compiling has begun, unless that has been said. A worker leaves it to its parent."""
    global _announced
    with _LOCK:
        if _to_parent is not None:
            _to_parent.send(None)
        elif not _announced:
            _announced = True
            note("Compiling kernels for this processor. Later runs reuse them.")


def line_for_workers() -> Connection:
    """Return the end of a pipe that this process's workers pass to `announce_through`."""
    global _for_workers, _workers_context
    with _LOCK:
        _workers_context = copy_context()
        if _for_workers is None:
            from_workers, _for_workers = Pipe(duplex=False)
            threading.Thread(target=_listen, args=(from_workers,), daemon=True).start()
        return _for_workers


def announce_through(line: Connection) -> None:
    """Have the parent of this worker process announce its compiling."""
    global _to_parent
    _to_parent = line


def _listen(from_workers: Connection) -> None:
    while True:
        from_workers.recv()
        _workers_context.run(announce)
