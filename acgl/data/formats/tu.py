"""The TUDataset layout: NAME_A.txt, NAME_graph_indicator.txt and optional labels and attributes."""

from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assemble import Listed, assemble
from acgl.data.formats.numbers import check_length, read_labels, read_numbers
from acgl.data.graphs import GraphSet
from acgl.data.members import Member, only_dataset
from acgl.data.reading import Reading
from acgl.data.structure import Indices
from acgl.data.table import Table
from acgl.errors import AcglError

_REQUIRED = ("A", "graph_indicator")


def _text_name(member: Member) -> str:
    return str(member.path.with_suffix("")) if member.suffix == ".txt" else ""


def _prefix(member: Member) -> str | None:
    name = _text_name(member)
    return next((name.removesuffix(part) for part in _REQUIRED if name.endswith(f"_{part}")), None)


def is_tu(members: list[Member]) -> bool:
    return any(map(_prefix, members))


def _files(members: list[Member]) -> dict[str, Member]:
    """Return the dataset's files by the part of their name after `NAME_`."""
    marker = only_dataset(list({_prefix(member): member for member in members if _prefix(member)}.values()))
    prefix = str(_prefix(marker))
    files = {_text_name(member).removeprefix(prefix): member for member in members}
    for part in _REQUIRED:
        if part not in files:
            raise AcglError(
                f"{marker.label} needs {prefix.rpartition('/')[2]}{part}.txt beside it. "
                "Pass the folder or zip that holds both."
            )
    return files


def _columns(files: dict[str, Member], level: str, count: int, source: Member, reading: Reading) -> Table:
    """Return the labels and attributes of the graphs, nodes or edges."""
    table = Table(reading.name)
    if labels := files.get(f"{level}_labels"):
        name = f"{level}_label"
        found = read_labels(labels, name) if level == "graph" else read_numbers(labels, name, whole=True)
        table = check_length(found, count, level, source)
    if attributes := files.get(f"{level}_attributes"):
        found = read_numbers(attributes, f"{level}_attribute", whole=False)
        table = table.beside(check_length(found, count, level, source))
    if labels and attributes and level != "graph" and not reading.select("ignore", table.columns):
        reading.note(f"Using both {level} labels and attributes. To pick, --ignore {level}_label or {level}_attribute.")
    return table


def _node_graphs(indicator: Member) -> Indices:
    table = read_numbers(indicator, "graph", whole=True, width=1)
    numbers = table.frame.to_series().to_numpy()
    if not len(numbers):
        raise AcglError(f"{table.label} is empty. It should give each node's graph.")
    table.refuse(
        (numbers < 1) | (numbers > len(numbers) + 1000),  # Some graphs may be empty, but not without bound.
        lambda row: f"graph number {numbers[row]} is out of range. Graphs are numbered 1, 2, 3 and so on.",
    )
    return numbers - 1


def _pairs(files: dict[str, Member], node_graphs: Indices) -> tuple[Indices, Indices]:
    table = read_numbers(files["A"], "node", whole=True, width=2)
    sources, destinations = (column.to_numpy() - 1 for column in table.frame)
    count = len(node_graphs)
    table.refuse(
        (sources < 0) | (sources >= count) | (destinations < 0) | (destinations >= count),
        lambda row: (
            f"the edge {table.frame.row(row)} has a node number out of range. "
            f"{files['graph_indicator'].path.name} lists nodes 1 to {count}."
        ),
    )
    table.refuse(
        node_graphs[sources] != node_graphs[destinations],
        lambda row: (
            f"the edge {table.frame.row(row)} joins two graphs, "
            f"{node_graphs[sources[row]] + 1} and {node_graphs[destinations[row]] + 1}."
        ),
    )
    return sources, destinations


def read_tu(members: list[Member], reading: Reading) -> GraphSet:
    """Read a TU dataset. Graph labels are classes and graph attributes are numbers to regress on."""
    files = _files(members)
    indicator = files["graph_indicator"]
    node_graphs = _node_graphs(indicator)
    sources, destinations = _pairs(files, node_graphs)
    count = int(node_graphs.max()) + 1
    listed = Listed(
        graph_ids=pl.Series(np.arange(1, count + 1)),
        node_ids=pl.Series(np.arange(1, len(node_graphs) + 1)),
        node_graphs=node_graphs,
        sources=sources,
        destinations=destinations,
        graphs=_columns(files, "graph", count, indicator, reading),
        nodes=_columns(files, "node", len(node_graphs), indicator, reading),
        edges=_columns(files, "edge", len(sources), files["A"], reading),
        id_source="TU's numbers from 1",
        usual_targets=["graph_label" if "graph_labels" in files else "graph_attribute"],
    )
    graphs = assemble(listed, reading)
    tasks = {"classification" if name.startswith("graph_label") else "regression" for name in graphs.targets.columns}
    return replace(graphs, task=tasks.pop() if len(tasks) == 1 else None)
