"""Which files of a folder each hold a graph, and of what kind. The others are tables beside them, or no data at all."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from acgl.data.formats.graph_files.edge_lists import end_columns
from acgl.data.formats.graph_files.labels import ID_NAMES, is_about_nodes, is_label_table
from acgl.data.formats.graph_files.matrix_files import npy_header
from acgl.data.formats.graph_files.matrix_text import is_value
from acgl.data.formats.graph_files.networks import PARSERS
from acgl.data.formats.tables.recognise import names_edges
from acgl.data.graphset import PART_NAMES
from acgl.data.parsing.cell_lines import data_lines, find_separator, split_lines
from acgl.data.parsing.context import known_column
from acgl.data.parsing.headers import GRAPH_NAMES, SMILES_NAMES, holds_smiles, is_number
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.line_lists import is_edge_dictionaries
from acgl.data.parsing.raw_table import listing
from acgl.errors import AcglError

_HEAD_LINES = 12
_WIDEST_EDGE = 4  # source, target, weight and time
_FILES_TO_RECOGNISE = 30
_EDGE_SUFFIXES = (".edgelist", ".edges", ".el", ".ncol")
_OTHER_DATA = (".jsonl", ".ndjson", ".sdf", ".smi")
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


class _Look(NamedTuple):
    content: Content
    head: tuple[tuple[str, ...], ...] = ()
    """The first rows of a text file."""


def _may_be_edges(rows: list[list[str]]) -> bool:
    """Say whether rows without a usual header could be edges: two ids, and then numbers."""
    body = rows[1:] or rows
    is_fraction = (
        is_number(cell) and not re.fullmatch(r"\d+(\.0+(e\+\d+)?|\.\d+e\+0[1-9])?", cell)
        for row in body
        for cell in row[:2]
    )
    widths = sorted(len(row) - (not row[-1]) for row in body)
    return 2 <= widths[len(widths) // 2] <= _WIDEST_EDGE and bool(rows[0][0]) and not any(is_fraction)


def _judge_rows(rows: list[list[str]], height: int) -> Content:
    top = rows[0]
    body = rows[1:] or rows
    side = [row[0] for row in rows[1:]]
    is_numeric = all(4 * sum(map(is_value, row[1:40])) >= 3 * len(row[1:40]) > 0 for row in body)
    if is_numeric and len(side) > 1 and {*side} <= {*top[-height + 1 :]} and not any(map(is_value, side)):
        return Content.MATRIX if len(top) > 2 or len(body[0]) > 2 else Content.EDGES
    has_ends = end_columns(top)
    if known_column(top, [*SMILES_NAMES, "edge_index"]) or (has_ends and known_column(top, GRAPH_NAMES)):
        return Content.DATASET
    if has_ends:
        return Content.EDGES
    if known_column(top, ID_NAMES):
        return Content.OTHER
    if any(holds_smiles(column) for column in islice(zip(*rows, strict=False), _WIDEST_EDGE)):
        return Content.DATASET
    width = len(body[-1]) - all(not row[-1] for row in rows)
    has_text_side = not all(is_value(row[0]) for row in body)
    has_header = not any(map(is_number, top)) or top[:3] in (["0", "1", "2"], ["1", "2", "3"]) or not top[0]
    shapes = {(height - header, width - names) for header in {0, has_header} for names in {has_text_side, not top[0]}}
    is_square = (
        is_numeric and height > 1 and (any(a == b for a, b in shapes) or (width > 4 and abs(height - width) < 2))
    )
    if not _may_be_edges(rows):
        return Content.MATRIX if is_square else Content.NUMBERS if is_numeric else Content.OTHER
    if not is_square:
        return Content.EDGES
    size = width - has_text_side
    diagonal = {row[place - size] for place, row in enumerate(rows[-size:]) if len(row) >= size}
    return Content.LIKELY_MATRIX if len(diagonal) == 1 and size > 2 else Content.EITHER


def _look_at_text(file: InputFile) -> _Look:
    with file.open_text() as stream:
        remaining = data_lines(stream)
        lines = list(islice(remaining, _HEAD_LINES))
        if not lines:
            return _Look(Content.EMPTY)
        if is_edge_dictionaries([line for _, line in lines]):
            return _Look(Content.EDGES)
        rows = [[cell.strip() for cell in cells] for _, cells in split_lines(file.label, lines, find_separator(lines))]
        if not all(rows):
            return _Look(Content.OTHER)
        # Enough lines are counted to tell whether the file is square.
        height = len(rows) + sum(1 for _ in islice(remaining, len(rows[-1])))
    content = _judge_rows(rows, height)
    if file.suffix in _EDGE_SUFFIXES and content is not Content.DATASET:
        content = Content.EDGES
    return _Look(content, tuple(tuple(row[:_WIDEST_EDGE]) for row in rows))


def _look_at_json(file: InputFile) -> _Look:
    with file.open_text() as stream:
        head = stream.read(1 << 16)
    return _Look(Content.NETWORK if _NODE_LINK.search(head) and '"edge_index"' not in head else Content.OTHER)


def _look_at_npy(file: InputFile) -> _Look:
    shape, _ = npy_header(file)
    if len(shape) < 2:
        return _Look(Content.OTHER)
    return _Look(Content.MATRIX if shape[-1] == shape[-2] else Content.NUMBERS)


_LOOKS: dict[str, Callable[[InputFile], _Look]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", *_EDGE_SUFFIXES), _look_at_text),
    ".json": _look_at_json,
    ".npy": _look_at_npy,
    ".mat": lambda _: _Look(Content.MATRIX),
}
"""The suffixes that other data has too, and how to tell what such a file holds."""


def _look(file: InputFile) -> _Look:
    with suppress(AcglError):  # If the file matters, its reader will say what is wrong with it.
        return _LOOKS[file.suffix](file)
    return _Look(Content.OTHER)


def _pattern(file: InputFile) -> str:
    """Return a file's name without its numbers. The graph files of one folder tend to share that."""
    return re.sub(r"\d+", "0", file.path.name.lower())


