"""Tables of edges, with optional tables of nodes and of graphs, joined by their ids."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from acgl.data.assemble import Listed, assemble
from acgl.data.graphs import GraphSet
from acgl.data.reading import Reading, known_column, named_by
from acgl.data.roles import LABEL_NAMES
from acgl.data.structure import Indices
from acgl.data.table import Table, listing, plain
from acgl.data.tablefiles import DESTINATION_NAMES, GRAPH_NAMES, NODE_NAMES, SOURCE_NAMES
from acgl.data.values import as_ids, as_text
from acgl.errors import AcglError

_PER_GRAPH_OPTIONS = ("target", "feature", "group_column", "split_column")


def ids_in(table: Table, column: str) -> pl.Series:
    if table.frame[column].dtype.is_nested():
        raise AcglError(f"{column!r} of {table.label} holds lists where ids should be.")
    ids = as_ids(table.frame[column])
    table.refuse(ids.is_null(), lambda _: f"{column!r} is empty.")
    return ids


def _find(wanted: Sequence[pl.Series], among: Sequence[pl.Series]) -> pl.Series:
    """Return the row of `among` that equals each row of `wanted`, or null. A number equals its text."""
    left, right = {}, {}
    for index, (one, other) in enumerate(zip(wanted, among, strict=True)):
        alike = one.dtype == other.dtype
        left[f"key{index}"], right[f"key{index}"] = (one, other) if alike else (as_text(one), as_text(other))
    rows = pl.DataFrame(right).with_row_index()
    return pl.DataFrame(left).join(rows, on=list(left), how="left", maintain_order="left")["index"].cast(pl.Int64)


def _graph_positions(table: Table, ids: pl.Series, graph_ids: pl.Series, listed_in: Table) -> Indices:
    positions = _find([ids], [graph_ids])
    table.refuse(positions.is_null(), lambda row: f"graph {ids[row]!r} is not listed in {listed_in.label}.")
    return positions.to_numpy()


def _nodes_of_edges(edge_graphs: Indices, ends: list[pl.Series]) -> tuple[Indices, pl.Series]:
    """Return the nodes that edges name, sorted by id so that the order of the rows does not matter."""
    alike = ends if ends[0].dtype == ends[1].dtype else [as_text(end) for end in ends]
    nodes = pl.DataFrame({"graph": np.tile(edge_graphs, 2), "node": pl.concat(alike)}).unique()
    nodes = nodes.sort("graph", pl.col("node").cast(pl.Float64, strict=False), "node", nulls_last=True)
    return nodes["graph"].to_numpy(), nodes["node"]


def _is_per_graph(table: Table, column: str, graphs: Indices) -> pl.Series:
    """Return which rows agree with their graph's first filled cell."""
    frame = pl.DataFrame({"graph": graphs, "value": table.frame[column]})
    first = pl.col("value").drop_nulls().first().over("graph")
    return frame.select((pl.col("value") == first).fill_null(True)).to_series()


def _per_graph_columns(table: Table, owners: Indices, graphs: Table, reading: Reading) -> list[str]:
    """Return the columns of a node or edge table that describe whole graphs, as a repeated label does."""
    patterns = [
        pattern
        for option in _PER_GRAPH_OPTIONS
        for pattern in reading.patterns(option)
        if not named_by(pattern, graphs.columns)
    ]
    kept = {*reading.select("categorical", table.columns), *reading.select("ignore", table.columns)}
    repeats = len(np.unique(owners)) < len(owners)

    def describes_graphs(column: str) -> bool:
        values = table.frame[column]
        agrees = _is_per_graph(table, column, owners)
        if plain(column) in map(plain, patterns):
            table.refuse(~agrees, lambda _: f"{column!r} changes within a graph, but it needs one value per graph.")
        if not agrees.all() or not values.count():
            return False
        if any(column in named_by(pattern, table.columns) for pattern in patterns):
            return True
        if column in kept or reading.options.predicting:
            return False
        if known_column([column], LABEL_NAMES) or known_column(graphs.columns, [column]):
            return repeats or not graphs.columns
        return repeats and not graphs.columns and values.drop_nulls().n_unique() > 1

    return [column for column in table.columns if describes_graphs(column)]


