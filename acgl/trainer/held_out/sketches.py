"""Sketches: a few hundred bytes for each graph, from which to tell how alike two graphs are.

A graph is taken as a bag of small parts: each node with its surroundings up to two edges away, and each number's
quartile. The similarity of two graphs is the share of their parts that they have in common. For molecules that is
close to the Tanimoto similarity of counted ECFP4 fingerprints. A sketch estimates it whatever a graph's size, by
one-permutation hashing (Li, Owen and Zhang, 2012): each part falls into a bin, which remembers the first of its parts.

Runs save sketches, so a change here needs a new run format.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from acgl.data.frames import frame_of
from acgl.data.graphset import GraphSet
from acgl.data.schema import LEVELS
from acgl.data.structure import Floats, Indices, owners
from acgl.runtime.jit import helper, kernel
from acgl.trainer.inputs.wl_hashes import Hashes, mix, refine

Sketches = NDArray[np.uint64]
"""[graphs, PLANES, bins / 64]. A bin has a bit in each plane: in the first if it is used, in the others its part's."""

PLANES = 8
_ROUNDS = 2
_MIN_BINS = 256
_MAX_BINS = 2048
_MAX_COLUMNS = 64
# Degrees are told apart only roughly, since hardly two hubs have the same.
_DEGREE_STEPS = np.unique(np.ceil(1.4 ** np.arange(40)))
_WEIGHT = "@weight"
_UNUSED = np.uint64(2**64 - 1)
_PLANE_BITS = 1 << np.arange(PLANES, dtype=np.uint8)[:, None]


class Tokens(NamedTuple):
    """Hashes of things in graphs, graph after graph, and how many each graph has."""

    hashes: Hashes
    counts: Indices

    def occurrences(self) -> Indices:
        """Return 1 for the first time that a graph has a hash, 2 for the second, and so on."""
        return _occurrences(self.hashes, self.counts, np.empty(len(self.hashes), np.int64), 2 * self.counts.max() + 1)


