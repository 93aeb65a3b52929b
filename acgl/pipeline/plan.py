"""Planning the work as batches of about equal cost, which is counted in nodes and edges visited."""

from dataclasses import dataclass

import numpy as np

from acgl.data.cache.writer import Writer
from acgl.data.structure import Indices, Structure, runs_within
from acgl.errors import AcglError
from acgl.measures import MEASURES

MAX_EXACT_NODES = 50_000
MAX_SEARCHES_TIMES_EDGES = 10**11

# A shard takes a fraction of a second, which is all that a killed run loses, and becomes one file in the cache.
SHARD_COST = 60_000_000
SHARD_NODES = 65_536
MIN_SHARD_COST = 8_000_000
SHARDS_PER_CORE = 4
# Each part of a large graph builds its own adjacency lists, which must stay cheap beside its searches.
MIN_SOURCES_PER_PART = 128
# PageRank and HITS pass over a graph about this often.
PASSES = 200


@dataclass(frozen=True, eq=False)
class PlannedBatch:
    """Graphs that need the same measures, and are computed and stored together."""

    positions: Indices
    measures: tuple[str, ...]
    cost: int
    parts: int = 1
    """How many workers may share the search from every node, if this is one large graph."""


@dataclass(frozen=True, eq=False)
class Request:
    """What the worker is asked to compute and store."""

    structure: Structure
    batches: list[PlannedBatch]
    engine: str
    cores: int
    samples: int | None = None
    writer: Writer | None = None


@dataclass(frozen=True, eq=False)
class Report:
    """The worker's message that some of a batch's work is done."""

    batch: int
    cost: float
    values: np.ndarray | None = None
    """[measures, nodes], if that completes the batch."""
    writing_seconds: float = 0.0
    """The run's wall time that went into storing them: one thread's time, divided among the threads."""
    cache_problem: str | None = None


def _check_sizes(nodes: Indices, edges: Indices, positions: Indices, samples: int | None) -> None:
    """Refuse a graph whose searches would take too long."""
    searches = np.minimum(nodes, samples or nodes)
    too_large = np.flatnonzero((searches > MAX_EXACT_NODES) | (searches * edges > MAX_SEARCHES_TIMES_EDGES))
    if len(too_large):
        first = too_large[0]
        what = "samples" if samples else "nodes"
        way = "Lower --samples" if samples else "Estimate them with --samples 256, in precompute or train"
        raise AcglError(
            f"The graph at position {positions[first]} has {nodes[first]:,} nodes and {edges[first]:,} edges. "
            f"{'Sampled' if samples else 'Exact'} shortest-path measures stop at {MAX_EXACT_NODES:,} {what}, and at "
            f"{MAX_SEARCHES_TIMES_EDGES:.0e} for {what} times edges. {way}, or leave "
            f"{', '.join(name for name, measure in MEASURES.items() if measure.all_pairs)} out of --measures."
        )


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
    if searching := any(MEASURES[name].all_pairs for name in measures):
        _check_sizes(nodes, edges, positions + first_position, samples)
    visits = nodes + 2 * edges
    search_costs = visits * np.minimum(nodes, samples or nodes) * searching
    costs = search_costs + visits * PASSES
    # The parts decide the order of a sum, so they depend on nothing but the graph. Estimates are not shared out.
    parts = np.minimum(search_costs // SHARD_COST, nodes // MIN_SOURCES_PER_PART) * (samples is None) + 1
    large = np.flatnonzero(parts > 1)
    batches = [PlannedBatch(positions[[graph]], measures, int(costs[graph]), int(parts[graph])) for graph in large]

    budget = int(np.clip(costs.sum() // (cores * SHARDS_PER_CORE), MIN_SHARD_COST, SHARD_COST))
    whole = np.flatnonzero(parts == 1)
    for first, last in runs_within(np.maximum(costs[whole] / budget, nodes[whole] / SHARD_NODES), 1):
        batches.append(PlannedBatch(positions[whole[first:last]], measures, int(costs[whole[first:last]].sum())))
    return sorted(batches, key=lambda batch: -batch.cost)
