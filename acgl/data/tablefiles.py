"""The one table reader: CSV and its dialects, SMILES lists, Parquet and workbooks, piece by piece."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from acgl.data.members import Member
from acgl.data.reading import Reading, known_column
from acgl.data.table import CHUNK_ROWS, Table, counted, in_chunks
from acgl.errors import AcglError

GRAPH_NAMES = ("graph_id", "graph", "gid")
NODE_NAMES = ("node_id", "node", "id", "name")
SOURCE_NAMES = ("source", "src", "src_id", "source_id", "from")
DESTINATION_NAMES = ("target", "dst", "dst_id", "target_id", "to", "destination")
SMILES_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles", "smiles_string", "smile", "smi", "mol")
FILE_NAMES = ("file", "file_name", "path")

_KEY_NAMES = (*GRAPH_NAMES, *NODE_NAMES, *SOURCE_NAMES, *DESTINATION_NAMES, *SMILES_NAMES, *FILE_NAMES)
_HEAD_ROWS = 50
_PIECE_VALUES = 4_000_000

Row = tuple[int, list[str]]
"""A line number and its cells."""


@dataclass(frozen=True)
class TableFile:
    """A file or a worksheet that has not been read yet."""

    name: str
    label: str
    chunks: Callable[[Reading], Iterator[Table]]
    """Yields at least one piece, even if that has no rows."""

    def whole(self, reading: Reading) -> Table:
        return Table.joined(list(self.chunks(reading)))


def _header_position(head: list[Row], reading: Reading) -> int:
    """Find the header below any title: the row that names the most key columns, and among those the widest."""
    options = reading.options
    named = (options.id_column, options.node_column, options.source_column, options.smiles_column)
    keys = [*_KEY_NAMES, *filter(None, named)]

    def likelihood(position: int) -> tuple[int, int]:
        cells = [cell for cell in head[position][1] if cell.strip()]
        hits = {hit.lower() for cell in cells if (hit := known_column([cell], keys))}
        return min(len(hits), 2), min(len(cells), 2 if not hits else 3)

    return max(range(len(head)), key=likelihood)


def _column_names(label: str, header: Row) -> list[str]:
    names = [cell.strip() or f"unnamed: {index}" for index, cell in enumerate(header[1])]
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise AcglError(f"{label}, line {header[0]}: two columns are called {repeated[0]!r}. Rename one.")
    return names


def _text_table(empty: Table, names: list[str], rows: Sequence[Row], unit: str, reading: Reading) -> Table:
    width = len(names)
    lines = np.array([line for line, _ in rows])
    table = replace(empty, place=lambda row: f"{unit} {lines[row]}")
    cells = [row for _, row in rows]
    for index in np.flatnonzero(np.fromiter(map(len, cells), int) != width).tolist():
        row = cells[index]
        if "".join(row[width:]).strip():
            raise table.error(
                index,
                f"found {counted(len(row), 'cell')}, but the header has {width}. "
                "A cell that holds the separator needs double quotes around it.",
            )
        if len(row) < width:
            reading.note(f"Some rows of {table.label} are shorter than its header. Their last cells count as empty.")
        cells[index] = (row + [""] * width)[:width]
    columns = zip(*cells, strict=True) if cells else [()] * width
    frame = pl.DataFrame([pl.Series(name, column, pl.String) for name, column in zip(names, columns, strict=True)])
    return table.holding(frame.select(pl.all().str.strip_chars().replace("", None)))


def _text_chunks(empty: Table, rows: Iterable[Row], unit: str, reading: Reading) -> Iterator[Table]:
    """Turn rows of text into tables, leaving out a title, empty rows and repeats of the header."""
    rows = iter(rows)
    head = list(islice((row for row in rows if "".join(row[1]).strip() or row[1] == [""]), _HEAD_ROWS))
    if not head:
        raise AcglError(f"{empty.label} is empty.")
    start = _header_position(head, reading)
    header = head[start][1]
    if start:
        reading.note(f"Took {unit} {head[start][0]} of {empty.label} as its header, and skipped what is above.")
    names = _column_names(empty.label, head[start])
    # With one column, a quoted empty cell is the only way to write a row whose value is missing.
    missing = [""] if len(names) == 1 else None
    body = (
        row
        for row in chain(head[start + 1 :], rows)
        if ("".join(row[1]).strip() or row[1] == missing) and row[1] != header
    )
    for chunk in in_chunks(body):
        yield _text_table(empty, names, chunk, unit, reading)


def _csv_rows(label: str, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|\r?$)')
    unpadded = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise AcglError(f"{label}, line {start}: a double quote is out of place or never closed ({error}).") from error


def _csv_chunks(member: Member, reading: Reading) -> Iterator[Table]:
    import clevercsv

    with member.open_text() as file:
        head = list(islice(file, _HEAD_ROWS))
        sample = "".join(line for line in head if line.strip())[: 1 << 15].replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|") if sample else None
        delimiter = (dialect and dialect.delimiter) or ","
        rows = _csv_rows(member.label, chain(head, file), delimiter)
        yield from _text_chunks(Table(member.label, separator=delimiter), rows, "line", reading)


def _smi_chunks(member: Member, reading: Reading) -> Iterator[Table]:
    """Read lines that hold a SMILES and then, perhaps, the molecule's name."""
    with member.open_text() as file:
        rows = ((number, [*line.split(None, 1), ""][:2]) for number, line in enumerate(file, 1) if line.strip())
        for chunk in in_chunks(row for row in rows if row[1][0].lower() != "smiles"):
            yield _text_table(Table(member.label), ["smiles", "id"], chunk, "line", reading)


