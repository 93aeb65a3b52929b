"""Hubs and authorities, as the limit of Kleinberg's iteration from a uniform start.

Hubs are the all-ones vector projected on the top eigenspace of A Aᵀ, which the kernels see as the square of a symmetric
matrix. Lanczos' recurrence from that same vector turns the square into a small tridiagonal matrix T, and the projection
into that of the first unit vector on T's top eigenspace.
Tied eigenvalues need no special care this way, and neither do the copies that rounding adds to T.
"""

import math
from typing import NamedTuple

import numpy as np

from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.pipeline.kernels.components import Components, Nodes, Values, both_ways, find_components, multiply
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import helper, kernel

TIE = 1e-9
RESIDUAL = 1e-14
MAX_STEPS = 100_000
# Room for this many steps a node is ample: without rounding, one would do.
STEPS_PER_NODE = 100
MAX_CONTOUR_POINTS = 512
# Lanczos vectors up to this many numbers are kept. Later ones are computed twice, so that memory stays linear.
KEPT_NUMBERS = 1 << 21


class Projection(NamedTuple):
    """The limit of Kleinberg's iteration, before any scaling."""

    hubs: Values
    authorities: Values
    """Aᵀ · hubs."""
    singular_values: Values
    """For each node, the largest singular value of its graph's `matrix`; 0 without edges."""


def hits(shard: Shard) -> Columns:
    """Return hubs and Aᵀ · hubs, each summing to 1 in a graph, and uniform in a graph with no edges."""
    projection = project(shard)
    return {"hubs": shard.sum_to_one(projection.hubs), "authorities": shard.sum_to_one(projection.authorities)}


def project(shard: Shard) -> Projection:
    """Project the all-ones vector on the top eigenspace of each graph's A Aᵀ."""
    size = shard.structure.num_nodes
    if shard.structure.plain:
        components, weights, floors = shard.components, None, None
    else:
        components, weights, floors = _symmetric_form(shard)
    rows = len(components.places)
    steps = min(MAX_STEPS, STEPS_PER_NODE * rows)
    found = np.zeros((3, rows))
    room = (
        *np.empty((4, rows)),
        *np.empty((4, steps)),
        np.empty(steps, complex),
        np.empty(min(KEPT_NUMBERS, steps * rows)),
    )
    converged = _project_components(*components[:3], weights, floors, *room, *found)
    hubs, authorities, eigenvalues = found.take(components.places, axis=1)
    if not converged:
        raise AcglError(
            f"HITS did not converge in {MAX_STEPS:,} steps. Leave hubs, authorities, eigenvector and katz out of "
            "--measures."
        )
    largest = shard.largest_in_graph(eigenvalues[:size])
    lowest_tied = largest * (1 - TIE)
    hubs = hubs[:size] * (eigenvalues[:size] >= lowest_tied)
    authorities = authorities[-size:] * (eigenvalues[-size:] >= lowest_tied)
    return Projection(hubs, authorities, np.sqrt(largest))


def _symmetric_form(shard: Shard) -> tuple[Components, Values, Values]:
    """Return the components and weights of a symmetric matrix whose square holds A Aᵀ in its first rows.

    A directed graph's nodes stand twice in it: first as sources, then as targets. Also returns, for each component, a
    value that its graph's top eigenvalue is sure to reach: the largest entry on the diagonal of A Aᵀ.
    """
    size = shard.structure.num_nodes
    arcs = shard.arcs
    floors = shard.largest_in_graph(arcs.totals(arcs.weights**2))
    if shard.structure.directed:
        arcs = both_ways(2 * size, shard.pairs + np.array([0, size]), arcs.weights)
        components = find_components(arcs.pointers, arcs.targets)
        floors = np.concatenate([floors, floors])
    else:
        components = shard.components
    renumbered = np.empty(len(floors))
    renumbered[components.places] = floors
    return components, arcs.weights.take(components.slots), renumbered[components.starts[:-1]]


