"""Planning the work as batches of about equal cost, which is counted in nodes and edges visited."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import filterfalse

import numpy as np

from acgl.data.cache.writer import Writer
from acgl.data.structure import Indices, Structure, runs_within
from acgl.errors import AcglError
from acgl.measures import MEASURES, is_own, needs_networkit

MAX_EXACT_NODES = 50_000
MAX_SEARCHES_TIMES_EDGES = 10**11
MAX_WEIGHTED_SEARCHES_TIMES_EDGES = 2 * 10**10
MAX_WALKS_TIMES_EDGES = 10**10
MAX_DIRECTED_EIGENVECTOR_NODES = 20_000

# A shard takes a fraction of a second, which is all that a killed run loses, and becomes one file in the cache.
SHARD_COST = 60_000_000
SHARD_NODES = 65_536
MIN_SHARD_COST = 8_000_000
SHARDS_PER_CORE = 4
# Work that takes about as long as starting the worker.
BRIEF_COST = 10 * SHARD_COST
# Each part of a large graph builds its own adjacency lists, which must stay cheap beside its searches.
MIN_SOURCES_PER_PART = 128
# The parts of an estimate share those lists, and serve only to show progress.
SAMPLES_PER_PART = 8
# PageRank and HITS pass over a graph about this often.
PASSES = 200
# What a search by length pays for each node that it takes from its heap.
HEAP_COST = 20
# A search along directed edges is taken to reach one node in this many. In call graphs it is far fewer still.
DIRECTED_DISCOUNT = 16


@dataclass(frozen=True, eq=False)
class PlannedBatch:
    """Graphs that need the same measures, and are computed and stored together."""

    positions: Indices
    measures: tuple[str, ...]
    cost: int
    parts: int = 1
    """Into how many parts the searches are divided, if this is one large graph."""


@dataclass(frozen=True, eq=False)
class Request:
    """What is to be computed and stored, here or by the worker."""

    structure: Structure
    batches: list[PlannedBatch]
    engine: str
    cores: int
    samples: int | None = None
    writer: Writer | None = None
    first_position: int = 0
    """The first graph's position in the input."""

    @property
    def is_own(self) -> bool:
        """Whether its measures are a user's own. Those never share a request with the others."""
        return is_own(self.batches[0].measures[0])

    @cached_property
    def routines(self) -> dict[str, str]:
        """The routine of each measure that any batch needs."""
        names = {name for batch in self.batches for name in batch.measures}
        return {name: MEASURES[name].routine_for(self.structure.plain, self.engine) for name in names}

    @property
    def needs_worker(self) -> bool:
        """Whether it needs NetworKit, or is long enough that Ctrl-C should be able to end it with its process."""
        cost = sum(batch.cost for batch in self.batches)
        return cost > BRIEF_COST or any(map(needs_networkit, self.routines.values()))


@dataclass(frozen=True, eq=False)
class Report:
    """The message that some of a batch's work is done."""

    batch: int
    cost: float
    values: np.ndarray | None = None
    """[columns, nodes], if that completes the batch."""
    writing_seconds: float = 0.0
    """The run's wall time that went into storing them: one thread's time, divided among the threads."""
    cache_problem: str | None = None


def _check_sizes(
    structure: Structure, positions: Indices, measures: tuple[str, ...], samples: int | None, first_position: int
) -> None:
    """Refuse a graph on which one of the measures would take too long."""
    nodes, edges = structure.node_counts[positions], structure.edge_counts[positions]

    def refuse(too_large: np.ndarray, reason: str) -> None:
        if too_large.any():
            first = too_large.argmax()
            raise AcglError(
                f"The graph at position {positions[first] + first_position} has {nodes[first]:,} nodes and "
                f"{edges[first]:,} edges. {reason}"
            )

    if _searches(measures):
        searches = np.minimum(nodes, samples or nodes)
        weighted = structure.weights is not None
        limit = MAX_WEIGHTED_SEARCHES_TIMES_EDGES if weighted else MAX_SEARCHES_TIMES_EDGES
        what = "samples" if samples else "nodes"
        way = "Lower --samples" if samples else "Estimate them with --samples 256, in precompute or train"
        refuse(
            (searches > MAX_EXACT_NODES) | (searches * edges > limit),
            f"{'Sampled' if samples else 'Exact'} shortest-path measures stop at {MAX_EXACT_NODES:,} {what}, and at "
            f"{limit:.0e} for {what} times {'weighted ' * weighted}edges. {way}, or leave "
            f"{', '.join(name for name, measure in MEASURES.items() if measure.all_pairs)} out of --measures.",
        )
    if "random_walk" in measures:
        refuse(
            nodes * edges > MAX_WALKS_TIMES_EDGES,
            f"random_walk stops at {MAX_WALKS_TIMES_EDGES:.0e} for nodes times edges. Leave it out of --measures.",
        )
    if "eigenvector" in measures and structure.directed:
        refuse(
            nodes > MAX_DIRECTED_EIGENVECTOR_NODES,
            f"With direction, eigenvector stops at {MAX_DIRECTED_EIGENVECTOR_NODES:,} nodes. Use katz or pagerank.",
        )


