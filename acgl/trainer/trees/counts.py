"""Counting and summarising what each graph holds, as the tree model's raw material. Nothing here is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from xxhash import xxh3_64_intdigest

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices, Structure, owners
from acgl.runtime.jit import kernel
from acgl.trainer.inputs.featurizer import Featurizer, TableEncoder, numbers_of, standardize, trained_columns
from acgl.trainer.inputs.rings import ring_sizes
from acgl.trainer.inputs.wl_hashes import Hashes, mix, refine

STATISTICS = ("sum", "mean", "deviation", "min", "q25", "median", "q75", "max")
# In deviations from the graph's own mean. Not round numbers, which small symmetric graphs would hit exactly.
HISTOGRAM_EDGES = (-0.84, -0.26, 0.26, 0.84)
# A long vector per node, such as an embedding, gets only sums and means.
_MAX_DETAILED_COLUMNS = 32
_RING_ROUNDS = 3


@dataclass(frozen=True)
class TokenCounts:
    """How often each token occurs in each graph. A token is a number that stands for a category or a pattern.

    `tokens` is sorted, and `counts` is [graphs, tokens].
    """

    tokens: Hashes
    counts: sparse.csr_array

    @classmethod
    def of(cls, tokens: NDArray[np.integer], offsets: Indices) -> Self:
        """Count `tokens`, which has one per node or edge, within the graphs that `offsets` marks."""
        distinct, numbers = np.unique(tokens.astype(np.uint64), return_inverse=True)
        shape = len(offsets) - 1, len(distinct)
        counts = sparse.csr_array((np.ones(len(tokens), np.float32), numbers, offsets.copy()), shape)
        counts.sum_duplicates()
        return cls(distinct, counts)


@dataclass(frozen=True)
class GraphStatistics:
    """All the summaries and counts of some graphs, from which a `Profile` picks its columns."""

    summaries: dict[str, Floats]
    """A value per graph, NaN where there is none."""
    token_counts: dict[str, TokenCounts]
    """By what is counted, such as a node feature or the size of rings."""
    words: dict[int, str]
    """The category that a token stands for."""

    @classmethod
    def of(cls, graphs: GraphSet, centrality: Floats, measures: tuple[str, ...], featurizer: Featurizer) -> Self:
        """Summarise and count the graphs. `featurizer` only says which columns hold numbers, flags or categories."""
        structure = graphs.structure
        nodes = structure.node_counts.astype(float)
        edges = structure.edge_counts.astype(float)
        statistics = cls({"nodes": nodes, "edges": edges, "edges less nodes": edges - nodes}, {}, {})
        statistics._add_centralities(structure, centrality, measures)
        offsets = {"node": structure.node_offsets, "edge": structure.edge_offsets, "graph": np.arange(len(graphs) + 1)}
        colours = {
            level: statistics._add_columns(level, table, featurizer.encoders[level], offsets[level])
            for level, table in trained_columns(graphs, featurizer.own_columns).items()
        }
        for name, level, tokens in _patterns(structure, colours["node"], colours["edge"]):
            statistics.token_counts[name] = TokenCounts.of(tokens, offsets[level])
        return statistics

    def _summarise(self, name: str, values: Floats, offsets: Indices, detailed: bool = True) -> None:
        """Add each graph's `STATISTICS` of the values, or only their sum and mean unless `detailed`."""
        columns = _summaries_of(np.array(values, np.float64), offsets)
        for statistic, column in zip(STATISTICS if detailed else STATISTICS[:2], columns, strict=False):
            self.summaries[f"{name} {statistic}"] = column

    def _add_centralities(self, structure: Structure, centrality: Floats, measures: tuple[str, ...]) -> None:
        """Add the statistics of the degree and of each measure, and a histogram of each measure."""
        self._summarise("neighbours", structure.degrees().astype(float), structure.node_offsets)
        standardized = standardize(centrality, structure.node_offsets)[0]
        bins = len(HISTOGRAM_EDGES) + 1
        first_bins = owners(structure.node_counts) * bins
        for place, name in enumerate(measures):
            self._summarise(name, centrality[:, place], structure.node_offsets)
            cells = first_bins + np.searchsorted(HISTOGRAM_EDGES, standardized[:, place])
            shares = np.bincount(cells, minlength=len(structure) * bins).reshape(-1, bins).T / structure.node_counts
            self.summaries.update((f"{name} bin {number}", share) for number, share in enumerate(shares))

    def _add_columns(self, level: str, table: pl.DataFrame, encoder: TableEncoder, offsets: Indices) -> Hashes | None:
        """Summarise or count each column. Return a hash of each row's categories and flags, if there are any."""
        colours = None
        for column in table:
            name = f"{level} {column.name}"
            tokens = None
            if column.name in encoder.vocabularies:
                tokens = self._tokens(column)
                self.token_counts[name] = TokenCounts.of(tokens, offsets)
            elif level == "graph":
                self.summaries[name] = numbers_of(column)
            else:
                values = numbers_of(column)
                is_flag = encoder.is_flag(column.name)
                self._summarise(name, values, offsets, not is_flag and table.width <= _MAX_DETAILED_COLUMNS)
                tokens = (values == 1).astype(np.uint64) if is_flag else None
            if tokens is not None:
                hashed = mix(tokens + np.uint64(xxh3_64_intdigest(name.encode())))
                colours = hashed if colours is None else colours + hashed
        return colours

    def _tokens(self, column: pl.Series) -> Hashes:
        """Hash each category's text, which no library version changes. A missing one is 0."""
        column = column.cast(pl.String) if column.dtype == pl.Null else column
        distinct = column.drop_nulls().unique()
        words = {xxh3_64_intdigest(word.encode()): word for word in distinct.cast(pl.String)}
        self.words.update(words)
        tokens = pl.Series(list(words), dtype=pl.UInt64)
        return column.replace_strict(distinct, tokens, default=0, return_dtype=pl.UInt64).to_numpy()


def _patterns(
    structure: Structure, colours: Hashes | None, edge_colours: Hashes | None
) -> Iterator[tuple[str, str, NDArray[np.integer]]]:
    """Yield a name, a level, and a token for each node or edge that stands for its surroundings."""
    edges = structure.union_edges()
    degrees = structure.degrees()
    rings = ring_sizes(structure)
    yield "neighbours", "node", degrees
    yield "ring", "edge", rings
    colours = mix(degrees.astype(np.uint64) + np.uint64(1)) if colours is None else colours
    edge_colours = np.zeros(len(edges), np.uint64) if edge_colours is None else edge_colours
    for number, refined in enumerate((colours, refine(colours, edges, edge_colours, structure.directed))):
        yield f"wl{number}", "node", refined
        yield f"wl{number} pair", "edge", mix(refined[edges]).sum(1, dtype=np.uint64)
    colours = colours.copy()
    np.add.at(colours, edges.ravel(), np.repeat(mix(rings.astype(np.uint64) + np.uint64(1)), 2))
    for number in range(_RING_ROUNDS + 1):
        colours = refine(colours, edges, edge_colours, structure.directed) if number else mix(colours)
        yield f"ring wl{number}", "node", colours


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
