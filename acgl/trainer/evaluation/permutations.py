"""Permutation tests: how often labels that were shuffled score as well as the real ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acgl.config.settings import Settings
from acgl.data.graphset import Fold, GraphSet, bounds_column
from acgl.data.structure import Floats, Indices
from acgl.errors import AcglError
from acgl.runtime.console import quiet
from acgl.trainer.evaluation.groups import copies_of, named_groups
from acgl.trainer.evaluation.metrics import merit
from acgl.trainer.evaluation.splits import make_folds, seen_in
from acgl.trainer.evaluation.tasks import Task

_DRAWS = 100
_ROUNDING = 1e-12


def _exchangeable(graphs: GraphSet, labels: Floats, used: Indices, settings: Settings) -> tuple[Indices, Indices]:
    """Return, for the graphs at `used`, the units that keep one label, and the blocks that labels stay within.

    Labels move within the user's groups, such as sites. Where each group has a single label, as the scans of one
    subject do, that would change nothing, so whole groups swap labels. So do the copies of a molecule.
    """
    groups = None if settings.split == "scaffold" else named_groups(graphs)
    if groups is None:
        copies = copies_of(graphs)
        return used if copies is None else copies[used], np.zeros_like(used)
    table = pl.DataFrame(labels[used], orient="row").fill_nan(None)
    varies = pl.any_horizontal(pl.col(table.columns).drop_nulls().n_unique().over("group") > 1).any()
    if table.with_columns(group=groups[used]).select(varies).item():
        return used, groups[used]
    return groups[used], np.zeros_like(used)


def shuffled(
    graphs: GraphSet, task: Task, settings: Settings, folds: list[Fold], number: int
) -> tuple[GraphSet, list[Fold]]:
    """Return the graphs with the labels of this permutation, and their folds.

    The folds are made anew. The real ones are stratified by the real labels, which would favour those.
    """
    used = np.unique(np.concatenate([part for fold in folds for part in (seen_in(fold), fold.test)]))
    units, blocks = _exchangeable(graphs, task.labels(graphs.targets), used, settings)
    _, firsts, unit_of = np.unique(units, return_index=True, return_inverse=True)
    of_labels = [name for name in ("sample_weight", *map(bounds_column, task.targets)) if name in graphs.annotations]
    random = np.random.default_rng([settings.seed, number])
    for _ in range(_DRAWS):
        donors = np.empty_like(firsts)
        donors[np.argsort(blocks[firsts], kind="stable")] = firsts[
            np.lexsort((random.random(len(firsts)), blocks[firsts]))
        ]
        order = np.arange(len(graphs))
        order[used] = used[donors[unit_of]]
        annotations = graphs.annotations.with_columns(graphs.annotations[name].gather(order) for name in of_labels)
        result = replace(graphs, targets=graphs.targets[order], annotations=annotations)
        try:
            with quiet():
                return result, make_folds(result, task, settings)[0]
        except AcglError:  # the real labels could be scored, so these must be too
            continue
    raise AcglError("With shuffled labels, the test graphs can hardly ever be scored. Use more of them, or --folds.")


def permutation_test(metric: str, observed: float | None, scores: list[float | None]) -> dict[str, Any]:
    """Return the p-value and the shuffles' scores. The real labels count as one shuffle, so it is never 0."""
    least = merit(metric, observed) - _ROUNDING * abs(observed or 0)
    as_good = sum(score is None or merit(metric, score) >= least for score in scores)
    return {"p_value": None if observed is None else (1 + as_good) / (1 + len(scores)), "scores": scores}
