"""One graph on a pair of axes, with its nodes coloured. A molecule is drawn as its structural formula."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.lines import Line2D

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.runtime.console import note

_MOST_LABELLED = 120
_MOST_FOR_STRESS_LAYOUT = 400
_MOST_CHARACTERS = 24
_MOST_CHARACTERS_IN_A_DISC = 8
# Up to this many nodes, there is room to write long names under the discs.
_MOST_LABELLED_BELOW = 40
_PANEL_POINTS = 250
_LINE_COLOUR = "#555555"
_NEGATIVE_COLOUR = "#8e44ad"
_WIDTHS = (0.35, 2.6)


@dataclass(frozen=True)
class Colouring:
    """A value for each node, and the colour map and range that show it."""

    title: str
    values: Floats
    colours: str
    low: float
    high: float


@dataclass(frozen=True)
class Drawing:
    """Where a graph's nodes and lines go, and the nodes' labels. The unit of length is a typical edge."""

    places: Floats
    lines: Floats
    """[lines, 2 ends, 2 coordinates]"""
    labels: list[str]
    directed: bool = False
    """Whether each line is an arrow from its first end to its second."""
    weights: Floats | None = None
    labels_below: bool = False


def shortened(name: str, most: int = _MOST_CHARACTERS) -> str:
    """Cut a long name at its start, since paths and qualified names differ at their ends."""
    return name if len(name) <= most else "…" + name[1 - most :]


def node_labels(graph: GraphSet, most: int = _MOST_CHARACTERS) -> list[str]:
    """Return each node's name, or else its id, in up to `most` characters."""
    names = graph.node_ids if graph.node_names is None else graph.node_names
    return [shortened(str(name), most) for name in names]


def spans_magnitudes(weights: Floats) -> bool:
    """Say whether a linear scale would show most of these weights as nothing."""
    sizes = np.abs(weights)
    return bool(sizes.max() > 20 * np.median(sizes))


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
    has_room = size <= _MOST_LABELLED_BELOW
    labels = node_labels(graph, _MOST_CHARACTERS if has_room else _MOST_CHARACTERS_IN_A_DISC)
    lines = places[edges]
    if graph.structure.directed:  # two opposite arrows run side by side
        is_mutual = np.isin(edges @ [size, 1], edges @ [1, size])
        lines[is_mutual] += 0.07 * _directions(lines[is_mutual])[1][:, None]
    labels_below = has_room and max(map(len, labels)) > 3
    return Drawing(places, lines, labels, graph.structure.directed, graph.structure.weights, labels_below)


def _directions(lines: Floats) -> tuple[Floats, Floats]:
    """Return a unit vector along each line, and one across it."""
    along = lines[:, 1] - lines[:, 0]
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-9)
    return along, along[:, ::-1] * (1, -1)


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


def _draw_edges(axes: Axes, drawing: Drawing, radius: float, points_per_edge: float) -> None:
    """Draw the lines, with heads for a direction, widths for weights, and dashes for negative ones."""
    lines = drawing.lines.copy()
    widths = np.full(len(lines), min(1.3, points_per_edge / 18) + 0.1)
    is_negative = np.zeros(len(lines), bool)
    if drawing.weights is not None and len(lines):
        sizes = np.abs(drawing.weights)
        shares = np.log(sizes / sizes.min()) if spans_magnitudes(sizes) else sizes
        widths *= np.interp(shares, (0, shares.max()), _WIDTHS if np.ptp(sizes) else (1, 1))
        is_negative = drawing.weights < 0
        _add_key(axes, drawing.weights, widths)
    colours = np.where(is_negative, _NEGATIVE_COLOUR, _LINE_COLOUR).tolist()
    if drawing.directed:
        along, across = _directions(lines)
        head = min(0.2, 5.5 / points_per_edge) + widths[:, None] / points_per_edge
        if drawing.labels_below:  # halfway, where they hide no name
            bases = lines.mean(1) - head / 2 * along
        else:
            bases = lines[:, 1] - (radius + head) * along
            lines[:, 1] = bases
        corners = np.stack([bases + head * along, bases + 0.4 * head * across, bases - 0.4 * head * across], 1)
        axes.add_collection(PolyCollection(list(corners), facecolors=colours, linewidths=0, zorder=1.8))
    styles = ["--" if negative else "-" for negative in is_negative] if is_negative.any() else "-"
    axes.add_collection(LineCollection(list(lines), colors=colours, linewidths=widths, linestyles=styles, zorder=1))


def _add_key(axes: Axes, weights: Floats, widths: Floats) -> None:
    """Show under the graph which weights the thinnest and the thickest line stand for."""
    sizes = np.abs(weights)
    ends = {f"{sizes[edge]:.3g}": widths[edge] for edge in (sizes.argmin(), sizes.argmax())}
    samples = [Line2D([], [], color=_LINE_COLOUR, linewidth=width, label=size) for size, width in ends.items()]
    if weights.min() < 0:
        samples.append(Line2D([], [], color=_NEGATIVE_COLOUR, linestyle="--", label="negative"))
    title = "Weight, on a log scale" if spans_magnitudes(sizes) else "Weight"
    axes.legend(
        handles=samples, title=title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize=8
    )


def draw(axes: Axes, drawing: Drawing, colouring: Colouring) -> EllipseCollection:
    """Draw a graph with its nodes coloured, and return the nodes' discs for a colour bar."""
    places = drawing.places
    size = len(places)
    extent = np.maximum(np.ptp(places, axis=0) + 1.2, 4)
    points_per_edge = _PANEL_POINTS / max(extent[0] / 1.25, extent[1])
    diameter = 0.62
    if drawing.labels_below:
        diameter = 0.32
    elif drawing.directed or drawing.weights is not None:  # more of the edges must show
        diameter = 0.44
    diameter = max(diameter, 3 / points_per_edge)
    _draw_edges(axes, drawing, diameter / 2, points_per_edge)
    discs = EllipseCollection(
        diameter,
        diameter,
        0,
        units="xy",
        offsets=places,
        offset_transform=axes.transData,
        cmap=colouring.colours,
        edgecolors="#777777",
        linewidths=0.4 if size <= _MOST_LABELLED else 0.1,
        zorder=2,
    )
    discs.set_array(colouring.values)
    discs.set_clim(colouring.low, colouring.high)
    axes.add_collection(discs)
    if drawing.labels_below:
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
        points = float(np.clip(points_per_edge / 6, 5, 8))
        for (x, y), label in zip(places, drawing.labels, strict=True):
            axes.text(x, y - 0.6 * diameter, label, fontsize=points, ha="center", va="top", bbox=backing, zorder=1.5)
    elif size <= _MOST_LABELLED:
        for (x, y), label, fill in zip(places, drawing.labels, discs.to_rgba(colouring.values), strict=True):
            if label:
                ink = "white" if fill[:3] @ (0.3, 0.59, 0.11) < 0.5 else "black"
                points = min(12, points_per_edge * diameter * min(0.58, 1.45 / len(label)))
                axes.text(x, y, label, color=ink, fontsize=points, ha="center", va="center", zorder=3)
    middle = (places.max(0) + places.min(0)) / 2
    (left, bottom), (right, top) = middle - extent / 2, middle + extent / 2
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
    return discs
