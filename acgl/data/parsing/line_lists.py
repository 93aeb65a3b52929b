"""Text whose lines are not plain cells: lists of SMILES, and NetworkX's edge lists with a dictionary on each line."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import CX_EXTENSION, SMILES_NAMES, holds_smiles, is_number, is_smiles, position_names
from acgl.data.parsing.raw_table import BOUND_SIGNS, RawTable, column_of, in_chunks
from acgl.data.parsing.text_rows import text_table
from acgl.errors import AcglError

_SMILES_LINE = re.compile(rf"\s*(\S+(?:{CX_EXTENSION}(?=\s|$))?)[ ]*\t?(.*)", re.DOTALL)
_NAME_COLUMN = re.compile(r"(.*[ _])?(name|title|id)|idnumber|compound|molecule", re.IGNORECASE)
_EDGE_LINE = re.compile(r"([^\s,]+)[\s,]+([^\s,]+)[\s,]+(\{('.*)?\})\s*")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def _data_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, and leave out empty ones and comments. No SMILES starts with # or %."""
    return ((number, line) for number, line in enumerate(lines, 1) if line.lstrip()[:1] not in ("", "#", "%"))


def _smiles_and_rest(line: str) -> tuple[str, str]:
    match = _SMILES_LINE.fullmatch(line.rstrip("\r\n"))
    assert match, "the line is not empty"
    return match[1].replace("\t", " "), match[2]


def _is_header(line: str) -> bool:
    return bool(known_column(line.lstrip("#% ").split()[:1], SMILES_NAMES))


def is_smiles_list(lines: list[str], by_suffix: bool) -> bool:
    """Say whether each line starts with a SMILES and a space. A suffix such as .smi counts in favour."""
    firsts = [_smiles_and_rest(line)[0] for line in lines]
    if not by_suffix:
        return holds_smiles(firsts) and (is_smiles(firsts[0]) or firsts[0].lower() in SMILES_NAMES)
    if not lines or firsts[0].lower() in SMILES_NAMES:
        return True
    is_table = re.search(r'[,;"]', firsts[0].split()[0]) or known_column(lines[0].split()[1:], ["smiles"])
    seconds = [word for line in lines for word in line.split()[1:2]]
    return not is_table and (holds_smiles(firsts) or not holds_smiles(seconds))


def _fields(rest: str, count: int, name_place: int | None, tabbed: bool) -> list[str]:
    """Split what follows a SMILES into `count` fields. Words to spare belong to the molecule's name."""
    if tabbed:
        return rest.split("\t")
    if count == 1 and name_place == 0:
        return [rest]
    words = rest.split()
    if name_place is not None and (spare := len(words) - count) > 0:
        words[name_place : name_place + spare + 1] = [" ".join(words[name_place : name_place + spare + 1])]
    return words


def _is_value(cell: str) -> bool:
    return is_number(cell.lstrip(BOUND_SIGNS))


def _are_measured(cells: list[str]) -> bool:
    """Say whether numbers are values and not ids: some are fractions, or they repeat as classes do."""
    if not cells or not all(map(_is_value, cells)):
        return False
    return not all(map(str.isdecimal, cells)) or (len(cells) > 2 and set(cells) <= {"0", "1"})


def _columns_without_header(rests: list[str], tabbed: bool) -> list[str]:
    """Name what follows the SMILES: an id, and after it any further columns."""
    rows = [rest.split("\t") if tabbed else rest.split() for rest in rests if rest.strip()]
    if tabbed:
        count = max(map(len, rows))
    else:
        # A name may hold spaces, so only numbers that end every line are columns, and not the 2 of `batch 2`.
        count = 1
        while rows and all(len(row) > count and (_is_value(row[-count]) or row[-count] == "NA") for row in rows):
            names = {tuple(row[:-count]) for row in rows}
            if len(names) < len(rows) and not _are_measured([row[-count] for row in rows if row[-count] != "NA"]):
                break
            count += 1
    columns = position_names(count + 1)[1:]
    is_value = all(tabbed or len(row) <= count for row in rows) and _are_measured([row[0] for row in rows if row[0]])
    return columns if is_value else ["id", *columns[1:]]


