"""One graph per record, with `edge_index` and optional `num_nodes`, `node_feat`, `edge_attr` and `y`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import MAX_UNLISTED_NODES, Arrows, Listed
from acgl.data.formats.rows import Rows, identified
from acgl.data.frames import frame_of, matrix_frame
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Purpose, Reading, known_column
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable, column_of, counted, listing, numbered
from acgl.data.structure import Indices, offsets_of, owners, positions_within
from acgl.errors import AcglError

ID_NAMES = ("graph_id", "id")
_PIECE_CHARACTERS = 16 << 20
_ARRAYS = {
    "edge_index": ("edge_index",),
    "node_feat": ("node_feat", "x"),
    "edge_attr": ("edge_attr", "edge_feat"),
    "edge_weight": ("edge_weight",),
}
_ARRAY_NAMES = [name for names in _ARRAYS.values() for name in names]


def table_of_records(label: str, records: Sequence[Mapping[str, Any]], start: int = 0, unit: str = "graph") -> RawTable:
    """Return records as rows. Their arrays stay Python objects, since they differ in size."""
    columns = []
    for name, key in {str(key): key for record in records for key in record}.items():
        values = [record.get(key) for record in records]
        if known_column([name], _ARRAY_NAMES):
            # Text is boxed in a list, or polars would take the whole column for text.
            boxed = np.fromiter(([cell] if isinstance(cell, str) else cell for cell in values), object, len(values))
            columns.append(pl.Series(name, boxed, dtype=pl.Object))
        else:
            columns.append(column_of(name, values))
    return RawTable.of_frame(label, frame_of(columns), start, unit)


def _arrays(table: RawTable, column: str | None) -> list[NDArray[Any] | None]:
    """Return the array in each cell of a column."""
    if column is None:
        return [None] * table.frame.height
    arrays: list[NDArray[Any] | None] = []
    for row, value in enumerate(table.frame[column].to_list()):
        try:
            array = None if value is None else np.asarray(value)
            arrays.append(array if array is None or array.dtype.kind in "iuf" else array.astype(np.float64))
        except (ValueError, TypeError, OverflowError) as error:
            raise table.error(row, f"{column} is not a list of equally long lists of numbers.") from error
    return arrays


def _pairs(table: RawTable, row: int, array: NDArray[Any] | None) -> Indices:
    """Check one graph's `edge_index`, and return it as [2, edges]."""
    if array is None:
        raise table.error(row, "edge_index is missing. For a graph without edges, write [[], []].")
    if not array.size:
        return np.zeros((2, 0), np.int64)
    if array.ndim != 2 or len(array) != 2:
        raise table.error(row, f"edge_index has shape {list(array.shape)}. It should be [sources, destinations].")
    if array.min() < 0 or not array.max() < MAX_UNLISTED_NODES or (array.dtype.kind == "f" and (array % 1).any()):
        raise table.error(row, f"edge_index should hold whole node numbers from 0 to below {MAX_UNLISTED_NODES:,}.")
    return array.astype(np.int64, copy=False)


def _lengths(table: RawTable, column: str | None) -> list[int | None]:
    """Return how many rows each graph has in a column of arrays, whatever they hold."""
    if column is None:
        return [None] * table.frame.height
    values = table.frame[column]
    if isinstance(values.dtype, pl.List):
        return values.list.len().to_list()
    cells: list[Any] = values.to_list()
    lengths = [len(rows) if isinstance(rows, list | tuple) or np.ndim(rows) else 1 for rows in cells]
    return [None if rows is None else length for rows, length in zip(cells, lengths, strict=True)]


def _node_counts(table: RawTable, pairs: list[Indices], feature_rows: list[int | None]) -> Indices:
    """Return `num_nodes` where it is given, else the rows of features, else as many nodes as the edges need."""
    needed = np.array([ends.max(initial=-1) + 1 for ends in pairs])
    counts = np.array([least if rows is None else rows for least, rows in zip(needed, feature_rows, strict=True)])
    if column := known_column(table.columns, ["num_nodes"]):
        written = table.frame[column]
        if written.dtype.is_nested():
            raise AcglError(f"{table.label}: {column} should be one number per graph.")
        stated = written.cast(pl.Float64, strict=False).to_numpy()
        is_given = written.is_not_null().to_numpy() if written.has_nulls() else True
        table.refuse(
            is_given & ~((stated >= 0) & (stated <= MAX_UNLISTED_NODES) & (stated == stated.round())),
            lambda row: f"{column} should be a whole number from 0 to {MAX_UNLISTED_NODES:,}, not {written[row]!r}.",
        )
        counts = np.where(is_given, stated, counts).astype(np.int64)
    table.refuse(
        needed > counts,
        lambda row: f"edge_index names node {needed[row] - 1}, out of range for {counted(counts[row], 'node')}.",
    )
    table.refuse(
        np.cumsum(counts * [rows is None for rows in feature_rows]) > MAX_UNLISTED_NODES,
        lambda _: f"the graphs up to here claim more than {MAX_UNLISTED_NODES:,} nodes without features, the limit.",
    )
    return counts


