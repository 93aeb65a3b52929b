"""Folds in order of time."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acgl import AcglError, ReadOptions, Settings
from acgl.data.read import Purpose, read_graphs
from acgl.trainer.evaluation.splits import make_folds
from acgl.trainer.evaluation.tasks import Task


def folds_of(times, groups=None, **settings):
    """Fold single edges, each of which carries its graph's time."""
    table = pl.DataFrame({"when": times, "site": groups or [None] * len(times)}).with_row_index("graph_id")
    table = table.with_columns(source=0, target=1, y=pl.col("graph_id") + 0.5)
    options = ReadOptions(target="y", time_column="When", group_column=groups and "site")
    graphs = read_graphs(table, options, Purpose.TRAIN)
    return make_folds(graphs, Task.infer(graphs, "regression"), Settings(**settings))[0]


@given(st.lists(st.integers(2000, 2030), min_size=2, max_size=60).filter(lambda years: len(set(years)) > 1))
def test_each_fold_trains_on_all_that_precedes_its_test_graphs(years):
    folds = folds_of(years)
    years = np.array(years)
    for fold in folds:
        assert fold.train.tolist() == np.flatnonzero(years < years[fold.test].min()).tolist()
    assert sorted(np.concatenate([folds[0].train, *(fold.test for fold in folds)])) == list(range(len(years)))
    assert len(folds) <= 5


def test_dates_make_equal_periods_and_a_group_is_tested_only_when_it_is_new():
    dates = [f"2024-{month:02}-01" for month in range(12, 0, -1)]
    assert [fold.test.tolist() for fold in folds_of(dates, folds=2)] == [[4, 5, 6, 7], [0, 1, 2, 3]]
    assert [fold.test.tolist() for fold in folds_of(dates, list("aabcadeffgha"), folds=2)] == [[5, 6], [2, 3]]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "03/04/2024", "05/06/2024"], "Write dates like 2024-05-31"),
        (["spring", "summer", "autumn"], "holds 'spring'"),
        (["2024-01-01", None, "2024-03-01"], "blank for graph 1"),
        ([7, 7, 7], "same time"),
    ],
)
def test_times_that_give_no_clear_order_are_refused(times, message):
    with pytest.raises(AcglError, match=message):
        folds_of(times)
