"""The centrality profile: one row of numbers per graph, with its columns chosen on training graphs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.trees.counts import GraphStatistics

MIN_GRAPHS_PER_TOKEN = 2
MAX_TOKENS_PER_KIND = 1000
# The forest needs the training matrix dense, so a large set gets fewer columns.
_MAX_CELLS = 100_000_000
_MIN_TOKENS = 400
_LARGEST = 1e30


@dataclass(frozen=True)
class Profile:
    """Turns a graph's statistics into a row of numbers, with the columns that training chose."""

    measures: tuple[str, ...]
    featurizer: Featurizer
    fills: dict[str, float]
    """Each summary, and what stands in where a graph has none."""
    tokens: dict[str, list[int]]
    """The tokens that get a column, by what is counted."""

    @classmethod
    def fit(cls, graphs: GraphSet, centrality: Floats, measures: tuple[str, ...]) -> tuple[Self, GraphStatistics]:
        """Choose the columns, keeping the tokens that occur in the most graphs. Also return the statistics."""
        featurizer, _ = Featurizer.fit(graphs, centrality, np.arange(len(graphs)), ())
        statistics = GraphStatistics.of(graphs, centrality, measures, featurizer)
        fills = {
            name: float(np.median(known)) if len(known := values[np.isfinite(values)]) else 0.0
            for name, values in statistics.summaries.items()
        }
        ranked = []
        for name, counted in statistics.token_counts.items():
            spread = np.bincount(counted.counts.indices, minlength=len(counted.tokens))
            common = np.argsort(-spread, kind="stable")[:MAX_TOKENS_PER_KIND]
            ranked += [
                (-spread[at], name, int(counted.tokens[at])) for at in common if spread[at] >= MIN_GRAPHS_PER_TOKEN
            ]
        tokens: dict[str, list[int]] = {name: [] for name in statistics.token_counts}
        for _, name, token in sorted(ranked)[: max(_MIN_TOKENS, _MAX_CELLS // len(graphs))]:
            tokens[name].append(token)
        return cls(measures, featurizer, fills, {name: sorted(tokens[name]) for name in tokens}), statistics

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(saved["measures"]), Featurizer.from_json(saved["featurizer"]), saved["fills"], saved["tokens"])

    def statistics(self, graphs: GraphSet, centrality: Floats) -> GraphStatistics:
        """Summarise and count new graphs, for `matrix`."""
        return GraphStatistics.of(graphs, centrality, self.measures, self.featurizer)

    @property
    def width(self) -> int:
        return len(self.fills) + sum(len(self.tokens[name]) for name in [*self.tokens, *self._shared])

    def names(self, statistics: GraphStatistics) -> list[str]:
        """Return a readable name for each column of `matrix`."""

        def columns_of(name: str) -> list[str]:
            spelling = "{:016x}" if name.startswith(("wl", "ring wl")) else "{}"
            words = statistics.words | {0: "(missing)"} if name.startswith(("node ", "edge ", "graph ")) else {}
            return [f"{name}={words.get(token, spelling.format(token))}" for token in self.tokens[name]]

        counts = [column for name in self.tokens for column in columns_of(name)]
        return [*self.fills, *counts, *(f"share of {column}" for name in self._shared for column in columns_of(name))]

    def matrix(self, statistics: GraphStatistics) -> sparse.csr_array:
        """Return [graphs, columns], in float32."""
        summaries = [
            np.where(np.isfinite(values := statistics.summaries[name]), values, fill)
            for name, fill in self.fills.items()
        ]
        counts = {name: self._counts(statistics, name) for name in self.tokens}
        shares = [counts[name] / statistics.summaries["nodes"][:, None] for name in self._shared]
        first = sparse.csr_array(np.stack(summaries, 1).clip(-_LARGEST, _LARGEST))
        return sparse.hstack([first, *counts.values(), *shares], "csr", np.float32)

    @property
    def _shared(self) -> list[str]:
        """The counts of node labels, which are also given as shares of the graph's nodes."""
        return [name for name in self.tokens if name == "neighbours" or name.startswith("node ")]

    def _counts(self, statistics: GraphStatistics, name: str) -> sparse.csr_array:
        """Return [graphs, tokens] for the tokens chosen in training. One that these graphs lack counts 0."""
        counted = statistics.token_counts[name]
        wanted = np.array(self.tokens[name], np.uint64)
        _, found, places = np.intersect1d(counted.tokens, wanted, assume_unique=True, return_indices=True)
        ones = np.ones(len(found), np.float32)
        return counted.counts @ sparse.csr_array((ones, (found, places)), (len(counted.tokens), len(wanted)))
