"""Putting a GraphSet together: columns get their roles, edges are merged, and empty graphs are set aside."""

from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assembly.asked_columns import kept_columns, known_targets
from acgl.data.assembly.edge_columns import take_weights, with_stated_arrows
from acgl.data.assembly.edges import EdgeRows, connect
from acgl.data.assembly.listed import Listed
from acgl.data.assembly.node_names import with_node_names
from acgl.data.columns.features import check_present, find_features, read_features, settle_features
from acgl.data.columns.graph_roles import GraphColumns, check_named_targets, graph_columns, without_ignored
from acgl.data.columns.part_roles import Parts, sort_columns
from acgl.data.frames import frame_of, gather
from acgl.data.graphset import NONE_REJECTED, REJECTED_SCHEMA, GraphSet
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.raw_table import RawTable, counted, listing
from acgl.data.structure import Indices, offsets_of

_ROW = "\0row"


def _rejected(listed: Listed, positions: Indices, reading: Reading) -> pl.DataFrame:
    """Return a row for each graph that has no nodes, with the cause."""
    if not len(positions):
        return NONE_REJECTED
    causes = pl.Series([None] * len(positions)) if listed.errors is None else listed.errors.gather(positions)
    rejected = pl.DataFrame(
        [
            pl.Series("row", positions + listed.first_row),
            listed.graph_ids.gather(positions).alias("graph_id"),
            causes.cast(pl.String).fill_null("the graph has no nodes").alias("error"),
        ]
    ).cast(pl.Schema(REJECTED_SCHEMA))
    if not reading.streaming:
        _note_rejected(rejected, len(listed.graph_ids), reading)
    return rejected


def _note_rejected(rejected: pl.DataFrame, total: int, reading: Reading) -> None:
    if rejected.height:
        reading.note(
            f"Left out {rejected.height:,} of {counted(total, 'graph')} "
            f"(ids {listing(rejected['graph_id'], 8)}). The first: {rejected['error'][0]}."
        )


def _with_columns(graphs: GraphSet, columns: GraphColumns, rows: Indices) -> GraphSet:
    return replace(
        graphs,
        targets=gather(columns.targets, rows),
        graph_features=gather(columns.features, rows),
        annotations=frame_of([*graphs.annotations, *gather(columns.annotations, rows)]),
        official_split=columns.split,
    )


def _set_aside(listed: Listed, table: RawTable, reading: Reading) -> None:
    """Keep a piece's columns per graph until all pieces of the stream are read."""
    if reading.purpose is Purpose.TRAIN and not reading.set_aside:
        check_named_targets(table, reading)  # a misspelt name should not wait for millions of rows
    counter = pl.repeat(True, len(listed.graph_ids), eager=True).alias(_ROW)  # a frame without columns has no rows
    table = table.holding(pl.DataFrame([counter, *table.frame]))
    reading.set_aside.append((table, listed.usual_targets, listed.finish))


def with_columns_set_aside(outline: GraphSet, reading: Reading) -> GraphSet:
    """Give the columns of all pieces their roles, as if they had been read at once."""
    assert reading.set_aside
    tables, (usual, *_), (finish, *_) = zip(*reading.set_aside, strict=True)
    reading.set_aside.clear()
    try:
        table = RawTable.joined(tables).without(_ROW)
    except pl.exceptions.PolarsError as error:
        raise CannotStreamError("a column holds lists in some rows and single values in others") from error
    _note_rejected(outline.rejected, outline.input_size, reading)
    return finish(_with_columns(outline, graph_columns(table, reading, usual), outline.rows))


def _settled_features(listed: Listed, all_parts: list[Parts], reading: Reading) -> tuple[list[pl.DataFrame], RawTable]:
    """Return the features of nodes and edges, and the table of graphs with all that describes whole graphs."""
    features, graphs = [], listed.graphs
    for parts in all_parts:
        if listed.smiles is None:
            table, graphs = sort_columns(parts, graphs, reading)
        else:  # RDKit's features of atoms and bonds need no judging
            table = without_ignored(parts.table, reading)
        features.append(settle_features(table, table.columns, parts.level, reading))
    return features, graphs


