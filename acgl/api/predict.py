"""The `predict` and `embed` workflows, which stream their input through a saved run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.config.read_options import ReadOptions
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import listing
from acgl.data.read import Pieces, Purpose
from acgl.data.schema import Schema
from acgl.data.write import TableWriter, check_table_path
from acgl.pipeline.centralities import Centralities
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.device import choose_device
from acgl.trainer.models.run_models import RunModels, embedding_table
from acgl.trainer.nn.network import check_attention

Compute = Callable[[GraphSet, NDArray[np.float64]], pl.DataFrame]


def predict(
    run: PathLike | Run,
    data: Any,
    *,
    out: PathLike | None = None,
    fold: int | None = None,
    allow_import: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> pl.DataFrame | None:
    """Predict a row per input graph, in input order, with the mean of all folds' models or with one fold's.

    With `out` the rows stream to that file and nothing is returned. Without it, they are returned.
    `allow_import` lets a run that was trained with a `module:Class` import that module.
    """
    ensemble, options, schema = open_run(run, fold, device, read_options, allow_import)
    note(f"Predicting {listing(ensemble.task.targets)} with {describe_models(ensemble, fold)}.")
    return _deliver(ensemble, ensemble.predictions, _pieces(run, data, out, options, schema, jobs, cache), out)


def embed(
    run: PathLike | Run,
    data: Any,
    *,
    out: PathLike | None = None,
    fold: int = 0,
    allow_import: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> pl.DataFrame | None:
    """Embed each input graph with one fold's model, since the folds' spaces differ. `out` works as in `predict`."""
    ensemble, options, schema = open_run(run, fold, device, read_options, allow_import)
    ensemble, described = main_networks(ensemble, fold)
    note(f"Embedding with {described}.")

    def compute(graphs: GraphSet, centrality: NDArray[np.float64]) -> pl.DataFrame:
        return embedding_table(ensemble.embeddings(graphs, centrality))

    return _deliver(ensemble, compute, _pieces(run, data, out, options, schema, jobs, cache), out)


def open_run(
    run: PathLike | Run, fold: int | None, device: str, given: dict[str, Any], allow_import: bool
) -> tuple[RunModels, ReadOptions, Schema]:
    """Return a run's models, and the options that read new data as it read its own, but for those given."""
    opened = Run.open(run)
    ensemble = RunModels.of_run(opened, fold, choose_device(device), allow_import)
    options = ReadOptions.of(opened.record["read_options"] | given)
    return ensemble, options, ensemble.schema(opened.record.get("schema"))


def describe_models(ensemble: RunModels, fold: int | None) -> str:
    count = len(ensemble.folds)
    return f"the mean of {count} folds' models" if count > 1 else f"the model of fold {fold or 0}"


def main_networks(ensemble: RunModels, fold: int | None) -> tuple[RunModels, str]:
    """Leave out an ensemble's other members, and say so."""
    settings, described = ensemble.settings, describe_models(ensemble, fold)
    if settings.ensemble:
        described += f" (only the member {settings.encoder} + {settings.readout}, not ACGL or the trees)"
    return RunModels.of_networks(ensemble.models, ensemble.device), described


def note_unseen(ensemble: RunModels) -> None:
    for column, count in ensemble.unseen.items():
        note(f"{count:,} values of the {column} were not seen in training, and count as missing.")


def _pieces(
    run: PathLike | Run,
    data: Any,
    out: PathLike | None,
    options: ReadOptions,
    schema: Schema,
    jobs: int | None,
    cache: PathLike | None,
) -> Pieces:
    if out is not None:
        check_table_path(out)
        OutputGuard.of([data], runs=[run], cache=cache).check_files(out)
    return Pieces(data, options, Purpose.FEATURES, known=schema, jobs=jobs, cache=cache)


def _stream(ensemble: RunModels, compute: Compute, pieces: Pieces) -> Iterator[pl.DataFrame]:
    settings, reading, total, rejected = ensemble.settings, pieces.reading, 0, 0
    ensemble.unseen.clear()
    with Centralities(settings.measures, settings.samples, cache=reading.cache, jobs=reading.jobs) as source:
        for graphs in pieces.shown():
            check_attention(settings, graphs)
            yield _with_rejected(graphs, compute(graphs, source.of(graphs.structure, first_position=total)))
            total, rejected = total + graphs.input_size, rejected + graphs.rejected.height
    note_unseen(ensemble)
    note(f"{total:,} rows" + (f", of which {rejected:,} could not be read: see the column error." if rejected else "."))


def _with_rejected(graphs: GraphSet, results: pl.DataFrame) -> pl.DataFrame:
    """Put an empty row with its error where each unreadable graph was."""
    read = pl.DataFrame({"row": graphs.rows, "graph_id": graphs.graph_ids})
    if "smiles" in graphs.annotations.columns:
        read = read.with_columns(graphs.annotations["smiles"])
    read = read.hstack(results)
    unread = graphs.rejected.cast({"graph_id": graphs.graph_ids.dtype})
    return pl.concat([read, unread], how="diagonal").sort("row").drop("row")


def _deliver(ensemble: RunModels, compute: Compute, pieces: Pieces, out: PathLike | None) -> pl.DataFrame | None:
    def work() -> pl.DataFrame | None:
        if out is None:
            return pl.concat(_stream(ensemble, compute, pieces), how="vertical_relaxed")
        with TableWriter.at(out) as writer:
            for table in _stream(ensemble, compute, pieces):
                writer.append(table)
        return None

    return Pieces.retrying([pieces], work)
