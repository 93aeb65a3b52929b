"""From rows of text, as a text file or a worksheet holds them, to tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from acgl.data.parsing.context import Reading
from acgl.data.parsing.headers import HEAD_ROWS, Row, find_header, lacks_row_names, position_names
from acgl.data.parsing.raw_table import RawTable, counted, in_chunks
from acgl.errors import AcglError


def _column_names(label: str, header: Row) -> list[str]:
    names = [cell.strip() or f"unnamed: {index}" for index, cell in enumerate(header[1])]
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise AcglError(f"{label}, line {header[0]}: two columns are called {repeated[0]!r}. Rename one.")
    if patterns := [name for name in names if name[0] == "^" and name[-1] == "$"]:  # polars would take it for a pattern
        raise AcglError(f"{label}, line {header[0]}: rename the column {patterns[0]!r}, to lose its ^ or its $.")
    return names


def text_table(empty: RawTable, names: list[str], rows: Sequence[Row], unit: str, reading: Reading) -> RawTable:
    """Return rows of text as a table. Short rows are filled up, and long ones are refused."""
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


def text_chunks(
    empty: RawTable, rows: Iterable[Row], unit: str, reading: Reading, quoted: bool = False
) -> Iterator[RawTable]:
    """Turn rows of text into tables, leaving out a title, empty rows and repeats of the header.

    `quoted` says that each row's first cell was in quotes, as R writes its row names.
    """
    rows = iter(rows)
    head = list(islice((row for row in rows if "".join(row[1]).strip() or row[1] == [""]), HEAD_ROWS))
    if not head:
        raise AcglError(f"{empty.label} is empty.")
    start, is_header = find_header(head, f"{empty.label}, {unit}", reading)
    line, first = head[start]
    if is_header:
        header = first
        head = head[start + 1 :]
        shifted = empty.separator and lacks_row_names(header, [cells for _, cells in head], empty.separator, quoted)
        names = _column_names(empty.label, (line, ["", *header] if shifted else header))
        if start:
            reading.note(f"Took {unit} {line} of {empty.label} as its header, and skipped what is above.")
    else:
        header = None
        head = head[start:]
        names = position_names(
            max(place for _, cells in head for place, cell in enumerate(cells, 1) if cell or place == 1)
        )
        reading.note(f"{empty.label} has no header. Its data starts at {unit} {line}.")
    # With one column, a quoted empty cell is the only way to write a row whose value is missing.
    missing = [""] if len(names) == 1 else None
    body = (row for row in chain(head, rows) if ("".join(row[1]).strip() or row[1] == missing) and row[1] != header)
    for chunk in in_chunks(body):
        yield text_table(empty, names, chunk, unit, reading)