@dataclass(frozen=True)
class Sketcher:
    """Makes the sketches of a run's graphs and of new ones."""

    columns: dict[str, dict[str, list[float] | None]]
    """By level, the edges of each numeric column's bands, or None for a column of categories."""
    bins: int

    @classmethod
    def fit(cls, graphs: GraphSet) -> Self:
        """Choose the bands, and enough bins for a typical one of these graphs."""
        structure = graphs.structure
        columns: dict[str, dict[str, list[float] | None]] = {}
        for level, table in _tables(graphs).items():
            bands = {column.name: _bands(column) for column in table}
            numeric = [name for name in bands if bands[name] is not None and name != _WEIGHT]
            columns[level] = {name: bands[name] for name in bands if name not in numeric[_MAX_COLUMNS:]}
        parts = (_ROUNDS + 1) * structure.node_counts + (structure.weights is not None) * structure.edge_counts
        bins = 2 ** np.ceil(np.log2(2 * np.median(parts)))
        return cls(columns, int(np.clip(bins, _MIN_BINS, _MAX_BINS)))

    def sketch(self, graphs: GraphSet) -> tuple[Sketches, list[Tokens]]:
        """Return the graphs' sketches, and their kinds: the category or band of each node, edge and graph by column."""
        structure = graphs.structure
        edges = structure.union_edges()
        counts = {"node": structure.node_counts, "edge": structure.edge_counts, "graph": np.ones(len(graphs), np.int64)}
        tables = _tables(graphs)
        colours = {}
        numbers = {}
        kinds = []
        for level, sizes in counts.items():
            cells, is_numeric = self._cells(level, tables[level], sizes.sum())
            colours[level] = cells[:, ~is_numeric].sum(1, np.uint64)
            numbers[level] = cells if level == "graph" else cells[:, is_numeric]
            if cells.size and level == "graph":  # it holds for all nodes, and must not drown among theirs
                kinds.append(_by_graph(cells[:, :_MAX_COLUMNS].repeat(counts["node"], axis=0), counts["node"]))
            elif cells.size:
                kinds.append(_by_graph(cells[:, :_MAX_COLUMNS], sizes))

        ends = colours["node"][edges]
        leaving, arriving = (np.bincount(end, minlength=structure.num_nodes) for end in edges.T)
        steps = _DEGREE_STEPS.searchsorted([leaving, arriving] if structure.directed else [leaving + arriving], "right")
        degrees = (steps[0] * len(_DEGREE_STEPS) + steps[-1] + 1).astype(np.uint64)
        kinds.append(Tokens(mix(degrees), counts["node"]))
        rounds = [mix(colours["node"] + degrees)]
        for _ in range(_ROUNDS):
            rounds.append(refine(rounds[-1], edges, colours["edge"], structure.directed))
        parts = {
            "node": np.column_stack([*rounds, numbers["node"] + colours["node"][:, None]]),
            "edge": numbers["edge"] + (ends[:, :1] * np.uint64(1 + 2 * structure.directed) + ends[:, 1:]),
            "graph": numbers["graph"],
        }
        return self._binned((_by_graph(parts[level], counts[level]) for level in LEVELS), len(graphs)), kinds

    def _cells(self, level: str, table: pl.DataFrame, height: int) -> tuple[Hashes, NDArray[np.bool_]]:
        """Return [rows, columns]: a hash of each cell's column and its category or band. Also say which are bands."""
        columns = self.columns[level]
        salts, is_numeric = self._salts[level]
        cells = np.empty((height, len(columns)), np.uint64)
        if not cells.size:
            return cells, is_numeric
        for place, (name, bands) in enumerate(columns.items()):
            column = table.get_column(name)
            cells[:, place] = _categories(column) if bands is None else np.searchsorted(bands, _numbers(column))
        return mix(cells + salts), is_numeric

    @cached_property
    def _salts(self) -> dict[str, tuple[Hashes, NDArray[np.bool_]]]:
        """By level, a hash of each column's name, and whether the column has bands."""
        return {
            level: (
                np.array([_token(f"{level} {name}") for name in columns], np.uint64),
                np.array([bands is not None for bands in columns.values()], bool),
            )
            for level, columns in self.columns.items()
        }

    def _binned(self, parts: Iterator[Tokens], graphs: int) -> Sketches:
        firsts = np.full(graphs * self.bins, _UNUSED, np.uint64)
        for tokens in parts:
            if len(tokens.hashes):  # the third of a part counts as another part than the second
                hashes = mix(mix(tokens.hashes) + tokens.occurrences().view(np.uint64))
                bins = (hashes >> np.uint64(8)).view(np.int64) % self.bins
                np.minimum.at(firsts, owners(tokens.counts) * self.bins + bins, hashes)
        marks = np.where(firsts == _UNUSED, 0, firsts.astype(np.uint8) | 1).reshape(graphs, 1, self.bins)
        planes = marks & _PLANE_BITS
        return np.packbits(planes, axis=2).view(np.uint64)


def _by_graph(hashes: Hashes, rows: Indices) -> Tokens:
    return Tokens(hashes.ravel(), rows * hashes.shape[1])


def _tables(graphs: GraphSet) -> dict[str, pl.DataFrame]:
    weights = graphs.structure.weights
    edges = graphs.edge_features
    if weights is not None:
        edges = frame_of([pl.Series(_WEIGHT, weights), *edges.get_columns()])
    return dict(zip(LEVELS, (graphs.node_features, edges, graphs.graph_features), strict=True))


def _numbers(column: pl.Series) -> Floats:
    return column.cast(pl.Float64, strict=False).to_numpy()


def _bands(column: pl.Series) -> list[float] | None:
    """Return a numeric column's quartiles, and limits well outside its range. Categories and flags get None."""
    if not column.dtype.is_float():
        return None
    values = _numbers(column)
    values = values[np.isfinite(values)].clip(-1e100, 1e100)
    if ((values == 0) | (values == 1)).all():
        return None
    lowest, *quartiles, highest = np.quantile(values, [0, 0.25, 0.5, 0.75, 1], method="lower").tolist()
    room = (highest - lowest or abs(highest)) / 2
    # Many values may equal a quartile, and rounding must not part them. Blanks lie beyond the last edge.
    return [lowest - room, *(edge + 1e-6 * abs(edge) for edge in quartiles), highest + room, 1e300]


