"""Networks learn from the direction and the weights of edges, and from nothing about how they were written down."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

from acgl.config.settings import Settings
from acgl.data.graphset import Fold
from acgl.data.read import read_graphs
from acgl.pipeline.centralities import uncached_centralities
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.batch import NOWHERE, Routes
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.inputs.weights import compress
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.nn.ops.attention import attend
from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.pooling import within_two_hops
from acgl.trainer.training.augment import AUGMENTATIONS
from acgl.trainer.training.fit_fold import fit_network
from tests.graphs import CPU

PASSING_MESSAGES = ("gcn", "sage", "sgc", "gat", "gin", "unet")
MEASURES = ("pagerank", "closeness", "strength", "negative_strength")


def twins(difference, seed):
    """Return a graph of each class. Their nodes are all alike, and without direction and weights so are their edges."""
    random = np.random.default_rng(seed)
    tree = nx.barabasi_albert_graph(int(random.integers(8, 12)), 1, seed=seed)
    graphs = []
    for label in (0, 1):
        graph = nx.DiGraph(label=label) if difference == "direction" else nx.Graph(label=label)
        graph.add_nodes_from(tree, present=1.0)
        for older, newer in tree.edges:
            if difference == "direction":
                graph.add_edge(*((older, newer) if label else (newer, older)))
            else:
                graph.add_edge(older, newer, weight=random.uniform(1, 2) * {"size": 5, "sign": -1}[difference] ** label)
        graphs.append(graph)
    return graphs


@pytest.mark.parametrize("encoder", PASSING_MESSAGES)
@pytest.mark.parametrize("difference", ["direction", "size", "sign"])
def test_the_encoder_learns_a_class_that_only_the_edges_show(encoder, difference):
    graphs = read_graphs([graph for seed in range(36) for graph in twins(difference, seed)])
    settings = Settings(encoder=encoder, readout="sum", extras=(), measures="degree", width=16, layers=2, epochs=25)
    settings = replace(settings, learning_rate=0.02, weight_decay=0.0)
    nothing = np.ones((graphs.structure.num_nodes, 1))
    problem = Problem(graphs=graphs, centrality=nothing, settings=settings, task=Task.infer(graphs))
    fitted = fit_network(problem, Fold(np.arange(32), np.arange(32, 72)), CPU)
    assert fitted.model.featurizer.encoders["node"].width == 1
    assert (fitted.outputs[:, 0].argmax(1) == np.arange(40) % 2).mean() >= 0.95


def flows(kind, scale=1.0, order=None):
    """Return graphs of one size with signed weights over twelve orders of magnitude, perhaps listed in a new order."""
    random = np.random.default_rng(0)
    graphs = []
    for seed in range(6):
        pairs = list(nx.gnm_random_graph(9, 16, seed=seed, directed=kind is nx.DiGraph).edges)
        weights = scale * 10 ** random.uniform(-6, 6, 16) * random.choice([1, 1, -1], 16)
        rows = np.arange(16) if order is None else order.permutation(16)
        graph = kind()
        graph.add_nodes_from(range(9) if order is None else order.permutation(9).tolist())
        graph.add_weighted_edges_from((*pairs[row], weights[row]) for row in rows)
        graphs.append(graph)
    return read_graphs(graphs)


def untrained(graphs, encoder="sage"):
    """Return a new model with all extras, and all the graphs as one batch."""
    settings = Settings(encoder=encoder, measures=MEASURES, width=8)
    centrality = uncached_centralities(graphs.structure, MEASURES)
    featurizer, encoded = Featurizer.fit(graphs, centrality, np.arange(4), settings.extras)
    torch.manual_seed(0)
    return NetworkModel(settings, featurizer, None, 9).eval(), Loader(encoded, CPU).batch(np.arange(len(graphs)))


@pytest.mark.parametrize("encoder", PASSING_MESSAGES)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_order_and_the_unit_of_weights_change_nothing(encoder, kind):
    model, batch = untrained(flows(kind), encoder)
    for rewritten in (flows(kind, scale=3e-9), flows(kind, order=np.random.default_rng(1))):
        other_model, other_batch = untrained(rewritten, encoder)
        assert_close(other_model(other_batch), model(batch), rtol=1e-3, atol=1e-3 * model(batch).std().item())


def test_a_saved_model_keeps_direction_and_the_unit_of_weights(tmp_path):
    graphs = flows(nx.DiGraph)
    model, batch = untrained(graphs)
    model.save(tmp_path)
    loaded = NetworkModel.load(tmp_path)
    assert loaded.featurizer.weight_unit == np.median(np.abs(graphs.structure.weights[: 4 * 16]))
    assert_close(loaded(batch), model(batch))


def test_compressed_weights_keep_their_sign_and_stay_apart():
    weights = 7 * np.array([-np.e, 1, np.e**-9, np.e**9, np.e**-19])
    assert_allclose(compress(weights, 7), [-2, 1, 0.1, 10, 0.05], rtol=1e-6)


@pytest.mark.parametrize("into", [(0, 0), (0, NOWHERE), (NOWHERE, 1), (2, 1)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the kernel, and plain torch
@pytest.mark.parametrize("with_edge_states", [False, True])
def test_propagation_is_a_product_with_the_adjacency_matrix(into, dtype, with_edge_states):
    torch.manual_seed(0)
    edges = torch.tensor(list(nx.gnm_random_graph(7, 20, seed=0, directed=True).edges))
    h, edge_h, weights = (torch.randn(size, dtype=dtype, requires_grad=True) for size in ((7, 5), (20, 5), (20,)))
    diagonals, scales = torch.randn(2, 7, 1 + max(into), dtype=dtype)
    inputs = (h, edge_h) if with_edge_states else (h, weights)
    matrix = h.new_zeros(7, 7).index_put(tuple(edges.T), weights)
    states = h.new_zeros(7, 7, 5).index_put(tuple(edges.T), edge_h)
    sums = [diagonal[:, None] * h for diagonal in diagonals.T]
    for side, place in enumerate(into):
        messages = (h[:, None] + states.transpose(0, side)).relu() if with_edge_states else h[:, None].expand(7, 7, 5)
        if place != NOWHERE:
            sums[place] += torch.einsum("i,ji,jic->ic", scales[:, place], matrix.transpose(0, side), messages)
    expected = torch.cat(sums, dim=1)
    routes = Routes(edges, weights.detach() if with_edge_states else weights, into, diagonals, scales)
    found = propagate(h, routes, edge_h if with_edge_states else None)
    slopes = torch.randn_like(expected)
    assert_close(found, expected)
    assert_close(torch.autograd.grad(found, inputs, slopes), torch.autograd.grad(expected, inputs, slopes))


def test_attention_on_large_graphs_counts_equal_nodes():
    torch.manual_seed(0)
    sizes = [1200, 1, 30]
    keys = torch.randn(20, 9)[torch.randint(20, (sum(sizes),))]
    similarity = (torch.randn(1, 9, 9) / 3).requires_grad_()
    found = attend(keys, similarity, Segments(np.array(sizes), CPU))
    expected = torch.cat([(rows @ similarity[0] @ rows.T).softmax(1) @ rows for rows in keys.split(sizes)])
    slopes = torch.randn_like(found) / 30
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(mixed, similarity, slopes) for mixed in (found, expected)), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_users_encoder_sees_each_arc_with_its_weight(kind):
    graphs = flows(kind)
    model, batch = untrained(graphs)
    expected = torch.zeros(54, 54)
    weights = compress(graphs.structure.weights, model.featurizer.weight_unit)
    expected[tuple(graphs.structure.union_edges().T)] = torch.from_numpy(weights)
    found = torch.zeros(54, 54).index_put(tuple(batch.edge_index), batch.edge_weight, accumulate=True)
    assert_close(found, expected if kind is nx.DiGraph else expected + expected.T)


def test_pooling_joins_nodes_along_their_edges():
    _, batch = untrained(flows(nx.DiGraph))
    edges = torch.tensor([[0, 1], [1, 2], [3, 1]])
    pooled = within_two_hops(replace(batch, edges=edges, weights=torch.tensor([2.0, -3, 1])), torch.arange(54) != 1)
    assert pooled.edges.tolist() == [[0, 1], [2, 1]]
    assert_close(pooled.weights, torch.tensor([-6.0, -3]).asinh())


@pytest.mark.parametrize("augment", AUGMENTATIONS)
def test_a_damaged_view_keeps_its_direction_and_each_edges_weight(augment):
    _, batch = untrained(flows(nx.DiGraph))
    view = augment(replace(batch, edge_x=batch.weights[:, None]))
    assert view.directed and len(view.edges) == len(view.weights) > 0
    assert view.weights.equal(view.edge_x[:, 0])


def test_negative_centralities_stay_apart_from_positive_ones():
    graphs = read_graphs([nx.path_graph(3)])
    _, encoded = Featurizer.fit(graphs, np.array([[-4.0], [0], [4]]), np.arange(1), ("features", "statistics"))
    assert_allclose(encoded.node.numeric[:, 0], [-(1.5**0.5), 0, 1.5**0.5], rtol=1e-6)


def test_all_of_two_thousand_named_nodes_are_told_apart():
    graphs = read_graphs([nx.path_graph([f"region {number}" for number in range(2000)])] * 4)
    featurizer, _ = Featurizer.fit(graphs, np.ones((8000, 1)), np.arange(4), ())
    assert len(featurizer.encoders["node"].vocabularies[graphs.schema.node_names.feature]) == 2000
