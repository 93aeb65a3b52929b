"""The TUDataset layout: NAME_A.txt, NAME_graph_indicator.txt and optional labels and attributes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from acgl.data.assemble import Listed, assemble
from acgl.data.formats.downloads import TU_ANSWERS
from acgl.data.graphset import GraphSet
from acgl.data.parsing.chunks import CannotStreamError, Cursor
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.number_files import check_length, number_chunks, read_labels, read_numbers
from acgl.data.parsing.raw_table import RawTable
from acgl.data.schema import LEVELS
from acgl.data.structure import Indices
from acgl.errors import AcglError

_REQUIRED = ("A", "graph_indicator")
_KINDS = ("labels", "attributes")
_DISORDER = "its nodes and edges are not listed graph after graph"

Result = TypeVar("Result")
Rows = Callable[[str, int], RawTable]
"""Returns the next so many rows of the file that ends in the given part."""


def _text_name(member: InputFile) -> str:
    return str(member.path.with_suffix("")) if member.suffix == ".txt" else ""


def _prefix(member: InputFile) -> str | None:
    name = _text_name(member)
    return next((name.removesuffix(part) for part in _REQUIRED if name.endswith(f"_{part}")), None)


def is_tu(members: list[InputFile]) -> bool:
    return any(map(_prefix, members))


def _files(members: list[InputFile], reading: Reading) -> dict[str, InputFile]:
    """Return the dataset's files by the part of their name after `NAME_`, without those that will not be used."""
    marker = only_dataset(list({_prefix(member): member for member in members if _prefix(member)}.values()))
    prefix = str(_prefix(marker))
    files = {_text_name(member).removeprefix(prefix): member for member in members}
    for part in _REQUIRED:
        if part not in files:
            raise AcglError(
                f"{marker.label} needs {prefix.rpartition('/')[2]}{part}.txt beside it. "
                "Pass the folder or zip that holds both."
            )
    optional = [f"{level}_{kind}" for level in LEVELS for kind in _KINDS]
    used = {part: files[part] for part in optional if part in files and reading.uses(part.removesuffix("s"))}
    if (
        reading.purpose is Purpose.STRUCTURE and "graph_labels" in files
    ):  # their number shows whether the other files are complete
        used["graph_labels"] = files["graph_labels"]
    return {part: files[part] for part in _REQUIRED} | used


def _without_answers(nodes: RawTable, files: dict[str, InputFile], reading: Reading) -> RawTable:
    """Leave out the node attribute from which a benchmark's creators computed its labels."""
    column = TU_ANSWERS.get(files["A"].path.name.removesuffix("_A.txt"))
    if column not in nodes.columns or not reading.settles_roles or column in reading.select("feature", nodes.columns):
        return nodes
    reading.note(f"Left out {column}: by its creators' description, it sums to the label.")
    return nodes.without(column)


def _numbers(read: Callable[..., Result], files: dict[str, InputFile], part: str) -> Result:
    name = {"A": "node", "graph_indicator": "graph"}.get(part, part.removesuffix("s"))
    return read(files[part], name, whole="attributes" not in part, width={"A": 2, "graph_indicator": 1}.get(part))


def _whole_table(files: dict[str, InputFile], part: str) -> RawTable:
    return read_labels(files[part], "graph_label") if part == "graph_labels" else _numbers(read_numbers, files, part)


def _columns(files: dict[str, InputFile], rows: Rows, level: str, count: int, reading: Reading) -> RawTable:
    """Return the labels and attributes of the graphs, nodes or edges."""
    table, parts = RawTable(reading.name), [part for kind in _KINDS if (part := f"{level}_{kind}") in files]
    for part in parts:
        table = table.beside(rows(part, count))
    if len(parts) > 1 and level != "graph" and not reading.select("ignore", table.columns):
        reading.note(f"Using both {level} labels and attributes. To pick, --ignore {level}_label or {level}_attribute.")
    return table


def _source(files: dict[str, InputFile], part: str) -> tuple[str, InputFile]:
    """Return what a file has a line for, and the file that lists those."""
    level = part.partition("_")[0]
    return level, files["A" if level == "edge" else "graph_indicator"]


def _node_graphs(table: RawTable, first_graph: int) -> Indices:
    numbers = table.frame.to_series().to_numpy()
    if not len(numbers):
        raise AcglError(f"{table.label} is empty. It should give each node's graph.")
    table.refuse(
        (numbers < 1)
        | (numbers > first_graph + len(numbers) + 1000),  # Some graphs may be empty, but not without bound.
        lambda row: f"graph number {numbers[row]} is out of range. Graphs are numbered 1, 2, 3 and so on.",
    )
    return numbers - 1 - first_graph


