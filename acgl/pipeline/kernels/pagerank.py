"""PageRank and Katz centrality: sums over walks that are damped at every step."""

import numpy as np

from acgl.data.structure import Indices
from acgl.pipeline.kernels.components import Nodes, Values, multiply, run_lengths
from acgl.pipeline.kernels.hits import project
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

DAMPING = 0.85
# The error of a sum over walks, as a share of its graph's total.
TOLERANCE = 1e-9
# What conjugate gradients leave of the equations' residual.
RESIDUAL = 1e-11


def pagerank(shard: Shard) -> Columns:
    """Return PageRank, summing to 1 in each graph. A walk leaves a node along its edges, in proportion to weight."""
    if shard.structure.plain:
        return {"pagerank": shard.sum_to_one(_plain_walks(shard))}
    strengths = shard.arcs.totals(shard.arcs.weights)
    return {"pagerank": shard.sum_to_one(_damped_walks(shard, strengths))}


def katz(shard: Shard) -> Columns:
    """Return the weighted count of the walks that end at a node, scaled to unit length in each graph.

    Each step is damped by 0.85 over the graph's largest singular value. So the sum converges on every graph, with or
    without cycles, and the weights' unit does not matter.
    """
    return {"katz": shard.unit_length(_damped_walks(shard, project(shard).singular_values))}


def _plain_walks(shard: Shard) -> Values:
    """Return the solution x of x = 1 + DAMPING · A D⁻¹ x, where D holds the degrees.

    For x / D the equations are symmetric, so conjugate gradients solve them in a fraction of the walks' steps.
    """
    starts, pointers, neighbours, places, _ = shard.components
    degrees = np.maximum(run_lengths(pointers), 1.0)
    solution, direction, product = np.zeros((3, len(degrees)))
    _conjugate_gradients(starts, pointers, neighbours, degrees, np.ones(len(degrees)), direction, product, solution)
    return (solution * degrees)[places]


@kernel
def _conjugate_gradients(
    starts: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    degrees: Values,
    residual: Values,
    direction: Values,
    product: Values,
    solution: Values,
) -> None:
    """Solve (D - DAMPING · A) · solution = residual in each component, with D as the preconditioner."""
    for component in range(len(starts) - 1):
        first = np.uint64(starts[component])
        last = np.uint64(starts[component + 1])
        misfit = 0.0
        for node in range(first, last):
            misfit += 1 / degrees[node]
        tolerated = RESIDUAL * RESIDUAL * misfit
        momentum = 0.0
        while misfit > tolerated:
            for node in range(first, last):
                direction[node] = residual[node] / degrees[node] + momentum * direction[node]
            multiply(first, last, pointers, neighbours, None, direction, product)
            curvature = 0.0
            for node in range(first, last):
                product[node] = degrees[node] * direction[node] - DAMPING * product[node]
                curvature += product[node] * direction[node]
            stride = misfit / curvature
            remaining = 0.0
            for node in range(first, last):
                solution[node] += stride * direction[node]
                residual[node] -= stride * product[node]
                remaining += residual[node] * residual[node] / degrees[node]
            momentum = remaining / misfit
            misfit = remaining


def _damped_walks(shard: Shard, divisors: Values) -> Values:
    """Return the solution x of x = 1 + DAMPING · Aᵀ (x / divisors)."""
    offsets = shard.structure.node_offsets
    pointers, targets, weights = shard.arcs
    sources = shard.arcs.sources
    factors = DAMPING * (weights / divisors.take(sources))
    sums, walks = np.ones((2, len(divisors)))
    ends = sources.astype(np.uint32), targets.astype(np.uint32)
    _sum_walks(offsets, pointers[offsets], *ends, factors, walks, np.zeros(len(sums)), sums)
    return sums


@kernel
def _sum_walks(
    offsets: Indices,
    edge_offsets: Indices,
    sources: Nodes,
    targets: Nodes,
    factors: Values,
    walks: Values,
    longer: Values,
    sums: Values,
) -> None:
    """Add up the walks of each length in each graph.

    Once a step only shrinks all nodes' walks by one ratio, the rest is a geometric series.
    """
    for graph in range(len(offsets) - 1):
        first, last = np.uint64(offsets[graph]), np.uint64(offsets[graph + 1])
        total = added = float(last - first)
        ratio, misfit = 0.0, np.inf
        while ratio >= 1 or misfit > TOLERANCE * total * (1 - ratio) * (1 - DAMPING):
            for edge in range(np.uint64(edge_offsets[graph]), np.uint64(edge_offsets[graph + 1])):
                longer[targets[edge]] += factors[edge] * walks[sources[edge]]
            before, added = added, 0.0
            for node in range(first, last):
                added += longer[node]
            total += added
            ratio, misfit = added / before, 0.0
            for node in range(first, last):
                misfit += abs(longer[node] - ratio * walks[node])
                walks[node], longer[node] = longer[node], 0.0
                sums[node] += walks[node]
        for node in range(first, last):
            sums[node] += walks[node] * ratio / (1 - ratio)
