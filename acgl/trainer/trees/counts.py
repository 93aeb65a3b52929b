"""Counting and summarising what each graph holds, as the tree model's raw material. Nothing here is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from xxhash import xxh3_64_intdigest

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices, Structure, owners
from acgl.measures import column_names
from acgl.runtime.jit import kernel
from acgl.trainer.inputs.columns import FeatureColumns, categories_of
from acgl.trainer.inputs.featurizer import Featurizer, standardize, trained_columns
from acgl.trainer.inputs.table_encoder import TableEncoder
from acgl.trainer.inputs.wl_hashes import Hashes, category_hashes, mix
from acgl.trainer.trees.patterns import patterns

STATISTICS = ("sum", "mean", "deviation", "min", "q25", "median", "q75", "max")
# In deviations from the graph's own mean. Not round numbers, which small symmetric graphs would hit exactly.
HISTOGRAM_EDGES = (-0.84, -0.26, 0.26, 0.84)
# A long vector per node, such as an embedding, gets only sums and means.
_MAX_DETAILED_COLUMNS = 32


@dataclass(frozen=True)
class TokenCounts:
    """How often each token occurs in each graph. A token is a number that stands for a category or a pattern.

    `tokens` is sorted. `places` has the place there of each node's or edge's token, and `offsets` marks the graphs.
    """

    tokens: Hashes
    places: NDArray[np.int32]
    offsets: Indices

    @classmethod
    def of(cls, tokens: NDArray[np.integer], offsets: Indices) -> Self:
        """Count `tokens`, which has one per node or edge, within the graphs that `offsets` marks."""
        distinct, places = np.unique(tokens.astype(np.uint64, copy=False), return_inverse=True)
        return cls(distinct, places.astype(np.int32), offsets)

    @property
    def counts(self) -> sparse.csr_array:
        """[graphs, tokens]"""
        shape = len(self.offsets) - 1, len(self.tokens)
        counts = sparse.csr_array((np.ones(len(self.places), np.float32), self.places, self.offsets), shape, copy=True)
        counts.sum_duplicates()
        return counts


@dataclass(frozen=True)
class Coverage:
    """Which of the statistics that only suit some datasets are taken. The training graphs decide."""

    patterns: bool = True
    """Whether degrees, rings and neighbourhoods are counted."""
    negative_weights: bool = False
    node_names: tuple[str, ...] = ()
    """The nodes that get columns of their own."""
    named_pairs: bool = False
    """Whether the weight between each two of those nodes gets one too."""


@dataclass(frozen=True)
class GraphStatistics:
    """All the summaries and counts of some graphs, from which a `Profile` picks its columns."""

    summaries: dict[str, Floats]
    """A value per graph, NaN where there is none."""
    magnitudes: dict[str, Floats] = field(default_factory=dict)
    """For each summary that may grow with the weights, the size in each graph of what it summarises."""
    token_counts: dict[str, TokenCounts] = field(default_factory=dict)
    """By what is counted, such as a node feature or the size of rings."""
    words: dict[int, str] = field(default_factory=dict)
    """The category that a token stands for."""

    @classmethod
    def of(
        cls, graphs: GraphSet, centrality: Floats, measures: tuple[str, ...], featurizer: Featurizer, coverage: Coverage
    ) -> Self:
        """Summarise and count the graphs. `featurizer` only says which columns hold numbers, flags or categories."""
        structure = graphs.structure
        nodes = structure.node_counts.astype(float)
        edges = structure.edge_counts.astype(float)
        statistics = cls({"nodes": nodes, "edges": edges, "edges less nodes": edges - nodes})
        by_name = _ByName(graphs, coverage.node_names)
        statistics._add_centralities(structure, centrality, measures, by_name)
        if structure.directed:
            statistics.summaries["mutual pairs"] = edges - structure.simple().edge_counts
        if structure.weights is not None:
            statistics._add_weights("weight", structure.weights, structure.edge_offsets)
            if coverage.negative_weights:
                statistics._add_weights("negative weight", -structure.weights, structure.edge_offsets)
            if coverage.named_pairs:
                pairs = by_name.pair_columns(structure)
                statistics.summaries.update(pairs)
                statistics.magnitudes.update(dict.fromkeys(pairs, statistics.summaries["weight median"]))
        offsets = {"node": structure.node_offsets, "edge": structure.edge_offsets, "graph": np.arange(len(graphs) + 1)}
        tables = trained_columns(graphs, featurizer.own_columns)
        colours = {
            level: statistics._add_columns(level, table, featurizer.encoders[level], offsets[level])
            for level, table in tables.items()
        }
        if coverage.node_names and len(tables["node"].columns) <= _MAX_DETAILED_COLUMNS:
            for name in tables["node"].columns:
                if name in featurizer.encoders["node"].scales:
                    statistics.summaries.update(by_name.columns(f"node {name}", tables["node"].numbers(name)))
        if coverage.patterns:
            for name, level, tokens in patterns(structure, colours["node"], colours["edge"]):
                statistics.token_counts[name] = TokenCounts.of(tokens, offsets[level])
        return statistics

    def _summarise(self, name: str, values: NDArray[Any], offsets: Indices, detailed: bool = True) -> list[str]:
        """Add each graph's `STATISTICS` of the values, or only their sum and mean, and return the new names."""
        names = [f"{name} {statistic}" for statistic in (STATISTICS if detailed else STATISTICS[:2])]
        self.summaries.update(zip(names, _summaries_of(np.array(values, np.float64), offsets), strict=False))
        return names

    def _add_centralities(
        self, structure: Structure, centrality: Floats, measures: tuple[str, ...], by_name: "_ByName"
    ) -> None:
        """Add the statistics of the degree and of each measure, and each measure's histogram and named nodes."""
        self._summarise("neighbours", structure.degrees().astype(float), structure.node_offsets)
        standardized = standardize(centrality, structure.node_offsets)[0]
        bins = len(HISTOGRAM_EDGES) + 1
        first_bins = owners(structure.node_counts) * bins
        for place, name in enumerate(column_names(measures)):
            values = centrality[:, place]
            added = self._summarise(name, values, structure.node_offsets)
            cells = first_bins + np.searchsorted(HISTOGRAM_EDGES, standardized[:, place])
            shares = np.bincount(cells, minlength=len(structure) * bins).reshape(-1, bins).T / structure.node_counts
            self.summaries.update((f"{name} bin {number}", share) for number, share in enumerate(shares))
            of_nodes = by_name.columns(name, values)
            self.summaries.update(of_nodes)
            if structure.weights is not None:
                largest = np.maximum.reduceat(np.abs(values), structure.node_offsets[:-1])
                self.magnitudes.update(dict.fromkeys([*added, *of_nodes], largest))

    def _add_weights(self, name: str, weights: Floats, offsets: Indices) -> None:
        """Add the count and the statistics of those of the weights that are positive."""
        is_positive = weights > 0
        self.summaries[f"{name} count"] = np.diff(np.flatnonzero(is_positive).searchsorted(offsets)).astype(float)
        added = self._summarise(name, np.where(is_positive, weights, np.nan), offsets)
        self.magnitudes.update(dict.fromkeys(added, self.summaries[f"{name} median"]))

    def _add_columns(self, level: str, table: FeatureColumns, encoder: TableEncoder, offsets: Indices) -> Hashes | None:
        """Summarise or count each column. Return a hash of each row's categories and flags, if there are any."""
        colours = None
        for column in table.columns:
            name = f"{level} {column}"
            tokens = None
            if column in encoder.vocabularies:
                tokens, words = category_hashes(table.columns[column])
                self.words.update(words)
                self.token_counts[name] = TokenCounts.of(tokens, offsets)
            elif level == "graph":
                self.summaries[name] = table.numbers(column).astype(np.float64)
            else:
                values = table.numbers(column)
                is_flag = encoder.is_flag(column)
                self._summarise(name, values, offsets, not is_flag and len(table.columns) <= _MAX_DETAILED_COLUMNS)
                tokens = (values == 1).astype(np.uint64) if is_flag else None
            if tokens is not None:
                hashed = mix(tokens + np.uint64(xxh3_64_intdigest(name.encode())))
                colours = hashed if colours is None else colours + hashed
        return colours


