"""The TUDataset layout: NAME_A.txt, NAME_graph_indicator.txt and optional labels and attributes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.formats.downloads import TU_ANSWERS
from acgl.data.graphset import GraphSet
from acgl.data.parsing.chunks import CannotStreamError, Cursor
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.number_files import Lines, number_chunks, read_labels
from acgl.data.parsing.raw_table import RawTable
from acgl.data.schema import LEVELS
from acgl.data.structure import Indices
from acgl.errors import AcglError

_REQUIRED = ("A", "graph_indicator")
_KINDS = ("labels", "attributes")
_MOST_EMPTY_GRAPHS = 1000


def _text_name(file: InputFile) -> str:
    return str(file.path.with_suffix("")) if file.suffix == ".txt" else ""


def _prefix(file: InputFile) -> str | None:
    name = _text_name(file)
    return next((name.removesuffix(part) for part in _REQUIRED if name.endswith(f"_{part}")), None)


def is_tu(files: list[InputFile]) -> bool:
    return any(map(_prefix, files))


def _files(all_files: list[InputFile], reading: Reading) -> dict[str, InputFile]:
    """Return the dataset's files by the part of their name after `NAME_`, without those that will not be used."""
    marker = only_dataset(list({_prefix(file): file for file in all_files if _prefix(file)}.values()))
    prefix = str(_prefix(marker))
    files = {_text_name(file).removeprefix(prefix): file for file in all_files}
    for part in _REQUIRED:
        if part not in files:
            raise AcglError(
                f"{marker.label} needs {prefix.rpartition('/')[2]}{part}.txt beside it. "
                "Pass the folder or zip that holds both."
            )
    optional = [f"{level}_{kind}" for level in LEVELS for kind in _KINDS]
    used = {part: files[part] for part in optional if part in files and reading.uses(part.removesuffix("s"))}
    if reading.asks_for_columns:
        used |= {part: files[part] for part in optional if part in files and part.startswith("graph")}
    if reading.purpose is Purpose.STRUCTURE and "graph_labels" in files:
        used["graph_labels"] = files["graph_labels"]  # their number shows whether the other files are complete
    return {part: files[part] for part in _REQUIRED} | used


def _without_answers(nodes: RawTable, files: dict[str, InputFile], reading: Reading) -> RawTable:
    """Leave out the node attribute from which a benchmark's creators computed its labels."""
    column = TU_ANSWERS.get(files["A"].path.name.removesuffix("_A.txt"))
    if column not in nodes.columns or not reading.settles_roles or column in reading.select("feature", nodes.columns):
        return nodes
    reading.note(f"Left out {column}: by its creators' description, it sums to the label.")
    return nodes.without(column)


def _optional_lines(files: dict[str, InputFile], part: str) -> Lines:
    """Open a file of labels or attributes, such as `node_labels`."""
    level = part.partition("_")[0]
    name = part.removesuffix("s")
    if part == "graph_labels":  # these may be words
        chunks = iter([read_labels(files[part], name)])
    else:
        chunks = number_chunks(files[part], name, whole=part.endswith("labels"))
    return Lines(chunks, level, files["A" if level == "edge" else "graph_indicator"])


def _columns(optional: dict[str, Lines], level: str, count: int, is_last: bool, reading: Reading) -> RawTable:
    """Return the labels and attributes of the next `count` graphs, nodes or edges."""
    table = RawTable(reading.name)
    parts = [part for part in optional if part.startswith(level)]
    for part in parts:
        table = table.beside(optional[part].take_exactly(count, is_last))
    if len(parts) > 1 and level != "graph" and not reading.select("ignore", table.columns):
        reading.note(f"Using both {level} labels and attributes. To pick, --ignore {level}_label or {level}_attribute.")
    return table


def _numbers(table: RawTable) -> Indices:
    return table.frame.to_series().to_numpy()


