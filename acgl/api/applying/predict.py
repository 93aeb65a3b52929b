"""The `predict` and `embed` workflows, which stream their input through a saved run."""

from collections.abc import Callable, Iterator, Sequence, Set, Sized, ValuesView
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from acgl.api.applying.opened import OpenedRun
from acgl.config.commands import CONFIDENCE, KEEP, OPTIONS
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.parsing.context import named_by
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.read import Pieces
from acgl.data.structure import Floats, Structure
from acgl.data.write import TableWriter, check_table_path
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.models.run_models import RunModels, embedding_table

Compute = Callable[[GraphSet, Floats], pl.DataFrame]
Keep = str | Sequence[str] | None

# Not all that has a length: a graph without nodes is one unreadable graph.
_BATCHES = (list, tuple, Set, ValuesView, np.ndarray, pl.Series, pl.DataFrame)
_KEPT_PREFIX = "input_"


@showing(OPTIONS["predict"])
def predict(
    run: PathLike | Run,
    data: Any,
    *,
    out: PathLike | None = None,
    keep: Keep = (),
    confidence: float = CONFIDENCE,
    fold: int | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """Predict a row per input graph, in input order, each with an interval or a set of plausible classes.

    A refitted run predicts with its final model, and any other with the mean of its folds' models. The table is
    returned. With `out`, its rows stream to that file instead and nothing is returned. The data is read with the run's
    reading options, except for those that you give. For many small calls, `load` the run once.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> acgl.predict(run, "demo", jobs=1).select("graph_id", "prediction").shape
        (300, 2)
    """
    run = Run.open(run)
    opened = OpenedRun.of(run, fold, **options)
    trained = opened.trained
    note(f"Predicting {listing(trained.task.targets)} with {trained.describe()}.")
    trained.note_answers(confidence)
    compute = partial(trained.predictions, confidence=confidence)
    return _deliver(run, opened, compute, data, keep, out)


@showing(OPTIONS["embed"])
def embed(
    run: PathLike | Run,
    data: Any,
    *,
    out: PathLike | None = None,
    keep: Keep = (),
    fold: int | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """Return a vector for each input graph, in input order, or stream the vectors to `out`.

    One model makes them all, since each has a space of its own: a refitted run's final one, or else that of fold 0.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> acgl.embed(run, "demo", jobs=1).height
        300
    """
    run = Run.open(run)
    if fold is None and not run.is_refitted:
        fold = 0
    opened = OpenedRun.of(run, fold, **options)
    note(f"Embedding with {opened.main_networks()[1]}.")
    return _deliver(run, opened, embedding(opened.trained), data, keep, out)


def embedding(trained: RunModels) -> Compute:
    """Return the function that embeds graphs with the main network of the first of these models."""
    network = RunModels.of_networks(trained.models[:1], trained.device)
    return lambda graphs, centrality: embedding_table(network.embeddings(graphs, centrality))


def whole_table(opened: OpenedRun, compute: Compute, data: Any, keep: Keep) -> pl.DataFrame:
    """Return a row for each input graph, with what `compute` makes of it or why it could not be read."""
    pieces = _pieces(opened, data, keep)
    tables = Pieces.retrying([pieces], lambda: list(_stream(opened, compute, pieces)))
    return tables[0] if len(tables) == 1 else pl.concat(tables, how="vertical_relaxed")


def _deliver(
    run: Run, opened: OpenedRun, compute: Compute, data: Any, keep: Keep, out: PathLike | None
) -> pl.DataFrame | None:
    """Return the rows, or write them to `out` as they come."""
    if out is None:
        return whole_table(opened, compute, data, keep)
    check_table_path(out)
    OutputGuard.of([data], runs=[run], cache=opened.cache).check_files(out)
    pieces = _pieces(opened, data, keep)

    def write() -> None:
        with TableWriter.at(out) as writer:
            for table in _stream(opened, compute, pieces):
                writer.append(table)

    return Pieces.retrying([pieces], write)


def _pieces(opened: OpenedRun, data: Any, keep: Keep) -> Pieces:
    """Return the input as pieces. The readers refuse an empty batch, but here it gives a table without rows."""
    keep = () if keep is None else KEEP.checked(keep)
    if isinstance(data, Iterator):
        first = list(islice(data, 1))
        data = chain(first, data) if first else []
    is_batch = isinstance(data, _BATCHES) or hasattr(data, "iloc")
    if is_batch and isinstance(data, Sized) and not len(data):
        columns = list(map(str, getattr(data, "columns", ())))
        data = _no_graphs(opened.of_molecules, [name for pattern in keep for name in named_by(pattern, columns)])
    return opened.pieces(data, keep=keep)


def _no_graphs(of_molecules: bool, kept: Sequence[str]) -> GraphSet:
    offsets = np.zeros(1, np.int64)
    ids = pl.Series(dtype=pl.Int64)
    return GraphSet(
        name="graphs",
        structure=Structure(offsets, offsets, np.empty((0, 2), np.int32)),
        graph_ids=ids,
        node_ids=ids,
        rows=offsets[:0],
        edge_reading="none",
        annotations=pl.DataFrame(schema={"smiles": pl.String} if of_molecules else None),
        kept=pl.DataFrame(schema=dict.fromkeys(kept, pl.String)),
    )


def _stream(opened: OpenedRun, compute: Compute, pieces: Pieces) -> Iterator[pl.DataFrame]:
    """Yield the rows for each piece of the input, and end with a note on the whole."""
    total = 0
    rejected = 0
    for graphs, centrality in opened.measured(pieces):
        table = _with_rejected(graphs, compute(graphs, centrality))
        yield _with_kept(table, graphs.kept, is_first=not total) if graphs.kept.width else table
        total += graphs.input_size
        rejected += graphs.rejected.height
    note(
        counted(total, "row")
        + (f", of which {rejected:,} could not be read: see the column error." if rejected else ".")
    )


def _with_rejected(graphs: GraphSet, results: pl.DataFrame) -> pl.DataFrame:
    """Put the ids before the results, and an empty row with its error where each unreadable graph was."""
    smiles = [graphs.annotations["smiles"]] if "smiles" in graphs.annotations.columns else []
    no_errors = pl.Series("error", [None] * len(graphs), pl.String)
    read = results.hstack([no_errors])
    for column in (*smiles, graphs.graph_ids.alias("graph_id")):
        read.insert_column(0, column)
    if not graphs.rejected.height:
        return read
    unread = graphs.rejected.cast({"graph_id": graphs.graph_ids.dtype})
    return pl.concat([read.hstack([pl.Series("row", graphs.rows)]), unread], how="diagonal").sort("row").drop("row")


def _with_kept(table: pl.DataFrame, kept: pl.DataFrame, is_first: bool) -> pl.DataFrame:
    """Put the input's columns after the ids. One whose name the table has already gets a prefix."""
    ids, *results = table.get_columns()
    taken = {*table.columns, *kept.columns}
    columns = []
    for column in kept:
        name = column.name
        if name in table.columns:
            while name in taken:
                name = _KEPT_PREFIX + name
            taken.add(name)
            if is_first:
                note(f"The output has its own {column.name!r}, so the input's is kept as {name!r}.")
        columns.append(column.alias(name))
    return pl.DataFrame([ids, *columns, *results])
