"""The Open Graph Benchmark's layout for graph property prediction: raw/, split/ and mapping/."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import MAX_UNLISTED_NODES, Arrows, Listed
from acgl.data.formats.downloads import ogb_metric
from acgl.data.graphset import Fold, GraphSet
from acgl.data.molecules.chemistry import ATOM_FEATURES, BOND_FEATURES
from acgl.data.parsing.chunks import PIECE_ROWS
from acgl.data.parsing.context import Reading
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.number_files import Lines, number_chunks, read_labels, read_numbers
from acgl.data.parsing.raw_table import RawTable
from acgl.data.structure import Indices, offsets_of, owners, positions_within, runs_within
from acgl.errors import AcglError

_REQUIRED = ("edge", "num-node-list", "num-edge-list")
_MOLECULAR = {"node": ATOM_FEATURES, "edge": BOND_FEATURES}
# Long files vouch for nodes that have no line of their own.
_NODES_PER_BYTE = 8


def is_ogb(files: list[InputFile]) -> bool:
    return any(file.path.name in ("num-node-list.csv", "num-edge-list.csv") for file in files)


def _counts(file: InputFile) -> RawTable:
    table = read_numbers(file, "count", whole=True, width=1)
    counts = table.frame["count"]
    table.refuse((counts < 0) | (counts > MAX_UNLISTED_NODES), lambda row: f"the count {counts[row]} is out of range.")
    return table


def _feature_lines(raw: dict[str, InputFile], level: str, reading: Reading) -> Lines | None:
    """Open the features of nodes or edges, if there are any and the command may use them."""
    name = f"{level}_feat"
    names = [name] if reading.settles_roles else [name, *_MOLECULAR[level]]
    if f"{level}-feat" not in raw or not any(map(reading.uses, names)):
        return None
    # A few sets have measurements, not categories.
    return Lines(number_chunks(raw[f"{level}-feat"], name, whole=None), level, raw[f"num-{level}-list"])


def _features(lines: Lines | None, level: str, count: int, is_last: bool) -> RawTable:
    """Return the next rows of features. A molecule's are named as those read from SMILES, so one model serves both."""
    table = RawTable(level) if lines is None else lines.take_exactly(count, is_last)
    if not table.codes or table.frame.width != len(_MOLECULAR[level]):
        return table
    frame = table.frame.rename(dict(zip(table.columns, _MOLECULAR[level], strict=True)))
    return replace(table, frame=frame, codes=frozenset(frame.columns))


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


def _official_split(all_files: list[InputFile], count: int) -> Fold | None:
    if not all_files:
        return None
    files = {file.path.stem: file for file in all_files if file.path.parent == all_files[0].path.parent}
    parts: dict[str, Indices] = {}
    taken = np.zeros(count, bool)
    for part in ("train", "valid", "test"):
        if part not in files:
            raise AcglError(f"{all_files[0].label} needs {part}.csv.gz beside it to make a split.")
        parts[part] = _split_part(files[part], taken)
    return Fold(**parts)


def _split_part(file: InputFile, taken: np.ndarray) -> Indices:
    table = read_numbers(file, "graph", whole=True, width=1)
    positions = table.frame.to_series().to_numpy(writable=True)
    table.refuse(
        (positions < 0) | (positions >= len(taken)),
        lambda row: f"graph number {positions[row]} is out of range. The set has graphs 0 to {len(taken) - 1}.",
    )
    table.refuse(taken[positions], lambda row: f"graph {positions[row]} is also in another part of the split.")
    taken[positions] = True
    return positions


def _mapping(file: InputFile | None, count: int, reading: Reading) -> pl.DataFrame:
    """Return the optional table of the tasks' names and each molecule's SMILES."""
    if file is None:
        return pl.DataFrame()
    try:
        mapping = pl.read_csv(file.read(), infer_schema=False)
    except pl.exceptions.PolarsError:
        mapping = pl.DataFrame()
    if mapping.height != count:
        reading.note(f"Ignored {file.label}: it does not have one row per graph.")
        return pl.DataFrame()
    return mapping


