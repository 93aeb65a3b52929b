"""Text files that each list the edges of one graph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import mode
from unicodedata import normalize

import numpy as np
import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import as_keys
from acgl.data.parsing.cell_lines import data_lines, find_separator, split_lines
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import DESTINATION_NAMES, HEAD_ROWS, SOURCE_NAMES, Row, is_number, position_names
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.line_lists import edge_dictionary_chunks, is_edge_dictionaries
from acgl.data.parsing.raw_table import RawTable, counted, listing
from acgl.data.structure import Indices, owners
from acgl.errors import AcglError
from acgl.runtime.console import progress

_ENDS = ["source", "target"]
_USES = ("weight", "length", "ignore", "feature", "categorical")
_OTHER_ENDS = (("u", "v"), ("i", "j"), ("node1", "node2"), ("node_a", "node_b"), ("caller", "callee"))


def end_columns(header: Sequence[str]) -> list[str] | None:
    """Return the cells of a header that are usual names for the two ends of an edge."""
    ends = [known_column(header, SOURCE_NAMES), known_column(header, DESTINATION_NAMES)]
    if all(ends):
        return list(filter(None, ends))
    is_usual = any(
        all(known_column([cell], [name]) for cell, name in zip(header, pair, strict=False)) for pair in _OTHER_ENDS
    )
    return list(header[:2]) if is_usual and len(header) > 1 else None


def _stands_above_numbers(rows: list[list[str]]) -> bool:
    """Say whether the first row has only words, and one of them heads a column of numbers."""
    columns = list(zip(*rows[1:HEAD_ROWS], strict=False))
    has_numbers = any(all(is_number(cell.strip()) for cell in column) for column in columns)
    return has_numbers and not any(is_number(cell.strip()) for cell in rows[0])


def _named_ends(label: str, header: list[str], reading: Reading) -> list[str] | None:
    """Return the ends' columns if the options or their names mark this row as a header."""
    asked = [reading.select(option, header)[:1] for option in ("source_column", "destination_column")]
    usual = end_columns(header)
    if not any(asked):
        return usual
    ends = [(chosen or (usual or [""] * 2)[place:])[0] for place, chosen in enumerate(asked)]
    if not all(ends) or ends[0] == ends[1]:
        raise AcglError(
            f"Name two columns of {label} with --source-column and --destination-column (found: {listing(header)})."
        )
    return ends


def _column_names(label: str, rows: list[list[str]], reading: Reading) -> tuple[list[str], bool]:
    """Return the names of a file's columns, with `source` and `target` for the ends, and whether it has a header."""
    top = [cell.strip() for cell in rows[0]]
    ends = _named_ends(label, top, reading)
    has_header = bool(ends) or (len(top) > 1 and _stands_above_numbers(rows))
    if has_header:
        if len(rows) > 1 and all(len(row) == len(top) + 1 and row[-1].strip() for row in rows[1:HEAD_ROWS]):
            is_indexed = [row[0].strip() for row in rows[1:4]] == ["1", "2", "3"][: len(rows) - 1]
            top = ["", *top] if is_indexed else [*top, "weight"]  # R has no name for its row numbers
        names = [cell or f"unnamed: {place}" for place, cell in enumerate(top)]
        ends = ends or [name for name, cell in zip(names, top, strict=True) if cell][:2]
    else:
        widths = [len(row) for row in rows]
        names = position_names(max(2, min(3, max(widths)), mode(widths)))
        ends = _named_ends(label, names, reading) or names[:2]
        if len(names) > 2 and ends == names[:2] and not any(reading.select(option, names[2:3]) for option in _USES):
            names[2] = "weight"
    renamed = dict(zip(ends, _ENDS, strict=False))
    names = [renamed.get(name, f"{name}_column" if name in _ENDS else name) for name in names]
    if len({*names}) < len(names) or len(renamed) < 2:
        raise AcglError(f"{label}: each column needs a name of its own, but the header is {listing(top)}.")
    return names, has_header