def _name_places(graphs: GraphSet, names: Sequence[str]) -> Indices:
    """Return the place of each node's name among `names`, or -1 if it is not there."""
    if graphs.node_names is None:
        return np.full(graphs.structure.num_nodes, -1)
    known: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    words, places = categories_of(graphs.node_names)
    return np.array([known.get(word, -1) for word in words], np.int64)[places]


class _ByName:
    """Turns values of nodes and edges into columns for the nodes' names."""

    def __init__(self, graphs: GraphSet, names: tuple[str, ...]) -> None:
        self.names = names
        self.shape = len(names), len(graphs)
        self.places = _name_places(graphs, names)
        self.nodes = np.flatnonzero(self.places >= 0)
        self.cells = self.places[self.nodes] * len(graphs) + owners(graphs.structure.node_counts)[self.nodes]

    def columns(self, quantity: str, values: NDArray[np.floating]) -> dict[str, Floats]:
        """Return a value per graph for each name. It is 0 where a graph lacks the node, as if that had no edges."""
        if not self.names:
            return {}
        table = np.bincount(self.cells, values[self.nodes], np.prod(self.shape)).astype(float).reshape(self.shape)
        return {f"{quantity} of {name}": column for name, column in zip(self.names, table, strict=True)}

    def pair_columns(self, structure: Structure) -> dict[str, Floats]:
        """Return the weight in each graph for each pair of names, or 0 where they have no edge."""
        assert structure.weights is not None
        pairs = list((permutations if structure.directed else combinations)(range(len(self.names)), 2))
        # Place -1 stands for another name. Its edges go to a spare row of the table.
        numbers = np.full((len(self.names) + 1, len(self.names) + 1), len(pairs))
        firsts, seconds = np.transpose(pairs)
        numbers[seconds, firsts] = np.arange(len(pairs))
        numbers[firsts, seconds] = np.arange(len(pairs))
        sources, targets = self.places[structure.union_edges()].T
        cells = numbers[sources, targets] * len(structure) + owners(structure.edge_counts)
        table = np.bincount(cells, structure.weights, (len(pairs) + 1) * len(structure)).reshape(-1, len(structure))
        spelling = "weight from {} to {}" if structure.directed else "weight between {} and {}"
        return {
            spelling.format(self.names[first], self.names[second]): column
            for (first, second), column in zip(pairs, table[:-1].astype(float, copy=False), strict=True)
        }


@kernel
def _summaries_of(values: Floats, offsets: Indices) -> Floats:
    """Return [STATISTICS, graphs] over the values that are not missing."""
    result = np.full((len(STATISTICS), len(offsets) - 1), np.nan)
    for graph in range(len(offsets) - 1):
        in_graph = values[offsets[graph] : offsets[graph + 1]]
        known = np.sort(in_graph[np.isfinite(in_graph)])
        result[0, graph] = known.sum()
        if len(known):
            result[1, graph] = known.mean()
            result[2, graph] = known.std()
            for quarter in range(5):
                result[3 + quarter, graph] = known[(quarter * (len(known) - 1) + 2) // 4]
    return result
