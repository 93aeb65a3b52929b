"""Tables of edges, with optional tables of nodes and of graphs, joined by their ids. Long ones are read in step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import as_keys, as_text
from acgl.data.formats.tables.joins import Nodes, by_runs, find_ends, find_rows, nodes_of_edges
from acgl.data.graphset import GraphSet
from acgl.data.keyindex import KeyIndex
from acgl.data.parsing.chunks import PIECE_ROWS, CannotStreamError, Cursor, longer_than
from acgl.data.parsing.context import Purpose, Reading, known_column
from acgl.data.parsing.headers import DESTINATION_NAMES, GRAPH_NAMES, NODE_NAMES, SOURCE_NAMES
from acgl.data.parsing.raw_table import RawTable
from acgl.data.structure import Indices
from acgl.errors import AcglError

LARGE_EDGES = 2_000_000
_DISORDER = "its tables do not list each graph's rows together, with the graphs in the same order"

Chunks = Iterator[RawTable]
Keys = Callable[[RawTable], NDArray[np.uint64]]


def ids_in(table: RawTable, column: str) -> pl.Series:
    """Return a column of ids, and refuse an empty cell."""
    if table.frame[column].dtype.is_nested():
        raise AcglError(f"{column!r} of {table.label} holds lists where ids should be.")
    ids = as_keys(table.frame[column])
    if ids.has_nulls():
        table.refuse(ids.is_null(), lambda _: f"{column!r} is empty.")
    return ids


def _graph_positions(table: RawTable, ids: pl.Series, graph_ids: pl.Series, listed_in: RawTable) -> Indices:
    positions = by_runs(ids, lambda run_ids: find_rows([run_ids], [graph_ids]))
    table.refuse(positions < 0, lambda row: f"graph {ids[row]!r} is not listed in {listed_in.label}.")
    return positions


def _take_graph_ids(
    table: RawTable, usual: Sequence[str], single: bool, reading: Reading
) -> tuple[RawTable, pl.Series]:
    if single:
        return table, pl.repeat(0, table.frame.height, dtype=pl.Int64, eager=True)
    column = reading.required_column(table, "id_column", usual)
    return table.without(column), ids_in(table, column)


def read_tables(
    edges: RawTable, nodes: RawTable | None, graphs: RawTable | None, reading: Reading, first_row: int = 0
) -> GraphSet:
    """Join the tables. Graphs are in the order of their own table, or else of their first mention."""
    end_columns = [
        reading.required_column(edges, "source_column", SOURCE_NAMES),
        reading.required_column(edges, "destination_column", DESTINATION_NAMES),
    ]
    ends = [ids_in(edges, column) for column in end_columns]
    id_column = reading.column(edges, "id_column", GRAPH_NAMES)
    single = not (
        id_column or graphs or reading.purpose is Purpose.TRAIN or (nodes and known_column(nodes.columns, GRAPH_NAMES))
    )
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
    written = graphs or RawTable(edges.label, graph_ids.to_frame() if id_column else pl.DataFrame())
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
        found = find_ends([Nodes(edge_graphs, end) for end in ends], Nodes(node_graphs, node_ids))
    else:
        nodes = RawTable(edges.label)
        (node_graphs, node_ids), found = nodes_of_edges([Nodes(edge_graphs, end) for end in ends])
    nodes_label = nodes.label
    edges.refuse(
        (found[0] < 0) | (found[1] < 0),
        lambda row: (
            f"{nodes_label} lists no node {ends[int(found[0][row] >= 0)][row]!r} in graph {edge_graph_ids[row]!r}. "
            "Both ends of an edge must be nodes of its own graph."
        ),
    )

    listed = Listed(
        graph_ids=graph_ids,
        id_source=f"column {id_column!r}" if id_column else GraphSet.id_source,
        node_ids=node_ids,
        node_graphs=node_graphs,
        sources=found[0],
        destinations=found[1],
        graphs=graphs or RawTable(edges.label),
        written=written,
        nodes=nodes,
        edges=edges,
        first_row=first_row,
    )
    return assemble(listed, reading)


def read_joined(edges: Chunks, nodes: Chunks | None, graphs: Chunks | None, reading: Reading) -> Iterator[GraphSet]:
    """Read tables of edges, nodes and graphs: whole, or piece by piece if the edges are many."""
    is_long, edges = longer_than(LARGE_EDGES, edges)
    if not reading.streams(is_long):
        own_nodes, own_graphs = (RawTable.joined(list(chunks)) if chunks else None for chunks in (nodes, graphs))
        yield read_tables(RawTable.joined(list(edges)), own_nodes, own_graphs, reading)
        return
    node_rows, graph_rows = (Cursor(chunks) if chunks else None for chunks in (nodes, graphs))
    first_row, pieces = 0, _pieces(Cursor(edges), node_rows, graph_rows, reading)
    for piece in pieces:
        try:
            read = read_tables(*piece, reading, first_row)
        except AcglError:  # the fault may be only that a row is further on
            with suppress(AcglError):
                for _ in pieces:
                    pass
            raise
        first_row += read.input_size
        yield read


def _keys(cursor: Cursor, usual: tuple[str, ...], reading: Reading) -> Keys:
    """Return a function that hashes a table's graph ids."""
    if (column := reading.column(cursor.head, "id_column", usual)) is None:
        raise CannotStreamError(f"{cursor.head.label} has no column of graph ids")
    return lambda table: by_runs(ids_in(table, column), lambda ids: as_text(ids).hash().to_numpy())


def _pieces(
    edges: Cursor, nodes: Cursor | None, graphs: Cursor | None, reading: Reading
) -> Iterator[tuple[RawTable, RawTable | None, RawTable | None]]:
    """Cut the tables into pieces that hold the same graphs. The nodes lead if there are any, and else the edges."""
    leader, seen = nodes or edges, KeyIndex()
    leader_keys, edge_keys = _keys(leader, GRAPH_NAMES, reading), _keys(edges, GRAPH_NAMES, reading)
    graph_keys = _keys(graphs, (*GRAPH_NAMES, "id"), reading) if graphs else leader_keys
    while not leader.at_end:
        led = leader.take_groups(leader_keys)
        keys = leader_keys(led)
        last = keys[-1]
        ids = np.unique(keys[np.append(True, keys[1:] != keys[:-1])])
        listed = None
        if graphs:
            before = graphs.take_while(lambda table: graph_keys(table) != last)  # noqa: B023, as it is called at once
            listed = RawTable.joined([before, graphs.take(PIECE_ROWS if leader.at_end else 1)])
            if not np.isin(ids, listed_ids := np.unique(graph_keys(listed)), kind="sort").all():
                raise CannotStreamError(_DISORDER)
            ids = listed_ids
        if len(seen.find(ids)[0]):
            raise CannotStreamError(_DISORDER)
        seen.add(ids, np.zeros(len(ids), np.int32))
        following = nodes and edges.take_while(lambda table: np.isin(edge_keys(table), ids, kind="sort"))  # noqa: B023
        yield (following, led, listed) if following else (led, None, listed)
    if not edges.at_end or (graphs and not graphs.at_end):
        raise CannotStreamError(_DISORDER)
