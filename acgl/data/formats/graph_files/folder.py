"""A folder of GraphML or GML files, and the table of their labels."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import polars as pl

from acgl.data.columns.cells import as_text
from acgl.data.formats.graph_files.declared import GraphFile, MalformedError
from acgl.data.formats.graph_files.gml import parse_gml
from acgl.data.formats.graph_files.graphml import parse_graphml
from acgl.data.formats.networkx_graphs import Attributes, ListedGraph, assemble_networks, attribute_frame
from acgl.data.formats.rows import Rows
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import FILE_NAMES, GRAPH_NAMES
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.data.parsing.table_readers import table_files
from acgl.errors import AcglError
from acgl.runtime.console import progress
from acgl.runtime.processes import map_blocks, usable_cores

_BLOCK = 200
_WORTH_PROCESSES = 5000  # Fewer files are done before workers would have started.

# How to load a file, and how to parse what was loaded. XML states its own encoding.
_FORMATS: dict[str, tuple[Any, Any]] = {
    ".graphml": (InputFile.read, parse_graphml),
    ".gml": (InputFile.read_text, parse_gml),
}


def _parse_block(files: Sequence[tuple[str, str, str | bytes]]) -> list[GraphFile] | AcglError:
    """Parse loaded files. An error is returned, so that the first bad file is reported whichever worker ends first."""
    parsed = []
    for suffix, label, content in files:
        try:
            parsed.append(_FORMATS[suffix][1](content))
        except MalformedError as error:
            return AcglError(f"Cannot read {label} as {suffix[1:].upper()}: {error}.")
    return parsed


def _parse(files: list[InputFile], reading: Reading) -> list[GraphFile]:
    """Parse the files a block per core at a time, so that a bad one stops the reading early."""
    cores = usable_cores(reading.jobs) if len(files) >= _WORTH_PROCESSES else 1
    step = _BLOCK * cores
    parsed: list[GraphFile] = []
    with progress("Reading graphs", len(files)) as advance:
        for start in range(0, len(files), step):
            loaded = [(file.suffix, file.label, _FORMATS[file.suffix][0](file)) for file in files[start : start + step]]
            for block in list(map_blocks(_parse_block, loaded, _BLOCK, cores)):
                if isinstance(block, AcglError):
                    raise block
                parsed += block
                advance(len(block))
    return parsed


def _drop_unasked(records: Sequence[Attributes], names: Collection[str], asking: str, reading: Reading) -> set[str]:
    """Remove the attributes of those names that no option asks for, and return the ones that were there."""
    present = [name for name in names if any(name in record for record in records)]
    if not present:
        return set()
    reading.select("ignore", present)  # To ignore one is no mistake.
    unasked = set(present).difference(*(reading.select(option, present) for option in (asking, "feature")))
    for record in records:
        for name in unasked:
            record.pop(name, None)
    return unasked


def _drop_drawings(parsed: list[GraphFile], reading: Reading) -> None:
    dropped = set()
    for file in parsed:
        dropped |= _drop_unasked(file.network.nodes, file.node_drawing, "categorical", reading)
        dropped |= _drop_unasked(file.network.edges, file.edge_drawing, "categorical", reading)
        dropped |= _drop_unasked([file.network.attributes], file.graph_drawing, "target", reading)
    if dropped:
        reading.note(f"Left out as part of a drawing: {listing(sorted(dropped))}. To use one, name it with --feature.")


def _naming_fault(network: ListedGraph, attribute: str) -> str | None:
    """Say why an attribute cannot serve as the ids of a graph's nodes, if it cannot."""
    names = [node.get(attribute) for node in network.nodes]
    for node, name in zip(network.ids, names, strict=True):
        if name is None or name == "":
            return f"node {node!r} has no {attribute!r}"
    repeated = [name for name, count in Counter(map(str, names)).items() if count > 1]
    return f"several nodes have the {attribute} {repeated[0]!r}" if repeated else None