def _with_id_column(columns: list[str], name_place: int | None, reading: Reading) -> list[str]:
    """Call the column of names `id`, unless another is the id or an option knows it by its own name."""
    if name_place is None or known_column(columns, ["id"]):
        return columns
    options = ("id_column", "target", "feature", "ignore", "categorical", "group_column")
    if any(reading.select(option, [columns[name_place]]) for option in options):
        return columns
    return ["id" if place == name_place else column for place, column in enumerate(columns)]


def smiles_list_chunks(label: str, head: list[str], file: Iterable[str], reading: Reading) -> Iterator[RawTable]:
    """Read lines that hold a SMILES and then, perhaps, the molecule's name and further columns."""
    lines = list(_data_lines(head))
    header = None
    if lines and _is_header(lines[0][1]):
        header = lines.pop(0)[1]
    rests = [_smiles_and_rest(line)[1].rstrip() for _, line in lines]
    if header is None and lines and lines[0][0] > 1 and _is_header(comment := head[lines[0][0] - 2]):
        fits = len(comment.lstrip("#% ").split()) == 1 + len(rests[0].split())
        header = comment.lstrip("#% ") if fits or "\t" in comment else None
    if header is None:
        tabbed = any("\t" in rest for rest in rests)
        columns = _columns_without_header(rests, tabbed)
        smiles = "smiles"
    else:
        smiles, names = _smiles_and_rest(header.rstrip())
        tabbed = "\t" in header.strip() and any("\t" in line for _, line in lines)
        columns = [name.strip() for name in names.split("\t" if tabbed else None) if names] or ["id"]
    if len({smiles, *columns}) <= len(columns):
        raise AcglError(f"{label}: two columns of its header have one name. Rename one.")
    name_place = next((place for place, name in enumerate(columns) if _NAME_COLUMN.fullmatch(name)), None)
    columns = _with_id_column(columns, name_place, reading)
    split = ((number, _smiles_and_rest(line)) for number, line in _data_lines(chain(head, file)))
    rows = (
        (number, [first, *_fields(rest, len(columns), name_place, tabbed)])
        for number, (first, rest) in split
        if first.lower() not in SMILES_NAMES
    )
    for chunk in in_chunks(rows):
        yield text_table(RawTable(label), [smiles, *columns], chunk, "line", reading)


def is_edge_dictionaries(lines: list[str]) -> bool:
    return bool(lines) and all(map(_EDGE_LINE.fullmatch, lines))


def _edge(label: str, number: int, line: str) -> dict[str, Any]:
    try:
        if match := _EDGE_LINE.fullmatch(line):
            attributes = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", match[3]))
            return {str(key): value for key, value in attributes.items()} | {"source": match[1], "target": match[2]}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        pass
    raise AcglError(f"{label}, line {number}: expected two nodes and plain values, such as a b {{'weight': 2}}.")


def _edge_table(label: str, lines: list[tuple[int, str]]) -> RawTable:
    edges = [_edge(label, number, line) for number, line in lines]
    numbers = [number for number, _ in lines]
    names = dict.fromkeys(name for edge in edges for name in edge)
    frame = pl.DataFrame([column_of(name, [edge.get(name) for edge in edges]) for name in names])
    return replace(RawTable(label, frame), place=lambda row: f"line {numbers[row]}")


def edge_dictionary_chunks(label: str, lines: Iterable[str]) -> Iterator[RawTable]:
    """Read what NetworkX's `write_edgelist` writes: two nodes, and the edge's attributes as a Python dictionary."""
    return (_edge_table(label, chunk) for chunk in in_chunks(_data_lines(lines)))
