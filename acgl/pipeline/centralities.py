"""Centralities for graphs in memory: from the cache where it has them, and computed into it where not."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from acgl.data.cache.catalog import Catalog
from acgl.data.cache.folders import DiskFolder
from acgl.data.cache.keys import cache_columns, prefixes_of
from acgl.data.cache.lookup import Lookup
from acgl.data.keyindex import KeyIndex
from acgl.data.structure import Structure, rows_of
from acgl.errors import AcglError, check_choice
from acgl.measures import DEFAULT_MEASURES, ENGINES, check_measures, check_samples, column_names, is_own, load_own
from acgl.pipeline.plan import Report, Request, plan_work, routines_at_once
from acgl.pipeline.remote import compute_remotely
from acgl.pipeline.worker import ready_worker
from acgl.runtime.console import note, progress
from acgl.runtime.dask import Scheduler
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import usable_cores

if TYPE_CHECKING:
    from acgl.runtime.own_measures import OwnMeasure

Floats = NDArray[np.float64]

_WRITES_AT_A_TIME = 4


class Centralities:
    """Serves the pieces of one dataset. Use it in a `with` block, whose end brings the cache's index up to date."""

    def __init__(
        self,
        measures: Sequence[str] = DEFAULT_MEASURES,
        samples: int | None = None,
        *,
        cache: PathLike | None = None,
        jobs: int | None = None,
        engine: str = "auto",
        scheduler: Scheduler | None = None,
    ) -> None:
        check_choice("engine", engine, ENGINES)
        if samples is not None and engine != "auto":
            raise AcglError("The networkit engine is exact, so give --engine networkit or --samples, not both.")
        self.measures, self.samples = check_measures(measures), check_samples(samples)
        # Loaded before their columns are named, so that an edit in between stops the run instead of being cached.
        self._own = {name: load_own(name) for name in self.measures if is_own(name)}
        self.columns = column_names(self.measures)
        self._cache_columns = {name: cache_columns(name, self.samples) for name in self.measures}
        self.engine, self.cores, self.scheduler = engine, usable_cores(jobs), scheduler
        self.catalog = Catalog(cache, self.cores)
        self.reused = 0
        """The graphs for which the cache held every measure at the start."""
        self.seconds = 0.0
        """Wall time from graphs in memory to all values, without starting the worker or writing the cache."""
        self._computed = KeyIndex()
        self._cache_problem: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None:
            self.catalog.save()

    def of(self, structure: Structure, keep: bool = True, first_position: int = 0) -> Floats:
        """Return [nodes, columns] values. Without `keep` they are only cached, and it has no rows."""
        if not len(structure):
            return np.empty((0, len(self.columns)))
        started = time.perf_counter()
        lookup = Lookup(structure, self._cache_columns, self.catalog, keep)
        held, prefixes = lookup.read(), prefixes_of(lookup.keys)
        lacking = prefixes[~held]
        held[self._computed.find(prefixes)[0]] = False
        self._computed.add(lacking, np.zeros(len(lacking), np.int32))
        self.reused += int(held.sum())
        cores = max(self.cores, self.scheduler.cores) if self.scheduler else self.cores
        for batches in plan_work(structure, lookup.missing(), cores, self.samples, first_position):
            request = Request(structure, batches, self.engine, self.cores, self.samples, first_position=first_position)
            self.seconds -= self._compute(lookup, request)
        values = lookup.finish()
        self.seconds += time.perf_counter() - started
        return values

    def _compute(self, lookup: Lookup, request: Request) -> float:
        """Return how many of the seconds taken went into starting the worker and writing the cache."""
        started, writer = time.perf_counter(), lookup.writer()
        # Local threads store each shard themselves. Only this process has the credentials for a bucket.
        written_there = self.scheduler is None and not request.is_own and isinstance(writer.folder, DiskFolder)
        with ExitStack() as stack:
            advance = stack.enter_context(progress("Centralities", sum(batch.cost for batch in request.batches), "%"))
            uploads = stack.enter_context(ThreadPoolExecutor(_WRITES_AT_A_TIME))
            stack.push(lambda error, *_: uploads.shutdown(cancel_futures=error is not None))
            request = replace(request, writer=writer if written_there else None)
            reports, writes = _reports(request, self._own, self.scheduler, stack, advance), []
            overhead = time.perf_counter() - started
            for report in reports:
                batch = request.batches[report.batch]
                if report.values is not None:
                    lookup.fill(batch.positions, batch.measures, report.values)
                    if not written_there:
                        writes.append(uploads.submit(writer.write, batch.positions, batch.measures, report.values))
                self._note_once(report.cache_problem)
                overhead += report.writing_seconds
                advance(report.cost)
            finished = time.perf_counter()
            for write in writes:
                write.result()
        self._note_once(writer.problem)
        return overhead + time.perf_counter() - finished

    def _note_once(self, problem: str | None) -> None:
        if problem and not self._cache_problem:
            note(problem)
            self._cache_problem = problem


def _reports(
    request: Request,
    own: "dict[str, OwnMeasure]",
    scheduler: Scheduler | None,
    stack: ExitStack,
    advance: Callable[[float], None] = lambda cost: None,
) -> Iterator[Report]:
    """Start a request where it belongs. It is stopped when `stack` closes.

    Work in this process calls `advance` with the cost that it gets through between two reports.
    """
    if request.is_own:
        from acgl.pipeline.compute_own import compute_own  # it imports NetworkX

        return stack.enter_context(closing(compute_own(request, own, scheduler)))  # type: ignore[type-var]
    if scheduler:
        return stack.enter_context(closing(compute_remotely(request, scheduler)))  # type: ignore[type-var]
    if request.needs_worker:
        return stack.enter_context(ready_worker()).compute(request)
    from acgl.pipeline.compute import compute, load_routines  # a warm cache does without numba

    load_routines(request)
    reports = compute(request, lambda report: advance(report.cost))
    return stack.enter_context(closing(reports))  # type: ignore[type-var]


def centralities(
    structure: Structure,
    measures: Sequence[str] = DEFAULT_MEASURES,
    samples: int | None = None,
    *,
    cache: PathLike | None = None,
    jobs: int | None = None,
) -> Floats:
    """Return [nodes, columns] values from the cache, and fill it where it lacks them."""
    with Centralities(measures, samples, cache=cache, jobs=jobs) as source:
        return source.of(structure)


def uncached_centralities(structure: Structure, measures: tuple[str, ...], samples: int | None = None) -> Floats:
    """Compute [nodes, columns] values afresh, and write nothing. For a few graphs this is quicker than the cache.

    The work stays in the calling thread, unless it is long or needs NetworKit. Any number of threads may call it.
    """
    if routines := routines_at_once(structure, measures):
        from acgl.pipeline.compute import compute_at_once

        return compute_at_once(structure, routines, samples)
    own = {name: load_own(name) for name in measures if is_own(name)}
    columns = column_names(measures)
    values = np.empty((structure.num_nodes, len(columns)))
    for batches in plan_work(structure, [(np.arange(len(structure)), measures)], 1, samples):
        places = [columns.index(column) for column in column_names(batches[0].measures)]
        with ExitStack() as stack:
            for report in _reports(Request(structure, batches, "auto", 1, samples), own, None, stack):
                if report.values is not None:
                    nodes = rows_of(structure.node_offsets, batches[report.batch].positions)
                    values[nodes[:, None], places] = report.values.T
    return values
