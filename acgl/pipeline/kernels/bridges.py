"""The ends of bridges, from one depth-first search."""

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import Nodes, Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel


def bridge(shard: Shard) -> Columns:
    """Return 1 for a node with an edge that lies on no cycle, else 0."""
    starts, pointers, neighbours, places = shard.components
    return {"bridge": _bridge_ends(starts, pointers, neighbours)[places]}


@kernel
def _bridge_ends(starts: Indices, pointers: Nodes, neighbours: Nodes) -> Values:
    size = starts[-1]
    ends = np.zeros(size)
    depth = np.zeros(size, np.int64)  # 0 until visited
    least_depth = np.zeros(size, np.int64)  # the least depth that the node's subtree has an edge to
    parent = np.full(size, -1, np.int64)
    cursor = pointers.copy()
    for root in starts[:-1]:
        node = root
        depth[root] = least_depth[root] = 1
        while node >= 0:
            above = parent[node]
            if cursor[node] < pointers[node + 1]:
                other = root + neighbours[cursor[node]]
                cursor[node] += 1
                if depth[other] == 0:
                    parent[other] = node
                    depth[other] = least_depth[other] = depth[node] + 1
                    node = other
                elif other != above:
                    least_depth[node] = min(least_depth[node], depth[other])
                continue
            if above >= 0:
                least_depth[above] = min(least_depth[above], least_depth[node])
                if least_depth[node] == depth[node]:
                    ends[node] = ends[above] = 1.0
            node = above
    return ends
