"""A run's largest errors, with enough of each graph for the run's page to draw it without the data."""

from typing import Any

import numpy as np
import polars as pl

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices
from acgl.trainer.evaluation.metrics import Answers, errors_of
from acgl.trainer.held_out.intervals import error_sizes
from acgl.trainer.held_out.reliability import TARGETS_SHOWN
from acgl.trainer.inputs.problem import Problem

_GRAPHS_SHOWN = 12
_MAX_NODES = 300
_MAX_EDGES = 1500
_SCHEMA = {
    **dict.fromkeys(("target", "graph_id", "label", "prediction"), pl.String()),
    "error": pl.Float64(),
    "smiles": pl.String(),
    "nodes": pl.Int64(),
    "sources": pl.List(pl.Int32),
    "destinations": pl.List(pl.Int32),
    "node_labels": pl.List(pl.String),
    "directed": pl.Boolean(),
}


def worst_table(
    problem: Problem, smiles: pl.Series | None, positions: Indices, answers: Answers, tilted: Floats
) -> pl.DataFrame:
    """Return the worst of the `answers` for each target, which are those for the graphs at `positions`."""
    task = problem.task
    assert task is not None
    bounds = np.zeros(answers.labels.shape, np.int8) if answers.bounds is None else answers.bounds
    rows = []
    for place, (target, classes) in enumerate(zip(task.targets[:TARGETS_SHOWN], task.target_classes, strict=False)):
        known = np.flatnonzero(~np.isnan(answers.labels[:, place]))
        labels = answers.labels[known, place]
        outputs = answers.outputs[known, place, : task.widths[place]]
        if classes is None:
            predicted = outputs[:, 0]
            errors = np.abs(errors_of(predicted, labels, bounds[known, place]))
        else:
            predicted = tilted[known, place].argmax(1)
            errors = error_sizes(labels, outputs) * (predicted != labels)
        worst = np.argsort(-errors, kind="stable")[: min(_GRAPHS_SHOWN, np.count_nonzero(errors))]
        for row, at in zip(known[worst].tolist(), worst, strict=True):
            label, prediction = (
                str(classes[int(value)]) if classes else f"{value:.6g}" for value in (labels[at], predicted[at])
            )
            position = int(positions[row])
            rows.append(
                {"target": target, "label": ("", ">", "<")[bounds[row, place]] + label, "prediction": prediction}
                | {"error": errors[at], "smiles": None if smiles is None else smiles[position]}
                | _outline(problem.take(np.array([position]))[0])
            )
    return pl.DataFrame(rows, _SCHEMA)


def _outline(graph: GraphSet) -> dict[str, Any]:
    """Describe one graph. Its nodes are labelled by their names, or else by their first category."""
    structure = graph.structure
    facts = {"graph_id": str(graph.graph_ids[0]), "nodes": structure.num_nodes, "directed": structure.directed}
    if structure.num_nodes > _MAX_NODES or len(structure.edges) > _MAX_EDGES:
        return facts
    categories = (column for column in graph.node_features if not column.dtype.is_float())
    labels = next(categories, None) if graph.node_names is None else graph.node_names
    sources, destinations = structure.edges.T.tolist()
    names = None if labels is None else labels.cast(pl.String).fill_null("").to_list()
    return facts | {"sources": sources, "destinations": destinations, "node_labels": names}
