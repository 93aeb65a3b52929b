"""The usual names of key columns, and which row of a table, if any, is its header."""

import re
from collections import Counter
from collections.abc import Sequence

from acgl.data.parsing.context import Purpose, Reading, known_column
from acgl.data.parsing.raw_table import listing
from acgl.errors import AcglError

GRAPH_NAMES = ("graph_id", "graph", "gid")
NODE_NAMES = ("node_id", "node", "id", "name")
SOURCE_NAMES = ("source", "src", "src_id", "source_id", "from", "from_node_id")
DESTINATION_NAMES = ("target", "dst", "dst_id", "target_id", "to", "destination", "to_node_id")
SMILES_NAMES = (
    *("smiles", "canonical_smiles", "isomeric_smiles", "smiles_string", "smile", "smi", "mol", "cxsmiles"),
    *("pubchem_ext_datasource_smiles", "pubchem_smiles", "pubchem_openeye_iso_smiles", "pubchem_openeye_can_smiles"),
    *("connectivity_smiles", "ligand_smiles"),
)
FILE_NAMES = ("file", "file_name", "path")

HEAD_ROWS = 50
"""How many rows decide a table's layout."""
CX_EXTENSION = r"[ \t]\|[^|\t]*\|"
"""What CXSMILES adds after a SMILES."""

_KEY_NAMES = (*GRAPH_NAMES, *NODE_NAMES, *SOURCE_NAMES, *DESTINATION_NAMES, *SMILES_NAMES, *FILE_NAMES)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_ATOM = r"Cl|Br|[BCNOPSFIbcnops*]|\[\d*[A-Za-z*][^\]\s]*\]"
_SMILES = re.compile(rf"((?:{_ATOM})(?:{_ATOM}|[\d%()=#$:/\\.-])*+)(?:{CX_EXTENSION})?")
_NODES_OR_NAMES = (["u", "v"], ["i", "j"], ["node1", "node2"])

Row = tuple[int, list[str]]
"""A line number and its cells."""


def mentioning_smiles(columns: Sequence[str]) -> list[str]:
    """Return the column whose name has the word SMILES in it, such as `Structure (SMILES)`, if only one has."""
    found = [column for column in columns if "smiles" in column.lower()]
    return found if len(found) == 1 else []


def position_names(count: int) -> list[str]:
    """Return what the columns of a table without a header are called."""
    return [f"column_{number}" for number in range(1, count + 1)]


def is_headerless(columns: list[str]) -> bool:
    return columns == position_names(len(columns))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_smiles(cell: str) -> bool:
    """Say whether a cell is spelled like a SMILES. This needs no RDKit, and tells `CCO` from `pIC50` or `No`."""
    if not (match := _SMILES.fullmatch(cell)):
        return False
    bare = re.sub(r"\[.*?\]|Cl|Br", "", match[1])
    ring_bonds = Counter(re.findall(r"%\d\d|\d", bare))
    return not any(count % 2 for count in ring_bonds.values()) and (bool(ring_bonds) or bare == bare.upper())


def holds_smiles(cells: Sequence[str]) -> bool:
    """Say whether most filled cells are SMILES. Single letters alone are more likely the names of nodes."""
    smiles = list(filter(is_smiles, cells))
    return 2 * len(smiles) > sum(map(bool, cells)) and any(len(cell) > 1 for cell in smiles)


def _named_by_options(reading: Reading) -> list[str]:
    options = reading.options
    named = (options.id_column, options.node_column, options.source_column, options.destination_column)
    return [name for name in (*named, options.smiles_column) if name]


def key_names(cells: Sequence[str], reading: Reading) -> set[str]:
    """Return the cells that are the usual name of a key column, or one that an option gives."""
    keys = [*_KEY_NAMES, *_named_by_options(reading)]
    return {cell.lower() for cell in cells if cell.strip() and known_column([cell], keys)}


def _column(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    return [cells[place].strip() for cells in rows if place < len(cells)]


def _starts_with_data(head: Sequence[Row]) -> bool:
    """Say whether the first row is surely data: numbers, a molecule, or an edge like those below it."""
    rows = [[cell.strip() for cell in cells] for _, cells in head]
    first = rows[0]
    filled = list(filter(None, first))
    if any(is_smiles(cell) and holds_smiles(_column(rows, place)) for place, cell in enumerate(first)):
        return True
    if len(filled) < 2 or not first[0]:  # pandas heads its index with an empty cell.
        return False
    if all(map(is_number, filled)):
        return True
    if len(filled) == 3 and is_number(filled[2]):
        # A year may head a column, so a word above numbers still marks a header.
        return len(rows) == 1 or not all(map(is_number, _column(rows[1:], 0)))
    ends_below = {cell for cells in rows if cells != first for cell in cells[:2]}
    return (
        len(filled) == 2 and [cell.lower() for cell in filled] not in _NODES_OR_NAMES and bool(ends_below & {*filled})
    )


def find_header(head: Sequence[Row], where: str, reading: Reading) -> tuple[int, bool]:
    """Return the position of a table's first row below any title, and whether that row is a header.

    The header is the row that names the most key columns, and among those the widest.
    """

    def likelihood(position: int) -> tuple[int, int]:
        cells = [cell for cell in head[position][1] if cell.strip()]
        hits = key_names(cells, reading)
        return min(len(hits), 2), min(len(cells), 2 if not hits else 3)

    options = reading.options
    best = max(range(len(head)), key=likelihood)
    line, cells = head[best]
    if not key_names(cells, reading):
        return next(((start, False) for start in (0, best) if _starts_with_data(head[start:])), (best, True))
    is_vouched_for = known_column(cells, [*_KEY_NAMES, *filter(None, (options.id_column, options.node_column))])
    if not is_vouched_for and reading.purpose is not Purpose.FEATURES and _starts_with_data(head[best:]):
        raise AcglError(
            f"{where} {line}: an option takes {listing(map(repr, cells), 5)} for names of columns, but they look like "
            "data. If they are, drop the option: columns without a header are called column_1, column_2 and so on. "
            "If they are names, change them to ones such as source and target."
        )
    return best, True


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def lacks_row_names(header: list[str], rows: list[list[str]], separator: str, quoted: bool) -> bool:
    """Say whether each row starts with a name that the header has no cell for, as R's `write.table` does."""
    rows = [_without_empty_end(cells) for cells in rows if cells != header and any(cells)]
    header = _without_empty_end(header)
    surplus = [len(cells) - len(header) for cells in rows]
    if max(surplus, default=0) != 1 or 2 * surplus.count(1) <= len(rows):
        return False
    names = _column(rows, 0)
    if len(set(names)) < len(names):
        return False
    if smiles := known_column(header, SMILES_NAMES):
        return holds_smiles(_column(rows, header.index(smiles) + 1))
    # Otherwise the extra cell may be the last: the rest of a decimal comma, or a weight that the header omits.
    is_weight = len(header) == 2 and any(is_number(cell) and not cell.isdecimal() for cell in _column(rows, 2))
    counts_rows = names == [str(number) for number in range(1, len(names) + 1)]
    return not is_weight and (quoted or (counts_rows and separator != ","))
