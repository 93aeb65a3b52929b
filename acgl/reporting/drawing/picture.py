"""An explanation's picture, as one figure or as a web page with a figure for each part."""

import html
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure, FigureBase
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from acgl.config.commands import CONFIDENCE
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import counted
from acgl.reporting.drawing.cohort import COHORT_INCHES, draw_cohort
from acgl.reporting.drawing.colours import BLUE_TO_RED, GREENS, Colouring, Scale
from acgl.reporting.drawing.layout import is_dense
from acgl.reporting.drawing.matrices import draw_matrix, matrix_inches
from acgl.reporting.drawing.molecules import Formula, formula_of
from acgl.reporting.drawing.networks import Diagram, node_labels, shortened
from acgl.reporting.pages import as_image, page, plot_style, render, write_file
from acgl.reporting.text_table import TextTable
from acgl.runtime.console import note, progress

if TYPE_CHECKING:
    from acgl.reporting.explanation import Explanation

_WIDTH_INCHES = 10.5
_ROW_INCHES = 4.0
_PANEL_POINTS = 235
_LEGEND_INCHES = 0.8
_LINE_INCHES = 0.2
_CHARACTERS_IN_A_LINE = 150
_CHARACTERS_IN_A_TITLE = 110
_INCHES_PER_BAR = 0.2
_ROWS_ON_A_PAGE = 500
_GREY = "#555555"


class _Part(NamedTuple):
    """A strip of the picture, as wide as the page."""

    title: str
    inches: float
    draw: Callable[[FigureBase], None]
    aside: str = ""
    layout: Literal["constrained"] | None = "constrained"

    def image(self) -> str:
        figure = Figure((_WIDTH_INCHES, self.inches), layout=self.layout)
        self.draw(figure)
        return as_image(figure)


