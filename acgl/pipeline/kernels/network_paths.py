"""Betweenness, load, closeness and harmonic centrality of graphs with direction or weights.

One search from each node gives all four. A search resets only the nodes that it reached, which in a call graph are
few. In a dense graph, Floyd and Warshall's algorithm first estimates all distances, which lets the searches skip
most edges and changes no value.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import ONE, Nodes, Values, run_lengths
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.pipeline.kernels.shortest_paths import draw_sources, send_back
from acgl.runtime.jit import helper, kernel

# A path counts as shortest if it is longer by at most this share of the shortest one's length...
TIE = 1e-10
# ...and of its own last edge. Otherwise, after one very long edge, every detour among short ones would tie.
TIE_OF_EDGE = 1e-2
# Floyd-Warshall takes about this many steps, in vectors, in the time that a search spends on one edge.
STEPS_PER_EDGE = 16
# Its distances times this are sure to exceed the true ones.
ESTIMATE_MARGIN = 1.001
BETWEENNESS, LOAD, DISTANCE, HARMONIC, REACHED = range(5)


@dataclass(frozen=True, eq=False)
class ClosenessSums:
    """Closeness before its division, in which form the parts of a large graph add up."""

    reached: Values
    """From how many other nodes each node can be reached."""
    distances: Values
    """The sum of the distances from them."""
    others: Values
    units: Values

    def __add__(self, part: "ClosenessSums") -> "ClosenessSums":
        return ClosenessSums(self.reached + part.reached, self.distances + part.distances, self.others, self.units)

    def __array__(self, *_: Any, **__: Any) -> Values:
        counted = self.reached * np.minimum(self.reached, self.others)  # an estimate can exceed the nodes there are
        closeness = np.divide(counted, self.distances * self.others, out=np.zeros_like(counted), where=counted > 0)
        return closeness * self.units


def sweep(shard: Shard) -> Columns:
    """Return betweenness, load, closeness and harmonic centrality. The last two use the distances to a node."""
    offsets = shard.structure.node_offsets
    size = int(shard.node_counts.max()) + 1
    edges = int(run_lengths(shard.arcs.pointers[offsets]).max()) + 2
    room = (
        *np.empty((3, size), np.uint32),
        *np.empty((4, edges), np.uint32),
        *np.empty((5, size)),
        *np.empty((2, edges)),
    )
    # The code for weights is compiled only if there are any.
    weighted = None if shard.structure.weights is None else True
    sums = np.zeros((len(shard.others), 5))
    for shares in shard.portions(_source_shares(shard)):
        _sweep_graphs(offsets, *shard.arcs, weighted, shares, *room, sums)
    units = shard.per_node(shard.units)
    return {
        "betweenness": shard.per_pair(sums[:, BETWEENNESS]),
        "load": shard.per_pair(sums[:, LOAD]),
        "closeness": ClosenessSums(sums[:, REACHED], sums[:, DISTANCE], shard.others, units),
        "harmonic": sums[:, HARMONIC] * units,
    }


def _source_shares(shard: Shard) -> Values:
    """Return for how many searches the one from each node stands: 0 if it was not drawn."""
    shares = np.ones(shard.structure.num_nodes)
    if not shard.samples:
        return shares
    starts, _, _, places, _ = Shard(shard.positive.simple()).components
    for first, last in pairwise(starts.tolist()):
        if (size := last - first) > shard.samples:
            shares[first:last] = draw_sources(np.full(size, -1), np.ones(size), shard.samples)
    return shares[places]


@kernel
def _sweep_graphs(
    offsets: Indices,
    all_pointers: Indices,
    targets: Indices,
    strengths: Values,
    weighted: bool | None,
    shares: Values,
    pointers: Nodes,
    order: Nodes,
    rank: Nodes,
    neighbours: Nodes,
    nearer: Nodes,
    further: Nodes,
    waiting: Nodes,
    distance: Values,
    paths: Values,
    predecessors: Values,
    by_paths: Values,
    by_splits: Values,
    lengths: Values,
    keys: Values,
    sums: Values,
) -> None:
    """Search from the nodes that have a share, and add what is found to `sums`. The arrays between are room to work."""
    for graph in range(len(offsets) - 1):
        first = np.uint64(offsets[graph])
        size = offsets[graph + 1] - offsets[graph]
        first_edge = all_pointers[first]
        edges = all_pointers[offsets[graph + 1]] - first_edge
        searches = 0.0
        for node in range(size):
            pointers[node] = all_pointers[offsets[graph] + node] - first_edge
            searches += shares[offsets[graph] + node] > 0
            distance[node] = np.inf
        pointers[size] = edges
        for edge in range(edges):
            neighbours[edge] = targets[first_edge + edge] - offsets[graph]
            lengths[edge] = 1 / strengths[first_edge + edge]
        if weighted is not None:
            is_dense = 1.0 * size * size * size < STEPS_PER_EDGE * searches * edges
            estimates = _floyd_warshall(size if is_dense else 0, pointers, neighbours, lengths)
            _drop_detours(pointers, neighbours, lengths, estimates)

        for source in range(size):
            share = shares[offsets[graph] + source]
            if not share or pointers[source] == pointers[source + 1]:
                continue
            if weighted is not None:
                for node in range(len(estimates)):  # then only paths that are nearly the shortest enter the heap
                    distance[node] = estimates[source, node] * ESTIMATE_MARGIN
            reached, candidates = _search(
                source, pointers, neighbours, lengths, weighted, distance, order, rank, nearer, further, keys, waiting
            )
            steps, direct_steps = _shortest_steps(
                candidates, neighbours, lengths, distance, order, rank, nearer, further
            )
            for place in range(reached):
                by_paths[place] = by_splits[place] = 1.0
            send_back(reached, nearer, further, steps, direct_steps, paths, predecessors, by_paths, by_splits)
            distance[source] = np.inf
            for place in range(1, reached):
                row = first + order[place]
                away = distance[order[place]]
                sums[row, BETWEENNESS] += share * (by_paths[place] - 1)
                sums[row, LOAD] += share * (by_splits[place] - 1)
                sums[row, DISTANCE] += share * away
                sums[row, HARMONIC] += share / away
                sums[row, REACHED] += share
                distance[order[place]] = np.inf


@helper
def _floyd_warshall(size: int, pointers: Nodes, neighbours: Nodes, lengths: Values) -> np.ndarray:
    """Return all distances in single precision, which is twice as quick. The rows are padded to whole vectors."""
    width = (size + 31) // 32 * 32
    distances = np.full((size, width), np.inf, np.float32)
    for node in range(size):
        for slot in range(pointers[node], pointers[node + 1]):
            distances[node, neighbours[slot]] = lengths[slot]
    onward = np.empty(width, np.float32)  # a copy, so that the compiler knows that the two rows do not overlap
    # Positive floats sort as their bits do, and processors have a plain minimum for vectors of integers.
    bits = distances.view(np.int32)
    for middle in range(size):
        for target in range(width):
            onward[target] = distances[middle, target]
        for source in range(size):
            to_middle = distances[source, middle]
            for target in range(width):
                through = np.float32(to_middle + onward[target])
                bits[source, target] = min(bits[source, target], through.view(np.int32))
    return distances


@helper
def _drop_detours(pointers: Nodes, neighbours: Nodes, lengths: Values, estimates: np.ndarray) -> None:
    """Remove, in place, the edges that are too long to tie with another path between their ends."""
    slot = kept = np.uint64(0)
    for node in range(len(estimates)):
        while slot < pointers[node + 1]:
            other, length = neighbours[slot], lengths[slot]
            neighbours[kept], lengths[kept] = other, length
            kept += np.uint64(length * (1 - TIE_OF_EDGE) <= estimates[node, other] * ESTIMATE_MARGIN)
            slot += ONE
        pointers[node + 1] = kept


@helper
def _search(
    source: int,
    pointers: Nodes,
    neighbours: Nodes,
    lengths: Values,
    weighted: bool | None,
    distance: Values,
    order: Nodes,
    rank: Nodes,
    nearer: Nodes,
    slots: Nodes,
    keys: Values,
    waiting: Nodes,
) -> tuple[np.int64, np.int64]:
    """Run Dijkstra's search, and return the numbers of nodes reached and of edges that may lie on shortest paths.

    `order` gets the nodes by distance, and `rank` each node's place in it. Each of those edges gets its source's rank
    in `nearer` and its own place in `slots`. `keys` and `waiting` are a binary heap of distances and nodes, from
    place 1. With equal lengths it is always sorted, and is read as a queue.
    """
    distance[source] = keys[1] = 0.0
    waiting[1] = source
    top, end = ONE, np.uint64(2)
    reached = candidates = np.uint64(0)
    while top < end:
        node, here = waiting[top], keys[top]
        if weighted is not None:
            end -= ONE
            _insert(keys, waiting, _sink_top(keys, waiting, end), keys[end], waiting[end])
        else:
            top += ONE
        if here > distance[node]:  # a shorter path has been found since
            continue
        order[reached], rank[node] = node, reached
        slot, last_slot = np.uint64(pointers[node]), np.uint64(pointers[node + ONE])
        while slot < last_slot:
            other = neighbours[slot]
            known, through = distance[other], here + lengths[slot]
            if through <= known * (1 + 2 * TIE):
                nearer[candidates], slots[candidates] = reached, slot
                candidates += ONE
                if through < known:
                    distance[other] = through
                    _insert(keys, waiting, end, through, other)
                    end += ONE
            slot += ONE
        reached += ONE
    return np.int64(reached), np.int64(candidates)


@helper
def _sink_top(keys: Values, waiting: Nodes, end: np.uint64) -> np.uint64:
    """Remove the heap's top by moving the smaller child up at each level, and return the leaf that is left empty."""
    hole, child = ONE, np.uint64(2)
    while child < end:
        child += np.uint64(keys[child + ONE] < keys[child]) & np.uint64(child + ONE < end)
        keys[hole], waiting[hole] = keys[child], waiting[child]
        hole, child = child, child + child
    return hole


