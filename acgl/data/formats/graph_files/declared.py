"""A graph as a file declares it: nodes by id, and edges between those ids."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from acgl.data.formats.networkx_graphs import Attributes, ListedGraph

DeclaredNode = tuple[Any, Attributes]
DeclaredEdge = tuple[Any, Any, Attributes]


class MalformedError(Exception):
    """A file breaks its format. The message says how, and leaves naming the file to the caller."""


class GraphFile(NamedTuple):
    """A file's graph, and what the program that wrote it means by some of its attributes."""

    network: ListedGraph
    name_attributes: Sequence[str]
    """Where the nodes' names may be, if their ids are only the program's own numbering."""
    node_drawing: Collection[str] = ()
    edge_drawing: Collection[str] = ()
    graph_drawing: Collection[str] = ()
    """The attributes that only serve the drawing or the program's bookkeeping."""
    default_weight: float | None = None
    """The weight of an edge that states none, if the format has one."""


def network_of(
    nodes: Sequence[DeclaredNode], edges: Sequence[DeclaredEdge], attributes: Attributes, arrows: Sequence[bool] | None
) -> ListedGraph:
    """Join edges to nodes. Each node must be declared exactly once, and ids match by their text."""
    positions: dict[str, int] = {}
    for position, (node, _) in enumerate(nodes):
        if node is None:
            raise MalformedError(f"node number {position + 1} has no id")
        if positions.setdefault(str(node), position) != position:
            raise MalformedError(f"two nodes have the id {node!r}. Give each its own")
    ends = []
    for number, (source, target, _) in enumerate(edges, 1):
        if source is None or target is None:
            raise MalformedError(f"edge number {number} lacks its source or its target")
        try:
            ends += [positions[str(source)], positions[str(target)]]
        except KeyError as error:
            raise MalformedError(
                f"the edge from {source!r} to {target!r} names node {error}, which the file does not declare. "
                "Add the node, or correct the edge"
            ) from None
    return ListedGraph(
        ids=[node for node, _ in nodes],
        nodes=[values for _, values in nodes],
        pairs=np.array(ends, np.int64).reshape(-1, 2),
        edges=[values for _, _, values in edges],
        attributes=attributes,
        arrows=None if arrows is None else np.array(arrows, bool),
    )


def number_or_text(text: str) -> int | float | str:
    """Return the number that a value spells, `1e-05`, `Inf` and `NaN` included, or else the text."""
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return text
