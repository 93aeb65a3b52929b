"""Betweenness, load, closeness and harmonic centrality of plain graphs, from one breadth-first sweep.

Only the cores that `folding` leaves are searched. Eight searches advance together, one in each lane of a vector.
Their sources lie close together, so they reach most nodes at the same few levels, and share the work on those nodes'
edges.

With `samples`, only that many of a component's nodes are drawn, and the searches from their roots stand for all
(Brandes and Pich, 2007). What lies within a node's own tree stays exact. These sources lie far apart, so they are
searched one at a time.
"""

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import ONE, Nodes, Values, run_lengths
from acgl.pipeline.kernels.folding import (
    BETWEENNESS,
    BLOCK,
    DISTANCE,
    FOLDED_LEVELS,
    HARMONIC,
    LOAD,
    Cores,
    Trees,
    find_cores,
    fold_trees,
    unfold,
)
from acgl.pipeline.kernels.shard import LANES, Columns, Shard
from acgl.runtime.jit import helper, kernel
from acgl.runtime.vectors import get_row, lane_sum, masked, set_row, splat, zero_vectors

UNSEEN = np.uint32(2**32 - 1)
# Beyond this, counts of shortest paths are kept as logarithms.
MOST_PATHS = 1e280
# A node's four vectors lie side by side.
PATHS, PREDECESSORS, BY_PATHS, BY_SPLITS = range(4)


def sweep(shard: Shard) -> Columns:
    """Return betweenness, load, closeness and harmonic centrality.

    Betweenness is the share of shortest paths through the node, averaged over ordered pairs of other nodes. Load
    is the same with flow split equally among predecessors. Closeness is (r - 1)² / ((n - 1) · Σ distance) in a
    component of r nodes, and harmonic centrality is Σ 1 / distance.
    """
    components = shard.components
    trees = fold_trees(components)
    cores = find_cores(components, trees.parent)
    sums = np.zeros((len(trees.parent), HARMONIC + FOLDED_LEVELS + 1))
    _sweep_exactly(shard, trees, cores, sums)
    if shard.samples:
        _estimate(shard, shard.samples, trees, cores, sums)
    sizes = run_lengths(components.starts)
    reached = (sizes - 1.0).repeat(sizes)
    unfold(*trees, reached, shard.part == 0, sums)

    betweenness, load, distances, harmonic = sums[:, : HARMONIC + 1].take(components.places, axis=0).T
    reached = reached[components.places]
    if shard.samples:  # an estimate from very few searches can be less than one step to every other node
        distances = np.maximum(distances, reached)
    distances = distances * shard.others
    return {
        "betweenness": shard.per_pair(betweenness),
        "load": shard.per_pair(load),
        "closeness": np.divide(reached**2, distances, out=np.zeros(len(reached)), where=distances > 0),
        "harmonic": harmonic,
    }


def _sweep_exactly(shard: Shard, trees: Trees, cores: Cores, sums: Values) -> None:
    """Fill in the sums of the cores' nodes, unless they are to be estimated."""
    sizes = run_lengths(cores.starts)
    exact = sizes <= (shard.samples or len(sums))
    shares = exact.astype(float).repeat(sizes)
    if not shard.samples:
        [shares] = shard.portions(shares)
    size = int((sizes * exact).max())
    # An edge lies on shortest paths at one level and in one direction at most, in each search.
    steps = LANES // 2 * int((run_lengths(cores.pointers[cores.starts]) * exact).max()) + 1
    vectors = zero_vectors(5 * size + FOLDED_LEVELS + 2)
    room = (
        vectors[: 4 * size],
        vectors[4 * size :],
        *np.zeros((3, size + 1), np.uint8),
        np.empty(size + 1, np.uint32),
        np.empty(LANES, np.int64),
        *np.empty((2, steps), np.uint32),
        np.empty(steps, np.uint8),
    )
    known = (*cores, trees.tree_size[cores.nodes[: len(shares)]], trees.height, trees.per_level, shares)
    # The code for logarithms is compiled only once it is needed.
    if not _search_cores(*known, None, *room, sums):
        sums[:] = vectors[:] = 0
        _search_cores(*known, np.empty(size), *room, sums)


