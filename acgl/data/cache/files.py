"""One cache file: a row per graph, a list of node values per measure, and the checksum of its bytes for a name."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from xxhash import xxh3_128_hexdigest

from acgl.data.cache.keys import KEY_TYPE, Keys
from acgl.data.files import PathLike, atomic_path, cache_folder
from acgl.data.structure import Indices
from acgl.errors import AcglError

FORMAT = 1
FORMAT_FIELD = b"acgl.cache.format"
KEY_COLUMN = "key"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.parquet")
TEMPORARY_NAME = re.compile(rf"\.{FILE_NAME.pattern}\.[0-9a-f]+\.tmp")


class DamagedFileError(Exception):
    """A file's bytes are not those that were written."""


class ForeignFileError(Exception):
    """A file is intact, but not in this format."""


def format_folder(cache: PathLike | None) -> Path:
    """Return the folder of this format's files. Each format has its own, so releases can share a cache."""
    root = cache_folder(cache)
    if root.is_file():
        raise AcglError(f"The cache {root} is a file. Name a folder with --cache or $ACGL_CACHE.")
    return root.absolute() / "centralities" / f"v{FORMAT}"


def list_files(folder: Path, name: re.Pattern[str] = FILE_NAME) -> list[Path]:
    """Return the cache's own files. A folder that is missing or closed to us has none."""
    try:
        return sorted(path for path in folder.iterdir() if name.fullmatch(path.name))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def build_table(keys: Keys, node_offsets: Indices, columns: Mapping[str, np.ndarray]) -> pa.Table:
    # From buffers, because pyarrow imports pandas as soon as it is asked to convert anything.
    def array(kind: pa.DataType, values: np.ndarray) -> pa.Array:
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])

    offsets = array(pa.int32(), node_offsets.astype(np.int32))
    nodes = pa.list_(pa.field("element", pa.float64(), nullable=False))
    arrays = {KEY_COLUMN: array(pa.binary(KEY_TYPE.itemsize), keys)}
    for name, values in columns.items():
        arrays[name] = pa.ListArray.from_arrays(offsets, array(pa.float64(), values), type=nodes)
    fields = [pa.field(name, values.type, nullable=False) for name, values in arrays.items()]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def write_file(folder: Path, table: pa.Table) -> Path:
    """Add a file. Two processes that write the same name write the same bytes, so neither needs a lock."""
    sink = pa.BufferOutputStream()
    parquet.write_table(
        table.replace_schema_metadata({FORMAT_FIELD: str(FORMAT)}),
        sink,
        compression="snappy",
        use_dictionary=False,
        write_statistics=[KEY_COLUMN],
        write_page_checksum=True,
    )
    content = sink.getvalue()
    path = folder / f"{xxh3_128_hexdigest(content)}.parquet"
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return path


def open_verified(path: Path) -> parquet.ParquetFile:
    """Read a whole file and check it. Only what this returns is ever used as values."""
    content = path.read_bytes()
    if xxh3_128_hexdigest(content) != path.stem:
        raise DamagedFileError(path)
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise ForeignFileError(path) from error
    if (file.metadata.metadata or {}).get(FORMAT_FIELD) != str(FORMAT).encode():
        raise ForeignFileError(path)
    return file


def peek(path: Path) -> tuple[Keys, list[str]]:
    """Return a file's keys and measure columns without reading the rest. They are a hint, since they are unverified."""
    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            return read_keys(file), measure_columns(file)
    except Exception:  # damage can surface as almost any error, so let the checksum say what happened
        file = open_verified(path)
        return read_keys(file), measure_columns(file)


def measure_columns(file: parquet.ParquetFile) -> list[str]:
    return [name for name in file.schema_arrow.names if name != KEY_COLUMN]


def read_keys(file: parquet.ParquetFile) -> Keys:
    [keys] = _read(file, [KEY_COLUMN])
    return _as_numpy(keys, KEY_TYPE)


def read_values(file: parquet.ParquetFile, columns: Sequence[str]) -> tuple[Indices, list[np.ndarray]]:
    """Return where each graph's nodes start, and each column's values for all nodes."""
    lists = _read(file, columns)
    offsets = _as_numpy(lists[0].offsets, np.dtype(np.int32)).astype(np.int64)
    return offsets, [_as_numpy(column.values, np.dtype(np.float64)) for column in lists]


def _read(file: parquet.ParquetFile, columns: Sequence[str]) -> list[pa.Array]:
    table = file.read(columns, use_threads=False)
    chunks = [table[name].chunks for name in columns]
    return [own[0] if len(own) == 1 else pa.concat_arrays(own) for own in chunks]


def _as_numpy(array: pa.Array, kind: np.dtype) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * kind.itemsize)
