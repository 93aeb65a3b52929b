"""The `precompute` workflow."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.config.read_options import ReadOptions
from acgl.data.guard import OutputGuard
from acgl.data.read import Pieces, Purpose
from acgl.data.write import TableWriter, check_table_path
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES
from acgl.pipeline.centralities import Centralities
from acgl.runtime.dask import connected
from acgl.runtime.paths import PathLike


@dataclass(frozen=True, eq=False)
class Precomputed:
    """One dataset's centralities, and what it took to get them."""

    name: str
    graphs: int
    nodes: int
    reused: int
    """The graphs for which the cache held every measure at the start."""
    compute_seconds: float
    """Wall time from graphs in memory to all values, without starting the worker or writing the cache."""
    measures: tuple[str, ...]
    values: NDArray[np.float64] = field(repr=False)
    """[nodes, measures], in input order. It has no rows if the values were not kept."""
    ids: list[pl.DataFrame] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "graphs": self.graphs,
            "nodes": self.nodes,
            "computed": self.graphs - self.reused,
            "reused": self.reused,
            "compute_seconds": self.compute_seconds,
        }

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per node: `graph_id`, `node_id` and a column per measure."""
        if not len(self.values):
            raise AcglError("These values were left in the cache. Call precompute without keep=False to have them.")
        return _table(pl.concat(self.ids, how="vertical_relaxed"), self.measures, self.values)


def precompute(
    data: Any,
    *,
    out: PathLike | None = None,
    measures: Sequence[str] = DEFAULT_MEASURES,
    samples: int | None = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    keep: bool = True,
    **read_options: Any,
) -> Precomputed | list[Precomputed]:
    """Fill the cache with the centralities of a dataset, and write them to `out` if given.

    A list of paths or names is several datasets and gives a list of results. A list of graphs is one dataset.
    With `keep=False`, a result has only its summary, and memory does not grow with the dataset's nodes.
    """
    options, several = ReadOptions.of(read_options), _is_list_of_datasets(data)
    sources = data if several else [data]
    if out is not None:
        check_table_path(out)
        OutputGuard.of(sources, cache=cache).check_files(out)
    with connected(scheduler) as cluster:
        source = partial(Centralities, measures, samples, cache=cache, jobs=jobs, engine=engine, scheduler=cluster)
        source()  # refuses bad options before any reading
        inputs = [Pieces(each, options, Purpose.STRUCTURE, jobs=jobs, cache=cache) for each in sources]
        results = Pieces.retrying(inputs, lambda: _all(inputs, source, out, keep))
    return results if several else results[0]


def _all(
    inputs: list[Pieces], source: Callable[[], Centralities], out: PathLike | None, keep: bool
) -> list[Precomputed]:
    with ExitStack() as stack:
        writer = None if out is None else stack.enter_context(TableWriter.at(out))
        return [_one(pieces, source(), writer, len(inputs) > 1, keep) for pieces in inputs]


def _one(pieces: Pieces, source: Centralities, writer: TableWriter | None, named: bool, keep: bool) -> Precomputed:
    graphs, nodes, ids, kept = 0, 0, [], [np.empty((0, len(source.measures)))]
    with source:
        for piece in pieces.shown():
            values = source.of(piece.structure, keep or writer is not None, graphs)
            graphs, nodes = graphs + len(piece), nodes + piece.structure.num_nodes
            if not keep and writer is None:
                continue
            own_ids = piece.node_table()
            if writer:
                table = _table(own_ids, source.measures, values)
                writer.append(table.select(pl.lit(piece.name).alias("dataset"), pl.all()) if named else table)
            if keep:
                ids.append(own_ids)
                kept.append(values)
    values = kept[1] if len(kept) == 2 else np.concatenate(kept)
    return Precomputed(pieces.name, graphs, nodes, source.reused, source.seconds, source.measures, values, ids)


def _table(ids: pl.DataFrame, measures: tuple[str, ...], values: NDArray[np.float64]) -> pl.DataFrame:
    return ids.hstack(pl.DataFrame(dict(zip(measures, values.T, strict=True))))


def _is_list_of_datasets(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(each, str | os.PathLike) for each in data)