def _tidy_table(lines: list[str], names: list[str], separator: str) -> pl.DataFrame | None:
    """Parse lines all at once, unless they have comments, quotes, gaps or stray blanks."""
    content = "\n".join(lines)
    if any(mark in content for mark in '#%"'):
        return None
    try:
        schema = dict.fromkeys(names, pl.String)
        frame = pl.read_csv(content.encode(), has_header=False, separator=separator, schema=schema, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.height == len(lines) and not any(column.has_nulls() for column in frame) else None


def _untidy_table(empty: RawTable, rows: list[Row], names: list[str]) -> RawTable:
    numbers = np.array([number for number, _ in rows])
    table = replace(empty, place=lambda row: f"line {numbers[row]}")
    table.refuse(
        np.array([bool("".join(cells[len(names) :]).strip()) for _, cells in rows]),
        lambda row: (
            f"found {counted(len(rows[row][1]), 'cell')}, but the file has {len(names)} columns. "
            "A name that holds the separator needs double quotes around it."
        ),
    )
    columns = {name: [cells[at] if at < len(cells) else None for _, cells in rows] for at, name in enumerate(names)}
    return table.holding(pl.DataFrame(columns, dict.fromkeys(names, pl.String)))


def _read_edges(file: InputFile, reading: Reading) -> tuple[RawTable, bool]:
    """Return a file's edges as text, and whether a header named their columns."""
    lines = normalize("NFC", file.read_text()).rstrip().splitlines()
    head = list(islice(data_lines(lines), HEAD_ROWS))
    if not head:
        return RawTable(file.label, pl.DataFrame(schema=dict.fromkeys(_ENDS, pl.String))), True
    if is_edge_dictionaries([line for _, line in head]):
        return RawTable.joined(list(edge_dictionary_chunks(file.label, lines))), True
    separator = find_separator(head)
    rows = split_lines(file.label, head, separator)
    names, has_header = _column_names(file.label, [cells for _, cells in rows], reading)
    first = rows[0][0] + has_header
    table = RawTable(file.label, place=lambda row: f"line {first + row}", separator=separator)
    frame = _tidy_table(lines[first - 1 :], names, separator)
    if frame is not None:
        return table.holding(frame), has_header
    body = split_lines(file.label, [line for line in data_lines(lines) if line[0] >= rows[0][0]], separator)
    names = names if has_header or len(names) > 2 else [*names, "weight"]  # a later line may have one
    return _untidy_table(table, body[has_header:], names), has_header


def _share_a_header(tables: list[RawTable]) -> bool:
    """Say whether files without a usual header all begin with the same words, which name no node further down."""
    top = tables[0].frame.select(_ENDS).row(0)
    if len(tables) < 2 or None in top or any(cell and is_number(cell.strip()) for cell in tables[0].frame.row(0)):
        return False
    if any(table.frame.select(_ENDS).row(0) != top for table in tables) or all(
        table.frame.height == 1 for table in tables
    ):
        return False
    return not any(table.frame[end][1:].is_in(top).any() for table in tables for end in _ENDS)


def _edge_tables(files: list[InputFile], reading: Reading) -> list[RawTable]:
    read = []
    with progress("Reading graphs", len(files)) as advance:
        for file in files:
            read.append(_read_edges(file, reading))
            advance(1)
    headless = [table for table, has_header in read if not has_header]
    if not headless or not _share_a_header(headless):
        return [table for table, _ in read]
    reading.note(f"Took the line that begins every edge list as a header: {listing(headless[0].frame.row(0))}.")
    return [table if has_header else table.sliced(1) for table, has_header in read]


def _in_folder(table: RawTable, name: str) -> RawTable:
    """Make a file's table a piece of the whole, whose messages still name the file."""
    return replace(table, label=name, place=lambda row: f"{table.label}, {table.place(row)}")


def _nodes(edges: RawTable, edge_graphs: Indices) -> tuple[pl.Series, Indices, Indices]:
    """Return the ids and graphs of the nodes, sorted so that the order of lines does not matter, and the ends."""
    for end in _ENDS:
        edges.refuse(edges.frame[end].is_null(), lambda _: "an edge needs two nodes, but this line has only one.")
    ends = as_keys(pl.concat([edges.frame[end] for end in _ENDS])).alias("id")
    ids = ends.unique().to_frame().sort(pl.col("id").cast(pl.Float64, strict=False), "id", nulls_last=True)["id"]
    codes = ends.cast(pl.Enum(ids)).to_physical().to_numpy()
    keys = pl.Series(np.tile(edge_graphs, 2) * len(ids) + codes)
    nodes = keys.unique().sort().to_numpy()
    graphs, places = np.divmod(nodes, max(len(ids), 1))
    return ids.gather(places), graphs, nodes.searchsorted(keys.to_numpy())


def list_edge_files(files: list[InputFile], ids: pl.Series, reading: Reading) -> Listed:
    """Read a graph from each file. One that lists no edge has no nodes either, and is rejected."""
    tables = _edge_tables(files, reading)
    edge_graphs = owners(np.array([table.frame.height for table in tables]))
    filled = [table for table in tables if table.frame.height] or tables[:1]
    edges = RawTable.joined([_in_folder(table, reading.name) for table in filled])
    frame = edges.frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    unused = [column.name for column in frame if column.name.startswith("unnamed:") or not column.count()]
    edges = edges.holding(frame).without(*(name for name in unused if name not in _ENDS))
    node_ids, node_graphs, ends = _nodes(edges, edge_graphs)
    return Listed(
        graph_ids=ids,
        node_ids=node_ids,
        node_graphs=node_graphs,
        sources=ends[: len(edge_graphs)],
        destinations=ends[len(edge_graphs) :],
        graphs=RawTable(reading.name),
        edges=edges.without(*_ENDS),
        errors=pl.Series([f"{file.label} lists no edges" for file in files]),
    )
