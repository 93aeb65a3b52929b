"""How many cores a run may use, and work spread over them."""

import atexit
import functools
import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from acgl.errors import AcglError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")

_first_caller: int | None = None


def refuse_fork() -> None:
    """Raise if this process is a fork of one that has called acgl.

    A fork lacks polars' threads, and would wait for them for ever.
    """
    global _first_caller
    _first_caller = _first_caller or os.getpid()
    if _first_caller != os.getpid():
        raise AcglError(
            "This process was forked from one that had already called acgl, and would hang. Start processes with "
            'spawn instead, as in multiprocessing.get_context("spawn").Pool().'
        )


def refusing_forks(function: Callable[..., Result]) -> Callable[..., Result]:
    """Wrap a function so that it calls `refuse_fork` first."""

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Result:
        refuse_fork()
        return function(*arguments, **keywords)

    return checked


def limit_library_threads(count: int) -> None:
    """Cap the thread pools of libraries that this process, or one it starts, has yet to load."""
    os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count)))


def collect_garbage_rarely() -> None:
    """Spare a process of acgl's own most searches for cycles.

    Importing the libraries makes a million lasting objects. Scanning them, early and again at exit, would take a good
    part of a short command.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def start_worker(parent: int, line: "Connection") -> None:
    """Give a pool's process one thread, leave Ctrl-C and notes to its parent, and end it if that is killed."""
    from acgl.runtime.compiling import announce_through

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    limit_library_threads(1)
    collect_garbage_rarely()
    announce_through(line)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a launcher stands between the two
        threading.Thread(target=watch, daemon=True).start()


def worker_pool(processes: int, **options: Any) -> Any:
    """Return a joblib `Parallel` that hands out one call at a time."""
    from joblib import Parallel, parallel_config

    from acgl.runtime.compiling import line_for_workers

    arguments = (os.getpid(), line_for_workers())
    with parallel_config("loky", inner_max_num_threads=1, initializer=start_worker, initargs=arguments):
        return Parallel(processes, batch_size=1, **options)


def usable_cores(jobs: int | None) -> int:
    """Return the cores to use in all: `jobs`, but no more than this process has. None and -1 mean all."""
    from joblib import cpu_count

    if jobs is None or jobs == -1:
        return int(cpu_count())
    if jobs < 1:
        raise AcglError(f"jobs must be at least 1, not {jobs}.")
    return min(jobs, int(cpu_count()))


def map_blocks(
    function: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int, jobs: int | None
) -> Iterator[Result]:
    """Yield the function's result for each `size` items, in order, from up to `jobs` processes."""
    from joblib import delayed

    parallel = worker_pool(usable_cores(jobs), return_as="generator")
    yield from parallel(delayed(function)(items[start : start + size]) for start in range(0, len(items), size))
