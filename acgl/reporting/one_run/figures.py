"""The figures of a run's page. Each function draws one, inside `plot_style`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from acgl.data.structure import Floats, Indices
from acgl.reporting.comparison.plots import draw_losses
from acgl.reporting.one_run.outcomes import Outcomes
from acgl.runs.record import Run

MOST_POINTS = 3000
"""Beyond this, points would hide each other and swell the page."""
MOST_BOUNDS = 750
FEWEST_JOINED = 10
"""A line through bins of fewer predictions would mostly show noise."""
_MOST_CURVES = 8
_INCHES = (4.4, 3.7)
_BLUE = "#2f6fa7"
_ORANGE = "#d9822b"
GREY = "#8a919c"
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}
_DENSITY = LinearSegmentedColormap.from_list("density", ["#c6dbef", "#08306b"])
_MOST_NAMED_CLASSES = 40


def _new(xlabel: str, ylabel: str, inches: tuple[float, float] = _INCHES) -> tuple[Figure, Axes]:
    figure = Figure(inches, layout="constrained")
    return figure, figure.add_subplot(xlabel=xlabel, ylabel=ylabel)


def _of_shares(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, axes = _new(xlabel, ylabel)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _short(name: str, length: int = 20) -> str:
    """Fit a user's name on one short line."""
    name = " ".join("".join(char if char.isprintable() else " " for char in name).split())
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def sampled(count: int, most: int = MOST_POINTS) -> Indices:
    """Return the positions of up to `most` of `count` points, the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def predicted_against_measured(outcomes: Outcomes) -> Figure:
    unit = f" ({_short(outcomes.unit)})" if outcomes.unit else ""
    figure, axes = _new(f"measured{unit}", f"predicted{unit}", (5.6, 4.7))
    values = np.concatenate([outcomes.labels, outcomes.predictions])
    margin = np.ptp(values) / 25 or 1
    span = (values.min() - margin, values.max() + margin)
    exact = outcomes.table.filter(pl.col("bound").is_null())
    if exact.height > MOST_POINTS:
        cells = axes.hexbin(
            exact["label"], exact["prediction"], gridsize=45, extent=span * 2, mincnt=1, norm=LogNorm(1), cmap=_DENSITY
        )
        figure.colorbar(cells, label="predictions", format="{x:,.0f}", shrink=0.7)
    else:
        size = 22 if exact.height < 200 else 9
        axes.scatter(exact["label"], exact["prediction"], size, _BLUE, alpha=0.55, linewidths=0)
    for sign, words in ((">", "measured above this"), ("<", "measured below this")):
        if (bounded := outcomes.table.filter(bound=sign)).height:
            shown = bounded[sampled(bounded.height, MOST_BOUNDS)]
            axes.scatter(
                shown["label"], shown["prediction"], 22, _ORANGE, marker=sign, alpha=0.7, linewidths=0, label=words
            )
    if exact.height < outcomes.table.height:
        figure.legend(loc="outside upper center", ncols=2, frameon=False, handletextpad=0)
    axes.plot(span, span, **_GUIDE)
    axes.set(xlim=span, ylim=span, aspect="equal")
    return figure


def ranked_classes(outcomes: Outcomes) -> list[int]:
    """Return the classes that get a curve: the positive one of two, or else the commonest. A curve needs both sides."""
    places = [1] if len(outcomes.names) == 2 else outcomes.commonest(_MOST_CURVES).tolist()
    return [place for place in places if 0 < outcomes.class_sizes[place] < outcomes.table.height]


def _draw_curves(figure: Figure, outcomes: Outcomes, curves: list[tuple[Floats, Floats]], **style: Any) -> None:
    (axes,) = figure.axes
    colours = [_BLUE] if len(outcomes.names) == 2 else colormaps["tab10"](range(len(curves)))
    lines = [
        axes.plot(*curve, color=colour, linewidth=1.2, **style)[0]
        for curve, colour in zip(curves, colours, strict=True)
    ]
    if len(outcomes.names) > 2:
        # matplotlib hides a label that begins with an underscore.
        names = [f" {_short(outcomes.names[place])}" for place in ranked_classes(outcomes)]
        figure.set_figheight(figure.get_figheight() + 0.1 * len(lines))
        figure.legend(lines, names, loc="outside lower center", ncols=2, frameon=False, handlelength=1)


def roc(outcomes: Outcomes) -> Figure:
    from sklearn.metrics import roc_curve

    figure, axes = _of_shares("false alarms among the others", "share of the class found")
    curves = [
        roc_curve(outcomes.labels == place, outcomes.probabilities[place])[:2] for place in ranked_classes(outcomes)
    ]
    _draw_curves(figure, outcomes, curves)
    axes.plot((0, 1), (0, 1), **_GUIDE)
    if len(outcomes.names) == 2:
        (right, false_alarms), (missed, found) = outcomes.confusion(np.arange(2))
        axes.plot(false_alarms / (right + false_alarms), found / (missed + found), "o", color=_ORANGE)
    return figure


def precision_recall(outcomes: Outcomes) -> Figure:
    from sklearn.metrics import precision_recall_curve

    figure, axes = _of_shares("share of the class found (recall)", "true hits among those picked (precision)")
    curves = []
    for place in ranked_classes(outcomes):
        precision, recall, _ = precision_recall_curve(
            outcomes.labels == place, outcomes.probabilities[place], drop_intermediate=True
        )
        curves.append((recall, precision))
    _draw_curves(figure, outcomes, curves, drawstyle="steps-post")
    if len(outcomes.names) == 2:
        (_, false_alarms), (missed, found) = outcomes.confusion(np.arange(2))
        axes.axhline(outcomes.labels.mean(), **_GUIDE)
        if found + false_alarms:
            axes.plot(found / (missed + found), found / (found + false_alarms), "o", color=_ORANGE)
    return figure


def confusion_map(outcomes: Outcomes, places: Indices) -> Figure:
    figure, axes = _new("predicted class", "true class", (6.6, 5.6))
    shares = outcomes.confusion(places) / np.maximum(outcomes.class_sizes[places], 1)[:, None]
    cells = axes.imshow(np.ma.masked_equal(shares, 0), cmap=_DENSITY, vmin=0, vmax=1, interpolation="none")
    figure.colorbar(cells, label="share of the true class", format=PercentFormatter(1), shrink=0.6)
    ticks = range(0, len(places), -(-len(places) // _MOST_NAMED_CLASSES))
    names = [_short(outcomes.names[places[tick]]) for tick in ticks]
    axes.set_xticks(ticks, names, rotation=90, fontsize=7)
    axes.set_yticks(ticks, names, fontsize=7)
    return figure


def calibration(reliability: pl.DataFrame) -> Figure:
    figure, axes = _of_shares("stated probability", "how often it came true")
    axes.plot((0, 1), (0, 1), **_GUIDE)
    for curve, colour, words in (("raw", GREY, "before calibration"), ("calibrated", _BLUE, "calibrated")):
        if (bins := reliability.filter(curve=curve).sort("stated")).height:
            joined = bins.filter(pl.col("count") >= FEWEST_JOINED)
            axes.plot(joined["stated"], joined["observed"], color=colour, linewidth=1, label=words)
            areas = 6 + 70 * np.sqrt(bins["count"].to_numpy() / bins["count"].max())
            axes.scatter(bins["stated"], bins["observed"], areas, colour, linewidths=0, clip_on=False, zorder=3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def coverage(levels: pl.DataFrame) -> Figure:
    figure, axes = _of_shares("confidence asked for", "share of the labels covered")
    span = (min(levels["stated"].to_list() + levels["observed"].to_list()) - 0.05, 1.01)
    axes.plot(span, span, **_GUIDE)
    axes.plot(levels["stated"], levels["observed"], "o-", color=_BLUE, markersize=4, linewidth=1)
    axes.set(xlim=span, ylim=span)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return figure


def histogram(scores: Sequence[float], marked: float | None, xlabel: str, ylabel: str, colour: str = _BLUE) -> Figure:
    """Draw how some scores are spread, with a line at one more."""
    figure, axes = _new(xlabel, ylabel, (5.2, 2.4))
    edges = np.histogram_bin_edges(scores if marked is None else [*scores, marked], 30)
    axes.hist(scores, edges.tolist(), color=colour, edgecolor="white", linewidth=0.5)
    if marked is not None:
        axes.axvline(marked, color=_ORANGE, linewidth=2)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def learning_curve(run: Run) -> Figure:
    figure, axes = _new("epoch", "loss", (5.2, 2.6))
    draw_losses(axes, [run], _BLUE)
    return figure


def cluster_map(embeddings: Floats, clusters: Indices) -> Figure:
    from sklearn.decomposition import PCA

    figure, axes = _new("first principal component", "second principal component", (5.6, 4.2))
    # The padding gives two components even to embeddings of one number.
    with np.errstate(invalid="ignore"):  # identical embeddings have no variance to share out
        points = PCA(2, random_state=0).fit_transform(np.pad(embeddings, ((0, 0), (0, 1))))
    for cluster in np.unique(clusters):
        x, y = points[clusters == cluster].T
        axes.scatter(x, y, 12, color=colormaps["tab10"](cluster % 10), alpha=0.6, linewidths=0)
        box = {"boxstyle": "round,pad=.2", "facecolor": "white", "edgecolor": GREY, "alpha": 0.85}
        axes.text(np.median(x), np.median(y), str(cluster), ha="center", va="center", bbox=box)
    axes.set(xticks=[], yticks=[])
    return figure
