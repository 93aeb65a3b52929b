"""What `explain` returns: its tables, and the ways to see them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from acgl.data.graphset import GraphSet
from acgl.data.structure import Indices
from acgl.data.write import check_output_path
from acgl.runtime.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acgl.reporting.drawing.picture import Picture

PICTURE_SUFFIXES = (".html", ".svg", ".png")


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """What `explain` found: which nodes and which centralities drove a model's predictions.

    A notebook shows its picture.

    Args:
        target: The name of the target that is explained.
        classes: Its classes, or None for a quantity. Of two, the last is the positive one.
        models: Which of the run's models were used, in words.
        predictions: A row per graph, with `graph_id`, what `predict` gives for this target, the `probability` of a
            predicted class, and `towards`. The contributions take the network's value, or its probability of `towards`,
            from `with_average_nodes` to `with_own_nodes`.
        nodes: A row per node, with its ids, `prediction`, `adaptive_centrality`, `contribution` and the measures. A
            positive contribution, red in the picture, is `towards` the positive class of two, the predicted class of
            more, or a `higher` value.
        importance: A row per `measure`, with the mean `change` of the predictions when it is shuffled, and the
            `deviation` of that change.
        cohort: With named nodes, a row per `node`, the most important first; otherwise None. `share` is its share of
            the differences between the graphs' predictions, and `importance` the part that follows its own measures or
            features, with a `standard_error` over the graphs. It `speaks_for` a class, or a `higher` or `lower` value,
            when the measure or feature in `when_high` is high; `correlation` says how closely.
        cohort_size: How many graphs `cohort` rests on.
        graphs: The graphs that are explained.
        drawn: The positions of those that the picture shows.

    Example:
        >>> import acgl, networkx
        >>> graphs = [networkx.path_graph(size) for size in range(3, 11)]
        >>> for graph in graphs:
        ...     graph.graph["y"] = "long" if len(graph) > 6 else "short"
        >>> run = acgl.train(graphs, folds=2, epochs=1, jobs=1)
        >>> explanation = acgl.explain(run, graphs[:1], jobs=1)
        >>> explanation.nodes.height
        3
        >>> explanation.save("why.svg")
    """

    target: str
    classes: list[Any] | None
    models: str
    predictions: pl.DataFrame
    nodes: pl.DataFrame
    importance: pl.DataFrame
    cohort: pl.DataFrame | None = None
    cohort_size: int = 0
    graphs: GraphSet = field(repr=False)
    drawn: Indices = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the picture as HTML, SVG or PNG."""
        check_output_path(path, PICTURE_SUFFIXES)
        self._picture().save(Path(path))

    def figure(self) -> "Figure":
        """Return the whole picture: the cohort if there is one, a row per drawn graph, then the measures."""
        return self._picture().figure()

    def _repr_html_(self) -> str:
        return self._picture().for_notebook()

    def _picture(self) -> "Picture":
        from acgl.reporting.drawing.picture import Picture  # tables alone need not wait for matplotlib

        return Picture(self)
