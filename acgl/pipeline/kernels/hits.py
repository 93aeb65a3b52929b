"""Hubs and authorities, as the limit of Kleinberg's iteration from a uniform start.

Hubs are the all-ones vector projected on the top eigenspace of A². Lanczos' recurrence from that same vector turns
A² into a small tridiagonal matrix T, and the projection into that of the first unit vector on T's top eigenspace.
Tied eigenvalues need no special care this way, and neither do the copies that rounding adds to T.
"""

import numpy as np

from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.pipeline.kernels.components import Nodes, Values
from acgl.pipeline.kernels.shard import Columns, Shard
from acgl.runtime.jit import kernel

TIE = 1e-9
RESIDUAL = 1e-14
MAX_STEPS = 100_000
MAX_CONTOUR_POINTS = 512
# Lanczos vectors up to this many numbers are kept. Later ones are computed twice, so that memory stays linear.
KEPT_NUMBERS = 1 << 21


def hits(shard: Shard) -> Columns:
    """Return hubs and A · hubs, each summing to 1 in a graph, and uniform in a graph with no edges."""
    starts, pointers, neighbours, places = shard.components
    hubs, authorities, eigenvalues = (values[places] for values in _project_components(starts, pointers, neighbours))
    if np.isnan(eigenvalues).any():
        raise AcglError(f"HITS did not converge in {MAX_STEPS:,} steps. Leave hubs and authorities out of --measures.")
    largest = shard.per_node(np.maximum.reduceat(eigenvalues, shard.structure.node_offsets[:-1]))
    on_top = eigenvalues >= largest * (1 - TIE)
    return {"hubs": shard.sum_to_one(hubs * on_top), "authorities": shard.sum_to_one(authorities * on_top)}


@kernel
def _project_components(starts: Indices, pointers: Nodes, neighbours: Nodes) -> tuple[Values, Values, Values]:
    """Return, per node, the projection within its component, A times that, and the component's top eigenvalue."""
    hubs, authorities, eigenvalues = np.zeros(starts[-1]), np.zeros(starts[-1]), np.zeros(starts[-1])
    diagonal, couplings, kept = np.empty(MAX_STEPS), np.empty(MAX_STEPS), np.empty(KEPT_NUMBERS)
    for component in range(len(starts) - 1):
        first, last = starts[component], starts[component + 1]
        if last - first > 1:
            component_pointers = pointers[first : last + 1]
            eigenvalue = _project(component_pointers, neighbours, diagonal, couplings, kept, hubs[first:last])
            _multiply(component_pointers, neighbours, hubs[first:last], authorities[first:last])
            for node in range(first, last):
                eigenvalues[node] = eigenvalue
    return hubs, authorities, eigenvalues


@kernel
def _project(
    pointers: Nodes, neighbours: Nodes, diagonal: Values, couplings: Values, kept: Values, hubs: Values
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
        diagonal[step], couplings[step] = _lanczos_step(pointers, neighbours, vectors, coupling)
        steps = step + 1
        if steps == next_check or couplings[step] <= 1e-8 * diagonal[0]:
            next_check = steps + max(3, steps // 8)
            eigenvalue = _top_eigenvalue(diagonal[:steps], couplings)
            weights = _tie_filter(diagonal[:steps], couplings, eigenvalue, np.int64(2))
            if couplings[step] * abs(weights[step]) <= RESIDUAL * eigenvalue * np.sqrt(_dot(weights, weights)):
                break
    else:
        return np.nan

    weights = _sharpen(diagonal[:steps], couplings, eigenvalue, weights)
    _start_lanczos(vectors)
    for step in range(steps):
        vector = kept[step * size : (step + 1) * size] if steps <= room else vectors[1]
        for node in range(size):
            hubs[node] += weights[step] * vector[node]
        if steps > room:
            _lanczos_step(pointers, neighbours, vectors, couplings[step - 1] if step else 0.0)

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
def _lanczos_step(pointers: Nodes, neighbours: Nodes, vectors: Values, coupling: float) -> tuple[float, float]:
    """Take one Lanczos step, and return T's next diagonal and off-diagonal entries."""
    previous, current, once, twice = vectors[0], vectors[1], vectors[2], vectors[3]
    _multiply(pointers, neighbours, current, once)
    _multiply(pointers, neighbours, once, twice)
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
def _multiply(pointers: Nodes, neighbours: Nodes, vector: Values, product: Values) -> None:
    """Set `product` to A · vector."""
    for node in range(len(vector)):
        total = 0.0
        slot, end = np.uint64(pointers[node]), np.uint64(pointers[node + 1])
        while slot < end:
            total += vector[neighbours[slot]]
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
    weights = np.zeros(size)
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
            weights[row] += entry.real
            entry *= couplings[row]
    return weights


@kernel
def _sharpen(diagonal: Values, couplings: Values, eigenvalue: float, weights: Values) -> Values:
    """Double the filter's points until no eigenvalue is left on its slope."""
    points = np.int64(2)
    while points < MAX_CONTOUR_POINTS:
        points *= 2
        blunter, weights = weights, _tie_filter(diagonal, couplings, eigenvalue, points)
        for row in range(len(weights)):
            blunter[row] -= weights[row]
        if _dot(blunter, blunter) <= 1e-12 * _dot(weights, weights):
            break
    return weights
