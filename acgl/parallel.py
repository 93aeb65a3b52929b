"""How many cores a run may use."""

import os

from acgl.errors import AcglError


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