def _node_graphs(table: RawTable, first_graph: int) -> Indices:
    """Return each node's graph, counted from the first graph of this piece."""
    numbers = _numbers(table)
    if not len(numbers):
        raise AcglError(f"{table.label} is empty. It should give each node's graph.")
    table.refuse(
        (numbers < 1) | (numbers > first_graph + len(numbers) + _MOST_EMPTY_GRAPHS),
        lambda row: f"graph number {numbers[row]} is out of range. Graphs are numbered 1, 2, 3 and so on.",
    )
    return numbers - 1 - first_graph


def _next_piece(nodes: Cursor, edges: Cursor, first_graph: int, first_node: int) -> tuple[RawTable, RawTable]:
    """Take the next graphs' lines off the files of nodes and edges, which must list them graph after graph."""
    piece = nodes.take_groups(_numbers)
    last_node = np.inf if nodes.at_end else first_node + piece.frame.height
    pairs = edges.take_while(lambda table: table.frame.max_horizontal().to_numpy() <= last_node)
    ends = pairs.frame.to_numpy()
    if (np.diff(_numbers(piece), prepend=first_graph + 1) < 0).any() or ((ends >= 1) & (ends <= first_node)).any():
        raise CannotStreamError("its nodes and edges are not listed graph after graph")
    return piece, pairs


def _ends(edges: RawTable, graphs: Indices, first_node: int, indicator: InputFile) -> tuple[Indices, Indices]:
    """Return the edges' ends, counted from the piece's first node. `graphs` has the number of each node's graph."""
    sources, destinations = (column.to_numpy() - (1 + first_node) for column in edges.frame)
    edges.refuse(
        (np.minimum(sources, destinations) < 0) | (np.maximum(sources, destinations) >= len(graphs)),
        lambda row: (
            f"the edge {edges.frame.row(row)} has a node number out of range. "
            f"{indicator.path.name} lists nodes 1 to {first_node + len(graphs)}."
        ),
    )
    edges.refuse(
        graphs[sources] != graphs[destinations],
        lambda row: (
            f"the edge {edges.frame.row(row)} joins two graphs, {graphs[sources[row]]} and {graphs[destinations[row]]}."
        ),
    )
    return sources, destinations


def _with_task(graphs: GraphSet) -> GraphSet:
    tasks = {"classification" if name.startswith("graph_label") else "regression" for name in graphs.targets.columns}
    return replace(graphs, task=tasks.pop() if len(tasks) == 1 else None)


def read_tu(all_files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read a TU dataset. Graph labels are classes, and graph attributes are quantities."""
    files = _files(all_files, reading)
    in_pieces = reading.streams(files["A"].is_large)
    nodes = Cursor(number_chunks(files["graph_indicator"], "graph", whole=True, width=1))
    edges = Cursor(number_chunks(files["A"], "node", whole=True, width=2))
    optional = {part: _optional_lines(files, part) for part in files if part not in _REQUIRED}
    first_graph = first_node = 0
    is_last = False
    while not is_last:
        if in_pieces and not nodes.at_end:
            piece, pairs = _next_piece(nodes, edges, first_graph, first_node)
        else:
            piece, pairs = nodes.take(), edges.take()
        is_last = nodes.at_end
        node_graphs = _node_graphs(piece, first_graph)
        sources, destinations = _ends(pairs, _numbers(piece), first_node, files["graph_indicator"])
        count = int(node_graphs.max()) + 1
        listed = Listed(
            graph_ids=pl.Series(np.arange(count) + (first_graph + 1)),
            node_ids=pl.Series(np.arange(len(node_graphs)) + (first_node + 1)),
            node_graphs=node_graphs,
            sources=sources,
            destinations=destinations,
            arrows=Arrows.NEVER,
            graphs=_columns(optional, "graph", count, is_last, reading),
            nodes=_without_answers(_columns(optional, "node", len(node_graphs), is_last, reading), files, reading),
            edges=_columns(optional, "edge", len(sources), is_last, reading),
            id_source="TU's numbers from 1",
            usual_targets=["graph_label" if "graph_labels" in files else "graph_attribute"],
            first_row=first_graph,
            finish=_with_task,
        )
        yield assemble(listed, reading)
        first_graph += count
        first_node += len(node_graphs)
