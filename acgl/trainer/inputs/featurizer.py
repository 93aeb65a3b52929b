"""Turning a dataset's columns and centralities into numbers, with vocabularies and scales from training graphs."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.graphset import GraphSet
from acgl.data.schema import LEVELS
from acgl.data.structure import Floats, Indices, Structure, rows_of
from acgl.trainer.inputs.columns import Column, FeatureColumns, categories_of
from acgl.trainer.inputs.rings import RING_SIZES, ring_sizes
from acgl.trainer.inputs.table_encoder import LOG_STRENGTH, ROUNDING_NOISE, EncodedTable, TableEncoder, is_measured
from acgl.trainer.inputs.weights import compress, typical_weight

MAX_DEGREE = 64
MAX_EXTRA_DEGREE = 16
_MAX_RING_EDGES = 4
# A centrality, as a share of its graph's mean, below which it counts as 0.
_NEGLIGIBLE = 1e-11
_NO_ROWS = pl.Series(dtype=pl.Float64)


def standardize(centrality: Floats, offsets: Indices) -> tuple[NDArray[np.float32], Floats, Floats]:
    """Standardise [nodes, measures] within each graph. Also returns each graph's mean and deviation.

    A column whose deviation is only rounding noise becomes exactly 0.
    """
    sizes = np.diff(offsets)
    mean = np.add.reduceat(centrality, offsets[:-1]) / sizes[:, None]
    centred = centrality - np.repeat(mean, sizes, axis=0)
    deviation = np.sqrt(np.add.reduceat(centred**2, offsets[:-1]) / sizes[:, None])
    deviation[deviation <= ROUNDING_NOISE * np.abs(mean)] = 0
    centred /= np.repeat(np.where(deviation > 0, deviation, np.inf), sizes, axis=0)
    return centred.astype(np.float32), mean, deviation


@dataclass(frozen=True)
class FeatureTables:
    """A dataset's features before scaling: its own columns, and derived ones whose names start with `@`.

    Nothing here was fitted, so all models of a run can share it.
    """

    structure: Structure
    tables: dict[str, FeatureColumns]
    centrality: NDArray[np.float32]
    standardized: NDArray[np.float32]


@dataclass(frozen=True)
class EncodedGraphs:
    """A dataset as the numbers that a model reads. A loader cuts batches from it."""

    structure: Structure
    node: EncodedTable
    edge: EncodedTable
    graph: EncodedTable
    centrality: NDArray[np.float32]
    standardized: NDArray[np.float32]
    weights: NDArray[np.float32] | None


@dataclass(frozen=True)
class Featurizer:
    """Turns graphs into numbers for one model, with the scales and vocabularies of its training graphs."""

    extras: tuple[str, ...]
    own_columns: dict[str, list[str]]
    """The dataset's own feature columns at each level, which new data must have too."""
    encoders: dict[str, TableEncoder]
    directed: bool = False
    weight_unit: float | None = None
    """The median size of the training graphs' weights, or None if edges have no weights."""

    @classmethod
    def fit(
        cls, graphs: GraphSet, centrality: Floats, train: Indices, extras: tuple[str, ...]
    ) -> tuple[Self, EncodedGraphs]:
        """Fit on the graphs at `train`, and encode all graphs."""
        own_columns = {level: table.columns for level, table in _all_tables(graphs).items()}
        structure = graphs.structure
        featurizer = cls(extras, own_columns, {}, structure.directed, typical_weight(structure, train))
        features = featurizer.derive(graphs, centrality)
        rows = rows_of(structure.node_offsets, train), rows_of(structure.edge_offsets, train), train
        names = graphs.schema.node_names.feature if graphs.schema.node_names else None
        for level, level_rows in zip(LEVELS, rows, strict=True):
            table = features.tables[level]
            measured = [name for name in table.columns if is_measured(name) and not structure.plain]
            featurizer.encoders[level] = TableEncoder.fit(table, level_rows, own_columns[level], measured, names)
        return featurizer, featurizer.encode(features)

    def derive(self, graphs: GraphSet, centrality: Floats) -> FeatureTables:
        """Gather the columns that the model reads. This is the step that all of a run's models can share."""
        return _derive(graphs, centrality, self)

    def encode(self, features: FeatureTables) -> EncodedGraphs:
        """Turn the columns from `derive` into numbers."""
        structure = features.structure
        node, edge, graph = (self.encoders[level].encode(features.tables[level]) for level in LEVELS)
        weights = None if structure.weights is None else compress(structure.weights, self.weight_unit or 1.0)
        return EncodedGraphs(structure, node, edge, graph, features.centrality, features.standardized, weights)

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """The numeric columns that held only 0 and 1."""
        return tuple(
            f"{level} {name}"
            for level, encoder in self.encoders.items()
            for name in filter(encoder.is_flag, encoder.scales)
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        encoders = {level: TableEncoder(**saved["encoders"][level]) for level in LEVELS}
        return cls(
            tuple(saved["extras"]),
            saved["own_columns"],
            encoders,
            saved.get("directed", False),
            saved.get("weight_unit"),
        )


def count_unseen(featurizers: list[Featurizer], graphs: GraphSet) -> dict[str, int]:
    """Count, by column, the values of categories that none of the featurizers met in training."""
    unseen = {}
    for level, table in _all_tables(graphs).items():
        for name in featurizers[0].encoders[level].vocabularies.keys() & set(table.columns):
            known = {word for fitted in featurizers for word in fitted.encoders[level].vocabularies[name]}
            counts = categories_of(table[name]).counts()
            if count := sum(counts[word] for word in counts.keys() - known):
                unseen[f"{level} feature {name!r}"] = count
    return dict(sorted(unseen.items()))


def _all_tables(graphs: GraphSet) -> dict[str, pl.DataFrame]:
    return dict(zip(LEVELS, (graphs.node_features, graphs.edge_features, graphs.graph_features), strict=True))


def trained_columns(graphs: GraphSet, names: dict[str, list[str]]) -> dict[str, FeatureColumns]:
    """Return the columns that a model was trained with, by level. Reading has checked that they are there."""
    structure = graphs.structure
    heights = structure.num_nodes, len(structure.edges), len(structure)
    tables = {}
    for (level, table), height in zip(_all_tables(graphs).items(), heights, strict=True):
        # Without edges, there was nothing to tell their columns from.
        columns: dict[str, Column] = {name: table.get_column(name) if height else _NO_ROWS for name in names[level]}
        tables[level] = FeatureColumns(columns, height)
    return tables


def _ring_columns(structure: Structure) -> dict[str, Column]:
    """Return node columns that say which sizes of ring a node lies in, and how many of its edges lie in rings."""
    sizes = ring_sizes(structure)
    (in_ring,) = sizes.nonzero()
    ends = structure.union_edges()[in_ring]
    flags = np.zeros((len(RING_SIZES), structure.num_nodes), np.float32)
    flags[sizes[in_ring, None] - RING_SIZES[0], ends] = 1
    columns: dict[str, Column] = {f"@ring {size}": row for size, row in zip(RING_SIZES, flags, strict=True)}
    ring_edges = np.bincount(ends.ravel(), minlength=structure.num_nodes)
    return columns | {"@ring edges": np.minimum(ring_edges, _MAX_RING_EDGES).astype(np.uint8)}


def _degree_columns(structure: Structure, featurizer: Featurizer, limit: int) -> dict[str, Any]:
    """Return node columns with the number of edges, up to `limit`, and their total weight, in each direction."""
    edges = structure.union_edges()
    sides = {"in ": [1], "out ": [0]} if featurizer.directed else {"": [0, 1]}

    def totals(ends: list[int], amounts: Floats | None = None) -> Any:
        return sum(np.bincount(edges[:, end], amounts, structure.num_nodes) for end in ends)

    columns = {}
    for direction, ends in sides.items():
        degrees = totals(ends)
        columns[f"@{direction}degree"] = np.minimum(degrees, limit).astype(np.uint8)
        if featurizer.directed:
            columns[f"@{direction}log degree"] = np.log1p(degrees)
        if featurizer.weight_unit is not None:
            strengths = totals(ends, None if structure.weights is None else np.abs(structure.weights))
            # A change of unit only shifts a logarithm, and scaling undoes that. Without edges it is missing.
            columns[f"@{direction}{LOG_STRENGTH}"] = np.log(np.where(degrees > 0, strengths, np.nan))
    return columns


def _root(values: Floats) -> Floats:
    """Return signed square roots, which shorten the long tails that most centralities have."""
    roots = np.abs(values, order="C")
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


def _numbered(name: str, rows: Floats) -> dict[str, Column]:
    return {f"@{name} {number}": row for number, row in enumerate(rows)}


def _derive(graphs: GraphSet, centrality: Floats, featurizer: Featurizer) -> FeatureTables:
    """Add to the dataset's own columns those that the extras ask for. Nodes without features get their degree."""
    structure = graphs.structure
    extras = featurizer.extras
    tables = trained_columns(graphs, featurizer.own_columns)
    of_nodes = tables["node"].columns
    of_graphs = tables["graph"].columns
    if not of_nodes or "degree" in extras:
        limit = MAX_EXTRA_DEGREE if of_nodes or featurizer.directed else MAX_DEGREE
        of_nodes |= _degree_columns(structure, featurizer, limit)
    if "rings" in extras:
        of_nodes |= _ring_columns(structure.simple())
    standardized, mean, deviation = standardize(centrality, structure.node_offsets)
    if "features" in extras:
        values = centrality
        if featurizer.weight_unit is not None:  # a root would magnify rounding, which follows the weights' unit
            negligible = np.repeat(_NEGLIGIBLE * np.abs(mean), structure.node_counts, axis=0)
            values = np.where(np.abs(values) < negligible, 0, values)
        of_nodes |= _numbered("centrality", _root(values.T))
    if "statistics" in extras:
        of_graphs |= _numbered("mean", _root(mean.T)) | _numbered("deviation", _root(deviation.T))
        of_graphs |= {"@nodes": np.log(structure.node_counts), "@edges": np.log1p(structure.edge_counts)}
    return FeatureTables(structure, tables, centrality.astype(np.float32), standardized)
