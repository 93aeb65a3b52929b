"""A network gives the same outputs, gradients and statistics for merged nodes as for the real ones."""

import copy

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from acgl.config.settings import Settings
from acgl.data.read import read_graphs
from acgl.data.structure import offsets_of, owners
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.inputs.merging import distinct_rows, merge_alike
from acgl.trainer.nn.network import Network, Shapes
from acgl.trainer.nn.normalisation import measure_statistics
from tests.graphs import CPU, moved

SHAPES = [nx.star_graph(6), nx.complete_graph(5), nx.path_graph(15), nx.balanced_tree(3, 2), nx.empty_graph(3)]
MODELS = [
    ("sage", "acread"),
    ("gcn", "mean"),
    ("gin", "sum"),
    ("sgc", "centrality"),
    ("mlp", "acread"),
    ("linear", "mean"),
    ("raw", "acread"),
]


def encode(kind, extras=()):
    """Return symmetric graphs with inputs that say little, so that refinement has to do the telling apart."""
    random = np.random.default_rng(0)
    networks = []
    for shape in SHAPES * 2:
        network = nx.DiGraph() if kind == "directed" else nx.Graph()
        network.add_nodes_from((node, {"kind": "ab"[random.random() < 0.1]}) for node in shape)
        for ends in shape.edges:
            rare = random.random(2) < 0.1
            features = {} if kind == "plain" else {"bond": "ab"[int(rare[0])], "weight": 1.0 + rare[1]}
            network.add_edge(*ends, **features)
        networks.append(network)
    graphs = read_graphs(networks)
    centrality = 1.0 + (graphs.structure.degrees()[:, None] > 2)
    return Featurizer.fit(graphs, centrality, np.arange(len(graphs)), extras)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the kernels, and plain torch
@pytest.mark.parametrize("kind", ["plain", "weighted", "directed"])
@pytest.mark.parametrize(("encoder", "readout"), MODELS)
def test_merging_changes_no_output_gradient_or_statistic(encoder, readout, kind, dtype):
    # Without messages, two kinds of node would leave normalisation little but rounding to magnify.
    featurizer, encoded = encode(kind, ("degree",) if encoder == "mlp" else ())
    settings = Settings(encoder=encoder, readout=readout, measures=("degree",), width=8, layers=2)
    widths = {
        f"{name}_channels": featurizer.encoders[level].width for name, level in [("in", "node"), ("edge", "edge")]
    }
    torch.manual_seed(0)
    start = Network(settings, Shapes(**widths, graph_channels=0, max_nodes=15, outputs=0, directed=kind == "directed"))
    results = []
    rows = []
    for graphs in (encoded, merge_alike(encoded, settings)):
        network = copy.deepcopy(start).to(dtype)
        loader = Loader(graphs, CPU)
        batch = moved(loader.batch(np.arange(10)[::-1].copy()), dtype)
        outputs = network(batch)
        gradients = torch.autograd.grad(outputs.sin().mean(), list(network.parameters()), materialize_grads=True)
        running = copy.deepcopy(network.state_dict())
        measure_statistics(network, [batch])
        results.append([outputs, gradients, running, network.state_dict(), network(batch), loader.sizes])
        rows.append(len(batch.x))
    assert rows[1] < 0.8 * rows[0]
    tolerance = 2e-3 if dtype == torch.float32 else 1e-6
    assert_close(*results, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "options", [{"dropout": 0.1}, {"method": "infograph"}, {"encoder": "mine:Encoder"}, {"readout": "mine:Readout"}]
)
def test_dropout_unsupervised_losses_and_users_classes_get_real_nodes(options):
    _, encoded = encode("plain")
    assert merge_alike(encoded, Settings(**options)) is encoded


@given(st.lists(st.integers(0, 40), min_size=1, max_size=4), st.integers(0, 3), st.integers(0, 2**16))
def test_rows_are_grouped_if_they_are_equal_and_in_one_graph(sizes, columns, seed):
    table = np.random.default_rng(seed).integers(3, size=(sum(sizes), columns))
    found = distinct_rows([table], offsets_of(sizes))
    graph = owners(np.array(sizes))
    equal = (table[:, None] == table).all(2) & (graph[:, None] == graph)
    assert ((found.groups[:, None] == found.groups) == equal).all()
    assert (found.groups[found.rows] == np.arange(len(found.rows))).all()
    assert (owners(np.diff(found.offsets)) == graph[found.rows]).all()
