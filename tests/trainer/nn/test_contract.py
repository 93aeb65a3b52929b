"""What every encoder and readout has to do, in every combination."""

from dataclasses import replace
from itertools import product

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.readouts import READOUTS
from tests.graphs import AWKWARD, LARGE, ORDINARY, batch_of, dressed, moved, network_of, shuffled

ORDER_DEPENDENT = ("janossy-mlp", "janossy-gru")
LOOSE = {"atol": 2e-4, "rtol": 1e-3}


@pytest.mark.parametrize(("encoder", "readout"), list(product(ENCODERS, READOUTS)))
def test_contract(encoder, readout):
    network = network_of(encoder, readout)

    for graphs in ([*AWKWARD, ORDINARY], AWKWARD[:1], AWKWARD[1:2]):
        network.zero_grad()
        batch = batch_of(*graphs)
        batch = replace(batch, x=batch.x.requires_grad_())
        h = network.encoder(batch)
        pooled = network.pool(h, batch)
        assert h.shape == (len(batch.x), network.node_channels)
        assert pooled.shape == (len(graphs), network.embedding_channels)
        (pooled.square().sum() + network.auxiliary_loss(h, batch)).backward()
        assert pooled.isfinite().all() and batch.x.grad.isfinite().all()
        assert all(weight.grad.isfinite().all() for weight in network.parameters() if weight.grad is not None)

    network.eval()
    with torch.no_grad():
        alone = network.embed(batch_of(ORDINARY))
        assert_close(network.embed(batch_of(LARGE, ORDINARY, *AWKWARD))[1:2], alone, **LOOSE)
        if readout not in ORDER_DEPENDENT:
            assert_close(network.embed(batch_of(shuffled(ORDINARY))), alone, **LOOSE)


@pytest.mark.parametrize(("encoder", "readout"), [*product(ENCODERS, ["sum"]), *product(["linear"], READOUTS)])
def test_every_node_can_influence_the_output(encoder, readout):
    """The graph is longer than Janossy's padding. A copy per node has that one node changed."""
    graph = dressed(nx.path_graph(15))
    batch = moved(batch_of(*[graph] * 16), torch.float64)
    batch.x.view(16, 15, -1)[torch.arange(15), torch.arange(15)] += 30
    with torch.no_grad():
        pooled = network_of(encoder, readout).double().eval().embed(batch)
    assert ((pooled[:15] - pooled[15]).abs().amax(1) > 1e-7).all()


@pytest.mark.parametrize(
    ("encoder", "uses"), [("gcn", True), ("gin", True), ("sage", True), ("gat", True), ("unet", True), ("mlp", False)]
)
def test_edge_features_are_used(encoder, uses):
    network, batch = network_of(encoder).eval(), batch_of(ORDINARY)
    changed = not torch.allclose(network.embed(batch), network.embed(replace(batch, edge_x=-batch.edge_x)))
    assert changed == uses


def test_unet_keeps_symmetric_nodes_together():
    """With equal features, a top-k cut would go through ties and depend on node order."""
    graph = dressed(nx.balanced_tree(2, 3))
    nx.set_node_attributes(graph, dict.fromkeys(graph, graph.nodes[0]["x"]), "x")
    network = network_of("unet", "sum", edge_features=False).eval()
    pooled = network.embed(batch_of(*(shuffled(graph, seed) for seed in range(6)), edge_features=False))
    assert_close(pooled, pooled[:1].expand_as(pooled), **LOOSE)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize(("encoder", "readout"), [*product(ENCODERS, ["acread"]), *product(["gcn"], READOUTS)])
def test_cuda_agrees_with_the_cpu(encoder, readout):
    network, batch = network_of(encoder, readout).eval(), batch_of(ORDINARY, LARGE, *AWKWARD)
    expected, on_gpu = network.embed(batch), moved(batch, torch.device("cuda"))
    assert_close(network.cuda().embed(on_gpu).cpu(), expected, atol=5e-3, rtol=5e-3)
    network.train().embed(on_gpu).square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters() if weight.grad is not None)
