import networkx as nx
import numpy as np
import pytest

from acgl.data.read import read_graphs
from acgl.trainer.inputs import loader
from acgl.trainer.inputs.featurizer import Featurizer
from tests.graphs import CPU


@pytest.mark.parametrize("limit", [0, 1000], ids=["per batch", "at the start"])
def test_categories_become_one_hot_columns_and_an_unknown_one_has_none(limit, monkeypatch):
    monkeypatch.setattr(loader, "_MAX_DENSE_VALUES", limit)
    networks = [nx.path_graph(2), nx.path_graph(2)]
    for network, kinds in zip(networks, ["ab", "cb"], strict=True):
        nx.set_node_attributes(network, {0: {"kind": kinds[0], "size": 0.5}, 1: {"kind": kinds[1], "size": 2.5}})
    _, encoded = Featurizer.fit(read_graphs(networks), np.ones((4, 1)), np.arange(1), ())
    batch = loader.Loader(encoded, CPU).batch(np.array([1, 0]))
    assert batch.x.tolist() == [[0, 0, -1], [0, 1, 1], [1, 0, -1], [0, 1, 1]]