def _candidates(files: list[InputFile]) -> list[InputFile]:
    """Return the files that may each hold a graph, which is none where the names show another layout."""
    if len(files) > 1 and any(file.suffix in _OTHER_DATA for file in files):
        return []
    tables = [file for file in files if file.suffix not in _EDGE_SUFFIXES or file.path.stem.lower() == "edges"]
    if sum(names_edges(file.path.stem) for file in tables) == 1:
        return []
    passed_over = ("readme", "license", *(PART_NAMES if len(files) > 1 else ()))
    return [
        file
        for file in files
        if file.suffix in _LOOKS and (file.path.stem.lower() not in passed_over or file.suffix in (".npy", ".mat"))
    ]


def _is_beside(file: InputFile, look: _Look, looks: dict[InputFile, _Look], patterns: Counter[str]) -> bool:
    """Say whether a file that could be read as a graph is rather a table about the graphs or their nodes."""
    if len(looks) == 1 or look.content is Content.NETWORK:
        return False
    is_alone = patterns[_pattern(file)] == 1
    if look.content is Content.MATRIX:
        return is_alone and (is_label_table(file.path.stem) or is_about_nodes(file.path.stem))
    if is_label_table(file.path.stem) or is_about_nodes(file.path.stem):
        return is_alone or file.path.stem.lower().endswith("nodes")
    if not is_alone or file.suffix in _EDGE_SUFFIXES:
        return False
    others = [other for other in looks if other != file]
    if all(other.suffix != file.suffix or len(other.path.parts) > len(file.path.parts) for other in others):
        return True
    names = " ".join(other.path.name for other in others)
    for column in zip(*look.head[1:], strict=False):
        if len({*column}) == len(column) > 1 and all(len(cell) > 1 and cell in names for cell in column[:2]):
            return True
    common, count = patterns.most_common(1)[0]
    if count < 2 or not look.head:
        return False
    usual = next(looks[other] for other in others if _pattern(other) == common)
    is_unlike = bool(usual.head) and usual.head[0] != look.head[0] and not is_value(look.head[0][0])
    return look.content is Content.NUMBERS or (
        is_unlike and (is_value(usual.head[0][0]) or bool(end_columns(usual.head[0])))
    )


def _unclear(files: list[InputFile], cause: str) -> AcglError:
    return AcglError(
        f"It is not clear whether the files are matrices or edge lists: {listing((file.label for file in files), 3)} "
        f"{cause}. Give each edge list the header 'source,target' or the suffix .edgelist, "
        "or each matrix its nodes' names as a header and first column."
    )


