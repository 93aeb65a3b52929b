"""The Open Graph Benchmark's layout for graph property prediction: raw/, split/ and mapping/."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acgl.data.assemble import MAX_UNLISTED_NODES, Listed, assemble
from acgl.data.formats.downloads import ogb_metric
from acgl.data.graphset import Fold, GraphSet
from acgl.data.molecules.chemistry import ATOM_FEATURES, BOND_FEATURES
from acgl.data.parsing.chunks import PIECE_ROWS, Cursor
from acgl.data.parsing.context import Reading
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.number_files import check_length, number_chunks, read_labels, read_numbers
from acgl.data.parsing.raw_table import RawTable
from acgl.data.structure import Indices, offsets_of, owners, positions_within, runs_within
from acgl.errors import AcglError

_REQUIRED = ("edge", "num-node-list", "num-edge-list")
_LONG = ("edge", "node-feat", "edge-feat")
# A long file of edges vouches for nodes that have no line of their own.
_NODES_PER_EDGE_BYTE = 8


def is_ogb(members: list[InputFile]) -> bool:
    return any(member.path.name in ("num-node-list.csv", "num-edge-list.csv") for member in members)


def _counts(member: InputFile) -> RawTable:
    table = read_numbers(member, "count", whole=True, width=1)
    counts = table.frame["count"]
    table.refuse((counts < 0) | (counts > MAX_UNLISTED_NODES), lambda row: f"the count {counts[row]} is out of range.")
    return table


def _features(table: RawTable, molecular: tuple[str, ...]) -> RawTable:
    if table.codes and table.frame.width == len(molecular):
        # The names that molecules read from SMILES have, so that one model serves both.
        frame = table.frame.rename(dict(zip(table.columns, molecular, strict=True)))
        return replace(table, frame=frame, codes=frozenset(molecular))
    return table


class _Rows:
    """Hands out the lines of the files that have one per node or edge."""

    def __init__(self, raw: dict[str, InputFile], in_pieces: bool) -> None:
        self.raw = raw
        self.cursors = {name: Cursor(self._read(number_chunks, name)) for name in _LONG if in_pieces and name in raw}

    def take(self, name: str, count: int) -> RawTable:
        level, source = self._source(name)
        if name not in self.raw:
            return RawTable(level)
        if self.cursors:
            return self.cursors[name].take_exactly(count, level, source.path.name)
        return check_length(self._read(read_numbers, name), count, level, source)

    def check_finished(self) -> None:
        for name, cursor in self.cursors.items():
            level, source = self._source(name)
            cursor.check_finished(level, source.path.name)

    def _source(self, name: str) -> tuple[str, InputFile]:
        level = name.partition("-")[0]
        return level, self.raw[f"num-{level}-list"]

    def _read(self, read: Callable[..., Any], name: str) -> Any:
        if name == "edge":
            return read(self.raw[name], "node", whole=True, width=2)
        return read(self.raw[name], name.replace("-", "_"), whole=None)  # a few sets have measurements, not categories


def _pairs(table: RawTable, node_counts: Indices, edge_counts: Indices) -> tuple[Indices, Indices]:
    sources, destinations = (column.to_numpy() for column in table.frame)
    sizes = np.repeat(node_counts, edge_counts)
    table.refuse(
        (np.minimum(sources, destinations) < 0) | (np.maximum(sources, destinations) >= sizes),
        lambda row: (
            f"the edge {table.frame.row(row)} has a node number out of range. "
            f"Its graph has nodes 0 to {sizes[row] - 1}."
        ),
    )
    starts = np.repeat(offsets_of(node_counts)[:-1], edge_counts)
    return sources + starts, destinations + starts


def _official_split(members: list[InputFile], count: int) -> Fold | None:
    if not members:
        return None
    files = {member.path.stem: member for member in members if member.path.parent == members[0].path.parent}
    parts: dict[str, Indices] = {}
    taken = np.zeros(count, bool)
    for part in ("train", "valid", "test"):
        if part not in files:
            raise AcglError(f"{members[0].label} needs {part}.csv.gz beside it to make a split.")
        parts[part] = _split_part(files[part], taken)
    return Fold(**parts)


def _split_part(member: InputFile, taken: np.ndarray) -> Indices:
    table = read_numbers(member, "graph", whole=True, width=1)
    positions = table.frame.to_series().to_numpy(writable=True)
    table.refuse(
        (positions < 0) | (positions >= len(taken)),
        lambda row: f"graph number {positions[row]} is out of range. The set has graphs 0 to {len(taken) - 1}.",
    )
    table.refuse(taken[positions], lambda row: f"graph {positions[row]} is also in another part of the split.")
    taken[positions] = True
    return positions


def _mapping(member: InputFile | None, count: int, reading: Reading) -> pl.DataFrame:
    """Return the optional table of the tasks' names and each molecule's SMILES."""
    if member is None:
        return pl.DataFrame()
    try:
        mapping = pl.read_csv(member.read(), infer_schema=False)
    except pl.exceptions.PolarsError:
        mapping = pl.DataFrame()
    if mapping.height != count:
        reading.note(f"Ignored {member.label}: it does not have one row per graph.")
        return pl.DataFrame()
    return mapping


def _with_task(graphs: GraphSet, folder: str) -> GraphSet:
    if not graphs.targets.width:
        return graphs
    if any(column.dtype.is_float() for column in graphs.targets):
        return replace(graphs, task="regression", metric="rmse")
    binary = all(column.drop_nulls().n_unique() <= 2 for column in graphs.targets)
    return replace(graphs, task="classification", metric=ogb_metric(folder) if binary else None)


def read_ogb(members: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read an OGB dataset with its official split and metric."""
    marker = only_dataset(list({each.path.parent: each for each in members if is_ogb([each])}.values()))
    root = marker.path.parent.parent
    raw = {member.path.stem: member for member in members if member.path.parent == marker.path.parent}
    unused = [] if reading.settles_roles else ["graph-label"]
    for name, molecular in (("node-feat", ATOM_FEATURES), ("edge-feat", BOND_FEATURES)):
        by_any_name = [reading.uses(column) for column in (name.replace("-", "_"), *molecular)]
        if not (by_any_name[0] if reading.settles_roles else any(by_any_name)):
            unused.append(name)
    listed_nodes = raw.get("node-feat")
    raw = {name: member for name, member in raw.items() if name not in unused}
    for name in _REQUIRED:
        if name not in raw:
            raise AcglError(f"{marker.label} needs {name}.csv.gz beside it. Pass the folder or zip of the whole set.")
    node_list = raw["num-node-list"]
    node_counts = _counts(node_list).frame["count"].to_numpy()
    count, num_nodes = len(node_counts), int(node_counts.sum())
    edge_counts = check_length(_counts(raw["num-edge-list"]), count, "graph", node_list).frame["count"].to_numpy()
    stored_bytes = sum(member.stored_bytes() for member in (raw["edge"], listed_nodes) if member)
    if "node-feat" not in raw and num_nodes > MAX_UNLISTED_NODES + stored_bytes * _NODES_PER_EDGE_BYTE:
        raise AcglError(f"{node_list.label} claims {num_nodes:,} nodes; the limit is {MAX_UNLISTED_NODES:,}.")

    mapping = _mapping(next((each for each in members if each.path == root / "mapping/mol.csv"), None), count, reading)
    labels = RawTable(reading.name)
    if "graph-label" in raw:
        labels = check_length(read_labels(raw["graph-label"], "label", count), count, "graph", node_list)
        tasks = [column for column in mapping.columns if column not in ("smiles", "mol_id")]
        if len(tasks) == len(labels.columns):
            labels = labels.holding(labels.frame.rename(dict(zip(labels.columns, tasks, strict=True))))
    split = _official_split([each for each in members if each.path.parent.parent == root / "split"], count)

    def finish(graphs: GraphSet) -> GraphSet:
        return replace(_with_task(graphs, root.name or reading.name), official_split=split or graphs.official_split)

    rows = _Rows(raw, in_pieces := reading.streams(raw["edge"].is_large))
    for first, last in runs_within(node_counts + edge_counts, 2 * PIECE_ROWS) if in_pieces else [(0, count)]:
        sizes, links = node_counts[first:last], edge_counts[first:last]
        nodes = _features(rows.take("node-feat", int(sizes.sum())), ATOM_FEATURES)
        sources, destinations = _pairs(rows.take("edge", int(links.sum())), sizes, links)
        listed = Listed(
            graph_ids=pl.Series(np.arange(first, last)),
            node_ids=pl.Series(positions_within(sizes)),
            node_graphs=owners(sizes),
            sources=sources,
            destinations=destinations,
            graphs=labels.sliced(first, last - first),
            nodes=nodes,
            edges=_features(rows.take("edge-feat", len(sources)), BOND_FEATURES),
            usual_targets=["*"],
            smiles=mapping["smiles"][first:last] if "smiles" in mapping else None,
            first_row=first,
            finish=finish,
        )
        yield assemble(listed, reading)
    rows.check_finished()
