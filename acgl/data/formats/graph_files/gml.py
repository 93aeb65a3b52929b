"""GML: nested lists of keys and values. NetworkX reads `1e-05` as 1, and igraph takes only numbers as ids."""

import html
import re
from itertools import islice
from typing import Any

from acgl.data.formats.graph_files.declared import GraphFile, MalformedError, network_of, number_or_text
from acgl.data.formats.networkx_graphs import Attributes

_TOKEN = re.compile(r'[^\s\[\]"#][^\s\[\]"]*|"[^"]*"|#[^\r\n]*|\S')
_ENTITY = re.compile(r"&#?\w{1,32};")
_LIST_START = "_networkx_list_start"
_MAX_DEPTH = 50
_NODE_DRAWING = {"graphics", "LabelGraphics", "root_index", "isGroup", "gid"}
_EDGE_DRAWING = {"graphics", "LabelGraphics", "root_index", "edgeAnchor", "fill"}
_GRAPH_DRAWING = {"graphics", "Creator", "Version", "hierarchic", "comment"}


def _fault(text: str, token: int, cause: str) -> MalformedError:
    start = next(islice(_TOKEN.finditer(text), token, None)).start()
    return MalformedError(f"on line {len(text[: start + 1].splitlines())}, {cause}")


def _string(token: str) -> str:
    text = token[1:-1]
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _nested(text: str) -> Attributes:
    """Return the text as dictionaries. A key that is repeated has a list of its values."""
    current: Attributes = {}
    enclosing: list[tuple[Attributes, int]] = []
    key = None
    for index, token in enumerate(_TOKEN.findall(text)):
        first = token[0]
        if first == "#":
            continue
        if key is None:
            if first.isalpha() or first == "_":
                key = token
            elif first == "]" and enclosing:
                current, _ = enclosing.pop()
            else:
                raise _fault(text, index, f"{token[:40]!r} stands where a key should")
            continue
        if first == "]" or token == '"':
            raise _fault(text, index, f"{key!r} has no value" if first == "]" else "a double quote is never closed")
        value: Any = {} if first == "[" else _string(token) if first == '"' else number_or_text(token)
        if key not in current:
            current[key] = [] if value == _LIST_START else value
        elif isinstance(current[key], list):
            current[key].append(value)
        else:
            current[key] = [current[key], value]
        if first == "[":
            if len(enclosing) == _MAX_DEPTH:
                raise _fault(text, index, f"lists are nested more than {_MAX_DEPTH} deep")
            enclosing.append((current, index))
            current = value
        key = None
    if enclosing:
        raise _fault(text, enclosing[-1][1], "a [ is never closed")
    if key is not None:
        raise MalformedError(f"it ends with {key[:40]!r}, which has no value")
    return current


def _take_lists(parent: Attributes, key: str) -> list[Attributes]:
    found = parent.pop(key, [])
    lists = found if isinstance(found, list) else [found]
    if not all(isinstance(values, dict) for values in lists):
        raise MalformedError(f"each {key!r} should be followed by a list in [ ]")
    return lists


def _take_id(values: Attributes, key: str) -> Any:
    found = values.pop(key, None)
    if isinstance(found, list | dict):
        raise MalformedError(f"a node or an edge has several values for {key!r}: {str(found)[:80]}")
    return found


def parse_gml(text: str) -> GraphFile:
    """Return a file's one graph."""
    graphs = _take_lists(_nested(text), "graph")
    if len(graphs) != 1:
        raise MalformedError(f"it holds {len(graphs)} graphs. Save each graph in a file of its own")
    (graph,) = graphs
    by_default = graph.pop("directed", 0)
    graph.pop("multigraph", None)
    nodes = [(_take_id(node, "id"), node) for node in _take_lists(graph, "node")]
    edges = [(_take_id(edge, "source"), _take_id(edge, "target"), edge) for edge in _take_lists(graph, "edge")]
    arrows = [edge.pop("directed", by_default) for _, _, edge in edges]  # Gephi marks each edge.
    for _, _, edge in edges:
        edge.pop("key", None)  # NetworkX numbers repeated edges.
    network = network_of(nodes, edges, graph, [arrow in (1, "1", "true") for arrow in arrows])
    return GraphFile(network, ["label", "name"], _NODE_DRAWING, _EDGE_DRAWING, _GRAPH_DRAWING)
