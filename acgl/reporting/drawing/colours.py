"""The colours that show a value for each node."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize

from acgl.data.structure import Floats

# Without their darkest ends, on which black bonds and labels would vanish.
BLUE_TO_RED = ListedColormap(colormaps["RdBu_r"](np.linspace(0.14, 0.86, 255)))
GREENS = ListedColormap(colormaps["Greens"](np.linspace(0, 0.7, 255)))


@dataclass(frozen=True)
class Scale:
    """What colours stand for. All graphs of a page share it."""

    title: str
    colours: Colormap
    low: float
    high: float

    @property
    def mapping(self) -> ScalarMappable:
        return ScalarMappable(Normalize(self.low, self.high), self.colours)


@dataclass(frozen=True)
class Colouring:
    """A value for each node of one graph, and the scale that shows it."""

    scale: Scale
    values: Floats

    @property
    def fills(self) -> Floats:
        """[nodes, 4]: red, green, blue and opacity."""
        return self.scale.mapping.to_rgba(self.values)


def add_discs(axes: Axes, places: Floats, diameter: float, colouring: Colouring | None, outline: float) -> None:
    """Draw a disc at each node's place, grey-blue if there is no colouring. `outline` is in points."""
    # Where discs overlap, the largest values lie on top.
    order = np.arange(len(places)) if colouring is None else np.argsort(np.abs(colouring.values), kind="stable")
    discs = EllipseCollection(
        diameter,
        diameter,
        0,
        units="x",
        offsets=places[order],
        offset_transform=axes.transData,
        facecolors="#c3d0de" if colouring is None else colouring.fills[order],
        edgecolors="#777777",
        linewidths=outline,
        zorder=2,
    )
    axes.add_collection(discs)
