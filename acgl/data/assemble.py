"""The last step of every reader: from nodes and node pairs as listed to a GraphSet of simple graphs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from acgl.data.graphs import REJECTED_SCHEMA, GraphSet, gather
from acgl.data.reading import Reading
from acgl.data.roles import graph_columns, part_features
from acgl.data.structure import Indices, Structure, offsets_of
from acgl.data.table import Table, counted, listing, plain

MAX_UNLISTED_NODES = 20_000_000
"""The most nodes that an input may claim by a count or a node number alone, since each costs memory."""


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
    graphs: Table
    nodes: Table = field(default_factory=lambda: Table("nodes"))
    edges: Table = field(default_factory=lambda: Table("edges"))
    id_source: str = GraphSet.id_source
    usual_targets: Sequence[str] = ()
    smiles: pl.Series | None = None
    errors: pl.Series | None = None
    """Why a graph has no nodes, where the reader knows."""
    first_row: int = 0


def _note_simplifying(listed: Listed, num_edges: int, reading: Reading) -> None:
    sources, destinations = listed.sources, listed.destinations
    loops = int(np.count_nonzero(sources == destinations))
    ignored = [counted(loops, "self-loop")] if loops else []
    if len(sources) - loops > num_edges:
        arcs = np.sort(sources * len(listed.node_ids) + destinations)
        repeats = np.flatnonzero(arcs[1:] == arcs[:-1])
        repeated = int(np.count_nonzero(np.not_equal(*np.divmod(arcs[repeats], len(listed.node_ids)))))
        two_way = len(sources) - loops - repeated - num_edges
        if repeated:
            ignored.append(counted(repeated, "repeated edge"))
        if 0 < two_way < num_edges:
            ignored.append(f"the direction of {counted(num_edges - two_way, 'one-way edge')}")
    if not num_edges and len(listed.node_ids) and not reading.streaming:
        reading.note("No graph has an edge.")
    if ignored:
        reading.note(f"Graphs are read as simple and undirected: ignored {listing(ignored)}.")
    if weights := [column for column in listed.edges.columns if plain(column) in ("weight", "weights", "edge_weight")]:
        reading.note(f"Centralities ignore edge weights: {weights[0]!r} counts only as an edge feature.")


def _rejected(listed: Listed, positions: Indices, reading: Reading) -> pl.DataFrame:
    causes = pl.Series([None] * len(positions)) if listed.errors is None else listed.errors.gather(positions)
    rejected = pl.DataFrame(
        [
            pl.Series("row", positions + listed.first_row),
            listed.graph_ids.gather(positions).alias("graph_id"),
            causes.cast(pl.String).fill_null("the graph has no nodes").alias("error"),
        ]
    ).cast(pl.Schema(REJECTED_SCHEMA))
    if rejected.height and not reading.streaming:
        reading.note(
            f"Left out {rejected.height:,} of {counted(len(listed.graph_ids), 'graph')} "
            f"(ids {listing(rejected['graph_id'], 8)}). The first: {rejected['error'][0]}."
        )
    return rejected


def assemble(listed: Listed, reading: Reading) -> GraphSet:
    """Give columns their roles, bring each graph's nodes together, simplify, and set empty graphs aside."""
    per_graph = graph_columns(listed.graphs, reading, listed.usual_targets)
    if listed.smiles is not None:
        per_graph["annotations"] = pl.DataFrame([listed.smiles.alias("smiles"), *per_graph["annotations"]])
    node_ids, node_features = listed.node_ids, part_features(listed.nodes, reading)
    sources, destinations = listed.sources, listed.destinations
    if (listed.node_graphs[1:] < listed.node_graphs[:-1]).any():
        order = np.argsort(listed.node_graphs, kind="stable")
        moved_to = np.argsort(order)
        node_ids, node_features = node_ids.gather(order), gather(node_features, order)
        sources, destinations = moved_to[sources], moved_to[destinations]

    node_counts = np.bincount(listed.node_graphs, minlength=len(listed.graph_ids))
    kept = np.flatnonzero(node_counts)
    structure, edge_rows = Structure.from_pairs(offsets_of(node_counts[kept]), sources, destinations)
    _note_simplifying(listed, len(edge_rows), reading)
    return GraphSet(
        name=reading.name,
        structure=structure,
        graph_ids=listed.graph_ids.gather(kept).alias("graph_id"),
        node_ids=node_ids.alias("node_id"),
        rows=kept + listed.first_row,
        node_features=node_features,
        edge_features=gather(part_features(listed.edges, reading), edge_rows),
        graph_features=gather(per_graph["graph_features"], kept),
        targets=gather(per_graph["targets"], kept),
        annotations=gather(per_graph["annotations"], kept),
        id_source=listed.id_source,
        rejected=_rejected(listed, np.flatnonzero(node_counts == 0), reading),
    )
