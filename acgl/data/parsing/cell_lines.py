"""Splitting the lines of a small text file into cells, quickly enough for a folder with thousands of them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from acgl.data.parsing.headers import Row, is_number
from acgl.errors import AcglError

Line = tuple[int, str]
"""A line's number and its text."""

_QUOTED = re.compile(r'"[^"]*"')
_NO_CONTENT = " \t\r\n,;\x1a\ufeff"
_LINES_TO_JUDGE = 12


def data_lines(lines: Iterable[str]) -> Iterator[Line]:
    """Number the lines, and leave out comments, remarks at a line's end, and rows without a filled cell."""
    for number, line in enumerate(lines, 1):
        if line.strip(_NO_CONTENT) and line.lstrip(" ")[0] not in "#%":
            yield number, line.partition(" # ")[0] if "#" in line and '"' not in line else line


def _separator_of(line: str) -> str:
    line = _QUOTED.sub("x", line).strip()
    for separator in "\t;|":
        if separator in line:
            return separator
    words = line.split()
    has_decimal_commas = len(words) > 2 and all(is_number(word) and word[-1] != "," for word in words if "," in word)
    return "," if "," in line and not has_decimal_commas else " "


def find_separator(lines: Sequence[Line]) -> str:
    """Return what parts the cells of most of the first lines. A space stands for any run of blanks."""
    found = [_separator_of(line) for _, line in lines[:_LINES_TO_JUDGE]]
    return max(reversed(found), key=found.count, default=" ")


def _quoted_cells(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def split_lines(label: str, lines: Sequence[Line], separator: str) -> list[Row]:
    """Return the cells of each line, which may still have blanks around them. A title above them is left out."""
    mark = None if separator == " " else separator
    try:
        rows = [(number, _quoted_cells(line, separator) if '"' in line else line.split(mark)) for number, line in lines]
    except csv.Error as error:
        raise AcglError(f"Cannot read {label}: {error}.") from error
    while len(rows) > 2 and _is_title(rows[0][1], rows[-1][1]):
        del rows[0]
    return rows


def _is_title(cells: list[str], last: list[str]) -> bool:
    filled = [cell for cell in map(str.strip, cells) if cell]
    return len(filled) == 1 < len(last) and not is_number(filled[0]) and (len(last) > 2 or " " in filled[0])
