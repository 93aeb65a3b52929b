"""A small picture of one graph, without colours."""

from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

from acgl.data.structure import Indices
from acgl.reporting.drawing.molecules import Formula, formula_of
from acgl.reporting.drawing.networks import Diagram

_INCHES = (3.2, 2.2)


def sketch(
    smiles: str | None = None,
    size: int = 0,
    edges: Indices | None = None,
    labels: list[str] | None = None,
    directed: bool = False,
) -> Figure | None:
    """Draw a molecule if RDKit can, and otherwise `size` nodes with their [edges, 2]. None if there is neither."""
    drawing: Formula | Diagram | None = None
    if smiles:
        with suppress(ImportError):
            drawing = formula_of(smiles)
    if drawing is None and size:
        pairs = np.array([] if edges is None else edges, np.int64).reshape(-1, 2)
        drawing = Diagram.of(labels or [""] * size, pairs, directed)
    if drawing is None:
        return None
    figure = Figure(_INCHES)
    drawing.draw(figure.add_axes((0, 0, 1, 1)), None, 72 * _INCHES[1])
    return figure
