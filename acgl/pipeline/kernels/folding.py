"""Folding a plain graph's trees into its core, so that fewer nodes need to be searched.

Trees that hang off a component are folded into the nodes they hang from. A path into or out of such a tree
must pass its root, so only the remaining core is searched, each node standing for its whole tree, and the folded
nodes' values follow from their parents'.
"""

from typing import NamedTuple

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import Components, Nodes, Values, run_lengths
from acgl.pipeline.kernels.shard import LANES
from acgl.runtime.jit import kernel

# Harmonic centrality needs a table per node with a column per level, so taller trees keep their trunks.
FOLDED_LEVELS = 7
# Lists of neighbours are padded to a multiple of this, so that the processor can mostly foresee where they end.
BLOCK = 4
# The columns of a node's sums. HARMONIC + j is the sum of 1 / (j + distance) over all nodes, with 1 / 0 taken as 0.
BETWEENNESS, LOAD, DISTANCE, HARMONIC = range(4)


class Trees(NamedTuple):
    """The folded nodes, children first, and each node's parent, tree size, tree height and nodes per level."""

    folded: Indices
    parent: Indices
    tree_size: Values
    height: Indices
    per_level: Values


class Cores(NamedTuple):
    """The nodes that were not folded. Component c has `nodes[starts[c]:starts[c + 1]]`, and numbers them from 0."""

    starts: Indices
    nodes: Indices
    pointers: Nodes
    neighbours: Nodes


def fold_trees(components: Components) -> Trees:
    """Fold leaves into their neighbours for as long as there are any."""
    size = len(components.places)
    per_level = np.zeros((size, FOLDED_LEVELS + 1))
    per_level[:, 0] = 1
    trees = Trees(np.empty(size, np.int64), np.full(size, -1), np.ones(size), np.zeros(size, np.int64), per_level)
    count = _fold_leaves(components.pointers, components.neighbours, run_lengths(components.pointers), *trees)
    return Trees(trees.folded[:count], *trees[1:])


@kernel
def _fold_leaves(
    pointers: Nodes,
    neighbours: Nodes,
    degree: Nodes,
    folded: Indices,
    parent: Indices,
    tree_size: Values,
    height: Indices,
    per_level: Values,
) -> int:
    """Fill in the fields of `Trees`, and return how many nodes were folded."""
    count = 0
    for leaf in range(len(parent) - 1, -1, -1):
        node = np.int64(leaf)
        while degree[node] == 1 and height[node] < FOLDED_LEVELS:
            slot = np.int64(pointers[node])
            while parent[neighbours[slot]] >= 0:
                slot += 1
            above = np.int64(neighbours[slot])
            parent[node] = above
            folded[count] = node
            count += 1
            degree[node] = 0
            degree[above] -= 1
            tree_size[above] += tree_size[node]
            if height[above] <= height[node]:
                height[above] = height[node] + 1
            for level in range(FOLDED_LEVELS):
                per_level[above, level + 1] += per_level[node, level]
            node = above
    return count


def find_cores(components: Components, parent: Indices) -> Cores:
    """Return the nodes that have no parent, with their adjacency lists."""
    size = len(parent)
    cores = Cores(
        np.zeros(len(components.starts), np.int64),
        np.empty(size, np.int64),
        np.zeros(size + 1, np.uint32),
        np.empty(len(components.neighbours) + BLOCK * size, np.uint32),
    )
    _list_cores(*components[:3], parent, parent.copy(), *cores)
    return cores


@kernel
def _list_cores(
    old_starts: Indices,
    old_pointers: Nodes,
    old_neighbours: Nodes,
    parent: Indices,
    places: Indices,
    starts: Indices,
    nodes: Indices,
    pointers: Nodes,
    neighbours: Nodes,
) -> None:
    """Fill in the fields of `Cores`, so that each `LANES` consecutive nodes are near one another.

    `places` is negative for the core's nodes until they are listed.
    """
    count = filled = 0
    for component in range(len(starts) - 1):
        first = count
        for root in range(old_starts[component], old_starts[component + 1]):
            if places[root] >= 0:
                continue
            head = count
            places[root] = count - first
            nodes[count] = root
            count += 1
            while head < count and (count - first) % LANES:
                for slot in range(old_pointers[nodes[head]], old_pointers[nodes[head] + 1]):
                    other = old_neighbours[slot]
                    if places[other] < 0 and (count - first) % LANES:
                        places[other] = count - first
                        nodes[count] = other
                        count += 1
                head += 1
        starts[component + 1] = count
    for place in range(count):
        for slot in range(old_pointers[nodes[place]], old_pointers[nodes[place] + 1]):
            neighbours[filled] = places[old_neighbours[slot]]
            filled += parent[old_neighbours[slot]] < 0
        while filled % BLOCK:  # a search has always seen the node itself
            neighbours[filled] = places[nodes[place]]
            filled += 1
        pointers[place + 1] = filled


@kernel
def unfold(
    folded: Indices,
    parent: Indices,
    tree_size: Values,
    height: Indices,
    per_level: Values,
    reached: Values,
    is_first_part: bool,
    sums: Values,
) -> None:
    """Derive the folded nodes' sums from their parents', and credit the parents with the paths into their trees."""
    for place in range(len(folded) - 1, -1, -1):
        node = folded[place]
        above = parent[node]
        size = reached[node] + 1
        if is_first_part:  # pairs that lie in two of the parent's subtrees, or in one and outside its tree
            pairs = tree_size[node] * (2 * size - tree_size[above] - tree_size[node] - 1)
            sums[above, BETWEENNESS] += pairs
            sums[above, LOAD] += pairs
        if sums[above, DISTANCE] == 0:  # the tree's root is another part's source
            continue
        # One step down brings the node's own tree closer and takes every other node further away.
        sums[node, DISTANCE] = sums[above, DISTANCE] + size - 2 * tree_size[node]
        for shift in range(height[node] + 1):
            total = sums[above, HARMONIC + shift + 1]
            for level in range(height[node] + 1):
                span = level + shift
                total += per_level[node, level] * ((1 / span if span else 0.0) - 1 / (span + 2))
            sums[node, HARMONIC + shift] = total
