"""The `predict` and `embed` workflows, which stream their input through a saved run."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import polars as pl

from acgl.config.commands import CONFIDENCE, OPTIONS
from acgl.config.read_options import ReadOptions
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.read import Pieces, Purpose
from acgl.data.schema import Schema
from acgl.data.structure import Floats
from acgl.data.write import TableWriter, check_table_path
from acgl.pipeline.centralities import Centralities
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.device import choose_device
from acgl.trainer.evaluation.intervals import Margins
from acgl.trainer.models.run_models import RunModels, embedding_table
from acgl.trainer.nn.network import check_attention

Compute = Callable[[GraphSet, Floats], pl.DataFrame]


@showing(OPTIONS["predict"])
def predict(
    run: PathLike | Run, data: Any, *, fold: int | None = None, confidence: float = CONFIDENCE, **options: Any
) -> pl.DataFrame | None:
    """Predict a row per input graph, in input order, each with an interval or a set of plausible classes.

    A refitted run predicts with its final model, and any other with the mean of its folds' models. The table is
    returned. With `out`, its rows stream to that file instead and nothing is returned. The data is read with the run's
    reading options, except for those that you give.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> acgl.predict(run, "demo", jobs=1).select("graph_id", "prediction").shape
        (300, 2)
    """
    run = Run.open(run)
    return _apply(partial(_predicting, run, confidence), run, data, fold, **options)


@showing(OPTIONS["embed"])
def embed(run: PathLike | Run, data: Any, *, fold: int | None = None, **options: Any) -> pl.DataFrame | None:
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
    return _apply(_embedding, run, data, fold, **options)


def _predicting(run: Run, confidence: float, trained: RunModels) -> tuple[RunModels, Compute]:
    note(f"Predicting {listing(trained.task.targets)} with {trained.describe()}.")
    return trained, partial(trained.predictions, margins=Margins.of_run(run, trained.task, confidence))


def _embedding(trained: RunModels) -> tuple[RunModels, Compute]:
    networks, described = main_networks(trained)
    note(f"Embedding with {described}.")
    return networks, lambda graphs, centrality: embedding_table(networks.embeddings(graphs, centrality))


def _apply(
    choose: Callable[[RunModels], tuple[RunModels, Compute]],
    run: Run,
    data: Any,
    fold: int | None,
    /,
    out: PathLike | None = None,
    allow_import: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> pl.DataFrame | None:
    """Stream data through a run, and return the rows or write them. `choose` gives the models and what they compute."""
    trained, options, schema = open_run(run, fold, device, read_options, allow_import)
    trained, compute = choose(trained)
    if out is not None:
        check_table_path(out)
        OutputGuard.of([data], runs=[run], cache=cache).check_files(out)
    pieces = Pieces(data, options, Purpose.FEATURES, known=schema, jobs=jobs, cache=cache)

    def deliver() -> pl.DataFrame | None:
        if out is None:
            return pl.concat(_stream(trained, compute, pieces), how="vertical_relaxed")
        with TableWriter.at(out) as writer:
            for table in _stream(trained, compute, pieces):
                writer.append(table)
        return None

    return Pieces.retrying([pieces], deliver)


def open_run(
    run: Run, fold: int | None, device: str, given: dict[str, Any], allow_import: bool
) -> tuple[RunModels, ReadOptions, Schema]:
    """Return a run's models, and the options that read new data as it read its own, but for those given."""
    trained = RunModels.of_run(run, fold, choose_device(device), allow_import)
    options = ReadOptions.of(run.record["read_options"] | given)
    return trained, options, trained.schema(run.record.get("schema"))


def main_networks(trained: RunModels) -> tuple[RunModels, str]:
    """Return each fold's main network without an ensemble's other members, and a description for the user."""
    settings = trained.settings
    described = trained.describe()
    if settings.ensemble:
        described += f" (only the member {settings.encoder} + {settings.readout}, not ACGL or the trees)"
    return RunModels.of_networks(trained.models, trained.device), described


def note_unseen(trained: RunModels) -> None:
    """Tell the user of categories that the models never saw."""
    for column, count in trained.unseen.items():
        note(f"{count:,} values of the {column} were not seen in training, and count as missing.")


def measured_pieces(trained: RunModels, pieces: Pieces) -> Iterator[tuple[GraphSet, Floats]]:
    """Yield each piece of the input with the centralities that the models need."""
    settings = trained.settings
    reading = pieces.reading
    total = 0
    trained.unseen.clear()
    with Centralities(settings.measures, settings.samples, cache=reading.cache, jobs=reading.jobs) as source:
        for graphs in pieces.shown():
            check_attention(settings, graphs)
            yield graphs, source.of(graphs.structure, first_position=total)
            total += graphs.input_size
    note_unseen(trained)


def _stream(trained: RunModels, compute: Compute, pieces: Pieces) -> Iterator[pl.DataFrame]:
    """Yield the rows for each piece of the input, and end with a note on the whole."""
    total = rejected = 0
    for graphs, centrality in measured_pieces(trained, pieces):
        yield _with_rejected(graphs, compute(graphs, centrality))
        total += graphs.input_size
        rejected += graphs.rejected.height
    note(
        counted(total, "row")
        + (f", of which {rejected:,} could not be read: see the column error." if rejected else ".")
    )


def _with_rejected(graphs: GraphSet, results: pl.DataFrame) -> pl.DataFrame:
    """Put an empty row with its error where each unreadable graph was."""
    read = pl.DataFrame({"row": graphs.rows, "graph_id": graphs.graph_ids})
    if "smiles" in graphs.annotations.columns:
        read = read.with_columns(graphs.annotations["smiles"])
    read = read.hstack(results)
    unread = graphs.rejected.cast({"graph_id": graphs.graph_ids.dtype})
    return pl.concat([read, unread], how="diagonal").sort("row").drop("row")
