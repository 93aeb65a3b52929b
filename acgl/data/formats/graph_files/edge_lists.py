"""Text files that each list the edges of one graph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import as_keys
from acgl.data.parsing.cell_lines import data_lines, find_separator, split_lines
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import DESTINATION_NAMES, HEAD_ROWS, SOURCE_NAMES, is_number, position_names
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
        names = position_names(max(2, *map(len, rows)))
        ends = _named_ends(label, names, reading) or names[:2]
        if len(names) > 2 and ends == names[:2] and not any(reading.select(option, names[2:3]) for option in _USES):
            names[2] = "weight"
    renamed = dict(zip(ends, _ENDS, strict=False))
    names = [renamed.get(name, f"{name}_column" if name in _ENDS else name) for name in names]
    if len({*names}) < len(names) or len(renamed) < 2:
        raise AcglError(f"{label}: each column needs a name of its own, but the header is {listing(top)}.")
    return names, has_header


def _read_edges(file: InputFile, reading: Reading) -> tuple[RawTable, bool]:
    """Return a file's edges as text, and whether a header named their columns."""
    text = file.read_text().splitlines()
    lines = list(data_lines(text))
    if not lines:
        return RawTable(file.label, pl.DataFrame(schema=dict.fromkeys(_ENDS, pl.String))), True
    if is_edge_dictionaries([line for _, line in lines[:HEAD_ROWS]]):
        return RawTable.joined(list(edge_dictionary_chunks(file.label, text))), True
    separator = find_separator(lines)
    numbered = split_lines(file.label, lines, separator)
    rows = [cells for _, cells in numbered]
    names, has_header = _column_names(file.label, rows, reading)
    numbers = np.array([number for number, _ in numbered[has_header:]])
    table = RawTable(file.label, place=lambda row: f"line {numbers[row]}", separator=separator)
    rows = rows[has_header:]
    widths = np.fromiter(map(len, rows), int)
    table.refuse(
        widths > (len(names) if has_header else max(3, np.bincount(widths).argmax())),
        lambda row: (
            f"found {counted(widths[row], 'cell')}, more than the file has columns. "
            "A name that holds the separator needs double quotes around it."
        ),
    )
    columns = zip_longest(names, zip_longest(*rows), fillvalue=[None] * len(rows))
    return table.holding(pl.DataFrame([pl.Series(str(name), cells, pl.String) for name, cells in columns])), has_header


def _share_a_header(tables: list[RawTable]) -> bool:
    """Say whether files without a usual header all begin with the same words, which name no node further down."""
    top = tables[0].frame.row(0)
    if len(tables) < 2 or any(cell is None or is_number(cell.strip()) for cell in top):
        return False
    if any(table.frame.row(0) != top for table in tables) or all(table.frame.height == 1 for table in tables):
        return False
    return not any(table.frame[end][1:].is_in(top[:2]).any() for table in tables for end in _ENDS)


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
