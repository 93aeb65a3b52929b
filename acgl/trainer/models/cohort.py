"""Which named nodes make the predictions differ from graph to graph, and for which class they speak."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, owners

MIN_GRAPHS = 3
DIRECTIONS = ("higher", "lower")
"""What a node speaks for, where the target is a quantity."""
# How well connected a node is means most to a reader, so another property must track the prediction twice as well.
_PLAINEST_PROPERTIES = ("strength", "degree")
_PLAINEST_ADVANTAGE = 2
# Differences this small, in proportion, are rounding.
_NOISE = 1e-6


def cohort_table(
    graphs: GraphSet, contributions: Floats, evidence: Floats, outcomes: Sequence[Any], properties: dict[str, Floats]
) -> pl.DataFrame | None:
    """Return a row per node name, the most important first, or None if all graphs get the same prediction.

    A node's importance is the slope of its contribution on the evidence, over the graphs: its share of the evidence's
    variance. What it contributes to every graph alike counts for nothing, and neither does what varies at random.

    Args:
        contributions: [nodes, outcomes], each node's part of the evidence.
        evidence: [graphs, outcomes], how far each graph's prediction leans to each of the `outcomes`.
        properties: A value per node for each measure and numeric feature.
    """
    assert graphs.node_names is not None
    leaning = _centred(evidence)
    variance = np.square(leaning).sum()
    if not variance:
        return None
    is_named = graphs.node_names.is_not_null().to_numpy()
    names, places = np.unique(graphs.node_names.drop_nulls().cast(pl.String).to_numpy(), return_inverse=True)
    cells = owners(graphs.structure.node_counts)[is_named] * len(names) + places

    def by_name(values: Floats) -> Floats:
        """Return [graphs, names] less each name's mean. A graph that lacks a node has 0 for it."""
        return _centred(np.bincount(cells, values[is_named], len(graphs) * len(names)).reshape(len(graphs), -1))

    products = sum(by_name(part) * lean[:, None] for part, lean in zip(contributions.T, leaning.T, strict=True))
    importance = np.sum(products, 0) / variance
    # White's standard error of a slope, which lets the classes differ in their scatter.
    residuals = products - importance * np.square(leaning).sum(1, keepdims=True)
    error = np.sqrt(np.square(residuals).sum(0) * len(graphs) / (len(graphs) - 2)) / variance

    correlations = np.stack([_unit_length(by_name(values)).T @ _unit_length(leaning) for values in properties.values()])
    plainest = next((name for name in _PLAINEST_PROPERTIES if name in properties), None)
    advantages = np.array([_PLAINEST_ADVANTAGE if name == plainest else 1 for name in properties])
    telling = (correlations.max(2) * advantages[:, None]).argmax(0)
    chosen = correlations[telling, np.arange(len(names))]
    table = pl.DataFrame(
        {
            "node": pl.Series(names.tolist()),
            "importance": importance,
            "standard_error": error,
            "speaks_for": pl.Series(outcomes).gather(chosen.argmax(1)),
            "when_high": pl.Series(list(properties)).gather(telling),
            "correlation": chosen.max(1),
        }
    )
    varies = pl.when(pl.col("correlation") > 0).then(pl.col("speaks_for", "when_high", "correlation"))
    return table.with_columns(varies).sort("importance", descending=True, maintain_order=True)


def _centred(table: Floats) -> Floats:
    """Subtract each column's mean. A column that varies only by rounding becomes exactly 0."""
    return (table - table.mean(0)) * (np.ptp(table, axis=0) > _NOISE * np.abs(table).max(0))


def _unit_length(table: Floats) -> Floats:
    lengths = np.linalg.norm(table, axis=0)
    return table / np.where(lengths > 0, lengths, 1)
