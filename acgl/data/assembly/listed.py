"""What a reader hands over: graphs as the input lists them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import RawTable
from acgl.data.structure import Indices

MAX_UNLISTED_NODES = 20_000_000
"""The most nodes that an input may claim by a count or a node number alone, since each costs memory."""


class Arrows(Enum):
    """What a format says about the direction of its edges."""

    NEVER = auto()
    """Its graphs are simple and undirected, so a repeated edge means nothing: molecules, TU and OGB."""
    UNLESS_SYMMETRIC = auto()
    """They are directed unless each edge is listed both ways with equal values: matrices and PyG."""
    UNSTATED = auto()
    """It does not say: tables, edge lists and records."""


@dataclass(kw_only=True)
class Listed:
    """Graphs as an input lists them: nodes in any order, and edges with direction, loops and repeats."""

    graph_ids: pl.Series
    node_ids: pl.Series
    node_graphs: Indices
    """Each node's graph, as a position in `graph_ids`."""
    sources: Indices
    destinations: Indices
    """Positions in `node_ids`. The reader has checked that both ends lie in one graph."""
    arrows: Arrows | NDArray[np.bool_] = Arrows.UNSTATED
    """For a format that states it, whether each listed edge is directed."""
    graphs: RawTable
    written: RawTable | None = None
    """All columns of the graphs, if `graphs` lacks some that the reader has used, such as the ids."""
    nodes: RawTable = field(default_factory=lambda: RawTable("nodes"))
    edges: RawTable = field(default_factory=lambda: RawTable("edges"))
    """The edges' columns. The one called `weight` holds their strengths."""
    from_matrices: bool = False
    """Whether a node's id is its row of a matrix, and so means the same in all graphs of one size."""
    id_source: str = GraphSet.id_source
    usual_targets: Sequence[str] = ()
    smiles: pl.Series | None = None
    written_smiles: pl.Series | None = None
    errors: pl.Series | None = None
    """Why a graph has no nodes, where the reader knows."""
    first_row: int = 0
    finish: Callable[[GraphSet], GraphSet] = lambda graphs: graphs
    """Adds what the format says of the task, once the targets are known."""

    def edge_name(self, row: int) -> str:
        """Return words that let a user find a listed edge."""
        source, destination = int(self.sources[row]), int(self.destinations[row])
        graph = self.graph_ids[int(self.node_graphs[source])]
        return f"the edge from {self.node_ids[source]!r} to {self.node_ids[destination]!r} in graph {graph!r}"