@kernel
def _project_components(
    starts: Indices,
    pointers: Nodes,
    neighbours: Nodes,
    weights: Values | None,
    floors: Values | None,
    previous: Values,
    current: Values,
    once: Values,
    twice: Values,
    diagonal: Values,
    couplings: Values,
    mixture: Values,
    blunter: Values,
    inverses: np.ndarray,
    kept: Values,
    hubs: Values,
    authorities: Values,
    eigenvalues: Values,
) -> bool:
    """Fill in, per node, the projection within its component, A times that, and the component's top eigenvalue.

    A component is left at zero if its eigenvalue cannot come near its floor. Returns whether all converged.
    """
    for component in range(len(starts) - 1):
        first = np.uint64(starts[component])
        last = np.uint64(starts[component + 1])
        size = last - first
        if size == 1:
            continue
        if floors is not None:  # noqa: SIM102  # numba drops only a test that stands alone
            if _ceiling(first, last, pointers, neighbours, weights, once, twice) < floors[component] / 2:
                continue

        _start_lanczos(first, last, previous, current)
        steps = 0
        next_check = 8
        coupling = eigenvalue = length = 0.0
        while True:
            if steps == len(diagonal):
                return False
            shift = np.uint64(steps) * size - first
            if shift + last <= len(kept):
                for node in range(first, last):
                    kept[shift + node] = current[node]
            along, coupling = _lanczos_step(
                first, last, pointers, neighbours, weights, previous, current, once, twice, coupling
            )
            diagonal[steps] = along
            couplings[steps] = coupling
            steps += 1
            if steps == next_check or coupling <= 1e-8 * diagonal[0]:
                next_check = steps + (3 if steps < 24 else steps // 8)
                eigenvalue = _top_eigenvalue(steps, diagonal, couplings)
                length = _tie_filter(steps, diagonal, couplings, eigenvalue, 2, inverses, mixture)
                if coupling * abs(mixture[steps - 1]) <= RESIDUAL * eigenvalue * length:
                    break

        # Double the filter's points until no eigenvalue is left on its slope.
        points = 2
        change = np.inf
        while points < MAX_CONTOUR_POINTS and change > 1e-12 * length * length:
            points *= 2
            for step in range(steps):
                blunter[step] = mixture[step]
            length = _tie_filter(steps, diagonal, couplings, eigenvalue, points, inverses, mixture)
            change = 0.0
            for step in range(steps):
                difference = blunter[step] - mixture[step]
                change += difference * difference

        _start_lanczos(first, last, previous, current)
        coupling = 0.0
        for step in range(steps):
            if steps * np.int64(size) <= len(kept):
                shift = np.uint64(step) * size - first
                _add_multiple(first, last, mixture[step], kept, shift, hubs)
            else:
                _add_multiple(first, last, mixture[step], current, np.uint64(0), hubs)
                coupling = _lanczos_step(
                    first, last, pointers, neighbours, weights, previous, current, once, twice, coupling
                )[1]

        # A projection p of the ones has Σp = p · p, which fixes its length against tied components.
        total = squares = 0.0
        for node in range(first, last):
            total += hubs[node]
            squares += hubs[node] * hubs[node]
        for node in range(first, last):
            scaled = hubs[node] * (total / squares)
            hubs[node] = scaled if scaled > 0 else 0.0
            eigenvalues[node] = eigenvalue
        multiply(first, last, pointers, neighbours, weights, hubs, authorities)
    return True


@helper
def _ceiling(
    first: np.uint64, last: np.uint64, pointers: Nodes, neighbours: Nodes, weights: Values, once: Values, twice: Values
) -> float:
    """Return the largest row sum of A², which no eigenvalue exceeds."""
    for node in range(first, last):
        twice[node] = 1.0
    multiply(first, last, pointers, neighbours, weights, twice, once)
    multiply(first, last, pointers, neighbours, weights, once, twice)
    largest = 0.0
    for node in range(first, last):
        largest = twice[node] if twice[node] > largest else largest
    return largest


@helper
def _add_multiple(
    first: np.uint64, last: np.uint64, factor: float, vector: Values, shift: np.uint64, sums: Values
) -> None:
    for node in range(first, last):
        sums[node] += factor * vector[shift + node]


@helper
def _start_lanczos(first: np.uint64, last: np.uint64, previous: Values, current: Values) -> None:
    """Set the previous vector to zero and the current one to equal values."""
    for node in range(first, last):
        previous[node] = 0.0
        current[node] = 1 / math.sqrt(last - first)


@helper
def _lanczos_step(
    first: np.uint64,
    last: np.uint64,
    pointers: Nodes,
    neighbours: Nodes,
    weights: Values | None,
    previous: Values,
    current: Values,
    once: Values,
    twice: Values,
    coupling: float,
) -> tuple[float, float]:
    """Take one Lanczos step, and return T's next diagonal and off-diagonal entries."""
    multiply(first, last, pointers, neighbours, weights, current, once)
    multiply(first, last, pointers, neighbours, weights, once, twice)
    along = squares = 0.0
    for node in range(first, last):
        twice[node] -= coupling * previous[node]
        along += twice[node] * current[node]
    for node in range(first, last):
        twice[node] -= along * current[node]
        squares += twice[node] * twice[node]
    length = math.sqrt(squares)
    scale = 1 / length if length else 0.0
    for node in range(first, last):
        previous[node] = current[node]
        current[node] = twice[node] * scale
    return along, length


@helper
def _top_eigenvalue(size: int, diagonal: Values, couplings: Values) -> float:
    """Descend to T's largest eigenvalue by Laguerre's method, which never passes it when started above."""
    value = above = 0.0
    for row in range(size):
        bound = diagonal[row] + couplings[row] + above
        value = bound if bound > value else value
        above = couplings[row]
    while True:
        # The pivots of value - T multiply to the characteristic polynomial. Sum their logarithmic derivatives.
        first = second = coupling = slope = curve = 0.0
        for row in range(size):
            pivot = value - diagonal[row] - coupling
            if pivot <= 0:
                return value
            inverse = 1 / pivot
            curve = coupling * (curve - 2 * slope * slope) * inverse
            slope = (1 + coupling * slope) * inverse
            first += slope
            second += slope * slope - curve
            coupling = couplings[row] * couplings[row] * inverse
        spread = (size - 1) * (size * second - first * first)
        descent = size / (first + (math.sqrt(spread) if spread > 0 else 0.0))
        value -= descent
        if not descent > 1e-14 * value:
            return value


@helper
def _tie_filter(
    size: int,
    diagonal: Values,
    couplings: Values,
    eigenvalue: float,
    points: int,
    inverses: np.ndarray,
    mixture: Values,
) -> float:
    """Project T's first unit vector on the eigenvalues tied with `eigenvalue`, by an integral on a circle round them.

    With this many points on the circle, an eigenvalue at a relative gap g gets weight 1 / (1 + (g / TIE)^points).
    The projection goes into `mixture`, and its length is returned.
    """
    for row in range(size):
        mixture[row] = 0.0
    squares = 0.0
    for point in range(points // 2):  # the lower half of the circle gives the conjugates
        angle = np.pi * (2 * point + 1) / points
        offset = TIE * eigenvalue * (math.cos(angle) + math.sin(angle) * 1j)
        inverse = 0j
        for row in range(size - 1, -1, -1):
            pivot = (eigenvalue - diagonal[row]) + offset - couplings[row] * couplings[row] * inverse
            inverse = pivot.conjugate() * (1 / (pivot.real * pivot.real + pivot.imag * pivot.imag))
            inverses[row] = inverse
        entry = offset * (2 / points)
        squares = 0.0
        for row in range(size):
            entry *= inverses[row]
            mixture[row] += entry.real
            squares += mixture[row] * mixture[row]
            entry *= couplings[row]
    return math.sqrt(squares)
