"""What a dataset holds, in words and in numbers."""

import polars as pl

from acgl.data.graphs import GraphSet
from acgl.data.table import counted, listing


def _feature_tables(graphs: GraphSet) -> dict[str, pl.DataFrame]:
    return {"node": graphs.node_features, "edge": graphs.edge_features, "graph": graphs.graph_features}


def _kinds(features: pl.DataFrame) -> dict[str, list[str]]:
    return {
        "numeric": [column.name for column in features if column.dtype.is_float()],
        "categorical": [column.name for column in features if not column.dtype.is_float()],
    }


def describe(graphs: GraphSet) -> list[str]:
    """Return three short lines on what was taken as ids, features and targets. `graphs.notes` has the rest."""
    features = [
        f"{level} {kind} ({listing(names, 4)})"
        for level, table in _feature_tables(graphs).items()
        for kind, names in _kinds(table).items()
        if names
    ]
    sizes = [
        counted(len(graphs), "graph"),
        counted(graphs.structure.num_nodes, "node"),
        counted(len(graphs.structure.edges), "edge"),
    ]
    return [
        f"{graphs.name}: {listing(sizes)}; ids: {graphs.id_source}",
        f"Features: {'; '.join(features) or 'none'}",
        f"Targets: {listing(graphs.targets.columns, 6)}",
    ]
