"""Finding the smallest ring through each edge, which message passing cannot do."""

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
    return _search(*adjacency(structure.num_nodes, edges), edges, graph_sizes)


@kernel
def _search(pointers: Indices, neighbours: Indices, edges: Indices, graph_sizes: Indices) -> Indices:
    """Find the shortest cycle through each edge by a breadth-first search from both of its ends.

    It takes a whole step at a time, so that giving up does not depend on the order of the nodes.
    """
    sizes = np.zeros(len(edges), np.int64)
    # One more than the distance from the nearer end, negative on the second end's side. 0 is not reached yet.
    marks = np.zeros(len(pointers) - 1, np.int64)
    queue = np.empty(len(marks), np.int64)
    for edge in range(len(edges)):
        queue[0] = edges[edge, 0]
        queue[1] = edges[edge, 1]
        marks[queue[0]] = 1
        marks[queue[1]] = -1
        start = 0
        end = 2
        shortest = _LARGEST + 1
        for depth in range(1, _LARGEST // 2 + 1):
            work = first_side = 0
            for node in queue[start:end]:
                work += pointers[node + 1] - pointers[node]
                first_side += marks[node] > 0
            if work > MAX_EDGES_PER_STEP or first_side in (0, end - start):
                break
            if depth == 1 and work > graph_sizes[queue[0]]:  # so many neighbours must include a shared one
                sizes[edge] = 3
                break
            step = queue[start:end]
            start = end
            for node in step:
                mark = marks[node]
                for other in neighbours[pointers[node] : pointers[node + 1]]:
                    if not marks[other]:
                        marks[other] = mark + np.sign(mark)
                        queue[end] = other
                        end += 1
                    elif marks[other] * mark < -1:  # -1 is the edge itself
                        shortest = min(shortest, depth + abs(marks[other]))
            if shortest <= _LARGEST:
                sizes[edge] = shortest
                break
        for node in queue[:end]:
            marks[node] = 0
    return sizes
