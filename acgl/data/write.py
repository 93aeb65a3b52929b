"""Result tables as Parquet or CSV files."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from acgl.errors import AcglError
from acgl.runtime.paths import PathLike, atomic_path

_CSV_ROWS = 100_000
_TEXTS = (pl.String, pl.Categorical, pl.Enum)
_NOT_IN_CSV = (pl.List, pl.Array, pl.Struct, pl.Binary, pl.Duration, pl.Object)
_STARTS_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?$"


def _escaped(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    runs = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.select(pl.when(runs).then(pl.lit("'") + text).otherwise(text)).to_series().alias(text.name)


def _as_text(column: pl.Series) -> pl.Series:
    """Return a column as text. Lists and records become JSON, and what else CSV lacks is spelled as Python does."""
    if column.dtype in _TEXTS:
        return column.cast(pl.String)
    spell = partial(json.dumps, default=str, ensure_ascii=False) if column.dtype.is_nested() else str
    return pl.Series(column.name, [cell if cell is None else spell(cell) for cell in column.to_list()], pl.String)


def as_csv(frame: pl.DataFrame, with_header: bool = True) -> str:
    """Return a table as CSV in which no cell or column name is a formula."""
    header = pl.DataFrame([_escaped(pl.Series(frame.columns, dtype=pl.String))]).transpose()
    texts = [column for column in frame if column.dtype in (*_TEXTS, *_NOT_IN_CSV)]
    rows = frame.with_columns(_escaped(_as_text(text)) for text in texts).write_csv(include_header=False)
    return header.write_csv(include_header=False) + rows if with_header else rows


class TableWriter:
    """Appends rows, all with the first frame's columns, to a Parquet or CSV file."""

    def __init__(self, path: Path, as_csv: bool) -> None:
        self._path, self._as_csv = path, as_csv
        self._file = path.open("wb")
        self._parquet: Any = None
        self._schema: pl.DataFrame | None = None

    @classmethod
    @contextmanager
    def at(cls, path: PathLike) -> Iterator["TableWriter"]:
        """Open a writer for `path`. The file appears only when the block ends."""
        check_table_path(path)
        with atomic_path(path) as aside, closing(cls(aside, Path(path).suffix.lower() == ".csv")) as writer:
            yield writer

    def append(self, frame: pl.DataFrame) -> None:
        if self._as_csv:
            for start in range(0, max(frame.height, 1), _CSV_ROWS):
                self._file.write(as_csv(frame.slice(start, _CSV_ROWS), not self._file.tell()).encode())
            return
        from pyarrow import parquet

        if self._schema is not None and frame.schema != self._schema.schema:
            frame = pl.concat([self._schema, frame], how="vertical_relaxed")
            if frame.schema != self._schema.schema:
                self._rewrite(frame.clear())
        table, self._schema = frame.to_arrow(), frame.clear()
        self._parquet = self._parquet or parquet.ParquetWriter(self._file, table.schema, compression="zstd")
        self._parquet.write_table(table)

    def close(self) -> None:
        with self._file:
            if self._parquet is not None:
                self._parquet.close()
            elif not self._as_csv:
                pl.DataFrame().write_parquet(self._file)

    def _rewrite(self, wider: pl.DataFrame) -> None:
        """Write the rows so far again with wider types, as when ids that began as numbers go on as text."""
        from pyarrow import parquet

        self.close()
        earlier = self._path.rename(self._path.with_suffix(".old.tmp"))
        try:
            self._file = self._path.open("wb")
            self._parquet = None
            self._schema = wider
            with parquet.ParquetFile(earlier) as rows:
                for batch in rows.iter_batches():
                    self.append(pl.DataFrame(batch))
        finally:
            earlier.unlink()


TABLE_SUFFIXES = (".parquet", ".csv")


def check_table_path(path: PathLike) -> None:
    check_output_path(path, TABLE_SUFFIXES)


def check_output_path(path: PathLike, suffixes: Sequence[str]) -> None:
    """Refuse a path that cannot be written. Call it before the work whose result goes there."""
    path = Path(path)
    endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
    if path.is_dir():
        raise AcglError(f"{path} is a folder. Name a file that ends in {endings}.")
    if path.suffix.lower() not in suffixes:
        raise AcglError(f"Cannot tell which format to write from {path}. End the name in {endings}.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AcglError(f"Cannot write {path}: {folder} is not a folder that you may write to.")


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet or CSV, as the extension says. Parquet keeps text exactly; CSV escapes would-be formulas."""
    with TableWriter.at(path) as writer:
        writer.append(frame)
