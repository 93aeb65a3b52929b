"""Running batches on joblib's threads. The kernels and NetworKit both release the GIL."""

import time
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from acgl.data.structure import Structure
from acgl.measures import MEASURES
from acgl.pipeline.kernels.components import Values
from acgl.pipeline.kernels.shard import Shard
from acgl.pipeline.plan import PlannedBatch, Report, Request


class ThreadTask(NamedTuple):
    """One thread's share of a batch. A batch's values are the sum of its tasks'."""

    routines: dict[str, str]
    part: int = 0
    parts: int = 1


def compute(request: Request) -> Iterator[Report]:
    """Yield a report for every finished task. They come in a fixed order, so sums round alike on any cores."""
    tasks = [_tasks(batch, request.engine) for batch in request.batches]
    threads = min(request.cores, sum(map(len, tasks)))

    def store(batch: PlannedBatch, values: Values) -> float:
        started = time.perf_counter()
        if request.writer:
            request.writer.write(batch.positions, batch.measures, values)
        return (time.perf_counter() - started) / threads

    def run(batch: PlannedBatch, task: ThreadTask, alone: bool) -> tuple[Values, float]:
        values = _run_routines(request, batch, task)
        return values, store(batch, values) if alone else 0.0

    results = Parallel(threads, backend="threading", return_as="generator", pre_dispatch="all")(
        delayed(run)(batch, task, len(batch_tasks) == 1)
        for batch, batch_tasks in zip(request.batches, tasks, strict=True)
        for task in batch_tasks
    )
    for number, (batch, batch_tasks) in enumerate(zip(request.batches, tasks, strict=True)):
        cost = batch.cost / len(batch_tasks)
        values, writing_seconds = next(results)
        for _ in batch_tasks[1:]:
            yield Report(number, cost)
            values += next(results)[0]
        if len(batch_tasks) > 1:
            writing_seconds = store(batch, values)
        yield Report(number, cost, values, writing_seconds, request.writer.problem if request.writer else None)
    next(results, None)  # lets joblib end its threads


def load_routines() -> None:
    """Import every routine and load its machine code, or compile it on first use, by running it on one edge."""
    edge = Shard(Structure(np.array([0, 2]), np.array([0, 1]), np.array([[0, 1]], np.int32)))
    for routine in {measure.routine for measure in MEASURES.values()}:
        resolve_name(f"acgl.pipeline.kernels.{routine}")(edge)


def _tasks(batch: PlannedBatch, engine: str) -> list[ThreadTask]:
    """Divide a batch into one task for the measures computed whole, and one for each part of its searches."""
    whole, shared = {}, {}
    for name in batch.measures:
        measure = MEASURES[name]
        if engine == "networkit" and measure.networkit_routine:
            whole[name] = measure.networkit_routine
        elif measure.all_pairs and batch.parts > 1:
            shared[name] = measure.routine
        else:
            whole[name] = measure.routine
    tasks = [ThreadTask(whole), *(ThreadTask(shared, part, batch.parts) for part in range(batch.parts))]
    return [task for task in tasks if task.routines]


def _run_routines(request: Request, batch: PlannedBatch, task: ThreadTask) -> Values:
    """Return [measures, nodes] values, zero for the measures that are other tasks' work."""
    shard = Shard(request.structure.take(batch.positions), task.part, task.parts, request.samples)
    columns = {
        routine: resolve_name(f"acgl.pipeline.kernels.{routine}")(shard) for routine in set(task.routines.values())
    }
    values = np.zeros((len(batch.measures), shard.structure.num_nodes))
    for name, routine in task.routines.items():
        values[batch.measures.index(name)] = columns[routine][name]
    return values
