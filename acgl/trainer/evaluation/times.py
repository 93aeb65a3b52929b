"""Folds that train on the past and test on what follows."""

from itertools import pairwise

import numpy as np

from acgl.data.graphset import Fold, GraphSet
from acgl.data.parsing.raw_table import counted
from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.runtime.console import note

# With more, the first folds would have too little to learn from.
DEFAULT_FOLDS_IN_TIME = 5


def folds_in_time(graphs: GraphSet, labelled: Indices, groups: Indices | None, count: int | None) -> list[Fold]:
    """Cut the labelled graphs into periods, and test on each but the first. Few distinct times give fewer folds."""
    times = graphs.annotations["time"].to_numpy()[labelled]
    if np.isnan(times).any():
        raise AcglError(f"The time column is blank for graph {graphs.graph_ids[int(labelled[np.isnan(times)][0])]!r}.")
    distinct, sizes = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise AcglError("All graphs have the same time, so none follows another. Drop --time-column.")
    periods = (count or DEFAULT_FOLDS_IN_TIME) + 1
    starts = distinct[1:]
    if len(distinct) > periods:
        graphs_before = np.cumsum(sizes)[:-1]
        aims = np.arange(1, periods) * len(times) / periods
        starts = np.unique([starts[np.abs(graphs_before - aim).argmin()] for aim in aims])

    folds = []
    left_out = 0
    for start, end in pairwise([*starts, np.inf]):
        train, test = labelled[times < start], labelled[(start <= times) & (times < end)]
        is_new = np.ones(len(test), bool) if groups is None else ~np.isin(groups[test], groups[train])
        left_out += int((~is_new).sum())
        if is_new.any():
            folds.append(Fold(train, test[is_new]))
    if not folds:
        raise AcglError("Every later graph's group or molecule also occurs earlier, so nothing new can be tested.")
    if left_out:
        note(f"Did not test {counted(left_out, 'graph')} whose group or molecule occurs in an earlier period.")
    return folds
