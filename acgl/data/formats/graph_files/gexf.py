"""GEXF, read from its XML, as Gephi and NetworkX write it. What `viz` says of the drawing is passed over."""

from xml.etree.ElementTree import Element

from acgl.data.formats.graph_files.declared import GraphFile, MalformedError, network_of
from acgl.data.formats.graph_files.graphml import VALUE_TYPES, only_graph
from acgl.data.formats.networkx_graphs import Attributes


class _Columns:
    """The attributes that a file declares for its nodes or for its edges."""

    def __init__(self, graph: Element, domain: str) -> None:
        declared = graph.findall(f"{{*}}attributes[@class='{domain}']/{{*}}attribute")
        self._declared = {column.get("id"): column for column in declared}
        defaults = ((column, column.findtext("{*}default")) for column in declared)
        self._defaults = dict(self._named_value(column, text) for column, text in defaults if text)

    @staticmethod
    def _named_value(column: Element, text: str) -> tuple[str | None, object]:
        convert = VALUE_TYPES.get(column.get("type", "").lower(), str)
        return column.get("title", column.get("id")), convert(text.strip()) if text.strip() else None

    def attributes(self, element: Element, *built_in: str) -> Attributes:
        values: Attributes = {name: element.get(name) for name in built_in if element.get(name)}
        given: Attributes = {}
        for cell in element.iterfind("{*}attvalues/{*}attvalue"):
            key = cell.get("for", cell.get("id"))
            if key not in self._declared and key != "weight":
                raise MalformedError(f"it has a value for the attribute {key!r}, which no <attribute> declares")
            column = self._declared.get(key, Element("attribute", id="weight", type="double"))
            name, value = self._named_value(column, cell.get("value", ""))
            if given.setdefault(name, value) != value:
                raise MalformedError(f"{name!r} changes over time. Export one moment of the graph")
        return self._defaults | values | given


def parse_gexf(content: bytes) -> GraphFile:
    """Return a file's one graph. A node that holds others is a node, and so is each node within it."""
    _, graph = only_graph(content)
    node_columns = _Columns(graph, "node")
    edge_columns = _Columns(graph, "edge")
    nodes = [(node.get("id"), node_columns.attributes(node, "label")) for node in graph.iterfind(".//{*}node")]
    edges = []
    arrows = []
    for edge in graph.iterfind(".//{*}edge"):
        values = edge_columns.attributes(edge, "label", "kind")
        values.pop("networkx_key", None)  # NetworkX numbers repeated edges.
        if weight := edge.get("weight"):
            values["weight"] = VALUE_TYPES["double"](weight)
        edges.append((edge.get("source"), edge.get("target"), values))
        arrows.append(edge.get("type", graph.get("defaultedgetype")) == "directed")
    return GraphFile(network_of(nodes, edges, {}, arrows), ["label"], default_weight=1.0)
