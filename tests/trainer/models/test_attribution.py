import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import acgl
from acgl.data.read import read_graphs
from acgl.trainer.models.attribution import STEPS, node_shares
from acgl.trainer.models.run_models import RunModels
from tests.api.conftest import QUICK


@pytest.mark.parametrize(("readout", "directed"), [("acread", False), ("acread", True), ("kerread", False)])
def test_shortcuts_give_the_gradients_of_pooling_at_every_step(readout, directed):
    networks = [nx.gnm_random_graph(7, 9 + seed % 2, seed, directed) for seed in range(12)]
    for number, network in enumerate(networks):
        network.graph["y"] = "ab"[number % 2]
    run = RunModels.of_run(acgl.train(networks, readout=readout, **QUICK), 0, torch.device("cpu"))
    graphs = read_graphs(networks)
    centrality = np.random.default_rng(0).random((graphs.structure.num_nodes, len(run.measures)))
    shares = node_shares(run, graphs, centrality, 0, np.ones(len(graphs), np.int64))

    ((model, loader),) = run.loaders(graphs, centrality)
    assert model.network.with_peaks == directed
    batch = loader.batch(np.arange(len(graphs)))
    change = model.network.encoder(batch).detach() - model.average_state
    expected = 0
    for share in (np.arange(STEPS) + 0.5) / STEPS:
        states = (model.average_state + share * change).requires_grad_()
        logits = model.network.head(model.network.pool(states, batch))
        (logits[:, 1] - logits[:, 0]).sum().backward()
        expected += (states.grad * change).sum(1) / STEPS
    assert_allclose(shares.contributions, expected, atol=1e-4 * expected.abs().max().item())
    assert_allclose(shares.with_own_nodes, run.outputs(graphs, centrality)[:, :, 0], atol=1e-5)
