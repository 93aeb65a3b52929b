"""One cache file: a row per graph, a list of node values per measure, and the checksum of its bytes for a name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from xxhash import xxh3_128_hexdigest

from acgl.data.cache.folders import Folder
from acgl.data.cache.keys import KEY_TYPE, Keys, is_current
from acgl.data.structure import Indices, offsets_of, rows_of

FORMAT = 1
FORMAT_FIELD = b"acgl.cache.format"
KEY_COLUMN = "key"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.parquet")
TEMPORARY_NAME = re.compile(rf"\.{FILE_NAME.pattern}\.[0-9a-f]+\.tmp")
# A few graphs are read without decoding the rest of their file.
_GRAPHS_PER_ROW_GROUP = 512


class DamagedFileError(Exception):
    """Raised when a file's bytes are not those that were written."""


class ForeignFileError(Exception):
    """Raised when a file is intact, but not in this format."""


def format_folder(root: Folder) -> Folder:
    """Return the folder of this format's files. Each format has its own, so releases can share a cache."""
    return root / "centralities" / f"v{FORMAT}"


def index_folder(root: Folder) -> Folder:
    return root / "centralities" / f"v{FORMAT}-index"


def list_files(folder: Folder, pattern: re.Pattern[str] = FILE_NAME) -> list[str]:
    """Return the names of the cache's own files."""
    return sorted(filter(pattern.fullmatch, folder.names()))


def to_arrow(values: np.ndarray) -> pa.Array:
    """Wrap an array for Arrow by its buffer, since any conversion makes pyarrow import pandas."""
    kind = pa.binary(KEY_TYPE.itemsize) if values.dtype == KEY_TYPE else pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


def to_numpy(array: pa.Array, kind: Any) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * np.dtype(kind).itemsize)


def build_table(keys: Keys, node_offsets: Indices, columns: Mapping[str, np.ndarray]) -> pa.Table:
    offsets = to_arrow(node_offsets.astype(np.int32))
    nodes = pa.list_(pa.field("element", pa.float64(), nullable=False))
    arrays = {KEY_COLUMN: to_arrow(keys)}
    for name, values in columns.items():
        arrays[name] = pa.ListArray.from_arrays(offsets, to_arrow(values), type=nodes)
    fields = [pa.field(name, values.type, nullable=False) for name, values in arrays.items()]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def write_file(
    folder: Folder, table: pa.Table, rows_per_group: int = _GRAPHS_PER_ROW_GROUP, durable: bool = False
) -> str:
    """Add a file. Two processes that write the same name write the same bytes, so neither needs a lock."""
    sink = pa.BufferOutputStream()
    parquet.write_table(
        table.replace_schema_metadata((table.schema.metadata or {}) | {FORMAT_FIELD: str(FORMAT)}),
        sink,
        row_group_size=max(1, rows_per_group),
        compression="snappy",
        use_dictionary=False,
        write_statistics=[KEY_COLUMN],
        write_page_checksum=True,
    )
    content = sink.getvalue()
    name = f"{xxh3_128_hexdigest(content)}.parquet"
    folder.write(name, content, durable)
    return name


def open_verified(folder: Folder, name: str) -> parquet.ParquetFile:
    """Read a whole file and check it. Only what this returns is ever used as values."""
    content = folder.read(name)
    if f"{xxh3_128_hexdigest(content)}.parquet" != name:
        raise DamagedFileError(name)
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise ForeignFileError(name) from error
    if (file.metadata.metadata or {}).get(FORMAT_FIELD) != str(FORMAT).encode():
        raise ForeignFileError(name)
    return file


def peek(folder: Folder, name: str) -> tuple[Keys, list[str]]:
    """Return a file's keys and measure columns without reading the rest. They are a hint, since they are unverified."""
    # Damage can surface as almost any error or as an odd column, so then let the checksum say what happened.
    with suppress(Exception), folder.open(name) as source:
        file = parquet.ParquetFile(source, page_checksum_verification=True)
        keys, columns = read_keys(file), measure_columns(file)
        if len(keys) == file.metadata.num_rows and columns and all(map(is_current, columns)):
            return keys, columns
    file = open_verified(folder, name)
    return read_keys(file), measure_columns(file)


def measure_columns(file: parquet.ParquetFile) -> list[str]:
    return [name for name in file.schema_arrow.names if name != KEY_COLUMN]


def read_keys(file: parquet.ParquetFile) -> Keys:
    return read_arrays(file, {KEY_COLUMN: KEY_TYPE})[0]


def read_arrays(file: parquet.ParquetFile, kinds: Mapping[str, Any]) -> list[np.ndarray]:
    table = file.read(list(kinds), use_threads=False)
    return [to_numpy(_whole(table[name]), kind) for name, kind in kinds.items()]


def read_values(file: parquet.ParquetFile, columns: Sequence[str], rows: Indices) -> np.ndarray:
    """Return the [columns, nodes] values of the graphs in the ascending `rows`."""
    sizes = np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
    group_of_row = offsets_of(sizes).searchsorted(rows, "right") - 1
    groups, places = np.unique(group_of_row, return_inverse=True)
    table = file.read_row_groups(groups.tolist(), list(columns), use_threads=False)
    lists = [_whole(table[name]) for name in columns]
    values = [to_numpy(column.values, np.float64) for column in lists]
    if len(rows) < len(table):
        rows_read = rows - offsets_of(sizes)[group_of_row] + offsets_of(sizes[groups])[places]
        nodes = rows_of(to_numpy(lists[0].offsets, np.int32).astype(np.int64), rows_read)
        values = [column[nodes] for column in values]
    return np.stack(values)


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
