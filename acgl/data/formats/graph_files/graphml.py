"""GraphML, read from its XML. NetworkX and igraph both lose nested nodes and invent undeclared ones."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from acgl.data.formats.graph_files.declared import DeclaredEdge, GraphFile, MalformedError, network_of, number_or_text
from acgl.data.formats.networkx_graphs import Attributes

_DOMAINS = ("node", "edge", "graph")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NUMBERED_ID = re.compile(r"n\d+(::n\d+)*")  # As igraph and yEd number their nodes.
_GEPHI_DRAWING = {"r", "g", "b", "size", "x", "y"}
_YED_DRAWING = {"x", "y", "shape_type"}
_CYTOSCAPE_BOOKKEEPING = re.compile(r"SUID|selected|shared[ _](name|interaction)|__.*")


def _real(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _boolean(text: str) -> bool | str:
    return _BOOLEANS.get(text.lower(), text)


# A value unlike its type stays text, so that it stops only a command that uses its column.
VALUE_TYPES: dict[str, Callable[[str], Any]] = {
    "boolean": _boolean,
    "int": number_or_text,
    "integer": number_or_text,
    "long": number_or_text,
    "float": _real,
    "double": _real,
}


class _Key(NamedTuple):
    name: str | None
    """None for yEd's graphics."""
    convert: Callable[[str], Any]

    def value(self, element: Element) -> Any:
        text = (element.text or "").strip()
        return self.convert(text) if text else None


class _Keys:
    """The attributes that a file declares, for each of nodes, edges and graphs."""

    def __init__(self, root: Element, namespace: str) -> None:
        self._data_tag = f"{namespace}data"
        self._anywhere: dict[str | None, _Key] = {}
        # Cytoscape gives one id to a key of nodes and to another of edges.
        self.declared: dict[str, dict[str | None, _Key]] = {domain: {} for domain in _DOMAINS}
        self._defaults: dict[str, Attributes] = {domain: {} for domain in _DOMAINS}
        for element in root.findall(f"{namespace}key"):
            name = None if element.get("yfiles.type") else element.get("attr.name", element.get("id"))
            key = _Key(name, VALUE_TYPES.get(element.get("attr.type", "").lower(), str))
            self._anywhere[element.get("id")] = key
            default = element.find(f"{namespace}default")
            for domain in _DOMAINS:
                if element.get("for", "all") in (domain, "all"):
                    self.declared[domain][element.get("id")] = key
                    if name and default is not None and (value := key.value(default)) is not None:
                        self._defaults[domain][name] = value

    def names(self, domain: str) -> set[str | None]:
        return {key.name for key in self.declared[domain].values()}

    def attributes(self, element: Element, domain: str) -> Attributes:
        values = self._defaults[domain].copy()
        declared = self.declared[domain]
        for data in element.findall(self._data_tag):
            key = declared.get(data.get("key")) or self._anywhere.get(data.get("key"))
            if key is None:
                raise MalformedError(f"it has data for the key {data.get('key')!r}, which no <key> declares")
            if key.name is None:
                values = _drawn_by_yed(data) | values
            elif not len(data):  # Markup within a value is some program's own extension.
                values[key.name] = key.value(data)
        return values


def _drawn_by_yed(graphics: Element) -> Attributes:
    """Return the label, place and shape in yEd's graphics."""
    values: Attributes = {}
    for element in graphics.iter():
        tag = element.tag.rpartition("}")[2]
        if tag in ("NodeLabel", "EdgeLabel") and (text := (element.text or "").strip()):
            values.setdefault("label", text)
        elif tag == "Geometry":
            values = {"x": element.get("x"), "y": element.get("y")} | values
        elif tag == "Shape":
            values.setdefault("shape_type", element.get("type"))
    return values


def _with_conventions(file: GraphFile, keys: _Keys) -> GraphFile:
    """Mark what Cytoscape, Gephi and yEd add to a graph, each of which is known by the keys that it declares."""
    node_names = keys.names("node")
    if "SUID" in node_names:
        names = {name for domain in _DOMAINS for name in keys.names(domain) if name}
        marked = set(filter(_CYTOSCAPE_BOOKKEEPING.fullmatch, names))
        return GraphFile(file.network, ["name"], marked, marked, marked)
    if keys.declared["node"].keys() >= _GEPHI_DRAWING:
        return GraphFile(file.network, ["label"], {*_GEPHI_DRAWING, "z"}, {"r", "g", "b"})
    if None in node_names:
        names_in = [*file.name_attributes, "label"] if file.name_attributes else []
        return GraphFile(file.network, names_in, _YED_DRAWING - node_names)
    return file


def only_graph(content: bytes) -> tuple[Element, Element]:
    """Return the root of an XML file and the one <graph> in it."""
    try:
        root = fromstring(content)
    except (ParseError, ValueError, LookupError) as error:
        raise MalformedError(str(error)) from None
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise MalformedError(f"it holds {len(graphs)} graphs. Save each graph in a file of its own")
    return root, graphs[0]


def parse_graphml(content: bytes) -> GraphFile:
    """Return a file's one graph. A node that holds a graph is a node, and so is each node within it."""
    root, graph = only_graph(content)
    namespace = root.tag[: root.tag.find("}") + 1]
    if next(graph.iter(f"{namespace}hyperedge"), None) is not None:
        raise MalformedError("it has hyperedges. Replace each with edges, or with a node that is joined to its ends")
    if next(graph.iter(f"{namespace}locator"), None) is not None:
        raise MalformedError("a <locator> puts part of the graph in another file. Save the graph whole")
    keys = _Keys(root, namespace)
    nodes = [(node.get("id"), keys.attributes(node, "node")) for node in graph.iter(f"{namespace}node")]
    edges: list[DeclaredEdge] = []
    arrows = []
    for level in graph.iter(f"{namespace}graph"):
        by_default = str(level.get("edgedefault", graph.get("edgedefault")) == "directed")
        for edge in level.findall(f"{namespace}edge"):
            edges.append((edge.get("source"), edge.get("target"), keys.attributes(edge, "edge")))
            arrows.append(_boolean(edge.get("directed", by_default)) is True)
    network = network_of(nodes, edges, keys.attributes(graph, "graph"), arrows)
    numbered = all(map(_NUMBERED_ID.fullmatch, network.ids))
    return _with_conventions(GraphFile(network, ["name"] if numbered else []), keys)