def _refuse_out_of_range(table: RawTable, count: int, indicator: InputFile) -> None:
    ends = [column.to_numpy() for column in table.frame]
    table.refuse(
        (np.minimum(*ends) < 1) | (np.maximum(*ends) > count),
        lambda row: (
            f"the edge {table.frame.row(row)} has a node number out of range. "
            f"{indicator.path.name} lists nodes 1 to {count}."
        ),
    )


def _with_task(graphs: GraphSet) -> GraphSet:
    tasks = {"classification" if name.startswith("graph_label") else "regression" for name in graphs.targets.columns}
    return replace(graphs, task=tasks.pop() if len(tasks) == 1 else None)


def _graphs(
    files: dict[str, InputFile],
    node_graphs: Indices,
    edges: RawTable,
    rows: Rows,
    first: tuple[int, int],
    reading: Reading,
) -> GraphSet:
    """`first` counts the graphs and the nodes of earlier pieces."""
    first_graph, first_node = first
    _refuse_out_of_range(edges, first_node + len(node_graphs), files["graph_indicator"])
    sources, destinations = (column.to_numpy() - (1 + first_node) for column in edges.frame)
    edges.refuse(
        node_graphs[sources] != node_graphs[destinations],
        lambda row: (
            f"the edge {edges.frame.row(row)} joins two graphs, "
            f"{node_graphs[sources[row]] + first_graph + 1} and {node_graphs[destinations[row]] + first_graph + 1}."
        ),
    )
    count = int(node_graphs.max()) + 1
    listed = Listed(
        graph_ids=pl.Series(np.arange(count) + (first_graph + 1)),
        node_ids=pl.Series(np.arange(len(node_graphs)) + (first_node + 1)),
        node_graphs=node_graphs,
        sources=sources,
        destinations=destinations,
        graphs=_columns(files, rows, "graph", count, reading),
        nodes=_without_answers(_columns(files, rows, "node", len(node_graphs), reading), files, reading),
        edges=_columns(files, rows, "edge", len(sources), reading),
        id_source="TU's numbers from 1",
        usual_targets=["graph_label" if "graph_labels" in files else "graph_attribute"],
        first_row=first_graph,
        finish=_with_task,
    )
    return assemble(listed, reading)


def _in_pieces(files: dict[str, InputFile], reading: Reading) -> Iterator[GraphSet]:
    indicator, edges = (Cursor(_numbers(number_chunks, files, part)) for part in ("graph_indicator", "A"))
    cursors = {
        part: Cursor([_whole_table(files, part)] if level == "graph" else _numbers(number_chunks, files, part))
        for level in ("graph", "node", "edge")
        for kind in _KINDS
        if (part := f"{level}_{kind}") in files
    }

    def rows(part: str, count: int) -> RawTable:
        level, source = _source(files, part)
        return cursors[part].take_exactly(count, level, source.path.name)

    graphs = nodes = 0
    while not indicator.at_end:
        listed = indicator.take_groups(lambda table: table.frame.to_series().to_numpy())
        if (np.diff(listed.frame.to_series().to_numpy(), prepend=graphs + 1) < 0).any():
            raise CannotStreamError(_DISORDER)
        node_graphs = _node_graphs(listed, graphs)
        last = nodes + len(node_graphs)
        own = edges.take_while(lambda table: table.frame.max_horizontal().to_numpy() <= last)  # noqa: B023, as it is called at once
        ends = own.frame.to_numpy()
        if ((ends >= 1) & (ends <= nodes)).any():
            raise CannotStreamError(_DISORDER)
        yield _graphs(files, node_graphs, own, rows, (graphs, nodes), reading)
        graphs, nodes = graphs + int(node_graphs[-1]) + 1, last
    if not edges.at_end:
        _refuse_out_of_range(edges.take(1), nodes, files["graph_indicator"])
    for part, cursor in cursors.items():
        level, source = _source(files, part)
        cursor.check_finished(level, source.path.name)


def read_tu(members: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read a TU dataset. Graph labels are classes and graph attributes are numbers to regress on."""
    files = _files(members, reading)
    if reading.streams(files["A"].is_large):
        yield from _in_pieces(files, reading)
        return

    def rows(part: str, count: int) -> RawTable:
        return check_length(_whole_table(files, part), count, *_source(files, part))

    node_graphs = _node_graphs(_whole_table(files, "graph_indicator"), 0)
    yield _graphs(files, node_graphs, _whole_table(files, "A"), rows, (0, 0), reading)