class Picture:
    """Draws an explanation: the cohort if there is one, the colours' legend, the graphs, and then the measures."""

    def __init__(self, explanation: "Explanation") -> None:
        self.explanation = explanation
        self.graphs = [explanation.graphs.take(np.array([position])) for position in explanation.drawn]
        self.rows = explanation.predictions[explanation.drawn].to_dicts()
        offsets = explanation.graphs.structure.node_offsets.tolist()
        self.nodes = [explanation.nodes[offsets[position] : offsets[position + 1]] for position in explanation.drawn]

    def save(self, path: Path) -> None:
        kind = path.suffix.lower()[1:]
        with progress("Drawing"), plot_style():
            write_file(path, self._page() if kind == "html" else render(self.figure(), kind))

    def for_notebook(self) -> str:
        with plot_style():
            image = as_image(self.figure())
        description = html.escape("; ".join(map(self._title, self.rows)))
        # Without these classes, Jupyter would typeset a `$x$` in the user's text.
        classes = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><img src="{image}" alt="{description}" style="max-width: 100%"></div>'

    def figure(self) -> Figure:
        lines = textwrap.wrap(self._introduction, _CHARACTERS_IN_A_LINE)
        opening = _Part("", _LINE_INCHES * (len(lines) + 0.5), partial(_write_lines, lines))
        parts = [opening, *self._cohort_parts(), self._legend_part(), *self._graph_parts(), self._importance_part()]
        heights = [part.inches for part in parts]
        with plot_style():
            figure = Figure((_WIDTH_INCHES, sum(heights)), layout="constrained")
            strips = figure.subfigures(len(parts), height_ratios=heights, hspace=0, squeeze=False)[:, 0]
            for strip, part in zip(strips, parts, strict=True):
                if part.title:  # the aside goes on the title's blank second line
                    wrapped = textwrap.fill(part.title, _CHARACTERS_IN_A_TITLE)
                    title = strip.suptitle(wrapped + "\n" * bool(part.aside), fontweight="bold")
                    strip.add_artist(
                        Annotation(part.aside, (0.5, 0), xycoords=title, ha="center", va="bottom", color=_GREY)
                    )
                part.draw(strip)
        return figure

    def _page(self) -> bytes:
        cohort = None
        if (table := self.explanation.cohort) is not None:
            (part,) = self._cohort_parts()
            cohort = {"title": part.title, "image": part.image(), "table": _as_text(table, "importance")}
        graphs = [
            {"title": part.title, "aside": part.aside, "image": part.image(), "table": self._table(number)}
            for number, part in enumerate(self._graph_parts())
        ]
        importance = self._importance_part()
        return page(
            "explanation.html",
            title=f"Explanations for {self.explanation.graphs.name}",
            introduction=self._introduction,
            meaning=self._meaning,
            has_weights="adaptive_centrality" in self._scales,
            classifies=self.explanation.classes is not None,
            cohort=cohort,
            legend=self._legend_part().image(),
            graphs=graphs,
            importance_title=importance.title,
            importance=importance.image(),
        )

    @property
    def _introduction(self) -> str:
        explanation = self.explanation
        text = f"Predictions of {explanation.target} by {explanation.models}."
        if len(explanation.classes or ()) == 2 and any(row["probability"] < 0.5 for row in self.rows):
            text += " To find the rarer class, the probability is cut elsewhere than at 0.5."
        return text

    @property
    def _meaning(self) -> str:
        """What red and blue stand for."""
        target, classes = shortened(self.explanation.target), self.explanation.classes
        if classes is None:
            return f"Red raises {target}, and blue lowers it"
        if len(classes) > 2:
            return "Red is towards the graph's predicted class, and blue away from it"
        return f"Red is towards {target} = {shortened(str(classes[1]))}, and blue towards {shortened(str(classes[0]))}"

    def _title(self, row: dict[str, Any]) -> str:
        if self.explanation.classes is None:
            interval = (
                f" ({CONFIDENCE:.0%} interval: {row['lower']:.4g} to {row['upper']:.4g})" if "lower" in row else ""
            )
            said = f"{row['prediction']:.4g}{interval}"
        else:
            probability = row[f"probability_{row['towards']}"]
            said = f"{row['prediction']} (probability of {shortened(str(row['towards']))}: {probability:.2f})"
        if not row.get("familiar", True):
            said += ", but it is unlike the training graphs"
        return f"Graph {row['graph_id']}: predicted {self.explanation.target} = {said}"

    def _aside(self, row: dict[str, Any]) -> str:
        """Say what the colours add up to, since a graph can be all blue and still lean to the red class."""
        digits, caveat = (".4g", "") if self.explanation.classes is None else (".2f", ", before calibration")
        return (
            f"With average nodes, the network alone would give {row['with_average_nodes']:{digits}}. "
            f"The contributions move that to {row['with_own_nodes']:{digits}}{caveat}."
        )

    @cached_property
    def _scales(self) -> dict[str, Scale]:
        """The scale of each column of the nodes' table that is drawn."""
        reach = max(np.abs(nodes["contribution"].to_numpy()).max() for nodes in self.nodes) or 1.0
        scales = {"contribution": Scale("Contribution", BLUE_TO_RED, -reach, reach)}
        if self.explanation.nodes["adaptive_centrality"].has_nulls():
            return scales
        return {"adaptive_centrality": Scale("Adaptive centrality", GREENS, 0, 1)} | scales

    @cached_property
    def _formulas(self) -> list[Formula | None]:
        """Each drawn graph's structural formula, where it has one."""
        try:
            return [_formula(graph) for graph in self.graphs]
        except ImportError as error:
            note(f"Drawing molecules as plain networks, since RDKit's drawing is missing ({error}). pip install rdkit")
            return [None] * len(self.graphs)

    def _legend_part(self) -> _Part:
        def draw(figure: FigureBase) -> None:
            titles = {
                "adaptive_centrality": "Green: the readout's weight, from structure only",
                "contribution": self._meaning,
            }
            for number, (column, scale) in enumerate(self._scales.items(), 1):
                bar = figure.add_axes(((number - 0.5) / len(self._scales) - 0.19, 0.42, 0.38, 0.2))
                figure.colorbar(
                    scale.mapping, bar, orientation="horizontal", ticks=MaxNLocator(6, symmetric=scale.low < 0)
                )
                bar.set_title(titles[column], fontsize=9)

        return _Part("", _LEGEND_INCHES, draw, layout=None)

    def _cohort_parts(self) -> list[_Part]:
        cohort, size, classes = self.explanation.cohort, self.explanation.cohort_size, self.explanation.classes
        if cohort is None:
            return []
        red = None if classes and len(classes) > 2 else self.explanation.predictions["towards"].cast(pl.String)[0]
        title = f"Which nodes matter for {self.explanation.target}, over {size:,} graphs"
        return [_Part(title, COHORT_INCHES, partial(draw_cohort, cohort=cohort, graphs=size, red=red))]

    def _graph_parts(self) -> list[_Part]:
        parts = []
        weights = self.explanation.graphs.structure.take(self.explanation.drawn).weights
        for number, (graph, row) in enumerate(zip(self.graphs, self.rows, strict=True)):
            colourings = [Colouring(scale, self.nodes[number][name].to_numpy()) for name, scale in self._scales.items()]
            towards = shortened(str(row["towards"])) if self.explanation.classes else "higher values"
            scale = replace(self._scales["contribution"], title=f"Contribution\n(red: towards {towards})")
            colourings[-1] = replace(colourings[-1], scale=scale)
            if is_dense(graph.structure)[0]:
                inches = matrix_inches(graph.structure.num_nodes)
                draw = partial(draw_matrix, graph=graph, colourings=colourings, all_weights=weights)
            else:
                inches = _ROW_INCHES
                draw = partial(_draw_panels, graph, self._formulas[number], colourings)
            parts.append(_Part(self._title(row), inches, draw, self._aside(row)))
        return parts

    def _importance_part(self) -> _Part:
        table = self.explanation.importance
        moved = "value" if self.explanation.classes is None else "probabilities"

        def draw(figure: FigureBase) -> None:
            axes = figure.subplots()
            axes.barh(table["measure"].to_list(), table["change"], xerr=table["deviation"], color="#9aa5b1")
            axes.invert_yaxis()
            axes.set_xlim(left=0)
            axes.set_xlabel(f"Mean change of the predicted {moved} when shuffled")

        count = len(self.explanation.graphs)
        title = f"Which centralities mattered, {'in this graph' if count == 1 else f'over {count:,} graphs'}"
        return _Part(title, 1 + _INCHES_PER_BAR * table.height, draw)

    def _table(self, number: int) -> TextTable:
        nodes = self.nodes[number].drop("graph_id", "prediction")
        if formula := self._formulas[number]:
            nodes = nodes.insert_column(1, pl.Series("atom", formula.elements))
        return _as_text(nodes.sort(pl.col("contribution").abs(), descending=True), "contribution")


