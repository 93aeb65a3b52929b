import sys
from pathlib import Path

import networkx as nx
from numpy.testing import assert_array_equal

from acgl.pipeline.centralities import Centralities, centralities
from acgl.runtime.dask import connected
from tests.pipeline.kernels.test_networks import weighted
from tests.pipeline.oracles import structure_of


def test_a_cluster_computes_networks_and_an_own_measure_into_any_cache(cluster, any_cache, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("remote_measure.py").write_text("def inflow(graph):\n    return graph.in_degree(weight='weight')\n")
    structure = structure_of([weighted(nx.gnm_random_graph(30, 80, seed, directed=True)) for seed in range(3)])
    measures = ["closeness", "remote_measure:inflow", "random_walk"]
    local = centralities(structure, measures, cache="local", jobs=1)
    for reused in (0, 3):
        with (
            connected(cluster.address) as scheduler,
            Centralities(measures, cache=any_cache, scheduler=scheduler) as source,
        ):
            assert_array_equal(source.of(structure), local)
        assert source.reused == reused
