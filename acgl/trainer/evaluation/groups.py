"""Graphs that belong on one side of a split: those of a named group, and copies of one molecule."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acgl.data.graphset import GraphSet, bounds_column
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.structure import Indices
from acgl.runtime.console import note
from acgl.trainer.evaluation.tasks import Task

_CONFLICTS_SHOWN = 5
_CONFLICTS_RECORDED = 1000


def _numbered(names: pl.Series) -> Indices:
    """Number equal names in order of appearance. Each blank gets a number to itself."""
    table = names.to_frame("name").with_row_index("row")
    first = pl.when(pl.col("name").is_null()).then("row").otherwise(pl.col("row").min().over("name"))
    return table.select(first.rank("dense") - 1).to_series().to_numpy().astype(np.int64)


def named_groups(graphs: GraphSet) -> Indices | None:
    """Return each graph's group by the group column or by scaffold, if there is either."""
    return _numbered(graphs.annotations["group"]) if "group" in graphs.annotations.columns else None


def copies_of(graphs: GraphSet) -> Indices | None:
    """Return a number per graph that only copies of one molecule share, or None if no molecule is there twice."""
    if "smiles" not in graphs.annotations.columns:
        return None
    molecules = _numbered(graphs.annotations["smiles"].cast(pl.String).replace("", None))
    return molecules if molecules.max() + 1 < len(molecules) else None


def groups_of(graphs: GraphSet) -> Indices | None:
    """Return each graph's group, where named groups that share a molecule are one. None if nothing ties graphs."""
    named = named_groups(graphs)
    copies = copies_of(graphs)
    if named is None or copies is None:
        return copies if named is None else named
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(named)
    links = coo_array((np.ones(count, bool), (named, count + copies)), (2 * count, 2 * count))
    return _numbered(pl.Series(connected_components(links, directed=False)[1][named]))


def for_training(graphs: GraphSet) -> GraphSet:
    """Return the graphs with only those annotations that training needs: groups, weights and bounds."""
    needed = ("sample_weight", *map(bounds_column, graphs.targets.columns))
    columns = [graphs.annotations[name] for name in needed if name in graphs.annotations]
    if (groups := groups_of(graphs)) is not None:
        columns.append(pl.Series("group", groups))
    return replace(graphs, annotations=pl.DataFrame(columns))


def count_copies(graphs: GraphSet, task: Task) -> dict[str, Any] | None:
    """Count the molecules that are there more than once, and list the ids of those whose labels disagree."""
    if (copies := copies_of(graphs)) is None:
        return None
    repeated = np.flatnonzero(np.bincount(copies)[copies] > 1)
    labels = pl.DataFrame(task.labels(graphs.targets[repeated]), orient="row").fill_nan(None)
    disagree = pl.any_horizontal(pl.col(labels.columns).drop_nulls().n_unique() > 1)
    molecules = (
        labels.with_columns(molecule=copies[repeated], ids=graphs.graph_ids.gather(repeated).cast(pl.String))
        .group_by("molecule", maintain_order=True)
        .agg("ids", disagree=disagree)
    )
    conflicts = molecules.filter("disagree")["ids"]
    return {
        "molecules": molecules.height,
        "graphs": len(repeated),
        "conflicting": len(conflicts),
        "conflicts": conflicts.head(_CONFLICTS_RECORDED).to_list(),
    }


def note_copies(graphs: GraphSet, task: Task) -> None:
    """Tell the user about molecules that occur more than once, and about those whose labels disagree."""
    if (copies := count_copies(graphs, task)) is None:
        return
    note(f"Duplicates: {copies['graphs']:,} graphs are copies of {counted(copies['molecules'], 'molecule')}.")
    if copies["conflicting"]:
        shown = "; ".join(listing(ids, 4) for ids in copies["conflicts"][:_CONFLICTS_SHOWN])
        more = "; and more" if copies["conflicting"] > _CONFLICTS_SHOWN else ""
        note(f"The copies of {counted(copies['conflicting'], 'molecule')} have conflicting labels (ids {shown}{more}).")
