"""Eigenvector centrality, as the limit of NetworkX's iteration x ← (I + Aᵀ) x from equal values.

The limit exists on every graph, but without strong connection the iteration nears it far too slowly. So a directed
graph's strong components are visited from upstream down. A component *leads* if its spectral radius ρ is the graph's;
without cycles every node leads. After k steps a node holds about kᵈ (1 + ρ)ᵏ times a constant, where its *depth* d
counts the leading components on a path to it. Only the deepest nodes remain in the limit.

Values are kept as logarithms, since products along a path soon leave the range of a float.
"""

import math
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from acgl.data.structure import Indices, owners
from acgl.errors import AcglError
from acgl.pipeline.kernels.components import Values
from acgl.pipeline.kernels.hits import TIE, project
from acgl.pipeline.kernels.shard import Columns, Shard

RESIDUAL = 1e-12
MAX_POWER_STEPS = 1000
MAX_INVERSE_STEPS = 5000
MAX_DENSE_NODES = 200


def eigenvector(shard: Shard) -> Columns:
    """Return the limit, scaled to unit length in each graph. A node gains from the edges that point to it."""
    if shard.structure.directed:
        values = _directed_limits(shard)
    else:
        # The top eigenspace of A² joins those of A's eigenvalues λ and -λ. Adding A / λ cancels the second.
        projection = project(shard)
        values = projection.hubs * projection.singular_values + projection.authorities
    return {"eigenvector": shard.unit_length(values)}


class StrongComponent(NamedTuple):
    """The edges within a strong component of several nodes, which are numbered from 0."""

    size: int
    sources: Indices
    targets: Indices
    weights: Values

    def rescaled(self, factors: Values) -> "StrongComponent":
        """Return the component as it acts on values that are divided by `factors`. Its eigenvalues stay the same."""
        return self._replace(weights=self.weights * (factors[self.sources] / factors[self.targets]))

    def solve(self, shift: float, inflow: Values) -> Values:
        """Return the solution of shift · x = inflow + Aᵀ x, for a shift above the spectral radius."""
        if self.size <= MAX_DENSE_NODES:
            system = np.eye(self.size)
            system[self.targets, self.sources] = -self.weights / shift
            solution = np.linalg.solve(system, inflow)
        else:
            steps = csc_array((self.weights / shift, (self.targets, self.sources)), shape=(self.size, self.size))
            solution = spsolve(eye_array(self.size, format="csc") - steps, inflow)
        return np.maximum(solution, inflow) / shift  # rounding must leave no value negative


class Perron(NamedTuple):
    """A strong component's spectral radius and positive eigenvector."""

    radius: float
    logs: Values
    """The logarithms of the eigenvector."""
    balanced: StrongComponent
    """The component rescaled by that vector, so that the weights into each node sum to the radius."""


def _perron(component: StrongComponent) -> Perron:
    """Rescale a component until the weights into all nodes have the same sum. Those sums always enclose the radius.

    Power steps are cheap and settle a well-connected component. Inverse steps settle the rest, such as long cycles.
    """
    logs = np.zeros(component.size)
    power_steps = min(2 * component.size, MAX_POWER_STEPS)
    for step in range(power_steps + MAX_INVERSE_STEPS):
        sums = np.bincount(component.targets, component.weights, component.size)
        ceiling = sums.max()
        if sums.min() >= ceiling * (1 - RESIDUAL):
            return Perron(ceiling, logs, component)
        if step < power_steps:
            factors = np.sqrt(sums / ceiling)  # half a step, since whole ones would go round a cycle for ever
        else:
            factors = component.solve(ceiling * (1 + RESIDUAL / 10), np.full(component.size, ceiling))
        component = component.rescaled(factors)
        logs += np.log(factors / factors.max())
    raise AcglError("The eigenvector did not converge. Leave it out of --measures: katz and pagerank are alike.")


def _directed_limits(shard: Shard) -> Values:
    matrix = shard.matrix
    _, labels = connected_components(matrix, connection="strong")
    sources = owners(np.diff(matrix.indptr))
    values = np.empty(len(labels))
    for first, last in pairwise(shard.structure.node_offsets.tolist()):
        edges = slice(matrix.indptr[first], matrix.indptr[last])
        values[first:last] = _limit(
            labels[first:last], sources[edges] - first, matrix.indices[edges] - first, matrix.data[edges]
        )
    return values


def _limit(labels: Indices, sources: Indices, targets: Indices, weights: Values) -> Values:
    """Return one directed graph's limit, given a label for each node's strong component."""
    members: dict[int, list[int]] = {}
    for node, label in enumerate(labels.tolist()):
        members.setdefault(label, []).append(node)
    inner_edges: dict[int, list[int]] = {}
    arrivals: dict[int, list[tuple[int, int, float]]] = {label: [] for label in members}
    upstream: dict[int, list[int]] = {label: [] for label in members}
    columns = (sources, targets, labels[sources], labels[targets], np.log(weights))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for edge, (source, target, source_label, target_label, log_weight) in enumerate(rows):
        if source_label == target_label:
            inner_edges.setdefault(target_label, []).append(edge)
        else:
            arrivals[target_label].append((source, target, log_weight))
            upstream[target_label].append(source_label)

    perrons = {}
    for label, edges in inner_edges.items():
        inner_sources, inner_targets = np.searchsorted(members[label], [sources[edges], targets[edges]])
        perrons[label] = _perron(StrongComponent(len(members[label]), inner_sources, inner_targets, weights[edges]))
    radius = max((perron.radius for perron in perrons.values()), default=0.0)

    depths = [0] * len(labels)
    logs = [0.0] * len(labels)
    for label in TopologicalSorter(upstream).static_order():
        depth = max((depths[source] for source, _, _ in arrivals[label]), default=0)
        inflow = dict.fromkeys(members[label], -math.inf if depth else 0.0)  # the start's own 1 counts only at depth 0
        for source, target, log_weight in arrivals[label]:
            if depths[source] == depth:
                inflow[target] = np.logaddexp(inflow[target], logs[source] + log_weight)
        leads, values = _settle(perrons.get(label), radius, list(inflow.values()))
        for node, value in zip(inflow, values, strict=True):
            depths[node] = depth + leads
            logs[node] = value
    deepest = np.where(np.equal(depths, max(depths)), logs, -np.inf)
    return np.exp(deepest - deepest.max())


def _settle(perron: Perron | None, radius: float, inflow: list[float]) -> tuple[bool, list[float] | Values]:
    """Return whether a strong component leads, and the logarithms of its values, given those of its inflow.

    A single node has no `perron`. `radius` is the whole graph's.
    """
    if perron is None:
        return (False, [inflow[0] - math.log(radius)]) if radius else (True, inflow)
    balanced = perron.balanced
    rescaled = np.array(inflow) - perron.logs
    if perron.radius < radius * (1 - TIE):
        values = balanced.solve(radius, np.exp(rescaled - rescaled.max()))
        return False, np.log(np.maximum(values, np.finfo(float).tiny)) + rescaled.max() + perron.logs
    # The inflow counts as far as it lies along the eigenvector of the reversed edges.
    reverse = _perron(balanced._replace(sources=balanced.targets, targets=balanced.sources)).logs
    return True, perron.logs + np.logaddexp.reduce(reverse + rescaled) - np.logaddexp.reduce(reverse)
