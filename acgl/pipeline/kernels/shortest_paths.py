"""Betweenness, load, closeness and harmonic centrality of plain graphs, from one breadth-first sweep.

Trees that hang off a component are first folded into the nodes they hang from. A path into or out of such a tree
must pass its root, so only the remaining core is searched, each node standing for its whole tree, and the folded
nodes' values follow from their parents'.

Eight searches advance together, one in each lane of a vector. Their sources lie close together, so they reach most
nodes at the same few levels, and share the work on those nodes' edges.

With `samples`, only that many of a component's nodes are drawn, and the searches from their roots stand for all
(Brandes and Pich, 2007). What lies within a node's own tree stays exact.
"""

from typing import NamedTuple

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import ONE, Components, Nodes, Values, run_lengths
from acgl.pipeline.kernels.shard import LANES, Columns, Shard
from acgl.runtime.jit import helper, kernel
from acgl.runtime.vectors import get_row, lane_sum, masked, set_row, splat, zero_vectors

# Harmonic centrality needs a table per node with a column per level, so taller trees keep their trunks.
FOLDED_LEVELS = 7
# Lists of neighbours are padded to a multiple of this, so that the processor can mostly foresee where they end.
BLOCK = 4
# Beyond this, counts of shortest paths are kept as logarithms.
MOST_PATHS = 1e280
BETWEENNESS, LOAD, DISTANCE, HARMONIC = range(4)
# A node's four vectors lie side by side.
PATHS, PREDECESSORS, BY_PATHS, BY_SPLITS = range(4)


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


def sweep(shard: Shard) -> Columns:
    """Return betweenness, load, closeness and harmonic centrality.

    Betweenness is the share of shortest paths through the node, averaged over ordered pairs of other nodes. Load
    is the same with flow split equally among predecessors. Closeness is (r - 1)² / ((n - 1) · Σ distance) in a
    component of r nodes, and harmonic centrality is Σ 1 / distance.
    """
    components = shard.components
    trees = _fold_trees(components)
    sums = _sweep_cores(shard, trees, _find_cores(components, trees.parent))
    sizes = run_lengths(components.starts)
    reached = (sizes - 1.0).repeat(sizes)
    _unfold(*trees, reached, shard.part == 0, sums)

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


def _fold_trees(components: Components) -> Trees:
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


def _find_cores(components: Components, parent: Indices) -> Cores:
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


def _source_shares(shard: Shard, trees: Trees, cores: Cores) -> Values:
    """Return for how many searches the one from each core node stands: 0 if it was not drawn."""
    shares = np.ones(cores.starts[-1])
    if shard.samples:
        for component in np.flatnonzero(run_lengths(cores.starts) > shard.samples):
            first, last = shard.components.starts[component : component + 2]
            core = slice(*cores.starts[component : component + 2])
            drawn = draw_sources(trees.parent[first:last] - first, trees.tree_size[first:last], shard.samples)
            shares[core] = drawn[cores.nodes[core] - first]
    return shares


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


def _sweep_cores(shard: Shard, trees: Trees, cores: Cores) -> Values:
    """Return a row of sums for each node, which is 0 for the folded ones.

    Column HARMONIC + j is the sum over all nodes of 1 / (j + their distance), with 1 / 0 taken as 0.
    """
    sizes = run_lengths(cores.starts)
    size = int(sizes.max())
    # An edge lies on shortest paths at one level and in one direction at most, in each search.
    steps = LANES // 2 * int(run_lengths(cores.pointers[cores.starts]).max()) + 1
    nodes = cores.nodes[: cores.starts[-1]]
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
    known = (*cores, trees.tree_size[nodes], trees.height, trees.per_level)
    sums = np.zeros((len(trees.parent), HARMONIC + FOLDED_LEVELS + 1))
    # The code for logarithms, like that for estimates, is compiled only once it is needed.
    for logarithms in (None, np.empty(size)):
        portions = shard.portions(_source_shares(shard, trees, cores))
        if all(_search_cores(*known, shares, shard.samples, logarithms, *room, sums) for shares in portions):
            break
        sums[:] = vectors[:] = 0
    if shard.samples:
        _add_own_trees(trees, nodes[(sizes > shard.samples).repeat(sizes)], sums)
    return sums


def _add_own_trees(trees: Trees, nodes: Indices, sums: Values) -> None:
    """Add to the nodes' estimates the exact sums over their own trees."""
    shifts = np.arange(FOLDED_LEVELS + 1)
    for level in range(FOLDED_LEVELS + 1):
        nodes = nodes[trees.height[nodes] >= max(level, 1)]
        counts = trees.per_level[nodes, level]
        sums[nodes, DISTANCE] += level * counts
        sums[nodes, HARMONIC:] += counts[:, None] / np.where(level + shifts, level + shifts, np.inf)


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
    samples: int | None,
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
                    if samples is not None:  # noqa: SIM102  # numba drops only a test that stands alone
                        if samples < size:
                            node = nodes[first + place]
                            _learn_trees(node, lanes, radius, first, sources, nodes, height, per_level, shares, sums)
                            continue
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
def _learn_trees(
    node: int,
    lanes: int,
    span: int,
    first: np.uint64,
    sources: Indices,
    nodes: Indices,
    height: Indices,
    per_level: Values,
    shares: Values,
    sums: Values,
) -> None:
    """Add to a node's estimates the trees of the sources in `lanes`, which are `span` steps away."""
    if not span:  # its own tree is counted exactly, elsewhere
        return
    for lane in range(LANES):
        if lanes >> lane & 1:
            source = np.int64(first) + sources[lane]
            for level in range(height[nodes[source]] + 1):
                count = shares[source] * per_level[nodes[source], level]
                sums[node, DISTANCE] += count * (span + level)
                for shift in range(height[node] + 1):
                    sums[node, HARMONIC + shift] += count / (span + level + shift)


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


@kernel
def _unfold(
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
