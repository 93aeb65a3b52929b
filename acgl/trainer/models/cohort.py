"""Which named nodes make the predictions differ from graph to graph, and for which class they speak."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, owners

MIN_GRAPHS = 3
_RESAMPLES = 100
_MOST_CATEGORIES = 20
DIRECTIONS = ("higher", "lower")
"""What a node speaks for, where the target is a quantity."""
# How well connected a node is means most to a reader, so another property must track the prediction twice as well.
_PLAINEST_PROPERTIES = ("strength", "degree")
_PLAINEST_ADVANTAGE = 2
# Differences this small, in proportion, are rounding.
_NOISE = 1e-6


def feature_values(graphs: GraphSet) -> dict[str, Floats]:
    """Return a number per node for each numeric feature, and for each common category of the others but the name."""
    assert graphs.node_names is not None
    values = {}
    for column in graphs.node_features.drop(graphs.node_names.name):
        if column.dtype.is_float():
            finite = column.replace([np.inf, -np.inf], None).fill_nan(None)
            values[f"node {column.name}"] = finite.fill_null(strategy="mean").fill_null(0).to_numpy()
        else:
            words = column.cast(pl.String).alias("word")
            counts = words.drop_nulls().value_counts().sort("count", "word", descending=[True, False])
            for word in counts["word"].head(_MOST_CATEGORIES):
                values[f"node {column.name}={word}"] = words.eq_missing(word).cast(pl.Float64).to_numpy()
    return values


def cohort_table(
    graphs: GraphSet, contributions: Floats, evidence: Floats, outcomes: Sequence[Any], properties: dict[str, Floats]
) -> pl.DataFrame | None:
    """Return a row per node name, the most important first, or None if all graphs get the same prediction.

    A node's share is the slope of its contribution on the evidence, over the graphs, so what it adds to every graph
    alike counts for nothing. But messages carry a signal to every neighbour, and a hub that only relays it can have the
    largest share. The importance is therefore the share of only that part of the contribution which follows one of the
    node's own properties.

    Args:
        contributions: [nodes, outcomes], each node's part of the evidence.
        evidence: [graphs, outcomes], how far each graph's prediction leans to each of the `outcomes`.
        properties: A value per node for each measure and feature.
    """
    assert graphs.node_names is not None
    if not _centred(evidence).any():
        return None
    is_named = graphs.node_names.is_not_null().to_numpy()
    names, places = np.unique(graphs.node_names.drop_nulls().cast(pl.String).to_numpy(), return_inverse=True)
    cells = owners(graphs.structure.node_counts)[is_named] * len(names) + places

    def by_name(values: Floats) -> Floats:
        """Return [graphs, names]. A graph that lacks a node has 0 for it."""
        totals = np.bincount(cells, values[is_named], len(graphs) * len(names))
        return totals.reshape(len(graphs), -1).astype(np.float64)

    leaning = _unit_length(evidence)
    correlations = np.stack([_unit_length(by_name(values)).T @ leaning for values in properties.values()])
    closest = np.square(correlations).sum(2).argmax(0)
    closest_values = np.zeros((len(graphs), len(names)))
    for place, values in enumerate(properties.values()):
        closest_values += by_name(values) * (closest == place)
    parts = np.stack([by_name(part) for part in contributions.T], 2)
    importance, share = _shares(parts, evidence, closest_values)
    resamples = np.random.default_rng(0).integers(len(graphs), size=(_RESAMPLES, len(graphs)))
    resampled = [_shares(parts[rows], evidence[rows], closest_values[rows])[0] for rows in resamples]

    plainest = next((name for name in _PLAINEST_PROPERTIES if name in properties), None)
    advantages = np.array([_PLAINEST_ADVANTAGE if name == plainest else 1 for name in properties])
    telling = (correlations.max(2) * advantages[:, None]).argmax(0)
    chosen = correlations[telling, np.arange(len(names))]
    table = pl.DataFrame(
        {
            "node": pl.Series(names.tolist()),
            # The sign says only whether the network keeps a node's signal in its own state or in its neighbours'.
            "importance": np.abs(importance),
            "standard_error": np.std(resampled, axis=0, ddof=1),
            "share": share,
            "speaks_for": pl.Series(outcomes).gather(chosen.argmax(1)),
            "when_high": pl.Series(list(properties)).gather(telling),
            "correlation": chosen.max(1),
        }
    )
    varies = pl.when(pl.col("correlation") > 0).then(pl.col("speaks_for", "when_high", "correlation"))
    return table.with_columns(varies).sort("importance", "share", descending=True, maintain_order=True)


def _shares(parts: Floats, evidence: Floats, properties: Floats) -> tuple[Floats, Floats]:
    """Return each name's share of the evidence's variance: as far as it follows the name's property, and in all.

    `parts` is [graphs, names, outcomes], and `properties` is [graphs, names].
    """
    leaning = _centred(evidence)
    variance = np.square(leaning).sum() or 1.0
    directions = _unit_length(properties)
    following = np.einsum("gn,gno->no", directions, parts) * (directions.T @ leaning)
    return following.sum(1) / variance, np.einsum("gno,go->n", parts, leaning) / variance


def _centred(table: Floats) -> Floats:
    """Subtract each column's mean. A column that varies only by rounding becomes exactly 0."""
    return (table - table.mean(0)) * (np.ptp(table, axis=0) > _NOISE * np.abs(table).max(0))


def _unit_length(table: Floats) -> Floats:
    """Centre each column and give it length 1, so that the product of two is their correlation."""
    centred = _centred(table)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)
