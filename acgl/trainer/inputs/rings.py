"""Finding the smallest ring through each edge, which message passing cannot do."""

from typing import Any

import numpy as np

from acgl.data.adjacency import adjacency
from acgl.data.structure import Indices, Structure
from acgl.runtime.jit import kernel

RING_SIZES = range(3, 9)
_LARGEST = RING_SIZES[-1]
# Near a hub a few steps reach the whole graph, and time would grow with the square of its size.
MAX_EDGES_PER_STEP = 512


def ring_sizes(structure: Structure) -> Indices:
    """Return the length of the shortest cycle through each edge, or 0 if none of up to eight nodes is found.

    The structure must be undirected.
    """
    edges = structure.union_edges()
    graph_sizes = np.repeat(structure.node_counts, structure.node_counts)
    sizes = np.zeros(len(edges), np.int64)
    marks, queue = np.zeros((2, structure.num_nodes), np.int32)
    _search(*adjacency(structure.num_nodes, edges), edges, graph_sizes, marks, queue, sizes)
    return sizes


@kernel
def _search(
    pointers: Indices, neighbours: Indices, edges: Indices, graph_sizes: Indices, marks: Any, queue: Any, sizes: Indices
) -> None:
    """Put the shortest cycle through each edge into `sizes`, by a breadth-first search from both of its ends.

    It takes a whole step at a time, so that giving up does not depend on the order of the nodes. A node's mark is one
    more than its distance from the nearer end, negative on the second end's side, and 0 until it is reached.
    """
    for edge in range(len(edges)):
        queue[0] = edges[edge, 0]
        queue[1] = edges[edge, 1]
        marks[queue[0]] = 1
        marks[queue[1]] = -1
        start = 0
        end = 2
        shortest = _LARGEST + 1
        for depth in range(1, _LARGEST // 2 + 1):
            work = 0
            for place in range(start, end):
                work += pointers[queue[place] + 1] - pointers[queue[place]]
            # The first end's side comes first in each step, so these say whether both sides go on.
            if work > MAX_EDGES_PER_STEP or start == end or marks[queue[start]] < 0 or marks[queue[end - 1]] > 0:
                break
            if depth == 1 and work > graph_sizes[queue[0]]:  # so many neighbours must include a shared one
                sizes[edge] = 3
                break
            step_end = end
            for place in range(start, step_end):
                node = queue[place]
                side = 1 if marks[node] > 0 else -1
                for slot in range(pointers[node], pointers[node + 1]):
                    other = neighbours[slot]
                    opposite = -side * marks[other]
                    if opposite == 0:
                        marks[other] = side * (depth + 1)
                        queue[end] = other
                        end += 1
                    elif opposite > 0 and 2 < depth + opposite < shortest:  # 2 is the edge itself
                        shortest = depth + opposite
            start = step_end
            if shortest <= _LARGEST:
                sizes[edge] = shortest
                break
        for place in range(end):
            marks[queue[place]] = 0