def _rows_at_a_time(metadata: Any) -> int:
    """A row may be a whole large graph."""
    group = metadata.row_group(0)
    values = sum(group.column(place).num_values for place in range(group.num_columns))
    return max(1, min(CHUNK_ROWS, _PIECE_VALUES * group.num_rows // max(1, values) if values else CHUNK_ROWS))


def _check_names(fields: Iterable[Any]) -> None:
    """Raise UnicodeError for a name or remark, at any depth, that is not text."""
    for field in fields:
        field.name.encode()
        b" ".join(chain.from_iterable((field.metadata or {}).items())).decode()
        _check_names(map(field.type.field, range(field.type.num_fields)))


def _parquet_chunks(member: Member, reading: Reading) -> Iterator[Table]:
    import pyarrow
    from pyarrow import parquet

    with member.open() as file:
        try:
            stored = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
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
                yield Table.of_frame(member.label, pl.DataFrame(list(columns)), start)
                start += len(batch)
            if start - 1 != stored.metadata.num_rows:
                raise pyarrow.ArrowInvalid
        except (pyarrow.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise AcglError(f"Cannot read {member.label}: it is cut short, damaged or no Parquet file.") from error


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _sheet_chunks(label: str, cells: Sequence[Sequence[object]], reading: Reading) -> Iterator[Table]:
    rows = ((number, list(map(_cell_text, row))) for number, row in enumerate(cells, 1) if any(c != "" for c in row))
    return _text_chunks(Table(label), rows, "row", reading)


def _sheets(member: Member) -> Iterator[TableFile]:
    import python_calamine

    try:
        with member.open() as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in opened}
    except python_calamine.CalamineError as error:
        raise AcglError(f"Cannot read {member.label}: it is cut short, damaged or no workbook.") from error
    filled = {name: cells for name, cells in sheets.items() if cells}
    for name, cells in filled.items():
        label = f"sheet {name!r} of {member.label}"
        yield TableFile(name if len(filled) > 1 else member.path.stem, label, partial(_sheet_chunks, label, cells))


_CHUNK_READERS = {
    ".csv": _csv_chunks,
    ".tsv": _csv_chunks,
    ".txt": _csv_chunks,
    ".smi": _smi_chunks,
    ".parquet": _parquet_chunks,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def is_table(member: Member) -> bool:
    return member.suffix in (*_CHUNK_READERS, *_WORKBOOKS) and member.path.stem.lower() not in ("readme", "license")


def table_files(members: Iterable[Member]) -> list[TableFile]:
    """Return the tables among an input's files, with one for each sheet of a workbook."""
    tables: list[TableFile] = []
    for member in filter(is_table, members):
        if member.suffix in _WORKBOOKS:
            tables += _sheets(member)
        else:
            tables.append(TableFile(member.path.stem, member.label, partial(_CHUNK_READERS[member.suffix], member)))
    return tables
