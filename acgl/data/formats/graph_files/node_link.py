"""Node-link JSON, as NetworkX and D3 write it: a list `nodes`, and a list `links` or `edges`."""

import json
from typing import Any

from acgl.data.formats.graph_files.declared import GraphFile, MalformedError, network_of
from acgl.data.formats.networkx_graphs import Attributes

_D3_LAYOUT = {"x", "y", "vx", "vy", "fx", "fy", "index"}


def _objects(document: Attributes, *keys: str) -> list[Attributes]:
    found = next((document[key] for key in keys if key in document), None)
    if not isinstance(found, list):
        raise MalformedError(f"it has no list {' or '.join(map(repr, keys))}")
    if not all(isinstance(item, dict) for item in found):
        raise MalformedError(f"each item of {' or '.join(map(repr, keys))} should be an object in {{ }}")
    return found


def _id(value: Any) -> Any:
    """Return a node's id. NetworkX writes a tuple as a list, and D3 replaces an edge's ends with the whole nodes."""
    if isinstance(value, dict):
        value = value.get("id", value.get("index"))
    return str(tuple(value)) if isinstance(value, list) else value


def parse_node_link(text: str) -> GraphFile:
    """Return a file's one graph. Without the key `directed`, the file leaves its direction unstated."""
    try:
        document = json.loads(text)
        if "\\u" in text:  # an escape can spell half a character, which no table holds
            json.dumps(document, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise MalformedError(str(error)) from None
    if not isinstance(document, dict):
        raise MalformedError("it should hold one object, with the lists 'nodes' and 'links'")
    listed = _objects(document, "nodes")
    edges = [
        (_id(edge.pop("source", None)), _id(edge.pop("target", None)), edge)
        for edge in _objects(document, "links", "edges")
    ]
    name_attributes: list[str] = []
    if any("id" in node for node in listed):
        nodes = [(_id(node.pop("id", None)), node) for node in listed]
    elif any(isinstance(source, str) for source, _, _ in edges):
        nodes = [(_id(node.pop("name", None)), node) for node in listed]
    else:  # the edges count the nodes from 0
        nodes = list(enumerate(listed))
        name_attributes = ["name"]
    if document.get("multigraph"):
        for _, _, edge in edges:
            edge.pop("key", None)  # NetworkX numbers repeated edges.
    directed = document.get("directed")
    if directed not in (None, True, False):
        raise MalformedError(f"'directed' should be true or false, not {str(directed)[:40]!r}")
    attributes = document["graph"] if isinstance(document.get("graph"), dict) else {}
    for key in ("node_default", "edge_default"):  # left by NetworkX's reader of GraphML
        attributes.pop(key, None)
    network = network_of(nodes, edges, attributes, None if directed is None else [bool(directed)] * len(edges))
    is_laid_out = any("vx" in node for node in listed)
    return GraphFile(network, name_attributes, _D3_LAYOUT if is_laid_out else (), {"index"} if is_laid_out else ())
