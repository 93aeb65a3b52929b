"""A network as discs and lines, with arrows for directions and widths for weights."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.reporting.drawing.colours import Colouring, add_discs
from acgl.reporting.drawing.layout import Edges, place_nodes

_MOST_LABELLED = 120
# An SVG lists each disc and arrow, so more than this many become pixels.
_MOST_SHAPES = 500
_MOST_CHARACTERS = 24
_SMALLEST_POINTS = 3.5
_POINTED_OUT = 6
_DOT_POINTS = 6
# Up to this many nodes, there is room to write long names under the discs.
_MOST_LABELLED_BELOW = 40
# Its width over its height.
_PANEL_SHAPE = 1.5
_LINE_COLOUR = "#555555"
_NEGATIVE_COLOUR = "#8e44ad"
_WIDTHS = (0.35, 2.6)
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
# Fitting the panels around every label would take longer than all the drawing.
_LABEL: dict[str, Any] = {"horizontalalignment": "center", "in_layout": False}


@dataclass(frozen=True)
class Diagram:
    """Where a network's nodes and lines go, and the nodes' labels. The unit of length is a typical edge."""

    places: Floats
    lines: Floats
    """[lines, 2 ends, 2 coordinates]"""
    labels: list[str]
    directed: bool = False
    """Whether each line is an arrow from its first end to its second."""
    weights: Floats | None = None
    labels_below: bool = False

    @classmethod
    def of(cls, labels: list[str], edges: Edges, directed: bool = False, weights: Floats | None = None) -> Self:
        """Lay out a network that has a node for each label."""
        size = len(labels)
        places = place_nodes(size, edges)
        lines = places[edges]
        if directed:  # two opposite arrows run side by side
            is_mutual = np.isin(edges @ [size, 1], edges @ [1, size])
            lines[is_mutual] += 0.07 * _directions(lines[is_mutual])[1][:, None]
        labels_below = size <= _MOST_LABELLED_BELOW and max(map(len, labels)) > 3
        return cls(places, lines, labels, directed, weights, labels_below)

    def draw(self, axes: Axes, colouring: Colouring | None, points: float) -> None:
        """Draw on axes that are `points` high."""
        extent = np.maximum(np.ptp(self.places, axis=0) + 1.2, 4)
        points_per_edge = points / max(extent[0] / _PANEL_SHAPE, extent[1])
        diameter = 0.62
        is_bare = not any(self.labels)
        if is_bare:
            diameter = min(0.4, _DOT_POINTS / points_per_edge)
        elif self.labels_below:
            diameter = 0.32
        elif (
            self.directed or self.weights is not None or len(self.places) > _MOST_LABELLED
        ):  # more of the edges must show
            diameter = 0.44
        diameter = max(diameter, 3 / points_per_edge)
        _draw_edges(axes, self, diameter / 2, points_per_edge, 0.5 if is_bare else 1.3)
        add_discs(axes, self.places, diameter, colouring, outline=0.4 if len(self.places) <= _MOST_LABELLED else 0.15)
        for shapes in axes.collections:
            shapes.set_rasterized(max(len(shapes.get_paths()), np.shape(shapes.get_offsets())[0]) > _MOST_SHAPES)
        if self.labels_below:
            self._write_below(axes, diameter, points_per_edge)
        elif not self._write_inside(axes, diameter * points_per_edge) and colouring is not None:
            self._point_out(axes, colouring)
        middle = (self.places.max(0) + self.places.min(0)) / 2
        (left, bottom), (right, top) = middle - extent / 2, middle + extent / 2
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        axes.set_axis_off()

    def _write_below(self, axes: Axes, diameter: float, points_per_edge: float) -> None:
        points = float(np.clip(points_per_edge / 7, 5, 8))
        for (x, y), label in zip(self.places, _without_shared_path(self.labels), strict=True):
            below = y - 0.6 * diameter
            lines = "\n".join(textwrap.wrap(shortened(label), _MOST_CHARACTERS // 2))
            axes.text(x, below, lines, size=points, va="top", bbox=_BACKING, zorder=1.5, **_LABEL)

    def _write_inside(self, axes: Axes, disc_points: float) -> bool:
        """Write each label in its disc, and say whether they fit there."""
        points = min(12, disc_points * min(0.58, 1.45 / max(1, *map(len, self.labels))))
        fits = len(self.labels) <= _MOST_LABELLED and points >= _SMALLEST_POINTS
        if fits:
            for (x, y), label in zip(self.places, self.labels, strict=True):
                axes.text(x, y, label, size=points, va="center_baseline", zorder=3, **_LABEL)
        return fits

    def _point_out(self, axes: Axes, colouring: Colouring) -> None:
        """Name the nodes with the largest values, in a column beside the network."""
        leading = np.argsort(-np.abs(colouring.values), kind="stable")[:_POINTED_OUT]
        pointer = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.4, "relpos": (0, 0.5), "shrinkB": 1}
        from_top = leading[np.argsort(-self.places[leading, 1])]
        for node, height in zip(from_top, np.linspace(0.85, 0.15, len(leading)), strict=True):
            label = shortened(self.labels[node])
            axes.annotate(label, self.places[node], (1, height), textcoords="axes fraction", size=7, arrowprops=pointer)


def shortened(name: str, most: int = _MOST_CHARACTERS) -> str:
    """Cut a long name at its start, since paths and qualified names differ at their ends."""
    return name if len(name) <= most else "…" + name[1 - most :]


def _without_shared_path(names: list[str]) -> list[str]:
    """Drop the package or folder that all names start with."""
    separators = [found.start() for found in re.finditer(r"[./:\\]", names[0])]
    shared = max((end for end in separators if all(name.startswith(names[0][: end + 1]) for name in names)), default=0)
    return [f"…{name[shared:]}" for name in names] if shared > 1 and len(names) > 1 else names


def node_labels(graph: GraphSet) -> list[str]:
    """Return each node's name, or else its id."""
    return list(map(str, graph.node_ids if graph.node_names is None else graph.node_names))


