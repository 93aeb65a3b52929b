"""The Open Graph Benchmark's layout for graph property prediction: raw/, split/ and mapping/."""

from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assemble import MAX_UNLISTED_NODES, Listed, assemble
from acgl.data.chemistry import ATOM_FEATURES, BOND_FEATURES
from acgl.data.formats.numbers import check_length, read_labels, read_numbers
from acgl.data.graphs import Fold, GraphSet
from acgl.data.members import Member, only_dataset
from acgl.data.names import ogb_metric
from acgl.data.reading import Reading
from acgl.data.structure import Indices, offsets_of, owners, positions_within
from acgl.data.table import Table
from acgl.errors import AcglError

_REQUIRED = ("edge", "num-node-list", "num-edge-list")


def is_ogb(members: list[Member]) -> bool:
    return any(member.path.name in ("num-node-list.csv", "num-edge-list.csv") for member in members)


def _counts(member: Member) -> Table:
    table = read_numbers(member, "count", whole=True, width=1)
    counts = table.frame["count"]
    table.refuse((counts < 0) | (counts > MAX_UNLISTED_NODES), lambda row: f"the count {counts[row]} is out of range.")
    return table


def _features(member: Member | None, level: str, molecular: tuple[str, ...], count: int, source: Member) -> Table:
    if member is None:
        return Table(level)
    # Whole numbers are categories. A few sets have measurements instead.
    table = read_numbers(member, f"{level}_feat", whole=None)
    if table.codes and table.frame.width == len(molecular):
        # The names that molecules read from SMILES have, so that one model serves both.
        frame = table.frame.rename(dict(zip(table.columns, molecular, strict=True)))
        table = replace(table, frame=frame, codes=frozenset(molecular))
    return check_length(table, count, level, source)


def _pairs(raw: dict[str, Member], node_counts: Indices, edge_counts: Indices) -> tuple[Indices, Indices]:
    table = read_numbers(raw["edge"], "node", whole=True, width=2)
    check_length(table, int(edge_counts.sum()), "edge", raw["num-edge-list"])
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


def _official_split(members: list[Member], count: int) -> Fold | None:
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


def _split_part(member: Member, taken: np.ndarray) -> Indices:
    table = read_numbers(member, "graph", whole=True, width=1)
    positions = table.frame.to_series().to_numpy(writable=True)
    table.refuse(
        (positions < 0) | (positions >= len(taken)),
        lambda row: f"graph number {positions[row]} is out of range. The set has graphs 0 to {len(taken) - 1}.",
    )
    table.refuse(taken[positions], lambda row: f"graph {positions[row]} is also in another part of the split.")
    taken[positions] = True
    return positions


def _mapping(member: Member | None, count: int, reading: Reading) -> pl.DataFrame:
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


def read_ogb(members: list[Member], reading: Reading) -> GraphSet:
    """Read an OGB dataset with its official split and metric."""
    marker = only_dataset(list({each.path.parent: each for each in members if is_ogb([each])}.values()))
    root = marker.path.parent.parent
    raw = {member.path.stem: member for member in members if member.path.parent == marker.path.parent}
    for name in _REQUIRED:
        if name not in raw:
            raise AcglError(f"{marker.label} needs {name}.csv.gz beside it. Pass the folder or zip of the whole set.")
    node_list = raw["num-node-list"]
    node_counts = _counts(node_list).frame["count"].to_numpy()
    count, num_nodes = len(node_counts), int(node_counts.sum())
    edge_counts = check_length(_counts(raw["num-edge-list"]), count, "graph", node_list).frame["count"].to_numpy()
    nodes = _features(raw.get("node-feat"), "node", ATOM_FEATURES, num_nodes, node_list)
    if not nodes.columns and num_nodes > MAX_UNLISTED_NODES:
        raise AcglError(f"{node_list.label} claims {num_nodes:,} nodes; the limit is {MAX_UNLISTED_NODES:,}.")
    sources, destinations = _pairs(raw, node_counts, edge_counts)

    mapping = _mapping(next((each for each in members if each.path == root / "mapping/mol.csv"), None), count, reading)
    labels = Table(reading.name)
    if "graph-label" in raw:
        labels = check_length(read_labels(raw["graph-label"], "label", count), count, "graph", node_list)
        tasks = [column for column in mapping.columns if column not in ("smiles", "mol_id")]
        if len(tasks) == len(labels.columns):
            labels = labels.holding(labels.frame.rename(dict(zip(labels.columns, tasks, strict=True))))
    listed = Listed(
        graph_ids=pl.Series(np.arange(count)),
        node_ids=pl.Series(positions_within(node_counts)),
        node_graphs=owners(node_counts),
        sources=sources,
        destinations=destinations,
        graphs=labels,
        nodes=nodes,
        edges=_features(raw.get("edge-feat"), "edge", BOND_FEATURES, len(sources), raw["num-edge-list"]),
        usual_targets=["*"],
        smiles=mapping.get_column("smiles", default=None),
    )
    split = _official_split([each for each in members if each.path.parent.parent == root / "split"], count)
    return replace(_with_task(assemble(listed, reading), root.name or reading.name), official_split=split)