def _sorted_by_content(candidates: list[InputFile]) -> dict[Content, list[InputFile]]:
    looks = {file: _look(file) for file in candidates}
    patterns = Counter(map(_pattern, candidates))
    found: dict[Content, list[InputFile]] = {content: [] for content in Content}
    for file, look in looks.items():
        is_judged = look.content in (Content.OTHER, Content.DATASET)
        found[look.content if is_judged or not _is_beside(file, look, looks, patterns) else Content.OTHER].append(file)
    return found


def _declared(files: list[InputFile]) -> list[InputFile]:
    return [file for file in files if file.suffix in PARSERS and file.suffix not in _LOOKS]


def has_graph_files(files: list[InputFile]) -> bool:
    """Say whether an input has a graph in each file. A single edge list is left to the reader of tables."""
    if _declared(files) or (len(files) == 1 and files[0].suffix == ".npy"):
        return True
    candidates = _candidates(files)
    found = _sorted_by_content(candidates[:: len(candidates) // _FILES_TO_RECOGNISE + 1])
    sure = len(found[Content.NETWORK]) + len(found[Content.MATRIX]) + len(found[Content.LIKELY_MATRIX])
    possible = len(found[Content.EDGES]) + len(found[Content.EITHER]) + len(found[Content.NUMBERS])
    if found[Content.DATASET]:
        return sure > max(1, len(found[Content.DATASET]))
    if possible == 1 and not sure:  # beside its label table, or beside an empty one of its kind
        return (
            bool(found[Content.EDGES])
            and len(candidates) > 1
            and any(found[Content.EMPTY] or is_label_table(file.path.stem) for file in candidates)
        )
    return bool(sure + possible)


def _matrices_or_edges(found: dict[Content, list[InputFile]]) -> tuple[Content, list[InputFile]]:
    matrices, edges = found[Content.MATRIX], found[Content.EDGES]
    doubtful = found[Content.EITHER] + found[Content.LIKELY_MATRIX]
    if matrices and len(edges) >= len(matrices):
        patterns = set(map(_pattern, edges))
        if alike := [file for file in matrices if _pattern(file) in patterns or len(edges) == len(matrices)]:
            raise _unclear(alike, f"seems to be a matrix, but {edges[0].label} does not")
    if len(edges) > len(matrices):
        return Content.EDGES, edges + doubtful + found[Content.EMPTY]
    if found[Content.EITHER] and not matrices:
        raise _unclear(doubtful, "could be either")
    # A file that is not square is read too, so that it is refused and not lost.
    suffixes = {file.suffix for file in matrices}
    misshapen = [file for file in found[Content.NUMBERS] + edges if file.suffix in suffixes or not matrices]
    return Content.MATRIX, matrices + doubtful + misshapen


def graph_files(files: list[InputFile]) -> tuple[Content, list[InputFile]]:
    """Return what the graph files of an input hold, and those files. The kind is decided for all of them together."""
    if declared := _declared(files):
        return Content.NETWORK, declared + [
            file for file in files if file.suffix == ".json" and _look(file).content is Content.NETWORK
        ]
    if len(files) == 1 and files[0].suffix == ".npy":
        return Content.MATRIX, files
    candidates = _candidates(files)
    found = _sorted_by_content(candidates)
    if (
        len(found[Content.NETWORK]) > len(found[Content.MATRIX]) + len(found[Content.EDGES]) - 1
        and found[Content.NETWORK]
    ):
        content, chosen = Content.NETWORK, found[Content.NETWORK]
    else:
        content, chosen = _matrices_or_edges(found)
    # Of one graph saved in two formats, the commoner format is read.
    suffixes = Counter(file.suffix for file in chosen)
    by_name = {file.path.with_suffix(""): file for file in sorted(chosen, key=lambda file: suffixes[file.suffix])}
    members = set(by_name.values())
    patterns = set(map(_pattern, members))
    # A damaged file is known by its name.
    damaged = {file for file in candidates if _pattern(file) in patterns and file.path.with_suffix("") not in by_name}
    return content, [file for file in candidates if file in members or file in damaged]
