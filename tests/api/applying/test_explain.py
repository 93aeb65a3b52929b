import base64
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from matplotlib.collections import EllipseCollection
from matplotlib.image import imread
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import acgl
from acgl.data.formats.demo import motif_nodes
from acgl.reporting.drawing.colours import BLUE_TO_RED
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
    assert nodes["contribution"][0] > nodes["contribution"][2] + 0.05


def test_contributions_add_up_to_the_change_from_average_nodes(molecules):
    run = acgl.train(molecules, target="size", readout="mean", extras="none", **QUICK | {"epochs": 60})
    explanation, model = acgl.explain(run, molecules, fold=0), NetworkModel.load(run.path / "fold-0")
    with torch.no_grad():
        average = model.decoder(model.network.head(model.network.norm(model.average_state[None]))).item()
    totals = explanation.nodes.group_by("graph_id", maintain_order=True).agg(pl.sum("contribution"))["contribution"]
    assert_allclose(totals, explanation.predictions["prediction"] - average, atol=0.03)
    assert totals.abs().max() > 0.3
    assert_allclose(explanation.predictions["with_average_nodes"], average, atol=1e-4)
    # This model reads no centrality.
    assert explanation.nodes["adaptive_centrality"].count() == 0 and explanation.importance["change"].max() == 0


def discs(figure):
    """Return the discs of each panel of contributions."""
    panels = [axes for axes in figure.axes if axes.get_title().startswith("Contribution")]
    return [drawn for axes in panels for drawn in axes.collections if isinstance(drawn, EllipseCollection)]


def test_red_is_the_positive_class_on_one_scale_whatever_is_predicted(molecule_run):
    molecules = ["ClCc1ccccc1", "FCc1ccccc1"]
    explanation, predicted = acgl.explain(molecule_run, molecules), acgl.predict(molecule_run, molecules)
    assert explanation.predictions["prediction"].to_list() == predicted["prediction"].to_list() == [1, 0]
    assert_allclose(
        explanation.predictions["probability"], [predicted[0, "probability_1"], predicted[1, "probability_0"]]
    )
    assert explanation.predictions.select("plausible", "familiar").equals(predicted.select("plausible", "familiar"))
    assert set(explanation.nodes["towards"]) == {1}
    by_graph = [nodes["contribution"].to_numpy() for nodes in explanation.nodes.partition_by("graph_id")]
    assert by_graph[0].sum() > 0 > by_graph[1].sum()
    reach = explanation.nodes["contribution"].abs().max()
    for values, drawn in zip(by_graph, discs(explanation.figure()), strict=True):
        expected = BLUE_TO_RED((values[np.abs(values).argsort(kind="stable")] / reach + 1) / 2)
        assert_allclose(drawn.get_facecolor(), expected, atol=0.02)
    red, _, blue, _ = BLUE_TO_RED(1.0)
    assert red > 2 * blue


def test_one_graph_is_explained_without_the_others(molecule_run, molecules):
    explanation = acgl.explain(molecule_run, molecules, graph="m0", out="why.html")
    alone = acgl.explain(molecule_run, ["Clc1ccccc1"])
    assert_allclose(explanation.nodes["contribution"], alone.nodes["contribution"], atol=1e-6)
    assert_allclose(explanation.importance["change"], alone.importance["change"], atol=1e-6)
    assert pl.read_csv("why.nodes.csv")["graph_id"].to_list() == ["m0"] * 7
    assert pl.read_csv("why.importance.csv").height == 9
    assert re.search(r">0</td><td[^>]*>Cl<", Path("why.html").read_text(encoding="utf-8"))


def test_unreadable_graphs_are_not_dropped_in_silence(molecule_run, capsys):
    assert acgl.explain(molecule_run, ["CCCl", "C1CC"], fold=0).predictions["graph_id"].to_list() == [0]
    assert "Left out 1 graph that could not be read, such as 1: 'C1CC'" in capsys.readouterr().err


def test_without_rdkits_drawing_a_molecule_is_a_plain_network(molecule_run, monkeypatch, capsys):
    explanation = acgl.explain(molecule_run, ["CCCl"], fold=0)
    monkeypatch.setitem(sys.modules, "rdkit.Chem.Draw", None)
    figure = explanation.figure()
    assert sorted(text.get_text() for text in discs(figure)[0].axes.texts) == ["0", "1", "2"]
    assert "pip install rdkit" in capsys.readouterr().err


def test_any_graph_can_be_drawn(demo_run):
    graphs = [nx.empty_graph(1), nx.empty_graph(5), nx.complete_graph(9), nx.grid_graph([25, 25])]
    explanation = acgl.explain(demo_run, graphs, out="why.png", fold=0)
    assert imread("why.png").std() > 0.05
    assert set(explanation.nodes.filter(pl.col("graph_id") < 3)["adaptive_centrality"]) == {0.5}


def test_users_text_stays_text():
    graphs = [nx.relabel_nodes(graph, {0: "<b>x</b>", 1: r"$\x$"}) for graph in networks()]
    for graph in graphs:
        graph.graph["y"] = f"<i>{graph.graph['y']}</i>"
    explanation = acgl.explain(acgl.train(graphs, **QUICK), graphs, graph=[1], out="why.html")
    page = Path("why.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>" not in page and "<i>" not in page
    explanation.save("why.svg")
    assert {"<b>x</b>", r"$\x$"} <= set(texts(Path("why.svg").read_text()))
    for markup in (page, explanation._repr_html_()):
        images = [base64.b64decode(image) for image in re.findall('base64,([^"]*)', markup)]
        assert {"<b>x</b>", r"$\x$"} <= {text for image in images for text in texts(image)} and "<i>" not in markup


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