@kernel
def _search_cores(
    starts: Indices,
    nodes: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    carried: Values,
    height: Indices,
    per_level: Values,
    shares: Values,
    logarithms: Values | None,
    state: Values,
    at_distance: Values,
    unseen: np.ndarray,
    arriving: np.ndarray,
    leaving: np.ndarray,
    front: Nodes,
    sources: Indices,
    nearer: Nodes,
    further: Nodes,
    step_lanes: np.ndarray,
    sums: Values,
) -> bool:
    """Search from the cores' nodes that have a share. Returns False if that needs `logarithms` and there are none.

    `carried` is each core node's tree size, and the arrays from `state` to `step_lanes` are room to work. `unseen`,
    `arriving`, `leaving` and `step_lanes` have a bit for each search. A step is an edge on shortest paths.
    It is one function because numba would compile its parts twice: alone, and again within it.
    """
    zero = splat(0.0)
    one = splat(1.0)
    for component in range(len(starts) - 1):
        first = np.uint64(starts[component])
        size = np.uint64(starts[component + 1]) - first
        candidate = np.uint64(0)
        while True:
            # Start a search in each lane.
            width = 0
            while width < LANES and candidate < size:
                sources[width] = candidate
                width += shares[first + candidate] > 0
                candidate += ONE
            if not width:
                break

            in_use = (1 << width) - 1
            for place in range(size):
                unseen[place] = in_use
            sent = zero
            for lane in range(width):
                source = np.uint64(sources[lane])
                front[lane] = source
                arriving[source] = 1 << lane
                set_row(state, 4 * sources[lane] + PATHS, masked(1 << lane, one))
                sent += masked(1 << lane, splat(carried[first + source] * shares[first + source]))

            front_size = np.uint64(width)
            steps = np.uint64(0)
            unfinished = np.int64(size)
            radius = 0
            while True:
                # Count the nodes that the searches have just reached, and those that hang below them.
                found = get_row(at_distance, radius)
                for entry in range(front_size):
                    place = front[entry]
                    lanes = leaving[entry] = arriving[place]
                    arriving[place] = 0
                    unseen[place] ^= lanes
                    unfinished -= unseen[place] == 0
                    found += masked(lanes, one)
                    hanging = carried[first + place] - 1
                    level = 0
                    while hanging:
                        level += 1
                        there = per_level[nodes[first + place], level]
                        hanging -= there
                        below = get_row(at_distance, radius + level)
                        set_row(at_distance, radius + level, below + masked(lanes, splat(there)))
                set_row(at_distance, radius, found)
                if not unfinished:
                    break
                radius += 1

                # List the edges from them that some search takes to a node it has not seen.
                level_start = steps
                for entry in range(front_size):
                    place = front[entry]
                    lanes = leaving[entry]
                    slot = np.uint64(pointers[first + place])
                    end = np.uint64(pointers[first + place + ONE])
                    while slot < end:
                        for _ in range(BLOCK):
                            # Write always and advance conditionally: a branch would be mispredicted half the time.
                            other = neighbours[slot]
                            fresh = lanes & unseen[other]
                            nearer[steps] = place
                            further[steps] = other
                            step_lanes[steps] = fresh
                            steps += np.uint64(fresh != 0)
                            slot += ONE

                # Count the paths along those steps. Their far ends are the next front.
                front_size = np.uint64(0)
                for step in range(level_start, steps):
                    other = further[step]
                    lanes = step_lanes[step]
                    front[front_size] = other
                    front_size += np.uint64(arriving[other] == 0)
                    arriving[other] |= lanes
                    far = 4 * other
                    paths = get_row(state, 4 * nearer[step] + PATHS)
                    set_row(state, far + PATHS, get_row(state, far + PATHS) + masked(lanes, paths))
                    set_row(state, far + PREDECESSORS, get_row(state, far + PREDECESSORS) + masked(lanes, one))

            # Each source has learnt how far every node is.
            for lane in range(width):
                node = nodes[first + np.uint64(sources[lane])]
                for shift in range(height[node] + 1):
                    total = distances = 0.0
                    for span in range(shift == 0, radius + FOLDED_LEVELS + 1):
                        total += at_distance[span, lane] / (span + shift)
                        distances += at_distance[span, lane] * span
                    sums[node, HARMONIC + shift] += total
                sums[node, DISTANCE] += distances
            for row in range(radius + FOLDED_LEVELS + 1):
                set_row(at_distance, row, zero)

            # Flow goes back in proportion to path counts, and in equal parts. From here on, PATHS has what a node
            # sends along each of its paths, and BY_PATHS that together with what it passes on.
            all_paths = zero
            for place in range(size):
                base = 4 * np.int64(place)
                tree = splat(carried[first + place])
                paths = get_row(state, base + PATHS)
                all_paths += paths
                set_row(state, base + PATHS, tree / paths)
                set_row(state, base + BY_PATHS, tree / paths)
                set_row(state, base + PREDECESSORS, one / get_row(state, base + PREDECESSORS))
                set_row(state, base + BY_SPLITS, tree)
            back = steps
            while back:
                back -= ONE
                lanes = step_lanes[back]
                near = 4 * nearer[back]
                far = 4 * further[back]
                by_paths = masked(lanes, get_row(state, far + BY_PATHS))
                by_splits = masked(lanes, get_row(state, far + BY_SPLITS) * get_row(state, far + PREDECESSORS))
                set_row(state, near + BY_PATHS, get_row(state, near + BY_PATHS) + by_paths)
                set_row(state, near + BY_SPLITS, get_row(state, near + BY_SPLITS) + by_splits)
            if lane_sum(all_paths) > MOST_PATHS:
                if logarithms is None:
                    return False
                _send_in_logarithms(
                    first, size, width, sources, steps, nearer, further, step_lanes, carried, logarithms, state
                )

            for lane in range(width):  # what arrives at a source does not pass through it
                base = 4 * sources[lane]
                state[base + BY_PATHS, lane] = state[base + PATHS, lane]
                state[base + BY_SPLITS, lane] = carried[first + np.uint64(sources[lane])]
            for place in range(size):
                node = nodes[first + place]
                base = 4 * np.int64(place)
                tree = splat(carried[first + place])
                per_path = get_row(state, base + PATHS)
                flow = masked(in_use, (get_row(state, base + BY_PATHS) - per_path) / per_path * tree)
                sums[node, BETWEENNESS] += lane_sum(sent * flow)
                sums[node, LOAD] += lane_sum(sent * (get_row(state, base + BY_SPLITS) - tree))
                set_row(state, base + PATHS, zero)
                set_row(state, base + PREDECESSORS, zero)
    return True