def _lift(table: Table, owners: Indices, graphs: Table, count: int, reading: Reading) -> tuple[Table, Table]:
    """Move what describes whole graphs out of a node or edge table and into the graphs' own."""
    columns = _per_graph_columns(table, owners, graphs, reading)
    if not columns:
        return table, graphs
    reading.note(f"Took as one value per graph, not as features, from {table.label}: {listing(columns)}.")
    lifted = []
    for column in columns:
        if not known_column(graphs.columns, [column]):
            filled = np.flatnonzero(table.frame[column].is_not_null())
            rows = pl.repeat(None, count, dtype=pl.Int64, eager=True).scatter(owners[filled], filled)
            lifted.append(table.frame[column].gather(rows))
    if not graphs.columns:
        first_rows = np.zeros(count, np.int64)
        first_rows[owners[::-1]] = np.arange(len(owners))[::-1]
        graphs = Table(table.label, place=lambda row: table.place(first_rows[row]), separator=table.separator)
    return table.without(*columns), graphs.holding(pl.DataFrame([*graphs.frame, *lifted]))


def _take_graph_ids(table: Table, usual: Sequence[str], single: bool, reading: Reading) -> tuple[Table, pl.Series]:
    if single:
        return table, pl.repeat(0, table.frame.height, dtype=pl.Int64, eager=True)
    column = reading.required_column(table, "id_column", usual)
    return table.without(column), ids_in(table, column)


def read_tables(
    edges: Table, nodes: Table | None, graphs: Table | None, reading: Reading, first_row: int = 0
) -> GraphSet:
    """Join the tables. Graphs are in the order of their own table, or else of their first mention."""
    end_columns = [
        reading.required_column(edges, "source_column", SOURCE_NAMES),
        reading.required_column(edges, "destination_column", DESTINATION_NAMES),
    ]
    ends = [ids_in(edges, column) for column in end_columns]
    id_column = reading.column(edges, "id_column", GRAPH_NAMES)
    single = not (id_column or graphs or reading.need_targets or (nodes and known_column(nodes.columns, GRAPH_NAMES)))
    if single:
        reading.note(f"{edges.label} has no graph_id, so it is read as one graph. Name such a column with --id-column.")
    edges, edge_graph_ids = _take_graph_ids(edges, GRAPH_NAMES, single, reading)
    edges = edges.without(*end_columns)
    graph_ids, listed_in = edge_graph_ids.unique(maintain_order=True), edges
    if nodes:
        node_column = reading.required_column(nodes, "node_column", NODE_NAMES)
        node_ids = ids_in(nodes, node_column)
        nodes, node_graph_ids = _take_graph_ids(nodes, GRAPH_NAMES, single, reading)
        nodes = nodes.without(node_column)
        graph_ids, listed_in = node_graph_ids.unique(maintain_order=True), nodes
    if graphs:
        graphs, graph_ids = _take_graph_ids(graphs, (*GRAPH_NAMES, "id"), False, reading)
        graphs.refuse(~graph_ids.is_first_distinct(), lambda row: f"graph {graph_ids[row]!r} is listed twice.")
        listed_in = graphs

    edge_graphs = _graph_positions(edges, edge_graph_ids, graph_ids, listed_in)
    if nodes:
        node_graphs = _graph_positions(nodes, node_graph_ids, graph_ids, listed_in)
        nodes.refuse(
            ~pl.DataFrame({"graph": node_graphs, "node": node_ids}).to_struct().is_first_distinct(),
            lambda row: f"node {node_ids[row]!r} of graph {node_graph_ids[row]!r} is listed twice.",
        )
    else:
        nodes = Table(edges.label)
        node_graphs, node_ids = _nodes_of_edges(edge_graphs, ends)
    nodes_label = nodes.label
    found = [_find([pl.Series(edge_graphs), end], [pl.Series(node_graphs), node_ids]) for end in ends]
    edges.refuse(
        found[0].is_null() | found[1].is_null(),
        lambda row: (
            f"{nodes_label} lists no node {ends[found[0][row] is not None][row]!r} in graph {edge_graph_ids[row]!r}. "
            "Both ends of an edge must be nodes of its own graph."
        ),
    )

    graphs = graphs or Table(edges.label)
    nodes, graphs = _lift(nodes, node_graphs, graphs, len(graph_ids), reading)
    edges, graphs = _lift(edges, edge_graphs, graphs, len(graph_ids), reading)
    listed = Listed(
        graph_ids=graph_ids,
        id_source=f"column {id_column!r}" if id_column else GraphSet.id_source,
        node_ids=node_ids,
        node_graphs=node_graphs,
        sources=found[0].to_numpy(),
        destinations=found[1].to_numpy(),
        graphs=graphs,
        nodes=nodes,
        edges=edges,
        first_row=first_row,
    )
    return assemble(listed, reading)
