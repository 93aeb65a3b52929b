"""Section 2.2 of the paper: linear message passing and a plain readout are one weighted sum of the features."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.readouts import READOUTS
from tests.graphs import batch_of, dressed, moved

graphs = st.builds(nx.gnp_random_graph, st.integers(1, 12), st.floats(0, 1), st.integers(0, 999)).map(dressed)

# The powers of D left and right of A, and the weight of node l after one step, from its degree and its neighbours'.
PROPAGATIONS = {
    "A": (0, 0, lambda own, around: own),
    "D^-½ A D^-½": (-0.5, -0.5, lambda own, around: sum(1 / np.sqrt(own * each) for each in around)),
    "A D^-1": (0, -1, lambda own, around: float(own > 0)),
    "D^-1 A": (-1, 0, lambda own, around: sum(1 / each for each in around)),
}


def passed(batch, name, steps):
    left, right, _ = PROPAGATIONS[name]
    h, degree = batch.x, batch.degree.clamp(min=1)[:, None]
    neighbours = replace(batch.sum_routes, self_weights=torch.zeros_like(degree))
    for _ in range(steps):
        h = degree**left * propagate(degree**right * h, neighbours)
    return h


@pytest.mark.parametrize("name", PROPAGATIONS)
@given(graphs)
def test_one_step_and_a_sum_weight_each_node_by_a_degree_statistic(name, graph):
    batch, weight = moved(batch_of(graph), torch.float64), PROPAGATIONS[name][2]
    weights = np.array([weight(graph.degree[node], [graph.degree[each] for each in graph[node]]) for node in graph])
    assert_allclose(READOUTS["sum"](5)(passed(batch, name, 1), batch)[0], weights @ batch.x.numpy(), atol=1e-9)


@pytest.mark.parametrize("name", PROPAGATIONS)
@given(graphs, st.integers(1, 3), st.sampled_from(["sum", "mean", "max"]))
def test_any_depth_and_plain_readout_is_a_weighted_sum_of_the_features(name, graph, steps, readout):
    batch, (left, right, _) = moved(batch_of(graph), torch.float64), PROPAGATIONS[name]
    w = torch.randn(5, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    h, adjacency = passed(batch, name, steps) @ w, nx.to_numpy_array(graph)
    degree = adjacency.sum(1).clip(min=1)
    u = degree[:, None] ** left * adjacency * degree**right
    r = {"sum": np.ones(h.shape), "mean": np.ones(h.shape) / len(h), "max": np.eye(len(h))[:, h.argmax(0).numpy()]}[
        readout
    ]
    c = np.linalg.matrix_power(u.T, steps) @ r
    assert_allclose(READOUTS[readout](4)(h, batch)[0], (c * (batch.x @ w).numpy()).sum(0), atol=1e-8)
