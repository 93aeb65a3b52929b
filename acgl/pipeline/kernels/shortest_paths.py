"""Betweenness, load, closeness and harmonic centrality of plain graphs, from one breadth-first sweep.

Trees that hang off a component are first folded into the nodes they hang from. A path into or out of such a tree
must pass its root, so only the remaining core is searched, each node standing for its whole tree, and the folded
nodes' values follow from their parents'.

With `samples`, only that many of a component's nodes are drawn, and the searches from their roots stand for all
(Brandes and Pich, 2007). What lies within a node's own tree stays exact.
"""

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import Nodes, Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

# Harmonic centrality needs a table per node with a column per level, so taller trees keep their trunks.
FOLDED_LEVELS = 7
UNSEEN = np.uint32(2**32 - 1)
ONE = np.uint64(1)
BETWEENNESS, LOAD, DISTANCE, HARMONIC = range(4)


def sweep(shard: Shard) -> Columns:
    """Return betweenness, load, closeness and harmonic centrality.

    Betweenness is the share of shortest paths through the node, averaged over ordered pairs of other nodes. Load
    is the same with flow split equally among predecessors. Closeness is (r - 1)² / ((n - 1) · Σ distance) in a
    component of r nodes, and harmonic centrality is Σ 1 / distance.
    """
    starts, pointers, neighbours, places = shard.components
    sums = _sweep_components(starts, pointers, neighbours, shard.part, shard.parts, shard.samples or 0)
    sums = sums.take(places, axis=0)
    sizes = np.diff(starts)
    reached = np.repeat(sizes - 1.0, sizes)[places]
    distances = sums[:, DISTANCE]
    if shard.samples:  # an estimate from very few searches can be less than one step to every other node
        distances = np.maximum(distances, reached)
    distances = distances * (shard.graph_sizes - 1)
    return {
        "betweenness": shard.per_pair(sums[:, BETWEENNESS]),
        "load": shard.per_pair(sums[:, LOAD]),
        "closeness": np.divide(reached**2, distances, out=np.zeros_like(reached), where=distances > 0),
        "harmonic": sums[:, HARMONIC],
    }


@kernel
def _sweep_components(
    starts: Indices, pointers: Nodes, neighbours: Nodes, part: int, parts: int, samples: int
) -> Values:
    sums = np.zeros((starts[-1], 4))
    for component in range(len(starts) - 1):
        first, last = starts[component], starts[component + 1]
        if last - first > 1:
            _sweep_component(pointers[first : last + 1], neighbours, part, parts, samples, sums[first:last])
    return sums


@kernel
def _sweep_component(pointers: Nodes, neighbours: Nodes, part: int, parts: int, samples: int, sums: Values) -> None:
    """Fold one component's trees, search its core, and derive the folded nodes' sums from their parents'."""
    size = len(sums)
    folded, parent, tree_size, height, per_level = _fold_trees(pointers, neighbours)
    core, core_pointers, core_neighbours = _core(pointers, neighbours, parent)
    # shifted[v, j] is the sum over all nodes of 1 / (j + their distance from v), with 1 / 0 taken as 0.
    shifted = np.zeros((size, FOLDED_LEVELS + 1))
    sampled = 0 < samples < len(core)
    shares = draw_sources(parent, tree_size, samples)[core] if sampled else np.zeros(len(core))
    if not sampled:
        shares[part::parts] = 1.0
    _sweep_core(core, core_pointers, core_neighbours, tree_size, height, per_level, shares, sampled, sums, shifted)

    for node in folded[::-1]:
        above = parent[node]
        if sums[above, DISTANCE] == 0:  # the tree's root is another part's source
            continue
        # One step down brings the node's own tree closer and takes every other node further away.
        sums[node, DISTANCE] = sums[above, DISTANCE] + size - 2 * tree_size[node]
        for shift in range(height[node] + 1):
            total = shifted[above, shift + 1]
            for level in range(height[node] + 1):
                total += per_level[node, level] * (_reciprocal(level + shift) - _reciprocal(level + shift + 2))
            shifted[node, shift] = total
    for node in range(size):
        sums[node, HARMONIC] = shifted[node, 0]
    if part == 0:
        _add_separated_pairs(folded, parent, tree_size, sums)


