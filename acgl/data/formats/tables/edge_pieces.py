"""Long tables of edges, nodes and graphs, read in step where they list the graphs in the same order."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from acgl.data.columns.cells import as_text
from acgl.data.formats.tables.edge_tables import ids_in, read_tables
from acgl.data.graphset import GraphSet
from acgl.data.keyindex import KeyIndex
from acgl.data.parsing.chunks import PIECE_ROWS, CannotStreamError, Cursor, longer_than
from acgl.data.parsing.context import Reading
from acgl.data.parsing.headers import GRAPH_NAMES
from acgl.data.parsing.raw_table import RawTable
from acgl.errors import AcglError

LARGE_EDGES = 2_000_000
_DISORDER = "its tables do not list each graph's rows together, with the graphs in the same order"

Chunks = Iterator[RawTable]
Keys = Callable[[RawTable], NDArray[np.uint64]]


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
    return lambda table: as_text(ids_in(table, column)).hash().to_numpy()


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
        ids = np.unique(keys)
        listed = None
        if graphs:
            before = graphs.take_while(lambda table: graph_keys(table) != last)  # noqa: B023, as it is called at once
            listed = RawTable.joined([before, graphs.take(PIECE_ROWS if leader.at_end else 1)])
            if not np.isin(ids, listed_ids := np.unique(graph_keys(listed))).all():
                raise CannotStreamError(_DISORDER)
            ids = listed_ids
        if len(seen.find(ids)[0]):
            raise CannotStreamError(_DISORDER)
        seen.add(ids, np.zeros(len(ids), np.int32))
        following = nodes and edges.take_while(lambda table: np.isin(edge_keys(table), ids))  # noqa: B023
        yield (following, led, listed) if following else (led, None, listed)
    if not edges.at_end or (graphs and not graphs.at_end):
        raise CannotStreamError(_DISORDER)
