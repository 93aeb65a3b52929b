"""An explanation's tables, and its picture."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure, FigureBase

from acgl.data.graphset import GraphSet
from acgl.data.structure import Indices
from acgl.data.write import check_output_path
from acgl.reporting.drawing import draw, lay_out
from acgl.reporting.pages import as_image, page, plot_style, render, write_file
from acgl.reporting.text_table import TextTable
from acgl.runtime.paths import PathLike

PICTURE_SUFFIXES = (".html", ".svg", ".png")
_ROW_INCHES = 4.0
_BARS_INCHES = 2.8
_WIDTH_INCHES = 10.5
_ROWS_ON_A_PAGE = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """What `explain` found: which nodes and which centralities drove a model's predictions.

    Args:
        target: The name of the target that is explained.
        models: Which of the run's models were used, in words.
        predictions: A row per graph, with `graph_id`, `prediction` and, for a class, its `probability`.
        nodes: A row per node, with its ids, `prediction`, `adaptive_centrality`, `contribution` and the measures.
        importance: A row per `measure`, with the mean `change` of the predictions when it is shuffled, and the
            `deviation` of that change.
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
    models: str
    predictions: pl.DataFrame
    nodes: pl.DataFrame
    importance: pl.DataFrame
    graphs: GraphSet = field(repr=False)
    drawn: Indices = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the picture as HTML, SVG or PNG."""
        check_output_path(path, PICTURE_SUFFIXES)
        kind = Path(path).suffix.lower()[1:]
        with plot_style():
            write_file(Path(path), self._page() if kind == "html" else render(self.figure(), kind))

    def figure(self) -> Figure:
        """Return the whole picture: a row per drawn graph, then the measures' importance."""
        heights = [_ROW_INCHES] * len(self.drawn) + [_BARS_INCHES]
        with plot_style():
            figure = Figure((_WIDTH_INCHES, sum(heights)), layout="constrained")
            *rows, last = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
            for row, position in zip(rows, self.drawn, strict=True):
                row.suptitle(self._title(position), fontweight="bold")
                self._draw_graph(row, position)
            last.suptitle("Which centralities mattered", fontweight="bold")
            self._draw_importance(last)
        return figure

    @property
    def _classifies(self) -> bool:
        return "probability" in self.predictions.columns

    @property
    def _has_weights(self) -> bool:
        return not self.nodes["adaptive_centrality"].has_nulls()

    def _title(self, position: int) -> str:
        row = self.predictions.row(int(position), named=True)
        if self._classifies:
            said = f"{row['prediction']} (probability {row['probability']:.2f})"
        else:
            said = f"{row['prediction']:.4g}"
        return f"Graph {row['graph_id']}: predicted {self.target} = {said}"

    def _nodes_of(self, position: int) -> pl.DataFrame:
        offsets = self.graphs.structure.node_offsets
        return self.nodes[int(offsets[position]) : int(offsets[position + 1])]

    def _draw_graph(self, figure: FigureBase, position: int) -> None:
        drawing = lay_out(self.graphs.take(np.array([position])))
        nodes = self._nodes_of(position)
        reach = float(np.abs(nodes["contribution"].to_numpy()).max()) or 1.0
        meaning = "for (red) or against (blue) the class" if self._classifies else "up (red) or down (blue)"
        panels = [("contribution", f"Contribution: {meaning}", "RdBu_r", -reach, reach)]
        if self._has_weights:
            panels.insert(0, ("adaptive_centrality", "Adaptive centrality: structure only", "Greens", 0, 1))
        for number, (column, title, *scale) in enumerate(panels, 1):
            axes = figure.add_subplot(1, len(panels), number)
            figure.colorbar(draw(axes, drawing, nodes[column].to_numpy(), *scale), ax=axes, shrink=0.7)  # type: ignore[arg-type]
            axes.set_title(title)

    def _draw_importance(self, figure: FigureBase) -> None:
        axes = figure.subplots()
        table = self.importance
        axes.barh(table["measure"].to_list(), table["change"], xerr=table["deviation"], color="#4c86b8")
        axes.invert_yaxis()
        axes.set_xlim(left=0)
        axes.set_xlabel(
            f"Mean change of the predicted {'probabilities' if self._classifies else 'value'} when shuffled"
        )

    def _table(self, position: int) -> TextTable:
        nodes = self._nodes_of(position).drop("graph_id", "prediction")
        shown = nodes.sort(pl.col("contribution").abs(), descending=True).head(_ROWS_ON_A_PAGE)
        rows = [
            [str(node), *("" if value is None else f"{value:.3f}" for value in values)]
            for node, *values in shown.iter_rows()
        ]
        title = f"{len(rows)} of {nodes.height} nodes, by contribution"
        return TextTable("nodes", title, caption="", header=shown.columns, rows=rows, labels=1)

    def _page(self) -> bytes:
        graphs = []
        for position in self.drawn:
            figure = Figure((_WIDTH_INCHES, _ROW_INCHES), layout="constrained")
            self._draw_graph(figure, position)
            graphs.append({"title": self._title(position), "image": as_image(figure), "table": self._table(position)})
        bars = Figure((_WIDTH_INCHES, _BARS_INCHES), layout="constrained")
        self._draw_importance(bars)
        return page(
            "explanation.html",
            title=f"Explanations for {self.graphs.name}",
            target=self.target,
            models=self.models,
            has_weights=self._has_weights,
            classifies=self._classifies,
            graphs=graphs,
            importance=as_image(bars),
        )
