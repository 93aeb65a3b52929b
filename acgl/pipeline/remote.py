"""Computing centralities on a cluster. Each batch of graphs is computed as one local process would compute it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from acgl.pipeline.plan import Report, Request
from acgl.pipeline.worker import ready_worker
from acgl.runtime.dask import Scheduler


def compute_remotely(request: Request, scheduler: Scheduler) -> Iterator[Report]:
    """Yield a report with its values for every batch, in any order. Nothing is written."""

    def request_for(number: int) -> Request:
        batch = request.batches[number]
        whole = replace(batch, positions=np.arange(len(batch.positions)))
        return replace(
            request, structure=request.structure.take(batch.positions), batches=[whole], cores=1, writer=None
        )

    return scheduler.run(partial(_compute, request_for(number), number) for number in range(len(request.batches)))


def _compute(request: Request, number: int) -> Report:
    with ready_worker() as worker:  # a Dask worker may train too, so here as well NetworKit gets its own process
        *_, last = worker.compute(request)
    return Report(number, request.batches[0].cost, last.values)
