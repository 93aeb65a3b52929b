"""The probabilities that random walks return to their start."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from acgl.data.structure import Indices
from acgl.measures import WALK_LENGTHS
from acgl.pipeline.kernels.components import Nodes, Values, compressed_rows, find_components
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

# Walks from this many nodes advance together, in vectors.
WALKS_AT_A_TIME = 32


def random_walk(shard: Shard) -> Columns:
    """Return the [lengths, nodes] probabilities that a random walk is back at its start. It ends at a dead end."""
    matrix = shard.matrix
    probabilities = matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    steps = csr_array((probabilities, matrix.indices, matrix.indptr), shape=matrix.shape)
    if shard.structure.directed:  # a walk that leaves its strong component never returns
        _, labels = connected_components(steps, connection="strong")
        steps = steps.copy()
        steps.data[np.repeat(labels, np.diff(steps.indptr)) != labels[steps.indices]] = 0
        steps.eliminate_zeros()
    starts, pointers, neighbours, places, slots = find_components(*compressed_rows(steps))
    returns = _returns(starts, pointers, neighbours, steps.data.take(slots), max(WALK_LENGTHS))
    return {"random_walk": returns[list(WALK_LENGTHS)][:, places]}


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
                        other, probability = neighbours[slot] - first, probabilities[slot]
                        for walk in range(WALKS_AT_A_TIME):
                            following[node, walk] += probability * chances[other, walk]
                chances, following = following, chances
                for walk in range(width):
                    returns[length, first + block + walk] = chances[block + walk, walk]
    return returns