@kernel
def draw_sources(parent: Indices, tree_size: Values, samples: int) -> Values:
    """Choose the sources of an estimate, and return the weight of each node's search: 0 if it was not chosen.

    One node is drawn from each of `samples` equal stretches of the breadth-first order, so the draws spread over the
    graph. A folded node passes its draw to its tree's root. The generator is SplitMix64 from seed 0.
    """
    size = len(parent)
    shares = np.zeros(size)
    state = np.uint64(0)
    for stretch in range(samples):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        node = min(size - 1, int((stretch + (bits ^ (bits >> np.uint64(31))) / 2.0**64) * size / samples))
        while parent[node] >= 0:
            node = parent[node]
        shares[node] += size / (samples * tree_size[node])
    return shares


@kernel
def _reciprocal(distance: int) -> float:
    return 1 / distance if distance else 0.0


@kernel
def _fold_trees(pointers: Nodes, neighbours: Nodes) -> tuple[Indices, Indices, Values, Indices, Indices]:
    """Return the folded nodes, children first, and each node's parent, tree size, tree height and nodes per level."""
    size = len(pointers) - 1
    degree = np.empty(size, np.int64)
    parent = np.full(size, -1, np.int64)
    tree_size = np.ones(size)
    height = np.zeros(size, np.int64)
    per_level = np.zeros((size, FOLDED_LEVELS + 1), np.int64)
    for place in range(size):
        degree[place] = pointers[place + 1] - pointers[place]
        per_level[place, 0] = 1
    folded = np.empty(size, np.int64)
    count = 0
    for leaf in range(size - 1, -1, -1):
        node = np.int64(leaf)
        while degree[node] == 1 and height[node] < FOLDED_LEVELS:
            slot = np.int64(pointers[node])
            while parent[neighbours[slot]] >= 0:
                slot += 1
            above = np.int64(neighbours[slot])
            parent[node], degree[node], folded[count] = above, 0, node
            count += 1
            degree[above] -= 1
            tree_size[above] += tree_size[node]
            height[above] = max(height[above], height[node] + 1)
            for level in range(height[node] + 1):
                per_level[above, level + 1] += per_level[node, level]
            node = above
    return folded[:count], parent, tree_size, height, per_level


@kernel
def _core(pointers: Nodes, neighbours: Nodes, parent: Indices) -> tuple[Indices, Nodes, Nodes]:
    """Return the nodes that were not folded, and their adjacency lists numbered from 0."""
    size = len(parent)
    core, places = np.empty(size, np.int64), np.empty(size, np.int64)
    count = filled = 0
    for node in range(size):
        core[count], places[node] = node, count
        count += parent[node] < 0
    core_pointers = np.zeros(count + 1, np.uint32)
    core_neighbours = np.empty(pointers[size] - pointers[0], np.uint32)
    for place in range(count):
        for slot in range(pointers[core[place]], pointers[core[place] + 1]):
            core_neighbours[filled] = places[neighbours[slot]]
            filled += parent[neighbours[slot]] < 0
        core_pointers[place + 1] = filled
    return core[:count], core_pointers, core_neighbours[:filled]


@kernel
def _add_separated_pairs(folded: Indices, parent: Indices, tree_size: Values, sums: Values) -> None:
    """Credit each node with the pairs that lie in two of its subtrees, or in one subtree and outside its tree."""
    size = len(sums)
    for node in folded:
        above = parent[node]
        inside, outside = tree_size[above] - 1 - tree_size[node], size - tree_size[above]
        pairs = tree_size[node] * (inside + 2 * outside)
        sums[above, BETWEENNESS] += pairs
        sums[above, LOAD] += pairs


