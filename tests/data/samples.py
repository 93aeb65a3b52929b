"""A dataset, by default a small one, written in every format."""

import csv
import gzip
import json
import zipfile
from collections import namedtuple

import networkx as nx
import polars as pl
import xlsxwriter

from acgl.data.read import Pieces, Purpose

GRAPHS = [nx.path_graph(3), nx.complete_graph(4), nx.Graph([(0, 1), (2, 3), (3, 4)]), nx.star_graph(11)]
LABELS = [1, -1, 1, -1]
Sample = namedtuple("Sample", ["graphs", "labels"])
SAMPLE = Sample(GRAPHS, LABELS)


def read_chunks(source, options=None, **others):
    return iter(Pieces(source, options, Purpose.FEATURES, **others))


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


def _tables(sample):
    return {
        "edges": [("graph_id", "source", "target")]
        + [(g, *e) for g, each in enumerate(sample.graphs) for e in each.edges],
        "nodes": [("graph_id", "node_id")] + [(g, node) for g, each in enumerate(sample.graphs) for node in each],
        "graphs": [("graph_id", "label"), *enumerate(sample.labels)],
    }


def _records(sample):
    return [
        {"edge_index": [list(ends) for ends in zip(*graph.edges, strict=True)], "y": [label]}
        for graph, label in zip(sample.graphs, sample.labels, strict=True)
    ]


def as_tu(folder, sample=SAMPLE):
    union = nx.disjoint_union_all(sample.graphs).to_directed()
    indicator = [number for number, graph in enumerate(sample.graphs, 1) for _ in graph]
    return tu_folder(
        folder, A=[(u + 1, v + 1) for u, v in union.edges], graph_indicator=indicator, graph_labels=sample.labels
    )


def as_ogb(folder, sample=SAMPLE):
    files = {
        "raw/edge": [edge for graph in sample.graphs for edge in graph.edges],
        "raw/num-node-list": [len(graph) for graph in sample.graphs],
        "raw/num-edge-list": [graph.number_of_edges() for graph in sample.graphs],
        "raw/graph-label": sample.labels,
    }
    return ogb_folder(folder, **files)


def as_text_tables(folder, sample=SAMPLE, suffix=".csv", delimiter=","):
    for name, rows in _tables(sample).items():
        with (folder / f"{name}{suffix}").open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return folder


def as_parquet_tables(folder, sample=SAMPLE):
    for name, (header, *rows) in _tables(sample).items():
        pl.DataFrame(rows, schema=header, orient="row").write_parquet(folder / f"{name}.parquet")
    return folder


def as_lone_edges(folder, sample=SAMPLE):
    rows = [(*row, sample.labels[row[0]]) for row in _tables(sample)["edges"][1:]]
    return write(folder / "network.csv", lines([("graph", "from", "to", "outcome"), *rows]))


def as_json_lines(folder, sample=SAMPLE):
    return write(folder / "rows.jsonl", lines(map(json.dumps, _records(sample))))


def as_parquet_rows(folder, sample=SAMPLE):
    pl.DataFrame(_records(sample)).write_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


def as_graph_files(folder, sample=SAMPLE, suffix=".graphml"):
    for number, graph in enumerate(sample.graphs):
        {".graphml": nx.write_graphml, ".gml": nx.write_gml}[suffix](graph, folder / f"g{number}{suffix}")
    write(
        folder / "labels.csv", lines([("file", "label"), *((f"g{n}{suffix}", y) for n, y in enumerate(sample.labels))])
    )
    return folder


def as_networkx(_, sample=SAMPLE):
    return [nx.Graph(graph, y=label) for graph, label in zip(sample.graphs, sample.labels, strict=True)]


def as_pyg(_, sample=SAMPLE):
    import torch
    from torch_geometric.data import Data

    return [Data(edge_index=torch.tensor(row["edge_index"]), y=torch.tensor(row["y"])) for row in _records(sample)]


FORMATS = {
    "tu": as_tu,
    "tu-zip": lambda folder, sample=SAMPLE: zipped(as_tu(folder / "TOY", sample), folder / "TOY.zip", "TOY/"),
    "tu-raw": lambda folder, sample=SAMPLE: as_tu(folder / "TOY" / "raw", sample).parent,
    "ogb": as_ogb,
    "ogb-zip": lambda folder, sample=SAMPLE: zipped(as_ogb(folder / "toy", sample), folder / "toy.zip", "toy/"),
    "csv": as_text_tables,
    "csv-zip": lambda folder, sample=SAMPLE: zipped(as_text_tables(folder, sample), folder.parent / "tables.zip"),
    "tsv": lambda folder, sample=SAMPLE: as_text_tables(folder, sample, ".tsv", "\t"),
    "parquet": as_parquet_tables,
    "xlsx": lambda folder, sample=SAMPLE: workbook(folder / "book.xlsx", _tables(sample)),
    "lone-edges": as_lone_edges,
    "jsonl": as_json_lines,
    "parquet-rows": as_parquet_rows,
    "graphml": as_graph_files,
    "gml": lambda folder, sample=SAMPLE: as_graph_files(folder, sample, ".gml"),
    "networkx": as_networkx,
    "pyg": as_pyg,
    "records": lambda _, sample=SAMPLE: _records(sample),
}
