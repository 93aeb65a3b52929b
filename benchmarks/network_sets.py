"""Evenly spaced samples of directed and weighted sets, built without acgl's readers."""

import zipfile
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

from acgl.data.structure import Structure, offsets_of


def sample(source: Path, count: int | None) -> Structure:
    """Return `count` graphs, or all, of the set at abide-aal116, malnet-tiny or mice.zip."""
    if source.suffix == ".zip":
        with zipfile.ZipFile(source) as archive:
            names = sorted(name for name in archive.namelist() if name.endswith(".edgelist"))
            return _joined([np.loadtxt(archive.open(name)) for name in _spaced(names, count)], directed=False)
    edges = pl.scan_parquet(source / "edges.parquet")
    ids = edges.select(pl.col("graph_id").unique().sort()).collect()["graph_id"].to_list()
    chosen = edges.filter(pl.col("graph_id").is_in(_spaced(ids, count))).collect()
    tables = [table.to_numpy().astype(float) for table in chosen.partition_by("graph_id", include_key=False)]
    return _joined(tables, directed=source.name == "malnet-tiny")


def roads(count: int | None) -> Structure:
    """Return up to 60 lattices with sides of 8 to 50 nodes, a tenth of their edges missing, and random lengths."""
    random = np.random.default_rng(0)
    tables = []
    for _ in range(min(count or 60, 60)):
        pairs = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(*random.integers(8, 51, 2))).edges)
        pairs = pairs[random.random(len(pairs)) > 0.1]
        tables.append(np.column_stack([pairs, 1 / random.uniform(50, 500, len(pairs))]))
    return _joined(tables, directed=False)


def _spaced(items: list, count: int | None) -> list:
    count = min(count or len(items), len(items))
    return [items[place * len(items) // count] for place in range(count)]


def _joined(tables: list[np.ndarray], directed: bool) -> Structure:
    """Join graphs that each have a row per edge: source, target and, if there is one, weight."""
    offsets = offsets_of([int(table[:, :2].max()) + 1 for table in tables])
    rows = np.concatenate(tables)
    pairs = rows[:, :2].astype(np.int64) + np.repeat(offsets[:-1], [len(table) for table in tables])[:, None]
    if rows.shape[1] == 2:
        return Structure.from_pairs(offsets, *pairs.T, directed)[0]
    present = rows[:, 2] != 0
    structure, first_rows = Structure.from_pairs(offsets, *pairs[present].T, directed)
    return replace(structure, weights=rows[present, 2][first_rows])
