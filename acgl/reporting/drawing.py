"""One graph on a pair of axes, with its nodes coloured. A molecule is drawn as its structural formula."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.runtime.console import note

_MOST_LABELLED = 120
_MOST_FOR_STRESS_LAYOUT = 400
_MOST_CHARACTERS = 8
_PANEL_POINTS = 250


@dataclass(frozen=True)
class Drawing:
    """Where a graph's nodes and lines go, and the nodes' labels. The unit of length is a typical edge."""

    places: Floats
    lines: Floats
    """[lines, 2 ends, 2 coordinates]"""
    labels: list[str]


def lay_out(graph: GraphSet) -> Drawing:
    """Place the nodes of a set of one graph."""
    smiles = graph.annotations["smiles"][0] if "smiles" in graph.annotations.columns else None
    if smiles and not find_spec("rdkit"):
        note("To draw molecules as molecules: pip install rdkit")
    elif smiles and (drawing := _molecule(smiles, graph.structure.num_nodes)):
        return drawing
    size = graph.structure.num_nodes
    edges = graph.structure.edges
    network = nx.empty_graph(size)
    network.add_edges_from(edges.tolist())
    places = np.zeros((size, 2))
    left = top = row_height = 0.0
    parts = [(nodes, _place(network.subgraph(nodes))) for nodes in map(sorted, nx.connected_components(network))]
    row_width = np.sqrt(sum((np.ptp(spots, axis=0) + 1).prod() for _, spots in parts)) * 1.3
    for nodes, spots in sorted(parts, key=lambda part: -len(part[0])):  # the components in rows, largest first
        width, height = np.ptp(spots, axis=0) + 1
        if left and left + width > row_width:
            top -= row_height
            left = row_height = 0.0
        places[nodes] = spots - (spots[:, 0].min() - left, spots[:, 1].max() - top)
        left += width
        row_height = max(row_height, height)
    names = [
        name if len(name) <= _MOST_CHARACTERS else "…" + name[1 - _MOST_CHARACTERS :]
        for name in map(str, graph.node_ids)
    ]
    return Drawing(places, places[edges], names)


def _place(component: nx.Graph) -> Floats:
    if len(component) == 1:
        return np.zeros((1, 2))
    layout = nx.kamada_kawai_layout(component) if len(component) <= _MOST_FOR_STRESS_LAYOUT else _by_pivots(component)
    # The stress layout stacks nodes that have the same neighbours, such as the members of a clique.
    if len(component) <= _MOST_LABELLED and nx.density(component) > 0.25:
        layout = nx.spring_layout(component, pos=layout, iterations=15, seed=0)
    places = np.array([layout[node] for node in sorted(component)])
    typical = np.median([np.linalg.norm(layout[u] - layout[v]) for u, v in component.edges])
    # Dense graphs have long edges, and need more room than those suggest.
    return places * max(1 / max(typical, 1e-2), np.sqrt(len(places)) / np.ptp(places, axis=0).max())


def _by_pivots(component: nx.Graph) -> dict[int, Floats]:
    """Lay out a large component in linear time, along the main axes of its distances to a few nodes."""
    random = np.random.default_rng(0)
    nodes = list(component)
    searches = (nx.single_source_shortest_path_length(component, int(pivot)) for pivot in random.choice(nodes, 40))
    squares = np.array([[found[node] for node in nodes] for found in searches]).T ** 2.0
    squares = squares - squares.mean(0) - squares.mean(1, keepdims=True) + squares.mean()
    axes, spread, _ = np.linalg.svd(squares, full_matrices=False)
    places = axes[:, :2] * np.sqrt(spread[:2])
    return dict(zip(nodes, places / np.abs(places).max() + random.normal(0, 0.02, places.shape), strict=True))


def _molecule(smiles: str, atoms: int) -> Drawing | None:
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdDepictor

    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
    if molecule is None or molecule.GetNumAtoms() != atoms:  # a benchmark may have been parsed by another RDKit
        return None
    rdDepictor.Compute2DCoords(molecule)
    Chem.Kekulize(molecule)
    places = molecule.GetConformer().GetPositions()[:, :2] / 1.5
    lines = []
    for bond in molecule.GetBonds():
        ends = places[[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()]]
        across = (ends[1] - ends[0])[::-1] * (1, -1)
        order = int(np.clip(bond.GetBondTypeAsDouble(), 1, 3))
        lines += [ends + across * 0.14 * (line - (order - 1) / 2) for line in range(order)]
    return Drawing(places, np.reshape(lines, (-1, 2, 2)), [_atom_label(atom) for atom in molecule.GetAtoms()])


def _atom_label(atom: Any) -> str:
    charge = atom.GetFormalCharge()
    hydrogens = atom.GetTotalNumHs()
    if atom.GetSymbol() == "C" and atom.GetDegree() and not charge:
        return ""
    count = str(hydrogens).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")) * (hydrogens > 1)
    return atom.GetSymbol() + "H" * (hydrogens > 0) + count + "⁺" * charge + "⁻" * -charge


def draw(axes: Axes, drawing: Drawing, values: Floats, colours: str, low: float, high: float) -> EllipseCollection:
    """Draw a graph with its nodes coloured by `values`, and return the nodes' discs for a colour bar."""
    places = drawing.places
    size = len(places)
    extent = np.maximum(np.ptp(places, axis=0) + 1.2, 4)
    points_per_edge = _PANEL_POINTS / max(extent[0] / 1.25, extent[1])
    axes.add_collection(
        LineCollection(list(drawing.lines), colors="#555555", linewidths=min(1.3, points_per_edge / 18) + 0.1, zorder=1)
    )
    diameter = max(0.62, 3 / points_per_edge)
    discs = EllipseCollection(
        diameter,
        diameter,
        0,
        units="xy",
        offsets=places,
        offset_transform=axes.transData,
        cmap=colours,
        edgecolors="#777777",
        linewidths=0.4 if size <= _MOST_LABELLED else 0.1,
        zorder=2,
    )
    discs.set_array(values)
    discs.set_clim(low, high)
    axes.add_collection(discs)
    if size <= _MOST_LABELLED:
        for (x, y), label, fill in zip(places, drawing.labels, discs.to_rgba(values), strict=True):
            if label:
                ink = "white" if fill[:3] @ (0.3, 0.59, 0.11) < 0.5 else "black"
                points = min(12, points_per_edge * min(0.36, 0.9 / len(label)))
                axes.text(x, y, label, color=ink, fontsize=points, ha="center", va="center", zorder=3)
    middle = (places.max(0) + places.min(0)) / 2
    (left, bottom), (right, top) = middle - extent / 2, middle + extent / 2
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
    return discs
