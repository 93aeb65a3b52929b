"""The `precompute` and `profile` workflows, which compute centralities without training."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from acgl.config.commands import OPTIONS
from acgl.config.read_options import ReadOptions
from acgl.config.signatures import showing
from acgl.data.guard import OutputGuard
from acgl.data.read import Pieces, Purpose, describe_reading, read_graphs
from acgl.data.schema import EdgeSchema
from acgl.data.structure import Floats
from acgl.data.write import TableWriter, check_table_path
from acgl.errors import AcglError
from acgl.measures import BY_DEFAULT, check_measures, expand_measures
from acgl.pipeline.centralities import Centralities, centralities
from acgl.runtime.console import note
from acgl.runtime.dask import connected
from acgl.runtime.paths import PathLike

Source = Callable[[Sequence[str]], Centralities]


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
    """The names of the columns. A measure may have several."""
    values: Floats = field(repr=False)
    """[nodes, columns], in input order. It has no rows if the values were not kept."""
    ids: list[pl.DataFrame] = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Return the counts and the time, as `acgl precompute --json` prints them."""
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


@showing(OPTIONS["precompute"])
def precompute(
    data: Any,
    *,
    out: PathLike | None = None,
    measures: Sequence[str] = BY_DEFAULT,
    samples: int | None = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    keep: bool = True,
    **read_options: Any,
) -> Precomputed | list[Precomputed]:
    """Compute a dataset's node centralities into the cache, and return them.

    The result has `.table`, `.values` and `.summary()`.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.
            A list of paths or names is several datasets, and gives a list of results.
        keep: If False, a result has only its summary, and memory does not grow with the dataset's nodes.

    Example:
        >>> import networkx as nx
        >>> acgl.precompute([nx.path_graph(3)], measures=["degree"], jobs=1).table["degree"].to_list()
        [0.5, 1.0, 0.5]
    """
    options = ReadOptions.of(read_options)
    several = _is_list_of_datasets(data)
    sources = data if several else [data]
    if out is not None:
        check_table_path(out)
        OutputGuard.of(sources, cache=cache).check_files(out)
    with connected(scheduler) as cluster:
        measures = check_measures(measures)
        source = partial(Centralities, samples=samples, cache=cache, jobs=jobs, engine=engine, scheduler=cluster)
        source(EdgeSchema().measures(measures))  # refuses bad options before any reading
        inputs = [Pieces(dataset, options, Purpose.STRUCTURE, jobs=jobs, cache=cache) for dataset in sources]
        results = Pieces.retrying(inputs, lambda: _compute_all(inputs, measures, source, out, keep))
    return results if several else results[0]


@showing(OPTIONS["profile"])
def profile(
    data: Any,
    *,
    measures: Sequence[str] = BY_DEFAULT,
    samples: int | None = None,
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> pl.DataFrame:
    """Return a row per readable graph: its `graph_id` and its centrality profile, which the tree model learns from.

    The counted patterns are those common in `data`. To keep test graphs out of that choice, use `ProfileTransformer`.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> acgl.profile("demo", measures=["degree"], jobs=1).height
        300
    """
    from acgl.trainer.trees.profile import Profile  # slow to import, and precompute does without it

    measures = check_measures(measures)
    graphs = read_graphs(data, ReadOptions.of(read_options), jobs=jobs, cache=cache)
    for text in (describe_reading(graphs), *graphs.notes):
        note(text)
    measures = graphs.schema.edges.measures(measures)
    centrality = centralities(graphs.structure, measures, samples, cache=cache, jobs=jobs)
    fitted, statistics = Profile.fit(graphs, centrality, measures)
    table = pl.DataFrame(fitted.matrix(statistics).toarray("F"), fitted.names(statistics), orient="row")
    return table.insert_column(0, graphs.graph_ids)


def _compute_all(
    inputs: list[Pieces], measures: Sequence[str], source: Source, out: PathLike | None, keep: bool
) -> list[Precomputed]:
    if out is not None and len(inputs) > 1 and BY_DEFAULT[0] in measures:  # one table needs one set of columns
        kinds = [next(iter(pieces)).schema.edges for pieces in inputs]
        has = ([kind.directed, kind.weights is not None, kind.signed] for kind in kinds)
        measures = expand_measures(measures, *map(any, zip(*has, strict=True)))
    with ExitStack() as stack:
        writer = None if out is None else stack.enter_context(TableWriter.at(out))
        return [_compute_one(pieces, measures, source, writer, len(inputs) > 1, keep) for pieces in inputs]


def _compute_one(
    pieces: Pieces, measures: Sequence[str], make_source: Source, writer: TableWriter | None, named: bool, keep: bool
) -> Precomputed:
    """Compute one dataset piece by piece. With `named`, the written rows begin with the dataset's name."""
    graphs = nodes = 0
    ids = []
    stream = pieces.shown()
    first = next(stream)
    source = make_source(first.schema.edges.measures(measures))
    kept = [np.empty((0, len(source.columns)))]
    with source:
        for piece in chain([first], stream):
            values = source.of(piece.structure, keep or writer is not None, graphs)
            graphs += len(piece)
            nodes += piece.structure.num_nodes
            if not keep and writer is None:
                continue
            node_ids = piece.node_table()
            if writer:
                table = _table(node_ids, source.columns, values)
                writer.append(table.select(pl.lit(piece.name).alias("dataset"), pl.all()) if named else table)
            if keep:
                ids.append(node_ids)
                kept.append(values)
    values = kept[1] if len(kept) == 2 else np.concatenate(kept)  # one piece needs no copy
    return Precomputed(pieces.name, graphs, nodes, source.reused, source.seconds, source.columns, values, ids)


def _table(ids: pl.DataFrame, measures: tuple[str, ...], values: Floats) -> pl.DataFrame:
    return ids.hstack(pl.DataFrame(dict(zip(measures, values.T, strict=True))))


def _is_list_of_datasets(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(item, str | os.PathLike) for item in data)
