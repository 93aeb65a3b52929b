"""Which format a table, a workbook or a folder of tables holds."""

import re
from collections.abc import Iterator
from itertools import chain

from acgl.data.formats.records import read_records
from acgl.data.formats.smiles import read_smiles
from acgl.data.formats.tables.conventions import with_usual_names
from acgl.data.formats.tables.edge_tables import read_joined
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Purpose, Reading, known_column
from acgl.data.parsing.headers import DESTINATION_NAMES, SMILES_NAMES, SOURCE_NAMES, is_headerless, mentioning_smiles
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.data.parsing.table_readers import TableFile, table_files
from acgl.errors import AcglError

_ROLES = {"edges": r"edges?(_?list)?|links", "nodes": r"nodes?(_?list)?|vertices", "graphs": r"graphs?|(graph_)?labels"}
_NAME_FORMS = ("({})", r"(?!(node|edge)s?_label).*_({})", r"({})_\d")


def _has_role(name: str, role: str, form: str) -> bool:
    return bool(re.fullmatch(form.format(_ROLES[role]), re.sub(r"[\s.-]+", "_", name.strip().lower())))


def names_edges(name: str) -> bool:
    """Say whether a file's name marks it as the table of edges."""
    return any(_has_role(name, "edges", form) for form in _NAME_FORMS)


def _with_role(tables: list[TableFile], role: str) -> TableFile | None:
    """Return the table called `edges`, say, or else the one with such a name as `trial_edges` or `edges_0`."""
    for form in _NAME_FORMS:
        matches = [table for table in tables if _has_role(table.name, role, form)]
        if len(matches) > 1:
            raise AcglError(f"Found several tables of {role}: {listing(table.label for table in matches)}. Keep one.")
        if matches:
            return matches[0]
    return None


def row_kind(table: RawTable, reading: Reading) -> str | None:
    """Say what a row holds. An option outranks the columns' names."""
    options = reading.options
    if options.smiles_column and reading.purpose is not Purpose.FEATURES:
        return "molecule"
    if (options.source_column or options.destination_column) and reading.purpose is not Purpose.FEATURES:
        return "edge"
    if known_column(table.columns, ["edge_index"]):
        return "graph"
    if reading.column(table, "smiles_column", SMILES_NAMES):
        return "molecule"
    ends = [("source_column", SOURCE_NAMES), ("destination_column", DESTINATION_NAMES)]
    if all(reading.column(table, *end) for end in ends):
        return "edge"
    return "molecule" if mentioning_smiles(table.columns) else None


def no_structures(table: RawTable) -> AcglError:
    """Return the error for a table in which no column holds molecules or the ends of edges."""
    found = f"{table.label} has no column of SMILES and no columns 'source' and 'target' "
    found += f"(found: {listing(table.columns, 30)})."
    options = "--smiles-column, or with --source-column and --destination-column"
    if not table.separator or is_headerless(table.columns):
        return AcglError(f"{found} Name them with {options}.")
    return AcglError(
        f"{found} If those are the columns' names, choose among them with {options}. "
        "If they are a row of data, add a header line above them, such as 'source,target' or 'smiles'."
    )


def read_table(chunks: Iterator[RawTable], reading: Reading) -> Iterator[GraphSet]:
    """Read one table whose rows are molecules, graphs or edges."""
    chunks = with_usual_names(chunks, reading)
    first = next(chunks)
    kind, chunks = row_kind(first, reading), chain([first], chunks)
    if kind == "molecule":
        yield from read_smiles(chunks, reading)
    elif kind == "graph":
        yield from read_records(chunks, reading)
    elif kind == "edge":
        yield from read_joined(chunks, None, None, reading)
    else:
        raise no_structures(first)


def _the_data(tables: list[TableFile], files: list[InputFile], reading: Reading) -> TableFile:
    """Return the only table, or of a workbook's sheets the only one with graphs: the others tend to be remarks."""
    if len(tables) > 1 and len(files) == 1:
        trial = Reading(reading.name, reading.options, Purpose.FEATURES)
        tables = [table for table in tables if row_kind(next(table.chunks(trial)), trial)] or tables
    if len(tables) > 1:
        raise AcglError(
            f"Found several tables, and none called edges: {listing((table.label for table in tables), 5)}. "
            "Pass one, or call them edges, nodes and graphs."
        )
    return tables[0]


def read_tabular(files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read tables called edges, nodes and graphs, or else the one table that holds graphs."""
    tables = table_files(files)
    if not tables:
        raise AcglError(f"{files[0].label} is empty.")
    edges, nodes, graphs = (_with_role(tables, role) for role in _ROLES)
    used = [edges, nodes, graphs] if edges else [_the_data(tables, files, reading)]
    reading.note_unread([table.label for table in tables if table not in used])
    if edges:
        own_nodes, own_graphs = (table.chunks(reading) if table else None for table in (nodes, graphs))
        yield from read_joined(with_usual_names(edges.chunks(reading), reading), own_nodes, own_graphs, reading)
    else:
        yield from read_table(next(table for table in tables if table in used).chunks(reading), reading)
