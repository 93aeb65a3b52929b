"""The `explain` workflow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from acgl.api.predict import main_networks, note_unseen, open_run
from acgl.config.commands import OPTIONS
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.read import Purpose, read_graphs
from acgl.data.structure import Floats, Indices, owners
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


@showing(OPTIONS["explain"])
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
    """Explain which nodes and which centralities a run's predictions rest on.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> explanation = acgl.explain(run, "demo", graph=[0, 7], limit=5, jobs=1)
        >>> explanation.predictions["graph_id"].to_list()
        [0, 7]
    """
    graph_ids = [graph] if isinstance(graph, str) or not np.iterable(graph) else graph
    wanted = [str(graph_id) for graph_id in graph_ids]
    if limit < 1:
        raise AcglError(f"limit must be at least 1, not {limit}.")
    if out is not None:
        check_output_path(out, PICTURE_SUFFIXES + TABLE_SUFFIXES)
        for path in _tables_beside(Path(out)):
            check_output_path(path, TABLE_SUFFIXES)
        OutputGuard.of([data], runs=[run], cache=cache).check_files(out, *_tables_beside(Path(out)))
        if len(wanted) > MAX_DRAWN and Path(out).suffix.lower() in PICTURE_SUFFIXES:
            raise AcglError(f"A picture holds up to {MAX_DRAWN} graphs. For more, write a .csv or .parquet table.")
    trained, options, schema = open_run(run, fold, device, read_options, allow_import)
    trained, described = main_networks(trained, fold)
    note(f"Explaining with {described}.")
    targets = trained.task.targets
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

    settings = trained.settings
    check_attention(settings, chosen)
    check_attention(settings, sample)
    with Centralities(settings.measures, settings.samples, cache=cache, jobs=jobs) as source:
        predictions, nodes = _explain_nodes(trained, chosen, source.of(chosen.structure), place)
        changes = measure_importance(trained, sample, source.of(sample.structure), place)
    importance = pl.DataFrame({"measure": trained.measures, "change": changes.mean(0), "deviation": changes.std(0)})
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
    """Return the positions of a seeded sample. Files are often sorted by class, so the first graphs would not do."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _to_draw(predictions: pl.DataFrame) -> Indices:
    """Choose the graphs to draw, taking the predicted classes in turns so that each is seen."""
    shuffled = predictions.with_row_index().sample(fraction=1, shuffle=True, seed=0)
    in_turns = shuffled.sort(pl.int_range(pl.len()).over("prediction"), maintain_order=True)
    return in_turns["index"].head(DRAWN_BY_DEFAULT).sort().to_numpy().astype(np.int64)


def _positions(graphs: GraphSet, wanted: list[str]) -> Indices:
    """Return the positions of the graphs with these ids."""
    ids = graphs.graph_ids.cast(pl.String)
    positions = []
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
    trained: RunModels, graphs: GraphSet, centrality: Floats, place: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per graph and a row per node."""
    outputs = trained.outputs(graphs, centrality).mean(0)[:, place]
    note_unseen(trained)
    best = outputs.argmax(1)
    classes = trained.task.target_classes[place]
    predictions = pl.DataFrame({"graph_id": graphs.graph_ids, "prediction": outputs[:, 0]})
    if classes is not None:
        predictions = predictions.with_columns(prediction=pl.Series(classes).gather(best), probability=outputs.max(1))
    weights = node_weights(trained, graphs, centrality)
    nodes = {
        "prediction": predictions["prediction"].gather(owners(graphs.structure.node_counts)),
        "adaptive_centrality": pl.lit(None, pl.Float64) if weights is None else weights,
        "contribution": node_contributions(trained, graphs, centrality, place, best),
    }
    return predictions, graphs.node_table().with_columns(
        **nodes, **dict(zip(trained.measures, centrality.T, strict=True))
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
