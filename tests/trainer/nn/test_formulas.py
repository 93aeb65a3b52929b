"""Readouts, layers and losses against their equations, written out graph by graph in float64."""

import copy
import math
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric import nn as pyg

from acgl.trainer.inputs.featurizer import standardize
from acgl.trainer.nn.encoders import SGC, GCNLayer, GINLayer, SAGELayer
from acgl.trainer.nn.readouts.acread import ACReadout, FixedCentrality
from acgl.trainer.nn.readouts.janossy import JanossyGRU
from acgl.trainer.nn.readouts.kerread import KerRead
from acgl.trainer.nn.readouts.sread import SRead
from acgl.trainer.training.augment import AUGMENTATIONS
from acgl.trainer.training.objectives import InfoGraph, nt_xent
from tests.graphs import AWKWARD, FEATURES, LARGE, ORDINARY, batch_of, dressed, moved, network_of

GRAPHS = [ORDINARY, *AWKWARD, LARGE]
BATCH = batch_of(*GRAPHS)
SIZES = BATCH.segments.sizes.tolist()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def states(channels=8):
    return torch.randn(len(BATCH.x), channels, dtype=torch.float64)


def unfolded_acread(readout, h, centrality):
    deviation = centrality.std(0, correction=0)
    varies = deviation > 1e-5 * centrality.mean(0)
    c = torch.where(varies, (centrality - centrality.mean(0)) / deviation, 0) * readout.w
    heads = [
        torch.softmax((c @ query) @ (c @ key).T / math.sqrt(16), dim=1) @ (c @ value)
        for query, key, value in zip(readout.query, readout.key, readout.value, strict=True)
    ]
    scores = torch.cat(heads, dim=1) @ readout.out.flatten(0, 1)
    if readout.score is not None:
        scores = scores @ readout.score
    return ((scores.softmax(0) if readout.softmax else scores) * h).sum(0)


@pytest.mark.parametrize(
    ("dtype", "heads", "combine", "softmax"),
    list(product([torch.float32, torch.float64], [1, 8], ["hadamard", "linear"], [True, False])),
)
def test_folded_acread_equals_the_papers_equations_in_values_and_gradients(dtype, heads, combine, softmax):
    """float32 takes the fused kernels, and float64 the path of other devices."""
    plain = ACReadout(70, 3, heads, combine, softmax).double()
    torch.nn.init.uniform_(plain.w, 0.5, 1.5)
    folded, h = copy.deepcopy(plain).to(dtype), states(70).requires_grad_()
    own_h, pull = h.detach().to(dtype).requires_grad_(), torch.randn(len(GRAPHS), 70, dtype=torch.float64)

    expected = torch.stack(
        [
            unfolded_acread(plain, *own)
            for own in zip(h.split(SIZES), BATCH.centrality.double().split(SIZES), strict=True)
        ]
    )
    actual = folded(own_h, moved(BATCH, dtype)).double()

    gradients = torch.autograd.grad(actual, [own_h, *folded.parameters()], pull)
    expected_gradients = torch.autograd.grad(expected, [h, *plain.parameters()], pull)
    for got, wanted in zip([actual, *gradients], [expected, *expected_gradients], strict=True):
        assert_close(got.double(), wanted, rtol=0, atol=3e-5 * float(wanted.detach().abs().max()))


def test_a_column_that_is_constant_but_for_rounding_becomes_zero():
    values = np.array([[0.1 + 0.2, 1, 0], [0.3, 2, 0], [0.3, 6, 0]])
    standardized, mean, deviation = standardize(values, np.array([0, 3]))
    assert (standardized[:, [0, 2]] == 0).all()
    np.testing.assert_allclose(standardized[:, 1], np.array([-2, -1, 3]) / math.sqrt(14 / 3), rtol=1e-6)
    np.testing.assert_allclose([mean[0, 1], deviation[0, 1]], [3, math.sqrt(14 / 3)])


def test_a_fixed_centrality_sums_to_one_and_is_uniform_where_all_zero():
    weights = FixedCentrality(4).node_weights(batch_of(dressed(nx.star_graph(3)), dressed(nx.empty_graph(2))))
    assert_close(weights, torch.tensor([1 / 2, 1 / 6, 1 / 6, 1 / 6, 1 / 2, 1 / 2]))


def test_kerread_matches_its_formula():
    readout, h = KerRead(8).double(), states()
    torch.nn.init.uniform_(readout.scales, 0.5, 2)
    torch.nn.init.constant_(readout.log_beta, 0.4)
    for actual, own in zip(readout(h, BATCH), h.split(SIZES), strict=True):
        hidden = readout.before(own)
        centres = [scale * readout.centre(hidden)[:, 0] for scale in readout.scales]
        z = torch.stack(
            [torch.exp(-(column - centre).norm() / math.exp(0.4)) for centre in centres for column in hidden.T]
        )
        assert_close(actual, readout.after(z / z.norm()))


