"""What a file holds, where its suffix does not say: a matrix, an edge list, or something else."""

import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from acgl.data.formats.graph_files.edge_lists import end_columns
from acgl.data.formats.graph_files.labels import ID_NAMES
from acgl.data.formats.graph_files.matrix_files import npy_header
from acgl.data.formats.graph_files.matrix_text import is_value
from acgl.data.parsing.cell_lines import data_lines, find_separator, split_lines
from acgl.data.parsing.context import known_column
from acgl.data.parsing.headers import GRAPH_NAMES, SMILES_NAMES, holds_smiles, is_number
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.line_lists import is_edge_dictionaries
from acgl.errors import AcglError

_HEAD_LINES = 12
_WIDEST_EDGE = 4  # source, target, weight and time
EDGE_SUFFIXES = (".edgelist", ".edges", ".el", ".ncol")
_WHOLE = re.compile(r"\d+(\.0+(e\+\d+)?|\.\d+e\+0[1-9])?")
_WHOLE = re.compile(r"\d+(\.0+(e\+\d+)?|\.\d+e\+0[1-9])?")
_NODE_LINK = re.compile(r'"(nodes|links|edges)"\s*:\s*\[\s*[{\]]|"multigraph"\s*:')


class Content(Enum):
    """What a file appears to hold."""

    NETWORK = auto()
    """A graph in a format that declares its nodes and edges."""
    MATRIX = auto()
    EDGES = auto()
    EITHER = auto()
    """So few numbers that they could be a matrix or an edge list."""
    LIKELY_MATRIX = auto()
    """The same, but with one value all along the diagonal."""
    NUMBERS = auto()
    """A block of numbers that is not square."""
    DATASET = auto()
    """A table of molecules, or of the edges of many graphs."""
    EMPTY = auto()
    OTHER = auto()


class Look(NamedTuple):
    """What a first look at a file shows."""

    content: Content
    head: tuple[tuple[str, ...], ...] = ()
    """The first rows of a text file."""


def _may_be_edges(rows: list[list[str]]) -> bool:
    """Say whether rows without a usual header could be edges: few columns, of which the first two hold ids."""
    body = rows[1:] or rows
    widths = sorted(len(row) - (not row[-1]) for row in body)
    has_fractions = any(is_number(cell) and not _WHOLE.fullmatch(cell) for row in body for cell in row[:2])
    return 2 <= widths[len(widths) // 2] <= _WIDEST_EDGE and bool(rows[0][0]) and not has_fractions


def _is_square(rows: list[list[str]], height: int, width: int) -> bool:
    """Say whether a block of numbers is square, once a header and a column of names are taken off."""
    if width > _WIDEST_EDGE:
        return abs(height - width) < 2
    top = rows[0]
    may_have_header = not any(map(is_number, top)) or top[:3] == ["0", "1", "2"] or not top[0]
    has_names = not all(is_value(row[0]) for row in rows[1:])
    heights = {height, height - may_have_header}
    return height > 1 and bool(heights & {width - has_names, width - (has_names or not top[0])})


def _by_header(top: list[str]) -> Content | None:
    has_ends = end_columns(top)
    if known_column(top, [*SMILES_NAMES, "edge_index"]) or (has_ends and known_column(top, GRAPH_NAMES)):
        return Content.DATASET
    if has_ends:
        return Content.EDGES
    return Content.OTHER if known_column(top, ID_NAMES) else None


def _judge_rows(rows: list[list[str]], height: int) -> Content:
    """Say what a text file holds, given its first rows and their number in all."""
    top = rows[0]
    body = rows[1:] or rows
    width = len(body[-1]) - all(not row[-1] for row in rows)
    samples = [row[1:_HEAD_LINES] for row in body]
    is_numeric = all(4 * sum(map(is_value, cells)) >= 3 * len(cells) > 0 for cells in samples)
    side = {row[0] for row in rows[1:]}
    if is_numeric and width > 2 and len(side) > 1 and side <= {*top[1 - height :]} and not any(map(is_value, side)):
        return Content.MATRIX  # the same names stand above and beside it
    is_square = is_numeric and _is_square(rows, height, width)
    # Among a matrix's many names, one may well be `ID`.
    content = _by_header(top[:_WIDEST_EDGE] if is_square else top)
    recurs = any(cell in row[:2] for cell in top[:2] for row in rows[1:])  # as a node called `file` would
    if content and not (content is Content.OTHER and recurs):
        return content
    if any(holds_smiles(column) for column in islice(zip(*rows, strict=False), _WIDEST_EDGE)):
        return Content.DATASET
    if not _may_be_edges(rows):
        return Content.MATRIX if is_square else Content.NUMBERS if is_numeric else Content.OTHER
    if not is_square:
        return Content.EDGES
    size = width - (not all(map(is_value, side)))
    diagonal = {row[place - size] for place, row in enumerate(rows[-size:]) if len(row) >= size}
    return Content.LIKELY_MATRIX if len(diagonal) == 1 and size > 2 else Content.EITHER


def _look_at_text(file: InputFile) -> Look:
    with file.open_text() as stream:
        remaining = data_lines(stream)
        lines = list(islice(remaining, _HEAD_LINES))
        if not lines:
            return Look(Content.EMPTY)
        if is_edge_dictionaries([line for _, line in lines]):
            return Look(Content.EDGES)
        rows = [[cell.strip() for cell in cells] for _, cells in split_lines(file.label, lines, find_separator(lines))]
        if not all(rows):
            return Look(Content.OTHER)
        # Enough lines are counted to tell whether the file is square.
        height = len(rows) + sum(1 for _ in islice(remaining, len(rows[-1])))
    content = _judge_rows(rows, height)
    if file.suffix in EDGE_SUFFIXES and content is not Content.DATASET:
        content = Content.EDGES
    return Look(content, tuple(tuple(row[:_WIDEST_EDGE]) for row in rows))


def _look_at_json(file: InputFile) -> Look:
    with file.open_text() as stream:
        head = stream.read(1 << 16)
    return Look(Content.NETWORK if _NODE_LINK.search(head) and '"edge_index"' not in head else Content.OTHER)


def _look_at_npy(file: InputFile) -> Look:
    shape, _ = npy_header(file)
    if len(shape) < 2:
        return Look(Content.OTHER)
    return Look(Content.MATRIX if shape[-1] == shape[-2] else Content.NUMBERS)


LOOKS: dict[str, Callable[[InputFile], Look]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", *EDGE_SUFFIXES), _look_at_text),
    ".json": _look_at_json,
    ".npy": _look_at_npy,
    ".mat": lambda _: Look(Content.MATRIX),
}
"""The suffixes that other data has too, and how to tell what such a file holds."""


def look_at(file: InputFile) -> Look:
    """Judge a file by its start."""
    with suppress(AcglError):  # If the file matters, its reader will say what is wrong with it.
        return LOOKS[file.suffix](file)
    return Look(Content.OTHER)
