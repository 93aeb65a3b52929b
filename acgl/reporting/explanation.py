"""An explanation's tables, and its picture."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure, FigureBase

from acgl.data.graphset import GraphSet
from acgl.data.structure import Indices
from acgl.data.write import check_output_path
from acgl.reporting.cohort_picture import COHORT_INCHES, draw_cohort
from acgl.reporting.drawing import Colouring, draw, lay_out
from acgl.reporting.matrices import draw_matrix, is_dense, matrix_inches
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
        kind = Path(path).suffix.lower()[1:]
        with plot_style():
            write_file(Path(path), self._page() if kind == "html" else render(self.figure(), kind))

    def figure(self) -> Figure:
        """Return the whole picture: the cohort if there is one, a row per drawn graph, then the measures."""
        heights = [COHORT_INCHES] * (self.cohort is not None) + [*map(self._inches, self.drawn), _BARS_INCHES]
        with plot_style():
            figure = Figure((_WIDTH_INCHES, sum(heights)), layout="constrained")
            *rows, last = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
            if self.cohort is not None:
                rows[0].suptitle(self._cohort_title, fontweight="bold")
                draw_cohort(rows.pop(0), self.cohort, self.cohort_size)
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

    @property
    def _cohort_title(self) -> str:
        return f"Which nodes matter for {self.target}, over {self.cohort_size:,} graphs"

    def _inches(self, position: int) -> float:
        structure = self.graphs.structure
        return matrix_inches(structure.node_counts[position]) if is_dense(structure)[position] else _ROW_INCHES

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
        graph = self.graphs.take(np.array([position]))
        nodes = self._nodes_of(position)
        contributions = nodes["contribution"].to_numpy()
        reach = float(np.abs(contributions).max()) or 1.0
        meaning = "for (red) or against (blue) the class" if self._classifies else "up (red) or down (blue)"
        panels = [Colouring(f"Contribution: {meaning}", contributions, "RdBu_r", -reach, reach)]
        if self._has_weights:
            weights = nodes["adaptive_centrality"].to_numpy()
            panels.insert(0, Colouring("Adaptive centrality: structure only", weights, "Greens", 0, 1))
        if is_dense(graph.structure)[0]:
            draw_matrix(figure, graph, panels)
            return
        drawing = lay_out(graph)
        for number, colouring in enumerate(panels, 1):
            axes = figure.add_subplot(1, len(panels), number)
            figure.colorbar(draw(axes, drawing, colouring), ax=axes, shrink=0.7)
            axes.set_title(colouring.title)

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
        return _as_text(shown, f"{shown.height} of {nodes.height} nodes, by contribution")

    def _cohort_section(self) -> dict[str, object] | None:
        if self.cohort is None:
            return None
        figure = Figure((_WIDTH_INCHES, COHORT_INCHES), layout="constrained")
        draw_cohort(figure, self.cohort, self.cohort_size)
        shown = self.cohort.head(_ROWS_ON_A_PAGE)
        table = _as_text(shown, f"{shown.height} of {self.cohort.height} nodes, by importance")
        return {"title": self._cohort_title, "image": as_image(figure), "table": table}

    def _page(self) -> bytes:
        graphs = []
        for position in self.drawn:
            figure = Figure((_WIDTH_INCHES, self._inches(position)), layout="constrained")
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
            cohort=self._cohort_section(),
            graphs=graphs,
            importance=as_image(bars),
        )


def _as_text(table: pl.DataFrame, title: str) -> TextTable:
    """Format a table whose first column names its rows. Measures follow the weights' scale, so digits are counted."""
    rows = [
        [
            str(name),
            *(f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells),
        ]
        for name, *cells in table.iter_rows()
    ]
    return TextTable("nodes", title, caption="", header=table.columns, rows=rows, labels=1)
