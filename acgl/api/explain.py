"""The `explain` workflow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from acgl.api.predict import main_networks, note_unseen, open_run
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.read import Purpose, read_graphs
from acgl.data.structure import Indices, owners
from acgl.data.write import TABLE_SUFFIXES, check_output_path, write_table
from acgl.errors import AcglError, check_choice
from acgl.pipeline.centralities import Centralities
from acgl.reporting.explanation import PICTURE_SUFFIXES, Explanation
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.models.attribution import measure_importance, node_contributions, node_weights
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention

DRAWN_BY_DEFAULT = 6
MAX_DRAWN = 40


def explain(
    run: PathLike | Run,
    data: Any,
    *,
    graph: str | int | Sequence[str | int] = (),
    out: PathLike | None = None,
    target: str | None = None,
    limit: int = 500,
    fold: int | None = None,
    allow_import: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> Explanation:
    """Explain the predictions for the graphs with the ids in `graph`, or else for a sample of up to `limit`.

    `out` is an HTML, SVG or PNG picture, with the two tables written beside it, or a CSV or Parquet file for the
    table of nodes alone. `target` picks among a run's several targets. `allow_import` works as in `predict`.
    """
    wanted = [str(each) for each in ([graph] if isinstance(graph, str) or not np.iterable(graph) else graph)]
    if limit < 1:
        raise AcglError(f"limit must be at least 1, not {limit}.")
    if out is not None:
        check_output_path(out, PICTURE_SUFFIXES + TABLE_SUFFIXES)
        for path in _tables_beside(Path(out)):
            check_output_path(path, TABLE_SUFFIXES)
        OutputGuard.of([data], runs=[run], cache=cache).check_files(out, *_tables_beside(Path(out)))
        if len(wanted) > MAX_DRAWN and Path(out).suffix.lower() in PICTURE_SUFFIXES:
            raise AcglError(f"A picture holds up to {MAX_DRAWN} graphs. For more, write a .csv or .parquet table.")
    ensemble, options, schema = open_run(run, fold, device, read_options, allow_import)
    ensemble, described = main_networks(ensemble, fold)
    note(f"Explaining with {described}.")
    targets = ensemble.task.targets
    if target is not None:
        check_choice("target", target, targets)
    elif len(targets) > 1:
        note(f"Explaining the target {targets[0]!r}. Pick another with --target.")
    place = targets.index(target or targets[0])

    graphs = read_graphs(data, options, Purpose.FEATURES, known=schema, jobs=jobs, cache=cache)
    sample = graphs.take(_sample(len(graphs), limit))
    if len(sample) < len(graphs):
        note(f"Using a seeded sample of {len(sample):,} of the {len(graphs):,} graphs. --limit sets how many.")
    chosen = graphs.take(_positions(graphs, wanted)) if wanted else sample

    settings = ensemble.settings
    for each in (chosen, sample):
        check_attention(settings, each)
    with Centralities(settings.measures, settings.samples, cache=cache, jobs=jobs) as source:
        predictions, nodes = _explain_nodes(ensemble, chosen, source.of(chosen.structure), place)
        changes = measure_importance(ensemble, sample, source.of(sample.structure), place)
    importance = pl.DataFrame({"measure": ensemble.measures, "change": changes.mean(0), "deviation": changes.std(0)})
    explanation = Explanation(
        graphs=chosen,
        drawn=np.arange(min(len(chosen), MAX_DRAWN)) if wanted else _to_draw(predictions),
        target=targets[place],
        models=described,
        predictions=predictions,
        nodes=nodes,
        importance=importance.sort("change", descending=True, maintain_order=True),
    )
    if out is not None:
        _write(explanation, Path(out))
    return explanation


def _sample(count: int, most: int) -> Indices:
    """Files are often sorted by class, so their first graphs are no fair sample."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _to_draw(predictions: pl.DataFrame) -> Indices:
    """Take the predicted classes in turns, so that each is seen."""
    shuffled = predictions.with_row_index().sample(fraction=1, shuffle=True, seed=0)
    in_turns = shuffled.sort(pl.int_range(pl.len()).over("prediction"), maintain_order=True)
    return in_turns["index"].head(DRAWN_BY_DEFAULT).sort().to_numpy().astype(np.int64)


def _positions(graphs: GraphSet, wanted: list[str]) -> Indices:
    ids, positions = graphs.graph_ids.cast(pl.String), []
    errors = dict(graphs.rejected.select("graph_id", "error").iter_rows())
    for graph_id in dict.fromkeys(wanted):
        if not (found := (ids == graph_id).arg_true().to_list()):
            if graph_id in errors:
                raise AcglError(f"Graph {graph_id!r} could not be read: {errors[graph_id]}.")
            raise AcglError(
                f"{graphs.name} has no graph {graph_id!r}. Its ids begin: {', '.join(map(str, ids.head(5)))}."
            )
        positions += found
    return np.array(positions)


def _explain_nodes(
    ensemble: RunModels, graphs: GraphSet, centrality: Any, place: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per graph and a row per node."""
    outputs = ensemble.outputs(graphs, centrality).mean(0)[:, place]
    note_unseen(ensemble)
    best, classes = outputs.argmax(1), ensemble.task.target_classes[place]
    predictions = pl.DataFrame({"graph_id": graphs.graph_ids, "prediction": outputs[:, 0]})
    if classes is not None:
        predictions = predictions.with_columns(prediction=pl.Series(classes).gather(best), probability=outputs.max(1))
    weights = node_weights(ensemble, graphs, centrality)
    nodes = {
        "prediction": predictions["prediction"].gather(owners(graphs.structure.node_counts)),
        "adaptive_centrality": pl.lit(None, pl.Float64) if weights is None else weights,
        "contribution": node_contributions(ensemble, graphs, centrality, place, best),
    }
    return predictions, graphs.node_table().with_columns(
        **nodes, **dict(zip(ensemble.measures, centrality.T, strict=True))
    )


def _tables_beside(out: Path) -> list[Path]:
    """Return where a picture's tables of nodes and of importance go."""
    is_picture = out.suffix.lower() in PICTURE_SUFFIXES
    return [out.with_suffix(".nodes.csv"), out.with_suffix(".importance.csv")] if is_picture else []


def _write(explanation: Explanation, out: Path) -> None:
    if out.suffix.lower() in TABLE_SUFFIXES:
        write_table(explanation.nodes, out)
        return
    explanation.save(out)
    beside = _tables_beside(out)
    for path, table in zip(beside, (explanation.nodes, explanation.importance), strict=True):
        write_table(table, path)
    note(f"Wrote {out}, {' and '.join(map(str, beside))}.")
