"""Hubs and authorities, as the limit of Kleinberg's iteration from a uniform start.

Hubs are the all-ones vector projected on the top eigenspace of A Aᵀ, which the kernels see as the square of a symmetric
matrix. Lanczos' recurrence from that same vector turns the square into a small tridiagonal matrix T, and the projection
into that of the first unit vector on T's top eigenspace.
Tied eigenvalues need no special care this way, and neither do the copies that rounding adds to T.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.pipeline.kernels.components import Components, Nodes, Values, matrix_components
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

TIE = 1e-9
RESIDUAL = 1e-14
MAX_STEPS = 100_000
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
    found = _project_components(components.starts, components.pointers, components.neighbours, weights, floors)
    hubs, authorities, eigenvalues = (values[components.places] for values in found)
    if np.isnan(eigenvalues).any():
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
    matrix = shard.matrix
    floors = shard.largest_in_graph(matrix.power(2).sum(axis=1))
    if shard.structure.directed:
        size = len(floors)
        reverse = matrix.T.tocsr()
        # Stacking rows is several times quicker than placing blocks.
        as_sources = csr_array((matrix.data, matrix.indices + size, matrix.indptr), shape=(size, 2 * size))
        as_targets = csr_array((reverse.data, reverse.indices, reverse.indptr), shape=(size, 2 * size))
        matrix = vstack([as_sources, as_targets], format="csr")
        floors = np.tile(floors, 2)
    components, slots = matrix_components(matrix)
    renumbered = np.empty_like(floors)
    renumbered[components.places] = floors
    return components, matrix.data.take(slots), renumbered[components.starts[:-1]]


@kernel
def _project_components(
    starts: Indices, pointers: Nodes, neighbours: Nodes, weights: Values | None, floors: Values | None
) -> tuple[Values, Values, Values]:
    """Return, per node, the projection within its component, A times that, and the component's top eigenvalue.

    A component is left at zero if its eigenvalue cannot come near its floor.
    """
    hubs, authorities, eigenvalues = np.zeros(starts[-1]), np.zeros(starts[-1]), np.zeros(starts[-1])
    diagonal, couplings, kept = np.empty(MAX_STEPS), np.empty(MAX_STEPS), np.empty(KEPT_NUMBERS)
    for component in range(len(starts) - 1):
        first, last = starts[component], starts[component + 1]
        if last - first == 1:
            continue
        rows = pointers[first : last + 1]
        if floors is not None and _ceiling(rows, neighbours, weights) < floors[component] / 2:
            continue
        eigenvalue = _project(rows, neighbours, weights, diagonal, couplings, kept, hubs[first:last])
        _multiply(rows, neighbours, weights, hubs[first:last], authorities[first:last])
        for node in range(first, last):
            eigenvalues[node] = eigenvalue
    return hubs, authorities, eigenvalues


@kernel
def _ceiling(pointers: Nodes, neighbours: Nodes, weights: Values) -> float:
    """Return the largest row sum of A², which no eigenvalue exceeds."""
    sums = np.ones((2, len(pointers) - 1))
    _multiply(pointers, neighbours, weights, sums[0], sums[1])
    _multiply(pointers, neighbours, weights, sums[1], sums[0])
    return sums[0].max()


@kernel
def _project(
    pointers: Nodes,
    neighbours: Nodes,
    weights: Values | None,
    diagonal: Values,
    couplings: Values,
    kept: Values,
    hubs: Values,
) -> float:
    """Add a connected graph's projection to `hubs`, and return the top eigenvalue of A², or NaN if none is found."""
    size = len(hubs)
    room = len(kept) // size
    vectors = np.empty((4, size))
    _start_lanczos(vectors)
    next_check = 8
    for step in range(MAX_STEPS):
        if step < room:
            for node in range(size):
                kept[step * size + node] = vectors[1, node]
        coupling = couplings[step - 1] if step else 0.0
        diagonal[step], couplings[step] = _lanczos_step(pointers, neighbours, weights, vectors, coupling)
        steps = step + 1
        if steps == next_check or couplings[step] <= 1e-8 * diagonal[0]:
            next_check = steps + max(3, steps // 8)
            eigenvalue = _top_eigenvalue(diagonal[:steps], couplings)
            mixture = _tie_filter(diagonal[:steps], couplings, eigenvalue, np.int64(2))
            if couplings[step] * abs(mixture[step]) <= RESIDUAL * eigenvalue * np.sqrt(_dot(mixture, mixture)):
                break
    else:
        return np.nan

    mixture = _sharpen(diagonal[:steps], couplings, eigenvalue, mixture)
    _start_lanczos(vectors)
    for step in range(steps):
        vector = kept[step * size : (step + 1) * size] if steps <= room else vectors[1]
        for node in range(size):
            hubs[node] += mixture[step] * vector[node]
        if steps > room:
            _lanczos_step(pointers, neighbours, weights, vectors, couplings[step - 1] if step else 0.0)

    # A projection p of the ones has Σp = p · p, which fixes its length against tied components.
    total = 0.0
    for node in range(size):
        total += hubs[node]
    scale = total / _dot(hubs, hubs)
    for node in range(size):
        hubs[node] = max(hubs[node] * scale, 0.0)
    return eigenvalue


@kernel
def _start_lanczos(vectors: Values) -> None:
    """Set the previous vector to zero and the current one to equal values."""
    size = vectors.shape[1]
    for node in range(size):
        vectors[0, node], vectors[1, node] = 0.0, 1 / np.sqrt(size)


@kernel
def _lanczos_step(
    pointers: Nodes, neighbours: Nodes, weights: Values | None, vectors: Values, coupling: float
) -> tuple[float, float]:
    """Take one Lanczos step, and return T's next diagonal and off-diagonal entries."""
    previous, current, once, twice = vectors[0], vectors[1], vectors[2], vectors[3]
    _multiply(pointers, neighbours, weights, current, once)
    _multiply(pointers, neighbours, weights, once, twice)
    for node in range(len(current)):
        twice[node] -= coupling * previous[node]
    along = _dot(twice, current)
    for node in range(len(current)):
        twice[node] -= along * current[node]
    length = np.sqrt(_dot(twice, twice))
    scale = 1 / length if length else 0.0
    for node in range(len(current)):
        previous[node], current[node] = current[node], twice[node] * scale
    return along, length


@kernel
def _multiply(pointers: Nodes, neighbours: Nodes, weights: Values | None, vector: Values, product: Values) -> None:
    """Set `product` to A · vector."""
    for node in range(len(vector)):
        total = 0.0
        slot, end = np.uint64(pointers[node]), np.uint64(pointers[node + 1])
        while slot < end:
            total += vector[neighbours[slot]] if weights is None else weights[slot] * vector[neighbours[slot]]
            slot += np.uint64(1)
        product[node] = total


@kernel
def _dot(left: Values, right: Values) -> float:
    """Return the dot product. BLAS would bring its own threads, and round differently from one machine to the next."""
    total = 0.0
    for place in range(len(left)):
        total += left[place] * right[place]
    return total


@kernel
def _top_eigenvalue(diagonal: Values, couplings: Values) -> float:
    """Descend to T's largest eigenvalue by Laguerre's method, which never passes it when started above."""
    size = len(diagonal)
    value = 0.0
    for row in range(size):
        value = max(value, diagonal[row] + couplings[row] + (couplings[row - 1] if row else 0.0))
    while True:
        # The pivots of value - T multiply to the characteristic polynomial. Sum their logarithmic derivatives.
        first = second = inverse = slope = curve = 0.0
        for row in range(size):
            coupling = couplings[row - 1] ** 2 * inverse if row else 0.0
            pivot = value - diagonal[row] - coupling
            if pivot <= 0:
                return value
            inverse = 1 / pivot
            slope, curve = (1 + coupling * slope) * inverse, coupling * (curve - 2 * slope * slope) * inverse
            first += slope
            second += slope * slope - curve
        descent = size / (first + np.sqrt(max((size - 1) * (size * second - first * first), 0.0)))
        value -= descent
        if not descent > 1e-14 * value:
            return value


@kernel
def _tie_filter(diagonal: Values, couplings: Values, eigenvalue: float, points: int) -> Values:
    """Project T's first unit vector on the eigenvalues tied with `eigenvalue`, by an integral on a circle round them.

    With this many points on the circle, an eigenvalue at a relative gap g gets weight 1 / (1 + (g / TIE)^points).
    """
    size = len(diagonal)
    mixture = np.zeros(size)
    inverses = np.empty(size, np.complex128)
    for point in range(points // 2):  # the lower half of the circle gives the conjugates
        angle = np.pi * (2 * point + 1) / points
        offset = TIE * eigenvalue * complex(np.cos(angle), np.sin(angle))
        inverse = 0j
        for row in range(size - 1, -1, -1):
            pivot = (eigenvalue - diagonal[row]) + offset - couplings[row] ** 2 * inverse
            inverse = inverses[row] = pivot.conjugate() * (1 / (pivot.real**2 + pivot.imag**2))
        entry = offset * (2 / points)
        for row in range(size):
            entry *= inverses[row]
            mixture[row] += entry.real
            entry *= couplings[row]
    return mixture


@kernel
def _sharpen(diagonal: Values, couplings: Values, eigenvalue: float, mixture: Values) -> Values:
    """Double the filter's points until no eigenvalue is left on its slope."""
    points = np.int64(2)
    while points < MAX_CONTOUR_POINTS:
        points *= 2
        blunter, mixture = mixture, _tie_filter(diagonal, couplings, eigenvalue, points)
        for row in range(len(mixture)):
            blunter[row] -= mixture[row]
        if _dot(blunter, blunter) <= 1e-12 * _dot(mixture, mixture):
            break
    return mixture
