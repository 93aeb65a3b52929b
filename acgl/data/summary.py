"""What a dataset holds, in words and in numbers."""

from typing import Any

import numpy as np
import polars as pl

from acgl.data.cache.keys import graph_keys
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.structure import Indices

_MOST_CLASSES_SHOWN = 30


def _feature_tables(graphs: GraphSet) -> dict[str, pl.DataFrame]:
    return {"node": graphs.node_features, "edge": graphs.edge_features, "graph": graphs.graph_features}


def _kinds(features: pl.DataFrame) -> dict[str, list[str]]:
    return {
        "numeric": [column.name for column in features if column.dtype.is_float()],
        "categorical": [column.name for column in features if not column.dtype.is_float()],
    }


def describe_reading(graphs: GraphSet) -> str:
    """Return a line on the direction and weights of the edges, and on named nodes."""
    names = graphs.schema.node_names
    nodes = f". Nodes: named, {len(names.names):,} names ({listing(names.names[:3])}, ...)" if names else ""
    return f"Edges: {graphs.edge_reading}{nodes}"


def describe(graphs: GraphSet) -> list[str]:
    """Return a few short lines on what was taken as ids, edges, features and targets. `graphs.notes` has the rest."""
    features = [
        f"{level} {kind} ({listing(names, 4)})"
        for level, table in _feature_tables(graphs).items()
        for kind, names in _kinds(table).items()
        if names
    ]
    sizes = [
        counted(len(graphs), "graph"),
        counted(graphs.structure.num_nodes, "node"),
        counted(int(graphs.structure.edge_offsets[-1]), "edge"),
    ]
    return [
        f"{graphs.name}: {listing(sizes)}; ids: {graphs.id_source}",
        describe_reading(graphs),
        f"Features: {'; '.join(features) or 'none'}",
        f"Targets: {listing(graphs.targets.columns, 6)}",
    ]


def _target_facts(values: pl.Series, task: str | None) -> dict[str, Any]:
    filled = values.drop_nulls()
    facts: dict[str, Any] = {"name": values.name, "missing": values.null_count()}
    few = filled.n_unique() <= _MOST_CLASSES_SHOWN
    if filled.dtype.is_numeric() and len(filled) and (task == "regression" or filled.dtype.is_float() or not few):
        return facts | {"min": filled.min(), "mean": filled.mean(), "max": filled.max()}
    counts = filled.alias("label").value_counts().sort("count", "label", descending=[True, False])
    shown = counts.head(_MOST_CLASSES_SHOWN).sort("label")
    return facts | {"distinct": counts.height, "classes": {str(label): count for label, count in shown.iter_rows()}}


def _oddities(graphs: GraphSet) -> dict[str, int]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    structure = graphs.structure
    nodes, edges = structure.node_counts, structure.edge_counts
    adjacency = coo_array((np.ones(edges.sum(), bool), tuple(structure.union_edges().T)), (structure.num_nodes,) * 2)
    components, starts = connected_components(adjacency, directed=False)[1], structure.node_offsets[:-1]
    counts = {
        "rejected_graphs": graphs.rejected.height,
        "disconnected_graphs": (
            np.minimum.reduceat(components, starts) != np.maximum.reduceat(components, starts)
        ).sum(),
        "isolated_nodes": (structure.degrees() == 0).sum(),
        "graphs_without_edges": (edges == 0).sum(),
        "complete_graphs": ((edges == nodes * (nodes - 1) // (1 if structure.directed else 2)) & (edges > 0)).sum(),
        "repeated_structures": len(graphs) - len(np.unique(graph_keys(structure))),
        "missing_feature_values": sum(c.null_count() for table in _feature_tables(graphs).values() for c in table),
    }
    return {name: int(count) for name, count in counts.items()}


def _spread(counts: Indices) -> dict[str, float]:
    return {"min": int(counts.min()), "median": float(np.median(counts)), "max": int(counts.max())}


def facts(graphs: GraphSet) -> dict[str, Any]:
    """Return a dataset's sizes, features, targets and oddities, ready for JSON."""
    split = graphs.official_split
    return {
        "dataset": graphs.name,
        "graphs": len(graphs),
        "nodes": graphs.structure.num_nodes,
        "edges": len(graphs.structure.edges),
        "nodes_per_graph": _spread(graphs.structure.node_counts),
        "edges_per_graph": _spread(graphs.structure.edge_counts),
        "ids": graphs.id_source,
        "reading": graphs.edge_reading,
        "directed": graphs.structure.directed,
        "weighted": graphs.structure.weights is not None,
        "named_nodes": graphs.schema.node_names is not None,
        "features": {level: _kinds(table) for level, table in _feature_tables(graphs).items()},
        "targets": [_target_facts(values, graphs.task) for values in graphs.targets],
        "task": graphs.task,
        "metric": graphs.metric,
        "official_split": split and {part: len(rows) for part, rows in vars(split).items() if rows is not None},
        "oddities": _oddities(graphs),
        "notes": list(graphs.notes),
    }
