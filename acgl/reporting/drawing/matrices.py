"""A dense graph as its matrix, with the nodes' names along its sides and their values as bars beside it."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import FigureBase

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices
from acgl.reporting.drawing.colours import Colouring
from acgl.reporting.drawing.layout import order_by_neighbours
from acgl.reporting.drawing.networks import node_labels, shortened, spans_magnitudes

_MOST_LABELS = 120
_INCHES_PER_NODE = 0.17
_LARGEST_SIDE_INCHES = 6.6
_MARGIN_INCHES = 2.0


def matrix_inches(size: int) -> float:
    """Return the height that the matrix of so many nodes needs, with its labels."""
    return _side_inches(size) + _MARGIN_INCHES


def _side_inches(size: int) -> float:
    return float(np.clip(size * _INCHES_PER_NODE, 3, _LARGEST_SIDE_INCHES))


def draw_matrix(figure: FigureBase, graph: GraphSet, colourings: list[Colouring], all_weights: Floats | None) -> None:
    """Draw a set of one graph as a matrix, and each colouring's values as a bar for each row.

    The cells' colours span `all_weights`, which are those of the whole page, so that its matrices can be compared.
    """
    structure = graph.structure
    size = structure.num_nodes
    order = _node_order(graph)
    matrix = np.full((size, size), np.nan)
    sources, targets = structure.edges.T
    weights = np.ones(len(sources)) if structure.weights is None else structure.weights
    matrix[sources, targets] = weights
    if not structure.directed:
        matrix[targets, sources] = weights

    ratios = [_side_inches(size)] + [1.1] * len(colourings)
    axes, *beside = figure.subplots(1, len(ratios), width_ratios=ratios)
    colours, scale = _weight_colours(all_weights)
    image = axes.imshow(
        matrix[np.ix_(order, order)],
        colormaps[colours].with_extremes(bad="#dddddd"),
        scale,
        aspect="auto",
        interpolation="none",
    )
    if structure.weights is not None:
        figure.colorbar(image, ax=axes, location="top", shrink=0.5, aspect=40, pad=0.01, label="Weight (grey: no edge)")
    else:
        axes.set_title("Dark: an edge", fontsize=8)
    if structure.directed:
        axes.set(xlabel="To", ylabel="From")
    labels = node_labels(graph)
    _name_rows_and_columns(axes, [shortened(labels[node]) for node in order])
    for bars, colouring in zip(beside, colourings, strict=True):
        bars.barh(np.arange(size), colouring.values[order], color=colouring.fills[order], edgecolor="#777777", lw=0.2)
        bars.set(ylim=axes.get_ylim(), xlim=(colouring.scale.low, colouring.scale.high), yticks=[])
        bars.set_title(colouring.scale.title, fontsize=8)
        bars.tick_params(labelsize=7)


def _node_order(graph: GraphSet) -> Indices:
    """Put named nodes in the dataset's order, so that a cell is the same pair in every graph's matrix.

    Without names or weights, put neighbours near each other, so that communities show as blocks.
    """
    structure = graph.structure
    if graph.node_names is None or graph.schema.node_names is None:
        size = structure.num_nodes
        return order_by_neighbours(size, structure.edges) if structure.weights is None else np.arange(size)
    names = graph.node_names.cast(pl.String).cast(pl.Enum(graph.schema.node_names.names), strict=False)
    return names.arg_sort(nulls_last=True).to_numpy()


def _weight_colours(weights: Floats | None) -> tuple[str, Normalize]:
    """Choose a colour map and its scale. Red and blue are left to the contributions."""
    if weights is None:
        return "bone_r", Normalize(0, 1.5)
    if weights.min() < 0:
        return "PuOr_r", CenteredNorm(0, np.abs(weights).max())
    if spans_magnitudes(weights):
        return "viridis", LogNorm(weights.min(), weights.max())
    return "viridis", Normalize(0, weights.max())


def _name_rows_and_columns(axes: Axes, labels: list[str]) -> None:
    """Write the nodes' names along two sides, or evenly spaced ones where all would not fit."""
    step = -(-len(labels) // _MOST_LABELS)
    places = range(0, len(labels), step)
    points = min(8, 0.95 * 72 * _side_inches(len(labels)) / len(places))
    axes.set_xticks(places, labels[::step], fontsize=points, rotation=90)
    axes.set_yticks(places, labels[::step], fontsize=points)
    axes.tick_params(length=0, pad=2)
    axes.spines[:].set_visible(False)