@cache
def _direct_routines(measures: tuple[str, ...], plain: bool) -> dict[str, str] | None:
    if any(map(is_own, measures)):
        return None
    routines = {name: MEASURES[name].routine_for(plain) for name in measures}
    return None if any(map(needs_networkit, routines.values())) else routines


def routines_at_once(structure: Structure, measures: tuple[str, ...]) -> dict[str, str] | None:
    """Return each measure's routine, if the graphs are so few and small that they need no plan and no worker."""
    if not 0 < structure.num_nodes < MIN_SOURCES_PER_PART:
        return None
    return _direct_routines(measures, structure.plain)


def _searches(measures: tuple[str, ...]) -> bool:
    """Say whether any of the measures needs the shortest paths from every node."""
    return any(MEASURES[name].all_pairs for name in measures if not is_own(name))


def plan_work(
    structure: Structure,
    missing: Iterable[tuple[Indices, tuple[str, ...]]],
    cores: int,
    samples: int | None = None,
    first_position: int = 0,
) -> list[list[PlannedBatch]]:
    """Return the batches of each request for these graphs and measures: a user's own first, as they may well fail."""
    own: list[PlannedBatch] = []
    built_in: list[PlannedBatch] = []
    for positions, measures in missing:
        for batches, names in [(own, filter(is_own, measures)), (built_in, filterfalse(is_own, measures))]:
            if chosen := tuple(names):
                batches.extend(plan_batches(structure, positions, chosen, cores, samples, first_position))
    return [batches for batches in (own, built_in) if batches]


def plan_batches(
    structure: Structure,
    positions: Indices,
    measures: tuple[str, ...],
    cores: int,
    samples: int | None = None,
    first_position: int = 0,
) -> list[PlannedBatch]:
    """Return batches that cover the graphs at `positions`, the costliest first so that the cores finish together."""
    nodes, edges = structure.node_counts[positions], structure.edge_counts[positions]
    _check_sizes(structure, positions, measures, samples, first_position)
    visits = nodes + 2 * edges
    one_search = visits if structure.weights is None else visits + HEAP_COST * nodes
    search_costs = one_search * np.minimum(nodes, samples or nodes) * _searches(measures)
    if structure.directed:
        search_costs //= DIRECTED_DISCOUNT
    costs = search_costs + visits * PASSES + visits * nodes * ("random_walk" in measures)
    # The parts decide the order of a sum, so they depend on nothing but the graph.
    if samples:
        parts = np.minimum(search_costs // MIN_SHARD_COST, (samples - 1) // SAMPLES_PER_PART) + 1
    else:
        parts = np.minimum(search_costs // SHARD_COST, nodes // MIN_SOURCES_PER_PART) + 1
    large = np.flatnonzero(parts > 1)
    batches = [PlannedBatch(positions[[graph]], measures, int(costs[graph]), int(parts[graph])) for graph in large]

    budget = int(np.clip(costs.sum() // (cores * SHARDS_PER_CORE), MIN_SHARD_COST, SHARD_COST))
    whole = np.flatnonzero(parts == 1)
    for first, last in runs_within(np.maximum(costs[whole] / budget, nodes[whole] / SHARD_NODES), 1):
        batches.append(PlannedBatch(positions[whole[first:last]], measures, int(costs[whole[first:last]].sum())))
    return sorted(batches, key=lambda batch: -batch.cost)
