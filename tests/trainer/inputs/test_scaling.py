"""No shape of a numeric column hides what it says."""

import json
from dataclasses import asdict

import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import acgl
from acgl.trainer.inputs.columns import FeatureColumns
from acgl.trainer.inputs.table_encoder import TableEncoder

ROWS = 4000


def encoded(values):
    table = FeatureColumns({"amount": pl.Series(values)}, len(values))
    encoder = TableEncoder.fit(table, np.arange(len(values)), ["amount"])
    reopened = TableEncoder(**json.loads(json.dumps(asdict(encoder), allow_nan=False)))
    return reopened.encode(table).numeric


def shapes():
    """Yield a name, the values of two groups, and other values that share their column."""
    random = np.random.default_rng(0)
    low, high = random.uniform(1, 2, 200), random.uniform(3, 4, 200)
    yield "one extreme", low, high, [1e7]
    yield "extremes on both sides", -low, high, [-1e9, 1e12, 3e8]
    yield "the largest float", low, high, [np.finfo(float).max] * 2
    yield "a code for no value", low, high, [-9999] * 250
    yield "a flag with typos", np.zeros(200), np.ones(20), [1e6, -1e6]
    yield "sparse", low, high, np.zeros(200_000)
    yield "sparse with extremes", low, high, [0] * ROWS + [1e8] * 3
    yield "zero or not", np.zeros(ROWS), low, [1e8] * 3
    yield "heavy tail", np.exp(random.normal(-8, 2, 200)), np.exp(random.normal(0, 2, 200)), np.exp(10 * high[:50])
    yield "tiny", low * 1e-200, high * 1e-200, []
    yield "with gaps", low, high, [np.nan, np.inf, 1e7]


@pytest.mark.parametrize(("first", "second", "others"), [pytest.param(*rest, id=name) for name, *rest in shapes()])
def test_two_groups_stay_apart(first, second, others):
    numeric = encoded(np.concatenate([first, second, others]))
    gaps = np.median(numeric[len(first) : len(first) + len(second)], 0) - np.median(numeric[: len(first)], 0)
    assert gaps.max() > 0.6 and np.abs(numeric).max() <= 10


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "poisson"])
def test_an_ordinary_column_is_only_standardised(distribution):
    values = getattr(np.random.default_rng(0), distribution)(size=ROWS).astype(float)
    assert_allclose(encoded(values), ((values - values.mean()) / values.std())[:, None], atol=1e-5)


def test_a_rare_flag_stays_as_it_is():
    values = (np.arange(ROWS) < 3).astype(float)
    assert_array_equal(encoded(values), values[:, None])


@pytest.mark.parametrize("level", ["node", "edge", "graph"])
def test_a_few_extreme_values_erase_no_feature(level):
    random, graphs, labels = np.random.default_rng(0), [], np.arange(120) % 2
    for number, label in enumerate(labels):
        graph = nx.cycle_graph(6)
        rows = {"node": graph.nodes.values(), "edge": graph.edges.values(), "graph": [graph.graph]}[level]
        for place, row in enumerate(rows):
            row["amount"] = 4e8 if number < 4 and not place else random.uniform(10, 20) + 20 * label
        graphs.append(graph)
    model = acgl.ACGLClassifier(feature=["amount"] if level == "graph" else None, device="cpu")
    assert model.fit(graphs[:80], labels[:80]).score(graphs[80:], labels[80:]) >= 0.95
