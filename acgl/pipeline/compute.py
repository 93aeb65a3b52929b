"""Running batches on joblib's threads. The kernels and NetworKit both release the GIL."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from acgl.data.structure import Structure
from acgl.measures import DEFAULT_MEASURES, MEASURES, is_own
from acgl.pipeline.kernels.components import Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.pipeline.plan import PlannedBatch, Report, Request, check_sizes


class ThreadTask(NamedTuple):
    """One thread's share of a batch. The parts of a measure add up to it."""

    routines: dict[str, str]
    part: int = 0
    parts: int = 1


def compute(request: Request) -> Iterator[Report]:
    """Yield a report for every finished task. They come in a fixed order, so sums round alike on any cores."""
    tasks = [_tasks(batch, request) for batch in request.batches]
    threads = min(request.cores, sum(map(len, tasks)))

    def store(batch: PlannedBatch, columns: Columns) -> tuple[Values, float]:
        values = np.vstack([columns[name] for name in batch.measures], dtype=float)
        started = time.perf_counter()
        if request.writer:
            request.writer.write(batch.positions, batch.measures, values)
        return values, (time.perf_counter() - started) / threads

    def run(batch: PlannedBatch, task: ThreadTask, alone: bool) -> Columns | tuple[Values, float]:
        columns = _run_routines(request, batch, task)
        return store(batch, columns) if alone else columns

    results = Parallel(threads, backend="threading", return_as="generator", pre_dispatch="all")(
        delayed(run)(batch, task, len(batch_tasks) == 1)
        for batch, batch_tasks in zip(request.batches, tasks, strict=True)
        for task in batch_tasks
    )
    for number, (batch, batch_tasks) in enumerate(zip(request.batches, tasks, strict=True)):
        cost = batch.cost / len(batch_tasks)
        result = next(results)
        for _ in batch_tasks[1:]:
            yield Report(number, cost)
            for name, part in next(results).items():
                result[name] = result[name] + part if name in result else part
        values, writing_seconds = store(batch, result) if len(batch_tasks) > 1 else result
        yield Report(number, cost, values, writing_seconds, request.writer.problem if request.writer else None)
    next(results, None)  # lets joblib end its threads


@cache
def routines_here(measures: tuple[str, ...], plain: bool) -> dict[str, str] | None:
    """Return for each measure a routine that runs without NetworKit, or None if one of them has none."""
    routines = {}
    for name in measures:
        if is_own(name):
            return None
        measure = MEASURES[name]
        routine = measure.routine
        if not plain or routine.startswith("with_networkit"):
            routine = measure.network_routine or routine
        if routine.startswith("with_networkit"):
            return None
        routines[name] = routine
    return routines


def compute_here(structure: Structure, routines: dict[str, str], samples: int | None) -> Values:
    """Return [nodes, columns] values, computed in this thread."""
    check_sizes(structure, np.arange(len(structure)), tuple(routines), samples, 0)
    shard = Shard(structure, samples=samples)
    results = {routine: _find(routine)(shard) for routine in set(routines.values())}
    return np.vstack([results[routine][name] for name, routine in routines.items()], dtype=float).T.copy()


def load_routines() -> None:
    """Load the machine code that plain graphs need by default, or compile it, by running its routines on one edge.

    All other kernels load when they are first called.
    """
    edge = Shard(Structure(np.array([0, 2]), np.array([0, 1]), np.array([[0, 1]], np.int32)))
    for routine in {MEASURES[name].routine for name in DEFAULT_MEASURES}:
        _find(routine)(edge)


def _tasks(batch: PlannedBatch, request: Request) -> list[ThreadTask]:
    """Divide a batch into one task for the measures computed whole, and one for each part of its searches."""
    whole, shared = {}, {}
    for name in batch.measures:
        measure = MEASURES[name]
        routine = measure.routine if request.structure.plain else measure.network_routine or measure.routine
        if request.engine == "networkit" and measure.networkit_routine:
            whole[name] = measure.networkit_routine
        elif measure.all_pairs and batch.parts > 1:
            shared[name] = routine
        else:
            whole[name] = routine
    tasks = [ThreadTask(whole), *(ThreadTask(shared, part, batch.parts) for part in range(batch.parts))]
    return [task for task in tasks if task.routines]


def _run_routines(request: Request, batch: PlannedBatch, task: ThreadTask) -> Columns:
    """Return the values of the task's measures. A routine that serves several of them runs once."""
    shard = Shard(request.structure.take(batch.positions), task.part, task.parts, request.samples)
    results = {routine: _find(routine)(shard) for routine in set(task.routines.values())}
    return {name: results[routine][name] for name, routine in task.routines.items()}


@cache
def _find(routine: str) -> Callable[[Shard], Columns]:
    return resolve_name(f"acgl.pipeline.kernels.{routine}")
