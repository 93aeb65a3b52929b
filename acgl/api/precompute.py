"""Centralities for a dataset: from the cache where it has them, and computed into it where not."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.console import note, progress
from acgl.data.cache.lookup import Lookup
from acgl.data.files import PathLike
from acgl.data.graphs import GraphSet
from acgl.data.options import ReadOptions
from acgl.data.output import check_table_path, write_table
from acgl.data.read import read_graphs
from acgl.data.structure import Structure, rows_of
from acgl.errors import AcglError, check_choice
from acgl.measures import DEFAULT_MEASURES, ENGINES, check_measures
from acgl.parallel import usable_cores
from acgl.pipeline.plan import Request, plan_batches
from acgl.pipeline.worker import ready_worker


@dataclass(frozen=True, eq=False)
class Precomputed:
    """One dataset's centralities, and what it took to get them."""

    graphs: GraphSet = field(repr=False)
    measures: tuple[str, ...]
    values: NDArray[np.float64] = field(repr=False)
    """[nodes, measures], in input order. It has no rows if the values were not kept."""
    reused: int
    """The graphs for which the cache held every measure at the start."""
    compute_seconds: float
    """Wall time from graphs in memory to all values, without starting the worker or writing the cache."""

    def summary(self) -> dict[str, Any]:
        return {
            "dataset": self.graphs.name,
            "graphs": len(self.graphs),
            "nodes": self.graphs.structure.num_nodes,
            "computed": len(self.graphs) - self.reused,
            "reused": self.reused,
            "compute_seconds": self.compute_seconds,
        }

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per node: `graph_id`, `node_id` and a column per measure."""
        if not len(self.values):
            raise AcglError("These values were left in the cache. Call precompute without keep=False to have them.")
        return self.graphs.node_table().hstack(pl.DataFrame(dict(zip(self.measures, self.values.T, strict=True))))


def precompute(
    data: Any,
    *,
    out: PathLike | None = None,
    measures: Sequence[str] = DEFAULT_MEASURES,
    engine: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    keep: bool = True,
    **read_options: Any,
) -> Precomputed | list[Precomputed]:
    """Fill the cache with the centralities of a dataset, and write them to `out` if given.

    A list of paths or names is several datasets and gives a list of results. A list of graphs is one dataset.
    With `keep=False` and no `out`, the values are not gathered in memory, and a result has only its summary.
    """
    measures = check_measures(measures)
    check_choice("engine", engine, ENGINES)
    cores = usable_cores(jobs)
    options = ReadOptions.of(read_options)

    several = _is_list_of_datasets(data)
    sources = data if several else [data]
    if out is not None:
        check_table_path(out, sources)
    results = []
    for source in sources:
        graphs = read_graphs(source, options, jobs=jobs, cache=cache)
        for text in graphs.notes:
            note(text)
        gathered = _gather(graphs.structure, measures, engine, cores, cache, keep or out is not None)
        results.append(Precomputed(graphs, measures, *gathered))
    if out is not None:
        write_table(_joined(results), out)
    return results if several else results[0]


def centralities(
    structure: Structure,
    measures: Sequence[str] = DEFAULT_MEASURES,
    *,
    cache: PathLike | None = None,
    jobs: int | None = None,
) -> NDArray[np.float64]:
    """Return [nodes, measures] values from the cache, and fill it where it lacks them."""
    values, _, _ = _gather(structure, check_measures(measures), "auto", usable_cores(jobs), cache)
    return values


def uncached_centralities(structure: Structure, measures: tuple[str, ...]) -> NDArray[np.float64]:
    """Compute the values afresh. For one graph at a time this is quicker than the cache, and leaves no tiny files."""
    values = np.empty((structure.num_nodes, len(measures)))
    batches = list(plan_batches(structure, np.arange(len(structure)), measures, 1))
    with ready_worker() as worker:
        for report in worker.compute(Request(structure, batches, "auto", 1, None)):
            if report.values is not None:
                values[rows_of(structure.node_offsets, batches[report.batch].positions)] = report.values.T
    return values


def _gather(
    structure: Structure, measures: tuple[str, ...], engine: str, cores: int, cache: PathLike | None, keep: bool = True
) -> tuple[NDArray[np.float64], int, float]:
    """Return the values, the number of graphs reused, and the seconds taken."""
    started = time.perf_counter()
    lookup = Lookup(structure, measures, cache, keep)
    reused = lookup.read()
    batches = [batch for lacking in lookup.missing() for batch in plan_batches(structure, *lacking, cores)]
    overhead = _compute_into(lookup, Request(structure, batches, engine, cores, lookup.writer())) if batches else 0.0
    return lookup.finish(), reused, time.perf_counter() - started - overhead


def _compute_into(lookup: Lookup, request: Request) -> float:
    """Return how many of the seconds taken went into starting the worker and writing the cache."""
    started, cache_problem = time.perf_counter(), None
    with progress("Centralities", sum(batch.cost for batch in request.batches)) as advance, ready_worker() as worker:
        overhead = time.perf_counter() - started
        for report in worker.compute(request):
            batch = request.batches[report.batch]
            if report.values is not None:
                lookup.fill(batch.positions, batch.measures, report.values)
            if report.cache_problem and not cache_problem:
                note(cache_problem := report.cache_problem)
            overhead += report.writing_seconds
            advance(report.cost)
    return overhead


def _is_list_of_datasets(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(each, str | os.PathLike) for each in data)


def _joined(results: list[Precomputed]) -> pl.DataFrame:
    if len(results) == 1:
        return results[0].table
    tables = [result.table.select(pl.lit(result.graphs.name).alias("dataset"), pl.all()) for result in results]
    return pl.concat(tables, how="vertical_relaxed")  # ids become text if any dataset's are
