"""NetworkX graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.formats.rows import Rows, identified
from acgl.data.frames import frame_of
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, column_of
from acgl.data.structure import Indices, offsets_of, owners

_WHOLE = (int, np.integer)

Attributes = dict[Any, Any]


@dataclass(frozen=True)
class ListedGraph:
    """One graph with its attributes, in a form that is quick to send between processes."""

    ids: list[Any]
    nodes: list[Attributes]
    pairs: Indices
    """[edges, 2] positions in `ids`."""
    edges: list[Attributes]
    attributes: Attributes
    arrows: NDArray[np.bool_] | None
    """Whether each edge is directed, or None if the file does not say."""

    @classmethod
    def of(cls, graph: Any) -> Self:
        attributes = dict(graph.graph)
        node_default, edge_default = (attributes.pop(key, None) or {} for key in ("node_default", "edge_default"))
        position = {node: index for index, node in enumerate(graph)}
        edges = list(iter(graph.edges(data=True)))  # Without iter, list() would walk the edges twice to count them.
        return cls(
            ids=list(graph),
            nodes=[node_default | attributes for _, attributes in graph.nodes(data=True)],
            pairs=np.array([position[end] for edge in edges for end in edge[:2]], np.int64).reshape(-1, 2),
            edges=[edge_default | attributes for _, _, attributes in edges],
            attributes=attributes,
            arrows=np.full(len(edges), graph.is_directed()),
        )


def attribute_frame(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    """Return attribute dictionaries as columns, with null wherever one lacks a key."""
    keys = {str(key): key for key in dict.fromkeys(chain.from_iterable(records))}
    return frame_of([column_of(name, [record.get(key) for record in records]) for name, key in keys.items()])


def _attributes(kind: str, by_graph: list[list[Attributes]], rows: Rows) -> RawTable:
    offsets = offsets_of(np.array([len(records) for records in by_graph]))

    def place(row: int) -> str:
        graph = int(np.searchsorted(offsets, row, side="right")) - 1
        return f"graph {rows.ids[graph]!r}, {kind} at position {row - offsets[graph]}"

    return RawTable(rows.table.label, attribute_frame([record for records in by_graph for record in records]), place)


def _arrows(networks: Sequence[ListedGraph]) -> Arrows | NDArray[np.bool_]:
    stated = [network.arrows for network in networks if network.arrows is not None]
    return np.concatenate(stated) if len(stated) == len(networks) else Arrows.UNSTATED


def list_networks(networks: Sequence[ListedGraph], rows: Rows) -> Listed:
    """Join graphs that were read one by one."""
    ids = [node for network in networks for node in network.ids]
    numbered = all(isinstance(node, _WHOLE) and abs(int(node)) < 2**63 for node in ids)
    node_counts = np.array([len(network.ids) for network in networks])
    firsts = offsets_of(node_counts)[:-1]
    sources, destinations = np.concatenate(
        [graph.pairs + first for graph, first in zip(networks, firsts, strict=True)]
    ).T
    return Listed(
        graph_ids=rows.ids,
        id_source=rows.id_source,
        node_ids=pl.Series(list(map(int, ids)), dtype=pl.Int64) if numbered else pl.Series(list(map(str, ids))),
        node_graphs=owners(node_counts),
        sources=sources,
        destinations=destinations,
        arrows=_arrows(networks),
        graphs=rows.table,
        written=rows.written,
        nodes=_attributes("node", [network.nodes for network in networks], rows),
        edges=_attributes("edge", [network.edges for network in networks], rows),
    )


def read_networkx(graphs: Sequence[Any], reading: Reading) -> GraphSet:
    """Read graphs whose node and edge attributes are features, and whose own attributes may be targets."""
    if reading.options.directed:  # the order in which an undirected graph lists an edge's ends means nothing
        graphs = [graph.to_directed(as_view=True) for graph in graphs]
    networks = [ListedGraph.of(graph) for graph in graphs]
    table = RawTable.of_frame(reading.name, attribute_frame([network.attributes for network in networks]), 0, "graph")
    rows = Rows(table, pl.Series(np.arange(len(graphs))), GraphSet.id_source, 0)
    if table.columns or reading.options.id_column:
        rows = next(identified([table], ("graph_id", "id"), reading))
    return assemble(list_networks(networks, rows), reading)
