"""Running batches on joblib's threads. The kernels and NetworKit both release the GIL."""

import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import cache, partial
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from acgl.data.structure import Structure
from acgl.measures import MEASURES, needs_networkit
from acgl.pipeline.kernels.components import Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.pipeline.plan import PlannedBatch, Report, Request


class ThreadTask(NamedTuple):
    """One thread's share of a batch. The parts of a measure add up to it."""

    routines: dict[str, str]
    part: int = 0
    parts: int = 1


def compute(request: Request, meanwhile: Callable[[Report], None] = lambda report: None) -> Iterator[Report]:
    """Yield a report for every finished task. They come in a fixed order, so sums round alike on any cores.

    An estimate for a large graph is one long task, whose thread passes reports of its progress to `meanwhile`.
    """
    tasks = [_tasks(batch, request) for batch in request.batches]
    threads = min(request.cores, sum(map(len, tasks)))

    def store(batch: PlannedBatch, columns: Columns) -> tuple[Values, float]:
        values = np.vstack([columns[name] for name in batch.measures], dtype=float)
        started = time.perf_counter()
        if request.writer:
            request.writer.write(batch.positions, batch.measures, values)
        return values, (time.perf_counter() - started) / threads

    def run(number: int, task: ThreadTask, alone: bool) -> Columns | tuple[Values, float]:
        batch = request.batches[number]
        advance = partial(meanwhile, Report(number, batch.cost / batch.parts))
        shard = Shard(request.structure.take(batch.positions), task.part, task.parts, request.samples, advance)
        columns = _run_routines(shard, task.routines)
        return store(batch, columns) if alone else columns

    results = Parallel(threads, backend="threading", return_as="generator", pre_dispatch="all")(
        delayed(copy_context().run)(run, number, task, len(batch_tasks) == 1)
        for number, batch_tasks in enumerate(tasks)
        for task in batch_tasks
    )
    for number, (batch, batch_tasks) in enumerate(zip(request.batches, tasks, strict=True)):
        cost = 0 if request.samples and batch.parts > 1 else batch.cost / len(batch_tasks)
        result = next(results)
        for _ in batch_tasks[1:]:
            yield Report(number, cost)
            for name, part in next(results).items():
                result[name] = result[name] + part if name in result else part
        values, writing_seconds = store(batch, result) if len(batch_tasks) > 1 else result
        yield Report(number, cost, values, writing_seconds, request.writer.problem if request.writer else None)
    next(results, None)  # lets joblib end its threads


def compute_at_once(structure: Structure, routines: dict[str, str], samples: int | None) -> Values:
    """Return the [nodes, columns] values of a few graphs, computed in this thread as one shard."""
    columns = _run_routines(Shard(structure, samples=samples), routines)
    rows = [np.asarray(values, float).reshape(-1, structure.num_nodes) for values in columns.values()]
    return np.concatenate(rows).T.copy()


def load_routines(request: Request) -> None:
    """Load the machine code that a request needs, or compile it, by running its routines on one edge."""
    weights = None if request.structure.weights is None else np.ones(1)
    edges = np.array([[0, 1]], np.int32)
    edge = Structure(np.array([0, 2]), np.array([0, 1]), edges, request.structure.directed, weights)
    _run_routines(Shard(edge, samples=request.samples), request.routines)


def _tasks(batch: PlannedBatch, request: Request) -> list[ThreadTask]:
    """Divide a batch into one task for the measures computed whole, and one for each part of its searches."""
    if request.samples:
        return [ThreadTask({name: request.routines[name] for name in batch.measures}, 0, batch.parts)]
    whole, shared = {}, {}
    for name in batch.measures:
        routine = request.routines[name]
        if MEASURES[name].all_pairs and batch.parts > 1 and not needs_networkit(routine):
            shared[name] = routine
        else:
            whole[name] = routine
    tasks = [ThreadTask(whole), *(ThreadTask(shared, part, batch.parts) for part in range(batch.parts))]
    return [task for task in tasks if task.routines]


def _run_routines(shard: Shard, routines: dict[str, str]) -> Columns:
    """Return the values of each measure, given its routine. A routine that serves several of them runs once."""
    results = {routine: _find(routine)(shard) for routine in set(routines.values())}
    return {name: results[routine][name] for name, routine in routines.items()}


@cache
def _find(routine: str) -> Callable[[Shard], Columns]:
    return resolve_name(f"acgl.pipeline.kernels.{routine}")