@helper
def _insert(keys: Values, waiting: Nodes, hole: np.uint64, key: float, node: np.uint32) -> None:
    """Put a node into the heap at an empty leaf, or as far above it as its key belongs."""
    while hole > ONE and key < keys[hole >> ONE]:
        keys[hole], waiting[hole] = keys[hole >> ONE], waiting[hole >> ONE]
        hole >>= ONE
    keys[hole], waiting[hole] = key, node


@helper
def _shortest_steps(
    candidates: int,
    neighbours: Nodes,
    lengths: Values,
    distance: Values,
    order: Nodes,
    rank: Nodes,
    nearer: Nodes,
    further: Nodes,
) -> tuple[np.int64, np.int64]:
    """Keep the search's edges that lie on shortest paths, and replace their slots in `further` by their ends' ranks.

    Returns how many there are, and how many of them leave the source.
    """
    steps = direct_steps = np.uint64(0)
    for candidate in range(candidates):
        near, slot = nearer[candidate], further[candidate]
        node, length = neighbours[slot], lengths[slot]
        excess = distance[order[near]] + length - distance[node]
        # The ranks keep out a cycle of edges that are too short to change a sum.
        shortest = (excess <= TIE * distance[node]) & (excess <= TIE_OF_EDGE * length) & (near < rank[node])
        nearer[steps], further[steps] = near, rank[node]
        steps += np.uint64(shortest)
        direct_steps += np.uint64(shortest & (near == 0))
    return np.int64(steps), np.int64(direct_steps)