def _known_features(listed: Listed, all_parts: list[Parts], reading: Reading) -> list[pl.DataFrame]:
    """Return the features of nodes, edges and graphs that a run's schema names."""
    schema = reading.known
    assert schema is not None
    features = []
    for parts in all_parts:
        wanted = schema.features[parts.level]
        table = find_features(parts.table, wanted, reading)
        if len(parts.owners):
            check_present(table.columns, wanted, parts.level, parts.table, reading.name)
        features.append(read_features(table, wanted, reading))
    wanted = schema.features["graph"]
    if not wanted:
        return [*features, pl.DataFrame()]
    table = find_features(listed.graphs, wanted, reading)
    for parts in all_parts:  # a value per graph may be repeated on its nodes or edges
        lacking = {name: feature for name, feature in wanted.items() if name not in table.columns}
        repeated = replace(parts, table=find_features(parts.table, lacking, reading))
        table = repeated.lifted({name: repeated.agreement(name) for name in repeated.table.columns}, table)
    check_present(table.columns, wanted, "graph", listed.graphs, reading.name)
    for name in table.columns:
        table.check(name)
    return [*features, read_features(table, wanted, reading)]


def assemble(listed: Listed, reading: Reading) -> GraphSet:
    """Give columns their roles, bring each graph's nodes together, simplify, and set empty graphs aside."""
    later = reading.streaming and reading.purpose in (Purpose.TRAIN, Purpose.DESCRIBE)
    count = len(listed.graph_ids)
    listed, edge_values, weights = take_weights(with_stated_arrows(listed, reading), reading)
    node_features, edge_features, columns = pl.DataFrame(), pl.DataFrame(), GraphColumns()
    copied = pl.DataFrame()
    if reading.purpose is not Purpose.STRUCTURE:
        all_parts = [
            Parts("node", listed.nodes, listed.node_graphs, count),
            Parts("edge", listed.edges, listed.node_graphs[listed.sources], count),
        ]
        if reading.settles_roles:
            (node_features, edge_features), table = _settled_features(listed, all_parts, reading)
            if later:
                _set_aside(listed, table, reading)
            else:
                columns = graph_columns(table, reading, listed.usual_targets)
        else:
            node_features, edge_features, graph_features = _known_features(listed, all_parts, reading)
            columns = known_targets(listed, all_parts, reading) if reading.targets else columns
            columns = replace(columns, features=graph_features)
        if reading.keep:
            copied = kept_columns(listed, all_parts, reading)
        node_features = with_node_names(listed, node_features, reading)

    node_ids = listed.node_ids
    sources, destinations = listed.sources, listed.destinations
    if (listed.node_graphs[1:] < listed.node_graphs[:-1]).any():
        order = np.argsort(listed.node_graphs, kind="stable")
        moved_to = np.argsort(order)
        node_ids, node_features = node_ids.gather(order), gather(node_features, order)
        sources, destinations = moved_to[sources], moved_to[destinations]

    node_counts = np.bincount(listed.node_graphs, minlength=len(listed.graph_ids))
    kept = np.flatnonzero(node_counts)
    rows = EdgeRows.of(sources, destinations, edge_features, edge_values)
    structure, edge_features = connect(listed, rows, offsets_of(node_counts[kept]), weights, reading)
    if not len(structure.edges) and len(node_ids) and not reading.streaming:
        reading.note("No graph has an edge.")
    spellings = {"smiles": listed.smiles, "written_smiles": listed.written_smiles}
    graphs = GraphSet(
        name=reading.name,
        structure=structure,
        graph_ids=gather(listed.graph_ids, kept).alias("graph_id"),
        node_ids=node_ids.alias("node_id"),
        rows=kept + listed.first_row,
        node_features=node_features,
        edge_features=edge_features,
        schema=reading.known or reading.schema,
        edge_reading=reading.edge_reading,
        annotations=gather(
            frame_of([texts.alias(name) for name, texts in spellings.items() if texts is not None]), kept
        ),
        kept=copied,
        id_source=listed.id_source,
        rejected=_rejected(listed, np.flatnonzero(node_counts == 0), reading),
    )
    return graphs if later else listed.finish(_with_columns(graphs, columns, kept))
