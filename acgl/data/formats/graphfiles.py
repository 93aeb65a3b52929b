"""A folder of GraphML or GML files, which NetworkX parses."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import polars as pl

from acgl.console import progress
from acgl.data.formats.networks import Network, assemble_networks, attribute_frame
from acgl.data.formats.rows import Rows
from acgl.data.graphs import GraphSet
from acgl.data.members import Member
from acgl.data.reading import Reading, known_column
from acgl.data.table import Table, listing
from acgl.data.tablefiles import FILE_NAMES, GRAPH_NAMES, table_files
from acgl.data.values import as_text
from acgl.errors import AcglError
from acgl.parallel import map_blocks

_BLOCK = 100
_WORTH_PROCESSES = 2000  # Fewer files are done before workers would have started.


def _graphml(label: str, content: bytes) -> Any:
    import networkx as nx

    graphs = list(nx.GraphMLReader(force_multigraph=True)(string=content))
    if len(graphs) > 1:
        raise AcglError(f"{label} holds {len(graphs)} graphs. Save each in a file of its own.")
    return graphs[0] if graphs else nx.parse_graphml(content.decode())


def _gml(label: str, text: str) -> Any:
    import networkx as nx

    # NetworkX refuses a repeated edge unless the file allows for one.
    return nx.parse_gml(re.sub(r"(?m)^\s*graph\s*\[", "\\g<0> multigraph 1 ", text, count=1), label="id")


# How to load a file, and how to parse what was loaded. XML states its own encoding.
_FORMATS: dict[str, tuple[Any, Any]] = {".graphml": (Member.read, _graphml), ".gml": (Member.read_text, _gml)}


def _parse_block(files: Sequence[tuple[str, str, str | bytes]]) -> list[Network | AcglError]:
    """Errors are returned, so that the first bad file is the one reported, whichever worker finishes first."""
    parsed: list[Network | AcglError] = []
    for suffix, label, content in files:
        try:
            parsed.append(Network.of(_FORMATS[suffix][1](label, content)))
        except AcglError as error:
            parsed.append(error)
        except Exception as error:  # NetworkX lets through whatever its parsers trip on.
            parsed.append(AcglError(f"Cannot read {label} as {suffix[1:].upper()}: {error}."))
    return parsed


def _parse(files: list[Member], reading: Reading) -> list[Network]:
    loaded = [(file.suffix, file.label, _FORMATS[file.suffix][0](file)) for file in files]
    parsed: list[Any] = []
    with progress("Reading graphs", len(files)) as advance:
        for block in map_blocks(_parse_block, loaded, _BLOCK, reading.jobs if len(files) >= _WORTH_PROCESSES else 1):
            parsed += block
            advance(len(block))
    if error := next((each for each in parsed if isinstance(each, AcglError)), None):
        raise error
    return parsed


def _named_by_labels(networks: list[Network], reading: Reading) -> list[Network]:
    """GML numbers its nodes and keeps their names in `label`, unless that repeats and so is a feature."""
    distinct = all(
        len({str(node["label"]) for node in each.nodes if "label" in node}) == len(each.ids) for each in networks
    )
    if not distinct or reading.select("categorical", ["label"]):
        return networks
    return [replace(each, ids=[str(node.pop("label")) for node in each.nodes]) for each in networks]


def _in_table_order(files: list[Member], table: Table, names: pl.Series) -> list[Member]:
    """Return the file that each row names, by its path, its name or its name without the extension."""
    spellings: dict[str, list[Member]] = {}
    for file in files:
        parts = [normalize("NFC", part) for part in file.path.parts]  # macOS stores accents apart from letters.
        endings = {"/".join(parts[start:]) for start in range(len(parts))}
        for spelling in {*endings, *(ending.removesuffix(file.path.suffix) for ending in endings)}:
            spellings.setdefault(spelling, []).append(file)
    ordered: dict[Member, None] = {}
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


def has_graph_files(members: list[Member]) -> bool:
    return any(member.suffix in _FORMATS for member in members)


def read_graph_files(members: list[Member], reading: Reading) -> GraphSet:
    """Read a graph per file, in the order of the table of file names and labels if there is one."""
    files = [member for member in members if member.suffix in _FORMATS]
    tables = table_files(members)
    if len(tables) > 1:
        raise AcglError(f"Expected one table beside the graph files, but found {listing(t.label for t in tables)}.")
    table, ids, id_source = Table(reading.name), pl.Series([str(file.path) for file in files]), "file names"
    if tables:
        table = tables[0].whole(reading)
        column = reading.required_column(table, "id_column", (*FILE_NAMES, *GRAPH_NAMES, "id", "name"))
        table, ids, id_source = table.without(column), as_text(table.frame[column]), f"column {column!r}"
        files = _in_table_order(files, table, ids)
    networks = _parse(files, reading)
    if all(file.suffix == ".gml" for file in files):
        networks = _named_by_labels(networks, reading)
    own = attribute_frame([network.own for network in networks])
    if table.columns:  # The table has the labels. What the files say of themselves counts only when asked for.
        asked = [name for option in ("target", "feature") for name in reading.select(option, own.columns)]
        own = own.select(name for name in dict.fromkeys(asked) if not known_column(table.columns, [name]))
    else:
        table = replace(table, place=lambda row: files[row].label)
    rows = Rows(table.holding(pl.DataFrame([*table.frame, *own])), ids, id_source, 0)
    return assemble_networks(networks, rows, reading)
