"""Named nodes: whether a node's name means the same in every graph, as a brain region's or a country's does."""

from dataclasses import replace

import numpy as np
import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import as_categories
from acgl.data.frames import distinct, frame_of
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import listing
from acgl.data.schema import NodeNames
from acgl.errors import AcglError

NAME_FROM_IDS = "node name"
"""The node feature that holds the ids. No column can have its name, since theirs have no spaces."""
MAX_NAMES = 2000

# An edge list cannot show a node without edges, so a graph may lack a few of the names.
_SHARED = 0.9
# Programs make up such ids, which say nothing about a node.
_NUMBERING = r"^(n|v|node[ _]?)?-?\d+$"


def _is_one_set(names: pl.Series, listed: Listed) -> bool:
    """Say whether the graphs share one set of names, with no name twice in a graph."""
    graphs = pl.Series(listed.node_graphs).n_unique()
    count = names.n_unique()
    if graphs < 2 or names.has_nulls() or not 2 < count <= MAX_NAMES:
        return False
    if len(names) < (1 if listed.from_matrices else _SHARED) * count * graphs or len(names) > count * graphs:
        return False
    return pl.DataFrame({"graph": listed.node_graphs, "name": names}).n_unique() == len(names)


def _found_names(listed: Listed, ids: pl.Series, features: pl.DataFrame, reading: Reading) -> pl.Series | None:
    """Return the feature or the ids that name the nodes, if any do."""
    if reading.options.named_nodes is False or (listed.smiles is not None and not reading.options.named_nodes):
        return None
    for column in features:
        if column.dtype == pl.String and _is_one_set(column, listed):
            return column
    if reading.options.named_nodes:
        if ids.n_unique() > MAX_NAMES:
            raise AcglError(
                f"--named-nodes takes up to {MAX_NAMES:,} names, but {reading.name} has {ids.n_unique():,}."
            )
        return ids
    may_be_names = listed.from_matrices or (
        ids.dtype == pl.String and not ids.head(1000).str.contains(_NUMBERING).all()
    )
    return ids if may_be_names and _is_one_set(ids, listed) else None


def _check_known(names: pl.Series, settled: NodeNames, listed: Listed) -> None:
    """Refuse graphs whose nodes are not those of training, such as the regions of another atlas."""
    sizes_fit = not listed.from_matrices or (np.bincount(listed.node_graphs) == len(settled.names)).all()
    if sizes_fit and distinct(names.cast(pl.String)) <= set(settled.names):
        return
    nodes = pl.DataFrame({"graph": listed.node_graphs, "name": names.cast(pl.String)})
    known = pl.col("name").is_in(settled.names).fill_null(False)
    graphs = nodes.group_by("graph").agg(pl.len(), known=known.sum(), unknown=pl.col("name").filter(~known).head(3))
    if listed.from_matrices:
        unlike = graphs.filter((pl.col("len") != len(settled.names)) | (pl.col("known") < pl.col("len")))
    else:
        unlike = graphs.filter(2 * pl.col("known") < pl.col("len"))
    if unlike.height:
        graph, size, _, unknown = unlike.sort("graph").row(0)
        raise AcglError(
            f"The model knows {len(settled.names):,} nodes by name ({listing(settled.names, 3)}), but graph "
            f"{listed.graph_ids[graph]!r} has {size:,}{f' with other names ({listing(unknown)})' if unknown else ''}. "
            "Give it the same nodes, or train with --no-named-nodes."
        )


def with_node_names(listed: Listed, features: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Return the node features, with the ids among them if those are names. The first piece of a stream decides."""
    ids = listed.node_ids.alias(NAME_FROM_IDS)
    is_first = reading.settles_roles and not reading.edge_reading
    if is_first and (found := _found_names(listed, ids, features, reading)) is not None:
        names = as_categories(found).cast(pl.String).unique(maintain_order=True).to_list()
        reading.schema = replace(reading.schema, node_names=NodeNames(found.name, names))
    settled = (reading.known or reading.schema).node_names
    if settled is None:
        return features
    if settled.feature == NAME_FROM_IDS:
        features = frame_of([*features, as_categories(ids).cast(pl.String)])
    if reading.known:
        _check_known(features[settled.feature], settled, listed)
    return features
