"""The picture of a cohort's table: which named nodes matter, and for which class."""

import numpy as np
import polars as pl
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from acgl.reporting.drawing.colours import BLUE_TO_RED
from acgl.reporting.drawing.networks import shortened

COHORT_INCHES = 4.8
_MOST_BARS = 20
_MOST_CHARACTERS = 36
# Neither red nor blue, which mean for and against.
_CLASS_COLOURS = ("#1b9e77", "#e6ab02", "#7570b3", "#8c564b", "#e377c2", "#bcbd22", "#333333", "#98df8a")
_NO_SIDE_COLOUR = "#b8b8b8"


def draw_cohort(figure: FigureBase, cohort: pl.DataFrame, graphs: int, red: str | None = None) -> None:
    """Draw the leading nodes as bars in the colour of what they speak for, and beside them all nodes by rank.

    Of two outcomes, `red` is the one that is red elsewhere on the page, and the other is blue.
    """
    bars, ranks = figure.subplots(1, 2, width_ratios=(2, 1))
    leading = cohort.head(_MOST_BARS)
    # Chance alone gives correlations of about one over the root of the number of graphs.
    is_clear = pl.col("correlation") > 2 / np.sqrt(graphs)
    sides = leading.select(pl.when(is_clear).then(pl.col("speaks_for").cast(pl.String))).to_series()
    palette = {
        side: _CLASS_COLOURS[number % len(_CLASS_COLOURS)] if red is None else BLUE_TO_RED(float(side == red))
        for number, side in enumerate(sides.drop_nulls().unique().sort())
    }
    places = np.arange(leading.height)
    bars.barh(
        places,
        leading["importance"],
        xerr=leading["standard_error"],
        color=[palette.get(side, _NO_SIDE_COLOUR) for side in sides],
        error_kw={"linewidth": 0.9},
    )
    bars.set_yticks(places, [shortened(name, _MOST_CHARACTERS) for name in leading["node"]])
    bars.set(ylim=(leading.height - 0.4, -0.6), xlabel="Importance, ± standard error")
    bars.xaxis.set_major_formatter(PercentFormatter(1))
    reasons = [
        "" if side is None else f"high {shortened(name)}: {shortened(side)} (r = {correlation:.2f})"
        for side, name, correlation in zip(sides, leading["when_high"], leading["correlation"], strict=True)
    ]
    right = bars.secondary_yaxis("right")
    right.set_yticks(places, reasons, fontsize=8)
    right.tick_params(length=0)
    right.spines[:].set_visible(False)

    ranks.axhline(0, color="#cccccc", linewidth=0.6)
    ranks.plot(np.arange(cohort.height) + 1, cohort["importance"], ".", color="#333333", markersize=4)
    ranks.set(xlabel=f"All {cohort.height:,} nodes, by rank", ylabel="Importance")
    ranks.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ranks.yaxis.set_major_formatter(PercentFormatter(1))
    key = [Patch(color=colour, label=f"speaks for {shortened(side)}") for side, colour in palette.items()]
    if sides.has_nulls():
        key.append(Patch(color=_NO_SIDE_COLOUR, label="no clear side"))
    figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False)
