"""Running batches on joblib's threads. The kernels and NetworKit both release the GIL."""

from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from acgl.data.structure import Structure
from acgl.measures import MEASURES
from acgl.pipeline.components import Values
from acgl.pipeline.plan import Batch, Progress
from acgl.pipeline.shard import Shard


class Task(NamedTuple):
    """One thread's share of a batch. A batch's values are the sum of its tasks'."""

    batch: int
    routines: dict[str, str]
    part: int = 0
    parts: int = 1


def compute(structure: Structure, batches: Sequence[Batch], engine: str, cores: int) -> Iterator[Progress]:
    """Yield a report for every finished task. They come in a fixed order, so sums round alike on any cores."""
    tasks = [_tasks(number, batch, engine) for number, batch in enumerate(batches)]
    flat = [task for own in tasks for task in own]
    threads = Parallel(min(cores, len(flat)), backend="threading", return_as="generator", pre_dispatch="all")
    results = threads(delayed(_run)(structure, batches[task.batch], task) for task in flat)
    for number, (batch, own) in enumerate(zip(batches, tasks, strict=True)):
        values = next(results)
        for _ in own[1:]:
            yield Progress(number, batch.cost / len(own), None)
            values += next(results)
        yield Progress(number, batch.cost / len(own), values)
    next(results, None)  # lets joblib end its threads


def load_routines() -> None:
    """Import every routine and load its machine code, or compile it on first use, by running it on one edge."""
    edge = Shard(Structure(np.array([0, 2]), np.array([0, 1]), np.array([[0, 1]], np.int32)))
    for routine in {measure.routine for measure in MEASURES.values()}:
        resolve_name(f"acgl.pipeline.{routine}")(edge)


def _tasks(number: int, batch: Batch, engine: str) -> list[Task]:
    whole, shared = {}, {}
    for name in batch.measures:
        measure = MEASURES[name]
        if engine == "networkit" and measure.networkit_routine:
            whole[name] = measure.networkit_routine
        elif measure.all_pairs and batch.parts > 1:
            shared[name] = measure.routine
        else:
            whole[name] = measure.routine
    tasks = [Task(number, whole), *(Task(number, shared, part, batch.parts) for part in range(batch.parts))]
    return [task for task in tasks if task.routines]


def _run(structure: Structure, batch: Batch, task: Task) -> Values:
    """Return [measures, nodes] values, zero for the measures that are other tasks' work."""
    shard = Shard(structure.take(batch.positions), task.part, task.parts)
    columns = {routine: resolve_name(f"acgl.pipeline.{routine}")(shard) for routine in set(task.routines.values())}
    values = np.zeros((len(batch.measures), shard.structure.num_nodes))
    for name, routine in task.routines.items():
        values[batch.measures.index(name)] = columns[routine][name]
    return values