@kernel
def _sweep_core(
    core: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    tree_size: Values,
    height: Indices,
    per_level: Indices,
    shares: Values,
    sampled: bool,
    sums: Values,
    shifted: Values,
) -> None:
    """Search from the core's nodes that have a share, and add what is found to `sums` and `shifted`."""
    size = len(core)
    carried = np.empty(size)
    hanging = np.empty((len(tree_size) - size, 3), np.uint32)  # a core node, a level below it, the nodes there
    levels = 0
    for place in range(size):
        carried[place] = tree_size[core[place]]
        for level in range(1, height[core[place]] + 1):
            hanging[levels, 0], hanging[levels, 1], hanging[levels, 2] = place, level, per_level[core[place], level]
            levels += 1

    distance, queue = np.empty(size, np.uint32), np.empty(size + 1, np.uint32)
    nearer, further = np.empty(len(neighbours) // 2 + 1, np.uint32), np.empty(len(neighbours) // 2 + 1, np.uint32)
    at_distance = np.zeros(size + FOLDED_LEVELS + 1, np.int64)
    paths, predecessors, by_paths, by_splits = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    betweenness, load = np.zeros(size), np.zeros(size)

    for source in range(size):
        node = core[source]
        if sampled:
            _add_tree(per_level[node, : height[node] + 1], 1.0, 0, sums[node], shifted[node, : height[node] + 1])
        if not shares[source]:
            continue
        steps, radius = _search(source, pointers, neighbours, distance, queue, nearer, further, at_distance)

        if sampled:  # every other node learns how far the source's tree is
            tree = per_level[node, : height[node] + 1]
            for place in range(size):
                if place != source:
                    other = core[place]
                    _add_tree(
                        tree, shares[source], int(distance[place]), sums[other], shifted[other, : height[other] + 1]
                    )
        else:  # the source learns how far every node is
            for row in range(levels):
                at_distance[distance[hanging[row, 0]] + hanging[row, 1]] += hanging[row, 2]
            for span in range(radius + FOLDED_LEVELS + 1):
                if at_distance[span] == 0:
                    break
                sums[node, DISTANCE] += span * at_distance[span]
                for shift in range(height[node] + 1):
                    shifted[node, shift] += at_distance[span] * _reciprocal(span + shift)
                at_distance[span] = 0

        for place in range(size):
            by_paths[place] = by_splits[place] = carried[place]
        send_back(source, nearer, further, steps, np.int64(0), paths, predecessors, by_paths, by_splits)
        by_paths[source] = by_splits[source] = carried[source]
        sent = carried[source] * shares[source]
        for place in range(size):
            betweenness[place] += sent * (by_paths[place] - carried[place])
            load[place] += sent * (by_splits[place] - carried[place])

    for place in range(size):
        sums[core[place], BETWEENNESS], sums[core[place], LOAD] = betweenness[place], load[place]


@kernel
def _add_tree(levels: Indices, share: float, span: int, sums: Values, shifted: Values) -> None:
    """Add to one node's sums a tree whose root is `span` steps away."""
    for level in range(len(levels)):
        sums[DISTANCE] += share * levels[level] * (span + level)
        for shift in range(len(shifted)):
            shifted[shift] += share * levels[level] * _reciprocal(span + level + shift)


@kernel
def _search(
    source: int,
    pointers: Nodes,
    neighbours: Nodes,
    distance: Nodes,
    queue: Nodes,
    nearer: Nodes,
    further: Nodes,
    at_distance: Indices,
) -> tuple[np.int64, np.int64]:
    """Fill in distances, nodes per distance, and the edges on shortest paths. Return their count and the radius."""
    size = np.uint64(len(distance))
    for place in range(len(distance)):
        distance[place] = UNSEEN
    distance[source], queue[0], at_distance[0] = 0, source, 1
    head, tail, steps, radius = np.uint64(0), ONE, np.uint64(0), np.uint32(0)
    while tail < size:  # the last level has nothing left to find
        radius = np.uint32(radius + 1)
        level_end = tail
        while head < level_end:
            node = queue[head]
            head += ONE
            slot, end = np.uint64(pointers[node]), np.uint64(pointers[node + ONE])
            while slot < end:
                # Write always and advance conditionally: a branch here would be mispredicted half the time.
                other = neighbours[slot]
                known = distance[other]
                distance[other] = min(known, radius)
                queue[tail], nearer[steps], further[steps] = other, node, other
                tail += np.uint64(known == UNSEEN)
                steps += np.uint64(known >= radius)
                slot += ONE
        at_distance[radius] = tail - level_end
    return np.int64(steps), np.int64(radius)


@kernel
def send_back(
    source: int,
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
    paths[source] = 1.0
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
        paths[source] = 0.0
        for step in range(steps):
            paths[further[step]] = np.logaddexp(paths[further[step]], paths[nearer[step]])

    for back in range(steps):
        last = np.uint64(steps - 1 - back)
        near, far = nearer[last], further[last]
        share = np.exp(paths[near] - paths[far]) if overflowed else paths[near] / paths[far]
        by_paths[near] += share * by_paths[far]
        by_splits[near] += by_splits[far] / predecessors[far]
