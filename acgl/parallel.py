"""How many cores a run may use, and work spread over them."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from acgl.errors import AcglError

Item = TypeVar("Item")
Result = TypeVar("Result")


def limit_library_threads(count: int) -> None:
    """Cap the thread pools of libraries that this process, or one it starts, has yet to load."""
    os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count)))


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
    from joblib import Parallel, delayed

    parallel = Parallel(n_jobs=usable_cores(jobs), return_as="generator", batch_size=1)
    yield from parallel(delayed(function)(items[start : start + size]) for start in range(0, len(items), size))