def _name_attribute(parsed: list[GraphFile], files: list[InputFile], reading: Reading) -> str | None:
    """Return the attribute that names the nodes: that of --node-column, or the usual one if it never repeats."""
    if reading.options.node_column:
        names = list(dict.fromkeys(name for file in parsed for node in file.network.nodes for name in node))
        nodes = RawTable(f"the nodes of {reading.name}", pl.DataFrame(schema=dict.fromkeys([*names, "id"], pl.String)))
        attribute = reading.column(nodes, "node_column")
        if attribute is None or attribute not in names:  # The files' own ids.
            return None
        for file, source in zip(parsed, files, strict=True):
            if fault := _naming_fault(file.network, attribute):
                raise AcglError(f"{source.label}: {fault}. --node-column needs a different value for each node.")
        return attribute
    for attribute in parsed[0].name_attributes:
        usable = all(
            attribute in file.name_attributes and not _naming_fault(file.network, attribute) for file in parsed
        )
        if usable and not any(reading.select(option, [attribute]) for option in ("categorical", "feature")):
            reading.select("ignore", [attribute])  # To ignore it is no mistake.
            return attribute
    return None


def _named(network: ListedGraph, attribute: str, reading: Reading) -> ListedGraph:
    # A model may have learned from the attribute, if it repeated in the training graphs.
    take = dict.get if reading.known else dict.pop
    names = [take(node, attribute) for node in network.nodes]
    # igraph stores every number as a float.
    texts = [str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in names]
    return replace(network, ids=texts)


def _networks(files: list[InputFile], reading: Reading) -> list[ListedGraph]:
    parsed = _parse(files, reading)
    attribute = _name_attribute(parsed, files, reading)
    networks = [_named(file.network, attribute, reading) if attribute else file.network for file in parsed]
    if reading.settles_roles:  # A model takes the columns that it knows, and no others.
        _drop_drawings(parsed, reading)
    return networks


def _in_table_order(files: list[InputFile], table: RawTable, names: pl.Series) -> list[InputFile]:
    """Return the file that each row names, by its path, its name or its name without the extension."""
    spellings: dict[str, list[InputFile]] = {}
    for file in files:
        parts = [normalize("NFC", part) for part in file.path.parts]  # macOS stores accents apart from letters.
        endings = {"/".join(parts[start:]) for start in range(len(parts))}
        for spelling in {*endings, *(ending.removesuffix(file.path.suffix) for ending in endings)}:
            spellings.setdefault(spelling, []).append(file)
    ordered: dict[InputFile, None] = {}
    for row, name in enumerate(names.fill_null("").str.normalize("NFC")):
        matches = spellings.get(name.replace("\\", "/").removeprefix("./").removesuffix(".gz"), [])
        if len(matches) != 1:
            raise table.error(row, f"{'several graph files are' if matches else 'no graph file is'} called {name!r}.")
        if matches[0] in ordered:
            raise table.error(row, f"{name!r} is listed twice.")
        ordered[matches[0]] = None
    if unlisted := [file.path for file in files if file not in ordered]:
        raise AcglError(f"{table.label} has no row for {listing(unlisted, 5)}. List every graph file of the folder.")
    return list(ordered)


def has_graph_files(files: list[InputFile]) -> bool:
    return any(file.suffix in _FORMATS for file in files)


def read_graph_files(all_files: list[InputFile], reading: Reading) -> GraphSet:
    """Read a graph per file, in the order of the table of file names and labels if there is one."""
    files = [file for file in all_files if file.suffix in _FORMATS]
    tables = table_files(all_files)
    if len(tables) > 1:
        raise AcglError(f"Expected one table beside the graph files, but found {listing(t.label for t in tables)}.")
    table, ids, id_source = RawTable(reading.name), pl.Series([str(file.path) for file in files]), "file names"
    if tables:
        table = tables[0].whole(reading)
        column = reading.required_column(table, "id_column", (*FILE_NAMES, *GRAPH_NAMES, "id", "name"))
        ids = as_text(table.frame[column])
        id_source = f"column {column!r}"
        table = table.without(column)
        files = _in_table_order(files, table, ids)
    networks = _networks(files, reading)
    attributes = attribute_frame([network.attributes for network in networks])
    if table.columns:  # The table has the labels. What the files say of themselves counts only when asked for.
        asked = [name for option in ("target", "feature") for name in reading.select(option, attributes.columns)]
        attributes = attributes.select(name for name in dict.fromkeys(asked) if not known_column(table.columns, [name]))
    else:
        table = replace(table, place=lambda row: files[row].label)
    rows = Rows(table.holding(pl.DataFrame([*table.frame, *attributes])), ids, id_source, 0)
    return assemble_networks(networks, rows, reading)