def _write_lines(lines: list[str], figure: FigureBase) -> None:
    figure.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", color=_GREY)


def _formula(graph: GraphSet) -> Formula | None:
    smiles = graph.annotations["smiles"][0] if "smiles" in graph.annotations.columns else None
    return formula_of(smiles, graph.structure.num_nodes, graph.structure.edges) if smiles else None


def _draw_panels(graph: GraphSet, formula: Formula | None, colourings: list[Colouring], figure: FigureBase) -> None:
    """Draw a graph once for each colouring, side by side."""
    structure = graph.structure
    labels = node_labels(graph)
    drawing = formula or Diagram.of(labels, structure.edges, structure.directed, structure.weights)
    for number, colouring in enumerate(colourings, 1):
        axes = figure.add_subplot(1, len(colourings), number)
        title = colouring.scale.title.replace("\n", " ")
        if formula and number < len(colourings):  # the numbers lead to the table, and would crowd the contributions
            formula.draw(axes, colouring, _PANEL_POINTS, numbers=labels)
            title += ", with each atom's node_id"
        else:
            drawing.draw(axes, colouring, _PANEL_POINTS)
        axes.set_title(title, fontsize=9)


def _as_text(table: pl.DataFrame, order: str) -> TextTable:
    """Format a table's leading nodes. Measures follow the weights' scale, so digits are counted."""
    rows = [
        [
            str(name),
            *(f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells),
        ]
        for name, *cells in table.head(_ROWS_ON_A_PAGE).iter_rows()
    ]
    title = f"{len(rows)} of {counted(table.height, 'node')}, by {order}"
    return TextTable("nodes", title, caption="", header=table.columns, rows=rows, labels=1)
