"""Running users' own measures.

They are Python, which threads cannot speed up, and they need NetworkX, which the worker keeps out. So they run in the
calling process or, if there are several batches and cores, in a pool of processes or on the cluster.
"""

import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from joblib import delayed

from acgl.data.structure import Indices, Structure
from acgl.pipeline.plan import Report, Request
from acgl.runtime.dask import Scheduler
from acgl.runtime.own_measures import OwnMeasure, networkx_graph
from acgl.runtime.plugins import activated
from acgl.runtime.processes import worker_pool

# Activating a user's code changes `sys.path`, which all threads share.
_ACTIVATION = threading.RLock()


def compute_own(request: Request, measures: dict[str, OwnMeasure], scheduler: Scheduler | None) -> Iterator[Report]:
    """Yield a report with its values for every batch, in any order. Nothing is written."""
    calls = (
        partial(
            _compute,
            Report(number, batch.cost),
            [measures[name] for name in batch.measures],
            request.structure.take(batch.positions),
            batch.positions + request.first_position,
            list(sys.path),
        )
        for number, batch in enumerate(request.batches)
    )
    if scheduler:
        return scheduler.run(calls)
    pool = worker_pool(min(request.cores, len(request.batches)), return_as="generator")
    return pool(delayed(call)() for call in calls)


def _compute(
    report: Report, measures: list[OwnMeasure], structure: Structure, positions: Indices, paths: list[str]
) -> Report:
    structure = structure.positive()
    values = []
    with _ACTIVATION, activated([measure.plugin for measure in measures], paths):
        for position, size, bounds in zip(
            positions, structure.node_counts, pairwise(structure.edge_offsets), strict=True
        ):
            rows = slice(*bounds)
            weights = None if structure.weights is None else structure.weights[rows]
            build = partial(networkx_graph, int(size), structure.edges[rows], weights, structure.directed)
            values.append(np.vstack([measure.values(build(), position) for measure in measures]))
    return replace(report, values=np.hstack(values))
