"""Files that declare a graph's nodes and edges with their attributes: GraphML, GML, GEXF and node-link JSON."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.formats.graph_files.declared import GraphFile, MalformedError
from acgl.data.formats.graph_files.gexf import parse_gexf
from acgl.data.formats.graph_files.gml import parse_gml
from acgl.data.formats.graph_files.graphml import parse_graphml
from acgl.data.formats.graph_files.node_link import parse_node_link
from acgl.data.formats.networkx_graphs import Attributes, ListedGraph, attribute_frame, list_networks
from acgl.data.formats.rows import Rows
from acgl.data.parsing.context import Reading
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.errors import AcglError
from acgl.runtime.console import progress
from acgl.runtime.processes import map_blocks, usable_cores

_BLOCK = 200
_WORTH_PROCESSES = 5000  # Fewer files are done before workers would have started.

# How to load a file, and how to parse what was loaded. XML states its own encoding.
PARSERS: dict[str, tuple[Any, Any]] = {
    ".graphml": (InputFile.read, parse_graphml),
    ".gml": (InputFile.read_text, parse_gml),
    ".gexf": (InputFile.read, parse_gexf),
    ".json": (InputFile.read_text, parse_node_link),
}


def _parse_block(files: Sequence[tuple[str, str, str | bytes]]) -> list[GraphFile] | AcglError:
    """Parse loaded files. An error is returned, so that the first bad file is reported whichever worker ends first."""
    parsed = []
    for suffix, label, content in files:
        try:
            parsed.append(PARSERS[suffix][1](content))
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
            loaded = [(file.suffix, file.label, PARSERS[file.suffix][0](file)) for file in files[start : start + step]]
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


def _fill_weights(parsed: list[GraphFile], reading: Reading) -> None:
    """Give edges their format's default weight, if any edge has a weight or the run needs one."""
    defaulted = [file for file in parsed if file.default_weight is not None]
    is_needed = bool(reading.known and reading.known.edges.weights)
    if defaulted and (is_needed or any("weight" in edge for file in parsed for edge in file.network.edges)):
        for file in defaulted:
            for edge in file.network.edges:
                edge.setdefault("weight", file.default_weight)


def list_network_files(files: list[InputFile], ids: pl.Series, reading: Reading) -> Listed:
    """Read a graph from each file. What a file says of its whole graph becomes that graph's columns."""
    parsed = _parse(files, reading)
    _fill_weights(parsed, reading)
    attribute = _name_attribute(parsed, files, reading)
    networks = [_named(file.network, attribute, reading) if attribute else file.network for file in parsed]
    if reading.settles_roles:  # A model takes the columns that it knows, and no others.
        _drop_drawings(parsed, reading)
    table = RawTable(reading.name, attribute_frame([network.attributes for network in networks]))
    return list_networks(networks, Rows(table, ids, "file names", 0))
