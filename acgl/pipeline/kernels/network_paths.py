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
from acgl.pipeline.kernels.components import ONE, Nodes, Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.pipeline.kernels.shortest_paths import draw_sources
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
    weighted = shard.structure.weights is not None
    sums = np.zeros((len(shard.others), 5))
    for shares in shard.portions(_source_shares(shard)):
        _sweep_graphs(shard.structure.node_offsets, *shard.arcs, weighted, shares, sums)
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
    pointers: Indices,
    neighbours: Indices,
    strengths: Values,
    weighted: bool,
    shares: Values,
    sums: Values,
) -> None:
    """Add to the five sums of each node of a sparse matrix."""
    for graph in range(len(offsets) - 1):
        first, last = offsets[graph], offsets[graph + 1]
        size, first_edge, edges = last - first, pointers[first], pointers[last] - pointers[first]
        rows, targets, lengths = np.empty(size + 1, np.uint32), np.empty(edges, np.uint32), np.empty(edges)
        searches = 0.0
        for node in range(size):
            rows[node] = pointers[first + node] - first_edge
            searches += shares[first + node] > 0
        rows[size] = edges
        for edge in range(edges):
            targets[edge], lengths[edge] = neighbours[first_edge + edge] - first, 1 / strengths[first_edge + edge]

        if weighted and float(size) ** 3 < STEPS_PER_EDGE * searches * edges:
            estimates = _floyd_warshall(rows, targets, lengths)
            _drop_detours(rows, targets, lengths, estimates)
        else:
            estimates = np.empty((0, 0), np.float32)
        _sweep_graph(rows, targets, lengths, weighted, estimates, shares[first:last], sums[first:last])


@helper
def _floyd_warshall(pointers: Nodes, neighbours: Nodes, lengths: Values) -> np.ndarray:
    """Return all distances in single precision, which is twice as quick. The rows are padded to whole vectors."""
    size = len(pointers) - 1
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
def _sweep_graph(
    pointers: Nodes,
    neighbours: Nodes,
    lengths: Values,
    weighted: bool,
    estimates: np.ndarray,
    shares: Values,
    sums: Values,
) -> None:
    """Search from the nodes that have a share, and add what is found to `sums`. `estimates` may be empty."""
    size = len(shares)
    room = pointers[size] + 2
    distance = np.full(size, np.inf)
    order, rank = np.empty(size, np.uint32), np.empty(size, np.uint32)
    nearer, further = np.empty(room, np.uint32), np.empty(room, np.uint32)
    keys, waiting = np.empty(room), np.empty(room, np.uint32)
    paths, predecessors, by_paths, by_splits = np.empty(size), np.empty(size), np.empty(size), np.empty(size)

    for source in range(size):
        share = shares[source]
        if not share or pointers[source] == pointers[source + 1]:
            continue
        for node in range(len(estimates)):  # then only paths that are nearly the shortest enter the heap
            distance[node] = estimates[source, node] * ESTIMATE_MARGIN
        reached, candidates = _search(
            source, pointers, neighbours, lengths, weighted, distance, order, rank, nearer, further, keys, waiting
        )
        steps, direct_steps = _shortest_steps(candidates, neighbours, lengths, distance, order, rank, nearer, further)
        for place in range(reached):
            by_paths[place] = by_splits[place] = 1.0
        _send_back(nearer, further, steps, direct_steps, paths[:reached], predecessors, by_paths, by_splits)
        distance[source] = np.inf
        for place in range(1, reached):
            node = order[place]
            sums[node, BETWEENNESS] += share * (by_paths[place] - 1)
            sums[node, LOAD] += share * (by_splits[place] - 1)
            sums[node, DISTANCE] += share * distance[node]
            sums[node, HARMONIC] += share / distance[node]
            sums[node, REACHED] += share
            distance[node] = np.inf


@helper
def _search(
    source: int,
    pointers: Nodes,
    neighbours: Nodes,
    lengths: Values,
    weighted: bool,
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
        if weighted:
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


@helper
def _send_back(
    nearer: Nodes,
    further: Nodes,
    steps: int,
    direct_steps: int,
    paths: Values,
    predecessors: Values,
    by_paths: Values,
    by_splits: Values,
) -> None:
    """Pass each node's flow on towards the source: in proportion to path counts, and in equal parts.

    The first `direct_steps` leave the source. Their far ends pass no equal parts on to other predecessors, as in
    NetworkX's load. Only with weights can they have any.
    """
    for place in range(len(paths)):
        paths[place] = predecessors[place] = 0.0
    paths[0] = 1.0
    for step in range(steps):
        paths[further[step]] += paths[nearer[step]]
        predecessors[further[step]] += 1.0
    for step in range(direct_steps):
        predecessors[further[step]] = np.inf

    overflowed = False
    for place in range(len(paths)):
        overflowed |= paths[place] == np.inf
    if overflowed:  # count again, in logarithms
        for place in range(len(paths)):
            paths[place] = -np.inf
        paths[0] = 0.0
        for step in range(steps):
            paths[further[step]] = np.logaddexp(paths[further[step]], paths[nearer[step]])

    for back in range(steps):
        last = np.uint64(steps - 1 - back)
        near, far = nearer[last], further[last]
        share = np.exp(paths[near] - paths[far]) if overflowed else paths[near] / paths[far]
        by_paths[near] += share * by_paths[far]
        by_splits[near] += by_splits[far] / predecessors[far]
