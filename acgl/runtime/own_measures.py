"""A user's own measure: a function of one NetworkX graph, named as `module:function`."""

import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
from networkx.classes.reportviews import DiDegreeView
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from acgl.errors import AcglError
from acgl.runtime.plugins import Plugin, find_plugin, search_in

Values = NDArray[np.float64]

_FORMS = (
    "Return a dict by node or an array with a row per node. For several columns, return a dict of those by column name."
)
_TRIAL_NODES = 7
_columns_by_version: dict[tuple[str, str], tuple[str, ...]] = {}


@dataclass(frozen=True)
class OwnMeasure:
    """The function as it was when it was loaded."""

    plugin: Plugin
    version: str
    """A hash of its code, and of the user's modules that it imports."""
    columns: tuple[str, ...]

    @classmethod
    def load(cls, name: str) -> Self:
        """Import the function, from the current folder too, or import it again if its code was edited."""
        search_in(Path.cwd())
        plugin = Plugin.load(name)
        if not callable(find_plugin(name)):
            raise AcglError(f"The measure {name} is not a function. Name one that takes a NetworkX graph.")
        version = xxh3_64_hexdigest(repr(sorted(plugin.hashes.items())).encode())
        if (name, version) not in _columns_by_version:
            _columns_by_version[name, version] = _trial_columns(name)
        return cls(plugin, version, _columns_by_version[name, version])

    def values(self, graph: nx.Graph, position: int) -> Values:
        """Return the [columns, nodes] values of the graph, whose `position` in the input any error names."""
        name = self.plugin.name
        where = f"the graph at position {position} ({len(graph):,} nodes, {len(graph.edges):,} edges)"
        size = len(graph)  # the function may change its graph
        function = find_plugin(name)
        try:
            result = function(graph)
        except Exception as error:  # the user's function may raise anything
            raise AcglError(f"The measure {name} failed on {where}{_line(error)}: {_described(error)}") from error
        try:
            columns = _as_columns(name, result, size)
        except (TypeError, ValueError) as error:
            raise AcglError(f"The measure {name} gave no usable values for {where}: {error}. {_FORMS}") from None
        if columns.keys() != set(self.columns):
            raise AcglError(
                f"The measure {name} gave {len(columns)} columns for {where}, but not the same ones for a trial graph "
                f"of {_TRIAL_NODES} nodes. It must run on every graph, and always return the same columns."
            )
        values = np.stack([columns[column] for column in self.columns])
        if not np.isfinite(values).all():
            column, node = np.argwhere(~np.isfinite(values))[0]
            raise AcglError(
                f"The measure {self.columns[column]} is {values[column, node]} for node {node} of {where}. "
                "Make it return a finite number for every node, such as 0 where it is undefined."
            )
        return values


def networkx_graph(size: int, edges: np.ndarray, weights: Values | None, directed: bool) -> nx.Graph:
    """Return a graph on the nodes 0 to size - 1, whose edges have a `weight` and a `length`: 1 if there are none."""
    graph = nx.empty_graph(size, nx.DiGraph if directed else nx.Graph)
    strengths = [1.0] * len(edges) if weights is None else weights.tolist()
    graph.add_edges_from(
        (source, target, {"weight": weight, "length": 1 / weight})
        for (source, target), weight in zip(edges.tolist(), strengths, strict=True)
    )
    return graph


def _trial_columns(name: str) -> tuple[str, ...]:
    """Learn a function's columns from a ring with one chord. One that fails on it is taken to have one column."""
    edges = np.array([(0, 2), *((node, (node + 1) % _TRIAL_NODES) for node in range(_TRIAL_NODES))])
    for directed in (False, True):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            result = find_plugin(name)(networkx_graph(_TRIAL_NODES, edges, None, directed))
            return tuple(_as_columns(name, result, _TRIAL_NODES))
    return (name,)


def _as_columns(name: str, result: Any, size: int) -> dict[str, Values]:
    """Return a function's result by column name. Columns without names of their own are numbered from 1."""
    if isinstance(result, Mapping) and result and all(isinstance(key, str) for key in result):
        parts = {f"{name}_{key}": part for key, part in result.items()}
    elif isinstance(result, tuple) and result and not np.isscalar(result[0]):  # as from networkx.hits
        parts = {f"{name}_{number}": part for number, part in enumerate(result, 1)}
    else:
        parts = {name: result}
    columns = {}
    for part_name, part in parts.items():
        table = _by_node(part, size)
        if table.shape[1] == 1:
            columns[part_name] = table[:, 0]
        else:
            columns |= {f"{part_name}_{number}": column for number, column in enumerate(table.T, 1)}
    return columns


def _by_node(values: Any, size: int) -> Values:
    """Return a dict by node, or an array, as [nodes, columns]."""
    if values is None:
        raise ValueError("it returned None")
    if isinstance(values, Mapping | DiDegreeView):
        by_node = dict(values)
        if missing := set(range(size)) - by_node.keys():
            raise ValueError(f"its dict has no value for node {min(missing)}")
        values = [by_node[node] for node in range(size)]
    table = np.asarray(values)
    if table.dtype.kind == "c" and table.imag.any():
        raise ValueError("it returned complex numbers")
    if table.ndim not in (1, 2) or len(table) != size or not table.size:
        found = f"an array of shape {table.shape}" if table.ndim else f"one {type(values).__name__}"
        raise ValueError(f"it returned {found}")
    return table.real.astype(float).reshape(size, -1)


def _line(error: Exception) -> str:
    """Return where the user's function was when it raised an error, in words."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    return f", at line {frames[0].lineno} of {Path(frames[0].filename).name}" if frames else ""


def _described(error: Exception) -> str:
    return traceback.format_exception_only(error)[0].strip()