@helper
def _send_in_logarithms(
    first: np.uint64,
    size: np.uint64,
    width: int,
    sources: Indices,
    steps: np.uint64,
    nearer: Nodes,
    further: Nodes,
    step_lanes: np.ndarray,
    carried: Values,
    logarithms: Values,
    state: Values,
) -> None:
    """Count paths and send flow along them again, for counts that outgrow a float. BY_PATHS gets the whole flow."""
    for lane in range(width):
        for place in range(np.int64(size)):
            logarithms[place] = 0.0 if place == sources[lane] else -np.inf
            state[4 * place + PATHS, lane] = state[4 * place + BY_PATHS, lane] = carried[np.int64(first) + place]
        for step in range(steps):
            if step_lanes[step] >> lane & 1:
                logarithms[further[step]] = np.logaddexp(logarithms[further[step]], logarithms[nearer[step]])
        for step in range(np.int64(steps) - 1, -1, -1):
            if step_lanes[step] >> lane & 1:
                near = nearer[step]
                far = further[step]
                share = np.exp(logarithms[near] - logarithms[far])
                state[4 * near + BY_PATHS, lane] += share * state[4 * far + BY_PATHS, lane]


def _estimate(shard: Shard, samples: int, trees: Trees, cores: Cores, sums: Values) -> None:
    """Fill in the sums of the nodes of each core that has more than `samples`."""
    sizes = run_lengths(cores.starts)
    nodes = cores.nodes[: cores.starts[-1]]
    drawn = np.zeros(len(sums))
    for component in np.flatnonzero(sizes > samples):
        first, last = shard.components.starts[component : component + 2]
        drawn[first:last] = draw_sources(trees.parent[first:last] - first, trees.tree_size[first:last], samples)
    size = sizes.max() + 1
    room = (*np.empty((3, size), np.uint32), *np.empty((2, len(cores.neighbours)), np.uint32), *np.empty((4, size)))
    known = (*cores, trees.tree_size[nodes], trees.height[nodes], trees.per_level)
    for shares in shard.portions(drawn[nodes]):
        _search_samples(*known, shares, *room, sums)

    roots = nodes[(sizes > samples).repeat(sizes)]
    shifts = np.arange(FOLDED_LEVELS + 1)
    for level in range(FOLDED_LEVELS + 1):  # each node's own tree
        roots = roots[trees.height[roots] >= max(level, 1)]
        counts = trees.per_level[roots, level]
        sums[roots, DISTANCE] += level * counts
        sums[roots, HARMONIC:] += counts[:, None] / np.where(level + shifts, level + shifts, np.inf)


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
def _search_samples(
    starts: Indices,
    nodes: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    carried: Values,
    height: Indices,
    per_level: Values,
    shares: Values,
    order: Nodes,
    rank: Nodes,
    spans: Nodes,
    nearer: Nodes,
    further: Nodes,
    paths: Values,
    predecessors: Values,
    by_paths: Values,
    by_splits: Values,
    sums: Values,
) -> None:
    """Search from the cores' nodes that have a share. Every other node learns how far the source's tree is.

    `order` gets the nodes by distance, and `rank` each node's place in it, by which the steps and `spans` go.
    """
    for component in range(len(starts) - 1):
        first = np.uint64(starts[component])
        size = np.uint64(starts[component + 1]) - first
        for source in range(starts[component], starts[component + 1]):
            if not shares[source]:
                continue
            for place in range(size):
                rank[place] = UNSEEN
            order[0] = source - starts[component]
            rank[order[0]] = 0
            head = steps = np.uint64(0)
            tail = ONE
            span = 0
            while tail < size:  # the last level has nothing left to find
                span += 1
                level_end = tail
                while head < level_end:
                    slot = np.uint64(pointers[first + order[head]])
                    end = np.uint64(pointers[first + order[head] + ONE])
                    while slot < end:
                        other = neighbours[slot]
                        known = np.uint64(rank[other])
                        rank[other] = further[steps] = known if known < tail else tail
                        order[tail] = other
                        nearer[steps] = head
                        tail += np.uint64(known == UNSEEN)
                        steps += np.uint64(known >= level_end)
                        slot += ONE
                    head += ONE
                for entry in range(level_end, tail):
                    spans[entry] = span
                    by_paths[entry] = by_splits[entry] = carried[first + order[entry]]

            by_paths[0] = by_splits[0] = 0.0
            send_back(np.int64(size), nearer, further, np.int64(steps), 0, paths, predecessors, by_paths, by_splits)
            sent = carried[source] * shares[source]
            for place in range(size):
                reached = rank[place]
                if not reached:
                    continue
                row = first + np.uint64(place)
                node = np.uint64(nodes[row])
                sums[node, BETWEENNESS] += sent * (by_paths[reached] - carried[row])
                sums[node, LOAD] += sent * (by_splits[reached] - carried[row])
                for level in range(height[source] + 1):
                    count = shares[source] * per_level[nodes[source], level]
                    away = spans[reached] + level
                    sums[node, DISTANCE] += count * away
                    sums[node, HARMONIC] += count / away
                    for shift in range(height[row]):
                        sums[node, HARMONIC + 1 + shift] += count / (away + 1 + shift)


@helper
def send_back(
    reached: int,
    nearer: Nodes,
    further: Nodes,
    steps: int,
    direct_steps: int,
    paths: Values,
    predecessors: Values,
    by_paths: Values,
    by_splits: Values,
) -> None:
    """Pass each node's flow on towards the source, of rank 0: in proportion to path counts, and in equal parts.

    The first `direct_steps` leave the source. Their far ends pass no equal parts on to other predecessors, as in
    NetworkX's load. Only with weights can they have any.
    """
    for place in range(reached):
        paths[place] = predecessors[place] = 0.0
    paths[0] = 1.0
    for step in range(steps):
        paths[further[step]] += paths[nearer[step]]
        predecessors[further[step]] += 1.0
    for step in range(direct_steps):
        predecessors[further[step]] = np.inf

    overflowed = False
    for place in range(reached):
        overflowed |= paths[place] == np.inf
    if overflowed:  # count again, in logarithms
        for place in range(reached):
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