def _with_task(graphs: GraphSet, folder: str) -> GraphSet:
    if not graphs.targets.width:
        return graphs
    if any(column.dtype.is_float() for column in graphs.targets):
        return replace(graphs, task="regression", metric="rmse")
    binary = all(column.drop_nulls().n_unique() <= 2 for column in graphs.targets)
    return replace(graphs, task="classification", metric=ogb_metric(folder) if binary else None)


def read_ogb(files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read an OGB dataset with its official split and metric."""
    marker = only_dataset(list({file.path.parent: file for file in files if is_ogb([file])}.values()))
    root = marker.path.parent.parent
    raw = {file.path.stem: file for file in files if file.path.parent == marker.path.parent}
    for name in _REQUIRED:
        if name not in raw:
            raise AcglError(f"{marker.label} needs {name}.csv.gz beside it. Pass the folder or zip of the whole set.")
    node_list = raw["num-node-list"]
    node_counts = _counts(node_list).frame["count"].to_numpy()
    count = len(node_counts)
    edge_list = Lines([_counts(raw["num-edge-list"])], "graph", node_list).take_exactly(count)
    edge_counts = edge_list.frame["count"].to_numpy()
    node_features = _feature_lines(raw, "node", reading)
    edge_features = _feature_lines(raw, "edge", reading)
    stored_bytes = sum(raw[name].stored_bytes() for name in ("edge", "node-feat") if name in raw)
    if not node_features and (num_nodes := node_counts.sum()) > MAX_UNLISTED_NODES + stored_bytes * _NODES_PER_BYTE:
        raise AcglError(f"{node_list.label} claims {num_nodes:,} nodes; the limit is {MAX_UNLISTED_NODES:,}.")

    mapping = _mapping(next((file for file in files if file.path == root / "mapping/mol.csv"), None), count, reading)
    labels = RawTable(reading.name)
    if "graph-label" in raw and (reading.settles_roles or reading.asks_for_columns):
        labels = Lines([read_labels(raw["graph-label"], "label", count)], "graph", node_list).take_exactly(count)
        tasks = [column for column in mapping.columns if column not in ("smiles", "mol_id")]
        if len(tasks) == len(labels.columns):
            labels = labels.holding(labels.frame.rename(dict(zip(labels.columns, tasks, strict=True))))
    written = labels.beside(RawTable(reading.name, mapping.drop(labels.columns, strict=False)))
    split = _official_split([file for file in files if file.path.parent.parent == root / "split"], count)

    def finish(graphs: GraphSet) -> GraphSet:
        return replace(_with_task(graphs, root.name or reading.name), official_split=split or graphs.official_split)

    edges = Lines(number_chunks(raw["edge"], "node", whole=True, width=2), "edge", raw["num-edge-list"])
    in_pieces = reading.streams(raw["edge"].is_large)
    for first, last in runs_within(node_counts + edge_counts, 2 * PIECE_ROWS) if in_pieces else [(0, count)]:
        sizes, links = node_counts[first:last], edge_counts[first:last]
        nodes = _features(node_features, "node", int(sizes.sum()), last == count)
        sources, destinations = _pairs(edges.take_exactly(int(links.sum()), last == count), sizes, links)
        listed = Listed(
            graph_ids=pl.Series(np.arange(first, last)),
            node_ids=pl.Series(positions_within(sizes)),
            node_graphs=owners(sizes),
            sources=sources,
            destinations=destinations,
            arrows=Arrows.NEVER,
            graphs=labels.sliced(first, last - first),
            written=written.sliced(first, last - first),
            nodes=nodes,
            edges=_features(edge_features, "edge", len(sources), last == count),
            usual_targets=["*"],
            smiles=mapping["smiles"][first:last] if "smiles" in mapping else None,
            first_row=first,
            finish=finish,
        )
        yield assemble(listed, reading)
