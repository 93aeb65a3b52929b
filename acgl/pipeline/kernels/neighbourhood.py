"""Measures of a node's own edges and triangles, with direction and weights."""

import numpy as np

from acgl.data.structure import Indices, owners
from acgl.pipeline.kernels.components import Values, compressed_rows
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel


def degrees(shard: Shard) -> Columns:
    """Return the numbers of edges in, out and in all, over n - 1. Without direction the three are equal."""
    size = shard.structure.num_nodes
    total = np.bincount(shard.pairs.ravel(), minlength=size)
    degree = in_degree = out_degree = shard.per_other_node(total)
    if shard.structure.directed:
        incoming = np.bincount(shard.pairs[:, 1], minlength=size)
        in_degree = shard.per_other_node(incoming)
        out_degree = shard.per_other_node(total - incoming)
    return {"degree": degree, "in_degree": in_degree, "out_degree": out_degree}


def strengths(shard: Shard) -> Columns:
    """Return the sum of a node's positive weights, and that of its negative ones without their sign."""
    structure = shard.structure
    weights = np.ones(len(structure.edges)) if structure.weights is None else structure.weights
    # A bin per node and sign.
    bins = 2 * structure.union_edges().ravel() + (weights < 0).repeat(2)
    sums = np.bincount(bins, np.abs(weights).repeat(2), 2 * structure.num_nodes)
    return {"strength": sums[::2], "negative_strength": sums[1::2]}


def clustering(shard: Shard) -> Columns:
    """Return the share of the possible triangles through a node that exist, in any direction, as NetworkX does.

    A triangle counts as the geometric mean of its weights, relative to the graph's largest.
    """
    roots = shard.matrix.power(1 / 3)
    both_ways = roots + roots.T
    triangles = _triangles(*compressed_rows(both_ways), both_ways.data)
    edges = np.diff(roots.indptr) + np.bincount(roots.indices, minlength=len(triangles))
    mutual = edges - np.diff(both_ways.indptr)
    largest = np.zeros(len(triangles))
    np.maximum.at(largest, owners(np.diff(roots.indptr)), shard.matrix.data)
    possible = (edges * (edges - 1) - 2 * mutual) * shard.largest_in_graph(largest)
    return {"clustering": np.divide(triangles, possible, out=np.zeros_like(triangles), where=possible > 0)}


@kernel
def _triangles(pointers: Indices, neighbours: Indices, weights: Values) -> Values:
    """Return for each node of a symmetric matrix the sum, over its triangles, of the product of their weights."""
    size = len(pointers) - 1
    sums = np.zeros(size)
    to_node = np.zeros(size)
    for node in range(size):
        first, last = pointers[node], pointers[node + 1]
        for slot in range(first, last):
            to_node[neighbours[slot]] = weights[slot]
        for slot in range(first, last):
            other = neighbours[slot]
            # Each edge credits the nodes opposite it once, from the end with fewer neighbours.
            if (pointers[other + 1] - pointers[other], other) < (last - first, node):
                for onward in range(pointers[other], pointers[other + 1]):
                    sums[neighbours[onward]] += weights[slot] * weights[onward] * to_node[neighbours[onward]]
        for slot in range(first, last):
            to_node[neighbours[slot]] = 0.0
    return sums
