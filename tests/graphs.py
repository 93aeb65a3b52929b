"""Small graphs as batches, with centralities from NetworkX rather than from the pipeline."""

from dataclasses import fields, replace

import networkx as nx
import numpy as np
import torch

from acgl.config.settings import Settings
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.featurizer import standardize
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.network import Network, Shapes

CPU = torch.device("cpu")
FEATURES, EDGE_FEATURES = 5, 3
MEASURES = ("degree", "closeness", "harmonic")


def dressed(graph, seed=0):
    """Give the nodes and edges random features."""
    graph, random = nx.convert_node_labels_to_integers(graph), np.random.default_rng(seed)
    nx.set_node_attributes(graph, {node: random.normal(size=FEATURES) for node in graph}, "x")
    nx.set_edge_attributes(graph, {edge: random.normal(size=EDGE_FEATURES) for edge in graph.edges}, "x")
    return graph


def shuffled(graph, seed=0):
    return nx.relabel_nodes(graph, dict(enumerate(np.random.default_rng(seed).permutation(len(graph)).tolist())))


def batch_of(*graphs, edge_features=True):
    segments = Segments(np.array([len(graph) for graph in graphs]), CPU)
    x, edges, edge_x, centrality = [], [], [], []
    for graph, start in zip(graphs, segments.offsets, strict=False):
        measures = [
            measure(graph) for measure in (nx.degree_centrality, nx.closeness_centrality, nx.harmonic_centrality)
        ]
        x += [graph.nodes[node]["x"] for node in sorted(graph)]
        centrality += [[measure[node] for measure in measures] for node in sorted(graph)]
        edges += [(u + start, v + start) for u, v in graph.edges]
        edge_x += [values for _, _, values in graph.edges(data="x")]
    return Batch(
        segments=segments,
        x=torch.tensor(np.array(x)).float(),
        edges=torch.tensor(edges, dtype=torch.long).view(-1, 2),
        edge_x=torch.tensor(np.array(edge_x)).float().view(-1, EDGE_FEATURES) if edge_features else None,
        graph_x=torch.zeros(len(graphs), 0),
        centrality=torch.tensor(centrality).float(),
        standardized=torch.from_numpy(standardize(np.array(centrality, float), segments.offsets)[0]),
    )


def moved(batch, target):
    """Return the batch on another device, or with its floats in another type."""
    tensors = {each.name: value for each in fields(batch) if torch.is_tensor(value := getattr(batch, each.name))}
    if isinstance(target, torch.dtype):
        return replace(
            batch, **{name: value.to(target) for name, value in tensors.items() if value.is_floating_point()}
        )
    return replace(
        batch,
        segments=Segments(batch.segments.sizes, target),
        **{name: value.to(target) for name, value in tensors.items()},
    )


def network_of(encoder="gcn", readout="acread", outputs=0, edge_features=True, **settings):
    torch.manual_seed(0)
    measures = MEASURES[:1] if readout == "centrality" else MEASURES
    chosen = Settings(
        **{"encoder": encoder, "readout": readout, "width": 16, "extras": (), "measures": measures} | settings
    )
    shapes = Shapes(
        in_channels=FEATURES,
        edge_channels=EDGE_FEATURES * edge_features,
        graph_channels=0,
        max_nodes=12,
        outputs=outputs,
    )
    return Network(chosen, shapes)


ORDINARY = dressed(nx.gnm_random_graph(11, 16, seed=1), 1)
LARGE = dressed(nx.random_labeled_tree(70, seed=2), 2)
AWKWARD = [
    dressed(graph, 3 + seed)
    for seed, graph in enumerate(
        (
            nx.empty_graph(1),
            nx.empty_graph(4),
            nx.complete_graph(5),
            nx.disjoint_union(nx.path_graph(3), nx.star_graph(4)),
        )
    )
]
