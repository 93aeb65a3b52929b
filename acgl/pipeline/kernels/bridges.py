"""The ends of bridges, from one depth-first search."""

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import Nodes, Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel


def bridge(shard: Shard) -> Columns:
    """Return 1 for a node with an edge that lies on no cycle, else 0."""
    starts, pointers, neighbours, places, _ = shard.components
    ends = np.zeros(len(places))
    _mark_ends(starts, pointers, neighbours, pointers.copy(), *np.zeros((3, len(places)), np.int64), ends)
    return {"bridge": ends[places]}


@kernel
def _mark_ends(
    starts: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    cursor: Nodes,
    parent: Indices,
    depth: Indices,
    least_depth: Indices,
    ends: Values,
) -> None:
    """`depth` is 0 until a node is visited. `least_depth` is the least that the node's subtree has an edge to."""
    for component in range(len(starts) - 1):
        node = starts[component]
        parent[node] = -1
        depth[node] = least_depth[node] = 1
        while node >= 0:
            above = parent[node]
            if cursor[node] < pointers[node + 1]:
                other = neighbours[cursor[node]]
                cursor[node] += 1
                if depth[other] == 0:
                    parent[other] = node
                    depth[other] = least_depth[other] = depth[node] + 1
                    node = other
                elif other != above and depth[other] < least_depth[node]:
                    least_depth[node] = depth[other]
                continue
            if above >= 0:
                if least_depth[node] == depth[node]:
                    ends[node] = ends[above] = 1.0
                elif least_depth[node] < least_depth[above]:
                    least_depth[above] = least_depth[node]
            node = above
