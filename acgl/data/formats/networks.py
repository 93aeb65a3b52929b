"""NetworkX graphs, and the GraphML and GML files that NetworkX reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from acgl.data.assemble import Listed, assemble
from acgl.data.formats.rows import Rows, identified
from acgl.data.graphs import GraphSet
from acgl.data.members import Member
from acgl.data.reading import Reading, known_column
from acgl.data.structure import Indices, offsets_of, owners
from acgl.data.table import Table, listing
from acgl.data.tablefiles import FILE_NAMES, GRAPH_NAMES, table_files
from acgl.data.values import as_text, column_of
from acgl.errors import AcglError

_DEFAULTS = ("node_default", "edge_default")


def _frame(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    """Return attribute dictionaries as columns, with null wherever one lacks a key."""
    keys = {str(key): key for record in records for key in record}
    return pl.DataFrame([column_of(name, [record.get(key) for record in records]) for name, key in keys.items()])


def _attributes(kind: str, records: list[dict[Any, Any]], counts: Indices, rows: Rows) -> Table:
    offsets = offsets_of(counts)

    def place(row: int) -> str:
        graph = int(np.searchsorted(offsets, row, side="right")) - 1
        return f"graph {rows.ids[graph]!r}, {kind} at position {row - offsets[graph]}"

    return Table(rows.table.label, _frame(records), place)


def _graph_attributes(graphs: Sequence[Any]) -> pl.DataFrame:
    return _frame([{key: value for key, value in each.graph.items() if key not in _DEFAULTS} for each in graphs])


def _assemble(graphs: Sequence[Any], rows: Rows, reading: Reading) -> GraphSet:
    nodes: list[dict[Any, Any]] = []
    edges, pairs = [], []
    for graph in graphs:
        node_default, edge_default = (graph.graph.get(key) or {} for key in _DEFAULTS)
        position = {node: index for index, node in enumerate(graph, len(nodes))}
        nodes += [node_default | attributes for _, attributes in graph.nodes(data=True)]
        for source, destination, attributes in graph.edges(data=True):
            pairs.append((position[source], position[destination]))
            edges.append(edge_default | attributes)
    if any(graph.is_directed() for graph in graphs):
        reading.note("Some graphs are directed. Direction is ignored.")
    ids = [node for graph in graphs for node in graph]
    numbered = all(isinstance(node, int | np.integer) and abs(int(node)) < 2**63 for node in ids)
    node_counts = np.array([len(graph) for graph in graphs])
    sources, destinations = np.array(pairs, np.int64).reshape(-1, 2).T
    listed = Listed(
        graph_ids=rows.ids,
        id_source=rows.id_source,
        node_ids=pl.Series(list(map(int, ids)), dtype=pl.Int64) if numbered else pl.Series(list(map(str, ids))),
        node_graphs=owners(node_counts),
        sources=sources,
        destinations=destinations,
        graphs=rows.table,
        nodes=_attributes("node", nodes, node_counts, rows),
        edges=_attributes("edge", edges, np.array([graph.number_of_edges() for graph in graphs]), rows),
    )
    return assemble(listed, reading)


def read_networkx(graphs: Sequence[Any], reading: Reading) -> GraphSet:
    """Read graphs whose node and edge attributes are features, and whose own attributes may be targets."""
    table = Table.of_frame(reading.name, _graph_attributes(graphs), 0, "graph")
    rows = Rows(table, pl.Series(np.arange(len(graphs))), GraphSet.id_source, 0)
    if table.columns or reading.options.id_column:
        rows = next(identified([table], ("graph_id", "id"), reading))
    return _assemble(graphs, rows, reading)


def _graphml(member: Member) -> Any:
    import networkx as nx

    content = member.read()
    graphs = list(nx.GraphMLReader()(string=content)) or [nx.parse_graphml(content.decode())]
    if len(graphs) > 1:
        raise AcglError(f"{member.label} holds {len(graphs)} graphs. Save each in a file of its own.")
    return graphs[0]


def _gml(member: Member) -> Any:
    import networkx as nx

    with member.open_text() as file:
        # NetworkX refuses a repeated edge unless the file allows for one.
        text = re.sub(r"(?m)^\s*graph\s*\[", "\\g<0> multigraph 1 ", file.read(), count=1)
    return nx.parse_gml(text, label="id")


_PARSERS = {".graphml": _graphml, ".gml": _gml}


def _parse(member: Member) -> Any:
    try:
        return _PARSERS[member.suffix](member)
    except AcglError:
        raise
    except Exception as error:  # NetworkX lets through whatever its parsers trip on.
        raise AcglError(f"Cannot read {member.label} as {member.suffix[1:].upper()}: {error}.") from error


def _named_by_labels(graphs: list[Any], reading: Reading) -> list[Any]:
    """GML numbers its nodes and keeps their names in `label`, unless that repeats and so is a feature."""
    import networkx as nx

    labels = [nx.get_node_attributes(graph, "label") for graph in graphs]
    distinct = all(len(set(map(str, each.values()))) == len(graph) for each, graph in zip(labels, graphs, strict=True))
    if not distinct or reading.select("categorical", ["label"]):
        return graphs
    for graph in graphs:
        for _, attributes in graph.nodes(data=True):
            del attributes["label"]
    return [
        nx.relabel_nodes(graph, {node: str(each[node]) for node in graph})
        for each, graph in zip(labels, graphs, strict=True)
    ]


def _in_table_order(files: list[Member], table: Table, names: pl.Series) -> list[Member]:
    """Return the file that each row names, by its path, its name or its name without the extension."""
    spellings: dict[str, list[Member]] = {}
    for file in files:
        parts = [normalize("NFC", part) for part in file.path.parts]  # macOS stores accents apart from letters.
        endings = {"/".join(parts[start:]) for start in range(len(parts))}
        for spelling in {*endings, *(ending.removesuffix(file.path.suffix) for ending in endings)}:
            spellings.setdefault(spelling, []).append(file)
    ordered: dict[Member, None] = {}
    for row, name in enumerate(names.fill_null("").str.normalize("NFC")):
        matches = spellings.get(name.replace("\\", "/").removeprefix("./").removesuffix(".gz"), [])
        if len(matches) != 1:
            raise table.error(row, f"{'several graph files are' if matches else 'no graph file is'} called {name!r}.")
        if matches[0] in ordered:
            raise table.error(row, f"{name!r} is listed twice.")
        ordered[matches[0]] = None
    if unlisted := [file.path for file in files if file not in ordered]:
        raise AcglError(f"{table.label} has no row for {listing(unlisted, 5)}. List every graph file of the folder.")
    return list(ordered)


def has_graph_files(members: list[Member]) -> bool:
    return any(member.suffix in _PARSERS for member in members)


def read_graph_files(members: list[Member], reading: Reading) -> GraphSet:
    """Read a graph per file, in the order of the table of file names and labels if there is one."""
    files = [member for member in members if member.suffix in _PARSERS]
    tables = table_files(members)
    if len(tables) > 1:
        raise AcglError(f"Expected one table beside the graph files, but found {listing(t.label for t in tables)}.")
    table, ids, id_source = Table(reading.name), pl.Series([str(file.path) for file in files]), "file names"
    if tables:
        table = tables[0].whole(reading)
        column = reading.required_column(table, "id_column", (*FILE_NAMES, *GRAPH_NAMES, "id", "name"))
        table, ids, id_source = table.without(column), as_text(table.frame[column]), f"column {column!r}"
        files = _in_table_order(files, table, ids)
    graphs = [_parse(file) for file in files]
    if all(file.suffix == ".gml" for file in files):
        graphs = _named_by_labels(graphs, reading)
    own = _graph_attributes(graphs)
    if table.columns:  # The table has the labels. What the files say of themselves counts only when asked for.
        asked = [name for option in ("target", "feature") for name in reading.select(option, own.columns)]
        own = own.select(name for name in dict.fromkeys(asked) if not known_column(table.columns, [name]))
    else:
        table = replace(table, place=lambda row: files[row].label)
    return _assemble(graphs, Rows(table.holding(pl.DataFrame([*table.frame, *own])), ids, id_source, 0), reading)