@lru_cache(4096)
def _token(word: str | None) -> int:
    """Return a number for a category. A whole number is itself, however the column is typed."""
    if word and len(word) < 19 and word.removeprefix("-").isdecimal():
        return int(word) % 2**64
    return xxh3_64_intdigest(repr(word).encode())


def _categories(column: pl.Series) -> NDArray[Any]:
    if column.dtype.is_integer() and not column.has_nulls():
        return column.to_numpy()
    if column.dtype.is_float():  # in training it held only 0 and 1
        values = column.to_numpy()
        return np.where(values == 0, 0, np.where(values == 1, 1, 2))
    words = column.cast(pl.String).to_list()
    tokens = {word: _token(word) for word in set(words)}
    return np.fromiter(map(tokens.__getitem__, words), np.uint64, len(words))


@kernel
def _occurrences(hashes: Hashes, counts: Indices, result: Indices, room: int) -> Indices:
    latest = np.empty(room, np.int64)  # a hash table of where the graph last had each hash
    start = 0
    for count in counts:
        slots = 2 * count + 1
        for empty in range(slots):
            latest[empty] = -1
        for place in range(start, start + count):
            slot = np.int64(hashes[place] >> np.uint64(33)) * slots >> 31
            while latest[slot] >= 0 and hashes[latest[slot]] != hashes[place]:
                slot = slot + 1 if slot + 1 < slots else 0
            result[place] = result[latest[slot]] + 1 if latest[slot] >= 0 else 1
            latest[slot] = place
        start += count
    return result


class SketchIndex:
    """Finds the most similar of some known graphs."""

    def __init__(self, known: Sketches) -> None:
        self.known = known
        # As [words, planes, graphs], so that the processor compares with several graphs at once.
        self.first_planes = np.ascontiguousarray(known[:, :3].T)

    def nearest(self, sketches: Sketches) -> tuple[Indices, Floats]:
        """Return the position of each graph's most similar known one, the first of equals, and their similarity."""
        positions = np.zeros(len(sketches), np.int64)
        similarities = np.zeros(len(sketches))
        most, either = np.empty((2, len(self.known)), np.int64)
        _search(sketches, self.known, self.first_planes, most, either, positions, similarities)
        return positions, similarities


@helper
def _ones(word: Any) -> Any:
    """Count a word's bits. The compiler knows this pattern, and makes one instruction of it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _search(
    sketches: Sketches,
    known: Sketches,
    first_planes: Hashes,
    most: Indices,
    either: Indices,
    positions: Indices,
    similarities: Floats,
) -> None:
    """Fill `positions` and `similarities`. Three planes give the `most` bins that agree, which rules out nearly all.

    `most`, and `either` for the bins that either graph uses, are room for a count per known graph.
    """
    for graph in range(len(sketches)):
        for other in range(len(known)):
            most[other] = 0
            either[other] = 0
        for word in range(len(first_planes)):
            used = sketches[graph, 0, word]
            first = sketches[graph, 1, word]
            second = sketches[graph, 2, word]
            for other in range(len(known)):
                differing = (first ^ first_planes[word, 1, other]) | (second ^ first_planes[word, 2, other])
                most[other] += _ones(used & first_planes[word, 0, other] & ~differing)
                either[other] += _ones(used | first_planes[word, 0, other])
        best = 0.0
        for other in range(len(known)):
            if most[other] <= best * either[other]:
                continue
            agreeing = 0
            for word in range(len(first_planes)):
                same = known[other, 0, word]
                for plane in range(PLANES):
                    same &= ~(sketches[graph, plane, word] ^ known[other, plane, word])
                agreeing += _ones(same)
            if agreeing / either[other] > best:
                best = agreeing / either[other]
                positions[graph] = other
        similarities[graph] = best
