"""Python objects. Each kind is known by its attributes, so that none of their libraries is imported."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from acgl.data.assembly.assemble import assemble
from acgl.data.formats.matrices import Matrix, list_matrices, named_matrix
from acgl.data.formats.networkx_graphs import read_networkx
from acgl.data.formats.records import read_records, table_of_records
from acgl.data.formats.smiles import read_rdkit_molecules, read_smiles
from acgl.data.formats.tables.recognise import read_table
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable, column_of, in_chunks
from acgl.errors import AcglError

_EXPECTED = (
    "a path, a dataset's name, a data frame, or a list of PyG or NetworkX graphs, square matrices, SMILES "
    "or RDKit molecules"
)
_WARNINGS_LOCK = threading.Lock()  # The process has one set of filters.


def _kind(item: object) -> str | None:
    if isinstance(item, str):
        return "SMILES"
    if hasattr(item, "GetAtomWithIdx"):
        return "RDKit molecule"
    if hasattr(item, "adj") and hasattr(item, "is_multigraph"):
        return "NetworkX graph"
    if hasattr(type(item), "edge_index") and hasattr(item, "to_dict") and not hasattr(item, "node_types"):
        return "PyG graph"
    if hasattr(item, "tocoo") or (getattr(item, "ndim", 0) == 2 and hasattr(item, "__array__")):
        return "matrix"
    return "record" if isinstance(item, Mapping) and "edge_index" in item else None


def _is_missing(item: object) -> bool:
    return item is None or (isinstance(item, float) and np.isnan(item))


def _alike(items: Iterable[Any], kind: str) -> Iterator[Any]:
    for position, item in enumerate(items):
        missing = kind in ("SMILES", "RDKit molecule") and _is_missing(item)
        if _kind(item) != kind and not missing:
            raise AcglError(f"Item {position} is a {type(item).__name__}, unlike the first, which is a {kind}.")
        yield None if missing else item


def _array(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _pyg_record(data: Any, reading: Reading) -> dict[str, Any]:
    stored = data.to_dict()
    if "edge_index" not in stored and ("adj_t" in stored or "adj" in stored):
        raise AcglError("These graphs hold a sparse adjacency matrix. Pass them with their edge_index.")
    with (
        _WARNINGS_LOCK,
        warnings.catch_warnings(action="ignore"),
    ):  # PyG warns when it has only the edges to count nodes by.
        record = {"edge_index": [], "num_nodes": data.num_nodes}
    for key, value in stored.items():
        if key in ("edge_index", "x", "edge_attr", "edge_weight", "y") or isinstance(value, str | int | float):
            record[key] = _array(value)
        elif hasattr(value, "numel") and value.numel() == 1 and key not in ("z", "batch"):
            record[key] = value.item()
        elif reading.purpose is not Purpose.FEATURES:
            reading.note(f"Not used: the graphs' {key}. Features come from x and edge_attr.")
    return record


def _record_chunks(records: Iterable[Mapping[str, Any]], reading: Reading) -> Iterator[RawTable]:
    in_pieces = reading.streams(reading.purpose is Purpose.FEATURES)
    for index, chunk in enumerate(in_chunks(records) if in_pieces else [list(records)]):
        yield table_of_records(reading.name, chunk, index * CHUNK_ROWS)


def _frame_chunks(frame: pl.DataFrame, reading: Reading) -> Iterator[RawTable]:
    for start in range(0, max(frame.height, 1), CHUNK_ROWS):
        yield RawTable.of_frame(reading.name, frame.slice(start, CHUNK_ROWS), start)


def _matrix(item: Any, number: int) -> Matrix:
    label = f"matrix {number}"
    if hasattr(item, "columns") and hasattr(item, "index"):  # pandas
        return named_matrix(label, item.to_numpy(), list(map(str, item.columns)), list(map(str, item.index)))
    return Matrix(label, item if hasattr(item, "tocoo") else np.asarray(_array(item)))


def read_objects(source: Any, reading: Reading) -> Iterator[GraphSet]:
    """Read a data frame, one graph, or any iterable of graphs, matrices or SMILES."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas
        source = pl.DataFrame([column_of(str(name), source[name].tolist()) for name in source.columns])
    if isinstance(source, pl.DataFrame):
        yield from read_table(_frame_chunks(source, reading), reading)
        return
    if hasattr(type(source), "to_data_list"):
        source = source.to_data_list()
    elif _kind(source):
        source = [source]
    elif isinstance(source, Mapping):  # Its keys would pass for SMILES.
        raise AcglError(
            "Cannot read graphs from a dictionary without an edge_index. "
            "Pass a list of its values, or a data frame if they are columns."
        )
    try:
        items = iter(source)
        first = next(items)
    except TypeError as error:
        raise AcglError(f"Cannot read graphs from a {type(source).__name__}. Pass {_EXPECTED}.") from error
    except StopIteration:
        raise AcglError("The list of graphs is empty.") from None
    head = [first]
    while _is_missing(head[-1]) and (following := list(islice(items, 1))):  # as RDKit gives for what it cannot read
        head += following
    first = head[-1]
    kind = "SMILES" if first is None else _kind(first)
    if kind is None:
        raise AcglError(f"Cannot read graphs from items of type {type(first).__name__}. Pass {_EXPECTED}.")
    items = _alike(chain(head, items), kind)
    if kind == "SMILES":
        frames = (pl.Series("smiles", chunk, pl.String).to_frame() for chunk in in_chunks(items))
        yield from read_smiles((RawTable(reading.name, frame) for frame in frames), reading)
    elif kind == "RDKit molecule":
        yield from read_rdkit_molecules(items, reading)
    elif kind == "matrix":
        matrices = [_matrix(item, number) for number, item in enumerate(items)]
        yield assemble(list_matrices(matrices, len(matrices), reading), reading)
    elif kind == "NetworkX graph":
        yield read_networkx(list(items), reading)
    else:
        typed = kind == "PyG graph"
        records = (_pyg_record(item, reading) for item in items) if typed else items
        yield from read_records(_record_chunks(records, reading), reading, typed=typed)
