"""Result tables as Parquet or CSV files."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from acgl.data.files import PathLike, atomic_path
from acgl.errors import AcglError

Append = Callable[[pl.DataFrame], None]

_STARTS_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def _escaped(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    runs = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.select(pl.when(runs).then(pl.lit("'") + text).otherwise(text)).to_series().alias(text.name)


@contextmanager
def _csv_writer(file: BinaryIO) -> Iterator[Append]:
    def append(frame: pl.DataFrame) -> None:
        if not file.tell():
            pl.DataFrame([_escaped(pl.Series(frame.columns, dtype=pl.String))]).transpose().write_csv(
                file, include_header=False
            )
        texts = [column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
        frame.with_columns(_escaped(text.cast(pl.String)) for text in texts).write_csv(file, include_header=False)

    yield append


@contextmanager
def _parquet_writer(file: BinaryIO) -> Iterator[Append]:
    from pyarrow import parquet

    writer = None

    def append(frame: pl.DataFrame) -> None:
        nonlocal writer
        table = frame.to_arrow()
        writer = writer or parquet.ParquetWriter(file, table.schema, compression="zstd")
        writer.write_table(table.cast(writer.schema))

    try:
        yield append
    finally:
        if writer is None:
            pl.DataFrame().write_parquet(file)
        else:
            writer.close()


_WRITERS: dict[str, Callable[[BinaryIO], AbstractContextManager[Append]]] = {
    ".parquet": _parquet_writer,
    ".csv": _csv_writer,
}
TABLE_SUFFIXES = tuple(_WRITERS)
# The tables that a folder of graphs, or a run, is made of.
_PARTS_OF_FOLDERS = {
    *(name + suffix for name in ("edges", "nodes", "graphs", "labels") for suffix in TABLE_SUFFIXES),
    *(f"{name}.parquet" for name in ("predictions", "embeddings", "clusters", "curves", "rejected")),
}


def check_table_path(path: PathLike, inputs: Iterable[object] = ()) -> None:
    check_output_path(path, TABLE_SUFFIXES, inputs)


def check_output_path(path: PathLike, suffixes: Sequence[str], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or is an input. Call it before the work whose result goes there."""
    path = Path(path)
    endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
    if path.is_dir():
        raise AcglError(f"{path} is a folder. Name a file that ends in {endings}.")
    if path.suffix.lower() not in suffixes:
        raise AcglError(f"Cannot tell which format to write from {path}. End the name in {endings}.")
    for source in (Path(each).resolve() for each in inputs if isinstance(each, str | os.PathLike)):
        if source == path.resolve():
            raise AcglError(f"{path} is also an input. Name another file with --out.")
        if path.exists() and source == path.resolve().parent and path.name.lower() in _PARTS_OF_FOLDERS:
            raise AcglError(f"{path} is part of the input {source.name}. Name another file with --out.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AcglError(f"Cannot write {path}: {folder} is not a folder that you may write to.")


@contextmanager
def table_writer(path: PathLike) -> Iterator[Append]:
    """Yield a function that appends rows, all with the first frame's columns. The file appears when the block ends."""
    check_table_path(path)
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
        yield stack.enter_context(_WRITERS[Path(path).suffix.lower()](file))


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet or CSV, as the extension says. Parquet keeps text exactly; CSV escapes would-be formulas."""
    with table_writer(path) as append:
        append(frame)
