"""The centrality profile: one row of numbers per graph, with its columns chosen on training graphs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.wl_hashes import Hashes
from acgl.trainer.trees.counts import Coverage, GraphStatistics
from acgl.trainer.trees.patterns import HASHED_PATTERNS

MIN_GRAPHS_PER_TOKEN = 2
MAX_TOKENS_PER_KIND = 1000
# The forest needs the training matrix dense, so a large set gets fewer columns.
_MAX_CELLS = 100_000_000
_MIN_TOKENS = 400
_LARGEST = 1e30
# With more edges than this for each node, as in a correlation matrix, no two neighbourhoods are alike or all are.
_MAX_EDGES_PER_NODE = 16
# Pairs of named nodes get columns if those fit in memory and are not nearly empty.
_MAX_PAIR_CELLS = 20_000_000
_MAX_PAIRS_PER_EDGE = 20


@dataclass(frozen=True)
class Profile:
    """Turns a graph's statistics into a row of numbers, with the columns that training chose."""

    measures: tuple[str, ...]
    featurizer: Featurizer
    fills: dict[str, float]
    """Each summary, and what stands in where a graph has none."""
    tokens: dict[str, list[int]]
    """The tokens that get a column, by what is counted."""
    coverage: Coverage = field(default_factory=Coverage)
    units: dict[str, float] = field(default_factory=dict)
    """The typical size in training of what a summary describes, if that may grow with the weights."""

    @classmethod
    def fit(cls, graphs: GraphSet, centrality: Floats, measures: tuple[str, ...]) -> tuple[Self, GraphStatistics]:
        """Choose the columns, keeping the tokens that occur in the most graphs. Also return the statistics."""
        featurizer, _ = Featurizer.fit(graphs, centrality, np.arange(len(graphs)), ())
        coverage = _coverage(graphs, centrality.shape[1] + graphs.node_features.width)
        statistics = GraphStatistics.of(graphs, centrality, measures, featurizer, coverage)
        fills = {name: _median(values[np.isfinite(values)]) for name, values in statistics.summaries.items()}
        units = {name: _median(sizes[sizes > 0]) or 1.0 for name, sizes in statistics.magnitudes.items()}
        ranked = []
        for name, counted in statistics.token_counts.items():
            counts = counted.counts
            spread = np.bincount(counts.indices, minlength=len(counted.tokens))
            if coverage.node_names:  # every graph has the same names, which would crowd out what differs
                spread[_is_constant(counts)] = 0
            common = np.argsort(-spread, kind="stable")[:MAX_TOKENS_PER_KIND]
            ranked += [
                (-spread[at], name, int(counted.tokens[at])) for at in common if spread[at] >= MIN_GRAPHS_PER_TOKEN
            ]
        tokens: dict[str, list[int]] = {name: [] for name in statistics.token_counts}
        for _, name, token in sorted(ranked)[: max(_MIN_TOKENS, _MAX_CELLS // len(graphs))]:
            tokens[name].append(token)
        tokens = {name: sorted(chosen) for name, chosen in tokens.items()}
        return cls(measures, featurizer, fills, tokens, coverage, units), statistics

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        featurizer = Featurizer.from_json(saved["featurizer"])
        covered = saved.get("coverage", {})  # runs before format 3 have neither this nor units
        coverage = Coverage(**covered | {"node_names": tuple(covered.get("node_names", ()))})
        return cls(
            tuple(saved["measures"]), featurizer, saved["fills"], saved["tokens"], coverage, saved.get("units", {})
        )

    def statistics(self, graphs: GraphSet, centrality: Floats) -> GraphStatistics:
        """Summarise and count new graphs, for `matrix`."""
        return GraphStatistics.of(graphs, centrality, self.measures, self.featurizer, self.coverage)

    @property
    def width(self) -> int:
        return len(self.fills) + sum(len(self.tokens[name]) for name in [*self.tokens, *self._shared])

    def names(self, statistics: GraphStatistics) -> list[str]:
        """Return a readable name for each column of `matrix`."""

        def columns_of(name: str) -> list[str]:
            spelling = "{:016x}" if name.startswith(HASHED_PATTERNS) else "{}"
            words = statistics.words | {0: "(missing)"} if name.startswith(("node ", "edge ", "graph ")) else {}
            return [f"{name}={words.get(token, spelling.format(token))}" for token in self.tokens[name]]

        counts = [column for name in self.tokens for column in columns_of(name)]
        return [*self.fills, *counts, *(f"share of {column}" for name in self._shared for column in columns_of(name))]

    def matrix(self, statistics: GraphStatistics, unitless: bool = False) -> sparse.csr_array:
        """Return [graphs, columns], in float32.

        With `unitless`, the scale of the weights is divided out and long tails are drawn in. The forest needs that: it
        cannot tell tiny values apart, and it draws its thresholds evenly between the extremes.
        """
        fills, scaled, units = self._scaling
        summaries = np.array([statistics.summaries[name] for name in self.fills], np.float64)
        summaries = np.where(np.isfinite(summaries), summaries, fills)
        if unitless:
            summaries[scaled] = np.arcsinh(summaries[scaled] / units)
        first = sparse.csr_array(summaries.T.clip(-_LARGEST, _LARGEST).astype(np.float32))
        return sparse.hstack([first, self._counts(statistics)], "csr")

    @cached_property
    def _scaling(self) -> tuple[Floats, NDArray[np.bool_], Floats]:
        """The fills as [summaries, 1], which of the summaries have a unit, and those units as [units, 1]."""
        scaled = np.array([name in self.units for name in self.fills])
        units = [self.units[name] for name in self.fills if name in self.units]
        return np.reshape(list(self.fills.values()), (-1, 1)), scaled, np.reshape(units, (-1, 1))

    @cached_property
    def _chosen(self) -> dict[str, Hashes]:
        return {name: np.array(tokens, np.uint64) for name, tokens in self.tokens.items()}

    @property
    def _shared(self) -> list[str]:
        """The counts of node labels, which are also given as shares of the graph's nodes."""
        return [name for name in self.tokens if name == "neighbours" or name.startswith("node ")]

    def _counts(self, statistics: GraphStatistics) -> sparse.csr_array:
        """Return [graphs, columns]: the counts of the tokens chosen in training, and then the shares."""
        nodes = statistics.summaries["nodes"]
        width = self.width - len(self.fills)
        row_starts = np.arange(len(nodes) + 1) * width
        cells = [row_starts[:0]]
        first = 0
        for name in [*self.tokens, *self._shared]:
            chosen = self._chosen[name]
            counted = statistics.token_counts[name]
            before = chosen.searchsorted(counted.tokens)
            is_chosen = chosen.searchsorted(counted.tokens, "right") > before
            in_matrix = row_starts[:-1].repeat(counted.offsets[1:] - counted.offsets[:-1])
            in_matrix += (before + first).take(counted.places)
            cells.append(in_matrix[is_chosen.take(counted.places)])
            first += len(chosen)
        filled, counts = np.unique(np.concatenate(cells), return_counts=True)
        rows, columns = np.divmod(filled, max(width, 1))
        is_share = columns >= sum(map(len, self.tokens.values()))
        values = np.where(is_share, counts * (1 / nodes)[rows], counts).astype(np.float32)
        return sparse.csr_array((values, columns, filled.searchsorted(row_starts)), (len(nodes), width))


def _coverage(graphs: GraphSet, columns_per_name: int) -> Coverage:
    """Choose the statistics that suit these training graphs."""
    structure = graphs.structure
    names: list[str] = []
    if graphs.node_names is not None:
        counts = graphs.node_names.drop_nulls().cast(str).alias("name").value_counts()
        commonest = counts.sort("count", "name", descending=[True, False])["name"]
        names = sorted(commonest.head(_MAX_CELLS // (len(graphs) * columns_per_name)))
    pair_cells = len(graphs) * len(names) * (len(names) - 1) // (1 if structure.directed else 2)
    suits_pairs = 0 < pair_cells <= min(_MAX_PAIR_CELLS, _MAX_PAIRS_PER_EDGE * len(structure.edges))
    return Coverage(
        patterns=structure.plain or len(structure.edges) <= _MAX_EDGES_PER_NODE * structure.num_nodes,
        negative_weights=structure.weights is not None and bool((structure.weights < 0).any()),
        node_names=tuple(names),
        named_pairs=structure.weights is not None and suits_pairs,
    )


def _median(values: Floats) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _is_constant(counts: sparse.csr_array) -> NDArray[np.bool_]:
    """Say for each token of [graphs, tokens] whether every graph has it equally often."""
    if not counts.shape[1]:
        return np.zeros(0, bool)
    return (counts.min(0).toarray() == counts.max(0).toarray()).ravel()
