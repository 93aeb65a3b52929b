"""The plots of a report."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from acgl.data.structure import Floats
from acgl.reporting.comparison.results import Result, Results, grouped
from acgl.reporting.comparison.sections import unit
from acgl.reporting.pages import as_image, plot_style
from acgl.runs.display import deviation
from acgl.runs.record import Run

_MOST_PANELS = 36
_COLUMNS = 3
_BLUE, _GREY = "#4c86b8", "#a9afb8"


@dataclass(frozen=True)
class Plot:
    """A picture on the report's page."""

    name: str
    title: str
    caption: str
    image: str


def plots(results: Results) -> list[Plot]:
    """Return the learning curves, and plots of single centralities and of heads if the runs vary those."""
    by_dataset = grouped(results.results, lambda result: result.dataset)
    with_fixed = {name: group for name, group in by_dataset.items() if any(map(_is_fixed, group))}
    found = []
    with plot_style():
        if with_fixed:
            caption = "Blue: nodes weighted by one fixed centrality. Grey: other models. Whiskers: one deviation."
            image = _panels(with_fixed, partial(_bars, results))
            found.append(Plot("centralities", "Single centralities", caption, image))
        # A run that tunes its heads has no place on that axis.
        with_heads = [result for result in results.results if result.model.get("heads", "").isdigit()]
        if len({result.model["heads"] for result in with_heads}) > 1:
            caption = "Mean score against the number of attention heads. Whiskers are one deviation."
            image = _panels(grouped(with_heads, lambda result: result.dataset), partial(_heads, results))
            found.append(Plot("heads", "Number of heads", caption, image))
        models = grouped(results.results, lambda result: result.name(results.compared))
        colours = {name: _colour(number) for number, name in enumerate(models)}
        caption = "Training loss (solid) and any validation loss (dashed), averaged over the folds still training."
        if len(results.blocks) > _MOST_PANELS:
            caption += f" Only the first {_MOST_PANELS} of {len(results.blocks)} blocks are drawn."
        image = _panels(results.blocks, partial(_curves, results, colours))
    return [*found, Plot("curves", "Learning curves", caption, image)]


def _colour(number: int) -> tuple[float, ...]:
    """Return a line's colour: the ten strong colours first, then their pale twins."""
    return colormaps["tab20"](2 * number % 20 + number // 10 % 2)


def _panels(groups: dict[str, list[Result]], draw: Callable[[Axes, list[Result]], None]) -> str:
    """Draw a panel for each group of results, with one legend, and return the image."""
    shown = list(groups.items())[:_MOST_PANELS]
    columns = min(_COLUMNS, len(shown))
    rows = math.ceil(len(shown) / _COLUMNS)
    figure = Figure((max(6, 3.7 * columns), 3 * rows + 0.6), layout="constrained")
    legend: dict[str, Artist] = {}
    for number, (title, group) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number, title=title)
        draw(axes, group)
        lines, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, lines, strict=True))
    if len(legend) > 1:
        fitting = max(1, int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, legend)))))
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(legend) / fitting))
        figure.legend(list(legend.values()), list(legend), loc="outside upper center", ncols=fitting, frameon=False)
    return as_image(figure)


def _is_fixed(result: Result) -> bool:
    return result.model["readout"] == "centrality"


def _mean_and_deviation(results: list[Result]) -> tuple[Floats, Floats]:
    """Return the means, and the deviations with NaN for those that too few scores support."""
    scale = unit(results[0].metric)
    deviations = np.array([deviation(result.scores()) for result in results], float)
    return np.array([np.mean(result.scores()) for result in results]) * scale, deviations * scale


def _bars(report: Results, axes: Axes, results: list[Result]) -> None:
    others = [axis for axis in report.axes if axis not in ("readout", "measures")]
    among_fixed = [axis for axis in others if len({result.model[axis] for result in results if _is_fixed(result)}) > 1]
    names = []
    for result in results:
        if _is_fixed(result):
            names.append(f"{result.runs[0].record['settings']['measures'][0]} {result.name(among_fixed)}".strip())
        else:
            names.append(result.name([*others, "readout"]))
    means, deviations = _mean_and_deviation(results)
    colours = [_BLUE if _is_fixed(result) else _GREY for result in results]
    axes.barh(range(len(results)), means, xerr=deviations, color=colours, tick_label=names, error_kw={"linewidth": 0.8})
    axes.invert_yaxis()
    axes.set_xlabel(results[0].metric)


def _heads(report: Results, axes: Axes, results: list[Result]) -> None:
    others = [axis for axis in report.axes if axis != "heads"]
    for name, line in grouped(results, lambda result: result.name(others)).items():
        line.sort(key=lambda result: int(result.model["heads"]))
        heads = [int(result.model["heads"]) for result in line]
        axes.errorbar(heads, *_mean_and_deviation(line), marker="o", capsize=3, label=name)
    counts = sorted({int(result.model["heads"]) for result in results})
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, map(str, counts))
    axes.minorticks_off()
    axes.set(xlabel="heads", ylabel=results[0].metric)


def _curves(report: Results, colours: dict[str, tuple[float, ...]], axes: Axes, results: list[Result]) -> None:
    for result in results:
        name = result.name(report.compared)
        draw_losses(axes, result.runs, colours[name], name)


def draw_losses(axes: Axes, runs: list[Run], colour: Any, label: str | None = None) -> None:
    """Draw the mean training loss of each epoch, and dashed any validation loss. Trees have no epochs."""
    curve = pl.concat(run.table("curves") for run in runs).group_by("epoch").mean().sort("epoch")
    style: dict[str, Any] = {"color": colour, "linewidth": 1.2, "marker": "o" if curve.height == 1 else ""}
    if curve.height:
        axes.plot(curve["epoch"], curve["train_loss"], label=label, **style)
    if curve["valid_loss"].count():
        axes.plot(curve["epoch"], curve["valid_loss"], linestyle="--", **style)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="epoch", ylabel="loss")
