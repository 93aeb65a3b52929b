"""Measures that count walks along the edges: PageRank with direction or weights, Katz, and return probabilities."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from acgl.data.structure import Indices
from acgl.measures import WALK_LENGTHS
from acgl.pipeline.kernels.components import Nodes, Values, matrix_components
from acgl.pipeline.kernels.hits import project
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

DAMPING = 0.85
# The error of a sum over walks, as a share of its graph's total.
TOLERANCE = 1e-9
# Walks from this many nodes advance together, in vectors.
WALKS_AT_A_TIME = 32


def pagerank(shard: Shard) -> Columns:
    """Return PageRank, summing to 1 in each graph. A walk leaves a node along its edges, in proportion to weight."""
    return {"pagerank": shard.sum_to_one(_damped_walks(shard, _step_probabilities(shard.matrix)))}


def katz(shard: Shard) -> Columns:
    """Return the weighted count of the walks that end at a node, scaled to unit length in each graph.

    Each step is damped by 0.85 over the graph's largest singular value. So the sum converges on every graph, with or
    without cycles, and the weights' unit does not matter.
    """
    return {
        "katz": shard.unit_length(_damped_walks(shard, _rows_divided(shard.matrix, project(shard).singular_values)))
    }


def random_walk(shard: Shard) -> Columns:
    """Return the [lengths, nodes] probabilities that a random walk is back at its start. It ends at a dead end."""
    steps = _step_probabilities(shard.matrix)
    if shard.structure.directed:  # a walk that leaves its strong component never returns
        _, labels = connected_components(steps, connection="strong")
        steps = steps.copy()
        steps.data[np.repeat(labels, np.diff(steps.indptr)) != labels[steps.indices]] = 0
        steps.eliminate_zeros()
    (starts, pointers, neighbours, places), slots = matrix_components(steps)
    returns = _returns(starts, pointers, neighbours, steps.data.take(slots), max(WALK_LENGTHS))
    return {"random_walk": returns[list(WALK_LENGTHS)][:, places]}


def _step_probabilities(matrix: csr_array) -> csr_array:
    return _rows_divided(matrix, matrix.sum(axis=1))


def _rows_divided(matrix: csr_array, divisors: Values) -> csr_array:
    values = matrix.data / np.repeat(divisors, np.diff(matrix.indptr))
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _damped_walks(shard: Shard, steps: csr_array) -> Values:
    """Return the solution x of x = 1 + DAMPING · stepsᵀ x."""
    offsets = shard.structure.node_offsets
    sources = np.repeat(np.arange(offsets[-1], dtype=np.uint32), np.diff(steps.indptr))
    edge_offsets = steps.indptr[offsets].astype(np.int64)
    return _sum_walks(offsets, edge_offsets, sources, steps.indices.astype(np.uint32), DAMPING * steps.data)


@kernel
def _sum_walks(offsets: Indices, edge_offsets: Indices, sources: Nodes, targets: Nodes, factors: Values) -> Values:
    """Add up the walks of each length in each graph.

    Once a step only shrinks all nodes' walks by one ratio, the rest is a geometric series.
    """
    sums, walks, longer = np.ones(offsets[-1]), np.ones(offsets[-1]), np.zeros(offsets[-1])
    for graph in range(len(offsets) - 1):
        first, last = np.uint64(offsets[graph]), np.uint64(offsets[graph + 1])
        total = added = float(last - first)
        ratio, misfit = 0.0, np.inf
        while ratio >= 1 or misfit > TOLERANCE * total * (1 - ratio) * (1 - DAMPING):
            for edge in range(np.uint64(edge_offsets[graph]), np.uint64(edge_offsets[graph + 1])):
                longer[targets[edge]] += factors[edge] * walks[sources[edge]]
            before, added = added, 0.0
            for node in range(first, last):
                added += longer[node]
            total += added
            ratio, misfit = added / before, 0.0
            for node in range(first, last):
                misfit += abs(longer[node] - ratio * walks[node])
                walks[node], longer[node] = longer[node], 0.0
                sums[node] += walks[node]
        for node in range(first, last):
            sums[node] += walks[node] * ratio / (1 - ratio)
    return sums


@kernel
def _returns(starts: Indices, pointers: Nodes, neighbours: Nodes, probabilities: Values, longest: int) -> Values:
    """Return the diagonals of the powers of the step probabilities, with a row per power."""
    returns = np.zeros((longest + 1, starts[-1]))
    for component in range(len(starts) - 1):
        first = starts[component]
        size = starts[component + 1] - first
        if size == 1:
            continue
        for block in range(0, size, WALKS_AT_A_TIME):
            # chances[v, w] is the probability that a walk from node v is now at the block's node w.
            chances, following = np.zeros((size, WALKS_AT_A_TIME)), np.empty((size, WALKS_AT_A_TIME))
            width = min(WALKS_AT_A_TIME, size - block)
            for walk in range(width):
                chances[block + walk, walk] = 1.0
            for length in range(1, longest + 1):
                for node in range(size):
                    for walk in range(WALKS_AT_A_TIME):
                        following[node, walk] = 0.0
                    for slot in range(pointers[first + node], pointers[first + node + 1]):
                        other, probability = neighbours[slot], probabilities[slot]
                        for walk in range(WALKS_AT_A_TIME):
                            following[node, walk] += probability * chances[other, walk]
                chances, following = following, chances
                for walk in range(width):
                    returns[length, first + block + walk] = chances[block + walk, walk]
    return returns