def spans_magnitudes(weights: Floats) -> bool:
    """Say whether a linear scale would show most of these weights as nothing."""
    sizes = np.abs(weights)
    return bool(sizes.max() > 20 * np.median(sizes))


def _directions(lines: Floats) -> tuple[Floats, Floats]:
    """Return a unit vector along each line, and one across it."""
    along = lines[:, 1] - lines[:, 0]
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-9)
    return along, along[:, ::-1] * (1, -1)


def _draw_edges(axes: Axes, diagram: Diagram, radius: float, points_per_edge: float, widest: float) -> None:
    """Draw the lines, with heads for a direction, widths for weights, and dashes for negative ones."""
    lines = diagram.lines.copy()
    widths = np.full(len(lines), min(widest, points_per_edge / 18) + 0.1)
    is_negative = np.zeros(len(lines), bool)
    if diagram.weights is not None and len(lines):
        sizes = np.abs(diagram.weights)
        shares = np.log(sizes / sizes.min()) if spans_magnitudes(sizes) else sizes
        widths *= np.interp(shares, (0, shares.max()), _WIDTHS if np.ptp(sizes) else (1, 1))
        is_negative = diagram.weights < 0
        _add_key(axes, diagram.weights, widths)
    colours = np.where(is_negative, _NEGATIVE_COLOUR, _LINE_COLOUR).tolist()
    if diagram.directed:
        along, across = _directions(lines)
        head = min(0.2, 5.5 / points_per_edge) + widths[:, None] / points_per_edge
        if diagram.labels_below:  # halfway, where they hide no name
            bases = lines.mean(1) - head / 2 * along
        else:
            bases = lines[:, 1] - (radius + head) * along
            lines[:, 1] = bases
        corners = np.stack([bases + head * along, bases + 0.4 * head * across, bases - 0.4 * head * across], 1)
        axes.add_collection(PolyCollection(list(corners), facecolors=colours, linewidths=0, zorder=1.8))
    if diagram.weights is None:  # lines that look alike are drawn much sooner as one, with gaps
        lines = np.pad(lines, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(1, -1, 2)
        colours, widths = colours[:1], widths[:1]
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
