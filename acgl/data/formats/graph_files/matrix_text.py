"""A square matrix in a text file, with or without the nodes' names above it and beside it."""

from collections import Counter
from itertools import chain
from unicodedata import normalize

import numpy as np
import polars as pl

from acgl.data.columns.numerals import MISSING, parse
from acgl.data.formats.matrices import Matrix, check_size, count_up, named_matrix, not_square
from acgl.data.parsing.cell_lines import data_lines, find_separator, split_lines
from acgl.data.parsing.context import Reading
from acgl.data.parsing.headers import is_number
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, counted
from acgl.data.structure import Floats
from acgl.errors import AcglError

_NO_NUMBER = {"", "inf", "-inf", "+inf", "-nan", *MISSING}


def is_value(cell: str) -> bool:
    """Say whether a cell holds a number, or stands for one that is missing or infinite."""
    cell = cell.strip()
    return is_number(cell.replace("−", "-")) or cell.lower() in _NO_NUMBER


def _are_rising_integers(cells: list[str]) -> bool:
    if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    return bool((np.diff(list(map(int, cells))) > 0).all())


def _has_header(rows: list[list[str]]) -> bool:
    """Say whether the first row names the columns. Numbers do so only where the shape leaves no other reading."""
    top = [cell.strip() for cell in rows[0]]
    if 2 * sum(map(is_value, top[1:])) < len(top[1:]) or len(rows) == 1:
        return len(rows) > 1
    side = [row[0].strip() for row in rows[1:]]
    if len(top) == len(side):
        return _are_rising_integers(top) or (top == side and len({*top}) == len(top) > 2)
    if is_number(top[0]) or len({*side}) < len(side) or sorted(top[1:]) != sorted(side):
        return False
    # An empty corner may also be the start of an empty diagonal.
    return not is_value(top[0]) or _are_rising_integers(side) or is_number(rows[1][min(1, len(rows[1]) - 1)].strip())


def _has_row_names(rows: list[list[str]], header: list[str] | None) -> bool:
    side = [row[0].strip() for row in rows]
    if 2 * sum(map(is_value, side)) < len(side):
        return True
    if header and (not header[0] or len(header) < len(rows[0]) or sorted(header[1:]) == sorted(side)):
        return True
    return len(rows[0]) == len(rows) + 1 and (count_up(side, 0) or count_up(side, 1))


def _numbers(table: RawTable, reading: Reading) -> Floats:
    """Return a column of cells as numbers, with NaN for those that are missing."""
    cells = table.frame["weight"]
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        cells = cells.str.strip_chars().replace("", None)
        numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count() or reading.options.decimal == "comma":
        infinite = numbers.is_infinite().fill_null(False)
        parsed = parse(table.holding(cells.set(infinite, None).to_frame()), "weight", reading)
        table.refuse(parsed.unreadable, lambda cell: f"found {cells[cell]!r} where a number should be.")
        table.refuse(
            parsed.ambiguous,
            lambda cell: (
                f"the mark in {cells[cell]!r} could stand for decimals or thousands. "
                "Pass --decimal comma or --decimal point."
            ),
        )
        numbers = numbers.zip_with(infinite, parsed.numbers.cast(pl.Float64))
    return numbers.to_numpy()


def read_text_matrix(file: InputFile, reading: Reading) -> Matrix:
    """Read a file of numbers that are parted by commas, semicolons, tabs or spaces."""
    lines = list(data_lines(file.read_text().splitlines()))
    if not lines:
        raise AcglError(f"{file.label} is empty, but it should hold a square matrix.")
    separator = find_separator(lines)
    check_size(file.label, len(lines) * min(len(lines), lines[-1][1].count(separator)))
    numbered = split_lines(file.label, lines, separator)
    rows = [cells for _, cells in numbered]
    while all(len(row) > 1 and not row[-1].strip() for row in rows):  # each line ends with a separator
        rows = [row[:-1] for row in rows]
    top = [normalize("NFC", cell.strip()) for cell in rows.pop(0)] if _has_header(rows) else None
    line_numbers = [number for number, _ in numbered[-len(rows) :]]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for number, row in zip(line_numbers, rows, strict=True):
        if len(row) != width:
            raise AcglError(
                f"{file.label}, line {number}: found {counted(len(row), 'cell')}, but other rows have {width}. "
                "A square matrix has one in each row for each node."
            )
    side = [normalize("NFC", row.pop(0).strip()) for row in rows] if _has_row_names(rows, top) else None
    size = len(rows)
    if len(rows[0]) != size:
        raise not_square(file.label, (size, len(rows[0])))
    if top and len(top) not in (size, width):
        raise AcglError(f"{file.label} has {counted(len(top), 'name')} in its header, but {counted(size, 'column')}.")
    cells = pl.DataFrame({"weight": list(chain.from_iterable(rows))}, {"weight": pl.String})

    def place(cell: int) -> str:
        return f"line {line_numbers[cell // size]}, cell {cell % size + 1 + width - size}"

    values = _numbers(RawTable(file.label, cells, place, separator=separator), reading).reshape(size, size)
    return named_matrix(file.label, values, top and top[-size:], side)
