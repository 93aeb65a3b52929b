import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acgl import AcglError, Settings
from acgl.data.graphs import Fold
from acgl.data.read import read_graphs
from acgl.trainer.identity import graph_hashes, twins_across
from acgl.trainer.splits import make_folds
from acgl.trainer.tasks import Task

DEMO = read_graphs("demo")


def folds_of(graphs=DEMO, annotations=None, **settings):
    graphs = replace(graphs, annotations=pl.DataFrame(annotations))
    return make_folds(graphs, Task.infer(graphs), Settings(**settings))[0]


@given(st.integers(2, 10), st.integers(0, 99), st.booleans())
def test_folds_partition_the_graphs_and_keep_groups_or_class_shares(count, seed, with_groups):
    groups = np.random.default_rng(seed).integers(40, size=300) if with_groups else np.arange(300)
    folds = folds_of(
        annotations={"group": groups.astype(str)} if with_groups else None, folds=count, seed=seed, validation=0.2
    )
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(300))
    for fold in folds:
        parts = fold.train, fold.valid, fold.test
        assert sorted(np.concatenate(parts)) == list(range(300))
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
        assert with_groups or np.ptp(DEMO.targets[fold.test].to_series().value_counts()["count"].to_numpy()) <= 1


def test_a_class_with_fewer_members_than_folds_runs_and_says_so(capsys):
    graphs = replace(DEMO, targets=pl.DataFrame({"y": ["rare"] * 2 + ["common"] * 298}))
    assert len(folds_of(graphs)) == 10
    assert "The class 'rare' has only 2 graphs" in capsys.readouterr().err


def test_graphs_without_a_label_are_in_no_fold():
    graphs = replace(DEMO, targets=pl.DataFrame({"y": [None, 0, 1] * 100}))
    assert all((np.concatenate([fold.train, fold.test]) % 3).all() for fold in folds_of(graphs))


def test_a_split_column_makes_one_split_or_names_the_folds():
    (fold,) = folds_of(annotations={"split": ["Train", " val", "TEST"] * 100})
    assert (fold.train[0], fold.valid[0], fold.test[0]) == (0, 1, 2)
    assert [fold.test[0] for fold in folds_of(annotations={"split": ["10", "2", "1"] * 100})] == [2, 1, 0]
    with pytest.raises(AcglError, match="found: tset, train"):
        folds_of(annotations={"split": ["train", "tset"] * 150})


def test_a_given_split_that_parts_a_group_is_refused():
    with pytest.raises(AcglError, match="one group on both sides"):
        folds_of(annotations={"split": ["train", "test"] * 150, "group": ["a", "b", "c"] * 100})


def test_a_scaffold_split_trains_on_the_largest_groups():
    groups = ["a"] * 200 + ["b"] * 40 + ["c"] * 30 + [None] * 30
    (fold,) = folds_of(annotations={"group": groups}, split="scaffold")
    assert [list(part) for part in (fold.train, fold.valid, fold.test)] == [
        [*range(240)],
        [*range(240, 270)],
        [*range(270, 300)],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"train": [0, 1', "not valid JSON"),
        ("[]", "list of folds"),
        ('[{"train": [0], "val": [1], "test": [2]}]', "found keys train, val, test"),
        ('[{"train": [0, 300], "test": [2]}]', "train holds 300, not a whole number from 0 to 299"),
        ('[{"train": [0, 1.5], "test": [2]}]', "train holds 1.5"),
        ('[{"train": [0, NaN], "test": [2]}]', "train holds nan"),
        ('[{"train": [0, -1], "test": [2]}]', "train holds -1"),
        ('[{"train": [0, true], "test": [2]}]', "train holds True"),
        ('[{"train": [0, 2], "test": [2]}]', "graph 2 is in train and again in test"),
        ('[{"train": [0, 2], "test": []}]', "has no test graph"),
    ],
)
def test_a_bad_split_file_names_its_fault(content, message):
    Path("split.json").write_text(content)
    with pytest.raises(AcglError, match=message):
        folds_of(split="split.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_validation_graphs_come_out_of_a_split_files_training_graphs(encoding):
    Path("split.json").write_text(json.dumps([{"train": [*range(100)], "test": [*range(200, 230)]}]), encoding)
    (fold,) = folds_of(split="split.json", validation=0.1)
    assert len(fold.valid) == 10 and sorted([*fold.train, *fold.valid]) == [*range(100)]
    assert list(fold.test) == [*range(200, 230)]


def test_positions_may_be_written_with_a_decimal_point():
    Path("split.json").write_text('[{"train": [0.0, 1.0, 2.0], "test": [3.0]}]')
    (fold,) = folds_of(split="split.json")
    assert (fold.train.tolist(), fold.test.tolist()) == ([0, 1, 2], [3])


def test_identical_graphs_are_found_whatever_their_node_order():
    """A ring of six and two triangles look alike to colour refinement, but not to closeness."""
    ring, triangles = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    renumbered = nx.Graph([(0, 3), (3, 1), (1, 5), (5, 2), (2, 4), (4, 0)])
    networks = [ring, renumbered, triangles, ring.copy()]
    for network in networks:
        nx.set_node_attributes(network, "C", "element")
    networks[3].nodes[0]["element"] = "N"
    closeness = np.array([[value] for each in networks for value in nx.closeness_centrality(each).values()])
    assert twins_across(graph_hashes(read_graphs(networks), closeness), [Fold(np.array([0]), np.array([1, 2, 3]))]) == 1
