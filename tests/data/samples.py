"""One small dataset, written in every format."""

import csv
import gzip
import json
import zipfile

import networkx as nx
import polars as pl
import xlsxwriter

GRAPHS = [nx.path_graph(3), nx.complete_graph(4), nx.Graph([(0, 1), (2, 3), (3, 4)]), nx.star_graph(11)]
LABELS = [1, -1, 1, -1]


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def lines(rows):
    return "".join(f"{', '.join(map(str, row)) if isinstance(row, tuple | list) else row}\n" for row in rows)


def edge_lists(graphs):
    return [
        [tuple(edge) for edge in graphs.structure.edges[start:end].tolist()]
        for start, end in zip(graphs.structure.edge_offsets, graphs.structure.edge_offsets[1:], strict=False)
    ]


def tu_folder(folder, **files):
    """Write a TU set from rows or text. By default a path of three nodes and a single edge."""
    default = {"A": [(1, 2), (2, 3), (4, 5)], "graph_indicator": [1, 1, 1, 2, 2], "graph_labels": [1, -1]}
    for part, rows in (default | files).items():
        if rows is not None:
            write(folder / f"TOY_{part}.txt", rows if isinstance(rows, str) else lines(rows))
    return folder


def ogb_folder(folder, **files):
    default = {
        "raw/edge": [(0, 1), (1, 2), (0, 1)],
        "raw/num-node-list": [3, 2, 1],
        "raw/num-edge-list": [2, 1, 0],
        "raw/graph-label": [0, 1, 1],
    }
    for name, rows in (default | files).items():
        if rows is not None:
            path = folder / f"{name}.csv.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress((rows if isinstance(rows, str) else lines(rows)).encode()))
    return folder


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.writestr(prefix + file.relative_to(folder).as_posix(), file.read_bytes())
    return path


def tables_folder(folder, **tables):
    for name, text in tables.items():
        write(folder / f"{name}.csv", text)
    return folder


def workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def _tables():
    return {
        "edges": [("graph_id", "source", "target")] + [(g, *e) for g, each in enumerate(GRAPHS) for e in each.edges],
        "nodes": [("graph_id", "node_id")] + [(g, node) for g, each in enumerate(GRAPHS) for node in each],
        "graphs": [("graph_id", "label"), *enumerate(LABELS)],
    }


def _records():
    return [
        {"edge_index": [list(ends) for ends in zip(*graph.edges, strict=True)], "y": [label]}
        for graph, label in zip(GRAPHS, LABELS, strict=True)
    ]


def as_tu(folder):
    union = nx.disjoint_union_all(GRAPHS).to_directed()
    indicator = [number for number, graph in enumerate(GRAPHS, 1) for _ in graph]
    return tu_folder(folder, A=[(u + 1, v + 1) for u, v in union.edges], graph_indicator=indicator, graph_labels=LABELS)


def as_ogb(folder):
    files = {
        "raw/edge": [edge for graph in GRAPHS for edge in graph.edges],
        "raw/num-node-list": [len(graph) for graph in GRAPHS],
        "raw/num-edge-list": [graph.number_of_edges() for graph in GRAPHS],
        "raw/graph-label": LABELS,
    }
    return ogb_folder(folder, **files)


def as_text_tables(folder, suffix=".csv", delimiter=","):
    for name, rows in _tables().items():
        with (folder / f"{name}{suffix}").open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return folder


def as_parquet_tables(folder):
    for name, (header, *rows) in _tables().items():
        pl.DataFrame(rows, schema=header, orient="row").write_parquet(folder / f"{name}.parquet")
    return folder


def as_lone_edges(folder):
    rows = [(*row, LABELS[row[0]]) for row in _tables()["edges"][1:]]
    return write(folder / "network.csv", lines([("graph", "from", "to", "outcome"), *rows]))


def as_json_lines(folder):
    return write(folder / "rows.jsonl", lines(map(json.dumps, _records())))


def as_parquet_rows(folder):
    pl.DataFrame(_records()).write_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


def as_graph_files(folder, suffix=".graphml"):
    for number, graph in enumerate(GRAPHS):
        {".graphml": nx.write_graphml, ".gml": nx.write_gml}[suffix](graph, folder / f"g{number}{suffix}")
    write(folder / "labels.csv", lines([("file", "label"), *((f"g{n}{suffix}", y) for n, y in enumerate(LABELS))]))
    return folder


def as_networkx(_):
    return [nx.Graph(graph, y=label) for graph, label in zip(GRAPHS, LABELS, strict=True)]


def as_pyg(_):
    import torch
    from torch_geometric.data import Data

    return [Data(edge_index=torch.tensor(row["edge_index"]), y=torch.tensor(row["y"])) for row in _records()]


FORMATS = {
    "tu": as_tu,
    "tu-zip": lambda folder: zipped(as_tu(folder / "TOY"), folder / "TOY.zip", "TOY/"),
    "tu-raw": lambda folder: as_tu(folder / "TOY" / "raw").parent,
    "ogb": as_ogb,
    "ogb-zip": lambda folder: zipped(as_ogb(folder / "toy"), folder / "toy.zip", "toy/"),
    "csv": as_text_tables,
    "csv-zip": lambda folder: zipped(as_text_tables(folder), folder.parent / "tables.zip"),
    "tsv": lambda folder: as_text_tables(folder, ".tsv", "\t"),
    "parquet": as_parquet_tables,
    "xlsx": lambda folder: workbook(folder / "book.xlsx", _tables()),
    "lone-edges": as_lone_edges,
    "jsonl": as_json_lines,
    "parquet-rows": as_parquet_rows,
    "graphml": as_graph_files,
    "gml": lambda folder: as_graph_files(folder, ".gml"),
    "networkx": as_networkx,
    "pyg": as_pyg,
    "records": lambda _: _records(),
}
