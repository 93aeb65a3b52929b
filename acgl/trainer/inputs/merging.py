"""Merging the nodes of a graph that a network cannot tell apart, so that it computes their state once.

Nodes with equal inputs, whose neighbours are alike too, get equal states in every layer. One row stands for them all,
and counts that many times in sums, softmaxes and normalisation. Outputs and gradients stay the same.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acgl.config.settings import Settings
from acgl.data.structure import Indices, Structure
from acgl.runtime.jit import kernel
from acgl.trainer.inputs.featurizer import EncodedGraphs
from acgl.trainer.inputs.table_encoder import EncodedTable
from acgl.trainer.inputs.wl_hashes import Hashes, refine

# The parts that count a merged row as often as it repeats. All others, users' own too, get the real nodes.
_COUNTING_ENCODERS = ("gcn", "sage", "sgc", "gin", "raw", "linear", "mlp")
_COUNTING_READOUTS = ("acread", "centrality", "sum", "mean")


@dataclass(frozen=True)
class MergedGraphs(EncodedGraphs):
    """Graphs in which a row stands for several nodes or edges. Two rows may have several edges, and a row its own."""

    node_repeats: NDArray[np.float32]
    edge_repeats: NDArray[np.float32]


class Distinct(NamedTuple):
    """The distinct rows of each graph in a table."""

    rows: Indices
    """The first row of each group of equal ones."""
    groups: Indices
    """The group of each of the table's rows."""
    offsets: Indices
    """Where each graph's groups begin."""

    @property
    def repeats(self) -> NDArray[np.float32]:
        return np.bincount(self.groups).astype(np.float32)


def merge_alike(encoded: EncodedGraphs, settings: Settings) -> EncodedGraphs:
    """Merge the nodes that these settings' network treats alike. If it needs real nodes, return the graphs as given."""
    counts_rows = settings.encoder in _COUNTING_ENCODERS and settings.readout in _COUNTING_READOUTS
    if not counts_rows or settings.dropout or settings.method:  # dropout and the unsupervised losses single nodes out
        return encoded
    structure = encoded.structure
    inputs = [encoded.node.numeric, encoded.node.codes, encoded.centrality, encoded.standardized]
    nodes = distinct_rows(inputs, structure.node_offsets)
    if len(nodes.rows) == structure.num_nodes:
        return encoded
    ends = structure.union_edges()
    edge_inputs = [encoded.edge.numeric, encoded.edge.codes]
    if encoded.weights is not None:
        edge_inputs.append(encoded.weights[:, None])
    random = np.random.default_rng(0)
    edge_colours = _colours(distinct_rows(edge_inputs, structure.edge_offsets), random)
    # A GCN's messages depend on the sender's degree, so it sees one step further than it has layers.
    for _ in range(settings.layers + 1):
        before = len(nodes.rows)
        colours = refine(_colours(nodes, random), ends, edge_colours, structure.directed)
        nodes = distinct_rows([colours[:, None]], structure.node_offsets)
        if len(nodes.rows) == before:
            break
    places = nodes.groups - np.repeat(nodes.offsets[:-1], structure.node_counts)
    pairs = places.astype(np.int32).take(ends)
    if not structure.directed:
        pairs = np.stack([np.minimum(*pairs.T), np.maximum(*pairs.T)], axis=1)
    edges = distinct_rows([pairs, *edge_inputs], structure.edge_offsets)
    return MergedGraphs(
        Structure(nodes.offsets, edges.offsets, pairs.take(edges.rows, axis=0), structure.directed),
        _take(encoded.node, nodes.rows),
        _take(encoded.edge, edges.rows),
        encoded.graph,
        encoded.centrality.take(nodes.rows, axis=0),
        encoded.standardized.take(nodes.rows, axis=0),
        None if encoded.weights is None else encoded.weights[edges.rows],
        nodes.repeats,
        edges.repeats,
    )


def _colours(distinct: Distinct, random: np.random.Generator) -> Hashes:
    """Give each group of rows a random 64-bit colour."""
    return random.integers(2**64, size=len(distinct.rows), dtype=np.uint64)[distinct.groups]


def _take(table: EncodedTable, rows: Indices) -> EncodedTable:
    return replace(table, numeric=table.numeric.take(rows, axis=0), codes=table.codes.take(rows, axis=0))


def distinct_rows(blocks: list[NDArray[Any]], offsets: Indices) -> Distinct:
    """Group each graph's rows that have the same bits in all of these blocks of columns."""
    bits = np.concatenate([np.ascontiguousarray(block).view(np.uint32) for block in blocks], axis=1)
    found = Distinct(np.empty(len(bits), np.int64), np.empty(len(bits), np.int64), np.zeros(len(offsets), np.int64))
    _group(bits, offsets, np.full(2 * np.diff(offsets).max(initial=0), -1), *found)
    return found._replace(rows=found.rows[: found.offsets[-1]])


@kernel
def _group(
    bits: NDArray[np.uint32], offsets: Indices, slots: Indices, rows: Indices, groups: Indices, ends: Indices
) -> None:
    """Fill the last three arrays as in `Distinct`. `slots` is a hash table, where earlier graphs' groups are stale."""
    count = 0
    for graph in range(len(offsets) - 1):
        size = 2 * (offsets[graph + 1] - offsets[graph])
        for row in range(offsets[graph], offsets[graph + 1]):
            code = np.uint64(0)
            for c in range(bits.shape[1]):
                code = (code ^ (code >> np.uint64(32)) ^ bits[row, c]) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(code >> np.uint64(33)) * size >> 31
            while slots[slot] >= ends[graph]:
                other = rows[slots[slot]]
                differs = False
                for c in range(bits.shape[1]):
                    differs |= bits[other, c] != bits[row, c]
                if not differs:
                    break
                slot = slot + 1 if slot + 1 < size else 0
            if slots[slot] < ends[graph]:
                slots[slot] = count
                rows[count] = row
                count += 1
            groups[row] = slots[slot]
        ends[graph + 1] = count