def test_kerread_does_not_underflow_when_all_distances_are_large():
    readout = KerRead(8)
    assert not torch.allclose(readout(1e4 * states().float(), BATCH)[-1], readout.after(torch.zeros(32)))


def test_sread_matches_its_formula():
    readout, h = SRead(8).double().eval(), states()
    expected, losses = torch.zeros(len(GRAPHS), 4, 8, dtype=torch.float64), []
    for state, graph in zip(h, BATCH.batch, strict=True):
        distances = [1 - float(state @ each / state.norm() / each.norm()) for each in readout.prototypes.detach()]
        expected[graph, np.argmin(distances)] += state
        losses.append(-0.01 * math.log(sum(math.exp(-distance / 0.01) for distance in distances)))
    assert_close(readout(h, BATCH), expected.flatten(1))
    assert readout.auxiliary_loss(h, BATCH).item() == pytest.approx(np.mean(losses))


def test_janossy_gru_stops_at_each_graphs_true_length():
    readout, h = JanossyGRU(8).double(), states()
    expected = torch.cat([readout.gru(own)[1] for own in h.split(SIZES)])
    assert_close(readout.read(h, BATCH.segments), expected)


def test_infograph_matches_a_loop_over_pairs():
    network, batch = network_of().double().eval(), moved(BATCH, torch.float64)
    objective, h = InfoGraph(network, 16).double(), network.encoder(batch)
    own, others = [], []
    for (node, owner), (number, graph) in product(
        zip(objective.node(h), batch.batch, strict=True), enumerate(objective.graph(network.pool(h, batch)))
    ):
        agreement = (node @ graph).item()
        own.append(math.log1p(math.exp(-agreement))) if owner == number else others.append(
            math.log1p(math.exp(agreement))
        )
    assert objective(network, batch, None).item() == pytest.approx(np.mean(own) + np.mean(others))


def test_graphcl_loss_matches_a_loop_over_pairs():
    views, losses = torch.randn(10, 6, dtype=torch.float64), []
    for anchor in range(10):
        likeness = [math.exp(F.cosine_similarity(views[anchor], other, dim=0) / 0.2) for other in views]
        losses.append(-math.log(likeness[(anchor + 5) % 10] / (sum(likeness) - likeness[anchor])))
    assert nt_xent(views[:5], views[5:]).item() == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("augment", AUGMENTATIONS)
def test_a_view_is_changed_but_keeps_its_graphs_apart_and_its_nodes_centralities(augment):
    view = augment(BATCH)
    assert view.num_graphs == len(GRAPHS) and view.segments.sizes.min() >= 1
    assert (view.batch[view.edges[:, 0]] == view.batch[view.edges[:, 1]]).all()
    assert (view.edges[:, 0] != view.edges[:, 1]).all() and len(view.edge_x) == len(view.edges)
    assert not (torch.equal(view.x, BATCH.x) and torch.equal(view.edges, BATCH.edges))
    unmasked = view.x.any(1)
    originals = torch.cdist(view.x[unmasked], BATCH.x).argmin(1)
    assert torch.equal(view.standardized[unmasked], BATCH.standardized[originals])
    assert unmasked[view.batch == len(GRAPHS) - 1].sum() in (56, 70)


def test_layers_equal_pygs():
    h, plain = states().float(), batch_of(*GRAPHS, edge_features=False)

    gcn, reference = GCNLayer(8, 0), pyg.GCNConv(8, 8, bias=False)
    reference.lin.weight = gcn.linear.weight
    assert_close(gcn(h, plain), reference(h, plain.edge_index))

    sage, reference = SAGELayer(8, 0), pyg.SAGEConv(8, 8, bias=False)
    reference.lin_l.weight, reference.lin_r.weight = sage.neighbours.weight, sage.own.weight
    assert_close(sage(h, plain), reference(h, plain.edge_index))

    gin = GINLayer(8, 0)
    reference = pyg.GINConv(gin.mlp)
    assert_close(gin(h, plain), reference(h, plain.edge_index))

    gine = GINLayer(8, 3)
    reference = pyg.GINEConv(gine.mlp)
    assert_close(gine(h, BATCH), reference(h, BATCH.edge_index, gine.edge_linear(BATCH.edge_attr)))

    sgc, reference = SGC(FEATURES, 8, layers=2), pyg.SGConv(FEATURES, 8, K=2)
    reference.lin = sgc.linear
    assert_close(sgc(plain), reference(plain.x, plain.edge_index))