def _features(table: RawTable, name: str, arrays: list[NDArray[Any] | None], counts: Indices, typed: bool) -> RawTable:
    """Stack each graph's rows of features. A graph without any has missing values."""
    given = {row: np.atleast_1d(array) for row, array in enumerate(arrays) if array is not None and array.size}
    if not given:
        return RawTable(table.label)
    width = next(iter(given.values()))[0].size
    for row, array in given.items():
        if len(array) != counts[row] or array[0].size != width:
            raise table.error(row, f"{name} has shape {list(array.shape)} where [{counts[row]}, {width}] is needed.")
    names = numbered(name, width)
    stacked = np.concatenate([array.reshape(-1, width) for array in given.values()])
    frame = matrix_frame(stacked, names)
    if len(stacked) < counts.sum():
        present = np.repeat([row in given for row in range(len(counts))], counts)
        frame = frame.select(pl.all().gather(pl.Series(np.cumsum(present) - 1).set(pl.Series(~present), None)))
    return RawTable(table.label, frame, codes=frozenset(names if typed and stacked.dtype.kind in "iu" else ()))


def _graphs(rows: Rows, reading: Reading, typed: bool) -> GraphSet:
    """Turn a table with a graph in each row into a GraphSet."""
    table = rows.table
    columns = {role: known_column(table.columns, names) for role, names in _ARRAYS.items()}
    if columns["edge_index"] is None:
        raise AcglError(f"{table.label} has no edge_index (found: {listing(table.columns)}).")
    needed = ["edge_index", "edge_weight"]
    if "edge_attr" in (reading.options.weight or reading.options.length or ""):
        needed.append("edge_attr")
    used = {role: column for role, column in columns.items() if role in needed or reading.uses(role)}
    arrays = {role: _arrays(table, used.get(role)) for role in columns}
    pairs = [_pairs(table, row, array) for row, array in enumerate(arrays["edge_index"])]
    node_counts = _node_counts(table, pairs, _lengths(table, columns["node_feat"]))
    edge_counts = np.array([ends.shape[1] for ends in pairs])
    sources, destinations = np.concatenate(pairs, axis=1) + np.repeat(offsets_of(node_counts)[:-1], edge_counts)
    edges = _features(table, "edge_attr", arrays["edge_attr"], edge_counts, typed)
    listed = Listed(
        graph_ids=rows.ids,
        id_source=rows.id_source,
        first_row=rows.start,
        node_ids=pl.Series(positions_within(node_counts)),
        node_graphs=owners(node_counts),
        sources=sources,
        destinations=destinations,
        arrows=Arrows.UNLESS_SYMMETRIC if typed else Arrows.UNSTATED,
        graphs=table.without(*columns.values(), known_column(table.columns, ["num_nodes"])),
        written=rows.written and rows.written.without(*columns.values()) if reading.keep else None,
        nodes=_features(table, "node_feat", arrays["node_feat"], node_counts, typed),
        edges=edges.beside(_features(table, "edge_weight", arrays["edge_weight"], edge_counts, typed=False)),
        usual_targets=["y"],
    )
    return assemble(listed, reading)


def read_records(chunks: Iterable[RawTable], reading: Reading, *, typed: bool = False) -> Iterator[GraphSet]:
    """Read a graph per row. `typed` rows are PyG's, where integers are categories and symmetry means undirected."""
    for rows in identified(chunks, ID_NAMES, reading):
        yield _graphs(rows, reading, typed)


def _record(label: str, number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
        if "\\u" in line:  # an escape can spell half a character, which no table holds
            json.dumps(record, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", None) or getattr(error, "reason", "too deeply nested or too long a number")
        raise AcglError(
            f"{label}, line {number}: not valid JSON ({cause}). Each line should hold one whole graph."
        ) from error
    if not isinstance(record, dict):
        raise AcglError(f"{label}, line {number}: each line should hold one graph, as a JSON object.")
    return record


def _json_table(label: str, records: dict[int, dict[str, Any]]) -> RawTable:
    numbers = np.array(list(records))
    return replace(table_of_records(label, list(records.values())), place=lambda row: f"line {numbers[row]}")


def json_chunks(file: InputFile, in_pieces: bool) -> Iterator[RawTable]:
    """Yield the lines of a JSON Lines file as tables."""
    records: dict[int, dict[str, Any]] = {}
    size = 0
    with file.open_text() as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                if in_pieces and (len(records) == CHUNK_ROWS or size > _PIECE_CHARACTERS):
                    yield _json_table(file.label, records)
                    records, size = {}, 0
                records[number], size = _record(file.label, number, line), size + len(line)
    yield _json_table(file.label, records)


def is_json_lines(files: list[InputFile]) -> bool:
    return any(file.suffix in (".jsonl", ".ndjson") for file in files) or (
        len(files) == 1 and files[0].suffix == ".json"
    )


def read_json_lines(files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read a JSON object per line."""
    file = only_dataset([file for file in files if file.suffix in (".jsonl", ".ndjson")] or files)
    reading.note_unread([other.label for other in files if other != file])
    in_pieces = reading.streams(file.is_large or reading.purpose is Purpose.FEATURES)
    return read_records(json_chunks(file, in_pieces), reading)
