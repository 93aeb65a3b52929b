"""The one table reader: text tables, SMILES lists, Parquet and workbooks, piece by piece."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from acgl.data.parsing.context import Reading
from acgl.data.parsing.delimited import delimited_chunks
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable
from acgl.data.parsing.text_rows import text_chunks
from acgl.errors import AcglError

_PIECE_VALUES = 4_000_000


@dataclass(frozen=True)
class TableFile:
    """A file or a worksheet that has not been read yet."""

    name: str
    label: str
    chunks: Callable[[Reading], Iterator[RawTable]]
    """Yields at least one piece, even if that has no rows."""

    def whole(self, reading: Reading) -> RawTable:
        return RawTable.joined(list(self.chunks(reading)))


def _rows_at_a_time(metadata: Any) -> int:
    """Return how many rows of a Parquet file to read at once, given that a row may be a whole large graph."""
    group = metadata.row_group(0)
    values = sum(group.column(place).num_values for place in range(group.num_columns))
    return max(1, min(CHUNK_ROWS, _PIECE_VALUES * group.num_rows // max(1, values) if values else CHUNK_ROWS))


def _check_names(fields: Iterable[Any]) -> None:
    """Raise UnicodeError for a name or remark, at any depth, that is not text."""
    for field in fields:
        field.name.encode()
        b" ".join(chain.from_iterable((field.metadata or {}).items())).decode()
        _check_names(map(field.type.field, range(field.type.num_fields)))


def _parquet_chunks(file: InputFile, reading: Reading) -> Iterator[RawTable]:
    import pyarrow
    from pyarrow import parquet

    with file.open() as stream:
        try:
            stored = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            batches = (
                stored.iter_batches(_rows_at_a_time(stored.metadata)) if stored.metadata.num_rows else [stored.read()]
            )
            start = 1
            for batch in batches:
                # polars trusts text to be UTF-8, and panics if it is not.
                batch.validate(full=True)
                _check_names(batch.schema)
                # Column by column, or keeping one of them would keep the whole batch in memory.
                columns = map(pl.Series, batch.schema.names, batch.columns)
                yield RawTable.of_frame(file.label, pl.DataFrame(list(columns)), start)
                start += len(batch)
            if start - 1 != stored.metadata.num_rows:
                raise pyarrow.ArrowInvalid
        except (pyarrow.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise AcglError(f"Cannot read {file.label}: it is cut short, damaged or no Parquet file.") from error


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _sheet_chunks(label: str, cells: Sequence[Sequence[object]], reading: Reading) -> Iterator[RawTable]:
    rows = ((number, list(map(_cell_text, row))) for number, row in enumerate(cells, 1) if any(c != "" for c in row))
    return text_chunks(RawTable(label), rows, "row", reading)


def _sheets(file: InputFile) -> Iterator[TableFile]:
    import python_calamine

    try:
        with file.open() as stream:
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
        opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in opened}
    except python_calamine.CalamineError as error:
        raise AcglError(f"Cannot read {file.label}: it is cut short, damaged or no workbook.") from error
    filled = {name: cells for name, cells in sheets.items() if cells}
    for name, cells in filled.items():
        label = f"sheet {name!r} of {file.label}"
        yield TableFile(name if len(filled) > 1 else file.path.stem, label, partial(_sheet_chunks, label, cells))


_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".edges", ".edgelist", ".smi", ".smiles", ".cxsmiles")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def _tables_among(files: Sequence[InputFile]) -> list[InputFile]:
    tables = [
        file
        for file in files
        if file.suffix in (*_TEXT, ".parquet", *_WORKBOOKS) and file.path.stem.lower() not in ("readme", "license")
    ]
    # Any program's data may end in .dat, so beside other files it is not taken for a table.
    surely = [file for file in tables if file.suffix != ".dat"]
    return tables if len(tables) == len(files) and not surely else surely


def has_tables(files: Sequence[InputFile]) -> bool:
    return bool(_tables_among(files))


def table_files(files: Sequence[InputFile]) -> list[TableFile]:
    """Return the tables among an input's files, with one for each sheet of a workbook."""
    tables: list[TableFile] = []
    for file in _tables_among(files):
        if file.suffix in _WORKBOOKS:
            tables += _sheets(file)
        else:
            chunks = _parquet_chunks if file.suffix == ".parquet" else delimited_chunks
            tables.append(TableFile(file.path.stem, file.label, partial(chunks, file)))
    return tables
