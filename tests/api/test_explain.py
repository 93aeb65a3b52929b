import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from matplotlib.image import imread
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import acgl
from acgl.data.formats.demo import motif_nodes
from acgl.data.read import read_graphs
from acgl.reporting.drawing import lay_out
from acgl.trainer.models.network_model import NetworkModel
from tests.api.conftest import QUICK, networks


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_contributions_find_the_planted_motifs(demo_run):
    explanation = acgl.explain(demo_run, "demo")
    assert roc_auc_score(motif_nodes(), explanation.nodes["contribution"]) >= 0.9
    ends = explanation.nodes.group_by("graph_id").agg(
        low=pl.min("adaptive_centrality"), high=pl.max("adaptive_centrality")
    )
    assert set(ends["low"]) == {0} and set(ends["high"]) == {1}
    assert explanation.predictions[explanation.drawn]["prediction"].n_unique() == 3
    # Only a motif's nodes can lie on no bridge.
    assert "bridge" in explanation.importance["measure"][:3]


def test_only_the_contribution_tells_chlorine_from_fluorine(molecule_run):
    nodes = acgl.explain(molecule_run, ["ClC(F)c1ccccc1"]).nodes.sort("node_id")
    assert nodes["adaptive_centrality"][0] == pytest.approx(nodes["adaptive_centrality"][2], abs=1e-4)
    towards_active = nodes["contribution"] * (1 if nodes["prediction"][0] else -1)
    assert towards_active[0] > towards_active[2] + 0.05


def test_contributions_add_up_to_the_change_from_average_nodes(molecules):
    run = acgl.train(molecules, target="size", readout="mean", extras="none", **QUICK | {"epochs": 60})
    explanation, model = acgl.explain(run, molecules, fold=0), NetworkModel.load(run.path / "fold-0")
    with torch.no_grad():
        average = model.decoder(model.network.head(model.network.norm(model.average_state[None]))).item()
    totals = explanation.nodes.group_by("graph_id", maintain_order=True).agg(pl.sum("contribution"))["contribution"]
    assert_allclose(totals, explanation.predictions["prediction"] - average, atol=0.03)
    assert totals.abs().max() > 0.3
    # This model reads no centrality.
    assert explanation.nodes["adaptive_centrality"].count() == 0 and explanation.importance["change"].max() == 0


def test_a_molecule_is_drawn_with_its_atoms_and_double_bonds(molecule_run, molecules):
    acgl.explain(molecule_run, molecules, graph="m0", out="why.svg")
    assert texts(Path("why.svg").read_text()).count("Cl") == 2
    assert pl.read_csv("why.nodes.csv")["graph_id"].to_list() == ["m0"] * 7
    assert pl.read_csv("why.importance.csv").height == 9
    drawing = lay_out(read_graphs(["[O-]C(=O)c1ccccc1N"]))
    assert len(drawing.lines) == 10 + 4 and [label for label in drawing.labels if label] == ["NH₂", "O", "OH"]


def test_any_graph_can_be_drawn(demo_run):
    graphs = [nx.empty_graph(1), nx.empty_graph(5), nx.complete_graph(9), nx.grid_graph([25, 25])]
    explanation = acgl.explain(demo_run, graphs, out="why.png", fold=0)
    assert imread("why.png").std() > 0.05
    assert set(explanation.nodes.filter(pl.col("graph_id") < 3)["adaptive_centrality"]) == {0.5}
    for position in range(4):
        places = lay_out(explanation.graphs.take(np.array([position]))).places
        assert len(np.unique(places.round(3), axis=0)) == len(graphs[position])


def test_users_text_stays_text():
    graphs = [nx.relabel_nodes(graph, {0: "<b>x</b>", 1: r"$\x$"}) for graph in networks()]
    for graph in graphs:
        graph.graph["y"] = f"<i>{graph.graph['y']}</i>"
    explanation = acgl.explain(acgl.train(graphs, **QUICK), graphs, graph=[1], out="why.html")
    page = Path("why.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>" not in page and "<i>" not in page
    explanation.save("why.svg")
    for svg in (Path("why.svg").read_text(), base64.b64decode(re.search('base64,([^"]*)', page)[1])):
        assert {"<b>x</b>", r"$\x$"} <= set(texts(svg))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": "m99"}, "has no graph 'm99'"),
        ({"graph": "m3"}, "not valid SMILES"),
        ({"out": "why.pdf"}, "End the name in"),
        ({"target": "size"}, "Unknown target"),
    ],
)
def test_mistakes_are_named(molecule_run, molecules, options, message):
    with pytest.raises(acgl.AcglError, match=message):
        acgl.explain(molecule_run, molecules, **options)
